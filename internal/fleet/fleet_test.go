package fleet_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"oarlock/internal/job"
	. "oarlock/internal/testkit"
)

type world struct{ *World }

func newWorld(t testing.TB, settings string) world {
	w := world{New(t).UseStandIn()}
	w.configure(settings)
	return w
}

func (w world) configure(settings string) {
	w.Write(filepath.Join(w.Home, ".config/oarlock/config.yaml"), "keepAwake: false\nnotifications: false\n"+settings+"\n")
}

// script notes that an agent has begun, and keeps it at work until finish.
func (w world) script(name string) string {
	return fmt.Sprintf("@sh echo %[1]s >> %[2]s/order; until [ -e %[2]s/end-%[1]s ]; do sleep 0.02; done", name, w.Root)
}

func (w world) start(name string, flags ...string) (r job.Record) {
	w.T.Helper()
	w.JSON(&r, append([]string{"start", "--name", name, "--agent", "claude", "--allow", "shell", w.script(name)}, flags...)...)
	return r
}

func (w world) finish(names ...string) {
	for _, name := range names {
		w.Write("../end-"+name, "")
	}
}

func (w world) job(name string) (r job.Record) {
	w.T.Helper()
	w.JSON(&r, "show", name)
	return r
}

func (w world) order() string {
	began, _ := os.ReadFile(filepath.Join(w.Root, "order"))
	return strings.Join(strings.Fields(string(began)), " ")
}

func (w world) began(names string) {
	w.T.Helper()
	Eventually(w.T, "the start of "+names, func() bool { return len(w.order()) >= len(names) })
	Equal(w.T, "the order", w.order(), names)
}

func (w world) queue() string {
	var status struct {
		Fleet struct {
			Queue []struct {
				Place          int
				Name, WaitsFor string
			}
		}
	}
	w.JSON(&status, "status")
	return fmt.Sprint(status.Fleet.Queue)
}

func kill(t *testing.T, pids ...*int) {
	for _, pid := range pids {
		OK(t, syscall.Kill(*pid, syscall.SIGKILL))
	}
}

func TestTurnsAreTakenInOrderOfArrival(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "maxAgents: 1")
	w.start("a")
	w.start("b", "--timeout", "30s")
	c := w.start("c")
	w.start("d")
	Equal(t, "c", fmt.Sprint(c.Status, " ", c.WaitsFor, " ", *c.Place), "waiting turn 2")
	Contains(t, w.OK("status"), "Queue (1 of 1 agent at work)\n  1st  b  waits for its turn", "Agents (1 working)")
	Contains(t, w.OK("jobs"), "waiting for its turn (3rd in the queue)")
	w.OK("start", "--name", "plain", "--", "true")
	w.OK("wait", "plain")
	w.OK("resume", "b")
	Equal(t, "the queue after a resume", w.queue(), "[{1 b turn} {2 c turn} {3 d turn}]")
	w.began("a")

	w.finish("a")
	w.began("a b")
	Equal(t, "the queue", w.queue(), "[{1 c turn} {2 d turn}]")
	w.OK("stop", "c")
	w.finish("b", "d")
	w.OK("wait", "d")
	Equal(t, "the order", w.order(), "a b d")
}

func TestAJobFarBackKeepsItsCallersEnvironment(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "maxAgents: 1")
	w.start("a")
	w.start("b")
	w.With("ODD=two\nlines \xff").OK("start", "--name", "c", "--agent", "claude", "--allow", "shell", `@sh printf %s "$ODD" > ../odd`)
	w.finish("a", "b")
	w.OK("wait", "c")
	Equal(t, "its variable", w.Read("../odd"), "two\nlines \xff")
}

func TestAPlaceIsHeldUntilBothShimAndAgentAreDead(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "maxAgents: 1")
	a, b, c := w.start("a"), w.start("b"), w.start("c")
	w.start("d")
	w.began("a")
	kill(t, a.ShimPID, b.ShimPID, c.ShimPID)
	Eventually(t, "the dead to leave the queue", func() bool { return w.queue() == "[{1 d turn}]" })
	kill(t, a.PID)
	w.began("a d") // with no command to notice the death
}

func TestTheQueueKeepsItsOrderThroughACrash(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "maxAgents: 1")
	w.finish("late")
	w.OK("wait", w.start("late").Name)
	OK(t, os.Remove(w.Path("../end-late")))
	w.Write("../plan.yaml", "name: night\ntasks: [{id: a, agent: claude, prompt: '"+w.script("a")+"'}]")
	w.OK("run", "--detach", "../plan.yaml")
	w.began("late a")
	w.start("b")
	w.OK("start", "--into", "night", "--name", "c", "--agent", "claude", w.script("c"))
	Eventually(t, "the task to queue", func() bool { return strings.Contains(w.queue(), "night/c") })
	w.OK("resume", "late")
	const queue = "[{1 b turn} {2 night/c turn} {3 late turn}]"
	Equal(t, "the queue", w.queue(), queue)
	for _, p := range w.Processes() {
		_ = p.ID.Signal(syscall.SIGSTOP)
	}
	w.EndProcesses()
	w.OK("resume", "--interrupted", "--yes")
	w.began("late a a")
	Eventually(t, "the same queue", func() bool { return w.queue() == queue })
}

func TestAChangedLimitTakesEffectAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.start("a")
	w.began("a")
	w.configure("maxAgents: 1")
	w.start("b")
	w.start("c")
	w.configure("maxAgents: 2")
	w.began("a b")
	w.configure("maxAgnets: 3")
	Eventually(t, "the error to show", func() bool { return w.queue() == "[{1 c settings}]" })
	Contains(t, w.OK("status"), "Needs you (1)", "maxAgnets")
	w.configure("")
	w.began("a b c")
}

