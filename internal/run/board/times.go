package board

import (
	"slices"
	"time"

	"oarlock/internal/plan"
)

// Doing is what a run spends a moment on.
type Doing string

const (
	DoingWork    Doing = "work"    // some task is in its setup, its agent or its command
	DoingChecks  Doing = "checks"  // none is, and a proof, a review or a verify runs
	DoingWaiting Doing = "waiting" // nothing runs
)

// Times divides a run's time by the clock on the wall.
type Times struct {
	Work    time.Duration `json:"work,omitzero"`
	Checks  time.Duration `json:"checks,omitzero"`
	Waiting time.Duration `json:"waiting,omitzero"`
	// Doing has gone on from Since, and is in none of the above yet. It is "" while the run is not live.
	Doing Doing     `json:"doing,omitzero"`
	Since time.Time `json:"since,omitzero"`
}

// At counts the time up to now.
func (t Times) At(now time.Time) Times {
	switch spent := max(now.Sub(t.Since), 0); t.Doing {
	case DoingWork:
		t.Work += spent
	case DoingChecks:
		t.Checks += spent
	case DoingWaiting:
		t.Waiting += spent
	}
	t.Since = now
	return t
}

// Clock notes what a run with that status is doing now. A driver calls it before it stores a change.
func (b *Board) Clock(status Status, now time.Time) {
	doing := DoingWaiting
	if b.Queue.Advance != nil || slices.ContainsFunc(b.Queue.Checks, func(c Check) bool { return c.WaitsFor == "" }) {
		doing = DoingChecks
	}
	for i := range b.Tasks {
		switch s := &b.Tasks[i]; {
		case !s.atWork() || s.Attempt.WaitsFor != "":
		case s.Status == plan.Running:
			doing = DoingWork
		case doing == DoingWaiting:
			doing = DoingChecks
		}
	}
	if !status.Live() {
		doing = ""
	}
	if doing != b.Times.Doing {
		b.Times, b.queueChanged = b.Times.At(now), true
		b.Times.Doing = doing
	}
}
