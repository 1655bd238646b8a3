package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"oarlock/internal/backend"
	"oarlock/internal/config"
	"oarlock/internal/failpoint"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/run/board"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
)

// controller drives one run on this machine.
type controller struct {
	lock    *Lock
	site    step.Site
	handoff string
	steps   *step.Steps

	// mu guards the board. The loop has it except while it waits, and a step while it records its progress.
	mu    sync.Mutex
	board *board.Board

	stepCtx     context.Context
	cancel      context.CancelFunc
	cancelTask  map[string]context.CancelFunc // by id, since an order may give a task another index
	cancelCheck map[int]context.CancelFunc
	busy        int
	// returned carries what each step that has returned does to the board.
	returned chan func() error
	wake     chan os.Signal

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
	// Whoever asked may be gone, and the run continues without them.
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
	c := &controller{
		lock: lock, steps: step.NewSteps(lock.store), cancelTask: map[string]context.CancelFunc{}, cancelCheck: map[int]context.CancelFunc{},
		returned: make(chan func() error), wake: make(chan os.Signal, 1),
	}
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
	c.site = lock.Run.Site
	c.board, c.handoff, err = LoadBoard(lock.store, lock.Run)
	return c, err
}

func (c *controller) drive(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	failpoint.Hit("run.controlled")
	if err := c.haltOn(errors.Join(c.takeOrders(), c.checkBranch(ctx))); err != nil {
		return err
	}
	c.call(c.board.UnderWay())
	for {
		moves, err := c.advance()
		if err != nil {
			return err
		}
		if c.busy == 0 && (c.board.ShuttingDown() || !moves.Status.Live()) {
			return c.lock.store.WithReserve(func() error { return c.finish(ctx, moves.Status) })
		}
		if err := c.haltOn(c.await(moves.WakeAt)); err != nil {
			return err
		}
	}
}

// advance decides, records the decision, and only then acts on it.
func (c *controller) advance() (board.Moves, error) {
	moves := board.Moves{Status: board.Running}
	if !c.board.ShuttingDown() {
		moves = c.board.Next(time.Now(), c.steps.LimitedUntil())
	}
	status := moves.Status
	if !status.Live() {
		status = c.board.Status() // its end waits for its clean-up
	}
	if err := c.record(status); err != nil {
		return moves, c.haltOn(err)
	}
	c.call(moves)
	return moves, nil
}

// haltOn shuts the run down for an error. It returns the one error after which a controller may do nothing
// at all: its jobs now belong to another.
func (c *controller) haltOn(err error) error {
	if err == nil || errors.Is(err, ErrLockLost) {
		return err
	}
	fmt.Fprintf(os.Stderr, "%s %v\n", store.Now().Format(time.RFC3339), err)
	halt := board.HaltOf(err)
	halt.Hint = cmp.Or(halt.Hint, store.Text("continue with: oarlock resume "+c.site.Name))
	c.board.HaltFor(halt)
	c.cancel()
	return nil
}

func (c *controller) checkBranch(ctx context.Context) error {
	return withRoom(c.lock.store, c.site, func() error {
		return localBranch{c.lock.store, c.site}.ensure(ctx, c.board.Tip, c.board.Queue.Advance)
	})
}

func (c *controller) record(status board.Status) error {
	changed := !c.board.Change(status, time.Time{}).Empty()
	err := c.lock.save(c.board, status, nil)
	if changed && err == nil {
		failpoint.Hit("run.decided")
	}
	return err
}

// call starts the steps that are due, and cancels those that must stop.
func (c *controller) call(moves board.Moves) {
	if c.board.ShuttingDown() {
		c.cancel()
	}
	for _, task := range moves.Attempts {
		ctx, cancel := context.WithCancel(c.stepCtx)
		in := c.board.Input(task, c.handoff)
		c.cancelTask[in.Task.ID] = cancel
		c.busy++
		go c.attempt(ctx, in)
	}
	for id, cancel := range c.cancelTask {
		if c.board.Tasks[c.index(id)].StoppedAlone {
			cancel()
		}
	}
	c.callQueue(moves)
}

// index is where a task at work is on the board now. No order removes one.
func (c *controller) index(id string) int {
	task, _ := c.board.Find(id)
	return task
}

func (c *controller) attempt(ctx context.Context, in board.AttemptInput) {
	c.checkSpace()
	var outcome board.Outcome
	err := withRoom(c.lock.store, c.site, func() (err error) {
		outcome, err = c.steps.Attempt(ctx, c.site, in, attemptJournal{c, in.Task.ID})
		in.Attempt = outcome.Attempt
		return err
	})
	c.returned <- func() error {
		c.cancelTask[in.Task.ID]()
		delete(c.cancelTask, in.Task.ID)
		task := c.index(in.Task.ID)
		if err != nil {
			c.board.Progress(task, outcome.Attempt)
			return err
		}
		c.board.Attempted(task, outcome, time.Now())
		return nil
	}
}

// await returns when there may be something new to decide.
func (c *controller) await(wakeAt time.Time) error {
	pause := lookEvery
	if !wakeAt.IsZero() {
		pause = min(pause, time.Until(wakeAt))
	}
	take := c.takeOrders
	c.mu.Unlock()
	select {
	case take = <-c.returned:
		c.busy--
	case <-c.wake:
	case <-time.After(pause):
	}
	c.mu.Lock()
	if err := take(); err != nil {
		return err
	}
	// An attempt's end is stored before the next one takes its place on the board.
	return c.record(c.board.Status())
}

func (c *controller) takeOrders() error {
	return c.lock.store.Read(func(tx *store.Tx) error {
		if err := c.lock.check(tx); err != nil {
			return err
		}
		r, err := selectRun(tx, c.site.UUID)
		if err != nil {
			return err
		}
		orders, err := waitingOrders(tx, c.site.UUID)
		if r.stopping {
			orders = append(orders, board.Order{Verb: board.Stop})
		}
		for _, o := range orders {
			_ = c.board.Apply(o, time.Now()) // a refusal goes to its sender in the next change
		}
		return err
	})
}

// attemptJournal records one task's attempt on the controller's board.
type attemptJournal struct {
	*controller
	task string
}

func (j attemptJournal) Save(a board.Attempt) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.board.Progress(j.index(j.task), a)
	return j.lock.save(j.board, j.board.Status(), nil)
}

func (j attemptJournal) Funds() (board.Funds, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.board.Funds(j.index(j.task)), nil
}
