package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/google/uuid"

	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run/board"
	"oarlock/internal/run/mirror"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
)

// Give carries out orders that let a run continue, of which the last may be for a task. An order for a task or the plan of a
// live run goes to its driver. Otherwise they are applied under the run's lock, which is returned for Start.
func Give(ctx context.Context, st *store.Store, r *Run, orders ...board.Order) (lock *Lock, err error) {
	last, afterwards := &orders[len(orders)-1], func() error { return nil }
	if last.Verb.NeedsTask() || last.Verb == board.Rebase && last.Prompt != "" {
		if last.Task, err = whichTask(st, r, last.Task); err != nil {
			return nil, err
		}
	}
	if last.Verb == board.Recheck || last.Verb == board.Hint && last.ByHand {
		if afterwards, err = sealForRecheck(ctx, st, r, last); err != nil {
			return nil, err
		}
	}
	taken := false
	switch {
	case orders[0].Verb.EditsPlan() && r.Status.Live():
		taken, err = sendEdit(ctx, st, r, orders)
	case len(orders) == 1 && (last.Task != "" || last.Verb == board.Drop) && last.Verb != board.Rebase && r.Status.Live():
		taken, err = send(ctx, st, r, *last)
	case orders[0].Verb == board.Replan && r.Status == board.Interrupted:
		_, err = Stop(ctx, st, r.UUID) // what is still running was started by the old plan
	}
	if err == nil && !taken {
		lock, err = applyLocked(ctx, st, r.UUID, orders)
		if lock == nil && last.Verb == board.Add && problem.Is(err, problem.LockBusy) {
			// Another command may just have given the run a driver.
			if now, _ := Peek(st, r.UUID); now != nil && now.Status.Live() && (now.ControllerPID != nil || now.Cluster != nil) {
				return Give(ctx, st, now, orders...)
			}
		}
	}
	if err == nil {
		err = afterwards()
	}
	if err != nil && lock != nil {
		lock.Unlock()
	}
	return lock, err
}

// replyPatience is how long a driver has to take an order.
const replyPatience = time.Minute

// send hands an order to whatever drives the run. If the run ends first, the order is withdrawn and not taken.
func send(ctx context.Context, st *store.Store, r *Run, o board.Order) (taken bool, err error) {
	o.ID = uuid.NewString()
	if err := st.Write(func(tx *store.Tx) error {
		return tx.Do("INSERT INTO orders VALUES (?, ?, ?, NULL)", o.ID, r.UUID, store.JSON(o))
	}); err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, replyPatience,
		problem.New(problem.LockBusy, "run %s does not answer", r.Name).WithHint("end it with: oarlock stop %s, and try again", r.Name))
	defer cancel()
	r.wake()
	if r.Cluster != nil {
		_, err = mirror.Ask(ctx, st, mirror.Deliver, mirror.Request{Run: r.UUID, Order: o.ID})
	} else {
		err = st.Until(ctx, func() (bool, error) { return IsOver(st, r.UUID, o.ID) })
	}
	var replies []*problem.Reply
	withdrawal := st.Write(func(tx *store.Tx) (err error) {
		replies, err = store.All(tx, func(reply **problem.Reply) []any { return []any{store.JSON(reply)} }, "DELETE FROM orders WHERE id = ? RETURNING reply", o.ID)
		return err
	})
	if len(replies) > 0 && replies[0] != nil {
		return true, replies[0].Err()
	}
	return false, cmp.Or(err, withdrawal)
}

// IsOver reports that an order has had its reply, or will get none.
func IsOver(st *store.Store, uuid, id string) (bool, error) {
	r, err := Peek(st, uuid)
	if err != nil {
		return false, err
	}
	_, waits, err := WaitingOrder(st, uuid, id)
	return !waits || !r.Status.Live(), err
}