func TestAJobThatIsHeldForAUsageLimitKeepsNobodyWaiting(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "maxAgents: 1")
	w.OK("start", "--name", "limited", "--agent", "claude", "@limit 1h")
	Eventually(t, "the limit", func() bool { return w.job("limited").WaitsFor == "usage-limit" })
	Equal(t, "the next of that account", w.start("same").WaitsFor, "usage-limit")
	world{w.With("CLAUDE_CONFIG_DIR=" + w.Path("../other"))}.start("other")
	w.began("other")
}

func TestAnAgentLendsItsPlaceToWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "maxAgents: 1")
	w.Write("../child", w.script("child"))
	w.Write("../plan.yaml", "setup: 'true'\ntasks: [{id: t, each: [x, y], agent: claude, prompt: '@sh echo t >> "+w.Root+"/order', mayBeEmpty: true}]")
	w.OK("start", "--name", "parent", "--agent", "claude", "--allow", "shell", w.script("parent")+
		"\n@sh oarlock start --name child --agent claude --allow shell --prompt-file ../child"+
		"\n"+w.script("works-on")+"\n@sh oarlock wait child && oarlock run ../plan.yaml\n"+w.script("back"))
	w.start("stranger")
	w.finish("parent")
	w.began("parent works-on")
	Equal(t, "the queue while it works", w.queue(), "[{1 stranger turn} {2 child turn}]")
	w.finish("works-on")
	w.began("parent works-on child")
	Contains(t, w.OK("status"), "Queue (1 of 1 agent at work)")
	w.finish("child")
	w.began("parent works-on child t t back")
	Equal(t, "the queue when it is back", w.queue(), "[{1 stranger turn}]")
}

func TestSetupAndReviewersWaitTheirTurnToo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "maxAgents: 1")
	note := func(word string) string { return "echo " + word + " >> " + w.Root + "/order" }
	w.Write(".oarlock.yaml", "setup: "+note("setup")+"\n")
	w.Commit("Set up")
	w.Write("../plan.yaml", "name: night\ntasks: [{id: t, agent: claude, review: claude, prompt: \"@sh "+note("t")+"\\n@write f x\\n"+
		`@answer {\"verdict\": \"approve\", \"findings\": []}"}]`)
	w.start("a")
	w.began("a")
	w.OK("run", "--detach", "../plan.yaml")
	Eventually(t, "the task to queue", func() bool { return strings.Contains(w.OK("show", "night"), "waits for its turn") })
	w.start("b", "--worktree")
	Equal(t, "what has begun", w.order(), "a")
	w.finish("a")
	w.began("a setup t setup b")
	Eventually(t, "the reviewer to queue", func() bool { return w.queue() == "[{1 night/t turn}]" })
	w.OK("stop", "--all")
	Equal(t, "the queue", w.queue(), "[]")
	Equal(t, "b", w.job("b").Status, job.Stopped)
}

func TestNoAgentStartsPastTheDailyBudget(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "dailyBudget: 1")
	w.start("at-work")
	w.OK("start", "--name", "dear", "--agent", "claude", "@cost 1.25")
	w.OK("wait", "dear")
	w.OK("gc", "--older-than", "0s")
	Equal(t, "b", w.start("b").WaitsFor, "budget")
	w.OK("resume", "b")
	Contains(t, w.OK("status"), "Queue ($1.25 of $1.00 spent in 24 hours)", "waits for dailyBudget until ")
	w.finish("at-work")
	w.OK("wait", "at-work")
	Equal(t, "the order", w.order(), "at-work")
	w.configure("dailyBudget: 2")
	w.began("at-work b")
}

func TestTokensCountAtTheirPrice(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "dailyBudget: 3\nprices: {Big: {input: 2, cached: 0.5, output: 10}}")
	w.Script("codex", `echo '{"type":"thread.started","thread_id":"t'$$'"}'
echo '{"type":"item.completed","item":{"id":"1","type":"agent_message","text":"done"}}'
echo '{"type":"turn.completed","usage":{"input_tokens":3000000,"cached_input_tokens":2000000,"output_tokens":100000}}'`)
	w.OK("start", "--name", "unknown", "--agent", "codex", "go")
	Contains(t, w.OK("wait", "unknown", "--json"), "dailyBudget does not count it", `"costUsd": null`)
	w.OK("start", "--name", "priced", "--agent", "codex", "--model", "big", "go")
	w.OK("wait", "priced")
	Equal(t, "its cost", *w.job("priced").CostUSD, 4)
	Equal(t, "the next", w.start("next").WaitsFor, "budget")
}

func TestStopTakesSeveralNamesOrAll(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "maxAgents: 2")
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		w.start(name)
	}
	Exits(t, w.Run("stop", "a", "nobody"), 2, "nobody")
	Equal(t, "a", w.job("a").Status, job.Running)
	Contains(t, w.OK("stop", "a", "c", "d", "e"), "a has ended: stopped (", "\nc has ended: stopped\n")
	Equal(t, "launches of a job that was queued", w.job("c").Launches, 0)
	Contains(t, w.Agent().Run("stop", "--all").Stdout, "No job or run")
	var stopped []job.Record
	w.JSON(&stopped, "stop", "--all")
	Equal(t, "stopped by --all", fmt.Sprint(len(stopped), stopped[0].Name), "1b")
}
