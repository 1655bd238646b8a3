//go:build !race

package run_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/testkit"
)

// Each case kills the controller at the first of its failpoints, then at the second, and so on until a run has no more.
func TestTheControllerMayDieAfterAnyStep(t *testing.T) {
	t.Parallel()
	type outcome struct{ yaml, ran, tasks, file string }
	retried := outcome{`
verify: echo verify >> "$OUT/ran"
tasks:
  - {id: a, attempts: 2, run: 'echo a$OARLOCK_ATTEMPT | tee -a f >> "$OUT/ran"', proof: 'echo proof >> "$OUT/ran"; grep -q a2 f'}`,
		"a1 proof a2 proof verify", "a", "a1\na2"}
	chained := outcome{`
tasks:
  - {id: a, run: 'echo a | tee -a f >> "$OUT/ran"', teardown: 'echo teardown >> "$OUT/ran"'}
  - {id: b, needs: [a], run: 'echo b | tee -a f >> "$OUT/ran"'}`,
		"a teardown b", "b\na", "a\nb"}
	for name, c := range map[string]struct {
		outcome
		points  string
		atLeast int
	}{
		"a retry and verify": {retried, "run.", 25},
		"two tasks":          {chained, "run.", 20},
		"worktrees":          {chained, "worktree.", 5},
		"a recorded job":     {chained, "job.recorded", 3},
		"a spawned shim":     {chained, "job.spawned", 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for n := 1; ; n += testkit.KillStride() {
				w := makeWorld(t)
				first := w.With(fmt.Sprintf("OARLOCK_FAILPOINT=%s:%d", c.points, n), "OARLOCK_FAILPOINT_LOG="+w.out("point")).Run("run", w.plan(c.yaml))
				if first.Status == 0 && n > c.atLeast {
					return
				}
				t.Log(n, w.notes("point"))
				testkit.Contains(t, first.Stdout, "interrupted")
				w.do(board.Succeeded, "resume", "p")
				w.noted("ran", strings.Fields(c.ran)...)
				testkit.Equal(t, "the branch", w.Git("log", "--format=%(trailers:key=Oarlock-Task,valueonly,separator=)", "main..oarlock/p"), c.tasks)
				testkit.Equal(t, "the file", w.merged("f"), c.file)
				w.leftNothing()
			}
		})
	}
}

func TestEightResumesRaceAndOneWins(t *testing.T) {
	w := newWorld(t)
	w.detach(`tasks: [{id: a, run: 'echo x >> "$OUT/ran"; await go; echo a > a'}]`)
	w.await("ran")
	w.killController()
	results := make([]testkit.Result, 8)
	var racers sync.WaitGroup
	for i := range results {
		racers.Go(func() { results[i] = w.Run("resume", "p", "--detach", "--json") })
	}
	racers.Wait()
	winners, holder := 0, strconv.Itoa(*w.show().ControllerPID)
	for _, r := range results {
		if r.Status == 0 {
			winners++
			continue
		}
		testkit.Equal(t, "exit status", r.Status, 3)
		testkit.Contains(t, r.Stdout, "lock_busy", "pid "+holder)
	}
	testkit.Equal(t, "winners", winners, 1)
	w.Write(w.out("go"), "")
	w.do(board.Succeeded, "wait", "p")
	w.noted("ran", "x")
}

func TestALiveControllerKeepsItsRun(t *testing.T) {
	w := newWorld(t)
	r := w.detach(`tasks: [{id: a, run: 'touch "$OUT/ran"; await go'}]`)
	w.await("ran")
	// While it is stopped it must not be in the middle of a write, or it would keep the store too.
	testkit.OK(t, w.Store().Write(func(*store.Tx) error { return syscall.Kill(*r.ControllerPID, syscall.SIGSTOP) }))
	testkit.OK(t, os.Remove(filepath.Join(run.Dir(w.Store(), r.UUID), "lock")))
	testkit.Equal(t, "exit status of resume", w.Run("resume", "p").Status, 3)
	w.do(board.Stopped, "stop", "p")
}

func TestAHolderThatLostItsLockCannotWrite(t *testing.T) {
	w := newWorld(t)
	r, st := w.run(board.Succeeded, `tasks: [{id: a, run: "true"}]`), w.Store()
	old := testkit.Must(run.Take(st, r.UUID, "land"))(t)
	defer old.Unlock()
	testkit.OK(t, os.Remove(filepath.Join(run.Dir(st, r.UUID), "lock")))
	successor := testkit.Must(run.Take(st, r.UUID, "land"))(t)
	defer successor.Unlock()

	nothing := func(*store.Tx) error { return nil }
	testkit.Equal(t, "the old holder is refused", errors.Is(old.Write(nothing), run.ErrLockLost), true)
	testkit.OK(t, successor.Write(nothing))
	_, err := run.Take(st, r.UUID, "resume")
	testkit.Equal(t, "code", problem.Of(err).Code, problem.LockBusy)
	testkit.Contains(t, err.Error(), fmt.Sprintf("oarlock land, pid %d", os.Getpid()))
}

