//go:build !race

package run_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"oarlock/internal/plan"
	"oarlock/internal/run/board"
	. "oarlock/internal/testkit"
)

func (w world) get(name, path string) string {
	w.T.Helper()
	return gjson.Get(w.OK("--json", "show", name), path).String()
}

func (w world) diffOf(name string) string {
	w.T.Helper()
	return gjson.Get(w.OK("--json", "diff", name), "files.#.path").Raw
}

func TestADoneTaskIsRevisedAndItsCommitsStayTogether(t *testing.T) {
	w := newWorld(t)
	w.useClaude(`@answer {"verdict": "approve", "summary": "Good.", "findings": []}`)
	w.run(board.Succeeded, `
concurrency: 1
verify: echo verify >> "$OUT/ran"
tasks:
  - {id: a, agent: claude, review: claude, prompt: "@write a one", proof: 'echo proof >> "$OUT/ran"'}
  - {id: b, run: echo b > b}`)
	Exits(t, w.Run("resume", "p/a"), 2, "oarlock resume p/a --prompt")
	Exits(t, w.Run("resume", "p/b", "--prompt", "more"), 2, "cannot be revised")

	a := w.do(board.Succeeded, "resume", "p/a", "--prompt", "@sh cat b > seen\n@write a two").task("a", plan.Done, 2)
	w.noted("launches", "a new", "a resume")
	w.noted("ran", "proof", "verify", "verify", "proof", "verify")
	Contains(t, w.Read(w.out("review-2")), "> +one", "> @write a two", "> +two")
	Equal(t, "its commits", strings.Join(a.Commits, "\n"), w.Git("rev-parse", "oarlock/p~2", "oarlock/p"))
	Equal(t, "its diff", w.diffOf("p/a"), `["a","seen"]`)

	w.OK("drop", "p/a")
	Equal(t, "files", w.files(), "README.md b")
	Equal(t, "its diff once it is dropped", w.diffOf("p/a"), `["a","seen"]`)
	w.OK("drop", "p/a", "--undo")
	Equal(t, "its file", w.merged("a"), "two")
	w.leftNothing()
}

func TestTheEarlierVersionStandsUntilARevisionPasses(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	tip := w.run(board.Succeeded, `tasks: [{id: a, agent: claude, attempts: 1, prompt: "@write a good\n@say First.", proof: grep -q good a}]`).Tip
	r := w.do(board.Failed, "resume", "p", "--prompt", "@write a bad\n@say Second.")
	Contains(t, strings.Join(r.task("a", plan.Failed, 2, "proof").Warnings, "\n"), "its earlier version stands")
	Equal(t, "the task", w.get("p/a", "[merged,revising,report]"), `["`+tip+`",true,"First."]`)
	Contains(t, w.OK("diff", "p/a"), "+good")

	r = w.do(board.Succeeded, "resume", "p/a", "--skip")
	Equal(t, "the tip", r.Tip, tip)
	Equal(t, "the task", w.get("p/a", "[status,revising,report,warnings]"), `["done",false,"First.",[]]`)
}

func TestARevisionWaitsForTheWorktreeOfItsConversation(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.detach(`
tasks:
  - {id: a, agent: claude, prompt: "@sh pwd >> $OUT/a; touch a"}
  - {id: b, needs: [a], run: 'pwd > "$OUT/b"; await go; touch b'}`)
	w.await("b")
	w.OK("resume", "p/a", "--detach", "--prompt", "@sh pwd >> $OUT/a; touch more")
	w.show().task("a", plan.Pending, 2)
	w.Write(w.out("go"), "")
	w.do(board.Succeeded, "wait", "p")
	w.noted("a", w.notes("b")[0], w.notes("b")[0])
}

func TestALostConversationIsToldThePromptTheReportAndTheDiff(t *testing.T) {
	w := newWorld(t)
	w.Script("claude", `case "$*" in *--resume*) set -- -p --resume 00000000-0000-4000-8000-000000000000;; esac; exec `+StandIn(t)+` "$@"`)
	w.run(board.Succeeded, `tasks: [{id: a, agent: claude, prompt: "Write it.\n@write a one\n@say My report."}]`)
	w.do(board.Succeeded, "resume", "p", "--prompt", "@sh cp $STANDIN_PROMPT $OUT/told; touch more")
	Contains(t, w.Read(w.out("told")), "Write it.", "> My report.", "> +one", "asks for this revision")
}

func TestARevisionOfLandedWorkLandsOnlyWhatIsNew(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.run(board.Succeeded, `tasks: [{id: a, agent: claude, prompt: "@write a one"}]`)
	w.Write("mine", "mine\n")
	w.Commit("Mine")
	w.OK("land", "p")
	w.do(board.Succeeded, "resume", "p", "--prompt", "@write a two")
	Equal(t, "its delivery", w.get("p/a", "delivery.state"), "none")
	Exits(t, w.Run("drop", "p/a"), 1, "has landed")
	Contains(t, w.OK("land", "p"), "1 commit")
	Equal(t, "the file", w.Read("a"), "two\n")
}

