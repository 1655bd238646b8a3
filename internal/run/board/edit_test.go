package board

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
)

// newTask may need any of those.
func (s *simulation) newTask(among []plan.Task) plan.Task {
	s.made++
	t := plan.Task{ID: fmt.Sprint("n", s.made), Attempts: 1, Writes: rapid.SampledFrom([][]string{nil, {"a/**"}}).Draw(s.t, "writes")}
	if len(among) > 0 && rapid.Bool().Draw(s.t, "needs") {
		need := among[rapid.IntRange(0, len(among)-1).Draw(s.t, "need")]
		t.Needs = []string{cmp.Or(need.Try.Of, need.ID)}
	}
	return t
}

// randomEdit adds a task, or gives a plan in another order with some tasks new, changed or left out.
func (s *simulation) randomEdit() Order {
	old := s.board.plan
	if rapid.Bool().Draw(s.t, "add") {
		t := s.newTask(old.Tasks)
		t.Added = true
		return Order{Verb: Add, Added: []plan.Task{t}}
	}
	p := *old
	p.Tasks, p.Concurrency = nil, rapid.IntRange(1, 6).Draw(s.t, "concurrency")
	for _, t := range old.Tasks {
		switch fate := rapid.IntRange(0, 19).Draw(s.t, "fate"); {
		case t.Added || fate == 7:
			continue
		case fate == 8:
			t.Proof += "!"
		case fate == 9:
			t.Needs = s.newTask(old.Tasks).Needs
		case fate == 10:
			p.Tasks = append(p.Tasks, s.newTask(old.Tasks))
		}
		p.Tasks = append(p.Tasks, t)
	}
	p.Tasks = rapid.Permutation(p.Tasks).Draw(s.t, "order")
	return Order{Verb: Replan, Plan: &p}
}

// edit changes the plan at once or, as on a cluster, by an edit that was drafted some steps ago.
func (s *simulation) edit() {
	b, o := s.board, s.drafted
	if s.drafted = nil; o == nil {
		o = new(s.randomEdit())
		if e, err := b.Draft(*o); err == nil && rapid.Bool().Draw(s.t, "on a cluster") {
			s.drafted = &Order{Verb: o.Verb, Edit: e}
			return
		}
	}
	s.widest = max(s.widest, b.plan.Concurrency)
	old, states, queue := b.plan, slices.Clone(b.Tasks), inJSON(b.Queue)
	err := b.Apply(*o, s.now)
	if queue != inJSON(b.Queue) || err != nil && (b.plan != old || !reflect.DeepEqual(b.Tasks, states)) {
		s.t.Fatalf("the edit (%v) has changed what it must not", err)
	}
	if err := b.graph.Check(); err != nil {
		s.t.Fatal(err)
	}
	for i, t := range old.Tasks {
		j, stays := b.graph.Index(t.ID)
		if !stays && (t.Added || states[i].Attempt.Number > 0) {
			s.t.Fatalf("%s is gone", t.ID)
		}
		if states[i].Status.Active() && (!reflect.DeepEqual(states[i], b.Tasks[j]) || !reflect.DeepEqual(t, b.plan.Tasks[j])) {
			s.t.Fatalf("%s was %+v, and is %+v", t.ID, states[i], b.Tasks[j])
		}
	}
}

