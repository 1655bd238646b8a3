package fleet

import (
	"errors"
	"slices"

	"github.com/google/uuid"

	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// loan says that a job waits for a job or a run, which may have its place meanwhile.
type loan struct {
	id, job, awaited string
	process          proc.ID
}

func readAllLoans(tx *store.Tx) ([]loan, error) {
	return store.All(tx, func(l *loan) []any { return []any{&l.id, &l.job, &l.awaited, &l.process} }, "SELECT id, job, awaited, process FROM loans")
}

func readLoans(tx *store.Tx) ([]loan, error) {
	loans, err := readAllLoans(tx)
	return slices.DeleteFunc(loans, func(l loan) bool { return l.process.Dead() }), err
}

// awaits reports that a job waits for a ticket's work, if only by way of a script that does.
func (q *queue) awaits(job string, t Ticket) bool {
	reached := []string{job}
	for i := 0; i < len(reached); i++ {
		for _, l := range q.loans {
			if l.job == reached[i] && !slices.Contains(reached, l.awaited) {
				reached = append(reached, l.awaited)
			}
		}
	}
	return slices.Contains(reached[1:], t.Job) || slices.Contains(reached[1:], t.Run)
}

// Lend lets a job or a run have the place of a job that waits for it, until end is called or this process ends.
// Were it kept, agents that each wait for another could fill the fleet for ever. job may be "".
func Lend(s *store.Store, job, awaited string) (end func()) {
	if job == "" {
		return func() {}
	}
	id := uuid.NewString()
	// Where the store cannot be written, as from a CLI's sandbox, the deadlock is found later.
	_ = s.Write(func(tx *store.Tx) error {
		self, err := proc.Self()
		loans, unread := readAllLoans(tx)
		tickets, unreadToo := readTickets(tx)
		err = errors.Join(err, unread, unreadToo)
		for _, l := range loans {
			if l.process.Dead() {
				err = errors.Join(err, tx.Do("DELETE FROM loans WHERE id = ?", l.id))
			}
		}
		wakeFirst(s.Home, tickets)
		return errors.Join(err, tx.Do("INSERT INTO loans (id, job, awaited, process) VALUES (?, ?, ?, ?)", id, job, awaited, self))
	})
	return func() {
		_ = s.Write(func(tx *store.Tx) error { return tx.Do("DELETE FROM loans WHERE id = ?", id) }) // or it ends with this process
	}
}
