package run

import (
	"context"
	"time"

	"oarlock/internal/failpoint"
	"oarlock/internal/run/board"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
)

// callQueue starts the steps of the merge queue that are due, and cancels the checks that no longer matter.
func (c *controller) callQueue(moves board.Moves) {
	c.busy += len(moves.Builds) + len(moves.Checks)
	for _, id := range moves.Builds {
		go c.build(id, c.buildInput(c.board.Check(id).Candidate))
	}
	for _, id := range moves.Checks {
		check := c.board.Check(id)
		ctx, cancel := context.WithCancel(c.stepCtx)
		c.cancelCheck[id] = cancel
		if check.Cancelled {
			cancel()
		}
		go c.check(ctx, id, step.CheckInput{BuildInput: c.buildInput(check.Candidate), Rules: c.board.Rules(), State: check.CheckState})
	}
	for id, cancel := range c.cancelCheck {
		if c.board.Check(id).Cancelled {
			cancel()
		}
	}
	if a := c.board.Queue.Advance; moves.Advance {
		c.busy++
		go c.moveBranch(c.buildInput(a.Candidate), a.Merged)
	}
}

func (c *controller) buildInput(of board.Candidate) step.BuildInput {
	return step.BuildInput{Site: c.site, Candidate: of, Entries: c.board.Entries(of)}
}

func (c *controller) build(id int, in step.BuildInput) {
	var built board.Built
	err := withRoom(c.lock.store, c.site, func() (err error) {
		built, err = c.steps.Build(context.WithoutCancel(c.stepCtx), in)
		return err
	})
	failpoint.Hit("queue.built")
	c.returned <- func() error {
		if err == nil {
			c.board.Built(id, built, time.Now())
		}
		return err
	}
}

func (c *controller) check(ctx context.Context, id int, in step.CheckInput) {
	var checked board.Checked
	err := withRoom(c.lock.store, c.site, func() (err error) {
		checked, in.State, err = c.steps.Check(ctx, in, func(state board.CheckState) error { return c.saveCheck(id, state) })
		return err
	})
	failpoint.Hit("queue.checked")
	c.returned <- func() error {
		c.cancelCheck[id]()
		delete(c.cancelCheck, id)
		if err != nil {
			c.board.CheckProgress(id, in.State)
			return err
		}
		c.board.Checked(id, checked)
		return nil
	}
}

func (c *controller) saveCheck(id int, state board.CheckState) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer failpoint.Hit("queue.saved")
	c.board.CheckProgress(id, state)
	return c.lock.save(c.board, c.board.Status(), func(tx *store.Tx) error {
		if state.WaitsFor != "" {
			return tx.Emit(WaitsForLock, c.lock.Run.Subject(), store.Data{"message": state.WaitsFor})
		}
		if last := board.LastJob(state.Jobs); last != nil && last.Step == board.StepVerify {
			return tx.Emit(Verifying, c.lock.Run.Subject(), store.Data{"tasks": append([]string{}, c.board.Check(id).Tasks...), "job": last.UUID})
		}
		return nil
	})
}

func (c *controller) moveBranch(in step.BuildInput, recorded *board.Merged) {
	var merged board.Merged
	err := withRoom(c.lock.store, c.site, func() (err error) {
		merged, err = c.steps.Advance(context.WithoutCancel(c.stepCtx), in, recorded, advanceJournal{c})
		return err
	})
	failpoint.Hit("queue.moved")
	c.returned <- func() error {
		if err == nil {
			c.board.Merged(merged, time.Now())
		}
		return err
	}
}

type advanceJournal struct{ *controller }

func (j advanceJournal) Save(m board.Merged) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	defer failpoint.Hit("queue.moving")
	j.board.Moving(m)
	return j.lock.save(j.board, j.board.Status(), nil)
}

func (j advanceJournal) MoveBranch(ctx context.Context, from, to string) error {
	return localBranch{j.lock.store, j.site}.move(ctx, from, to)
}
