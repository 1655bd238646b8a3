package board

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"oarlock/internal/cost"
	"oarlock/internal/plan"
)

func randomPlan(t *rapid.T) *plan.Plan {
	p := &plan.Plan{Concurrency: rapid.IntRange(1, 4).Draw(t, "concurrency")}
	p.Verify = rapid.SampledFrom([]string{"", "verify"}).Draw(t, "verify")
	p.Budget = rapid.SampledFrom([]float64{0, 3}).Draw(t, "budget")
	for i := range rapid.IntRange(1, 10).Draw(t, "tasks") {
		task := plan.Task{ID: fmt.Sprint("t", i), Attempts: rapid.IntRange(1, 3).Draw(t, "attempts")}
		for need := range i {
			if rapid.IntRange(0, 4).Draw(t, "needs") == 0 {
				task.Needs = append(task.Needs, fmt.Sprint("t", need))
			}
		}
		task.Writes = rapid.SampledFrom([][]string{nil, {"a/**"}, {"b/**"}}).Draw(t, "writes")
		task.Agent = rapid.SampledFrom([]*plan.Agent{nil, {Name: "claude", Kind: "claude"}}).Draw(t, "agent")
		p.Tasks = append(p.Tasks, task)
	}
	return p
}

// simulation drives a board with steps that end in any order and any way.
type simulation struct {
	t         *rapid.T
	board     *Board
	now, hold time.Time
	busy      map[int]bool
	merged    map[string]bool
}

func TestEveryRunEndsAndKeepsItsRules(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		s := &simulation{t: t, board: &Board{}, now: time.Unix(1e9, 0), busy: map[int]bool{}, merged: map[string]bool{}}
		s.board.Use("p", randomPlan(t), Running)
		for range 10_000 {
			moves := s.board.Next(s.now, func(*plan.Agent) time.Time {
				if s.hold.After(s.now) {
					return s.hold
				}
				return time.Time{}
			})
			for _, i := range moves.Attempts {
				s.checkStart(i)
				s.busy[i] = true
			}
			if !moves.Status.Live() {
				s.checkEnd(moves.Status)
				return
			}
			s.step(moves)
		}
		t.Fatal("the run does not end")
	})
}

func (s *simulation) checkStart(task int) {
	b := s.board
	t, state := &b.plan.Tasks[task], &b.Tasks[task]
	for _, need := range t.Needs {
		if i, _ := b.graph.Index(need); b.Tasks[i].Status != plan.Done {
			s.t.Fatalf("%s starts before %s", t.ID, need)
		}
	}
	if state.Attempt.Number > t.Attempts || state.Place.Slot >= b.plan.Concurrency || s.busy[task] || s.merged[t.ID] {
		s.t.Fatalf("%s starts as %+v", t.ID, state)
	}
	active := 0
	for i := range b.Tasks {
		other := &b.Tasks[i]
		if !other.Status.Active() {
			continue
		}
		active++
		sameWrites := t.Writes != nil && slices.Equal(t.Writes, b.plan.Tasks[i].Writes)
		if i != task && (sameWrites || other.Place.Worktree == state.Place.Worktree || !other.queued() && other.Place.Slot == state.Place.Slot) {
			s.t.Fatalf("%s starts beside %s", t.ID, b.plan.Tasks[i].ID)
		}
	}
	if active > b.plan.Concurrency {
		s.t.Fatalf("%d tasks are at work", active)
	}
}

func (s *simulation) checkEnd(status Status) {
	b := s.board
	if len(s.busy) > 0 || b.Batch != nil || b.has(plan.Pending, plan.Waiting, plan.Running, plan.Checking) ||
		(status == Succeeded) == b.has(plan.Failed, plan.Blocked) {
		s.t.Fatalf("the run is %s with %+v", status, b.Tasks)
	}
}

