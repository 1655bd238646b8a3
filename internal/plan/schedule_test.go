package plan

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestNext(t *testing.T) {
	var (
		pending = State{Status: Pending}
		running = State{Status: Running}
		delayed = State{Status: Pending, Delayed: true}
		paused  = State{Status: Waiting, Delayed: true, Begun: true}
		merging = State{Status: Checking, Merging: true}
	)
	const (
		line    = "tasks: [{id: a}, {id: b, needs: a}, {id: c, needs: b}]"
		three   = "tasks: [{id: a}, {id: b}, {id: c}]"
		writers = "tasks: [{id: a, writes: src}, {id: b, writes: src/b.go}, {id: c}]"
		lockers = "verify: x\ntasks: [{id: a, locks: db}, {id: b, locks: db}]"
		agents  = "concurrency: 1\ntasks: [{id: a, agent: claude, prompt: x}, {id: b, agent: claude, prompt: x}, {id: c}]"
	)
	for _, c := range []struct {
		name, source string
		facts        Facts
		want         Step
	}{
		{
			"the longest chain first", "concurrency: 2\ntasks: [{id: a}, {id: b}, {id: c}, {id: d, needs: c}]",
			Facts{Tasks: []State{pending, pending, pending, pending}},
			Step{Start: []int{2, 0}, VerifyMayStart: true},
		},
		{
			"a failure blocks all after it", line,
			Facts{Tasks: []State{{Status: Failed}, pending, pending}},
			Step{Block: []Block{{1, 0}, {2, 0}}, VerifyMayStart: true, Over: true},
		},
		{
			"a skip lets the rest continue", line,
			Facts{Tasks: []State{{Status: Skipped}, {Status: Blocked}, {Status: Blocked}}},
			Step{Start: []int{1}, Unblock: []int{1, 2}, VerifyMayStart: true},
		},
		{
			"a stopped need ends the run", line,
			Facts{Tasks: []State{{Status: Stopped}, pending, pending}},
			Step{VerifyMayStart: true, Over: true},
		},
		{
			"success", line,
			Facts{Tasks: []State{{Status: Done}, {Status: Skipped}, {Status: Done}}},
			Step{VerifyMayStart: true, Over: true, Succeeded: true},
		},
		{"writes last until the merge", writers, Facts{Tasks: []State{merging, pending, pending}}, Step{Start: []int{2}, VerifyMayStart: true}},
		{"the merge queue takes no slot", "concurrency: 2\n" + three, Facts{Tasks: []State{merging, pending, pending}}, Step{Start: []int{1, 2}, VerifyMayStart: true}},
		{"verify takes one", "concurrency: 2\n" + three, Facts{Tasks: []State{merging, pending, pending}, Verifies: 1}, Step{Start: []int{1}, VerifyMayStart: true}},
		{"a serial plan stays serial", "concurrency: 1\n" + three, Facts{Tasks: []State{merging, pending, pending}}, Step{VerifyMayStart: true}},
		{"begun work keeps its writes", writers, Facts{Tasks: []State{paused, pending, running}}, Step{VerifyMayStart: true}},
		{"one lock", lockers, Facts{Tasks: []State{pending, pending}}, Step{Start: []int{0}}},
		{"verify takes the locks", lockers, Facts{Tasks: []State{merging, pending}, Verifies: 1}, Step{VerifyMayStart: true}},
		{"verify waits for the locks", lockers, Facts{Tasks: []State{merging, running}, Verifies: 1}, Step{}},
		{
			"a limit holds no slot", agents,
			Facts{Tasks: []State{paused, delayed, pending}},
			Step{Start: []int{2}, Wait: []int{1}, VerifyMayStart: true},
		},
		{
			"no agent starts past the budget", agents,
			Facts{Tasks: []State{paused, pending, {Status: Done}}, BudgetSpent: true},
			Step{Unfunded: []int{0, 1}, VerifyMayStart: true, Over: true},
		},
	} {
		same(t, c.name, NewGraph(parse(t, "defaults: {run: x}\n"+c.source)).Next(c.facts), c.want)
	}
}

