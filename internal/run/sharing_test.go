//go:build !race

package run_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/testkit"
	"oarlock/internal/text"
)

// useSpender installs a Claude Code that notes its cap and runs script. Unless that has set $cost, it spends up to the cap.
func (w world) useSpender(script string) {
	w.Script("claude", `
while [ $# -gt 0 ]; do
  case $1 in --max-budget-usd) cap=$2 ;; --session-id|--resume) id=$2 ;; esac; shift
done
echo "$OARLOCK_TASK $cap" >> "$OUT/caps"; touch "$OARLOCK_TASK" "$OUT/$OARLOCK_TASK"
`+script+`
result='"subtype":"success","is_error":false,"result":"'${answer:-Done.}'"'
[ -n "$cost" ] || result='"subtype":"error_max_budget_usd","is_error":true'
echo "${cost:-$cap}" >> "$OUT/spent-$id"
echo '{"type":"system","subtype":"init","session_id":"'$id'"}'
echo '{"type":"result",'$result',"session_id":"'$id'","total_cost_usd":'$(awk '{n += $1} END {print n}' "$OUT/spent-$id")'}'
[ -n "$cost" ]`)
}

func TestAgentsAtWorkTogetherShareTheBudget(t *testing.T) {
	w := newWorld(t)
	w.useSpender("await t-a; await t-b; await t-c")
	r := w.run(board.Failed, `
budget: 30
tasks: [{id: t, each: [a, b, c], agent: claude, prompt: work}]`)
	testkit.Equal(t, "caps", strings.Join(slices.Sorted(slices.Values(w.notes("caps"))), ", "), "t-a 10, t-b 10, t-c 10")
	testkit.Equal(t, "cost", text.Dollars(r.CostUSD), "$30.00")
	r.task("t-a", plan.Failed, 1, "budget")
}

func TestAnAgentThatUsesUpItsShareContinuesWithWhatOthersLeft(t *testing.T) {
	w := newWorld(t)
	w.useSpender(`case $OARLOCK_TASK:$cap in
  cheap:*) await dear; cost=2 ;;
  dear:10) oarlock wait p/cheap > /dev/null ;;
  *) cost=3 ;;
esac`)
	r := w.run(board.Succeeded, `
budget: 20
tasks:
  - {id: cheap, agent: claude, prompt: work}
  - {id: dear, agent: claude, prompt: work}
  - {id: last, needs: [cheap, dear], agent: claude, prompt: work}`)
	testkit.Equal(t, "caps", strings.Join(slices.Sorted(slices.Values(w.notes("caps"))), ", "), "cheap 10, dear 10, dear 8, last 5")
	testkit.Equal(t, "cost", text.Dollars(r.task("dear", plan.Done, 1).CostUSD), "$13.00")
}

func TestReviewersShareTheBudgetAndASecondReviewIsNotCutShort(t *testing.T) {
	w := newWorld(t)
	w.useSpender(`await t-a; await t-b
case $OARLOCK_TASK:$cap in
  t-b:10) oarlock wait p/t-a > /dev/null ;;
  *) cost=1 answer='{\"verdict\":\"approve\"}' ;;
esac`)
	r := w.run(board.Succeeded, `
budget: 20
tasks: [{id: t, each: [a, b], run: touch $OARLOCK_ITEM, review: claude}]`)
	testkit.Equal(t, "caps", strings.Join(slices.Sorted(slices.Values(w.notes("caps"))), ", "), "t-a 10, t-b 10, t-b 9")
	testkit.Equal(t, "cost", text.Dollars(r.task("t-b", plan.Done, 1).CostUSD), "$11.00")
}

func TestRunsAndLandingsInOneRepositoryHaveSlotsOfTheirOwn(t *testing.T) {
	w := newWorld(t)
	w.detach(`tasks: [{id: a, run: 'echo $OARLOCK_SLOT >> "$OUT/slots"; await go'}]`)
	w.await("slots")
	other := w.plan(`
verify: echo $OARLOCK_SLOT >> "$OUT/slots"
tasks: [{id: a, run: 'echo $OARLOCK_SLOT | tee -a f >> "$OUT/slots"'}]`)
	w.do(board.Succeeded, "run", "--name", "other", other)
	w.Commit("Move the base")
	w.OK("land", "other")
	w.noted("slots", "0", "1", "1", "1")

	w.do(board.Stopped, "stop", "p")
	w.do(board.Succeeded, "run", "--name", "alone", other)
	w.noted("slots", "0", "1", "1", "1", "0", "0")
}

