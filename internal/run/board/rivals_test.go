package board

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/value"
)

// withRivals gives some of a plan's tasks tries.
func withRivals(t *rapid.T, p *plan.Plan) *plan.Plan {
	tasks := p.Tasks
	p.Tasks = nil
	for _, task := range tasks {
		tries := rapid.SampledFrom([]int{1, 2, 3}).Draw(t, "tries")
		try := plan.Try{Of: task.ID, Pick: rapid.SampledFrom([]plan.Pick{plan.PickFirst, plan.PickReview, plan.PickYou}).Draw(t, "pick")}
		if try.Pick == plan.PickReview {
			try.Comparer = &plan.Agent{Name: "claude", Kind: "claude"}
		}
		for try.Number = 1; try.Number <= tries; try.Number++ {
			if tries > 1 {
				task.ID, task.Try = fmt.Sprint(try.Of, "-", try.Number), try
			}
			p.Tasks = append(p.Tasks, task)
		}
	}
	return p
}

func randomRanking(t *rapid.T, a Attempt) (ranking []Ranked) {
	for n := range a.Compares {
		ranking = append(ranking, Ranked{Rank: n + 1})
	}
	return rapid.Permutation(ranking).Draw(t, "ranking")
}

func checkOneLeads(t *rapid.T, b *Board) {
	for _, rivals := range b.graph.AllRivals() {
		leaders := slices.DeleteFunc(slices.Clone(rivals), func(i int) bool {
			s := b.Tasks[i]
			return s.Status != plan.Done && !s.waitsToMerge() && len(s.Record("").Commits) == 0
		})
		if len(leaders) > 1 {
			t.Fatalf("the rivals %v are all merged, or about to be: %+v", leaders, b.Tasks)
		}
	}
}

// meddle gives any order that a person can, a corrected plan with other tries too.
func (m *morning) meddle() {
	id := rapid.Map(rapid.IntRange(0, len(m.b.Tasks)-1), func(i int) string { return m.b.plan.Tasks[i].ID })
	o := Order{Verb: rapid.SampledFrom([]Verb{Pick, Pick, Pick, Drop, Drop, Drop, Hint, Skip, Retry, Recheck, Stop, Replan}).Draw(m.T, "verb"), Prompt: "more"}
	switch o.Verb {
	case Drop:
		o.Tasks, o.Undo = rapid.SliceOfN(id, 1, 2).Draw(m.T, "tasks"), rapid.Bool().Draw(m.T, "undo")
	case Replan:
		o.Plan = withRivals(m.T, new(*m.typed))
	default:
		o.Task = id.Draw(m.T, "task")
	}
	before := inJSON(m.b)
	if err := m.b.Apply(o, m.now); err != nil && inJSON(m.b) != before {
		m.Fatalf("%+v is refused (%v), and changes the board", o, err)
	}
}

func TestNoOrdersGetTwoRivalsMerged(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		p := randomPlan(t)
		p.Budget, p.Tasks = 0, p.Tasks[:min(len(p.Tasks), 2)]
		m := &morning{T: t, b: &Board{Tip: "base"}, typed: p, now: time.Unix(1e9, 0), steps: map[string]func(){}, passed: map[string]bool{}, talks: map[string]string{}}
		m.b.Use("p", withRivals(t, new(*p)), Running)
		for round, orders := 0, 25; ; round++ {
			m.now = m.now.Add(time.Second)
			moves := m.b.Next(m.now, noLimit)
			m.call(moves)
			m.checkBranch()
			checkOneLeads(t, m.b)
			ended := len(m.steps) == 0 && !moves.Status.Live()
			if m.b.status = Running; ended {
				m.b.status = moves.Status
			}
			unasked := func(s TaskState) bool { return s.Status == plan.Passed && !s.Rival.Asked }
			switch {
			case round > 1000:
				t.Fatalf("the run does not end: %+v", m.b.Tasks)
			case ended && slices.ContainsFunc(m.b.Tasks, unasked) && !m.b.has(plan.Pending, plan.Stopped):
				t.Fatalf("a rival waits for nobody: %+v", m.b.Tasks)
			case ended && orders == 0:
				return
			case ended || orders > 0 && rapid.IntRange(0, 3).Draw(t, "order") == 1:
				orders--
				m.meddle()
				checkOneLeads(t, m.b)
			case len(m.steps) > 0:
				name := rapid.SampledFrom(slices.Sorted(maps.Keys(m.steps))).Draw(t, "next")
				end := m.steps[name]
				delete(m.steps, name)
				end()
			}
		}
	})
}

// race plays the rivals t-1, t-2 and t-3, and a task that needs them. Each step of the merge queue ends at once.
type race struct {
	*fakeRepo
	t      *testing.T
	now    time.Time
	status Status
}

func newRace(t *testing.T, pick plan.Pick, failsVerify ...string) *race {
	t.Helper()
	p := parsed(t, "verify: x\ntasks: [{id: t, run: x, tries: 3}, {id: after, run: x, needs: t}]")
	for i := range 3 {
		p.Tasks[i].Try.Pick, p.Tasks[i].Try.Comparer = pick, &plan.Agent{}
	}
	r := &race{fakeRepo: newFakeRepo(t, p), t: t, now: time.Unix(1e9, 0)}
	for _, id := range failsVerify {
		r.bad = append(r.bad, []string{id})
	}
	return r.settle()
}

