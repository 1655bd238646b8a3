// Package notify tells the person, once, that something needs them or that a run has ended.
//
// Whoever commits such an event starts a detached process and continues, so a slow notifier delays no hook.
package notify

import (
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"oarlock/internal/agent"
	"oarlock/internal/backend"
	"oarlock/internal/config"
	"oarlock/internal/follow"
	"oarlock/internal/job"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/mail"
	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
)

// Command is the hidden command that calls Deliver with an event's id.
const Command = "notify"

// Observe is for store.AfterCommit. A notification that cannot be started is dropped: status still has the need.
func Observe(s *store.Store, events []store.Event) {
	for _, e := range events {
		if !notable(e) {
			continue
		}
		if settings, _ := config.Load(); meansOf(settings) == nil { // doctor reports broken settings
			return
		}
		if (e.Type == job.EventEnded || e.Type == job.EventUnwatched) && !jobMayNeed(s, e) {
			continue
		}
		_ = backend.BackgroundOarlock(s.Home, Command, strconv.FormatInt(e.ID, 10))
	}
}

// jobMayNeed spares most jobs a process, since they succeed or are a plan's steps. At a step's end it reads the
// run: if its controller has died, this shim may be the last process that can notice.
func jobMayNeed(s *store.Store, e store.Event) bool {
	owner, _ := store.ReadColumn[string](s, "SELECT run FROM jobs WHERE uuid = ? AND run <> ''", e.UUID)
	if len(owner) > 0 {
		_, _ = run.Peek(s, owner[0]) // a worker has no record of the run
		return false
	}
	return e.Type == job.EventUnwatched || supervisor.IsUnseen(s, string(e.UUID))
}

// notable reports whether a need may have come of the event.
func notable(e store.Event) bool {
	switch e.Type {
	case agent.EventNeedsInput, agent.EventBlocked, job.EventEnded, job.EventUnwatched, run.Ended, run.FoundDead, store.ResourceReleaseFailed, follow.EventEnded:
		return true
	case agent.EventDoing:
		return gjson.GetBytes(e.Data, "lifecycle").Str == string(agent.Blocked)
	case run.TaskChanged:
		return gjson.GetBytes(e.Data, "status").Str == string(plan.Failed) || gjson.GetBytes(e.Data, "step").Str == string(board.StepPick)
	case mail.EventAsked, mail.EventSent:
		return slices.ContainsFunc(gjson.GetBytes(e.Data, "to").Array(), func(to gjson.Result) bool { return to.Str == agent.You })
	}
	return false
}
