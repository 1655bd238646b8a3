package web_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"oarlock/internal/testkit"
	"oarlock/internal/text"
)

func TestEmptyPagesSayWhatToDo(t *testing.T) {
	t.Parallel()
	c := serve(testkit.New(t))
	for path, hint := range map[string]string{"/": "oarlock init", "/agents": "oarlock init", "/jobs": "oarlock start", "/runs": "oarlock run"} {
		testkit.Contains(t, c.read(path), hint)
	}
	for _, path := range []string{"/agents/none", "/jobs/none", "/jobs/none/log", "/jobs/none/raw", "/jobs/none/diff", "/runs/none", "/runs/none/tasks/a", "/runs/none/diff", "/none"} {
		r := c.do("GET", path, "")
		testkit.Equal(t, path, r.status, 404)
		testkit.Contains(t, r.body, "none")
		if !strings.HasSuffix(path, "/raw") {
			testkit.Contains(t, r.body, "Go to the overview")
		}
	}
}

func TestTheAPIAnswersWhatStatusPrints(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	w.Git("init", "-q", "../other")
	for _, in := range []*testkit.World{w, w.In("../other")} {
		in.OK("start", "--name", "bad", "--", "false")
		in.Run("wait", "bad")
	}
	c := serve(w)
	compact := func(document string) string { return gjson.Get(document, "@ugly").Raw }
	testkit.Equal(t, "this repository", compact(c.get("/api/status")), compact(w.OK("status", "--json")))
	testkit.Equal(t, "all", compact(c.get("/api/status?all")), compact(w.OK("status", "--all", "--json")))
	testkit.Contains(t, c.read("/"), "bad failed job in repo", "bad failed job in other")

	for _, need := range gjson.Get(c.get("/api/status?all"), "needsYou").Array() {
		c.post(200, "/dismiss/"+need.Get("uuid").Str)
	}
	testkit.Contains(t, words(c.get("/", "Oarlock-Refresh", "1")), "Nothing needs you")
}

func TestAnAgentsPageAndItsActions(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	a, b := w.Agent(), w.Agent()
	name, page := a.Name(), "/agents/"+a.Name()
	a.Prompt("Add refunds")
	for _, file := range []string{"a & b.go", "app/[id]/page.tsx", "c.go", "committed.go"} {
		a.Write(file, "x")
	}
	a.Shell("git add committed.go && git commit -qm x")
	b.Write("a & b.go", "y")
	a.Run("note", "v1 is gone")
	a.Run("ask", "you", "Keep the cart?")
	a.Hook("SubagentStart", testkit.Fields{"agent_id": "s1", "agent_type": "Explore"})
	fork := w.SilentAgent(uuid.NewString(), "--fork-session", "-r", a.ConversationID)
	fork.Hook("SessionStart", testkit.Fields{"source": "fork"})
	second := w.SilentAgent(uuid.NewString(), "--fork-session", "-r", fork.ConversationID)
	second.Hook("SessionStart", testkit.Fields{"source": "fork"})
	fork.Kill()

	c := serve(w)
	c.await("/agents", "a & b.go and 2 more")
	tree := fmt.Sprintf("Forks %s working %s ended %s idle", name, fork.Name(), second.Name())
	testkit.Contains(t, c.read(page), "Add refunds", "Branch main", "a & b.go "+b.Name()+" was refused", "v1 is gone", "Keep the cart?", "Explore", tree)
	testkit.Contains(t, c.read("/agents/"+second.Name()), tree)
	testkit.Contains(t, c.read("/agents/"+b.Name()), "It wants a & b.go , which "+name+" holds")

	answer := c.find(c.get("/"), `action="(/questions/[^"]*)"`)
	c.post(400, answer, "text", " ")
	c.post(200, answer, "text", "Yes,\r\nkeep it")
	c.post(200, page+"/send", "text", "And add a test")
	testkit.Contains(t, a.Run("inbox", "--json").Stdout, `Yes,\nkeep it`, "And add a test")
	lacks(t, c.read("/"), "Keep the cart?")

	release := c.find(c.get(page), `action="([^"]*release\?path=a%20[^"]*)"`)
	c.post(400, release)
	c.post(200, release, "confirmed", "yes")
	testkit.Equal(t, "the denial after the release", b.Write("a & b.go", "y").Denied, "")
	testkit.Contains(t, c.post(400, release, "confirmed", "yes"), "no longer holds") // a page that is out of date
	testkit.Contains(t, c.read("/agents/"+b.Name()), "Claims 1 a & b.go")
	testkit.Contains(t, c.post(200, page+"/release", "confirmed", "yes"), "2 claims")
	testkit.Contains(t, c.post(200, page+"/stop", "confirmed", "yes"), "stopped "+name)
	testkit.Contains(t, c.read(page), name+" ended")
}

