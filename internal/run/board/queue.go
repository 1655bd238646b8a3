package board

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"oarlock/internal/plan"
	"oarlock/internal/text"
	"oarlock/internal/value"
)

// While other tasks are at work, the queue waits a little for them, so that one verify serves many.
const (
	gatherQuiet   = time.Second
	gatherLongest = 10 * time.Second
)

// gather makes a batch of the merge queue, or says when it will.
func (b *Board) gather(now time.Time) (due time.Time) {
	var queue []int
	othersAtWork := false
	for i := range b.Tasks {
		switch s := &b.Tasks[i]; {
		case !s.Status.Active():
		case s.queued():
			queue = append(queue, i)
		default:
			othersAtWork = true
		}
	}
	if len(queue) == 0 {
		return time.Time{}
	}
	slices.SortStableFunc(queue, func(i, j int) int { return b.Tasks[i].QueuedAt.Compare(b.Tasks[j].QueuedAt) })
	due = earlier(b.Tasks[queue[0]].QueuedAt.Add(gatherLongest), b.Tasks[queue[len(queue)-1]].QueuedAt.Add(gatherQuiet))
	if b.plan.Verify != "" && othersAtWork && now.Before(due) {
		return due
	}
	batch := &Batch{Tip: b.Tip, TipVerified: b.TipVerified, Place: Place{Worktree: verifyWorktree, Slot: b.freeSlot(nil)}}
	for _, i := range queue {
		t, a := &b.plan.Tasks[i], &b.Tasks[i].Attempt
		batch.Entries = append(batch.Entries, Entry{Task: t.ID, Base: a.Base, Seal: string(a.Seal), Message: CommitMessage(t, a.Agent)})
	}
	b.Batch = batch
	return time.Time{}
}

// Merged takes the outcome of Steps.Merge.
func (b *Board) Merged(m Merged, now time.Time) {
	b.Batch, b.Tip, b.TipVerified, b.Stopping = nil, m.Tip, m.TipVerified, b.Stopping || m.Cancelled
	for _, c := range m.Passed {
		i, _ := b.graph.Index(c.Task)
		s := b.Tasks[i].withJob(m.PassedBy).Done(c.Commit, now)
		s.Attempt.TeardownFailure = cmp.Or(s.Attempt.TeardownFailure, m.TeardownFailure)
		b.set(i, s)
	}
	for _, back := range m.SentBack {
		i, _ := b.graph.Index(back.Task)
		b.set(i, b.Tasks[i].withJob(back.By).Reject(&b.plan.Tasks[i], back.Failure, now))
	}
	b.HaltFor(m.Halt)
}

// CommitMessage has only the plan's words. An agent's report could close issues or forge a trailer.
func CommitMessage(t *plan.Task, author value.Text) string {
	message := strings.TrimSpace(t.Message)
	if message == "" {
		what := strings.TrimSpace(cmp.Or(t.Prompt, t.Run))
		first, _, _ := strings.Cut(what, "\n")
		subject := t.ID + ": " + first
		message = text.Line(subject, 72)
		if message != subject || first != what {
			message += "\n\n" + text.Clean(text.Cap(what, 2000))
		}
	}
	message += "\n\nOarlock-Task: " + t.ID
	for agent := t.Agent; agent != nil; agent = agent.Fallback {
		if agent.Name == string(author) {
			return message + "\nOarlock-Agent: " + describeAgent(agent)
		}
	}
	return message
}

func describeAgent(a *plan.Agent) string {
	what := strings.TrimSpace(string(a.Kind) + " " + a.Model)
	if a.Name == string(a.Kind) {
		return what
	}
	return fmt.Sprintf("%s (%s)", a.Name, what)
}