func (r *race) settle() *race {
	for {
		r.now = r.now.Add(time.Minute)
		moves := r.board.Next(r.now, noLimit)
		r.take(moves)
		if r.status = moves.Status; len(r.steps) == 0 && moves.WakeAt.IsZero() {
			return r
		}
		for _, id := range slices.Sorted(maps.Keys(r.steps)) {
			r.end(id, r.now)
		}
	}
}

func (r *race) ends(task int, result Result, ranking ...Ranked) *race {
	a := r.board.Tasks[task].Attempt
	a.Seal, a.Phase = value.Text(fmt.Sprint("seal", 9-task)), Proven
	r.board.Attempted(task, Outcome{Attempt: a, Ending: Ending{Result: result, Failure: NewFailure(StepProof, "no", ""), Ranking: ranking}}, r.now)
	return r.settle()
}

func (r *race) order(o Order, refusal problem.Code) *race {
	r.t.Helper()
	if err := r.board.Apply(o, r.now); (err == nil) != (refusal == "") || err != nil && !problem.Is(err, refusal) {
		r.t.Fatalf("%s: got %v, want %q", o.Verb, err, refusal)
	}
	return r.settle()
}

// is takes the run's status and each task's, with ? for a rival that waits for the person.
func (r *race) is(want string) *race {
	r.t.Helper()
	got := []string{string(r.status) + ":"}
	for _, s := range r.board.Tasks {
		if got = append(got, string(s.Status)); s.Record("").AwaitsPick() {
			got[len(got)-1] += "?"
		}
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("got %s, want %s", got, want)
	}
	return r
}

func TestTheFirstRivalToBeMergedWinsAndTheOthersAreStopped(t *testing.T) {
	t.Parallel()
	r := newRace(t, plan.PickFirst, "t-1").ends(0, Passed).is("running: failed running running pending")
	if r.ends(1, Passed).is("running: dropped done running pending"); !r.board.Tasks[2].StoppedAlone {
		t.Fatal("the loser works on")
	}
	r.ends(2, Passed).is("running: dropped done dropped running")
	if in := r.board.Input(3, ""); in.Skipped != nil {
		t.Fatalf("it is told that %v were skipped", in.Skipped)
	}
	r.ends(3, Passed).is("succeeded: dropped done dropped done")
	r.order(Order{Verb: Pick, Task: "t-3"}, RivalChosen).order(Order{Verb: Drop, Tasks: []string{"t-3"}, Undo: true}, RivalChosen)
	r.order(Order{Verb: Hint, Task: "t-1"}, RivalChosen).order(Order{Verb: Drop, Tasks: []string{"t-2"}}, Needed)
}

func TestARunFailsOnlyIfAllRivalsFail(t *testing.T) {
	t.Parallel()
	newRace(t, plan.PickFirst).ends(0, Rejected).ends(1, Rejected).is("running: failed failed running pending").
		ends(2, Rejected).is("failed: failed failed failed blocked").
		order(Order{Verb: Retry, Task: "t-2"}, "").is("running: failed running failed pending")
}

func TestTheReviewersNextChoiceFollowsOneThatFailsVerify(t *testing.T) {
	t.Parallel()
	r := newRace(t, plan.PickReview, "t-3").ends(0, Passed).ends(1, Passed).is("running: passed passed running pending")
	r.ends(2, Passed).is("running: checking passed passed pending")
	if got := r.board.Input(0, "").Attempt.Compares; got[0].Task != "t-3" || len(got) != 3 {
		t.Fatalf("the reviewer gets %v", got)
	}
	r.ends(0, Passed, Ranked{Rank: 1}, Ranked{Rank: 2, Why: "neat"}, Ranked{Rank: 3}).is("running: dropped done dropped running")
	if try := r.board.Tasks[1].TryRecord(&r.board.plan.Tasks[1]); try.Why != "neat" {
		t.Fatalf("the winner is %+v", try)
	}
	newRace(t, plan.PickReview).ends(0, Rejected).ends(1, Passed).ends(2, Rejected).is("running: dropped done dropped running")
}

func TestAComparisonThatFailsLeavesTheChoiceToThePerson(t *testing.T) {
	t.Parallel()
	newRace(t, plan.PickReview).ends(0, Passed).ends(1, Passed).ends(2, Rejected).ends(0, Unfunded).is("stopped: passed? passed? failed pending").
		order(Order{Verb: Retry}, "").ends(2, Rejected).is("running: checking passed failed pending").
		order(Order{Verb: Pick, Task: "t-1"}, "").ends(0, Cancelled).is("running: done dropped dropped running")
}

func TestThePersonIsAskedOnceAllHaveEndedAndAgainIfThePickFailsVerify(t *testing.T) {
	t.Parallel()
	r := newRace(t, plan.PickYou, "t-1").ends(0, Passed).ends(1, Passed).is("running: passed passed running pending")
	r.order(Order{Verb: Pick, Task: "t-3"}, problem.Usage).order(Order{Verb: Pick, Task: "t"}, problem.Usage).order(Order{Verb: Pick, Task: "after"}, problem.Usage)
	r.ends(2, Passed).is("stopped: passed? passed? passed? pending")
	r.order(Order{Verb: Pick, Task: "t-1"}, "").is("stopped: failed passed? passed? pending")
	r.order(Order{Verb: Drop, Tasks: []string{"t-2"}}, "").is("stopped: failed dropped passed? pending")
	r.order(Order{Verb: Pick, Task: "t-3"}, "").is("running: dropped dropped done running")
}
