package run

import (
	"oarlock/internal/problem"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
)

// withRoom runs each step and each write of a run, all of which are safe to repeat.
func withRoom(st *store.Store, site step.Site, work func() error) error {
	err := st.WithRoom(work)
	if problem.Is(err, problem.DiskPressure) {
		return problem.New(problem.DiskPressure, "%w", err).
			WithHint("no work is lost; make room, and continue with: oarlock resume %s", site.Name)
	}
	return err
}

// checkSpace lets gc run before a task if space is low, and warns once if that was not enough.
// Only a write that really fails stops a run.
func (c *controller) checkSpace() {
	if low := c.lock.store.MakeRoom(store.LowSpace); low != nil && c.warned.CompareAndSwap(false, true) {
		_ = c.lock.Write(func(tx *store.Tx) error { // the task's own writes report a failure
			return tx.Emit(LowOnSpace, c.lock.Run.Subject(), store.Data{"message": low.Error()})
		})
	}
}
