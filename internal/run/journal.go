package run

import (
	"context"

	"oarlock/internal/run/board"
	"oarlock/internal/store"
)

// attemptJournal records one task's attempt on the controller's board.
type attemptJournal struct {
	*controller
	task int
}

func (j attemptJournal) Save(a board.Attempt) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.board.Progress(j.task, a)
	return j.lock.save(j.board, j.board.Status(), nil)
}

func (j attemptJournal) Funds() (board.Funds, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.board.Funds(j.task), nil
}

// mergeJournal records the run's batch there.
type mergeJournal struct{ *controller }

func (j mergeJournal) Save(b board.Batch) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.board.Batch = &b
	return j.lock.save(j.board, j.board.Status(), func(tx *store.Tx) error {
		if b.WaitsFor != "" {
			return tx.Emit(WaitsForLock, j.lock.Run.Subject(), store.Data{"message": b.WaitsFor})
		}
		last := board.LastJob(b.Jobs)
		if b.Verdict != nil || last == nil || last.Step != board.StepVerify {
			return nil
		}
		tasks := []string{}
		for _, c := range b.Candidates[:b.Search.Next()] {
			tasks = append(tasks, c.Task)
		}
		return tx.Emit(Verifying, j.lock.Run.Subject(), store.Data{"tasks": tasks, "job": last.UUID})
	})
}

func (j mergeJournal) MoveBranch(ctx context.Context, from, to string) error {
	return localBranch{j.lock.store, j.site}.move(ctx, from, to)
}
