package supervisor_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	"oarlock/internal/testkit"
)

func (w world) bystander() proc.ID {
	w.t.Helper()
	cmd := w.Program("sleep", "600")
	testkit.OK(w.t, cmd.Start())
	go func() { _ = cmd.Wait() }()
	return testkit.Must(proc.Identify(cmd.Process.Pid))(w.t)
}

func TestReusedPidGetsNoSignal(t *testing.T) {
	w := newWorld(t)
	j := w.script("exec sleep 600")
	w.kill(j.Shim, j.Last().Handle.Process)
	other := w.bystander()
	reused := other
	reused.Start--
	w.forge(j, func(s *job.State) { s.Shim, s.History[0].Handle.Process = reused, reused })

	testkit.Equal(t, "status", testkit.Must(w.jobs.Stop(t.Context(), j.UUID))(t).Status, job.Lost)
	testkit.OK(t, w.jobs.EnsureDead(t.Context(), j.UUID))
	w.OK("gc", "--older-than", "0s")
	testkit.Equal(t, "the other process", other.State(), proc.Alive)
}

func TestRebootLosesTheJob(t *testing.T) {
	w := newWorld(t)
	j := w.script("echo launched >> launches; exec sleep 600")
	testkit.Eventually(t, "its launch", func() bool { return w.Exists("launches") && w.Read("launches") != "" })
	w.kill(j.Shim, j.Last().Handle.Process)
	other := w.bystander()
	old := other
	old.Boot = "an-older-boot"
	w.forge(j, func(s *job.State) { s.Shim, s.History[0].Handle.Process = old, old })
	w.ends(j, job.Lost, reason.Rebooted)

	refusal := w.Run("resume", "--interrupted")
	testkit.Equal(t, "exit status with nobody to ask", refusal.Status, 2)
	testkit.Contains(t, refusal.Stderr, j.Name, "reboot", "--yes")
	var resumed []job.Resumed
	w.JSON(&resumed, "resume", "--interrupted", "--yes")
	testkit.Equal(t, "resumed", len(resumed), 1)
	testkit.Eventually(t, "one more launch", func() bool { return w.Read("launches") == "launched\nlaunched\n" })
	testkit.Equal(t, "launches", w.get(j).Launches(), 2)
	testkit.Equal(t, "the other process", other.State(), proc.Alive)
	testkit.Contains(t, w.OK("resume", "--interrupted"), "Nothing")
}

func TestStopEndsTheWholeTree(t *testing.T) {
	w := newWorld(t)
	needsLinux(t)
	w.Script("stubborn", `trap "" TERM; echo $$ > "$1"; exec sleep 600`)
	other := w.bystander()
	j := w.script(`(setsid stubborn marked &); (env -i setsid "$(command -v stubborn)" bare &); echo $$ > own; kill -STOP $$`)
	tree := []proc.ID{w.process("marked"), w.process("bare"), w.process("own")}

	j = testkit.Must(w.jobs.Stop(t.Context(), j.UUID))(t)
	testkit.Equal(t, "status", j.Status, job.Stopped)
	for _, id := range tree {
		testkit.Equal(t, "a process of the job", id.State(), proc.Dead)
	}
	testkit.Equal(t, "the other sleep", other.State(), proc.Alive)
}

func TestAJobOutlivesItsLostShim(t *testing.T) {
	w := newWorld(t)
	j := w.script("sleep 600 & echo $! > child; " + untilGo + "; echo 'Exit Code: 0'")
	child := w.process("child")
	w.kill(j.Shim)

	j = w.get(j)
	testkit.Equal(t, "status", j.Status, job.Running)
	testkit.Equal(t, "shim's pid", j.Record().ShimPID, nil)
	_, err := w.jobs.Resume(t.Context(), j.UUID, job.ResumeSpec{})
	testkit.Equal(t, "a resume is refused", problem.Is(err, problem.JobRunning), true)

	w.Write("go", "")
	j = w.ends(j, job.Lost, "")
	testkit.Equal(t, "exit code", j.ExitCode, nil)
	testkit.Equal(t, "its child", child.State(), proc.Dead)
	testkit.Equal(t, "log", w.Read(j.LogPath), "Exit Code: 0\n")
	testkit.Equal(t, "end time", w.get(j).EndTime, j.EndTime)
	w.leavesNothing()
}

func TestJobWithoutShimIsStillStoppedAndTimedOut(t *testing.T) {
	w := newWorld(t)
	stopped, slow := w.script("sleep 600"), w.start(job.Spec{Command: []string{"sleep 600"}, Timeout: time.Hour})
	w.kill(stopped.Shim, slow.Shim)
	w.forge(slow, func(s *job.State) { s.History[0].Deadline = proc.Awake() })
	testkit.Equal(t, "status", testkit.Must(w.jobs.Stop(t.Context(), stopped.UUID))(t).Status, job.Stopped)
	w.ends(slow, job.Failed, reason.TimedOut)
	w.leavesNothing()
}

