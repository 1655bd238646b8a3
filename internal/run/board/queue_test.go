package board

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"oarlock/internal/plan"
)

// fakeRepo does the steps of the merge queue, and fails the test if the board breaks one of its rules.
// A commit and its files are both named by the tasks that they have.
type fakeRepo struct {
	test  interface{ Fatalf(string, ...any) }
	board *Board

	bad, conflicts [][]string // files fail that have all the tasks of one of bad
	idle           []string
	flakes         func() bool

	steps    map[int]func(time.Time) // what ends each step that is under way, by its check's id; the advance has 0
	passed   map[string]bool
	failures map[string]int
	blamed   map[string]bool // by task and attempt
	verifies int
	widest   int // the greatest concurrency that an earlier plan had
}

func newFakeRepo(test interface{ Fatalf(string, ...any) }, p *plan.Plan) *fakeRepo {
	r := &fakeRepo{
		test: test, board: &Board{Tip: "base"}, flakes: func() bool { return false },
		steps: map[int]func(time.Time){}, passed: map[string]bool{}, failures: map[string]int{}, blamed: map[string]bool{},
	}
	r.board.Use("p", p, Running)
	return r
}

func (r *fakeRepo) tasksIn(files string) []string { return strings.Fields(files)[1:] }

func (r *fakeRepo) build(c Candidate) (built Built, commits []Commit) {
	built = Built{Candidate: Candidate{Tip: c.Tip, Tree: c.Tip}, TipTree: c.Tip}
	for _, task := range c.Tasks {
		has := r.tasksIn(built.Tree)
		if slices.ContainsFunc(r.conflicts, func(pair []string) bool { return pair[0] == task && slices.Contains(has, pair[1]) }) {
			built.Conflicts = append(built.Conflicts, Conflict{task, len(built.Tasks), NewFailure(StepMerge, "conflict", "")})
			continue
		}
		if !slices.Contains(r.idle, task) {
			has = append(has, task)
		}
		built.Tasks, built.Under = append(built.Tasks, task), built.Tree
		built.Tree = strings.Join(append([]string{"base"}, slices.Sorted(slices.Values(has))...), " ")
		commits = append(commits, Commit{task, built.Tree})
	}
	return built, commits
}

func (r *fakeRepo) call(moves Moves) {
	for _, id := range moves.Builds {
		built, _ := r.build(r.board.Check(id).Candidate)
		r.steps[id] = func(now time.Time) { r.board.Built(id, built, now) }
	}
	for _, id := range moves.Checks {
		r.steps[id] = func(time.Time) { r.board.Checked(id, r.verify(*r.board.Check(id))) }
	}
	if moves.Advance {
		r.steps[0] = func(now time.Time) { r.board.Merged(r.advance(r.board.Queue.Advance.Candidate), now) }
	}
}

func (r *fakeRepo) end(id int, now time.Time) {
	end := r.steps[id]
	delete(r.steps, id)
	end(now)
}

func (r *fakeRepo) verify(c Check) Checked {
	r.verifies++
	if c.Cancelled {
		return Checked{Ending: Ending{Result: Cancelled}}
	}
	if r.passed[c.Tree] || r.failures[c.Tree] >= 2 {
		r.test.Fatalf("%q is verified again: %+v", c.Tree, r.board.Queue)
	}
	broken := slices.ContainsFunc(r.bad, func(tasks []string) bool { return len(without(tasks, r.tasksIn(c.Tree))) == 0 })
	if broken || r.failures[c.Tree] == 0 && r.flakes() {
		r.failures[c.Tree]++
		return Checked{Ending: Ending{Result: Rejected, Failure: NewFailure(StepVerify, "no", c.Tree)}}
	}
	r.passed[c.Tree] = true
	return Checked{Ending: Ending{Result: Passed}}
}

func (r *fakeRepo) advance(c Candidate) Merged {
	built, commits := r.build(c)
	if c.Tip != r.board.Tip || r.board.plan.Verify != "" && !r.passed[c.Tree] {
		r.test.Fatalf("the branch moves from %q to %+v", r.board.Tip, c)
	}
	if c.Tree != "" && (built.Tree != c.Tree || len(built.Conflicts) > 0) {
		return Merged{Tip: c.Tip}
	}
	return Merged{Tip: built.Tree, TipVerified: c.Tree != "", Passed: commits, SentBack: built.Conflicts}
}

// take checks a decision, and starts its steps.
func (r *fakeRepo) take(moves Moves) {
	r.call(moves)
	b := r.board
	places := map[string]bool{}
	occupy := func(p Place, locks []string) {
		for _, name := range append([]string{"worktree " + p.Worktree, fmt.Sprint("slot ", p.Slot)}, locks...) {
			if places[name] || p.Slot >= max(b.plan.Concurrency, r.widest) {
				r.test.Fatalf("%s is taken twice, or slot %d is too high", name, p.Slot)
			}
			places[name] = true
		}
	}
	for _, c := range b.Queue.Checks {
		occupy(c.Place, b.plan.Locks)
	}
	if len(b.Queue.Checks) > max(b.plan.VerifyConcurrency, 1) {
		r.test.Fatalf("%d checks are under way", len(b.Queue.Checks))
	}
	for i, s := range b.Tasks {
		id := b.plan.Tasks[i].ID
		if s.atWork() {
			occupy(s.Place, b.plan.Tasks[i].Locks)
		}
		if f := cmp.Or(s.Attempt.Failure, s.Feedback); f != nil && f.Step == StepVerify && !r.blamed[fmt.Sprint(id, f.Output)] {
			r.blamed[fmt.Sprint(id, f.Output)] = true
			r.checkBlame(id, f.Output)
		}
	}
	for _, i := range moves.Attempts { // each gives its task other files
		has := func(files string) bool { return slices.Contains(r.tasksIn(files), b.plan.Tasks[i].ID) }
		maps.DeleteFunc(r.failures, func(files string, _ int) bool { return has(files) })
		maps.DeleteFunc(r.passed, func(files string, _ bool) bool { return has(files) })
	}
}

