package board

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
)

// Correction is what a corrected plan changes of a task. Only what that touches is done again.
type Correction string

const (
	OtherCommand Correction = "command"
	OtherAgent   Correction = "agent"
	OtherRules   Correction = "rules" // its prompt, writes or proof
	OtherReview  Correction = "review"
	OtherDetail  Correction = "detail"
	LeftOut      Correction = "left-out" // it stays in the run, since it has begun
)

// draftReplan takes a corrected plan. A task that it lacks stays in the run if it was added, or has done any work.
func (b *Board) draftReplan(e *Edit, corrected *plan.Plan) error {
	old, was := b.plan, positions(b.plan)
	if keys := old.Unlike(&corrected.Settings); len(keys) > 0 && b.status.Live() {
		return problem.New(problem.LockBusy, "the plan would change %s, which a live run keeps as it is", strings.Join(keys, ", ")).
			WithHint("nothing has changed; leave that as it was, or first: oarlock stop %s", b.name)
	}
	selected := old.Selected
	for _, t := range corrected.Tasks {
		if i, ok := was[strings.ToLower(t.ID)]; ok && old.Tasks[i].Added && old.Selected != nil {
			selected = append(slices.Clip(selected), t.ID)
		}
	}
	corrected, err := corrected.Only(selected)
	if err != nil {
		return fmt.Errorf("run %s was started with --only: %w", b.name, err)
	}
	p := *corrected
	p.Name, p.Base, p.After, p.Path, p.Tasks = old.Name, old.Base, old.After, cmp.Or(p.Path, old.Path), nil
	if old.FileBudget != nil && *old.FileBudget == p.Budget {
		p.Budget, p.FileBudget = old.Budget, old.FileBudget
	}
	e.Plan, e.Corrected = &p, map[string]Correction{}
	taken := make([]bool, len(old.Tasks))
	for _, t := range corrected.Tasks {
		if i, ok := was[strings.ToLower(t.ID)]; ok {
			t.ID, taken[i] = old.Tasks[i].ID, true
			if c := correctionOf(old.Tasks[i], t); c != "" {
				e.Corrected[t.ID] = c
			}
		}
		p.Tasks = append(p.Tasks, t)
	}
	inFile := plan.NewGraph(corrected)
	for i, t := range old.Tasks {
		switch {
		case taken[i]:
			continue
		case t.Added && (inFile.Has(t.ID) || inFile.Has(t.Group) || inFile.Has(t.Try.Of)):
			return problem.New(problem.NameTaken, "the plan takes the id of task %s/%s, which was added to the run", b.name, t.ID).WithHint("choose another id")
		case t.Added:
			t.Needs = b.needsWithout(inFile, t.Needs)
		case b.Tasks[i].Attempt.Number == 0:
			continue
		default:
			t.Needs, t.Group, e.Corrected[t.ID] = nil, "", LeftOut
		}
		p.Tasks = append(p.Tasks, t)
	}
	return nil
}

// needsWithout writes out each group that the file no longer has, since its tasks may stay.
func (b *Board) needsWithout(inFile *plan.Graph, needs []string) (ids []string) {
	for _, need := range needs {
		before := len(ids)
		for _, t := range b.plan.Tasks {
			if strings.EqualFold(t.Group, need) && !t.Added && !inFile.Has(need) {
				ids = append(ids, t.ID)
			}
		}
		if len(ids) == before {
			ids = append(ids, need)
		}
	}
	return ids
}

// DoneBefore lists the tasks that are done, and that a corrected plan asks for other work.
func (b *Board) DoneBefore(corrected *plan.Plan) (ids []string) {
	for _, t := range corrected.Tasks {
		if i, ok := b.graph.Index(t.ID); ok && b.Tasks[i].Status == plan.Done {
			if c := correctionOf(b.plan.Tasks[i], t); c == OtherCommand || c == OtherRules {
				ids = append(ids, t.ID)
			}
		}
	}
	return ids
}

// correctionOf is "" for a task that is as it was.
func correctionOf(old, corrected plan.Task) Correction {
	same := reflect.DeepEqual
	old.Run, corrected.Run = strings.TrimSpace(old.Run), strings.TrimSpace(corrected.Run)
	old.Added, old.PromptMessage = corrected.Added, corrected.PromptMessage
	switch {
	case old.Run != corrected.Run:
		return OtherCommand
	case !same(old.Agent, corrected.Agent):
		return OtherAgent
	case old.Prompt != corrected.Prompt || !same(old.Writes, corrected.Writes) || old.Proof != corrected.Proof:
		return OtherRules
	case !same(old.Review, corrected.Review):
		return OtherReview
	case !same(old, corrected):
		return OtherDetail
	}
	return ""
}

func (s TaskState) correct(c Correction, now time.Time) TaskState {
	if s.Status.DoneOrSkipped() || s.Attempt.Number == 0 {
		return s
	}
	switch c {
	case LeftOut:
		s = s.Skip(now)
	case OtherCommand:
		// Another command must not inherit what the wrong one wrote.
		s = s.Restart(now).startOver()
	case OtherAgent, OtherRules:
		// The agent's conversation has the old rules.
		s = s.Restart(now)
		s.Attempt.Conversation = ""
		if c == OtherAgent {
			s.Override = Override{}
		}
	case OtherReview:
		if s.QueuedAt = (time.Time{}); s.Status == plan.Passed {
			s = s.Stop(now).Resume()
		}
	}
	return s
}