func TestADropChangesNothingUnlessWhatRemainsPasses(t *testing.T) {
	w := newWorld(t)
	tip := w.run(board.Succeeded, `
concurrency: 1
verify: 'test ! -e user || test -e lib || { echo lib is missing; exit 1; }'
tasks:
  - {id: lib, run: touch lib}
  - {id: user, run: touch user}
  - {id: first, run: echo 1 > shared}
  - {id: second, run: echo 2 > shared}
  - {id: free, run: touch free}
  - {id: after, needs: [free], run: touch after}`).Tip
	Exits(t, w.Run("drop", "p/lib"), 1, "p without lib fails verify", "lib is missing", "nothing has changed")
	Exits(t, w.Run("drop", "p/first"), 1, `conflict with task second's work in "shared"`)
	Exits(t, w.Run("drop", "p/free"), 1, "needed by after", "oarlock drop p/free p/after")
	Equal(t, "the run", w.get("p", "[status,tip]"), `["succeeded","`+tip+`"]`)
	Equal(t, "the branch", w.Git("rev-parse", "oarlock/p"), tip)

	w.OK("drop", "p/lib", "p/user", "p/after", "p/free")
	Equal(t, "files", w.files(), "README.md shared")
	Equal(t, "the run", w.get("p", "[status,tasks.0.status,tasks.0.delivery.state]"), `["succeeded","dropped","dropped"]`)
	Exits(t, w.Run("drop", "p/user", "--undo"), 1, "p with user again fails verify")
	Exits(t, w.Run("drop", "p/after", "--undo"), 1, "needs what is dropped too: free")
	w.Git("gc", "--prune=now", "--quiet")
	w.OK("drop", "p/after", "p/free", "--undo")
	w.OK("land", "p")
	Equal(t, "what has landed", w.Git("ls-files"), "README.md\nafter\nfree\nshared")
	Exits(t, w.Run("drop", "p/after"), 1, "has landed")
	w.leftNothing()
}

func TestADropInALiveRunDisturbsNoTaskAndOneInAStoppedRunStartsNone(t *testing.T) {
	w := newWorld(t)
	w.detach(`
verify: "true"
tasks:
  - {id: a, run: touch a}
  - {id: b, run: touch b}
  - {id: bad, run: "false"}
  - {id: slow, run: 'echo x >> "$OUT/slow"; await go; touch slow'}`)
	w.Run("wait", "p/a", "p/b", "p/bad")
	w.await("slow")
	Exits(t, w.Run("drop", "p/slow"), 3, "still at work")
	w.OK("drop", "p/a", "p/bad")
	w.do(board.Stopped, "stop", "p")
	w.OK("drop", "p/b")
	Equal(t, "the run", w.get("p", "[status,tasks.#.status]"), `["stopped",["dropped","dropped","dropped","stopped"]]`)
	w.noted("slow", "x")
	w.Write(w.out("go"), "")
	w.do(board.Succeeded, "resume", "p")
	Equal(t, "files", w.files(), "README.md slow")
}

func TestADropMayBeKilledAtAnyPoint(t *testing.T) {
	t.Parallel()
	for _, points := range []string{"queue.", "run."} {
		t.Run(points, func(t *testing.T) {
			t.Parallel()
			w := makeWorld(t)
			w.run(board.Succeeded, `
verify: git rev-parse HEAD^{tree} >> "$OUT/passed"
tasks: [{id: a, run: touch a}, {id: b, run: touch b}]`)
			// Each round drops the task or brings it back.
			for n := 1; ; n += KillStride() {
				args, files := []string{"drop", "p/a"}, "README.md b"
				if n%2 == 0 {
					args, files = append(args, "--undo"), "README.md a b"
				}
				log := w.out(fmt.Sprint("point", n))
				w.With(fmt.Sprintf("OARLOCK_FAILPOINT=%s:%d", points, n), "OARLOCK_FAILPOINT_LOG="+log).Run(args...)
				if !w.Exists(log) {
					Equal(t, "enough points", n > 5, true)
					break
				}
				t.Log(n, w.notes(filepath.Base(log)))
				Contains(t, w.Read(w.out("passed")), w.Git("rev-parse", "oarlock/p^{tree}"))
				w.OK(args...)
				Equal(t, "the run", w.get("p", "[status,tip]"), `["succeeded","`+w.Git("rev-parse", "oarlock/p")+`"]`)
				Equal(t, "files", w.files(), files)
			}
			w.leftNothing()
		})
	}
}

