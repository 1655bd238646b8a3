//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"oarlock/internal/testkit"
)

func TestWatchARunChangeAndLandIt(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	w.Write("../plan.yaml", `name: shop
tasks:
- {id: first, run: 'until test -e "$HOME/go"; do sleep 0.05; done; echo one > a'}
- {id: second, needs: [first], run: 'echo two > b'}
`)
	w.OK("run", "../plan.yaml", "--detach")
	b := browse(t, w.Dashboard())
	testkit.Equal(t, "the token in the address", b.eval("location.search"), "")
	b.do(chromedp.KeyEvent("gr"))
	b.see("h1", "Runs")
	b.see("#connection", "Live")
	b.do(chromedp.KeyEvent("j\r"))
	b.see("#node-first.running", "running")
	b.see("#node-second.pending", "pending")
	b.eval("window.sameDocument = true")

	w.Write(w.Home+"/go", "")
	b.see("#node-second.done", "done")
	b.see("#lane-second", "Attempt 1, run: succeeded")
	b.press("form[action$=land] button")
	b.see("#confirm[open]", "Land shop on main?")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.until("!document.querySelector('#confirm').open")
	testkit.Equal(t, "landed without consent", w.Exists("b"), false)
	b.press("form[action$=land] button")
	// A dialog's close event comes late, and must not answer a question that has been asked since.
	b.until("document.querySelector('#confirm').open")
	b.eval("(document.querySelector('#confirm').close(), document.querySelector('form[action$=land]').requestSubmit())")
	b.eval("requestAnimationFrame(() => requestAnimationFrame(() => (window.drawn = true)))")
	b.until("window.drawn")
	b.press("#confirm-yes")
	b.see(".toast", "landed shop on main")
	b.see("h1", "landed")
	testkit.Equal(t, "the checkout", w.Read("a")+w.Read("b"), "one\ntwo\n")

	b.eval("document.querySelector('#add-task select').value = ''")
	b.write("#add-task textarea", "cp b c")
	b.write("#add-task [name=name]", "third")
	b.write("#add-task [name=needs]", "second")
	b.press("#add-task button")
	b.see("#node-third.done", "done")
	b.until("document.querySelector('#add-task [name=name]').value == ''")
	b.checkFit("/runs/shop")
	testkit.Equal(t, "the page was never reloaded", b.eval("window.sameDocument"), "true")
}

func TestAnswerAQuestionWhileThePageChanges(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	a, other := w.Agent(), w.Agent()
	a.Run("ask", "you", "Which database?")
	d := w.Dashboard()
	address, cut := relay(t, d)
	b := browse(t, d, chromedp.Flag("no-proxy-server", false), chromedp.ProxyServer(address), chromedp.Flag("proxy-bypass-list", "<-loopback>"))
	b.write(".need textarea", "Use Post")

	// A need that comes before it, and a dropped connection, take neither the words nor the focus.
	cut()
	other.Run("ask", "you", "Tabs or spaces?")
	b.see(".need:first-child", "Tabs or spaces?")
	b.see("#connection", "Live")
	b.do(chromedp.KeyEvent("gres"), chromedp.KeyEvent("\r", chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	b.see(".toast", "Answered "+a.Name())
	testkit.Contains(t, a.Run("inbox").Stdout, "Use Postgres")
	b.until("document.querySelectorAll('.need').length == 1")

	b.write(".need textarea", "Tabs, since")
	w.OK("answer", "2", "Spaces")
	b.until("document.querySelector('.need.outdated textarea') == document.activeElement && document.activeElement.value == 'Tabs, since'")
	b.do(chromedp.KeyEvent(strings.Repeat(kb.Backspace, len("Tabs, since"))))
	b.until("!document.querySelector('.need')")
	b.see("#needs", "Nothing needs you")
	for _, message := range b.takeErrors() {
		testkit.Contains(t, message, "net::ERR_") // the browser's own word on the cut
	}
}

// relay is a proxy for the browser that reaches the dashboard alone. cut drops its connections.
func relay(t *testing.T, d *testkit.Dashboard) (address string, cut func()) {
	proxy := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(d.Origin))(t))
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return server.URL, server.CloseClientConnections
}

func TestResumeAJobAndFollowItsLog(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	w.OK("start", "--name", "build", "--", `test -e fixed || { seq 1 20000; echo broken; exit 1; }
echo begun; until test -e go; do sleep 0.05; done; echo finished`)
	w.Run("wait", "build")
	b := browse(t, w.Dashboard())
	w.Write("fixed", "")
	b.press(".need form[action$=resume] button")
	b.see("#needs", "Nothing needs you")

	b.open("/jobs/build")
	b.see("#log", "broken\nbegun\n")
	w.Write("go", "")
	b.see("#log", "begun\nfinished\n")
	b.see("h1", "succeeded")
	b.until("(({scrollHeight, scrollTop, clientHeight}) => scrollTop > 0 && scrollHeight - scrollTop - clientHeight < 2)(document.querySelector('#log'))")
	b.until("document.querySelector('#earlier').hidden || void document.querySelector('#earlier').click()")
	if page, whole := b.eval("document.querySelector('#parts').textContent"), w.OK("logs", "build")+"\n"; page != whole {
		t.Errorf("the page has %d bytes from %.20q, and the log %d", len(page), page, len(whole))
	}
}