func TestFailedTasksAreFixedWhileTheRestContinues(t *testing.T) {
	w := newWorld(t)
	w.detach(`
concurrency: 3
teardown: '[ $OARLOCK_SLOT -lt 3 ] || echo $OARLOCK_TASK $OARLOCK_SLOT >> "$OUT/torn-down"'
tasks:
  - {id: slow, run: await go}
  - {id: fixed, run: exit 1}
  - {id: skipped, run: exit 1}
  - {id: after, needs: [fixed, skipped], run: cp fix copy}`)
	w.Run("wait", "p/fixed")
	w.Run("wait", "p/skipped")
	testkit.Contains(t, w.Run("resume", "p/fixed", "--recheck").Stderr, "did not finish its work")
	testkit.Equal(t, "exit status for a task at work", w.Run("resume", "p/slow", "--skip").Status, 3)

	opened := w.OK("open", "p/fixed")
	w.OK("open", "p/skipped")
	w.Write(opened+"/fix", "")
	w.OK("resume", "p/fixed", "--recheck", "--detach")
	w.OK("resume", "p/skipped", "--skip", "--detach")
	testkit.Eventually(t, "the task that needs them", func() bool { return w.detail("after").Status == plan.Done })
	w.Write(w.out("go"), "")
	w.do(board.Succeeded, "wait", "p").task("slow", plan.Done, 1)
	testkit.Equal(t, "files", w.files(), "README.md copy fix")
	w.noted("torn-down", "fixed 3", "skipped 4")
	testkit.Equal(t, "the opened worktree stays", w.Exists(opened+"/fix"), true)
}

func TestOpeningAgainNeverLeavesEditsBehindUnsaid(t *testing.T) {
	w := newWorld(t)
	w.detach(`
verify: test ! -e bad
tasks:
  - {id: a, run: touch bad}
  - {id: slow, run: await go; touch slow}`)
	w.Run("wait", "p/a")
	first := w.OK("open", "p/a")
	w.Write(first+"/mine", "")
	w.Write(w.out("go"), "")
	w.do(board.Failed, "wait", "p")
	testkit.Equal(t, "the worktree after another task's merge", w.OK("open", "p/a"), first)

	w.do(board.Failed, "resume", "p")
	testkit.Contains(t, w.Run("open", "p/a").Stderr, "your edits are still in "+first)
}

func TestALockHoldsBetweenRunsAndLandings(t *testing.T) {
	w := newWorld(t)
	note := func(word string) string { return `'echo ` + word + ` | tee -a f >> "$OUT/order"'` }
	w.do(board.Succeeded, "run", "--name", "early", w.plan("locks: [db]\nverify: "+note("verify")+"\ntasks: [{id: a, run: touch a}]"))
	w.Commit("Move the base")
	w.do(board.Running, "run", "--detach", "--name", "holder",
		w.plan(`tasks: [{id: a, locks: [DB], run: 'touch "$OUT/held"; await go; echo holder >> "$OUT/order"'}]`))
	w.await("held")
	w.detach(`tasks: [{id: a, locks: [db], run: ` + note("waiter") + `}, {id: free, locks: [other], run: ` + note("free") + `}]`)
	waits := func() bool { return w.detail("a").Reason == "locks: waits for db, which holder has" }
	testkit.Eventually(t, "the task to say what it waits for", waits)
	w.OK("wait", "p/free")
	w.do(board.Stopped, "stop", "p")

	// The holder's job outlives its controller, and keeps the lock.
	var holder run.Run
	w.JSON(&holder, "show", "holder")
	controller := testkit.Must(run.Peek(w.Store(), holder.UUID))(t).Controller
	testkit.OK(t, controller.Signal(syscall.SIGKILL))
	testkit.Eventually(t, "the controller's death", controller.Dead)
	w.OK("resume", "p", "--detach")
	testkit.Eventually(t, "the task to wait again", waits)
	w.do(board.Stopped, "stop", "p")
	w.Sh(`oarlock land early 2>&1 | while read -r line; do case $line in *"waits for db"*) touch "$OUT/go" ;; esac; done`)
	w.do(board.Succeeded, "resume", "p").task("a", plan.Done, 1)
	w.noted("order", "verify", "free", "holder", "verify", "waiter")
	w.do(board.Succeeded, "resume", "holder")
	w.leftNothing()
}