func inJSON(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

// store takes the board's change as the store and a mirror do, and must then have every task as the board has it.
func (s *simulation) store() {
	b := s.board
	c := b.Change(Running, s.now)
	if c.Plan != nil {
		s.storedPlan = c.Plan
	}
	for i, state := range c.Tasks {
		s.stored[s.storedPlan.Tasks[i].ID] = state
	}
	b.Stored(c)
	for i, t := range b.plan.Tasks {
		state, ok := s.stored[t.ID]
		if !ok {
			state.Status = plan.Pending
		}
		if !reflect.DeepEqual(state, b.Tasks[i]) && inJSON(state) != inJSON(b.Tasks[i]) {
			s.t.Fatalf("%s is stored as %+v, and is %+v", t.ID, state, b.Tasks[i])
		}
	}
}

func parsed(t *testing.T, yaml string, others ...plan.Task) *plan.Plan {
	t.Helper()
	p, _, err := plan.Parse([]byte(yaml), plan.Options{File: "p.yaml", Others: others})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func noLimit(*plan.Agent) time.Time { return time.Time{} }

func TestALiveRunRefusesAnEditWholeAndNamesTheCause(t *testing.T) {
	t.Parallel()
	const group, busy, queued, later = "{id: g, each: [x], run: x}", "{id: busy, needs: g, run: x}", "{id: queued, run: x}", "{id: later, needs: busy, run: x}"
	tasks := func(all ...string) string { return "tasks: [" + strings.Join(all, ", ") + "]" }
	for yaml, want := range map[string]string{
		tasks(group, queued, "{id: later, run: x}"):                           "remove task p/busy, which is at work",
		tasks(group, "{id: busy, needs: g, run: y}", queued, later):           "change task p/busy, which is at work",
		tasks("{id: g, each: [x, y], run: x}", busy, queued, later):           "change task p/busy, which is at work",
		tasks(group, busy, "{id: queued, run: x, attempts: 2}", later):        "change task p/queued, which is in the merge queue",
		tasks(group, busy, queued):                                            "task extra needs later, which the run would not have",
		tasks(group, busy, queued, "{id: later, needs: extra, run: x}"):       "cycle: later -> extra -> later",
		tasks(group, busy, queued, later, "{id: extra, each: [x], run: x}"):   "takes the id of task p/extra",
		"verify: x\nenv: {A: b}\n" + tasks(group, busy, queued, later):        "would change verify, env",
		"concurrency: 9\ntimeout: 1h\n" + tasks(later, queued, busy, group):   "",
		tasks(group, busy, queued, later, "{id: last, needs: extra, run: x}"): "",
	} {
		b := &Board{Tasks: []TaskState{
			{Status: plan.Done, Attempt: Attempt{Number: 1}}, {Status: plan.Running, Attempt: Attempt{Number: 1}},
			{Status: plan.Checking, Attempt: Attempt{Number: 1}, QueuedAt: time.Unix(1, 0)},
		}}
		b.Use("p", parsed(t, tasks(group, busy, queued, later)), Running)
		extra := plan.Task{ID: "extra", Needs: []string{"later"}, Added: true}
		if err := b.Apply(Order{Verb: Add, Added: []plan.Task{extra}}, time.Time{}); err != nil {
			t.Fatal(err)
		}
		err := b.Apply(Order{Verb: Replan, Plan: parsed(t, yaml, extra)}, time.Time{})
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) || (b.plan.Version == 2) != (want == "") {
			t.Errorf("%s: %v, want %q", yaml, err, want)
		}
	}
}

func TestOnlyTheAddedTaskOfAnEndedRunStarts(t *testing.T) {
	t.Parallel()
	b := &Board{Tasks: []TaskState{{Status: plan.Failed}, {Status: plan.Stopped}}}
	b.Use("p", parsed(t, "tasks: [{id: failed, run: x}, {id: stopped, run: x}, {id: unbegun, run: x}, {id: after, needs: unbegun, run: x}]"), Stopped)
	started := func(o Order) string {
		if err := b.Apply(o, time.Time{}); err != nil {
			t.Fatal(err)
		}
		return fmt.Sprint(slices.Sorted(slices.Values(b.Next(time.Time{}, noLimit).Attempts)))
	}
	if got := started(Order{Verb: Add, Added: []plan.Task{{ID: "new"}}}) + started(Order{Verb: Retry}); got != "[4][0 1 2]" {
		t.Fatalf("an add and then a retry start %s", got)
	}
}

func TestMoreMoneyForALiveRunResumesJustTheTasksThatLackedIt(t *testing.T) {
	t.Parallel()
	b := &Board{Tasks: []TaskState{{Status: plan.Failed, Reason: BudgetSpent(1).Reason}, {Status: plan.Failed, Reason: "proof: no"}}}
	b.Use("p", parsed(t, "budget: 1\ntasks: [{id: a, run: x}, {id: b, run: x}]"), Running)
	stale, _ := b.Draft(Order{Verb: Budget, USD: 2})
	if err := b.Apply(Order{Verb: Budget, USD: 5}, time.Time{}); err != nil || b.Funds(0).BudgetUSD != 5 || b.Tasks[0].Status != plan.Pending || b.Tasks[1].Status != plan.Failed {
		t.Fatalf("%v: %+v", err, b.Tasks)
	}
	if err := b.Apply(Order{Verb: Budget, Edit: stale}, time.Time{}); !problem.Is(err, Outdated) {
		t.Fatalf("an edit of an earlier plan: %v", err)
	}
}
