package job

import (
	"oarlock/internal/adapter"
	"oarlock/internal/cost"
)

func (u Usage) plus(v Usage) Usage {
	u.CostUSD = cost.Sum(u.CostUSD, v.CostUSD)
	if v.Tokens != nil {
		sum := *v.Tokens
		if u.Tokens != nil {
			sum.Input, sum.Output = sum.Input+u.Tokens.Input, sum.Output+u.Tokens.Output
		}
		u.Tokens = &sum
	}
	return u
}

// since takes an earlier report of the same conversation out of a cumulative one.
// A report that has gone down counts from zero: the CLI forgot a launch that was killed.
func (u Usage) since(earlier Usage) Usage {
	if u.CostUSD != nil && *u.CostUSD >= cost.OrZero(earlier.CostUSD) {
		u.CostUSD = new(cost.Round(*u.CostUSD - cost.OrZero(earlier.CostUSD)))
	}
	if now, then := u.Tokens, earlier.Tokens; now != nil && then != nil && now.Input >= then.Input && now.Output >= then.Output {
		u.Tokens = &adapter.Tokens{Input: now.Input - then.Input, Output: now.Output - then.Output}
	}
	return u
}

// reported is the latest report of a conversation, up to the end of these launches of the job.
// A launch that failed before it reached the model reports zero, which says nothing of the ones before.
func (j *Job) reported(launches []Launch, conversation string) Usage {
	var last Usage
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
	l.Reported = Usage{CostUSD: p.CostUSD, Tokens: p.Tokens}
	l.Own = l.Reported
	if p.Cumulative {
		l.Own = l.Reported.since(j.reported(earlier, l.ConversationID))
	}
}

func (j *Job) current() *Launch { return &j.History[len(j.History)-1] }