func TestHostileTextShowsAsText(t *testing.T) {
	t.Parallel()
	const hostile = `"><img src=x onerror=alert(1)><b id=injected>`
	w := testkit.New(t).With("HOSTILE=" + hostile)
	w.Write("../plan.yaml", "name: plan\ntasks: [{id: t, run: 'echo \"line $HOSTILE\" > file'}]")
	w.OK("run", "../plan.yaml")
	w.OK("start", "--name", "loud", "--", `until test -e go; do sleep 0.05; done; echo "log $HOSTILE"`)
	a := w.Agent()
	b := browse(t, w.Dashboard())
	shows := func(selector, words string) {
		t.Helper()
		b.see(selector, words+hostile)
		testkit.Equal(t, "elements made of "+words, b.eval("document.querySelectorAll('#injected, [onerror]').length"), "0")
	}
	a.Prompt("task " + hostile)
	a.Write("path "+hostile, "x")
	a.Run("send", "you", "message "+hostile)
	shows(".what", "task ")
	shows(".extra", "path ")
	shows(".need", "message ")
	b.open("/agents/" + a.Name())
	b.press("#claims li button")
	shows("#confirm", " on path ")
	b.open("/jobs/loud")
	w.Write("go", "")
	shows("#log", "log ")
	b.open("/runs/plan/tasks/t")
	shows(".diff", "line ")
}

func TestAServerOnAnotherPortGetsNothingFromTheBrowser(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	w.OK("start", "--name", "work", "--", "sleep", "600")
	d := w.Dashboard()
	var sent sync.Map
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent.Store(r.URL.Path, r.Header.Clone())
		fmt.Fprintf(w, `<!doctype html><h1>Shop</h1><a href="%s/jobs/work">back</a>`, d.Origin)
	}))
	defer other.Close()
	b := browse(t, d)
	b.eval(fmt.Sprintf("location = %q", other.URL+"/shop"))
	b.see("h1", "Shop")
	testkit.Equal(t, "what its script can read", b.eval("document.cookie + Object.keys(localStorage) + Object.keys(sessionStorage) + document.referrer"), "")

	headers, _ := sent.Load("/shop")
	testkit.Equal(t, "the token in its request", strings.Contains(fmt.Sprint(headers), d.Token), false)
	for _, call := range []string{"GET /api/status", "GET /jobs/work", "POST /jobs/work/stop"} {
		method, path, _ := strings.Cut(call, " ")
		request := testkit.Must(http.NewRequest(method, d.Origin+path, strings.NewReader("confirmed=yes")))(t)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set("Cookie", headers.(http.Header).Get("Cookie"))
		answer, err := http.DefaultClient.Do(request)
		testkit.OK(t, err)
		testkit.OK(t, answer.Body.Close())
		testkit.Equal(t, call, answer.StatusCode, http.StatusUnauthorized)
	}

	b.press("a")
	b.see("h1", "running")
	w.OK("stop", "work")
	b.see("h1", "stopped")
}

func TestLinksReloadsAndDownloadsNeedNoTokenInTheAddress(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	w.Write("../plan.yaml", "name: wide\ntasks: [{id: t, each: ["+strings.Join(strings.Split("abcdefghijklmnopqrstuvwxyz", ""), ", ")+"], run: 'sleep 600'}]\nconcurrency: 1")
	w.OK("run", "../plan.yaml", "--detach")
	w.OK("start", "--name", "work", "--", "echo a line")
	w.OK("wait", "work")
	for _, opener := range []string{"xdg-open", "open"} {
		w.Script(opener, `echo "$1" > "$HOME/new" && mv "$HOME/new" "$HOME/opened"`)
	}
	d := w.Dashboard("--no-open=false")
	b := browse(t, d)

	// A tab with no token says what to do, and continues once another has been given the address that works once.
	b.eval("localStorage.clear()")
	b.do(chromedp.Navigate(d.Origin + "/jobs"))
	b.see("#blank:not([hidden])", "Open the whole address")
	testkit.Eventually(t, "the address", func() bool { return w.Exists(w.Home + "/opened") })
	second := newTab(t, b.ctx, d)
	second.open(strings.TrimPrefix(strings.TrimSpace(w.Read(w.Home+"/opened")), d.Origin))
	b.see(".name", "work")
	b.see("nav [aria-current]", "Jobs")
	b.open("/runs/wide?token=wrong#tasks")
	for _, message := range b.takeErrors() {
		testkit.Contains(t, message, "401")
	}

	b.until("scrollY > 0")
	b.eval("(scrollTo(0, 123), window.old = true, location.reload())")
	b.until("!window.old && scrollY == 123 && document.title.includes('wide')")

	b.do(chromedp.Navigate(d.Origin + "/api/status"))
	b.see("pre", `"needsYou"`)

	folder := t.TempDir()
	b.open("/jobs/work")
	testkit.Must(chromedp.Call(b.ctx, browser.SetDownloadBehavior,
		browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: folder}))(t)
	b.press("a[download]")
	testkit.Eventually(t, "the download", func() bool { return w.Exists(folder+"/work.log") && w.Read(folder+"/work.log") == "a line\n" })
}

// A browser opens six connections to a server at most, so a stream for each page would leave the seventh blank.
func TestManyPagesStayLiveAtOnce(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	first := browse(t, w.Dashboard())
	tabs := []*tab{first}
	for range 7 {
		b := newTab(t, first.ctx, first.dashboard)
		b.open("/jobs")
		tabs = append(tabs, b)
	}
	w.OK("start", "--name", "news", "--", "true")
	for i, b := range tabs {
		testkit.Equal(t, fmt.Sprint("tab ", i, " is hidden"), b.eval("document.hidden"), "false")
		b.see(".name", "news")
	}
}
