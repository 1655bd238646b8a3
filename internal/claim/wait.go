package claim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"oarlock/internal/agent"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// Wait is Take that waits until all the targets are free. It calls blocked once, if they are not at first.
// A wait that could never end is refused with a *HeldError that has a Deadlock.
func Wait(ctx context.Context, s *store.Store, by agent.Agent, targets []Target, blocked func(*HeldError)) (notes []string, err error) {
	self, err := proc.Self()
	if err != nil {
		return nil, err
	}
	r := request{by: by, targets: targets, moment: onRequest, waiter: self}
	waited := false
	err = s.Until(ctx, func() (bool, error) {
		var err error
		notes, err = tryWaiting(ctx, s, r)
		held, ok := errors.AsType[*HeldError](err)
		if !ok || len(held.Deadlock) > 0 {
			return true, err
		}
		if !waited {
			waited = true
			blocked(held)
		}
		return false, nil
	})
	if err == nil || !waited {
		return notes, err
	}
	return nil, errors.Join(err, s.Write(func(tx *store.Tx) error {
		return tx.Do("DELETE FROM waits WHERE agent = ? AND process = ?", by.UUID, self)
	}))
}

// tryWaiting believes in a deadlock only after a Refresh, since another link in it may be about a file that is committed by now.
func tryWaiting(ctx context.Context, s *store.Store, r request) ([]string, error) {
	notes, err := take(ctx, s, r)
	if held, ok := errors.AsType[*HeldError](err); !ok || len(held.Deadlock) == 0 {
		return notes, err
	}
	if err := Refresh(ctx, s, &r.targets[0].Repo); err != nil {
		return nil, err
	}
	return take(ctx, s, r)
}

// recordRefusal notes who wants what from whom. Asking again for the same thing is no new event.
func (v *verdict) recordRefusal(tx *store.Tx) (err error) {
	if v.moment == afterEdit {
		return nil
	}
	if !v.waiter.IsZero() {
		if v.deadlock, err = v.findDeadlock(tx); err != nil || len(v.deadlock) > 0 {
			return err
		}
	}
	if err := agent.TakePart(tx, v.by); err != nil {
		return err
	}
	reported := map[string]bool{}
	for _, c := range v.conflicts {
		fresh, err := tx.Change(`INSERT INTO waits (holder, agent, root, path, held, process, time) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
			ON CONFLICT DO UPDATE SET process = ?6, asked = ?7 WHERE ?6 IS NOT NULL AND process IS NOT ?6`,
			c.Agent, v.by.UUID, c.Root, c.Wanted.String(), c.Target.String(), v.waiter, tx.Now)
		if err == nil && !fresh && v.waiter.IsZero() {
			err = tx.Do("UPDATE waits SET asked = ? WHERE (holder, agent, root, path) = (?, ?, ?, ?)", tx.Now, c.Agent, v.by.UUID, c.Root, c.Wanted.String())
		}
		if fresh && !reported[c.Agent] {
			reported[c.Agent] = true
			err = v.report(tx, c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *verdict) report(tx *store.Tx, c Conflict) error {
	event := EventDenied
	if !v.waiter.IsZero() {
		event = EventWaiting
		notice := fmt.Sprintf("%s is waiting for %s, which you hold. When you are done with it, commit it or run: oarlock release PATH",
			describe(v.by), quote(c.Target.String()))
		if err := agent.Tell(tx, c.Agent, notice); err != nil {
			return err
		}
	}
	if err := c.Wanted.emit(tx, event, v.by, store.Data{"holder": c.Holder.Name, "holderUuid": c.Agent}); err != nil {
		return err
	}
	if !c.Holder.Resting() || v.by.IsPerson() {
		return nil
	}
	return agent.ReportBlocked(tx, v.by, c.Holder, c.Wanted.String())
}

// findDeadlock follows the waits from the holders in the way, and returns the names on a path back to the caller.
func (v *verdict) findDeadlock(tx *store.Tx) ([]string, error) {
	type wait struct {
		agent, holder string
		process       proc.ID
	}
	waits, err := store.All(tx, func(w *wait) []any { return []any{&w.agent, &w.holder, &w.process} },
		"SELECT agent, holder, process FROM waits WHERE process IS NOT NULL AND agent <> ?", v.by.UUID)
	if err != nil {
		return nil, err
	}
	waitsFor := map[string][]string{}
	for _, w := range waits {
		if !w.process.Dead() {
			waitsFor[w.agent] = append(waitsFor[w.agent], w.holder)
		}
	}
	for _, c := range v.conflicts {
		waitsFor[v.by.UUID] = append(waitsFor[v.by.UUID], c.Agent)
	}
	var names []string
	for _, uuid := range cycle(waitsFor, v.by.UUID) {
		a, err := agent.Get(tx, uuid)
		if err != nil || !a.Alive() {
			return nil, err
		}
		names = append(names, a.Name)
	}
	return names, nil
}

// cycle returns a path from start back to start, or nil.
func cycle(edges map[string][]string, start string) []string {
	seen := map[string]bool{}
	var walk func(path []string) []string
	walk = func(path []string) []string {
		for _, next := range edges[path[len(path)-1]] {
			if next == start {
				return append(path, next)
			}
			if seen[next] {
				continue
			}
			seen[next] = true
			if found := walk(append(slices.Clip(path), next)); found != nil {
				return found
			}
		}
		return nil
	}
	return walk([]string{start})
}
