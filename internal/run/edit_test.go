//go:build !race

package run_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"oarlock/internal/plan"
	"oarlock/internal/run/board"
	"oarlock/internal/testkit"
)

func TestALiveRunTakesTasksAndAPlanWithoutDisturbingItsWork(t *testing.T) {
	w := newWorld(t)
	const slow = `{id: slow, run: 'echo begun >> $OUT/slow; await go; touch slow'}`
	w.detach(`tasks: [{id: gone, needs: slow, run: touch gone}, {id: later, needs: slow, run: touch wrong}, ` + slow + `]`)
	w.await("slow")
	var adding sync.WaitGroup
	for n := range 3 {
		adding.Go(func() { w.OK("start", "--into", "p", "--needs", "SLOW", "--", fmt.Sprintf("true\ntouch added%d", n)) })
	}
	adding.Wait()
	testkit.Exits(t, w.Run("start", "--into", "p", "--name", "Later", "--", "true"), 3, "has a task Later already")
	testkit.Exits(t, w.Run("resume", "p", "--plan", w.plan(`tasks: [{id: slow, run: touch other}]`)), 3, "change task p/slow, which is at work")

	w.OK("resume", "p", "--detach", "--budget", "7", "--plan", w.plan(`tasks: [`+slow+`, {id: first, run: touch first}, {id: later, needs: true-3, run: touch later}]`))
	w.OK("wait", "p/first")
	w.Write(w.out("go"), "")
	r := w.do(board.Succeeded, "wait", "p")
	r.task("slow", plan.Done, 1)
	testkit.Equal(t, "budget", *r.BudgetUSD, 7)
	testkit.Equal(t, "files", w.files(), "README.md added0 added1 added2 first later slow")
	w.noted("slow", "begun")
	w.leftNothing()
}

func TestAnAddedTaskHasThePlansDefaultsAndLandsAfterTheRest(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.run(board.Succeeded, `
agents: {builder: {kind: claude, model: small}}
defaults: {proof: 'echo $OARLOCK_TASK $FROM >> $OUT/proofs', env: {FROM: defaults}}
tasks: [{id: a, run: touch a}]`)
	w.OK("land", "p")
	testkit.Exits(t, w.Run("start", "--into", "p", "--stall", "1m", "--", "true"), 2, "cannot have --stall")
	testkit.Exits(t, w.Run("start", "--into", "p", "--needs", "b", "--", "true"), 2, `unknown task "b"`)
	testkit.Contains(t, w.Agent().Run("start", "--into", "p", "--", "true").Stderr, "cannot add a task to p, which it did not start")

	w.OK("start", "--into", "p", "--name", "b", "--needs", "a", "--agent", "builder", "@write b ${item}")
	w.do(board.Succeeded, "wait", "p")
	w.noted("proofs", "a defaults", "b defaults")
	w.OK("land", "p")
	testkit.Equal(t, "commits", w.Git("rev-list", "--count", "main", "--", "a", "b"), "2")
	testkit.Contains(t, w.Git("log", "-1", "--format=%B"), "Oarlock-Agent: builder (claude small)")
	testkit.Equal(t, "b", strings.TrimSpace(w.Read("b")), "${item}")
}

func TestAnAddToAnEndedRunOutlastsAKillAndRetriesNothingElse(t *testing.T) {
	w := newWorld(t)
	w.run(board.Failed, `tasks: [{id: bad, run: 'echo ran >> $OUT/bad; false'}]`)
	for n, point := range []string{"controller.started", "run.controlled", "run.decided"} {
		id := fmt.Sprint("t", n)
		w.With("OARLOCK_FAILPOINT="+point+":1").Run("start", "--into", "p", "--name", id, "--", "touch", id)
		w.do(board.Interrupted, "wait", "p")
		w.do(board.Failed, "resume", "p").task(id, plan.Done, 1)
	}
	w.noted("bad", "ran")
	w.leftNothing()
}

func TestTheProofOfARunOfOneTaskJudgesWhatWasAddedBeforeItLands(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.OK("start", "--name", "p", "--agent", "claude", "--proof", "test -e a", "@write a x")
	w.OK("wait", "p")
	w.OK("start", "--into", "p", "--", "rm a; touch b")
	w.OK("wait", "p")
	testkit.Exits(t, w.Run("land", "p"), 1, "test -e a")
}

func TestAnAttemptAtWorkGetsTheBudgetThatWasRaisedMeanwhile(t *testing.T) {
	w := newWorld(t)
	w.useClaude(approval)
	w.detach(`
budget: 1
tasks: [{id: a, agent: claude, review: claude, prompt: "@write a x\n@cost 0.5", proof: 'touch $OUT/proving; await go'}]`)
	w.await("proving")
	w.OK("resume", "p", "--budget", "5", "--detach")
	w.Write(w.out("go"), "")
	w.do(board.Succeeded, "wait", "p").task("a", plan.Done, 1)
	testkit.Contains(t, w.Read(w.out("review-args")), "4.5")
}