func randomPlan(t *rapid.T) *Plan {
	some := func(label string, from ...string) []string {
		return rapid.SliceOfNDistinct(rapid.SampledFrom(from), 0, 2, rapid.ID).Draw(t, label)
	}
	p := &Plan{Concurrency: rapid.IntRange(1, 5).Draw(t, "concurrency"), Settings: Settings{Locks: some("verify's locks", "db", "gpu")}}
	var earlier []string
	for i := range rapid.IntRange(1, 10).Draw(t, "entries") {
		task := Task{ID: fmt.Sprint("t", i), Agent: &Agent{}}
		if i > 0 {
			task.Needs = some("needs", earlier...)
		}
		earlier = append(earlier, task.ID)
		members := rapid.IntRange(1, 3).Draw(t, "members")
		for m := range members {
			member := task
			if members > 1 {
				member.Group, member.ID = task.ID, fmt.Sprint(task.ID, "-", m)
			}
			member.Writes, member.Locks = some("writes", "a/**", "a/x.go", "b", "**/*.md", "c/*.go"), some("locks", "db", "gpu", "net")
			p.Tasks = append(p.Tasks, member)
		}
	}
	p.Tasks = rapid.Permutation(p.Tasks).Draw(t, "order")
	return p
}

// simulation is a run with a controller that does as the scheduler says, in a world that does as it likes.
// Its checks use only the plan, never the Graph.
type simulation struct {
	*rapid.T
	plan  *Plan
	facts Facts
	// setbacks is how many more retries and limits the world may cause.
	setbacks  int
	verifying bool
}

func (s *simulation) needs(task int) (needs []int) {
	for i, other := range s.plan.Tasks {
		if slices.Contains(s.plan.Tasks[task].Needs, other.ID) || slices.Contains(s.plan.Tasks[task].Needs, other.Group) {
			needs = append(needs, i)
		}
	}
	return needs
}

func shareAny(a, b []string) bool {
	return slices.ContainsFunc(a, func(s string) bool { return slices.Contains(b, s) })
}

func (s *simulation) checkStart(i int) {
	task, states := s.plan.Tasks[i], s.facts.Tasks
	if states[i].Delayed || s.facts.BudgetSpent || states[i].Status != Pending && states[i].Status != Waiting {
		s.Fatalf("%s starts from %+v", task.ID, states[i])
	}
	if slices.ContainsFunc(s.needs(i), func(need int) bool { return states[need].Status != Done && states[need].Status != Skipped }) {
		s.Fatalf("%s starts before its needs", task.ID)
	}
	if s.verifying && shareAny(task.Locks, s.plan.Locks) {
		s.Fatalf("%s takes a lock of verify's", task.ID)
	}
	active := 1
	for j, other := range s.plan.Tasks {
		if states[j].Status != Running && states[j].Status != Checking {
			continue
		}
		if !states[j].Merging {
			active++
		}
		if !states[j].Merging && shareAny(task.Locks, other.Locks) {
			s.Fatalf("%s and %s share a lock", task.ID, other.ID)
		}
		for _, file := range []string{"a/x.go", "a/x.md", "b/x.md", "c/x.go"} {
			if Match(task.Writes, file) && Match(other.Writes, file) {
				s.Fatalf("%s and %s both write %s", task.ID, other.ID, file)
			}
		}
	}
	if active > s.plan.Concurrency {
		s.Fatalf("%d tasks run at once", active)
	}
}

func (s *simulation) obey(step Step) {
	states := s.facts.Tasks
	for _, i := range step.Unblock {
		states[i].Status = Pending
	}
	for _, b := range step.Block {
		if states[b.By].Status != Failed {
			s.Fatalf("blocked by a task that is %s", states[b.By].Status)
		}
		states[b.Task].Status = Blocked
	}
	for _, i := range step.Wait {
		states[i].Status = Waiting
	}
	for _, i := range step.Start {
		s.checkStart(i)
		states[i] = State{Status: Running, Begun: true}
	}
	s.verifying = s.verifying || s.facts.Verifies > 0 && step.VerifyMayStart
	for i, state := range states {
		if s.verifying && state.Status == Running && shareAny(s.plan.Tasks[i].Locks, s.plan.Locks) {
			s.Fatalf("verify runs beside %s", s.plan.Tasks[i].ID)
		}
	}
}

