// Package web is the dashboard: pages rendered on the server, and a stream that tells them when to look again.
package web

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"oarlock/internal/job/supervisor"
	"oarlock/internal/overview"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// PortInUse is the problem of a port on which something else listens.
const PortInUse problem.Code = "port_in_use"

// patience is how long a client has to send a request, and again to take an answer or a part of a stream.
const patience = 15 * time.Second

//go:embed templates assets
var files embed.FS

// Options say how to serve.
type Options struct {
	Port int // 0 takes a free one
	// Repo is the repository that the overview puts first and /api/status covers; nil for none and all.
	Repo *string
	Log  io.Writer // gets a line for each request, unless nil
}

// Server is a dashboard that listens on loopback.
type Server struct {
	// URL opens the dashboard. It holds the token.
	URL string

	options   Options
	store     *store.Store
	jobs      *supervisor.Jobs
	watcher   *overview.Watcher
	listener  net.Listener
	gate      *gate
	templates *template.Template
	changes   *changes
	renders   *renders
	repos     *repoNames
	landings  sync.Map // the latest step of each landing under way, by the address of its work

	life    context.Context // ends when Serve is told to
	actions sync.RWMutex    // each action under way holds it for reading
}

// Listen takes the port and makes a token. Serve answers requests.
func Listen(s *store.Store, options Options) (*Server, error) {
	repos := &repoNames{store: s}
	templates, err := template.New("").Funcs(templateFuncs(repos)).ParseFS(files, "templates/*.html")
	if err != nil {
		return nil, err
	}
	if options.Port < 0 || options.Port > 65535 {
		return nil, problem.New(problem.Usage, "%d is not a port", options.Port).WithHint("give 1 to 65535, or 0 for a free one")
	}
	listener, err := net.Listen("tcp4", fmt.Sprint("127.0.0.1:", options.Port))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, problem.New(PortInUse, "port %d is in use, perhaps by another oarlock web", options.Port).
			WithHint("choose another with --port N, or a free one with --port 0")
	}
	if err != nil {
		return nil, problem.New(problem.Failed, "%w", err).WithHint("choose another port with --port N")
	}
	g := &gate{token: rand.Text(), port: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)}
	return &Server{
		URL:     fmt.Sprintf("http://%s/?token=%s", listener.Addr(), g.token),
		options: options, store: s, jobs: supervisor.New(s), watcher: overview.NewWatcher(s), listener: listener, gate: g,
		templates: templates, changes: newChanges(), renders: newRenders(), repos: repos,
	}, nil
}

// Serve answers requests until ctx ends. That cancels the actions under way, as Ctrl-C would their commands.
func (s *Server) Serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.life = ctx
	server := &http.Server{
		Handler:           s.logged(s.gate.guard(s.routes())),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: patience,
		ReadTimeout:       patience,
		WriteTimeout:      patience,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	var background sync.WaitGroup
	background.Go(func() { s.changes.watch(ctx, s.store) })
	background.Go(func() {
		<-ctx.Done()
		_ = server.Close()
	})
	err := server.Serve(s.listener)
	cancel()
	background.Wait()
	s.actions.Lock()
	defer s.actions.Unlock()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// routes lets anyone have the assets, which the blank page needs and which are the same for everybody.
func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	assets, _ := fs.Sub(files, "assets") // the name is valid
	mux.Handle("GET /assets/{file}", http.StripPrefix("/assets", http.FileServerFS(assets)))
	mux.Handle("/", s.gate.admit(s.privateRoutes(), http.HandlerFunc(s.blank)))
	return mux
}

