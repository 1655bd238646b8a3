package web

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"

	"oarlock/internal/backend"
	"oarlock/internal/mail"
)

// policy lets a page run and load only the files that are embedded here, and the images that its script has fetched.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// maxBody holds the longest message, with each of its bytes percent-encoded.
const maxBody = 4 * int64(mail.MaxText)

// gate decides who may use the dashboard.
type gate struct {
	token, port string
	ticket      atomic.Pointer[string] // stands in for the token once
}

func (g *gate) issueTicket() string {
	ticket := rand.Text()
	g.ticket.Store(&ticket)
	return ticket
}

func (g *gate) redeem(given string) bool {
	ticket := g.ticket.Load()
	return ticket != nil && same(given, *ticket) && g.ticket.CompareAndSwap(ticket, nil)
}

// guard refuses requests that are meant for another host or come from another site, with a token or without.
func (g *gate) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy":      policy,
			"X-Content-Type-Options":       "nosniff",
			"Referrer-Policy":              "same-origin",
			"Cross-Origin-Resource-Policy": "same-origin",
			"Cross-Origin-Opener-Policy":   "same-origin",
			"Cache-Control":                "no-store",
		} {
			w.Header().Set(name, value)
		}
		switch {
		case !g.ownHost(r.Host):
			http.Error(w, "This dashboard answers only at 127.0.0.1:"+g.port+".", http.StatusForbidden)
		case foreign(r):
			http.Error(w, "This request comes from another site, so it is refused.", http.StatusForbidden)
		default:
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			next.ServeHTTP(w, r)
		}
	})
}

// ownHost refuses a foreign name that has been pointed at this machine.
func (g *gate) ownHost(host string) bool {
	if !strings.Contains(host, ":") {
		host += ":80"
	}
	return host == "127.0.0.1:"+g.port || strings.EqualFold(host, "localhost:"+g.port)
}

// foreign reports a request that another page has made. A page on another port of this machine is
// the same site to a browser, and is foreign too.
func foreign(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		return !strings.EqualFold(origin, "http://"+r.Host)
	}
	site := r.Header.Get("Sec-Fetch-Site")
	return (site == "cross-site" || site == "same-site") && !followsLink(r)
}

func followsLink(r *http.Request) bool {
	return r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
}

// admit lets in a request that has the token. No cookie stands for it, since a browser would send that to every port of
// this host. So a browser that follows a link has none: it gets the blank page, whose script asks again with the token.
func (g *gate) admit(private, blank http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inHeader, inAddress := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.URL.Query().Get("token")
		switch {
		case same(inHeader, g.token) || same(inAddress, g.token):
			private.ServeHTTP(w, r)
		case followsLink(r):
			blank.ServeHTTP(w, r)
		case g.redeem(cmp.Or(inAddress, inHeader)):
			private.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "Open the whole address that `oarlock web` printed. Its token is new at each start.", http.StatusUnauthorized)
		}
	})
}

// tellToken answers a page that has been admitted, perhaps by the ticket, with the token that it is to keep.
func (g *gate) tellToken(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain")
	_, _ = io.WriteString(w, g.token)
}

// blank does not go through show, which may answer with a page that it has rendered for somebody else.
func (s *Server) blank(w http.ResponseWriter, _ *http.Request) {
	html, _ := s.execute(page{Template: "blank", Title: "Dashboard"}) // it has no data to fail on
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = io.WriteString(w, html)
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// OpenBrowser shows the dashboard in the person's browser, and does not wait for it.
// The browser gets an address that works once, since any user of the machine can read a command's arguments.
func (s *Server) OpenBrowser() error {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	return backend.Background(exec.Command(opener, fmt.Sprintf("http://%s/?token=%s", s.listener.Addr(), s.gate.issueTicket())))
}