func TestReleaseFreesJustTheClaimThatItsDialogNames(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	a, b, waiter := w.Agent(), w.Agent(), w.Agent()
	a.Run("claim", "src/a.go", "docs/")
	b.Run("claim", "src/b.go")
	waiter.Run("claim", "src/")
	waiter.Write("docs/one.md", "x")
	c := serve(w)
	release := func(page, claim string) {
		t.Helper()
		form := `action="([^"]*)" data-confirm="Release the claim of ` + a.Name() + " on " + claim + `\?"`
		testkit.Contains(t, c.post(200, c.find(c.get(page), form), "confirmed", "yes"), "Released 1 claim")
	}
	release("/", "src/a.go")
	testkit.Equal(t, "the claims", w.Holds(a.Name())+" "+w.Holds(b.Name()), "docs/ src/b.go")
	testkit.Contains(t, c.read("/agents/"+a.Name()), "waits for docs/one.md")
	release("/agents/"+a.Name(), "docs/")
	testkit.Equal(t, "the claims", w.Holds(a.Name())+" "+w.Holds(b.Name()), " src/b.go")
}

func TestARowIsDismissedAloneAndComesBackWithUndo(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	a := w.Agent()
	w.Agent().Run("claim", "a & b.go")
	a.Write("a & b.go", "x")
	a.Run("ask", "you", "Keep the cart?")
	c := serve(w)
	dismiss := c.find(c.get("/"), `action="(/dismiss/[^"]*idle-holder[^"]*)"`)
	testkit.Contains(t, c.post(200, dismiss), "dismissed 1 item")
	testkit.Contains(t, c.post(200, dismiss), "nothing to dismiss")
	testkit.Contains(t, c.read("/"), "Keep the cart?")
	lacks(t, c.read("/"), "waits for an idle agent")
	c.post(200, dismiss, "undo", "yes")
	testkit.Contains(t, c.read("/"), "waits for an idle agent")
}

func TestAJobsPageAndItsActions(t *testing.T) {
	t.Parallel()
	w := testkit.New(t).UseStandIn()
	w.OK("start", "--name", "fix", "--agent", "claude", "--allow", "shell", "--worktree", "--budget", "1",
		"Fix it\n@sh seq 1 20\n@cost 1.5\n@next\n@sh cp \"$STANDIN_PROMPT\" told\n@say Fixed.")
	w.OK("start", "--name", "serve", "--", "echo ready; exec sleep 600")
	w.Run("wait", "fix")
	c := serve(w)
	testkit.Contains(t, c.read("/jobs/fix"), "fix failed", "Bash seq 1 20", "14 more lines", "Launch 1 failed", "budget", "$1.50", "New budget")
	lacks(t, c.get("/"), "/resume") // it would only fail again
	c.post(400, "/jobs/fix/resume", "budget", "NaN")
	c.post(200, "/jobs/fix/resume", "budget", "2", "prompt", "Mind the tests")
	w.OK("wait", "fix")
	testkit.Contains(t, c.read("/jobs/fix"), "Fixed.", "Launch 2 succeeded", "Launch 1 failed", "Land")
	testkit.Contains(t, changed(c.get("/jobs/fix/diff")), "told", "+Mind the tests")
	testkit.Contains(t, c.read("/"), "fix is ready to land")
	testkit.Contains(t, c.post(200, "/jobs/fix/land", "confirmed", "yes"), "landed fix on main")
	testkit.Contains(t, w.Read("told"), "Mind the tests")
	testkit.Contains(t, c.read("/"), "Nothing needs you")

	c.await("/jobs", "sleep 600 ready")
	testkit.Contains(t, c.post(409, "/jobs/serve/resume"), "job_running")
	testkit.Contains(t, c.post(200, "/jobs/serve/stop", "confirmed", "yes"), "stopped")
}