func (s *simulation) step(moves Moves) {
	choices := slices.Sorted(maps.Keys(s.busy))
	const merge, wake = -1, -2
	if s.board.Batch != nil {
		choices = append(choices, merge)
	}
	if !moves.WakeAt.IsZero() {
		choices = append(choices, wake)
	}
	if len(choices) == 0 {
		s.t.Fatalf("the run is stuck: %+v", s.board.Tasks)
	}
	switch next := rapid.SampledFrom(choices).Draw(s.t, "next"); next {
	case wake:
		s.now = moves.WakeAt
	case merge:
		s.merge()
	default:
		s.attempt(next)
	}
	if rapid.IntRange(0, 9).Draw(s.t, "new driver") == 0 {
		stored, _ := json.Marshal(s.board)
		p := s.board.plan
		s.board = &Board{}
		if err := json.Unmarshal(stored, s.board); err != nil {
			s.t.Fatal(err)
		}
		s.board.Use("p", p, Running)
		if !slices.Equal(s.board.UnderWay().Attempts, slices.Sorted(maps.Keys(s.busy))) {
			s.t.Fatalf("a new driver would adopt %v, not %v", s.board.UnderWay().Attempts, s.busy)
		}
	}
}

func (s *simulation) attempt(task int) {
	result := rapid.SampledFrom([]Result{
		Passed, Passed, Passed, Rejected, NoProgress, Unable, LoggedOut, Crashed, Overloaded, Limited, Forgot, NoVerdict,
	}).Draw(s.t, "result")
	a := s.board.Tasks[task].Attempt
	a.Seal, a.CostUSD = "seal", cost.Sum(a.CostUSD, new(0.5))
	if result == Passed {
		a.Phase = Proven
	}
	if result == Limited {
		s.hold = s.now.Add(time.Hour)
	}
	delete(s.busy, task)
	s.board.Attempted(task, Outcome{Attempt: a, Ending: Ending{Result: result, Kind: "claude", Failure: NewFailure(StepProof, "no", "")}}, s.now)
}

func (s *simulation) merge() {
	b := *s.board.Batch
	b.TipVerified, b.Failure, b.PassedBy = true, NewFailure(StepVerify, "no", ""), &StepJob{}
	for _, e := range b.Entries {
		if rapid.IntRange(0, 5).Draw(s.t, "conflict") == 0 {
			b.Conflicts = append(b.Conflicts, Conflict{Task: e.Task, After: len(b.Candidates), Failure: NewFailure(StepMerge, "no", "")})
		} else {
			b.Candidates = append(b.Candidates, Candidate{Task: e.Task, Commit: e.Task})
		}
	}
	for b.Search = (plan.Bisection{Size: len(b.Candidates)}); b.Search.Next() > 0; {
		b.Search = b.Search.Record(rapid.Bool().Draw(s.t, "passes"))
	}
	verdict := b.Conclude()
	for _, c := range verdict.Passed {
		if s.merged[c.Task] {
			s.t.Fatalf("%s is merged twice", c.Task)
		}
		s.merged[c.Task] = true
	}
	s.board.Merged(*verdict, s.now)
}

func TestSetbacksAreBoundedAndUseNoAttempt(t *testing.T) {
	t.Parallel()
	for result, limit := range map[Result]int{Crashed: 3, Overloaded: 8, Limited: 20, Forgot: 3, NoVerdict: 3} {
		now, launches := time.Unix(1e9, 0), 0
		s := TaskState{Status: plan.Pending}
		for ; s.Status != plan.Failed && launches < 100; launches++ {
			s = s.Begin(Place{}, now).End(&plan.Task{Attempts: 1}, Ending{Result: result, Failure: NewFailure(StepAgent, "no", "")}, now)
		}
		if launches != limit || s.Attempt.Number != 1 {
			t.Errorf("%s: the task failed after %d launches and %d attempts, want %d and 1", result, launches, s.Attempt.Number, limit)
		}
	}
}
