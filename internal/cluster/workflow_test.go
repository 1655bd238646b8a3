package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"oarlock/internal/plan"
	"oarlock/internal/project"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	. "oarlock/internal/testkit"
)

func inJSON(t *testing.T, value any) string { return string(Must(json.Marshal(value))(t)) }

func lacks(t *testing.T, s, part string) {
	t.Helper()
	if strings.Contains(s, part) {
		t.Fatalf("want no %q in:\n%s", part, s)
	}
}

func quiet() log.Logger { return log.NewStructuredLogger(slog.New(slog.DiscardHandler)) }

func replay(t *testing.T, file string, flow any) error {
	replayer := Must(sdkworker.NewWorkflowReplayerWithOptions(sdkworker.WorkflowReplayerOptions{DataConverter: dataConverter(), DisableDeadlockDetection: true}))(t)
	replayer.RegisterWorkflowWithOptions(flow, workflow.RegisterOptions{Name: workflowName})
	return replayer.ReplayWorkflowHistoryFromJSONFile(quiet(), file)
}

// A change to the workflow, to board.Board or to the scheduler that fails this test would break the runs that
// are in flight when workers are upgraded. CONTRIBUTING.md says what to do then.
func TestARecordedHistoryReplays(t *testing.T) {
	t.Parallel()
	files := Must(filepath.Glob("testdata/*.json"))(t)
	Equal(t, "histories", len(files), 7)
	for _, file := range files {
		if err := replay(t, file, runWorkflow); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
	oneAtATime := func(ctx workflow.Context, in *runInput) (board.Status, error) {
		in.Outline.Concurrency = 1
		return runWorkflow(ctx, in)
	}
	Equal(t, "another schedule replays", replay(t, "testdata/retry-and-verify.json", oneAtATime) == nil, false)
}

func parse(t *testing.T, source string) *plan.Plan {
	p, _, err := plan.Parse([]byte(source), plan.Options{File: "plan.yaml", Kinds: run.KnownKinds(), Config: Must(project.Load("", run.KnownKinds()))(t)})
	OK(t, err)
	return p
}

func TestTheOutlineSchedulesAsThePlanDoesAndHasNoneOfItsText(t *testing.T) {
	t.Parallel()
	p := parse(t, `name: p
concurrency: 3
verify: PRIVATE
setup: PRIVATE
locks: [db]
env: {KEY: PRIVATE}
tasks:
  - {id: a, run: PRIVATE, writes: [src/**], proof: PRIVATE, message: PRIVATE}
  - {id: b, agent: claude, prompt: PRIVATE, writes: [src/b.go], review: codex, env: {KEY: PRIVATE}}
  - {id: c, run: PRIVATE, locks: [db], teardown: PRIVATE, attempts: 2}
  - {id: d, run: PRIVATE, locks: [db]}
  - {id: e, run: PRIVATE, needs: [c]}
  - {id: f, run: PRIVATE}
`)
	short := outline(p)
	lacks(t, inJSON(t, short), "PRIVATE")
	trace := func(p *plan.Plan) (decisions []string) {
		var b board.Board
		b.Use("p", p, board.Running)
		for now := time.Unix(0, 0); ; now = now.Add(time.Minute) {
			moves := b.Next(now, func(*plan.Agent) time.Time { return time.Time{} })
			if decisions = append(decisions, inJSON(t, moves)); !moves.Status.Live() {
				return decisions
			}
			for _, id := range moves.Builds {
				built := board.Built{Candidate: b.Check(id).Candidate}
				built.Tree = fmt.Sprint(id)
				b.Built(id, built, now)
			}
			for _, id := range moves.Checks {
				b.Checked(id, board.Checked{Ending: board.Ending{Result: board.Passed}})
			}
			for _, i := range moves.Attempts {
				ending := board.Ending{Result: board.Passed}
				if p.Tasks[i].ID == "c" && b.Tasks[i].Attempt.Number == 1 {
					ending = board.Ending{Result: board.Rejected, Failure: &board.Failure{}}
				}
				b.Attempted(i, board.Outcome{Attempt: b.Tasks[i].Attempt, Ending: ending}, now)
			}
			if moves.Advance {
				b.Merged(passAll(b.Queue.Advance.Candidate), now)
			}
		}
	}
	want := trace(p)
	Contains(t, want[len(want)-1], "succeeded")
	Equal(t, "decisions", strings.Join(trace(&short), "\n"), strings.Join(want, "\n"))
}

func passAll(c board.Candidate) (m board.Merged) {
	for _, task := range c.Tasks {
		m.Passed = append(m.Passed, board.Commit{Task: task, Commit: task})
	}
	return m
}

// bench runs the workflow on the SDK's own clock, with activities that stand in for workers.
type bench struct {
	*testsuite.TestWorkflowEnvironment
	mu     sync.Mutex
	called []int
}

func newBench(attempt func(context.Context, attemptCall) error) *bench {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(quiet())
	b := &bench{TestWorkflowEnvironment: suite.NewTestWorkflowEnvironment()}
	b.SetTestTimeout(2 * time.Minute)
	b.SetWorkerOptions(sdkworker.Options{DeadlockDetectionTimeout: time.Minute})
	b.RegisterWorkflowWithOptions(runWorkflow, workflow.RegisterOptions{Name: workflowName})
	b.RegisterActivityWithOptions(func(ctx context.Context, call attemptCall) (attemptResult, error) {
		b.mu.Lock()
		b.called = append(b.called, call.Task)
		b.mu.Unlock()
		call.Attempt.CostUSD = new(0.25)
		return attemptResult{Outcome: board.Outcome{Attempt: call.Attempt, Ending: board.Ending{Result: board.Passed}}}, attempt(ctx, call)
	}, activity.RegisterOptions{Name: attemptActivity})
	b.RegisterActivityWithOptions(func(_ context.Context, call queueCall) (board.Merged, error) { return passAll(call.Candidate), nil },
		activity.RegisterOptions{Name: advanceActivity})
	b.RegisterActivityWithOptions(func(context.Context, finishCall) (*board.Halt, error) { return nil, nil }, activity.RegisterOptions{Name: finishActivity})
	return b
}

func (b *bench) run(t *testing.T, in *runInput) (status board.Status, next *runInput) {
	in.Version = workflowVersion
	b.ExecuteWorkflow(workflowName, in)
	if again, ok := errors.AsType[*workflow.ContinueAsNewError](b.GetWorkflowError()); ok {
		OK(t, dataConverter().FromPayloads(again.Input, &next))
		return "", next
	}
	OK(t, b.GetWorkflowResult(&status))
	return status, nil
}

func TestAFullHistoryContinuesAsNewAndRepeatsNoTask(t *testing.T) {
	t.Parallel()
	in := &runInput{Generation: 7, Outline: outline(parse(t, "name: p\nconcurrency: 1\ntasks: [{id: a, run: x}, {id: b, run: x}, {id: c, run: x}]"))}
	first := newBench(func(context.Context, attemptCall) error { return nil })
	first.SetOnActivityCompletedListener(func(*activity.Info, converter.EncodedValue, error) {
		if len(first.called) == 2 {
			first.SetCurrentHistoryLength(maxEvents + 1)
		}
	})
	_, next := first.run(t, in)
	Equal(t, "tasks of the first execution", fmt.Sprint(first.called), "[0 1]")
	Equal(t, "generation", next.Generation, 8)
	Equal(t, "spent", next.Board.Spent(), 0.5)

	second := newBench(func(context.Context, attemptCall) error { return nil })
	status, _ := second.run(t, next)
	Equal(t, "status", status, board.Succeeded)
	Equal(t, "tasks of the second execution", fmt.Sprint(second.called), "[2]")
}

func TestARunHaltsWhenNoWorkerCanDoATask(t *testing.T) {
	t.Parallel()
	b := newBench(func(context.Context, attemptCall) error { return temporal.NewApplicationError("the disk is full", "") })
	status, _ := b.run(t, &runInput{Outline: outline(parse(t, "name: p\ntasks: [{id: a, run: x}]"))})
	Equal(t, "status", status, board.Failed)
	Equal(t, "tries", len(b.called), maxTries)
}

func TestOnlyTheLatestHolderOfATaskIsHeard(t *testing.T) {
	t.Parallel()
	d := &driver{board: &board.Board{}, attempts: []*flight{{token: token{Generation: 2, Call: 5}}}}
	d.board.Use("p", parse(t, "name: p\ntasks: [{id: a, run: x}]"), board.Running)
	for worker, from := range []token{{2, 5, 1}, {2, 5, 2}, {2, 5, 1}, {2, 4, 9}, {1, 5, 9}} {
		d.progress(progress{Token: from, Attempt: &board.Attempt{Worker: store.Text(fmt.Sprint(worker)), CostUSD: new(1.0)}})
	}
	Equal(t, "worker", d.board.Tasks[0].Attempt.Worker, "1")
	d.progress(progress{Token: token{2, 5, 1}, LostUSD: 0.5})
	Equal(t, "what a late worker spent counts", d.board.Spent(), 1.5)
}
