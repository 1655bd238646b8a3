package web_test

import (
	"bufio"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"oarlock/internal/testkit"
)

// client talks to a real `oarlock web` as a page that has its token does.
type client struct {
	t testing.TB
	*testkit.Dashboard
}

func serve(w *testkit.World, args ...string) client { return client{w.T, w.Dashboard(args...)} }

func (c client) port() string { return c.Origin[strings.LastIndex(c.Origin, ":")+1:] }

type response struct {
	status int
	header http.Header
	body   string
}

// request prepares a request. headers are names and values in turn, and an empty value takes a header away.
func (c client) request(method, path, body string, headers ...string) *http.Request {
	r := testkit.Must(http.NewRequest(method, c.Origin+path, strings.NewReader(body)))(c.t)
	r.Header.Set("Authorization", "Bearer "+c.Token)
	if method == http.MethodPost {
		r.Header.Set("Origin", c.Origin)
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for i := 0; i < len(headers); i += 2 {
		if r.Header.Del(headers[i]); headers[i+1] != "" {
			r.Header.Set(headers[i], headers[i+1])
		}
	}
	r.Host = r.Header.Get("Host")
	return r
}

func (c client) do(method, path, body string, headers ...string) response {
	c.t.Helper()
	answer, err := http.DefaultClient.Do(c.request(method, path, body, headers...))
	testkit.OK(c.t, err)
	defer answer.Body.Close()
	return response{answer.StatusCode, answer.Header, string(testkit.Must(io.ReadAll(answer.Body))(c.t))}
}

// get returns a page that must be there.
func (c client) get(path string, headers ...string) string {
	c.t.Helper()
	r := c.do(http.MethodGet, path, "", headers...)
	if r.status != http.StatusOK {
		c.t.Fatalf("%s: status %d: %s", path, r.status, words(r.body))
	}
	return r.body
}

// read returns the words on a page.
func (c client) read(path string) string {
	c.t.Helper()
	return words(c.get(path))
}

var markup = regexp.MustCompile(`(?s)^.*<main[^>]*>|</main>.*$|<[^>]*>`)

func words(page string) string {
	return html.UnescapeString(strings.Join(strings.Fields(markup.ReplaceAllString(page, " ")), " "))
}

func (c client) await(path, wanted string) {
	c.t.Helper()
	testkit.Eventually(c.t, wanted+" on "+path, func() bool { return strings.Contains(c.read(path), wanted) })
}

// post performs an action, which must end with that status. fields are names and values in turn.
func (c client) post(status int, path string, fields ...string) string {
	c.t.Helper()
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	r := c.do(http.MethodPost, path, form.Encode())
	if r.status != status {
		c.t.Fatalf("%s: status %d, not %d: %s", path, r.status, status, r.body)
	}
	return r.body
}

// find returns the first group of a pattern on a page.
func (c client) find(page, pattern string) string {
	c.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(page)
	if match == nil {
		c.t.Fatalf("%s is not in %s", pattern, page)
	}
	return html.UnescapeString(match[1])
}

// notices opens the stream of changes. next returns the id of the next notice, or "" at the stream's end.
func (c client) notices(headers ...string) (next func() string, hangUp func()) {
	answer, err := http.DefaultClient.Do(c.request(http.MethodGet, "/api/changes", "", headers...))
	testkit.OK(c.t, err)
	hangUp = func() { _ = answer.Body.Close() }
	c.t.Cleanup(hangUp)
	lines := bufio.NewScanner(answer.Body)
	return func() string {
		for lines.Scan() {
			if id, ok := strings.CutPrefix(lines.Text(), "id: "); ok {
				return id
			}
		}
		return ""
	}, hangUp
}

func lacks(t testing.TB, s string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(s, part); at >= 0 {
			t.Fatalf("%q is in …%s…", part, s[max(at-200, 0):min(at+200, len(s))])
		}
	}
}