func TestAControllerThatIsTakenOverLeavesItsJobsAlone(t *testing.T) {
	w := newWorld(t)
	r := w.detach(`tasks: [{id: a, run: 'echo x >> "$OUT/ran"; await go; echo a > a'}]`)
	w.await("ran")
	controller := testkit.Must(run.Peek(w.Store(), r.UUID))(t).Controller
	// As a process in another pid namespace would, once the lock's file was deleted.
	testkit.OK(t, w.Store().Write(func(tx *store.Tx) error { return tx.Do("UPDATE runs SET epoch = epoch + 1") }))
	w.Write(w.out("go"), "")
	testkit.Eventually(t, "the controller to leave", controller.Dead)
	w.do(board.Interrupted, "show", "p").task("a", plan.Running, 1)
	testkit.Equal(t, "the branch", w.files(), "README.md")
	w.do(board.Succeeded, "resume", "p")
	w.noted("ran", "x")
}

func TestCtrlCStopsTheRunAndAClosedTerminalDoesNot(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	follower := w.Command("run", w.plan(`
teardown: echo x >> "$OUT/teardown"
tasks:
  - {id: a, agent: claude, prompt: "@write half yes\n@sh touch \"$OUT/ran\"; await never\n@next\n@sh touch \"$OUT/again\"; await go\n@write rest yes"}`))
	testkit.OK(t, follower.Start())
	w.await("ran")
	testkit.OK(t, follower.Process.Signal(os.Interrupt))
	_ = follower.Wait()
	testkit.Equal(t, "exit status", follower.ProcessState.ExitCode(), 1)
	seal := w.do(board.Stopped, "show", "p").task("a", plan.Stopped, 1).Commit
	testkit.Equal(t, "the sealed work", w.Git("show", string(seal)+":half"), "yes")
	w.noted("teardown", "x")
	w.leftNothing()

	follower = w.Command("resume", "p")
	testkit.OK(t, follower.Start())
	w.await("again")
	testkit.OK(t, follower.Process.Signal(syscall.SIGHUP))
	_ = follower.Wait()
	w.Write(w.out("go"), "")
	w.do(board.Succeeded, "wait", "p").task("a", plan.Done, 1)
	w.noted("launches", "a new", "a resume")
	testkit.Equal(t, "files", w.files(), "README.md half rest")
}

func TestStopSeesToTheJobsOfADeadController(t *testing.T) {
	w := newWorld(t)
	w.detach(`tasks: [{id: a, run: 'echo half > a; touch "$OUT/ran"; await never'}]`)
	w.await("ran")
	w.killController()
	seal := w.do(board.Stopped, "stop", "p").task("a", plan.Stopped, 1).Commit
	testkit.Equal(t, "the sealed work", w.Git("show", string(seal)+":a"), "half")
	w.leftNothing()
}

func TestAfterEverythingIsKilledTheWorkContinuesWithoutAnAttempt(t *testing.T) {
	w := newWorld(t)
	w.detach(`tasks: [{id: a, run: 'if [ ! -e half ]; then touch half "$OUT/ran"; await never; fi; touch rest'}]`)
	w.await("ran")
	w.killController()
	for _, p := range w.Processes() {
		_ = p.ID.Signal(syscall.SIGSTOP) // so that no shim sees its command die
	}
	w.EndProcesses()
	w.do(board.Succeeded, "resume", "p").task("a", plan.Done, 1)
	testkit.Equal(t, "files", w.files(), "README.md half rest")
}

func TestStoppingOneTaskLetsTheOthersFinish(t *testing.T) {
	w := newWorld(t)
	w.detach(`
tasks:
  - {id: a, run: 'touch "$OUT/ran"; await go'}
  - {id: b, run: 'await go; touch b'}`)
	w.await("ran")
	testkit.Contains(t, w.OK("stop", "p/a"), "stopped")
	w.Write(w.out("go"), "")
	w.do(board.Stopped, "wait", "p").task("b", plan.Done, 1)
	w.do(board.Succeeded, "resume", "p").task("a", plan.Done, 1)
}

