package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"oarlock/internal/backend"
	"oarlock/internal/config"
	"oarlock/internal/failpoint"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// controller drives one run on this machine.
type controller struct {
	*ledger
	board *Board
	steps *Steps

	stepCtx context.Context
	cancel  context.CancelFunc
	busy    int
	// returned carries what each step that has returned does to the board.
	returned chan func() error
	wake     chan os.Signal

	// What the store has, so that only a change is written.
	storedStatus Status
	storedBatch  *Batch
	storedTip    string

	warned atomic.Bool // of low space
}

// lookEvery bounds a controller's sleep: a limit may be lifted, the machine may sleep, a signal may not arrive.
const lookEvery = 2 * time.Second

// Control is the controller's process, which Lock.Start has given the lock and a pipe to confirm on.
// It returns when the run has ended.
func Control(ctx context.Context, st *store.Store, uuid string, epoch int64) error {
	lock := &Lock{store: st, file: proc.InheritLock(lockFD), epoch: epoch, Run: &Run{UUID: uuid}}
	syscall.CloseOnExec(confirmFD)
	confirm := os.NewFile(confirmFD, "confirmation")

	failpoint.Hit("controller.started")
	c, err := takeControl(ctx, lock)
	// Whoever asked may be gone, and the run goes on without them.
	_ = json.NewEncoder(confirm).Encode(problem.ReplyTo(err))
	_ = confirm.Close()
	if err != nil {
		return err
	}
	defer lock.Unlock()
	// A run that waits for a usage limit has no job to keep the machine awake.
	if settings, _ := config.Load(); settings.KeepAwake {
		defer backend.KeepAwake(lock.Run.Name)()
	}
	return c.drive(ctx)
}

func takeControl(ctx context.Context, lock *Lock) (*controller, error) {
	c := &controller{steps: NewSteps(lock.store), returned: make(chan func() error), wake: make(chan os.Signal, 1)}
	c.stepCtx, c.cancel = context.WithCancel(ctx)
	signal.Notify(c.wake, wakeSignal, syscall.SIGHUP)
	self, err := proc.Self()
	if err != nil {
		return nil, err
	}
	err = lock.Write(func(tx *store.Tx) (err error) {
		if err := tx.Do("UPDATE runs SET controller = ? WHERE uuid = ?", self, lock.Run.UUID); err != nil {
			return err
		}
		if lock.Run, err = selectRun(tx, lock.Run.UUID); err != nil {
			return err
		}
		return tx.Emit(Controlled, lock.Run.Subject(), store.Data{"pid": self.PID})
	})
	if err != nil {
		return nil, err
	}
	lock.sign(ControllerCommand)
	if c.ledger, c.board, err = load(lock); err != nil {
		return nil, err
	}
	c.storedStatus, c.storedBatch, c.storedTip = lock.Run.Status, c.board.Batch, c.board.Tip
	return c, nil
}

func (c *controller) drive(ctx context.Context) error {
	failpoint.Hit("run.controlled")
	if err := c.haltOn(c.checkBranch(ctx)); err != nil {
		return err
	}
	if c.board.Winding() {
		c.cancel()
	}
	c.call(c.board.UnderWay())
	for {
		moves, err := c.advance()
		if err != nil {
			return err
		}
		if c.busy == 0 && (c.board.Winding() || !moves.Status.Live()) {
			err := c.lock.store.WithReserve(func() error { return c.finish(ctx, moves.Status) })
			if errors.Is(err, errRedirected) {
				continue
			}
			return err
		}
		if err := c.haltOn(c.await(moves.WakeAt)); err != nil {
			return err
		}
	}
}

// advance decides, records the decision, and only then acts on it.
func (c *controller) advance() (Moves, error) {
	moves := Moves{Status: Running}
	if !c.board.Winding() {
		moves = c.board.Next(time.Now(), c.steps.HeldUntil())
	}
	failure := c.record(moves.Status)
	if err := c.haltOn(failure); err != nil {
		return moves, err
	}
	if failure == nil {
		c.call(moves)
	}
	if c.board.Winding() {
		c.cancel()
	}
	return moves, nil
}