func (r *fakeRepo) checkBlame(task, files string) {
	under := strings.Join(without(strings.Fields(files), []string{task}), " ")
	if r.failures[files] != 2 || !r.passed[under] || len(without(r.tasksIn(under), r.tasksIn(r.board.Tip))) > 0 {
		r.test.Fatalf("%s is blamed for %q, which has failed %d times, with the branch at %q", task, files, r.failures[files], r.board.Tip)
	}
}

// night plays 32 tasks of 1.5 to 4.5 s on 8 slots, with a verify of 6 s, by a clock of its own.
func night(t *testing.T, seed uint64, width int, flaky bool, bad ...int) (took time.Duration, r *fakeRepo) {
	random := rand.New(rand.NewPCG(seed, 1))
	p := &plan.Plan{Concurrency: 8, VerifyConcurrency: width, Settings: plan.Settings{Verify: "verify"}}
	for i := range 32 {
		p.Tasks = append(p.Tasks, plan.Task{ID: fmt.Sprint("t", i+1), Attempts: 1})
	}
	r = newFakeRepo(t, p)
	r.flakes = func() bool { return flaky && random.IntN(10) == 0 }
	for _, n := range bad {
		r.bad = append(r.bad, []string{fmt.Sprint("t", n)})
	}
	const overhead = 100 * time.Millisecond
	start := time.Unix(1e9, 0)
	now, ends := start, map[int]time.Time{} // tasks are below 0
	for {
		moves := r.board.Next(now, func(*plan.Agent) time.Time { return time.Time{} })
		r.take(moves)
		if !moves.Status.Live() {
			return now.Sub(start), r
		}
		for _, task := range moves.Attempts {
			ends[-task-1] = now.Add(overhead + time.Duration(1500+random.IntN(3000))*time.Millisecond)
		}
		for id := range r.steps {
			if slices.Contains(moves.Checks, id) {
				ends[id] = now.Add(overhead + 6*time.Second)
			} else if ends[id].IsZero() || id > 0 && r.board.Check(id).Cancelled {
				ends[id] = earlier(ends[id], now.Add(overhead))
			}
		}
		if len(ends) == 0 {
			t.Fatalf("the run is stuck: %+v", r.board.Queue)
		}
		next := slices.MinFunc(slices.Sorted(maps.Keys(ends)), func(a, b int) int { return ends[a].Compare(ends[b]) })
		now = earlier(ends[next], moves.WakeAt)
		if now.Before(ends[next]) {
			continue
		}
		delete(ends, next)
		if next >= 0 {
			r.end(next, now)
		} else {
			r.board.Attempted(-next-1, Outcome{Attempt: r.board.Tasks[-next-1].Attempt, Ending: Ending{Result: Passed}}, now)
		}
	}
}

func TestANightTakesFewVerifiesAndBlamesOnlyTheGuilty(t *testing.T) {
	t.Parallel()
	const lowerBound, nights = 18 * time.Second, 20
	bad := []int{3, 12, 20, 27}
	for _, c := range []struct {
		name         string
		width        int
		flaky        bool
		bad          []int
		most         float64 // on average, in times the lower bound
		mostVerifies int
	}{
		{"all good", 1, false, nil, 1.6, 4},
		{"all good, wide", 8, false, nil, 1.6, 10},
		{"four bad, wide", 8, false, bad, 3, 60},
		{"four bad", 1, false, bad, 10, 24},
		{"flaky", 1, true, nil, 3, 8},
		{"flaky, wide", 8, true, bad, 3.5, 70},
	} {
		var sum, worst time.Duration
		var verifies, mostVerifies int
		for seed := range uint64(nights) {
			took, r := night(t, seed, c.width, c.flaky, c.bad...)
			sum, worst, verifies, mostVerifies = sum+took, max(worst, took), verifies+r.verifies, max(mostVerifies, r.verifies)
			if merged := len(r.tasksIn(r.board.Tip)); merged != 32-len(c.bad) {
				t.Fatalf("%s, seed %d: %d tasks are merged", c.name, seed, merged)
			}
		}
		figures := fmt.Sprintf("%s: %.2fx and %.1f verifies on average, at worst %.2fx and %d", c.name,
			float64(sum/nights)/float64(lowerBound), float64(verifies)/nights, float64(worst)/float64(lowerBound), mostVerifies)
		t.Log(figures)
		if float64(sum/nights) > c.most*float64(lowerBound) || verifies > c.mostVerifies*nights {
			t.Error(figures)
		}
	}
}
