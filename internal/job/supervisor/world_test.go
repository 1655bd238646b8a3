package supervisor_test

import (
	"flag"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"oarlock/internal/doctor"
	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	"oarlock/internal/testkit"
)

// TestMain lets more tests overlap than there are cores, since the long ones only sit out a grace or a back-off.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // the command line is parsed later, and wins
	m.Run()
}

// world drives real shims through package job and through the binary.
type world struct {
	*testkit.World
	t    *testing.T
	jobs *supervisor.Jobs
}

func newWorld(t *testing.T) world {
	t.Helper()
	t.Parallel()
	w := testkit.New(t)
	return world{w, t, &supervisor.Jobs{Store: w.Store(), Program: testkit.Binary(t)}}
}

func (w world) spec(spec job.Spec) job.Spec {
	spec.Dir, spec.Repo, spec.Env = w.Dir, w.Checkout().Repo, w.Env
	return spec
}

func (w world) start(spec job.Spec) *job.Job {
	w.t.Helper()
	return testkit.Must(w.jobs.Start(w.t.Context(), w.spec(spec)))(w.t)
}

func (w world) script(script string) *job.Job {
	w.t.Helper()
	return w.start(job.Spec{Command: []string{script}})
}

func claude(prompt string) job.Spec {
	return job.Spec{Agent: &job.AgentSpec{Kind: "claude", Prompt: prompt}}
}

func (w world) get(j *job.Job) *job.Job {
	w.t.Helper()
	return testkit.Must(w.jobs.Get(w.t.Context(), j.UUID))(w.t)
}

// ends waits for a job, which must end with that status and reason.
func (w world) ends(j *job.Job, status job.Status, why reason.Reason) *job.Job {
	w.t.Helper()
	j = testkit.Must(w.jobs.Wait(w.t.Context(), j.UUID))(w.t)
	if j.Status != status || j.Reason != why {
		w.t.Fatalf("%s, want %s %s\n%s\n%s", j.Summary(), status, why, j.Evidence, testkit.Must(j.Output(4000))(w.t))
	}
	return j
}

func (w world) kill(processes ...proc.ID) {
	w.t.Helper()
	for _, id := range processes {
		testkit.OK(w.t, id.Signal(syscall.SIGKILL))
		testkit.OK(w.t, id.Wait(w.t.Context()))
	}
}

// process waits for a script to write a pid to a file.
func (w world) process(file string) proc.ID {
	w.t.Helper()
	testkit.Eventually(w.t, file, func() bool { return w.Exists(file) && strings.HasSuffix(w.Read(file), "\n") })
	return testkit.Must(proc.Identify(testkit.Must(strconv.Atoi(strings.TrimSpace(w.Read(file))))(w.t)))(w.t)
}

// forge changes a job's stored state, as a reboot or the reuse of a pid would leave it.
func (w world) forge(j *job.Job, change func(*job.State)) {
	w.t.Helper()
	change(&j.State)
	testkit.OK(w.t, w.jobs.Store.Write(func(tx *store.Tx) error {
		return tx.Do("UPDATE jobs SET state = ? WHERE uuid = ?", store.JSON(j.State), j.UUID)
	}))
}

func (w world) leavesNothing() {
	w.t.Helper()
	testkit.Eventually(w.t, "every process to end", func() bool { return len(w.Processes()) == 0 })
	testkit.OK(w.t, doctor.Verify(w.t.Context(), w.jobs.Store))
	owned := testkit.Must(store.Get(w.jobs.Store, (*store.Tx).AllResources))(w.t)
	testkit.Equal(w.t, "resources", fmt.Sprint(owned), "[]")
}

// untilGo is a script that waits for the file "go".
const untilGo = "until [ -e go ]; do sleep 0.05; done"
