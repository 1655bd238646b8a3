package fleet

import (
	"context"
	"errors"
	"maps"
	"time"

	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// pauseKey is that of a ticket which takes every free place.
const pauseKey = "pause"

// Pause lets nobody start until reopen is called or this process ends, so that tickets which come back after a crash can take
// their old order first. Without maxAgents there is no order to keep. If it fails, only that order is lost.
func Pause(s *store.Store) (reopen func(), paused bool) {
	self, err := proc.Self()
	if err != nil || ReadLimits().MaxAgents == 0 {
		return func() {}, false
	}
	err = s.Write(func(tx *store.Tx) error {
		tickets, err := readTickets(tx)
		wakeFirst(s.Home, tickets) // to watch this process too
		return errors.Join(err, Ticket{Key: pauseKey, Job: pauseKey, Arrived: tx.Now, Admitted: tx.Now, Keeper: self}.save(tx))
	})
	return func() { _ = Release(s, pauseKey) }, err == nil
}

// AwaitTickets returns when each run has so many tickets, or after a while: a task may have something else to wait for.
func AwaitTickets(ctx context.Context, s *store.Store, byRun map[string]int) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	_ = s.Until(ctx, func() (bool, error) {
		tickets, err := store.Get(s, readTickets)
		lacking := maps.Clone(byRun)
		for _, t := range tickets {
			if !t.dead() {
				lacking[t.Run]--
			}
		}
		maps.DeleteFunc(lacking, func(_ string, n int) bool { return n <= 0 })
		return len(lacking) == 0, err
	})
}
