package fleet

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"oarlock/internal/store"
)

// queue is all that decides who is next. Only the tickets and loans of live processes are in it.
type queue struct {
	limits          Limits
	atWork, waiting []Ticket
	dead            []Ticket
	loans           []loan
	spending        []spent // oldest first
}

func readQueue(tx *store.Tx, limits Limits) (*queue, error) {
	q := &queue{limits: limits}
	tickets, err := readTickets(tx)
	for _, t := range tickets {
		switch {
		case t.dead():
			q.dead = append(q.dead, t)
		case t.atWork():
			q.atWork = append(q.atWork, t)
		default:
			q.waiting = append(q.waiting, t)
		}
	}
	if err == nil && limits.MaxAgents > 0 {
		q.loans, err = readLoans(tx)
	}
	if err == nil && limits.DailyBudget > 0 {
		q.spending, err = readSpending(tx)
	}
	return q, err
}

func (q *queue) forgetDead(tx *store.Tx, home string) (err error) {
	for _, t := range q.dead {
		err = errors.Join(err, t.forget(tx, home))
	}
	return err
}

// take removes the ticket with a key.
func (q *queue) take(key string) (Ticket, bool) {
	for _, list := range []*[]Ticket{&q.atWork, &q.waiting} {
		if at := slices.IndexFunc(*list, func(t Ticket) bool { return t.Key == key }); at >= 0 {
			found := (*list)[at]
			*list = slices.Delete(*list, at, at+1)
			return found, true
		}
	}
	return Ticket{}, false
}

func (q *queue) add(t Ticket) {
	at, _ := slices.BinarySearchFunc(q.waiting, t, func(a, b Ticket) int {
		return cmp.Or(a.Arrived.Compare(b.Arrived.Time), cmp.Compare(a.Key, b.Key))
	})
	q.waiting = slices.Insert(q.waiting, at, t)
}

// around gives the neighbours of a ticket that waits. One that it lacks is zero.
func (q *queue) around(key string) (ahead, behind Ticket) {
	at := slices.IndexFunc(q.waiting, func(t Ticket) bool { return t.Key == key })
	if at > 0 {
		ahead = q.waiting[at-1]
	}
	if at+1 < len(q.waiting) {
		behind = q.waiting[at+1]
	}
	return ahead, behind
}

// closed is why nobody may start, or "".
func (q *queue) closed() WaitsFor {
	switch {
	case q.limits.Unreadable != nil:
		return Settings
	case !q.budgetReturns().IsZero():
		return Budget
	}
	return ""
}

// next gives the keys of the tickets that may start now, each with its lender or "". until is when that may change by itself.
func (q *queue) next(now time.Time) (lenders map[string]string, until time.Time) {
	lenders = map[string]string{}
	if q.closed() != "" || slices.ContainsFunc(q.atWork, func(t Ticket) bool { return t.Key == pauseKey }) {
		return lenders, q.budgetReturns()
	}
	free, idle := q.limits.MaxAgents, slices.Clone(q.atWork)
	for _, t := range q.atWork {
		if !slices.ContainsFunc(q.atWork, func(lender Ticket) bool { return lender.Job == t.Lender && q.awaits(lender.Job, t) }) {
			free--
		}
		idle = slices.DeleteFunc(idle, func(lender Ticket) bool { return lender.Job == t.Lender })
	}
	for _, t := range q.waiting {
		if q.limits.MaxAgents == 0 || free > 0 {
			lenders[t.Key], free = "", free-1
		} else if at := slices.IndexFunc(idle, func(lender Ticket) bool { return q.awaits(lender.Job, t) }); at >= 0 {
			lenders[t.Key] = idle[at].Job
			idle = slices.Delete(idle, at, at+1)
		}
	}
	if len(lenders) > 0 {
		return lenders, until
	}
	t, lender, due := q.deadlocked(idle)
	if due.IsZero() || due.After(now) {
		return lenders, due
	}
	lenders[t.Key] = lender.Job
	return lenders, until
}

// patience is how long the queue stands still before it is taken for a deadlock.
const patience = 10 * time.Minute

// deadlocked is for agents that wait in a way that oarlock cannot see, as with a loop of sleep and show. If each of those
// with a place has work of its own in the queue, it gives the first such ticket, whose it is, and when that should start.
func (q *queue) deadlocked(holders []Ticket) (first, starter Ticket, due time.Time) {
	for _, holder := range holders {
		at := slices.IndexFunc(q.waiting, func(t Ticket) bool { return t.Starter != "" && t.Starter == holder.Agent })
		if at < 0 {
			return first, starter, time.Time{}
		}
		if first.Key == "" || q.waiting[at].Arrived.Before(first.Arrived.Time) {
			first, starter = q.waiting[at], holder
		}
		due = slices.MaxFunc([]time.Time{due, holder.Admitted.Add(patience), q.waiting[at].Arrived.Add(patience)}, time.Time.Compare)
	}
	return first, starter, due
}
