// Package gc removes what finished work has left behind, and never the work itself.
//
// A collection gathers facts, selects with a pure function, and then takes each candidate under its own lock,
// after checking it again. Each step can be repeated, so a collection may be killed at any instant.
package gc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"oarlock/internal/agent"
	"oarlock/internal/job"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

const (
	EventRemoved store.EventType = "gc.removed"
	EventPruned  store.EventType = "gc.pruned" // old events and messages
	EventKept    store.EventType = "gc.kept"
	EventUnkept  store.EventType = "gc.unkept"
	EventPurged  store.EventType = "gc.purged"
)

// Options say what a collection is to reach.
type Options struct {
	MinFree   text.Size
	OlderThan time.Duration
	DryRun    bool
	Auto      bool // nobody has asked for it, so it takes only what is spare
}

// Report is what a collection did, or in a dry run would do.
type Report struct {
	DryRun  bool      `json:"dryRun"`
	Removed []Removal `json:"removed"`
	Kept    []Left    `json:"kept"`
	// Events and Messages count the old ones that were removed.
	Events   int `json:"events"`
	Messages int `json:"messages"`
	// Free is the space that is free afterwards; in a dry run, an estimate.
	Free              int64            `json:"freeBytes"`
	CleanupIncomplete bool             `json:"cleanupIncomplete"`
	Unreleased        []store.Resource `json:"unreleased"`
}

// Failed reports that something which was due is still there because of a fault.
func (r Report) Failed() bool {
	return !r.DryRun && (r.CleanupIncomplete || slices.ContainsFunc(r.Kept, func(left Left) bool { return left.Reason == ReleaseFailed }))
}

// Removal is one thing that has gone.
type Removal struct {
	Name   string     `json:"name"`
	Type   Type       `json:"type"`
	UUID   store.Text `json:"uuid"`
	Bytes  int64      `json:"bytes"`
	Reason Reason     `json:"reason"`
	// RecordKept says that only its logs, worktrees and containers have gone, so that show, land and resume still work.
	RecordKept bool `json:"recordKept"`
}

// Left is one thing that stays.
type Left struct {
	Name   string     `json:"name"`
	Type   Type       `json:"type"`
	UUID   store.Text `json:"uuid"`
	Reason Reason     `json:"reason"`
	Detail store.Text `json:"detail"`
}

// stays is the error with which a candidate turns out to be none.
type stays struct {
	reason Reason
	detail string
}

func (s stays) Error() string { return cmp.Or(s.detail, string(s.reason)) }

func stay(reason Reason, format string, args ...any) error {
	return stays{reason, fmt.Sprintf(format, args...)}
}

// collector is one collection.
type collector struct {
	ctx    context.Context
	store  *store.Store
	jobs   *supervisor.Jobs
	policy Policy
	dry    bool
	facts
	report Report
	// dueRefs are on record as resources, and are released together at the end.
	dueRefs []store.Resource
}

func lockPath(s *store.Store) string { return s.Path("gc.lock") }

// collecting runs collect as the only collection. The caller may hold a job's or a run's lock, so collect waits for none of those.
func collecting(ctx context.Context, s *store.Store, opts Options, collect func(*collector) error) (Report, error) {
	s = s.ForCollecting()
	c := &collector{ctx: ctx, store: s, jobs: supervisor.New(s), dry: opts.DryRun}
	c.policy = Policy{MinFree: opts.MinFree, Before: time.Now().Add(-opts.OlderThan), Auto: opts.Auto}
	c.report = Report{DryRun: opts.DryRun, Removed: []Removal{}, Kept: []Left{}}
	if !c.dry {
		lock, err := proc.WaitLock(ctx, lockPath(s))
		if err != nil {
			return c.report, err
		}
		defer lock.Unlock()
	}
	if err := c.gather(); err != nil {
		return c.report, err
	}
	err := collect(c)
	if !c.dry {
		c.releaseRefs()
		s.FillReserve()
	}
	// An owner is looked at for each release that is tried again, and then once more.
	told := map[Left]bool{}
	c.report.Kept = slices.DeleteFunc(c.report.Kept, func(left Left) (again bool) {
		again, told[left] = told[left], true
		return again
	})
	unreleased, failure := store.Get(s, (*store.Tx).Unreleased)
	c.report.Unreleased, c.report.CleanupIncomplete, c.report.Free = unreleased, len(unreleased) > 0, int64(c.free())
	return c.report, errors.Join(err, failure)
}

// Collect runs one collection, over every repository.
func Collect(ctx context.Context, s *store.Store, opts Options) (Report, error) {
	noticeDeaths(ctx, s)
	return collecting(ctx, s, opts, (*collector).collect)
}

// noticeDeaths records the end of what has died unseen, as any read does. Whatever it cannot record counts as alive.
func noticeDeaths(ctx context.Context, s *store.Store) {
	s = s.ForCollecting()
	_, _ = supervisor.New(s).List(ctx, job.Filter{Live: true})
	_ = agent.Reap(s, nil)
}

func (c *collector) collect() error {
	if !c.dry {
		for _, owner := range c.unfinishedOwners() {
			_ = c.retry(owner) // a failure stays on record
		}
	}
	items, err := c.items()
	if err != nil {
		return err
	}
	candidates, kept := Select(items, c.policy)
	for _, item := range candidates {
		if err := context.Cause(c.ctx); err != nil {
			return err
		}
		if why := c.policy.Due(item, c.free()); why == "" {
			c.report.Kept = append(c.report.Kept, item.left(EnoughFree, ""))
		} else {
			c.note(item, c.take(item, why))
		}
	}
	c.report.Kept = append(c.report.Kept, kept...)
	c.releaseRefs()
	return errors.Join(c.collectCopies(), c.prune(), c.sweep())
}

func (c *collector) take(item Item, why Reason) error {
	switch item.Type {
	case Job, Run:
		return c.takeWork(item, why)
	case Agent:
		return c.takeAgent(item, why)
	default:
		return c.takeBackup(item, why)
	}
}

// note reports why a candidate has stayed. One that cannot go keeps no other from going.
func (c *collector) note(item Item, err error) {
	why, refused := errors.AsType[stays](err)
	switch {
	case err == nil || problem.Is(err, problem.UnknownName):
		return
	case refused:
	case errors.Is(err, proc.ErrLocked) || problem.Is(err, problem.LockBusy):
		why = stays{InUse, "another command has it"}
	default:
		why = stays{ReleaseFailed, err.Error()}
	}
	c.report.Kept = append(c.report.Kept, item.left(why.reason, why.detail))
}

// free is the space that is free now, or would be by now in a dry run. What cannot be measured is plenty.
func (c *collector) free() text.Size {
	free, err := store.FreeSpace(c.store.Home)
	if err != nil {
		return c.policy.MinFree
	}
	return free + c.estimate
}

// removed commits a removal's last change together with its event, and reports it.
func (c *collector) removed(item Item, r Removal, change func(*store.Tx) error) error {
	r.Name, r.Type, r.UUID = item.Name, item.Type, store.Text(item.UUID)
	if c.dry {
		c.estimate += text.Size(r.Bytes)
	} else if err := c.store.Write(func(tx *store.Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		return tx.Emit(EventRemoved, item.subject(), store.Data{"type": r.Type, "bytes": r.Bytes, "reason": r.Reason, "recordKept": r.RecordKept})
	}); err != nil {
		return err
	}
	c.report.Removed = append(c.report.Removed, r)
	return nil
}
