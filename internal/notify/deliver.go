package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"oarlock/internal/agent"
	"oarlock/internal/config"
	"oarlock/internal/follow"
	"oarlock/internal/job"
	"oarlock/internal/mail"
	"oarlock/internal/overview"
	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Notice is what a notify command reads: the event, and what it means for the person.
type Notice struct {
	store.Event
	Title string         `json:"title"`
	Text  string         `json:"text"`
	Need  *overview.Need `json:"need"` // null for a run that ended needing nothing
}

// Deliver notifies of what one event has brought about, unless that is over or has been told.
func Deliver(ctx context.Context, s *store.Store, id int64) error {
	settings, _ := config.Load()
	send := meansOf(settings)
	events, err := store.Get(s, func(tx *store.Tx) ([]store.Event, error) {
		return tx.Events(store.EventFilter{After: id - 1, Limit: 1})
	})
	if send == nil || len(events) == 0 {
		return err
	}
	e := events[0]
	o, err := overview.Gather(ctx, s, new(string(e.Repo)))
	if err != nil {
		return err
	}
	notice, keys, err := compose(s, o, e)
	if len(keys) == 0 || err != nil {
		return err
	}
	about := store.Subject{UUID: string(e.UUID), Name: string(e.Name), Repo: string(e.Repo)}
	if first, err := markTold(s, about, keys); !first || err != nil {
		return err
	}
	if err := send(ctx, notice); err != nil {
		return errors.Join(err, store.LogFault(s.Home, Command, err.Error()))
	}
	return nil
}

// compose finds the need that the event gave rise to. The keys name all that the notice tells of, that need first.
func compose(s *store.Store, o *overview.Overview, e store.Event) (n Notice, keys []string, err error) {
	n.Event = e
	if i := slices.IndexFunc(o.NeedsYou, func(need overview.Need) bool { return causes(e, need) }); i >= 0 {
		n.Need, keys = &o.NeedsYou[i], []string{o.NeedsYou[i].Key()}
		n.Title, n.Text = fmt.Sprintf("%s: %s", e.Name, n.Need.Kind), n.Need.Text
	}
	// The end of a followed run is only a step on the way to a merge.
	followed := slices.ContainsFunc(o.PullRequests, func(p overview.PullRequest) bool { return p.UUID == string(e.UUID) && p.Follower != "" })
	if e.Type != run.Ended && e.Type != run.TaskChanged || e.Type == run.Ended && followed {
		return n, keys, nil
	}
	r, err := run.Get(s, string(e.UUID))
	if err != nil {
		return n, nil, err
	}
	if e.Type == run.TaskChanged {
		// When no other task is at work, the run's end is about to say it all.
		if !r.Status.Live() || r.Count(plan.Running, plan.Checking, plan.Waiting, plan.Pending) == 0 {
			return n, nil, nil
		}
		return n, keys, nil
	}
	n.Title = fmt.Sprintf("run %s %s", e.Name, gjson.GetBytes(e.Data, "status").Str)
	if n.Need == nil {
		n.Text = fmt.Sprintf("%d of %s done", r.Count(plan.Done), text.Count(len(r.WithoutLosers()), "task"))
	}
	return n, append([]string{fmt.Sprint("ended-", e.ID)}, keys...), nil
}

// causes reports whether the need is of the event's subject, and of a kind that such an event brings.
func causes(e store.Event, need overview.Need) bool {
	if need.UUID != string(e.UUID) {
		return false
	}
	switch e.Type {
	case agent.EventNeedsInput:
		return need.Kind == overview.Permission
	case agent.EventDoing:
		return need.Kind == overview.Blocked
	case agent.EventBlocked:
		return need.Kind == overview.IdleHolder
	case mail.EventAsked, mail.EventSent:
		return need.MessageID != nil && *need.MessageID == gjson.GetBytes(e.Data, "id").Int()
	case job.EventUnwatched, run.FoundDead:
		return need.Kind == overview.Interrupted
	case run.TaskChanged:
		return need.Kind != overview.Cleanup && (need.Kind == overview.Pick) == (gjson.GetBytes(e.Data, "step").Str == string(board.StepPick))
	case follow.EventEnded:
		return need.Kind == overview.PullRequestStuck || need.Kind == overview.ReadyToMerge || need.Kind == overview.LandRefused
	case store.ResourceReleaseFailed:
		return need.Kind == overview.Cleanup
	}
	return need.Kind != overview.Cleanup
}

// markTold records the keys, and reports whether the first is new.
func markTold(s *store.Store, about store.Subject, keys []string) (first bool, err error) {
	err = s.Write(func(tx *store.Tx) error {
		earlier, err := tx.Events(store.EventFilter{UUIDs: []string{about.UUID}, Types: []string{string(overview.EventNotified)}})
		first = err == nil && !slices.ContainsFunc(earlier, func(e store.Event) bool {
			return slices.ContainsFunc(gjson.GetBytes(e.Data, "keys").Array(), func(told gjson.Result) bool { return told.Str == keys[0] })
		})
		if !first {
			return err
		}
		return tx.Emit(overview.EventNotified, about, store.Data{"keys": keys})
	})
	return first, err
}
