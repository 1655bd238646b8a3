package claim

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"oarlock/internal/agent"
	"oarlock/internal/proc"
	"oarlock/internal/rescue"
	"oarlock/internal/store"
)

// BeforeEdit claims the files of an edit that is about to be made: all of them, or none and a *HeldError.
// The notes are for the agent: a warning, or whose uncommitted work it takes up.
// If the store stays busy it decides from a read, and records nothing.
func BeforeEdit(ctx context.Context, s *store.Store, by agent.Agent, edit Edit, files []Target) (notes []string, err error) {
	return take(ctx, s, request{by: by, targets: files, edit: edit, moment: beforeEdit})
}

// BeforeReplace is BeforeEdit for one that overwrites or deletes whole files. Nobody's claim watched a file until now,
// so it first saves what is in it: that may be the person's work.
func BeforeReplace(ctx context.Context, s *store.Store, by agent.Agent, edit Edit, files []Target) (notes []string, err error) {
	return take(ctx, s, request{by: by, targets: files, edit: edit, moment: beforeEdit, replaces: true})
}

// AfterEdit records an edit's result, and saves rescue copies of it.
// If nothing was on record, as when hooks were installed meanwhile, it claims the files now.
func AfterEdit(ctx context.Context, s *store.Store, by agent.Agent, edit Edit, files []Target) (notes []string, err error) {
	looks := map[Target]look{}
	var copyErr error // a copy that fails must not leave the edit pending
	for _, t := range files {
		l, err := lookAt(s, t)
		defer l.draft.Drop()
		looks[t], copyErr = l, cmp.Or(copyErr, err)
	}
	notes, err = take(ctx, s, request{by: by, targets: files, edit: edit, moment: afterEdit, looks: looks})
	return notes, cmp.Or(err, copyErr)
}

// Take claims files, folders and globs until they are released: all of them, or none and a *HeldError.
func Take(ctx context.Context, s *store.Store, by agent.Agent, targets []Target) (notes []string, err error) {
	return take(ctx, s, request{by: by, targets: targets, moment: onRequest})
}

type moment int

const (
	onRequest moment = iota
	beforeEdit
	afterEdit
)

type request struct {
	by       agent.Agent
	targets  []Target
	moment   moment
	edit     Edit
	replaces bool
	looks    map[Target]look // the files after the edit
	waiter   proc.ID         // the process that will wait if the request is refused
}

// maxPending bounds the edits of one file whose result never came.
const maxPending = 32

// amend makes c what the request asks for, and reports whether that changed it.
func (r request) amend(c *Claim) bool {
	at := slices.Index(c.Pending, r.edit)
	l, looked := r.looks[c.Target]
	looked = looked && l.stamp != c.stamp
	if looked {
		c.stamp, c.sum = l.stamp, l.sum()
	}
	switch {
	case r.moment == onRequest && !c.Explicit:
		c.Explicit = true
	case r.moment == beforeEdit && at < 0:
		// An edit that is dropped here is older than all that stay, and ends with the same turn at the latest.
		c.Pending = append(c.Pending[max(0, len(c.Pending)+1-maxPending):], r.edit)
		if c.sum == "" && !exists(c.Target) {
			c.sum = noFile
		}
	case r.moment == afterEdit && at >= 0:
		c.Pending = slices.Delete(c.Pending, at, at+1)
	default:
		return looked
	}
	return true
}

// maxChecks is how often git is asked for one request. A claim that keeps changing is in use.
const maxChecks = 4

// take decides in one transaction. When that needs git, it asks outside any, and decides afresh.
func take(ctx context.Context, s *store.Store, r request) ([]string, error) {
	if len(r.targets) == 0 {
		return nil, nil
	}
	known := changes{}
	recording := r.by.UUID != ""
	for round := 0; ; round++ {
		var v *verdict
		decide := func(tx *store.Tx) (err error) {
			v, err = judge(tx, r, known, round >= maxChecks)
			if err != nil || len(v.unchecked) > 0 || !recording {
				return err
			}
			return v.record(tx)
		}
		err := store.ErrBusy
		if recording {
			err = s.Write(decide)
		}
		if errors.Is(err, store.ErrBusy) && r.moment != onRequest {
			recording = false
			err = s.Read(decide)
		}
		switch {
		case err != nil:
			return nil, err
		case len(v.unchecked) > 0:
			askGit(ctx, s, known, v.unchecked)
			if err := reviewClean(ctx, s, known, v.unchecked); err != nil {
				return nil, err
			}
		case len(v.conflicts) > 0:
			return nil, &HeldError{Conflicts: v.conflicts, Deadlock: v.deadlock, caveat: v.caveat}
		case r.replaces:
			notes, err := saveReplaced(s, r.by, v.added)
			return append(v.told(), notes...), err
		default:
			return v.told(), nil
		}
	}
}

func (v *verdict) record(tx *store.Tx) error {
	if err := removeAll(tx, v.lapsed, Unchanged); err != nil {
		return err
	}
	if len(v.conflicts) > 0 {
		return v.recordRefusal(tx)
	}
	// First, since ending a holder rewrites its claims.
	for _, c := range v.inherited {
		if err := tx.Do("DELETE FROM claims WHERE "+sameRow, c.row()...); err != nil {
			return err
		}
	}
	for uuid, h := range v.holders.known {
		if !h.alive && h.EndTime.IsZero() {
			if err := agent.EndIfDead(tx, uuid); err != nil {
				return err
			}
		}
	}
	for _, c := range v.amended {
		if err := c.update(tx); err != nil {
			return err
		}
	}
	for _, l := range v.looks {
		if err := l.draft.Keep(tx, rescue.Edited, v.by.Name); err != nil {
			return err
		}
	}
	if len(v.added) == 0 {
		return nil
	}
	return v.recordAdded(tx)
}

func (v *verdict) recordAdded(tx *store.Tx) error {
	if err := agent.TakePart(tx, v.by); err != nil {
		return err
	}
	for _, c := range v.added {
		err := cmp.Or(c.insert(tx), tx.Do("DELETE FROM waits WHERE agent = ? AND root = ? AND path = ?", c.Agent, c.Root, c.String()))
		if err == nil && c.State == Held {
			err = c.emit(tx, EventTaken, v.by, store.Data{"explicit": c.Explicit})
		}
		if err != nil {
			return err
		}
	}
	return agent.Touch(tx, v.by.UUID)
}
