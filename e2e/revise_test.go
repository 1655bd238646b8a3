//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/testkit"
)

func TestADoneTaskIsRevisedWithItsHistoryAndProvenAgain(t *testing.T) {
	t.Parallel()
	for _, cli := range []mockmodel.CLI{mockmodel.Claude, mockmodel.Codex} {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			w := NewWorld(t, cli)
			lane := w.Model.Script("",
				mockmodel.Write("greeting", "hello\n"), mockmodel.Say("My first version is in."),
				mockmodel.Write("farewell", "goodbye\n"), mockmodel.Say("Revised."))
			// The second task has the first one's worktree, which is gone by the time of the revision.
			w.runPlan(`
concurrency: 1
verify: test -s greeting
tasks:
  - {id: greet, agent: ` + cli + `, prompt: Greet., proof: 'ls >> "$HOME/proofs"'}
  - {id: other, run: touch other}`)

			w.OK("resume", "shop/greet", "--prompt", "Say goodbye too.")
			testkit.Contains(t, lane.Requests()[2].Text, "My first version is in.", "Say goodbye too.")
			testkit.Equal(t, "it is told as a new conversation", strings.Contains(lane.Told(), "An earlier conversation"), false)
			testkit.Contains(t, w.Read(filepath.Join(w.Home, "proofs")), "farewell\ngreeting\nother")
			testkit.Equal(t, "the task", w.Get("show", "shop/greet").Get("[status,commits.#,report,history.1.setbacks.restarts]|@ugly").Raw, `["done",2,"Revised.",0]`)
			w.OK("land", "shop")
			testkit.Equal(t, "the checkout", w.Read("greeting")+w.Read("farewell"), "hello\ngoodbye\n")
		})
	}
}

func workIsRevisedAndDropped(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	for _, name := range []string{"w1", "w2"} {
		c.Worker(c.Machine(t).UseStandIn(), name, 2)
	}
	c.Start(`name: night
concurrency: 4
verify: test -e a || test ! -e slow
tasks:
  # Its proof keeps slow out of its worktree, for which its revision would wait.
  - {id: a, agent: claude, proof: 'until test -e $SHARED/slow; do sleep 0.1; done', prompt: "@write a one\n@next\n@write a two\n@next\n@write a three\n@next\n@write a both"}
  - {id: b, run: touch b}
  - {id: c, run: touch c}
  - {id: slow, run: 'touch $SHARED/slow; until test -e $SHARED/go; do sleep 0.1; done; touch slow'}
`)
	files := func() string {
		return strings.Join(strings.Fields(c.OnRemote("ls-tree", "--name-only", "oarlock/night")), " ")
	}
	c.OK("wait", "night/a", "night/b", "night/c")
	c.OK("drop", "night/b")
	// Only the conversation's own script says what to write next.
	c.OK("resume", "night/a", "--prompt", "Go on.", "--detach")
	c.OK("wait", "night/a")
	c.Note("go")
	c.Finish("night")
	testkit.Equal(t, "after the live orders", files()+": "+c.OnRemote("show", "oarlock/night:a"), "README.md a c slow: two")

	c.OK("resume", "night/a", "--prompt", "Go on.")
	testkit.Exits(t, c.Run("drop", "night/a"), 1, "fails verify")
	c.OK("drop", "night/b", "--undo")
	c.OK("drop", "night/c")
	testkit.Equal(t, "after the run's end", files()+": "+c.OnRemote("show", "oarlock/night:a"), "README.md a b slow: three")
	testkit.Equal(t, "the local branch", c.Git("rev-parse", "oarlock/night"), c.OnRemote("rev-parse", "oarlock/night"))
	testkit.Equal(t, "its history", c.Get("show", "night/a").Get("history.#.jobs.0.step|@ugly").Raw, `["agent","agent","agent"]`)

	c.Write("a", "mine\n")
	c.Commit("Mine")
	testkit.Exits(t, c.Run("land", "night"), 1, "oarlock resume night --rebase")
	c.OK("resume", "night", "--rebase")
	c.OK("land", "night")
	testkit.Equal(t, "what has landed", c.Git("ls-files")+"\n"+c.Read("a"), "README.md\na\nb\nslow\nboth\n")
}
