package board

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"

	"oarlock/internal/plan"
)

// replan takes a corrected plan. A task that it lacks stays in the run if it has done any work.
func (b *Board) replan(corrected *plan.Plan, now time.Time) error {
	corrected, err := corrected.Only(b.plan.Selected)
	if err != nil {
		return fmt.Errorf("run %s was started with --only: %w", b.name, err)
	}
	if err := b.dropAdvance(); err != nil {
		return err
	}
	b.Queue.StartAnew()
	old, oldStates, oldGraph := b.plan, b.Tasks, b.graph
	p := *corrected
	p.Name, p.Base, p.After, p.Path, p.Tasks = old.Name, old.Base, old.After, cmp.Or(p.Path, old.Path), nil
	if old.FileBudget != nil && *old.FileBudget == p.Budget {
		p.Budget, p.FileBudget = old.Budget, old.FileBudget
	}
	var states []TaskState
	taken := make([]bool, len(old.Tasks))
	for _, t := range corrected.Tasks {
		s := TaskState{Status: plan.Pending}
		if i, ok := oldGraph.Index(t.ID); ok {
			t.ID, taken[i] = old.Tasks[i].ID, true
			s = oldStates[i].correct(&old.Tasks[i], &t, now)
		}
		p.Tasks, states = append(p.Tasks, t), append(states, s)
	}
	for i, t := range old.Tasks {
		switch s := oldStates[i]; {
		case taken[i] || s.Attempt.Number == 0:
		default:
			if s.Status != plan.Done && s.Status != plan.Dropped {
				s = s.Skip(now)
			}
			t.Needs, t.Group = nil, ""
			p.Tasks, states = append(p.Tasks, t), append(states, s)
		}
	}
	b.Tasks, b.TipVerified = states, b.TipVerified && p.Verify == old.Verify
	b.plan, b.graph, b.replanned, b.changed = &p, plan.NewGraph(&p), true, nil
	for i, s := range states {
		b.set(i, s)
	}
	return nil
}

// correct takes a task's corrected definition. Only what the correction touches is done again.
func (s TaskState) correct(old, corrected *plan.Task, now time.Time) TaskState {
	if s.Status.DoneOrSkipped() || s.Attempt.Number == 0 {
		return s
	}
	same := reflect.DeepEqual
	switch {
	case strings.TrimSpace(old.Run) != strings.TrimSpace(corrected.Run):
		// Another command must not inherit what the wrong one wrote.
		s = s.Restart(now).startOver()
	case old.Prompt != corrected.Prompt || !same(old.Agent, corrected.Agent) || !same(old.Writes, corrected.Writes) || old.Proof != corrected.Proof:
		// The agent's conversation has the old rules.
		s = s.Restart(now)
		s.Attempt.Conversation = ""
		if !same(old.Agent, corrected.Agent) {
			s.Override = Override{}
		}
	case !same(old.Review, corrected.Review) && s.queued():
		s.QueuedAt = time.Time{}
	}
	return s
}
