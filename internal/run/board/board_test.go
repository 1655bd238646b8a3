package board

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"oarlock/internal/cost"
	"oarlock/internal/plan"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, and wins.
	for name, value := range map[string]string{"rapid.checks": "400", "rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func randomPlan(t *rapid.T) *plan.Plan {
	p := &plan.Plan{Concurrency: rapid.IntRange(1, 6).Draw(t, "concurrency")}
	p.Verify = rapid.SampledFrom([]string{"", "verify", "verify", "verify"}).Draw(t, "verify")
	p.VerifyConcurrency = rapid.IntRange(0, 4).Draw(t, "verifyConcurrency")
	p.Locks = rapid.SampledFrom([][]string{nil, nil, {"db"}}).Draw(t, "locks")
	p.Budget = rapid.SampledFrom([]float64{0, 3}).Draw(t, "budget")
	for i := range rapid.IntRange(1, 14).Draw(t, "tasks") {
		task := plan.Task{ID: fmt.Sprint("t", i), Attempts: rapid.IntRange(1, 3).Draw(t, "attempts")}
		for need := range i {
			if rapid.IntRange(0, 4).Draw(t, "needs") == 0 {
				task.Needs = append(task.Needs, fmt.Sprint("t", need))
			}
		}
		task.Writes = rapid.SampledFrom([][]string{nil, {"a/**"}, {"b/**"}}).Draw(t, "writes")
		task.Locks = rapid.SampledFrom([][]string{nil, nil, {"db"}}).Draw(t, "locks")
		task.Agent = rapid.SampledFrom([]*plan.Agent{nil, {Name: "claude", Kind: "claude"}}).Draw(t, "agent")
		p.Tasks = append(p.Tasks, task)
	}
	return p
}

// simulation drives a board with steps that end in any order and any way.
type simulation struct {
	*fakeRepo
	t         *rapid.T
	now, hold time.Time
	busy      map[string]bool

	made       int    // tasks
	drafted    *Order // on its way to a cluster
	stored     map[string]TaskState
	storedPlan *plan.Plan
}

func TestEveryRunEndsAndKeepsItsRules(t *testing.T) {
	t.Parallel()
	rapid.Check(t, simulate)
}

func simulate(t *rapid.T) {
	p := randomPlan(t)
	if rapid.IntRange(0, 2).Draw(t, "rivals") == 1 {
		p.Tasks = p.Tasks[:min(len(p.Tasks), 6)]
		p = withRivals(t, p)
	}
	s := &simulation{fakeRepo: newFakeRepo(t, p), t: t, now: time.Unix(1e9, 0), busy: map[string]bool{}, stored: map[string]TaskState{}, storedPlan: p}
	task := rapid.Map(rapid.IntRange(0, len(p.Tasks)-1), func(i int) string { return p.Tasks[i].ID })
	s.bad = rapid.SliceOfN(rapid.SliceOfNDistinct(task, 1, min(2, len(p.Tasks)), rapid.ID), 0, 3).Draw(t, "what fails, alone or together")
	s.conflicts = rapid.SliceOfN(rapid.SliceOfN(task, 2, 2), 0, 2).Draw(t, "conflicts")
	s.idle = rapid.SliceOfN(task, 0, 1).Draw(t, "tasks that add nothing")
	if rapid.IntRange(0, 19).Draw(t, "broken base") == 7 {
		s.bad = append(s.bad, nil)
	}
	s.flakes = func() bool { return rapid.IntRange(0, 5).Draw(t, "flake") == 3 }
	edits := rapid.SampledFrom([]int{0, 12}).Draw(t, "edits")
	for range 2_000 {
		for ; edits > 0 && rapid.IntRange(0, 3).Draw(t, "edit") == 1; edits-- {
			s.edit()
		}
		moves := Moves{Status: Running}
		if !s.board.ShuttingDown() {
			moves = s.board.Next(s.now, func(*plan.Agent) time.Time {
				if s.hold.After(s.now) {
					return s.hold
				}
				return time.Time{}
			})
		}
		s.take(moves)
		for _, i := range moves.Attempts {
			s.checkStart(i)
			s.busy[s.board.plan.Tasks[i].ID] = true
		}
		s.store()
		checkOneLeads(t, s.board)
		if i := slices.IndexFunc(s.board.Tasks, func(s TaskState) bool { return s.Rival.Asked }); i >= 0 && !s.board.ShuttingDown() {
			if err := s.board.Apply(Order{Verb: Pick, Task: s.board.plan.Tasks[i].ID}, s.now); err != nil {
				t.Fatal(err)
			}
			continue
		}
		if len(s.busy)+len(s.steps) == 0 && (!moves.Status.Live() || s.board.ShuttingDown()) {
			s.checkEnd(moves.Status)
			return
		}
		s.step(moves)
	}
	t.Fatalf("the run does not end: %+v", s.board.Queue)
}

