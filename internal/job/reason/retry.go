package reason

import (
	"math/rand/v2"
	"time"

	"oarlock/internal/adapter"
)

const (
	// healthyLaunch is how long a launch must run for the failures before it to be forgotten.
	healthyLaunch = 5 * time.Minute

	firstBackOff = 3 * time.Second // each is three times the last
	maxBackOffs  = 4
	maxLimits    = 100
	// maxReminders is how often an agent is told of work that it left unfinished.
	maxReminders = 3
)

// Retries counts an agent's launches in a row that failed in each way.
type Retries struct {
	limits, backOffs int
	auth, restart    bool
	reminders        int // since the start or the resume: a long launch proves nothing here
}

// Retry is the decision to launch again. A usage limit may add to the pause.
type Retry struct {
	Pause time.Duration
	Force bool // it stands in for a launch that was let past a usage limit
}

// Ran forgets the failures before a launch that took long enough.
func (r *Retries) Ran(took time.Duration) {
	if took > healthyLaunch {
		*r = Retries{reminders: r.reminders}
	}
}

// After decides whether a launch that failed is followed by another. mayRestart says that a conversation which
// is gone may begin anew, and mayWait that the job waits out limits and overloads.
func (r *Retries) After(e Ending, mayRestart, mayWait bool) *Retry {
	switch {
	case e.Class == adapter.NoConversation && mayRestart && !r.restart:
		r.restart = true // the CLI ended before it had saved anything
		return &Retry{Force: true}
	case e.Reason == Unfinished && r.reminders < maxReminders:
		r.reminders++
		return &Retry{}
	case e.TryOnce && !r.auth:
		r.auth = true
		return &Retry{Pause: firstBackOff}
	case !mayWait:
		return nil
	case e.Reason == UsageLimit && r.limits < maxLimits:
		r.limits++
		return &Retry{}
	case e.Reason == Overloaded && r.backOffs < maxBackOffs:
		pause := firstBackOff
		for range r.backOffs {
			pause *= 3
		}
		r.backOffs++
		return &Retry{Pause: pause + rand.N(pause/4)}
	}
	return nil
}
