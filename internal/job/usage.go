package job

import (
	"slices"

	"oarlock/internal/adapter"
	"oarlock/internal/cost"
)

// Reported is the latest report of a conversation, up to the end of these launches of the job.
// A launch that failed before it reached the model reports zero, which says nothing of the ones before.
func (j *Job) Reported(launches []Launch, conversation string) adapter.Usage {
	var last adapter.Usage
	if conversation == j.Spec.Agent.Conversation {
		last = j.Inherited
	}
	for _, l := range launches {
		if l.ConversationID != conversation {
			continue
		}
		if cost.OrZero(l.Reported.CostUSD) > 0 {
			last.CostUSD = l.Reported.CostUSD
		}
		if t := l.Reported.Tokens; t != nil && *t != (adapter.Tokens{}) {
			last.Tokens = t
		}
	}
	return last
}

// NoteProgress takes what the stream has shown into the latest launch.
func (j *Job) NoteProgress(p adapter.Progress) {
	l, earlier := j.Current(), j.History[:len(j.History)-1]
	if p.ConversationID != "" {
		l.ConversationID, j.ConversationID = p.ConversationID, p.ConversationID
	}
	if p.CostUSD == nil && p.Tokens == nil {
		return
	}
	l.Reported = adapter.Usage{CostUSD: p.CostUSD, Tokens: p.Tokens}
	l.Own = l.Reported
	if p.Cumulative {
		l.Own = l.Reported.Since(j.Reported(earlier, l.ConversationID))
	}
}

// Report is the final text of the latest launch that had one.
func (j *Job) Report() string {
	for _, l := range slices.Backward(j.History) {
		if l.Text != "" {
			return l.Text
		}
	}
	return ""
}