func TestALogIsReadInPartsThatJoinUp(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	w.OK("start", "--name", "count", "--", "seq 1 60000")
	w.OK("wait", "count")
	c, whole := serve(w), w.Sh("seq 1 60000 | xargs -n 1000 | tr '\\n' ' '")
	testkit.Equal(t, "the download", c.get("/jobs/count/raw"), w.OK("logs", "count")+"\n")

	var forwards, backwards string
	for next, atEnd := "0", false; !atEnd; {
		part := c.get("/jobs/count/log?from=" + next)
		forwards, next, atEnd = forwards+words(part)+" ", c.find(part, `data-next="(\d+)"`), strings.Contains(part, "data-at-end")
	}
	for query := ""; query != "before=0"; {
		part := c.get("/jobs/count/log?" + query)
		backwards, query = words(part)+" "+backwards, "before="+c.find(part, `data-from="(\d+)"`)
	}
	testkit.Equal(t, "the parts from the start are the log", forwards == whole, true)
	testkit.Equal(t, "the parts from the end are the log", backwards == whole, true)
	testkit.Contains(t, c.read("/jobs/count/log?from=0&follow"), "went by too fast", "60000")
	testkit.Equal(t, "a bad offset", c.do("GET", "/jobs/count?from=-1", "").status, 400)
}

func TestAPageOfAHugeLogIsSmall(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	w.OK("start", "--name", "huge", "--", "true")
	log := testkit.Must(os.OpenFile(gjson.Get(w.OK("wait", "huge", "--json"), "logPath").Str, os.O_WRONLY, 0))(t)
	defer log.Close()
	testkit.Must(log.WriteAt([]byte(strings.Repeat("x", 1<<20)), 1<<30))(t) // after a hole, as the cap leaves one
	c := serve(w)
	testkit.Contains(t, c.read("/jobs/huge"), "inside one very long line")
	testkit.Must(log.WriteAt([]byte("\nthe end\n"), 1<<30+1<<20))(t)
	for path, wanted := range map[string]string{"/jobs/huge": "the end", "/jobs/huge?from=0": "The first 1.0 GiB have been dropped"} {
		page := c.get(path)
		testkit.Contains(t, page, wanted)
		testkit.Equal(t, path+" is small", len(page) < 64<<10, true)
	}
}

// reviewWith puts a claude on PATH that gives one answer as a reviewer.
func reviewWith(w *testkit.World, verdict string) {
	w.Script("claude", fmt.Sprintf(`case "$*" in *--json-schema*) cat >/dev/null; printf '%%s\n' %s | %s "$@" ;; *) exec %[2]s "$@" ;; esac`,
		text.Shell("@answer "+verdict), text.Shell(testkit.StandIn(w.T))))
}

func TestARunsPagesAndItsActions(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	reviewWith(w, `{"verdict": "reject", "summary": "Not yet.", "findings": [{"file": "b", "line": 1, "message": "off by one"}]}`)
	w.Write("../plan.yaml", `name: shop
tasks:
- {id: first, run: 'echo one > a; mv README.md read.me || true', proof: 'echo proof says no; test -e "$HOME/fixed"'}
- {id: then, needs: [first], run: 'test -e "$HOME/go" || exec sleep 600; echo two > c'}
- {id: judged, agent: claude, review: claude, attempts: 1, prompt: "@write b draft\n@cost 0.25"}
`)
	w.Run("run", "../plan.yaml")
	c := serve(w)
	testkit.Contains(t, c.read("/runs/shop"), "shop failed", "$0.25 spent", "2 failed 1 blocked", "then: blocked", "Attempt 1, proof: failed", "Attempt 1 failed: review")
	testkit.Equal(t, "edges", strings.Count(c.get("/runs/shop"), `class="edge`), 1)
	lacks(t, c.get("/runs/shop?status=blocked"), `id="task-first"`)
	testkit.Contains(t, changed(c.get("/runs/shop/tasks/first")), "proof says no", "a added +1 −0 @@ -0,0 +1 @@ +one", "README.md → read.me")
	testkit.Contains(t, changed(c.get("/runs/shop/tasks/judged")), "Review reject Not yet. b:1 off by one", "Cost $0.25", "+draft")
	testkit.Contains(t, c.read("/runs/shop/tasks/then"), "No attempt yet")
	proof := c.find(c.get("/runs/shop/tasks/first"), `href="(/jobs/[^"]*)"[^\n]*<b>proof`)
	testkit.Contains(t, c.read(proof), "runs / shop / first /", "proof says no")
	testkit.Contains(t, c.post(409, "/runs/shop/land", "confirmed", "yes"), "unfinished")

	c.post(200, "/runs/shop/tasks/judged/skip", "confirmed", "yes")
	w.Run("wait", "shop")
	w.Write(w.Home+"/fixed", "")
	c.post(200, "/runs/shop/tasks/first/resume")
	c.await("/runs/shop", "then: running")
	c.post(200, "/runs/shop/stop", "confirmed", "yes")
	testkit.Contains(t, c.read("/runs"), "shop stopped")
	w.Write(w.Home+"/go", "")
	c.post(200, "/runs/shop/resume")
	w.OK("wait", "shop")
	testkit.Contains(t, c.read("/"), "shop is ready to land")
	testkit.Contains(t, changed(c.get("/runs/shop/diff")), "3 files", "+one", "+two")

	w.Git("merge", "-q", "--ff-only", "oarlock/shop")
	c.await("/", "Nothing needs you")
	testkit.Contains(t, c.read("/runs/shop"), "shop succeeded landed")
}