func (s *Server) privateRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/token", s.gate.tellToken)
	mux.HandleFunc("GET /api/status", s.status)
	mux.HandleFunc("GET /api/changes", s.changes.stream)
	mux.HandleFunc("GET /jobs/{name}/raw", s.rawLog)
	mux.HandleFunc("GET /jobs/{name}/image/{blob}", s.image)
	mux.HandleFunc("GET /runs/{name}/image/{blob}", s.image)
	for path, view := range map[string]view{
		"/":                                unknownPage,
		"/{$}":                             s.overviewPage,
		"/agents":                          s.agentsPage,
		"/agents/{name}":                   s.agentPage,
		"/jobs":                            s.jobsPage,
		"/jobs/{name}":                     s.jobPage,
		"/jobs/{name}/log":                 s.logPart,
		"/jobs/{name}/diff":                s.reviewPage,
		"/jobs/{name}/lines":               s.linesPart,
		"/runs":                            s.runsPage,
		"/runs/{name}":                     s.runPage,
		"/runs/{name}/diff":                s.reviewPage,
		"/runs/{name}/lines":               s.linesPart,
		"/runs/{name}/tasks/{task}":        s.taskPage,
		"/runs/{name}/tasks/{task}/diff":   s.reviewPage,
		"/runs/{name}/tasks/{task}/rivals": s.rivalsPage,
	} {
		mux.Handle("GET "+path, s.show(view))
	}
	for path, a := range map[string]action{
		"/dismiss/{name}":                   {do: s.verb(dismiss)},
		"/questions/{id}/answer":            {do: s.answer},
		"/mail/{id}/read":                   {do: s.markRead},
		"/agents/{name}/send":               {do: s.send},
		"/agents/{name}/release":            {do: s.release, final: true},
		"/agents/{name}/stop":               {do: s.verb(stop, store.Agent), final: true},
		"/jobs/{name}/stop":                 {do: s.verb(stop, store.Job), final: true},
		"/jobs/{name}/resume":               {do: s.verb(resume, store.Job)},
		"/jobs/{name}/revise":               {do: s.verb(revise, store.Job)},
		"/runs/{name}/tasks/{task}/land":    {do: s.verb(s.land, store.Run), final: true},
		"/jobs/{name}/drop":                 {do: s.verb(drop, store.Job)},
		"/runs/{name}/drop":                 {do: s.verb(drop, store.Run)},
		"/runs/{name}/tasks/{task}/drop":    {do: s.verb(drop, store.Run)},
		"/runs/{name}/tasks/{task}/pick":    {do: s.verb(pick, store.Run)},
		"/jobs/{name}/land":                 {do: s.verb(s.land, store.Job), final: true},
		"/runs/{name}/stop":                 {do: s.verb(stop, store.Run), final: true},
		"/runs/{name}/resume":               {do: s.verb(resume, store.Run)},
		"/runs/{name}/add":                  {do: s.verb(addTask, store.Run)},
		"/runs/{name}/land":                 {do: s.verb(s.land, store.Run), final: true},
		"/runs/{name}/tasks/{task}/stop":    {do: s.verb(stop, store.Run), final: true},
		"/runs/{name}/tasks/{task}/resume":  {do: s.verb(resume, store.Run)},
		"/runs/{name}/tasks/{task}/revise":  {do: s.verb(revise, store.Run)},
		"/runs/{name}/tasks/{task}/recheck": {do: s.verb(resume, store.Run)},
		"/runs/{name}/tasks/{task}/skip":    {do: s.verb(resume, store.Run), final: true},
	} {
		mux.Handle("POST "+path, s.perform(a))
		mux.HandleFunc("GET "+path, onlyPost) // or the unknown page would answer
	}
	return mux
}

// subject finds what the path's {name} means. Links give a uuid, and a person may type a name.
func (s *Server) subject(r *http.Request, types ...store.SubjectType) (store.Subject, error) {
	return store.Get(s.store, func(tx *store.Tx) (store.Subject, error) {
		return tx.Resolve(s.homeRepo(), r.PathValue("name"), types...)
	})
}

// workSubject is subject for an address that jobs and runs both have.
func (s *Server) workSubject(r *http.Request) (store.Subject, error) {
	if strings.HasPrefix(r.URL.Path, "/runs/") {
		return s.subject(r, store.Run)
	}
	return s.subject(r, store.Job)
}

func onlyPost(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Allow", http.MethodPost)
	http.Error(w, "An action takes a POST.", http.StatusMethodNotAllowed)
}

func unknownPage(r *http.Request) (page, error) {
	return page{}, problem.New(problem.UnknownName, "the dashboard has no page at %s", text.Line(r.URL.Path, 200))
}

func (s *Server) homeRepo() string {
	if s.options.Repo == nil {
		return ""
	}
	return *s.options.Repo
}

// logged writes each request with its time. It leaves out the query, which may hold the token.
func (s *Server) logged(next http.Handler) http.Handler {
	if s.options.Log == nil {
		return next
	}
	logger := log.New(s.options.Log, "", log.Ltime)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, recorded := time.Now(), &statusWriter{ResponseWriter: w, status: http.StatusOK}
		next.ServeHTTP(recorded, r)
		logger.Printf("%s %s %d %.1fms", r.Method, text.Line(r.URL.Path, 200), recorded.status, time.Since(start).Seconds()*1000)
	})
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
