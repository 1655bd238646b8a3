package board

import (
	"math"
	"slices"
	"strings"
	"time"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// Outdated refuses an edit that was drafted before something else happened. Drafted again, it may be taken.
const Outdated problem.Code = "plan_changed"

// EditsPlan reports that the verb gives the run another plan.
func (v Verb) EditsPlan() bool { return v == Add || v == Replan || v == Budget }

// Edit is the next version of a run's plan, and what that means for the tasks that the run has.
// To draft one takes both plans' texts, and to take it does not. So a workflow, which has none, gets it ready made.
type Edit struct {
	Plan *plan.Plan `json:"plan"`
	// Corrected has the tasks that are no longer as they were, by id.
	Corrected map[string]Correction `json:"corrected,omitzero"`
	// Definition is, on a cluster, the commit that has the whole of Plan.
	Definition string `json:"definition,omitzero"`
}

// Draft works out the edit that an order asks for, and changes nothing.
func (b *Board) Draft(o Order) (e *Edit, err error) {
	e = &Edit{Plan: new(*b.plan)}
	switch o.Verb {
	case Add:
		err = b.draftAdd(e, o.Added)
	case Replan:
		err = b.draftReplan(e, o.Plan)
	}
	if err == nil && (o.Verb == Budget || o.USD != 0) {
		err = b.draftBudget(e, o.USD)
	}
	if err != nil {
		return nil, err
	}
	e.Plan.Version = b.plan.Version + 1
	return e, plan.NewGraph(e.Plan).Check()
}

func (b *Board) draftAdd(e *Edit, tasks []plan.Task) error {
	for _, t := range tasks {
		for _, id := range []string{t.Group, t.Try.Of, t.ID} {
			if b.graph.Has(id) {
				return problem.New(problem.NameTaken, "run %s has a task %s already", b.name, id).WithHint("give another --name, or none")
			}
		}
	}
	e.Plan.Tasks = slices.Concat(b.plan.Tasks, tasks)
	return nil
}

func (b *Board) draftBudget(e *Edit, usd float64) error {
	if spent := b.Spent(); !(usd > spent) || math.IsInf(usd, 0) {
		return problem.New(problem.Usage, "run %s has spent %s, so a budget of %v leaves nothing", b.name, text.Dollars(&spent), usd).
			WithHint("give the total for the whole run, in US dollars")
	}
	if e.Plan.FileBudget == nil {
		e.Plan.FileBudget = new(e.Plan.Budget)
	}
	e.Plan.Budget = usd
	return nil
}

// positions gives each task's index by its id in lower case. Unlike a graph it finds a task whose id a group has taken.
func positions(p *plan.Plan) map[string]int {
	at := make(map[string]int, len(p.Tasks))
	for i := range p.Tasks {
		at[strings.ToLower(p.Tasks[i].ID)] = i
	}
	return at
}

// edit gives the run another plan. Tasks may then have other indexes, so a driver knows the steps that are under way by id.
func (b *Board) edit(o Order, now time.Time) (err error) {
	e, live := o.Edit, b.status.Live()
	if e == nil {
		if e, err = b.Draft(o); err != nil {
			return err
		}
	}
	graph, at := plan.NewGraph(e.Plan), positions(e.Plan)
	if err := b.checkEdit(o.Verb, e, graph, at); err != nil {
		return err
	}
	switch {
	case o.Verb == Replan && !live:
		if err := b.dropAdvance(); err != nil {
			return err
		}
		b.Queue.StartAnew()
	case o.Verb == Add && (!live || b.Queue.OnlyDrop):
		b.stopUnbegun()
	}

	old, states, unstored := b.plan, b.Tasks, b.changed
	b.plan, b.graph, b.replanned, b.changed = e.Plan, graph, true, nil
	b.Tasks, b.TipVerified = make([]TaskState, len(e.Plan.Tasks)), b.TipVerified && e.Plan.Verify == old.Verify
	for _, i := range unstored {
		if j, stays := at[strings.ToLower(old.Tasks[i].ID)]; stays {
			b.changed = append(b.changed, j)
		}
	}
	was, moreMoney := positions(old), old.Budget > 0 && (e.Plan.Budget == 0 || e.Plan.Budget > old.Budget)
	for j, t := range e.Plan.Tasks {
		i, known := was[strings.ToLower(t.ID)]
		if !known {
			b.set(j, TaskState{Status: plan.Pending})
			continue
		}
		b.Tasks[j] = states[i]
		correction, corrected := e.Corrected[t.ID]
		if corrected {
			b.set(j, states[i].correct(correction, now))
		}
		// On a run that has ended, the order that follows says which tasks continue.
		if s := b.Tasks[j]; live && s.Status == plan.Failed && !s.Dropping && (corrected || moreMoney && strings.HasPrefix(s.Reason, string(StepBudget)+":")) {
			b.set(j, s.Resume())
		}
	}
	clear(b.loggedOut) // the person may have logged in
	return nil
}

// checkEdit refuses what the tasks' states do not allow.
func (b *Board) checkEdit(verb Verb, e *Edit, graph *plan.Graph, at map[string]int) error {
	outdated := problem.New(Outdated, "run %s has changed meanwhile", b.name).WithHint("try again")
	live := b.status.Live()
	if e.Plan.Version != b.plan.Version+1 {
		return outdated
	}
	if verb == Replan && live && b.Queue.Rebuild != nil {
		return b.busyRebuilding()
	}
	for i, t := range b.plan.Tasks {
		s := &b.Tasks[i]
		j, stays := at[strings.ToLower(t.ID)]
		correction, corrected := e.Corrected[t.ID]
		switch busy := live && (s.Status.Active() || s.queued() && s.Status == plan.Stopped); {
		case busy && (!stays || correction == LeftOut):
			return b.busyWith(i, "remove")
		case busy && (corrected || len(without(needsOf(e.Plan, graph, j), needsOf(b.plan, b.graph, i))) > 0): // a group may have grown
			return b.busyWith(i, "change")
		case !stays && s.Attempt.Number > 0:
			return outdated
		}
	}
	if verb != Add {
		return nil
	}
	for _, t := range e.Plan.Tasks[len(b.Tasks):] {
		for _, need := range t.Needs {
			if i, ok := b.standsFor(need); ok && (b.Tasks[i].Dropping || b.Tasks[i].Status == plan.Dropped) {
				return problem.New(Needed, "task %s would need %s/%s, which is dropped", t.ID, b.name, need).WithHint("bring it back with: oarlock drop %s --undo", b.fullName(i))
			}
		}
	}
	return nil
}

func needsOf(p *plan.Plan, g *plan.Graph, task int) (ids []string) {
	for _, need := range g.Needs(task) {
		ids = append(ids, p.Tasks[need].ID)
	}
	return ids
}

func (b *Board) busyWith(task int, what string) error {
	name := b.name + "/" + b.plan.Tasks[task].ID
	where, stop := "at work", name
	if b.Tasks[task].queued() {
		where, stop = "in the merge queue", b.name
	}
	return problem.New(problem.JobRunning, "the plan would %s task %s, which is %s", what, name, where).
		WithHint("nothing has changed; leave that task as it was, wait for it, or first: oarlock stop %s", stop)
}

// stopUnbegun keeps back the tasks whose turn had not come when the run ended, so that only an added one starts.
func (b *Board) stopUnbegun() {
	for i := range b.Tasks {
		unmet := func(need int) bool { return !b.Tasks[need].Status.DoneOrSkipped() }
		if b.Tasks[i].Status.Startable() && !slices.ContainsFunc(b.graph.Needs(i), unmet) {
			b.mark(i, plan.Stopped, "")
		}
	}
}
