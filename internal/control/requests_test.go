//go:build !race

package control_test

import (
	"testing"

	"github.com/tidwall/gjson"

	. "oarlock/internal/testkit"
)

func field(w *World, name, path string) string {
	w.T.Helper()
	return gjson.Get(w.OK("--json", "show", name), path).String()
}

func TestATasksAgentStandsForItsTask(t *testing.T) {
	t.Parallel()
	w := New(t).UseStandIn()
	w.Write("../p.yaml", `name: p
tasks:
  - {id: done, agent: claude, prompt: "@write done.txt x"}
  - {id: failed, agent: claude, attempts: 1, proof: test -e second.txt, prompt: "@write first.txt x\n@next\n@write second.txt x"}`)
	Exits(t, w.Run("run", "../p.yaml"), 1)
	agentOf := func(task string) string { return field(w, field(w, task, "job"), "agent.uuid") }

	Exits(t, w.Run("resume", agentOf("p/done")), 2, "task p/done is done")
	w.OK("resume", agentOf("p/failed"), "--prompt", "more")
	Equal(t, "files", w.Git("ls-tree", "--name-only", "oarlock/p"), "README.md\ndone.txt\nfirst.txt\nsecond.txt")
}

func TestAnAgentCannotStopThePersonsRun(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Write("../p.yaml", "name: p\ntasks: [{id: a, run: exec sleep 600}]")
	w.OK("run", "--detach", "../p.yaml")
	Eventually(t, "the task's job", func() bool { return field(w, "p/a", "job") != "" && w.Run("show", field(w, "p/a", "job")).Status == 0 })
	a := w.Agent()
	for _, name := range []string{"p", "p/a", field(w, "p/a", "job")} {
		Contains(t, a.Run("stop", name).Stderr, "cannot stop p, which it did not start")
	}
	Equal(t, "the task", field(w, "p/a", "status"), "running")
}

func TestWorkInAWorktreeNeverLands(t *testing.T) {
	t.Parallel()
	w := New(t)
	const script = "oarlock start --name child --worktree -- touch child.txt && oarlock wait child && oarlock land child"
	w.OK("start", "--name", "parent", "--worktree", "--", script)
	Exits(t, w.Run("wait", "parent"), 1, "works in a worktree, and lands nothing")

	w.OK("start", "--name", "script", "--", "oarlock land child --onto main")
	w.OK("wait", "script")
	Equal(t, "landed by the person's script", w.Exists("child.txt"), true)
}

func TestAGivenBudgetStaysUntilThePlansOwnChanges(t *testing.T) {
	t.Parallel()
	w := New(t)
	plan := func(budget, command string) {
		w.Write("../p.yaml", "name: p\nbudget: "+budget+"\ntasks: [{id: a, run: "+command+"}]")
	}
	plan("5", "exit 1")
	w.Run("run", "../p.yaml")
	w.Run("resume", "p", "--budget", "30")
	plan("5", "exit 2")
	Exits(t, w.Run("resume", "p", "--plan", "../p.yaml"), 1, "exit 2")
	Equal(t, "the budget after a plan with the same", field(w, "p", "budgetUsd"), "30")
	plan("7", "exit 2")
	w.Run("resume", "p", "--plan", "../p.yaml")
	Equal(t, "the budget after a plan with another", field(w, "p", "budgetUsd"), "7")
}

func TestAnOrderForOneTaskOfAnEndedRunTouchesNoOther(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Write("../p.yaml", "name: p\ntasks: [{id: a, run: exit 1}, {id: b, run: 'mkdir $HOME/once && exec sleep 600; touch b'}, {id: c, run: exit 1}]")
	w.OK("run", "--detach", "../p.yaml")
	Eventually(t, "b to begin", func() bool { return w.Exists(w.Home + "/once") })
	w.OK("stop", "p/b")
	w.Run("wait", "p")
	w.Run("resume", "p/a", "--skip")
	Equal(t, "tasks", field(w, "p", "[tasks.#.status,tasks.#.attempts]"), `[["skipped","stopped","failed"],[1,1,1]]`)
}

func TestDiscardTakesEveryName(t *testing.T) {
	t.Parallel()
	w := New(t)
	for _, name := range []string{"a", "b", "c"} {
		w.OK("start", "--name", name, "--worktree", "--", "touch", name)
	}
	w.OK("wait", "a", "b", "c")
	Exits(t, w.Run("gc", "--discard", "a", "--discard", "nobody", "--yes"), 2, "nobody")
	w.OK("gc", "--discard", "a", "--discard", "b", "--yes")
	Equal(t, "jobs", gjson.Get(w.OK("--json", "jobs"), "#.name").Raw, `["c"]`)
}

func TestAnAgentCannotResumeOneThatThePersonStarted(t *testing.T) {
	t.Parallel()
	w := New(t).UseStandIn()
	ended, other := w.Agent(), w.Agent()
	name := ended.Name()
	ended.Kill()
	Contains(t, other.Run("resume", name, "--prompt", "more").Stderr, "cannot resume "+name+", which it did not start")
}
