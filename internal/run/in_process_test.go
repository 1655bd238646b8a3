package run

import (
	"os"
	"strings"
	"testing"
	"time"

	"oarlock/internal/backend"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/plan"
	"oarlock/internal/run/board"
	"oarlock/internal/testkit"
)

// TestMain lets the test's own binary serve as the shim of the jobs that it starts.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == backend.ShimWord {
		os.Exit(supervisor.ShimMain(os.Args[2:])) //nolint:forbidigo // this is a main
	}
	m.Run()
}

// The other tests drive the built program. Here the race detector can see a controller's loop and its steps.
func TestAControllerInThisProcess(t *testing.T) {
	w := testkit.New(t)
	w.UseStandIn()
	for _, variable := range append(w.Env, "XDG_CONFIG_HOME=", "GORACE=atexit_sleep_ms=0") {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	ctx, st := t.Context(), w.Store()
	p, _, err := PlanLoader{Checkout: w.Checkout(), Stdin: strings.NewReader(`
budget: 20
verify: test ! -e bad
tasks:
  - {id: agent, each: [a, b], agent: claude, prompt: "@write ${item} x\n@cost 1"}
  - {id: retried, attempts: 2, run: echo $OARLOCK_ATTEMPT > c, proof: grep 2 c}
  - {id: bad, run: touch bad}
  - {id: last, needs: [bad], run: touch last}
  - {id: slow, run: 'until git cat-file -e oarlock/p:last; do sleep 0.1; done'}`)}.Load(ctx, "-")
	testkit.OK(t, err)
	lock := testkit.Must(Create(ctx, st, Spec{Plan: p, Checkout: w.Checkout(), Name: "p"}))(t)
	defer lock.Unlock()
	c := testkit.Must(takeControl(ctx, lock))(t)
	r, ended := *lock.Run, make(chan error, 1)
	go func() { ended <- c.drive(ctx) }()

	testkit.Equal(t, "the bad task", testkit.Must(WaitForTask(ctx, st, &r, "bad"))(t).Status, plan.Failed)
	testkit.Equal(t, "the lock, which the controller keeps", testkit.Must(Give(ctx, st, &r, board.Order{Verb: board.Skip, Task: "bad"}))(t), nil)
	testkit.OK(t, <-ended)
	agent := testkit.Must(supervisor.New(st).Get(ctx, testkit.Must(TaskJob(st, &r, "agent-a"))(t)))(t)
	testkit.Equal(t, "an agent's stall limit", agent.Spec.Stall, 30*time.Minute)
	testkit.Equal(t, "the run", testkit.Must(Get(st, r.UUID))(t).Status, board.Succeeded)
	testkit.Equal(t, "files", w.Git("ls-tree", "--name-only", "oarlock/p"), "README.md\na\nb\nc\nlast")
}
