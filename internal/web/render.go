package web

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// page is what a view has gathered.
type page struct {
	Template string
	Title    string // "" for a part of a page, which gets no layout
	Section  string // the tab that it is under
	Data     any
}

// view gathers a page.
type view func(*http.Request) (page, error)

// refreshing reports that an open page asks for its present state. It keeps its log and its diff, so those are left out.
func refreshing(r *http.Request) bool { return r.Header.Get("Oarlock-Refresh") != "" }

// document is a rendered page.
type document struct {
	status int
	html   string
}

func (s *Server) show(v view) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		render := func() document {
			defer s.renders.takeTurn()()
			// Other pages may be waiting for this one, so it continues if its own client leaves.
			return s.render(v, r.WithContext(s.life))
		}
		var d document
		if refreshing(r) {
			d = s.renders.shared(r.URL.RequestURI(), s.changes.current().time, render)
		} else {
			d = render()
		}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(patience))
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(d.status)
		_, _ = io.WriteString(w, d.html)
	})
}

func (s *Server) render(v view, r *http.Request) document {
	var html string
	p, err := v(r)
	s.repos.update()
	if err == nil {
		html, err = s.execute(p)
	}
	if err == nil {
		return document{http.StatusOK, html}
	}
	html, _ = s.execute(page{Template: "problem", Title: "Not available", Data: problem.Of(err)}) // a problem always renders
	return document{httpStatus(err), html}
}

func (s *Server) execute(p page) (string, error) {
	var out strings.Builder
	part := func(name string, data any) error { return s.templates.ExecuteTemplate(&out, name, data) }
	var err error
	if p.Title == "" {
		err = part(p.Template, p.Data)
	} else {
		err = cmp.Or(part("top", p), part(p.Template, p.Data), part("bottom", p))
	}
	// The templates have escaped the markup. This takes the characters that could reorder or hide text.
	return text.Clean(out.String()), err
}

func httpStatus(err error) int {
	switch problem.Of(err).Code {
	case problem.UnknownName:
		return http.StatusNotFound
	case problem.Usage, problem.InvalidInput:
		return http.StatusBadRequest
	case problem.Unknown:
		return http.StatusInternalServerError
	}
	return http.StatusConflict
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(patience))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
}

func writeProblem(w http.ResponseWriter, status int, err error) {
	writeJSON(w, status, problem.ReplyTo(err))
}

// renders bounds the work of rendering: a few pages at a time, and one for all who refresh the same address.
type renders struct {
	turns chan struct{}

	mu    sync.Mutex
	byURL map[string]*rendering
}

type rendering struct {
	begun time.Time
	get   func() document
}

func newRenders() *renders {
	return &renders{turns: make(chan struct{}, 3), byURL: map[string]*rendering{}}
}

func (d *renders) takeTurn() (done func()) {
	d.turns <- struct{}{}
	return func() { <-d.turns }
}

// shared gives a document whose rendering began after the last change.
func (d *renders) shared(url string, changed time.Time, render func() document) document {
	d.mu.Lock()
	maps.DeleteFunc(d.byURL, func(_ string, old *rendering) bool { return !old.begun.After(changed) })
	if d.byURL[url] == nil {
		d.byURL[url] = &rendering{begun: time.Now(), get: sync.OnceValue(render)}
	}
	get := d.byURL[url].get
	d.mu.Unlock()
	return get()
}
