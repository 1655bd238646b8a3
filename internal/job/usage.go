package job

import (
	"cmp"

	"slices"

	"oarlock/internal/adapter"
	"oarlock/internal/cost"
	"oarlock/internal/fleet"
	"oarlock/internal/store"
)

// reported is the latest report of a conversation, up to the end of these launches of the job.
// A launch that failed before it reached the model reports zero, which says nothing of the ones before.
func (j *Job) reported(launches []Launch, conversation string) adapter.Usage {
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

// noteProgress takes what the stream has shown into the latest launch.
func (j *Job) noteProgress(p adapter.Progress) {
	l, earlier := j.current(), j.History[:len(j.History)-1]
	if p.ConversationID != "" {
		l.ConversationID, j.ConversationID = p.ConversationID, p.ConversationID
	}
	if p.CostUSD == nil && p.Tokens == nil {
		return
	}
	l.Reported = adapter.Usage{CostUSD: p.CostUSD, Tokens: p.Tokens}
	l.Own = l.Reported
	if p.Cumulative {
		l.Own = l.Reported.Since(j.reported(earlier, l.ConversationID))
	}
}

// countCost puts a price on the latest launch's tokens if need be, and counts it toward dailyBudget.
func (j *Job) countCost(tx *store.Tx) error {
	l := j.current()
	// A CLI that knows no price for a model reports 0.
	if cost.OrZero(l.Own.CostUSD) == 0 && l.Own.Tokens != nil {
		l.Own.CostUSD = cmp.Or(fleet.ReadLimits().Cost(j.Spec.Agent.Kind, j.use().Model, *l.Own.Tokens), l.Own.CostUSD)
	}
	if cost.OrZero(l.Own.CostUSD) == 0 {
		return nil
	}
	return fleet.Spend(tx, l.ID, *l.Own.CostUSD)
}

func (j *Job) current() *Launch { return &j.History[len(j.History)-1] }

// Report is the final text of the latest launch that had one.
func (j *Job) Report() string {
	for _, l := range slices.Backward(j.History) {
		if l.Text != "" {
			return l.Text
		}
	}
	return ""
}