func (s *simulation) checkStart(task int) {
	b := s.board
	t, state := &b.plan.Tasks[task], &b.Tasks[task]
	for _, need := range b.graph.Needs(task) {
		if !b.Tasks[need].Status.DoneOrSkipped() || b.Tasks[need].Status == plan.Dropped && b.leader(b.graph.Rivals(need)) < 0 {
			s.t.Fatalf("%s starts before task %d", t.ID, need)
		}
	}
	if state.Attempt.Number-state.Forgiven > t.Attempts || state.Place.Slot >= b.plan.Concurrency || s.busy[t.ID] || slices.Contains(s.tasksIn(b.Tip), t.ID) && !slices.Contains(s.idle, t.ID) {
		s.t.Fatalf("%s starts as %+v", t.ID, state)
	}
	for i := range b.Tasks {
		other := &b.Tasks[i]
		sameWrites := t.Writes != nil && slices.Equal(t.Writes, b.plan.Tasks[i].Writes) && !slices.Contains(b.graph.Rivals(task), i)
		if i != task && other.Status.Active() && (sameWrites || b.plan.Concurrency == 1 || other.atWork() && other.Place.Worktree == state.Place.Worktree) {
			s.t.Fatalf("%s starts beside %s", t.ID, b.plan.Tasks[i].ID)
		}
	}
}

func (s *simulation) checkEnd(status Status) {
	b := s.board
	if b.Halt != nil {
		if b.Halt.Code != VerifyBroken || s.failures[b.Tip] != 2 {
			s.t.Fatalf("the run halts: %+v", b.Halt)
		}
		return
	}
	if len(b.Queue.Checks) > 0 || b.has(plan.Pending, plan.Waiting, plan.Running, plan.Checking, plan.Passed) || (status == Succeeded) == b.has(plan.Failed, plan.Blocked) {
		s.t.Fatalf("the run is %s with %+v", status, b.Tasks)
	}
}

func (s *simulation) step(moves Moves) {
	var choices []func()
	for _, task := range slices.Sorted(maps.Keys(s.busy)) {
		choices = append(choices, func() { s.attempt(task) })
	}
	for _, id := range slices.Sorted(maps.Keys(s.steps)) {
		choices = append(choices, func() { s.end(id, s.now) })
	}
	if !moves.WakeAt.IsZero() {
		choices = append(choices, func() { s.now = moves.WakeAt })
	}
	if len(choices) == 0 {
		s.t.Fatalf("the run is stuck: %v wait, %+v", s.board.waiting(), s.board.Queue)
	}
	choices[rapid.IntRange(0, len(choices)-1).Draw(s.t, "next")]()
	if rapid.IntRange(0, 19).Draw(s.t, "new driver") == 7 {
		s.store()
		stored, _ := json.Marshal(s.board)
		p := s.board.plan
		s.board = &Board{}
		if err := json.Unmarshal(stored, s.board); err != nil {
			s.t.Fatal(err)
		}
		s.board.Use("p", p, Running)
		again, steps := s.board.UnderWay(), len(s.steps)
		clear(s.steps)
		s.call(again)
		idle := func(i int) bool { return !s.busy[p.Tasks[i].ID] }
		if len(again.Attempts) != len(s.busy) || slices.ContainsFunc(again.Attempts, idle) || len(s.steps) != steps {
			s.t.Fatalf("a new driver would adopt %+v, not %v and %d more", again, s.busy, steps)
		}
	}
}

func (s *simulation) attempt(id string) {
	task, _ := s.board.graph.Index(id)
	result := rapid.SampledFrom([]Result{
		Passed, Passed, Passed, Passed, Passed, Passed, Passed, Passed, Passed, Passed, Passed, Passed, Passed, Passed, Passed, Passed, Rejected, NoProgress, Unable, LoggedOut, Crashed, Overloaded, Limited, Forgot, NoVerdict,
	}).Draw(s.t, "result")
	a := s.board.Tasks[task].Attempt
	a.Seal, a.CostUSD = "seal", cost.Sum(a.CostUSD, new(0.5))
	if s.board.Tasks[task].StoppedAlone && result == Passed && rapid.Bool().Draw(s.t, "stopped in time") {
		result = Cancelled
	} else if a.Compares != nil && result == Rejected {
		result = NoVerdict
	}
	if result == Passed {
		a.Phase = Proven
	}
	if result == Limited {
		s.hold = s.now.Add(time.Hour)
	}
	delete(s.busy, id)
	s.board.Attempted(task, Outcome{Attempt: a, Ending: Ending{Result: result, Kind: "claude", Ranking: randomRanking(s.t, a), Failure: NewFailure(StepProof, "no", "")}}, s.now)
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