func TestResumeAllHasFourActions(t *testing.T) {
	w := newWorld(t)
	want := map[string]supervisor.Action{}
	var orphan *job.Job
	for _, action := range []supervisor.Action{supervisor.StillRunning, supervisor.Reattached, supervisor.Reconciled, supervisor.Unknown} {
		j := w.script("exec sleep 600")
		if want[j.UUID] = action; action != supervisor.StillRunning {
			w.kill(j.Shim)
		}
		switch action {
		case supervisor.Reconciled:
			w.kill(j.Last().Handle.Process)
		case supervisor.Unknown:
			w.forge(j, func(s *job.State) { s.History[0].Handle.Process.Namespace = "another" })
		case supervisor.Reattached:
			orphan = j
		default:
		}
	}
	var surveyed []supervisor.Surveyed
	w.JSON(&surveyed, "resume", "--all")
	testkit.Equal(t, "jobs", len(surveyed), len(want))
	for _, s := range surveyed {
		testkit.Equal(t, "action", s.Action, want[s.UUID])
	}
	now := w.get(orphan)
	testkit.Equal(t, "new shim", now.Shim.State(), proc.Alive)
	testkit.Equal(t, "command", now.Last().Handle.Process, orphan.Last().Handle.Process)
	w.kill(now.Last().Handle.Process)
	w.ends(orphan, job.Lost, "")
}

func TestJobsStartedInsideContinue(t *testing.T) {
	w := newWorld(t)
	outer := w.script("oarlock start --name inner -- sleep 600; oarlock start --name orphan -- sleep 600; touch started; " + untilGo)
	testkit.Eventually(t, "the inner jobs", func() bool { return w.Exists("started") })
	inner := testkit.Must(w.jobs.List(t.Context(), job.Filter{}))(t)[1:]
	w.kill(inner[1].Shim) // its command becomes a child of the outer shim
	w.Write("go", "")
	w.ends(outer, job.Succeeded, "")
	for _, j := range inner {
		testkit.Equal(t, j.Name, w.get(j).Status, job.Running)
	}
}

func TestShutdownInterruptsTheJob(t *testing.T) {
	w := newWorld(t)
	j := w.script(`trap "exit 0" TERM; echo $$ > own; sleep 600 & wait`)
	w.process("own")
	testkit.OK(t, j.Shim.Signal(syscall.SIGTERM))
	w.ends(j, job.Stopped, "")
	testkit.Equal(t, "interrupted jobs", len(testkit.Must(w.jobs.Interrupted(t.Context(), nil))(t)), 1)
}

func TestRacingResumesLaunchOne(t *testing.T) {
	w := newWorld(t)
	j := w.ends(w.script("test -e again && sleep 600"), job.Failed, "")
	w.Write("again", "")
	statuses := make([]int, 8)
	var racers sync.WaitGroup
	for i := range statuses {
		racers.Go(func() { statuses[i] = w.Run("resume", j.Name).Status })
	}
	racers.Wait()
	counts := map[int]int{}
	for _, status := range statuses {
		counts[status]++
	}
	testkit.Equal(t, "exit statuses", fmt.Sprint(counts), "map[0:1 3:7]")
	testkit.Equal(t, "launches", w.get(j).Launches(), 2)
}

func TestStartAndResumeAreSafeToRepeat(t *testing.T) {
	w := newWorld(t)
	spec := job.Spec{UUID: uuid.NewString(), Name: "run/task", Owner: job.Owner{Run: "r", Task: "task"}, Command: []string{"echo $STEP"}}
	spec.Vars = []string{"STEP=one"}
	w.start(spec)
	j := w.ends(w.start(spec), job.Succeeded, "")
	for range 2 {
		testkit.Must(w.jobs.Resume(t.Context(), j.UUID, job.ResumeSpec{Key: "2", Vars: []string{"STEP=two"}, Env: w.Env}))(t)
		j = w.ends(j, job.Succeeded, "")
	}
	w.ends(w.start(spec), job.Succeeded, "")
	testkit.Equal(t, "log", w.Read(j.LogPath), "one\ntwo\n")
	testkit.Equal(t, "this launch's output", testkit.Must(j.Output(100))(t), "two\n")
	testkit.Equal(t, "jobs of no run", len(testkit.Must(w.jobs.List(t.Context(), job.Filter{Alone: true}))(t)), 0)
}

func TestArgumentsThatAreNotUTF8ArriveExactly(t *testing.T) {
	w := newWorld(t)
	w.World = w.With("ODD=\xfe\n")
	j := w.ends(w.start(job.Spec{Command: []string{"sh", "-c", `printf %s "$0$ODD"`, "\xff"}}), job.Succeeded, "")
	testkit.Equal(t, "log", w.Read(j.LogPath), "\xff\xfe\n")
}

