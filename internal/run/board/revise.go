package board

import (
	"cmp"
	"time"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/value"
)

// Revision is more work on a task that was done. It becomes one more commit of the task's, and until then the earlier ones stand.
type Revision struct {
	Prompt string `json:"prompt"`
	Before Work   `json:"before"` // of the version that stands
}

// revise begins an attempt that starts from the run's tip, in the conversation of the last.
func (s TaskState) revise(prompt string, now time.Time) TaskState {
	before := s.Attempt.Work
	s.Forgiven = s.Attempt.Number
	s = s.nextAttempt(now)
	s.Attempt.Work = before.ForRevision()
	s.Revision, s.Feedback, s.Hint = &Revision{Prompt: prompt, Before: before}, nil, ""
	s.Status, s.EndTime = plan.Pending, value.Time{}
	return s
}

// ForRevision is what a revision takes over from the work before it: no change, since the run's tip has that.
func (w Work) ForRevision() Work {
	return Work{Agent: w.Agent, Conversation: w.Conversation, Report: w.Report, Omitted: w.Omitted, Doubts: w.Doubts, Theirs: w.Theirs}
}

// reviseFrom is revise with the person's edits to start from, if the order has any. For a recheck they are all of it.
func (s TaskState) reviseFrom(o Order, now time.Time) TaskState {
	s = s.revise(cmp.Or(o.Prompt, "Keep the edits that I have made by hand, and make them pass."), now)
	if o.Work != nil {
		s.Attempt.Work = *o.Work
	}
	if o.Verb == Recheck {
		s.Attempt.Cause, s.Attempt.Edited = ByHand, o.Edited
		s.Attempt.Message = cmp.Or(s.Attempt.Message, "Revise "+o.Task+" by hand")
	}
	return s
}

// giveUpRevision makes the task done again, as the version that stands. The revision's work stays under its refs.
func (s TaskState) giveUpRevision(now time.Time) TaskState {
	conversation := s.Attempt.Conversation
	s = s.Restart(now).startOver()
	s.Attempt.Work = s.Revision.Before
	s.Attempt.Conversation = cmp.Or(conversation, s.Attempt.Conversation)
	return s.Done("", now)
}

// Override is what the person has changed of a task's agent since the plan was given.
type Override struct {
	Allow plan.Allow `json:"allow,omitzero"`
	Model string     `json:"model,omitzero"`
}

// On gives the task with its agent so changed. A fallback keeps its model, which is another CLI's.
func (o Override) On(t plan.Task) plan.Task {
	if o == (Override{}) || t.Agent == nil {
		return t
	}
	agent := *t.Agent
	agent.Allow, agent.Model = cmp.Or(o.Allow, agent.Allow), cmp.Or(o.Model, agent.Model)
	if agent.Fallback != nil {
		agent.Fallback = new(*agent.Fallback)
		agent.Fallback.Allow = cmp.Or(o.Allow, agent.Fallback.Allow)
	}
	t.Agent = &agent
	return t
}

func (o Override) then(later Override) Override {
	return Override{cmp.Or(later.Allow, o.Allow), cmp.Or(later.Model, o.Model)}
}

// Planned is a task of the plan, with what the person has changed of its agent.
func (b *Board) Planned(task int) *plan.Task {
	if o := b.Tasks[task].Override; o != (Override{}) {
		return new(o.On(b.plan.Tasks[task]))
	}
	return &b.plan.Tasks[task]
}

// NewBase is a later commit for a run to start from, with what each task has to bring there.
type NewBase struct {
	Commit string
	From   string // the tip that the rest was worked out from
	// Changes has the tasks of which that commit lacks something, by id.
	Changes map[string]Unlanded
	// Refusal is why the work has not landed there, if that is known.
	Refusal *Failure
}

// Unlanded is a task's commits as one change, but for the first so many, which have landed.
type Unlanded struct {
	Base, Seal string
	Landed     int
	Message    string // of them all, if there are several
	// Answers and Theirs are as in Work, for a round.
	Answers string
	Theirs  map[string]string
}

// rebase starts the branch anew, and sends each task's work through the merge queue again. So the queue finds the tasks
// at fault, and gives each back to its agent. A task that the order names, or the run's only one, goes straight there.
func (b *Board) rebase(o Order, now time.Time) (err error) {
	named := -1
	if o.Task != "" {
		if named, err = b.Find(o.Task); err != nil {
			return err
		}
	} else if len(b.Tasks) == 1 {
		named = 0
	}
	for i := range b.Tasks {
		switch s, name := &b.Tasks[i], b.name+"/"+b.plan.Tasks[i].ID; {
		case s.Revision != nil && s.Status != plan.Dropped:
			return problem.New(problem.Usage, "task %s is in the middle of a revision", name).
				WithHint("finish that with: oarlock resume %[1]s, or give it up with: oarlock resume %[1]s --skip", name)
		case i == named && o.Prompt != "":
			if err := s.refuse(Order{Verb: Hint}, &b.plan.Tasks[i], name); err != nil {
				return err
			}
		}
	}
	if err := b.dropAdvance(); err != nil {
		return err
	}
	b.Tip, b.TipVerified = o.Onto.Commit, false
	b.Queue.StartAnew()
	for i, s := range b.Tasks {
		t := &b.plan.Tasks[i]
		change, moves := o.Onto.Changes[t.ID]
		if moves {
			s = s.requeue(change)
		}
		if i == named || named < 0 && !s.Status.DoneOrSkipped() {
			s.Override = s.Override.then(o.Override)
		}
		switch {
		case i != named || t.Agent == nil || o.Prompt == "" && (!moves || o.Onto.Refusal == nil):
		case s.Status == plan.Done:
			s = s.revise(o.Prompt, now)
		default:
			s = s.Restart(now)
			s.Hint, s.Attempt.Failure = o.Prompt, cmp.Or(o.Onto.Refusal, s.Attempt.Failure)
		}
		b.set(i, s)
	}
	return nil
}

func (s TaskState) requeue(change Unlanded) TaskState {
	s.setCommits(s.commits()[:change.Landed])
	s.Attempt.Base, s.Attempt.Seal, s.Attempt.Cause = change.Base, value.Text(change.Seal), OnRequest
	s.Attempt.Message, s.Attempt.Answers = cmp.Or(change.Message, s.Attempt.Message), change.Answers
	if change.Theirs != nil {
		s.Attempt.Theirs = change.Theirs
	}
	s.Status, s.Requeued, s.Forgiven = plan.Pending, s.EndTime.Time, s.Attempt.Number
	s.Attempt.StartTime, s.Attempt.EndTime, s.EndTime = cmp.Or(s.Attempt.StartTime, s.StartTime), value.Time{}, value.Time{}
	return s
}

// admitRequeued puts such tasks in the queue once what they need is on the branch, in the order that they had there.
func (b *Board) admitRequeued() {
	for i := range b.Tasks {
		s := &b.Tasks[i]
		if s.Requeued.IsZero() || !s.Status.Startable() || s.Dropping || b.Queue.OnlyDrop {
			continue
		}
		ready := true
		for _, need := range b.graph.Needs(i) {
			ready = ready && b.Tasks[need].Status.DoneOrSkipped()
		}
		if ready {
			s.Status, s.Reason, s.QueuedAt = plan.Checking, "", s.Requeued
			b.set(i, *s)
		}
	}
}