// WaitingOrder finds an order that has had no reply.
func WaitingOrder(st *store.Store, uuid, id string) (board.Order, bool, error) {
	waiting, err := store.Get(st, func(tx *store.Tx) ([]board.Order, error) { return waitingOrders(tx, uuid) })
	for _, o := range waiting {
		if o.ID == id {
			return o, true, err
		}
	}
	return board.Order{}, false, err
}

func waitingOrders(tx *store.Tx, uuid string) ([]board.Order, error) {
	return store.All(tx, func(o *board.Order) []any { return []any{store.JSON(o)} }, "SELECT body FROM orders WHERE run = ? AND reply IS NULL ORDER BY rowid", uuid)
}

// wake tells a controller to look at its record. It also does so now and then, so a signal that cannot be sent does no harm.
func (r *Run) wake() {
	if r.ControllerPID != nil {
		_ = errors.Join(r.Controller.Signal(wakeSignal), r.Controller.Signal(syscall.SIGCONT))
	}
}

func applyLocked(ctx context.Context, st *store.Store, uuid string, orders []board.Order) (*Lock, error) {
	l, err := Take(st, uuid, "resume")
	if err != nil {
		return nil, err
	}
	r := l.Run
	b, _, err := LoadBoard(st, r)
	if err != nil {
		return l, err
	}
	last := orders[len(orders)-1]
	if last.Verb == board.Rebase && (r.Tip != last.Onto.From || r.Status == board.Interrupted) {
		return l, problem.New(problem.LockBusy, "run %s has not come to an end", r.Name).WithHint("end it with: oarlock stop %s, and try again", r.Name)
	}
	// A branch that the person has taken over would halt the run, and so turn its success into a failure.
	if r.Cluster == nil && (r.Status == board.Succeeded || slices.Contains([]board.Verb{board.Drop, board.Rebase, board.Add, board.Pick}, last.Verb)) {
		branch := localBranch{st, r.Site}
		if err := cmp.Or(branch.refuseIfCheckedOut(ctx), branch.ensure(ctx, b.Tip, b.Queue.Advance)); err != nil {
			return l, problem.New(problem.Of(err).Code, "%s", problem.Of(err).Message).WithHint("%s", branch.howToFree(err, b.Tip))
		}
	}
	if last.Verb == board.Add {
		b.Times.Since = time.Now() // no driver has run meanwhile
	} else {
		orders = append(orders, board.Order{Verb: board.Continue})
	}
	for _, o := range orders {
		if err := b.Apply(o, time.Now()); err != nil {
			return l, err
		}
	}
	if r.Cluster == nil {
		if err := cmp.Or(step.CheckSandbox(ctx, b.Plan()), step.CheckAgents(st, b.Plan(), b.Launching(), r.Site.Checkout)); err != nil {
			return l, err
		}
	}
	if last.Verb == board.Rebase {
		err = leaveBranch(ctx, st, r, b.Tip)
	} else {
		err = followBase(ctx, st, r, b)
	}
	if err != nil {
		return l, err
	}
	return l, l.save(b, board.Running, func(tx *store.Tx) error {
		// An order that still waits is from a command that was killed.
		err := errors.Join(tx.Do("DELETE FROM orders WHERE run = ? AND reply IS NULL", uuid),
			tx.Do("UPDATE runs SET controller = NULL, stopping = 0, base_commit = ? WHERE uuid = ?", r.BaseCommit, uuid))
		if err != nil || r.Status != board.Interrupted {
			return err
		}
		return tx.Emit(Resumed, r.Subject(), nil)
	})
}

// leaveBranch lets a run start from another commit. The controller makes a missing branch at the tip that is on record,
// so a crash on either side of that record is harmless.
func leaveBranch(ctx context.Context, st *store.Store, r *Run, base string) error {
	repo, branch := r.Site.Repo(), localBranch{st, r.Site}
	if err := cmp.Or(branch.refuseIfCheckedOut(ctx), repo.SetRef(ctx, git.EarlierRef(r.UUID, r.Tip), r.Tip)); err != nil {
		return err
	}
	r.BaseCommit = base
	if at, err := repo.Commit(ctx, branch.ref()); err != nil || at != r.Tip {
		return err
	}
	return repo.DeleteRefs(ctx, git.Ref{Name: branch.ref(), Commit: r.Tip})
}