// advance lets one thing happen.
func (s *simulation) advance() {
	states := s.facts.Tasks
	var movable []int
	for i, state := range states {
		if state.Status == Running || state.Delayed || state.Merging && s.verifying {
			movable = append(movable, i)
		}
	}
	if len(movable) == 0 {
		s.Fatalf("the run is not over, and nothing can happen: %+v", states)
	}
	state := &states[rapid.SampledFrom(movable).Draw(s.T, "task")]
	s.verifying = s.verifying && !state.Merging
	switch luck := rapid.IntRange(0, 11).Draw(s.T, "luck"); {
	case state.Delayed:
		state.Delayed = false
	case luck == 11:
		*state = State{Status: Failed}
	case luck == 10 && s.setbacks > 0:
		s.setbacks--
		*state = State{Status: Waiting, Delayed: true, Begun: true}
	case luck == 9 && s.setbacks > 0:
		s.setbacks--
		*state = State{Status: Pending, Begun: true}
	case state.Merging:
		*state = State{Status: Done}
	default:
		*state = State{Status: Checking, Merging: true, Begun: true}
	}

	switch rapid.IntRange(0, 40).Draw(s.T, "surprise") {
	case 17:
		s.facts.BudgetSpent = true
	case 3, 4, 5:
		if i := slices.IndexFunc(states, func(s State) bool { return s.Status == Failed }); i >= 0 {
			states[i].Status = Skipped
		}
	}
	s.facts.Verifies = 0
	if slices.ContainsFunc(states, func(s State) bool { return s.Merging }) {
		s.facts.Verifies = 1
	}
}

func (s *simulation) checkEnd() {
	states := s.facts.Tasks
	for i, state := range states {
		doomed := slices.ContainsFunc(s.needs(i), func(n int) bool { return states[n].Status == Failed || states[n].Status == Blocked })
		unfinished := state.Status == Pending || state.Status == Waiting
		if doomed != (state.Status == Blocked) || state.Status.Active() || unfinished && !s.facts.BudgetSpent {
			s.Fatalf("%s ends as %s", s.plan.Tasks[i].ID, state.Status)
		}
	}
}

func TestRandomRunsKeepTheRulesAndEnd(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		s := simulation{T: t, plan: randomPlan(t), setbacks: 10}
		for range s.plan.Tasks {
			s.facts.Tasks = append(s.facts.Tasks, State{Status: Pending, Delayed: rapid.IntRange(0, 5).Draw(t, "delayed") == 3})
		}
		g := NewGraph(s.plan)
		for range 3*(len(s.plan.Tasks)+s.setbacks) + 1 {
			step := g.Next(s.facts)
			if again := NewGraph(s.plan).Next(s.facts); !reflect.DeepEqual(step, again) {
				t.Fatalf("the same facts give %+v and %+v", step, again)
			}
			s.obey(step)
			if step.Over {
				s.checkEnd()
				return
			}
			s.advance()
		}
		t.Fatal("the run does not end")
	})
}

func BenchmarkNext10000Tasks(b *testing.B) {
	for name, source := range map[string]string{
		"chain":       chain(MaxTasks),
		"independent": "tasks: [{id: a, run: x, writes: 'src/${item}', each: " + numbers(MaxTasks) + "}]",
		"overlapping": "tasks: [{id: a, run: x, writes: 'src/**', each: " + numbers(MaxTasks) + "}]",
	} {
		g := NewGraph(parse(b, source))
		facts := Facts{Tasks: slices.Repeat([]State{{Status: Pending}}, MaxTasks)}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				g.Next(facts)
			}
		})
	}
}