func TestDroppedWorkNeedsNothingAndIsKeptUntilItIsOld(t *testing.T) {
	w := newWorld(t)
	w.run(board.Succeeded, `tasks: [{id: a, run: touch a}]`)
	w.OK("start", "--name", "j", "--worktree", "--", "touch", "j")
	w.OK("wait", "j")
	needs := func() string { return gjson.Get(w.OK("--json", "status"), "needsYou.#.name").Raw }
	w.OK("drop", "p", "j")
	Equal(t, "needs", needs(), "[]")
	for _, name := range []string{"p", "j"} {
		Equal(t, "delivery", w.get(name, "delivery.state"), "dropped")
		Exits(t, w.Run("land", name), 1, "oarlock drop "+name+" --undo")
		Exits(t, w.Run("resume", name), 1, "is dropped")
	}
	w.Run("gc", "--min-free", "1000TiB")
	w.OK("drop", "j", "--undo")
	Equal(t, "needs", needs(), `["j"]`)
	Equal(t, "the run's work", w.diffOf("p"), `["a"]`)
	w.OK("gc", "--older-than", "0s")
	Exits(t, w.Run("show", "p"), 2)
	Equal(t, "branches", w.Git("branch", "--format=%(refname:short)"), "main\noarlock/j")
}

func TestARefusedRunGoesBackToTheAgentsAtFault(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.run(board.Succeeded, `
verify: test ! -e strict || test ! -e old
tasks:
  - {id: clash, agent: claude, prompt: "@write f task\n@next\n@sh grep -q '<<<' f && echo both > f"}
  - {id: breaks, agent: claude, prompt: "@write old x\n@next\n@sh mv old new"}
  - {id: fine, needs: [clash], agent: claude, prompt: "@write fine x"}`)
	w.Write("f", "mine\n")
	w.Write("strict", "")
	base := w.Commit("Mine")
	Exits(t, w.Run("land", "p"), 1, "conflicts with main", "oarlock resume p --rebase")
	Equal(t, "the next step", gjson.Get(w.OK("--json", "status"), "needsYou.0.action").Str, "oarlock resume p --rebase")

	r := w.do(board.Succeeded, "resume", "p", "--rebase")
	Equal(t, "its base", r.BaseCommit, base)
	Equal(t, "attempts", w.get("p", "tasks.#.attempts"), "[2,2,1]")
	Contains(t, w.OK("land", "p"), "3 commits")
	Equal(t, "what has landed", w.Git("ls-files")+"\n"+w.Read("f"), "README.md\nf\nfine\nnew\nstrict\nboth\n")
	w.leftNothing()
}

func TestARefusedJobGoesBackToItsAgent(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.OK("start", "--name", "j", "--worktree", "--agent", "claude", "@write f job\n@write g job\n@next\n@sh cp $STANDIN_PROMPT $OUT/told\n@next\n@write f both")
	w.OK("wait", "j")
	w.Write("f", "mine\n")
	w.Write("mine", "")
	w.Commit("Mine")
	Exits(t, w.Run("land", "j"), 1, "oarlock resume j --rebase")
	w.OK("resume", "j", "--rebase")
	Exits(t, w.Run("wait", "j"), 1, "conflict markers in f")
	Contains(t, w.Read(w.out("told")), "conflicts with main", "> f")
	w.OK("resume", "j")
	w.OK("wait", "j")
	Equal(t, "its change", w.diffOf("j"), `["f","g"]`)
	Contains(t, w.OK("land", "j"), "1 commit")
	Equal(t, "the file", w.Read("f"), "both\n")
}

func TestResumeChangesRightsAndModelAndOnlyThePersonWidensThem(t *testing.T) {
	w := newWorld(t)
	w.UseStandIn()
	starter := w.Agent()
	starter.Run("run", w.plan(`tasks: [{id: a, agent: claude, prompt: "@write a one"}]`))
	starter.Run("start", "--name", "j", "--agent", "claude", "@say Done.")
	w.OK("wait", "j")
	for _, name := range []string{"j", "p/a"} {
		Contains(t, starter.Run("resume", name, "--allow", "shell", "--prompt", "more").Stderr, "only the person may widen")
		Exits(t, w.Run("resume", name, "--allow", "all", "--prompt", "more"), 2, "not a level")
		w.OK("resume", name, "--allow", "shell", "--model", "big", "--prompt", "@write a two")
		w.OK("wait", name)
	}
	for _, job := range []string{"j", w.get("p/a", "job")} {
		Equal(t, "the job", w.get(job, "allow"), "shell")
	}
	Contains(t, w.Git("log", "-1", "oarlock/p"), "Oarlock-Agent: claude big")
	Equal(t, "narrowing", starter.Run("resume", "j", "--allow", "read").Status, 0)
	w.OK("wait", "j")
}