// The starter or the shim is killed after each durable step in turn.
func TestKillAtEveryStep(t *testing.T) {
	t.Parallel()
	steps := map[string]job.Status{
		"recorded": job.Succeeded, "spawned": job.Succeeded, "adopted": job.Succeeded, "gated": job.Succeeded,
		"committed": job.Lost, "running": job.Lost, "exited": job.Lost, "closed": job.Succeeded, "ended": job.Succeeded,
	}
	for step, want := range steps {
		t.Run(step, func(t *testing.T) {
			w := newWorld(t)
			hit := filepath.Join(w.Root, "hit")
			w.With("OARLOCK_FAILPOINT=job."+step+":1", "OARLOCK_FAILPOINT_LOG="+hit).Run("start", "--name", "work", "--", "echo ran")
			testkit.Eventually(t, "the kill", func() bool { return w.Exists(hit) && len(w.Processes()) == 0 })

			subject := testkit.Must(store.Get(w.jobs.Store, func(tx *store.Tx) (store.Subject, error) { return tx.Resolve("", "work", store.Job) }))(t)
			j := w.ends(w.start(job.Spec{UUID: subject.UUID}), want, "")
			testkit.Equal(t, "launches", j.Launches(), 1)
			testkit.Equal(t, "it ran, once", w.Read(j.LogPath) == "ran\n", step != "committed")
			w.OK("resume", "work")
			w.ends(j, job.Succeeded, "")
			w.leavesNothing()
		})
	}
}

func TestWaitGivesUpWithItsContext(t *testing.T) {
	w := newWorld(t)
	j := w.script("sleep 600")
	for range 2 {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		_, err := w.jobs.Wait(ctx, j.UUID)
		cancel()
		testkit.Contains(t, fmt.Sprint(err), "deadline exceeded")
		w.kill(j.Shim)
	}
	testkit.Equal(t, "status", w.get(j).Status, job.Running)
}

func TestJobKeepsTheMachineAwake(t *testing.T) {
	w := newWorld(t)
	for _, inhibitor := range []string{"systemd-inhibit", "caffeinate"} {
		w.Script(inhibitor, `echo $$ >> `+w.Path("awake")+`; while [ "$1" != cat ]; do shift; done; exec "$@"`)
	}
	w.ends(w.script("true"), job.Succeeded, "") // the world's settings say no
	w.Write(filepath.Join(w.Home, ".config/oarlock/config.yaml"), "")
	j := w.script(untilGo)
	inhibitor := w.process("awake")
	testkit.Equal(t, "inhibitors", strings.Count(w.Read("awake"), "\n"), 1)
	w.kill(j.Shim)
	testkit.OK(t, inhibitor.Wait(t.Context()))
}

func TestNoResumeBeginsWhileTheWorkIsInUse(t *testing.T) {
	w := newWorld(t)
	j := w.script(untilGo)
	testkit.Equal(t, "a running job is refused", problem.Is(w.jobs.EnsureDead(t.Context(), j.UUID), problem.JobRunning), true)
	w.Write("go", "")
	w.ends(j, job.Succeeded, "")
	testkit.OK(t, j.Shim.Wait(t.Context()))
	testkit.OK(t, w.jobs.WhileEnded(t.Context(), j.UUID, func(*job.Job) error {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		_, err := w.jobs.Resume(ctx, j.UUID, job.ResumeSpec{Env: w.Env})
		testkit.Contains(t, fmt.Sprint(err), "deadline exceeded")
		return nil
	}))
}

func TestAnEmptiedLogIsReadFromItsStart(t *testing.T) {
	w := newWorld(t)
	j := w.ends(w.script("seq 1000"), job.Succeeded, "")
	w.OK("resume", j.Name, "--", ": > "+j.LogPath+"; echo MemoryError; exit 1")
	j = w.ends(j, job.Failed, reason.OutOfMemory)
	testkit.Equal(t, "output", testkit.Must(j.Output(100))(t), "MemoryError\n")
}

func TestADeadCommandIsNotRunningWhileItsShimIsStopped(t *testing.T) {
	w := newWorld(t)
	readers := map[string]func(*job.Job) string{
		"show": func(j *job.Job) string { return w.OK("show", j.Name) },
		"jobs": func(*job.Job) string { return w.OK("jobs", "--limit", "1") },
		"all":  func(*job.Job) string { return w.OK("resume", "--all") },
		"stop": func(j *job.Job) string { return w.OK("stop", j.Name) },
	}
	for name, read := range readers {
		j := w.start(job.Spec{Name: "by-" + name, Command: []string{"sleep", "600"}})
		testkit.OK(t, j.Shim.Signal(syscall.SIGSTOP))
		testkit.Equal(t, "status while its command lives", w.get(j).Status, job.Running)
		w.kill(j.Last().Handle.Process)
		testkit.Contains(t, read(j), j.Name, "failed (exit 137)")
	}

	// The exit comes during a wait. The shim then finds it and two deadlines at once.
	const deadline = 2 * time.Second
	j := w.start(job.Spec{Command: []string{"sleep 0.1; kill -STOP $PPID; sleep 2"}, Timeout: deadline, Stall: deadline})
	testkit.Equal(t, "exit code", *w.ends(j, job.Succeeded, "").ExitCode, 0)
	w.leavesNothing()
}