// haltOn winds the run down for an error. It returns the one error after which a controller may do nothing
// at all: its jobs now belong to another.
func (c *controller) haltOn(err error) error {
	if err == nil || errors.Is(err, ErrLockLost) {
		return err
	}
	fmt.Fprintf(os.Stderr, "%s %v\n", store.Now().Format(time.RFC3339), err)
	halt := HaltOf(err)
	if halt.Hint == "" {
		halt.Hint = store.Text("go on with: oarlock resume " + c.site.Name)
	}
	c.board.HaltFor(halt)
	return nil
}

func (c *controller) checkBranch(ctx context.Context) error {
	return withRoom(c.lock.store, c.site, func() error {
		return localBranch{c.lock.store, c.site}.ensure(ctx, c.board.Tip, c.board.Batch)
	})
}

// record stores what has changed on the board. The status of a run that is over waits for its clean-up.
func (c *controller) record(status Status) error {
	b, about := c.board, c.lock.Run.Subject()
	if !status.Live() {
		status = c.storedStatus
	}
	if len(b.changed) == 0 && status == c.storedStatus && b.Batch == c.storedBatch {
		return nil
	}
	err := c.commit(b, func(tx *store.Tx) (err error) {
		if b.Batch != c.storedBatch {
			err = errors.Join(c.putBatch(tx, b.Batch),
				tx.Do("UPDATE runs SET tip = ?, tip_verified = ? WHERE uuid = ?", b.Tip, b.TipVerified, about.UUID))
		}
		if b.Tip != c.storedTip {
			err = errors.Join(err, tx.Emit(Advanced, about, store.Data{"from": c.storedTip, "to": b.Tip}))
		}
		if status != c.storedStatus {
			err = errors.Join(err, tx.Do("UPDATE runs SET status = ? WHERE uuid = ?", status, about.UUID),
				tx.Emit(Changed, about, store.Data{"status": status}))
		}
		return err
	})
	if err == nil {
		c.storedStatus, c.storedBatch, c.storedTip = status, b.Batch, b.Tip
		failpoint.Hit("run.decided")
	}
	return err
}

// call starts the steps.
func (c *controller) call(moves Moves) {
	for _, task := range moves.Attempts {
		c.busy++
		go c.attempt(task, c.board.Input(c.site, task, c.handoff), attemptJournal{c.ledger, task, c.board.Tasks[task], c.board.rivals(task)})
	}
	if moves.Merge {
		c.busy++
		go c.merge(MergeInput{Site: c.site, Rules: c.board.Rules(), Batch: *c.board.Batch})
	}
}

func (c *controller) attempt(task int, in AttemptInput, journal AttemptJournal) {
	c.checkSpace()
	var outcome Outcome
	err := withRoom(c.lock.store, c.site, func() (err error) {
		outcome, err = c.steps.Attempt(c.stepCtx, in, journal)
		in.Attempt = outcome.Attempt
		return err
	})
	c.returned <- func() error {
		if err != nil {
			c.board.Set(task, c.board.Tasks[task].Progress(outcome.Attempt))
			return err
		}
		c.board.Attempted(task, outcome, time.Now())
		return nil
	}
}

func (c *controller) merge(in MergeInput) {
	var merged Merged
	err := withRoom(c.lock.store, c.site, func() (err error) {
		merged, in.Batch, err = c.steps.Merge(c.stepCtx, in, mergeJournal{c.ledger})
		return err
	})
	c.returned <- func() error {
		if err != nil {
			c.board.Batch = &in.Batch
			return err
		}
		c.board.Merged(merged, time.Now())
		return nil
	}
}

// await returns when there may be something new to decide.
func (c *controller) await(wakeAt time.Time) error {
	timer := time.NewTimer(time.Until(earlier(wakeAt, time.Now().Add(lookEvery))))
	defer timer.Stop()
	select {
	case apply := <-c.returned:
		c.busy--
		if err := apply(); err != nil {
			return err
		}
		// An attempt's end is stored before the next one takes its place on the board.
		return c.record(c.storedStatus)
	case <-c.wake:
	case <-timer.C:
	}
	return c.lock.store.Read(func(tx *store.Tx) error {
		r, err := selectRun(tx, c.site.UUID)
		if problem.Is(err, problem.UnknownName) {
			return ErrLockLost
		} else if err != nil {
			return err
		}
		c.board.Stopping = c.board.Stopping || r.stopping
		if err := c.lock.check(tx); err != nil {
			return err
		}
		_, err = c.takeRedirected(tx)
		return err
	})
}