// followBase moves a run whose base was broken, and that has merged nothing, to where the base is now.
func followBase(ctx context.Context, st *store.Store, r *Run, b *board.Board) error {
	repo, branch := r.Site.Repo(), localBranch{st, r.Site}
	if r.Reason != store.Text(board.VerifyBroken) || r.Tip != r.BaseCommit {
		return nil
	}
	_, now, err := findBase(ctx, repo, r.Base)
	if err != nil || now == r.Tip {
		return err
	}
	if ahead, err := repo.Contains(ctx, now, r.Tip); err != nil || !ahead {
		return err
	}
	at, err := repo.Commit(ctx, branch.ref())
	if err != nil || at != "" && at != r.Tip {
		return err
	}
	// The controller makes a missing branch at the tip, so a crash on either side of the record is harmless.
	if at != "" {
		if err := branch.refuseIfCheckedOut(ctx); err != nil {
			return err
		}
		if err := repo.DeleteRefs(ctx, git.Ref{Name: branch.ref(), Commit: at}); err != nil {
			return err
		}
	}
	r.BaseCommit, b.Tip, b.TipVerified = now, now, false
	b.Queue.StartAnew()
	return nil
}

// Stop ends a run's jobs, seals their work and returns the record once the run is over.
func Stop(ctx context.Context, st *store.Store, uuid string) (*Run, error) {
	// A controller may die at any time, and then another must see to its jobs.
	for range 3 {
		if err := orderStop(ctx, st, uuid); err != nil {
			return nil, err
		}
		if r, err := Wait(ctx, st, uuid); err != nil || r.Status != board.Interrupted {
			return r, err
		}
	}
	return nil, problem.New(problem.Failed, "the run's controller keeps dying").WithHint("see %s", LogPath(st, uuid))
}

// orderStop puts the order on the run's own row, where it stands until the run has ended, whoever drives it by then.
func orderStop(ctx context.Context, st *store.Store, uuid string) error {
	err := st.Write(func(tx *store.Tx) error {
		r, err := selectRun(tx, uuid)
		if err != nil || !r.Status.Live() || r.stopping {
			return err
		}
		return errors.Join(tx.Do("UPDATE runs SET stopping = 1 WHERE uuid = ?", uuid), tx.Emit(StopAsked, r.Subject(), nil))
	})
	if err != nil {
		return err
	}
	r, err := Peek(st, uuid)
	switch {
	case err != nil:
	case r.Status == board.Interrupted:
		return startIfInterrupted(st, uuid)
	case r.Cluster != nil && r.Status.Live():
		_, err = mirror.Ask(ctx, st, mirror.Stop, mirror.Request{Run: uuid})
	default:
		r.wake()
	}
	return err
}

func startIfInterrupted(st *store.Store, uuid string) error {
	l, err := Take(st, uuid, "stop")
	if problem.Is(err, problem.LockBusy) {
		return nil
	} else if err != nil {
		return err
	}
	defer l.Unlock()
	if l.Run.Status != board.Interrupted {
		return nil
	}
	return l.Start()
}

// StopTask stops a task that is at work. Its work is sealed, and the rest of the run continues.
func StopTask(ctx context.Context, st *store.Store, r *Run, id string) (t *TaskDetail, err error) {
	if r.Status.Live() {
		_, err = send(ctx, st, r, board.Order{Verb: board.Stop, Task: id})
	}
	if err == nil {
		t, err = WaitForTask(ctx, st, r, id)
	}
	if err == nil && (t.Status.Active() || t.Status == plan.Waiting) {
		err = problem.New(problem.Usage, "task %s/%s is not at work", r.Name, t.ID).WithHint("stop the whole run with: oarlock stop %s", r.Name)
	}
	return t, err
}