func TestMailToThePersonShowsWholeAndCanBeMarkedRead(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	a := w.Agent()
	a.Run("send", "you", "The build is green")
	a.Run("ask", "you", strings.Repeat(strings.Repeat("word ", 15)+"\n", 40)+"Which one?")
	c := serve(w)
	testkit.Contains(t, c.read("/"), "The build is green", "Which one?")
	read := c.find(c.get("/"), `action="(/mail/[^"]*)"`)
	testkit.Contains(t, c.get("/agents/"+a.Name()), read)
	c.post(200, read)
	lacks(t, c.read("/")+w.OK("inbox"), "The build is green")
	c.post(404, "/mail/99/read")
}

func TestALineWithNoNewlineYetShows(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	w.OK("start", "--name", "slow", "--", `printf 'one\nContinue%s' '?'; sleep 600`)
	c := serve(w)
	c.await("/jobs/slow", "one Continue?")
	c.await("/jobs", "Continue?")
}

func TestOtherPeoplesTextStaysText(t *testing.T) {
	t.Parallel()
	const hostile = `"'><i onclick=x>{{.}}` + "\u202e"
	w := testkit.New(t)
	w.Git("clone", "-q", ".", "../"+hostile)
	w = w.In("../" + hostile).With("HOSTILE=" + hostile)
	quoted := strings.ReplaceAll(hostile, `"`, `\"`)
	reviewWith(w, fmt.Sprintf(`{"verdict": "reject", "summary": "%s", "findings": [{"file": "%[1]s", "line": 1, "message": "%[1]s"}]}`, quoted))
	a, b := w.Agent(), w.Agent()
	a.Prompt(hostile)
	a.Write(hostile, "x")
	b.Write(hostile, "y")
	a.Run("note", hostile)
	a.Run("ask", "you", hostile)
	a.Hook("Stop", testkit.Fields{"last_assistant_message": hostile})
	b.Run("doing", hostile, "--blocked", hostile)
	w.OK("start", "--name", "loud", "--", "sh", "-c", `echo "$0"; exit 1`, hostile)
	w.OK("start", "--name", "talk", "--agent", "claude", hostile+"\n@say "+hostile+"\n@fail "+hostile)
	w.Write("../plan.yaml", `name: plan
tasks: [{id: t, review: claude, run: 'echo "$HOSTILE" > "$HOSTILE"', proof: 'echo "$HOSTILE"'}]`)
	w.Run("run", "../plan.yaml")
	w.Run("wait", "loud", "talk")

	c := serve(w)
	for _, path := range []string{
		"/", "/agents", "/agents/" + a.Name(), "/agents/" + b.Name(), "/jobs", "/jobs/loud", "/jobs/loud/log", "/jobs/talk",
		"/runs", "/runs/plan", "/runs/plan/tasks/t", "/runs/plan/tasks/t/diff", "/runs/plan?status=%3Ci%20onclick",
	} {
		page := c.get(path)
		lacks(t, page, "<i onclick", "\u202e", "ZgotmplZ", " style=", "%!")
		testkit.Contains(t, words(page), strings.TrimSuffix(hostile, "\u202e"))
	}
	lacks(t, c.do("GET", "/jobs/%3Ci%20onclick", "").body, "<i onclick")
}

func TestPagesSayWhereAJobStandsInTheQueue(t *testing.T) {
	t.Parallel()
	w := testkit.New(t).UseStandIn()
	w.Write(w.Home+"/.config/oarlock/config.yaml", "keepAwake: false\nnotifications: false\nmaxAgents: 1\n")
	for _, name := range []string{"first", "second", "third"} {
		w.OK("start", "--name", name, "--agent", "claude", "--allow", "shell", "@sh sleep 600")
	}
	c := serve(w)
	testkit.Contains(t, c.read("/"), "1 of 1 agent at work", "second 1st its turn", "third 2nd its turn")
	for _, path := range []string{"/jobs", "/jobs/third"} {
		testkit.Contains(t, c.read(path), "waiting for its turn (2nd in the queue)")
	}
}
