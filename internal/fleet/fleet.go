// Package fleet holds the headless agents of a machine to maxAgents and dailyBudget, with no daemon.
//
// Each has a ticket, which counts for as long as one of its processes lives. The first in the queue watches those at work,
// the settings and the clock. Every other watches only the one ahead of it, so a kill anywhere wakes somebody who can act.
package fleet

import (
	"errors"
	"slices"
	"time"

	"oarlock/internal/config"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// WaitsFor is why a launch has not begun.
type WaitsFor string

const (
	Turn       WaitsFor = "turn"
	Budget     WaitsFor = "budget"
	Settings   WaitsFor = "settings" // config.yaml cannot be read
	UsageLimit WaitsFor = "usage-limit"
	BackOff    WaitsFor = "back-off"
)

// Queued reports a wait in the queue. One that waits for anything else keeps nobody behind it.
func (w WaitsFor) Queued() bool { return w == Turn || w == Budget || w == Settings }

// Ticket is a place, or a wait for one.
type Ticket struct {
	// Key is the job's uuid, or whatever the jobs share that use one place in turn.
	Key      string
	Job, Run string
	Starter  string // the agent that has started its job or run
	Agent    string // its own
	Arrived  store.Time
	// Keeper, if set, has the place after the job's end, for the next job with that key.
	Shim, Command, Keeper proc.ID

	WaitsFor WaitsFor   // "" once it has a place
	Admitted store.Time // when it got that
	Lender   string     // the job whose place it is, if not its own
}

func (t Ticket) atWork() bool { return t.WaitsFor == "" }

// processes are those that keep the ticket alive.
func (t Ticket) processes() []proc.ID {
	if !t.atWork() {
		return []proc.ID{t.Shim}
	}
	return []proc.ID{t.Shim, t.Command, t.Keeper}
}

func (t Ticket) dead() bool {
	return !slices.ContainsFunc(t.processes(), func(id proc.ID) bool { return !id.Dead() })
}

// readTickets is in the order of arrival.
func readTickets(tx *store.Tx) ([]Ticket, error) {
	return store.All(tx, func(t *Ticket) []any {
		return []any{&t.Key, &t.Job, &t.Run, &t.Starter, &t.Agent, &t.Arrived, &t.Shim, &t.Command, &t.Keeper, &t.WaitsFor, &t.Admitted, &t.Lender}
	}, "SELECT key, job, run, starter, agent, arrived, shim, command, keeper, waits_for, admitted, lender FROM tickets ORDER BY arrived, key")
}

func (t Ticket) save(tx *store.Tx) error {
	return tx.Do(`REPLACE INTO tickets (key, job, run, starter, agent, arrived, shim, command, keeper, waits_for, admitted, lender)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		t.Key, t.Job, t.Run, t.Starter, t.Agent, t.Arrived, t.Shim, t.Command, t.Keeper, t.WaitsFor, t.Admitted, t.Lender)
}

// Limits are the settings that the fleet obeys.
type Limits struct {
	config.Fleet
	// Unreadable is why they are not known. Nothing starts then: a typing error must not lift a limit.
	Unreadable error
}

// ReadLimits reads config.yaml as it is now.
func ReadLimits() Limits {
	settings, err := config.Load()
	return Limits{Fleet: settings.Fleet, Unreadable: err}
}

// Wait is what a ticket that has no place yet must watch.
type Wait struct {
	For WaitsFor
	// Ahead is the shim of the one before it in the queue. For the first it is zero, and the rest is set.
	Ahead  proc.ID
	atWork []Ticket
	until  time.Time // zero if no time will change anything
}

// Admit gives a ticket a place and returns nil, or puts it in the queue. It may be repeated.
func Admit(tx *store.Tx, home string, t Ticket, limits Limits) (*Wait, error) {
	q, err := readQueue(tx, limits)
	if err != nil {
		return nil, err
	}
	if err := q.forgetDead(tx, home); err != nil {
		return nil, err
	}
	before, known := q.take(t.Key)
	closed := q.closed()
	if known && before.atWork() && closed == "" {
		t.Admitted, t.Lender = before.Admitted, before.Lender
		wakeFirst(home, q.waiting) // to watch the processes that have the place now
		return nil, t.save(tx)
	}
	t.WaitsFor = Turn
	q.add(t)
	lenders, until := q.next(tx.Now.Time)
	lender, admitted := lenders[t.Key]
	ahead, behind := q.around(t.Key)
	for _, other := range q.waiting {
		_, due := lenders[other.Key]
		// Whoever watches this ticket, or should from now on, must look again.
		moved := admitted || !known || before.atWork() || before.Shim != t.Shim
		if other.Key != t.Key && (due || moved && other.Key == behind.Key || admitted && other.Key == q.waiting[0].Key) {
			other.wake(home)
		}
	}
	if admitted {
		t.WaitsFor, t.Admitted, t.Lender = "", tx.Now, lender
		return nil, t.save(tx)
	}
	wait := &Wait{For: Turn, Ahead: ahead.Shim}
	if closed != "" {
		wait.For = closed
	}
	if ahead.Key == "" {
		wait.atWork, wait.until = q.atWork, until
	}
	// Those further back sleep, so it is said for them.
	return wait, errors.Join(t.save(tx), tx.Do("UPDATE tickets SET waits_for = ?1 WHERE waits_for NOT IN ('', ?1)", wait.For))
}

// Launched lets the command hold its job's place, should the shim die.
func Launched(tx *store.Tx, job string, command proc.ID) error {
	return tx.Do("UPDATE tickets SET command = ? WHERE job = ?", command, job)
}

// Leave takes a job out of the queue, or frees its place unless that has a keeper.
func Leave(tx *store.Tx, home, job string) error {
	return leave(tx, home, "job = ? AND (keeper IS NULL OR waits_for <> '')", job)
}

// Release frees the place that this process has kept under a key, if no job has taken it over.
func Release(s *store.Store, key string) error {
	self, err := proc.Self()
	if err != nil {
		return err
	}
	return s.Write(func(tx *store.Tx) error { return leave(tx, s.Home, "key = ? AND keeper = ?", key, self) })
}

func leave(tx *store.Tx, home, where string, args ...any) error {
	keys, err := store.Column[string](tx, "SELECT key FROM tickets WHERE "+where, args...)
	if err != nil || len(keys) == 0 {
		return err
	}
	tickets, err := readTickets(tx)
	at := slices.IndexFunc(tickets, func(t Ticket) bool { return t.Key == keys[0] })
	if err != nil {
		return err
	}
	wakeFirst(home, slices.Concat(tickets[:at], tickets[at+1:]))
	if !tickets[at].atWork() {
		wakeFirst(home, tickets[at+1:])
	}
	return tickets[at].forget(tx, home)
}

func (t Ticket) forget(tx *store.Tx, home string) error {
	unmark(home, t.Job)
	return tx.Do("DELETE FROM tickets WHERE key = ?", t.Key)
}

func wakeFirst(home string, tickets []Ticket) {
	if at := slices.IndexFunc(tickets, func(t Ticket) bool { return !t.atWork() && !t.dead() }); at >= 0 {
		tickets[at].wake(home)
	}
}

// wake comes inside the transaction. The one who wakes waits for its end, so no kill can fall between the change and the news.
func (t Ticket) wake(home string) {
	_ = Wake(home, t.Job, t.Shim) // one in another pid namespace watches what it can
}
