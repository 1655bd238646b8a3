// Package mockgithub is as much of GitHub as oarlock uses: one repository, whose branches are those of a bare git repository.
// It refuses what GitHub would. Under the e2e tag the real gh talks to it, and otherwise a stand-in does.
package mockgithub

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"oarlock/internal/testkit"
)

const (
	// host is the one that gh speaks plain HTTP to. It reaches the server as its proxy.
	host = "github.localhost"
	// Address is the repository's.
	Address = "http://" + host + "/acme/shop"
	// Token is the only one that the server takes.
	Token = "dummy"
	// Me is the user that gh is logged in as, and Maintainer another who may write. Any other login may only read until Grant
	// says otherwise, and one that ends in [bot] is an installed app.
	Me, Maintainer = "me", "maintainer"
)

// Server listens on loopback until the test ends. A request that it does not understand fails the test.
type Server struct {
	// Remote is the bare repository, at ../remote.git. It is the world's origin, and ../peer is a colleague's clone of it.
	Remote string

	w *testkit.World

	mu          sync.Mutex
	clock       time.Time
	lastID      int
	permissions map[string]Permission
	items       []*item // issues and pull requests, which share their numbers
	checks      []*Check
	ci          func(commit string) []Check
	built       map[string]bool // the commits that ci has seen
	merges      map[[2]string]string
	forks       map[string]string
	rules       Rules
	pageSize    int
	faults      []*Fault
	requests    int
	reruns      int
	invalid     []string
}

// Start gives a world GitHub, with what is committed so far, and puts gh on its PATH.
func Start(w *testkit.World) *Server {
	w.T.Helper()
	s := &Server{
		Remote: filepath.Join(w.Root, "remote.git"), clock: time.Now().UTC().Truncate(time.Second).Add(-time.Hour), pageSize: maxPage,
		permissions: map[string]Permission{Me: Write, Maintainer: Write},
		built:       map[string]bool{}, merges: map[[2]string]string{}, forks: map[string]string{},
	}
	w.In(w.Repo).Sh("git clone -q --bare . ../remote.git && git remote add origin ../remote.git && git clone -q ../remote.git ../peer")
	s.w = w.In(s.Remote)
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	w.T.Cleanup(func() {
		server.Close()
		for _, request := range s.Invalid() {
			w.T.Errorf("GitHub would not understand: %s", request)
		}
	})
	w.Env = append(w.Env, "GH_HOST="+host, "GH_REPO="+host+"/acme/shop", "GH_TOKEN="+Token, "GH_TELEMETRY=0", "DO_NOT_TRACK=1")
	installGH(w, server.URL)
	return s
}

func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// tick gives each event a second of its own.
func (s *Server) tick() time.Time {
	s.clock = s.clock.Add(time.Second)
	return s.clock
}

func (s *Server) newID(prefix string) string {
	s.lastID++
	return prefix + "_" + strconv.Itoa(s.lastID)
}

// Requests counts those that gh has made, the failed ones too.
func (s *Server) Requests() int {
	defer s.lock()()
	return s.requests
}

// Invalid takes the requests that were not understood, so that they no longer fail the test.
func (s *Server) Invalid() []string {
	defer s.lock()()
	invalid := s.invalid
	s.invalid = nil
	return invalid
}

// SetPageSize makes the pages that go forward shorter than was asked, so that a few items need several.
func (s *Server) SetPageSize(n int) {
	defer s.lock()()
	s.pageSize = n
}

// FaultKind is a way in which a request fails.
type FaultKind int

const (
	// ServerError is a 502 with a page of HTML.
	ServerError FaultKind = iota
	// RateLimit is the hourly limit, which GraphQL reports with a 200.
	RateLimit
	// SecondaryLimit is a 403 with Retry-After.
	SecondaryLimit
	// DeadNetwork closes the connection.
	DeadNetwork
	// LostAnswer does what was asked, and then closes the connection.
	LostAnswer
)

// Fault fails some of the next requests.
type Fault struct {
	Kind FaultKind
	// Match is a part of the request's path or body, such as "addPullRequestReviewThreadReply", "addComment", "createPullRequest",
	// "mergePullRequest", "rerun" or "logs". The empty one is in every request.
	Match string
	// Times is 1 if it is 0, and Always until Recover.
	Times int
	// Wait is what a limit's headers ask for.
	Wait time.Duration
}

// Always is for Fault.Times.
const Always = -1

// Fail adds a fault.
func (s *Server) Fail(f Fault) {
	defer s.lock()()
	if f.Times == 0 {
		f.Times = 1
	}
	s.faults = append(s.faults, &f)
}

// Recover ends all faults.
func (s *Server) Recover() {
	defer s.lock()()
	s.faults = nil
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == standInPath {
		s.standIn(w, r)
	} else if !s.answer(w, r) {
		panic(http.ErrAbortHandler)
	}
}

// answer reports false for a connection that is to be closed with no answer.
func (s *Server) answer(w http.ResponseWriter, r *http.Request) bool {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return false
	}
	defer s.lock()()
	if r.Host == logHost {
		s.serveLog(w, r)
		return true
	}
	s.requests++
	for _, f := range s.faults {
		if f.Times == 0 || !strings.Contains(r.URL.Path, f.Match) && !bytes.Contains(body, []byte(f.Match)) {
			continue
		}
		f.Times--
		if f.Kind == LostAnswer {
			s.route(httptest.NewRecorder(), r, body)
		}
		return f.answer(w, r)
	}
	s.route(w, r, body)
	return true
}

func (f *Fault) answer(w http.ResponseWriter, r *http.Request) bool {
	switch f.Kind {
	case ServerError:
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(http.StatusBadGateway)
		fmt.Fprint(w, "<html>Bad gateway</html>")
	case RateLimit:
		const message = "API rate limit exceeded for user ID 1."
		w.Header().Set("X-Ratelimit-Remaining", "0")
		w.Header().Set("X-Ratelimit-Reset", fmt.Sprint(time.Now().Add(f.Wait).Unix()))
		if r.URL.Path == "/graphql" {
			reply(w, http.StatusOK, object{"errors": []failure{{Type: "RATE_LIMITED", Message: message}}})
		} else {
			refuse(w, http.StatusForbidden, message)
		}
	case SecondaryLimit:
		w.Header().Set("Retry-After", fmt.Sprint(int(f.Wait.Seconds())))
		refuse(w, http.StatusForbidden, "You have exceeded a secondary rate limit.")
	default:
		return false
	}
	return true
}

func (s *Server) route(w http.ResponseWriter, r *http.Request, body []byte) {
	if r.Header.Get("Authorization") != "token "+Token {
		refuse(w, http.StatusUnauthorized, "Bad credentials")
		return
	}
	s.readBranches()
	const api, repo = " api." + host, " api." + host + "/repos/acme/shop"
	mux := http.NewServeMux()
	mux.HandleFunc("POST"+api+"/graphql", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, s.graphQL(body)) })
	mux.HandleFunc("PATCH"+repo+"/pulls/{number}", func(w http.ResponseWriter, r *http.Request) { s.servePatch(w, r, body) })
	mux.HandleFunc("GET"+repo+"/actions/jobs/{job}/logs", s.redirectToLog)
	mux.HandleFunc("POST"+repo+"/actions/runs/{run}/rerun-failed-jobs", s.serveRerun)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.invalid = append(s.invalid, fmt.Sprintf("%s %s %s", r.Method, r.URL, body))
		refuse(w, http.StatusNotFound, "Not Found")
	})
	mux.ServeHTTP(w, r)
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, object{"message": message})
}
