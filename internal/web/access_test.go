package web_test

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"oarlock/internal/store"
	"oarlock/internal/testkit"
)

func TestOnlyThePersonsOwnPagesGetIn(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	w.OK("start", "--name", "work", "--", "sleep", "600")
	c := serve(w)
	for _, refused := range []struct {
		why     string
		status  int
		headers []string
	}{
		{"no token", 401, []string{"Authorization", ""}},
		{"an empty bearer", 401, []string{"Authorization", "Bearer "}},
		{"a wrong bearer", 401, []string{"Authorization", "Bearer " + strings.ToLower(c.Token)}},
		{"a foreign host", 403, []string{"Host", "shop.example:" + c.port(), "Origin", ""}},
		{"a foreign host that is its own origin", 403, []string{"Host", "shop.example:" + c.port(), "Origin", "http://shop.example:" + c.port()}},
		{"a host that only starts like ours", 403, []string{"Host", "localhost.example:" + c.port(), "Origin", ""}},
		{"a foreign origin", 403, []string{"Origin", "http://shop.example"}},
		{"the origin of another port", 403, []string{"Origin", "http://127.0.0.1:1"}},
		{"a hidden origin", 403, []string{"Origin", "null"}},
		{"another page's subresource", 403, []string{"Origin", "", "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "image"}},
	} {
		for _, request := range []string{"GET /", "GET /api/status", "GET /api/changes", "GET /jobs/work/raw", "POST /api/token", "POST /jobs/work/stop"} {
			method, path, _ := strings.Cut(request, " ")
			r := c.do(method, path, "confirmed=yes", refused.headers...)
			testkit.Equal(t, request+" with "+refused.why, r.status, refused.status)
			lacks(t, r.body+fmt.Sprint(r.header), c.Token, "sleep")
		}
	}
	testkit.Equal(t, "a wrong token", c.do("GET", "/?token=x", "", "Authorization", "").status, 401)
	testkit.Equal(t, "an action by GET", c.do("GET", "/jobs/work/stop?confirmed=yes", "").status, http.StatusMethodNotAllowed)
	testkit.Contains(t, c.post(400, "/jobs/work/stop"), "not confirmed")
	testkit.Contains(t, c.post(413, "/jobs/work/stop", "confirmed", strings.Repeat("y", 300<<10)), "longer than 64KiB")
	testkit.Equal(t, "a template as an asset", c.do("GET", "/assets/..%2ftemplates%2flayout.html", "").status/100, 4)
	testkit.Contains(t, w.OK("show", "work"), "running")

	c.get("/api/status")
	c.get("/", "Host", "localhost:"+c.port())
	c.get("/", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")
	first := c.do("GET", "/?token="+c.Token, "", "Authorization", "")
	testkit.Equal(t, "the status with the token", first.status, 200)
	testkit.Contains(t, first.header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'")
	lacks(t, first.body, c.Token)
}

func TestTheBrowserIsGivenAnAddressThatWorksOnce(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	for _, opener := range []string{"xdg-open", "open"} {
		w.Script(opener, `echo "$1" > "$HOME/new" && mv "$HOME/new" "$HOME/opened"`)
	}
	c := serve(w, "--no-open=false")
	testkit.Eventually(t, "the browser", func() bool { return w.Exists(w.Home + "/opened") })
	path := strings.TrimPrefix(strings.TrimSpace(w.Read(w.Home+"/opened")), c.Origin)
	lacks(t, path, c.Token)
	c.get(path, "Authorization", "", "Sec-Fetch-Dest", "document")
	ticket := "Bearer " + strings.TrimPrefix(path, "/?token=")
	testkit.Equal(t, "what the page gets for it", c.do("POST", "/api/token", "", "Authorization", ticket).body, c.Token)
	testkit.Equal(t, "a second use", c.do("POST", "/api/token", "", "Authorization", ticket).status, 401)
	testkit.Equal(t, "a second visit", c.do("GET", path, "", "Authorization", "").status, 401)
}

func TestWhatAnotherPortIsSentCanNeitherReadNorAct(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	w.OK("start", "--name", "work", "--", "sleep", "600")
	c := serve(w)
	cookies := make(chan string, 1)
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { cookies <- r.Header.Get("Cookie") }))
	defer other.Close()
	browser := http.Client{Jar: testkit.Must(cookiejar.New(nil))(t)}
	for _, address := range []string{c.Origin + "/?token=" + c.Token, other.URL} {
		answer, err := browser.Get(address)
		testkit.OK(t, err)
		testkit.OK(t, answer.Body.Close())
		testkit.Equal(t, address, answer.StatusCode, 200)
	}

	got := []string{"Authorization", "", "Cookie", <-cookies}
	for _, path := range []string{"/jobs", "/jobs/work", "/jobs/work/raw", "/api/status", "/api/changes"} {
		testkit.Equal(t, path, c.do("GET", path, "", got...).status, 401)
	}
	testkit.Equal(t, "an action", c.do("POST", "/jobs/work/stop", "confirmed=yes", got...).status, 401)
	testkit.Contains(t, w.OK("show", "work"), "running")

	// A link gets the same blank page whatever it names, even while an open page refreshes that address.
	got = append(got, "Sec-Fetch-Dest", "document", "Oarlock-Refresh", "1")
	blank := c.get("/jobs/none", got...)
	testkit.Contains(t, c.get("/jobs/work", "Oarlock-Refresh", "1"), "sleep")
	for _, path := range []string{"/jobs/work", "/api/status"} {
		testkit.Equal(t, path+" by a link", c.get(path, got...), blank)
	}
	lacks(t, blank, c.Token, "sleep")
	testkit.Contains(t, c.get("/jobs/work", "Oarlock-Refresh", "1"), "sleep")
}

func TestAPortInUseIsNamed(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	c := serve(w)
	r := w.Run("web", "--no-open", "--port", c.port())
	testkit.Equal(t, "the exit status", r.Status, 1)
	testkit.Contains(t, r.Stderr, "port "+c.port()+" is in use", "--port 0")
	testkit.Equal(t, "the exit status for no port", w.Run("web", "--port", "70000").Status, 2)
}

func TestVerboseLogsRequestsWithoutTheToken(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	c := serve(w, "--verbose")
	c.get("/jobs?token=" + c.Token)
	c.do("GET", "/jobs/%1b[2Jnone", "")
	testkit.Eventually(t, "both lines", func() bool { return strings.Count(w.Read(c.Log), "ms\n") == 2 })
	testkit.Contains(t, w.Read(c.Log), "GET /jobs 200 ", "none 404 ")
	lacks(t, w.Read(c.Log), c.Token, "\x1b")
}

func TestAStreamPicksUpWhatItMissedAndEndsWithTheServer(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	c, s := serve(w), w.Store()
	c.notices() // one that nobody reads holds up no other
	change := func() string {
		testkit.OK(t, s.Write(func(tx *store.Tx) error { return tx.Emit("test.changed", store.Subject{}, nil) }))
		return fmt.Sprint(testkit.Must(store.Get(s, (*store.Tx).LastEvent))(t))
	}
	next, hangUp := c.notices()
	seen := change()
	testkit.Eventually(t, "a notice", func() bool { return next() == seen })
	hangUp()
	missed := change()
	next, _ = c.notices("Last-Event-ID", seen)
	testkit.Eventually(t, "a notice of what was missed", func() bool { return next() == missed })

	testkit.OK(t, c.Process.Signal(syscall.SIGINT))
	testkit.Eventually(t, "the stream's end", func() bool { return next() == "" })
	testkit.Equal(t, "the exit status", testkit.Must(c.Process.Wait())(t).ExitCode(), 0)
}
