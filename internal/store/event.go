package store

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"oarlock/internal/proc"
)

// EventType says what happened, as "noun.verb": job.started, claim.denied.
type EventType string

// Event is one recorded change.
type Event struct {
	ID   int64           `json:"id"`
	Time Time            `json:"time"`
	Type EventType       `json:"type"`
	UUID Text            `json:"uuid"` // of the agent, job or run that it is about
	Name Text            `json:"name"`
	Repo Text            `json:"repo"`
	Data json.RawMessage `json:"data"`
}

// Data is an event's details. It never holds a value from the environment.
type Data map[string]any

// Emit records an event in the transaction of the change that it tells of.
func (tx *Tx) Emit(kind EventType, about Subject, data Data) error {
	if data == nil {
		data = Data{}
	}
	details, err := json.Marshal(data)
	if err != nil {
		return err
	}
	result, err := tx.Exec("INSERT INTO events (time, type, uuid, name, repo, data) VALUES (?, ?, ?, ?, ?, ?)",
		tx.Now, kind, about.UUID, about.Name, about.Repo, string(details))
	if err != nil {
		return err
	}
	id, err := result.LastInsertId()
	tx.emitted = append(tx.emitted, Event{id, tx.Now, kind, Text(about.UUID), Text(about.Name), Text(about.Repo), details})
	return err
}

// NoteDeath records that a read has found a subject's process dead, unless an earlier read has. It tells the
// person and decides nothing, so a store that cannot be written is no error.
func (s *Store) NoteDeath(kind EventType, about Subject, dead proc.ID) {
	data := Data{"pid": dead.PID, "processStart": dead.Start}
	noted := func(tx *Tx) (bool, error) {
		last, err := Column[bool](tx, "SELECT data = ? FROM events WHERE uuid = ? AND type = ? ORDER BY id DESC LIMIT 1", JSON(data), about.UUID, kind)
		return slices.Contains(last, true), err
	}
	if already, err := Get(s, noted); already || err != nil {
		return
	}
	_ = s.Write(func(tx *Tx) error {
		if already, err := noted(tx); already || err != nil {
			return err
		}
		return tx.Emit(kind, about, data)
	})
}

// EventFilter selects events. Its zero fields select all.
type EventFilter struct {
	After        int64 // an event's ID
	Before       int64 // another's
	Repo         *string
	UUIDs        []string
	Types        []string // a whole type, or its noun alone
	Since, Until Time
	Limit        int
}

// Events returns the selected events, oldest first.
func (tx *Tx) Events(f EventFilter) ([]Event, error) {
	query, args := "SELECT id, time, type, uuid, name, repo, data FROM events WHERE id > ?", []any{f.After}
	where := func(wanted bool, condition string, arg any) {
		if wanted {
			query, args = query+" AND "+condition, append(args, arg)
		}
	}
	where(f.Before > 0, "id < ?", f.Before)
	where(f.Repo != nil, "repo = ?", f.Repo)
	where(len(f.UUIDs) > 0, "uuid IN (SELECT value FROM json_each(?))", JSON(f.UUIDs))
	where(len(f.Types) > 0, "EXISTS (SELECT 1 FROM json_each(?) t WHERE instr(events.type || '.', lower(t.value) || '.') = 1)", JSON(f.Types))
	where(!f.Since.IsZero(), "time >= ?", f.Since)
	where(!f.Until.IsZero(), "time < ?", f.Until)
	query, args = query+" ORDER BY id LIMIT ?", append(args, cmp.Or(f.Limit, -1))
	return All(tx, func(e *Event) []any {
		return []any{&e.ID, &e.Time, &e.Type, &e.UUID, &e.Name, &e.Repo, JSON(&e.Data)}
	}, query, args...)
}

// EachEvent is Events for any number. It reads a page at a time, so that a slow caller keeps no transaction open.
func (s *Store) EachEvent(f EventFilter, see func(Event) error) error {
	f.Limit = 1000
	for {
		page, err := Get(s, func(tx *Tx) ([]Event, error) { return tx.Events(f) })
		for _, event := range page {
			if err := see(event); err != nil {
				return err
			}
			f.After = event.ID
		}
		if err != nil || len(page) < f.Limit {
			return err
		}
	}
}

// ForgetEvents removes events by their IDs.
func (tx *Tx) ForgetEvents(ids []int64) error {
	return tx.Do("DELETE FROM events WHERE id IN (SELECT value FROM json_each(?))", JSON(ids))
}

// LastEvent is the ID of the newest event, or 0.
func (tx *Tx) LastEvent() (id int64, err error) {
	err = tx.QueryRow("SELECT coalesce(max(id), 0) FROM events").Scan(&id)
	return id, err
}

// Until calls done until it reports true or fails: at once, soon after each new event, and at least
// once a second, since a death or a commit is no event. It is for waiting commands, never for a shim.
func (s *Store) Until(ctx context.Context, done func() (bool, error)) error {
	tick := time.NewTicker(50 * time.Millisecond)
	defer tick.Stop()
	var seen int64
	var called time.Time
	for {
		last, err := Get(s, (*Tx).LastEvent)
		if err != nil {
			return err
		}
		if last != seen || time.Since(called) >= time.Second {
			seen, called = last, time.Now()
			if ok, err := done(); ok || err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-tick.C:
		}
	}
}