func TestAFullDiskStopsTheRunAndFailsNoTask(t *testing.T) {
	for _, verb := range []string{"worktree", "write-tree", "commit-tree", "update-ref"} {
		t.Run(verb, func(t *testing.T) {
			w := newWorld(t)
			git := testkit.Must(os.Readlink(filepath.Join(w.Bin, "git")))(t)
			w.Script("git", `case " $* " in *" `+verb+` "*) if [ -e "$OUT/full" ]; then echo "fatal: No space left on device" >&2; exit 128; fi;; esac
exec `+git+` "$@"`)
			if verb == "worktree" {
				w.Write(w.out("full"), "")
			}
			r := w.run(board.Failed, `tasks: [{id: a, run: 'echo x >> "$OUT/ran"; echo work >> a; [ -e "$OUT/room" ] || touch "$OUT/full"'}]`)
			testkit.Equal(t, "reason", string(r.Reason), "disk_pressure_unrecoverable")
			r.task("a", plan.Stopped, 1)
			testkit.OK(t, os.Rename(w.out("full"), w.out("room")))
			w.do(board.Succeeded, "resume", "p").task("a", plan.Done, 1)
			testkit.Equal(t, "the work", w.merged("a"), "work")
			w.noted("ran", "x")
			w.leftNothing()
		})
	}
}

func TestAFailedCleanUpStandsBesideTheResult(t *testing.T) {
	w := newWorld(t)
	r := w.run(board.Succeeded, `tasks: [{id: a, run: 'touch a; git -C "$OUT/../repo" worktree lock "$PWD"', teardown: exit 7}]`)
	testkit.Equal(t, "cleanupIncomplete", r.CleanupIncomplete, true)
	testkit.Contains(t, string(r.task("a", plan.Done, 1).TeardownFailure), "exited with 7")
}

func TestTheBranchDoesNotMoveUnderThePerson(t *testing.T) {
	w := newWorld(t)
	w.detach(`tasks: [{id: a, run: 'touch a "$OUT/ran"; await go'}]`)
	w.await("ran")
	w.Git("switch", "-q", "oarlock/p")
	w.Write(w.out("go"), "")
	testkit.Equal(t, "reason", string(w.do(board.Failed, "wait", "p").Reason), "branch_checked_out")
	testkit.Equal(t, "their status", w.Git("status", "--short"), "")
	w.Git("switch", "-q", "main")
	w.do(board.Succeeded, "resume", "p")
}

// sixteen ends sixteen tasks together, and returns how often verify ran.
func sixteen(w world, want board.Status, verify string) (record, int) {
	w.T.Helper()
	r := w.run(want, `
concurrency: 16
verify: echo x >> "$OUT/verify"; `+verify+`
tasks:
  - id: t
    each: `+items(16)+`
    run: touch "f$OARLOCK_ITEM"; echo x >> "$OUT/ran"; [ $(wc -l < "$OUT/ran") -lt 16 ] || touch "$OUT/all"; await all`)
	return r, len(w.notes("verify"))
}

func TestSixteenTasksShareTheirVerify(t *testing.T) {
	w := newWorld(t)
	if _, verifies := sixteen(w, board.Succeeded, "true"); verifies > 5 {
		t.Fatalf("verify ran %d times", verifies)
	}
}

func TestOneBadTaskAmongSixteenIsSentBackAlone(t *testing.T) {
	w := newWorld(t)
	r, _ := sixteen(w, board.Failed, `test ! -e f7 && git rev-parse HEAD >> "$OUT/passed"`)
	r.task("t-7", plan.Failed, 1, "verify")
	testkit.Equal(t, "done", r.Count(plan.Done), 15)
	moves := strings.Fields(w.Git("reflog", "--format=%H", "oarlock/p"))
	testkit.Contains(t, w.Read(w.out("passed")), moves[:len(moves)-1]...)
}

func TestDetachReportsAControllerThatDiedAtItsStart(t *testing.T) {
	w := newWorld(t)
	r := w.With("OARLOCK_FAILPOINT=controller.started:1").Run("run", "--detach", w.plan(`tasks: [{id: a, run: touch a}]`))
	testkit.Equal(t, "exit status", r.Status, 1)
	testkit.Contains(t, r.Stderr, "died before it held the run", "oarlock resume p")
	w.do(board.Succeeded, "resume", "p")
}

func TestATaskMayBeNamedVerify(t *testing.T) {
	w := newWorld(t)
	w.run(board.Succeeded, `
verify: touch "$OUT/verified"
tasks:
  - {id: verify, run: await verified}
  - {id: a, run: touch a}`)
}
