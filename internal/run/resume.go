package run

import (
	"context"
	"errors"
	"math"
	"time"

	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// ResumeSpec is what changes when a run goes on. Its zero value gives every failed task fresh attempts.
type ResumeSpec struct {
	// Plan replaces the run's own for the tasks that are not done.
	Plan *plan.Plan
	// Budget is the run's new total in USD, if it is not 0.
	Budget float64
	// Task is the only failed task to try again. Prompt, Recheck and Skip are for it.
	Task    string
	Prompt  string
	Recheck bool
	Skip    bool
}

func (s ResumeSpec) isForATask() bool { return s.Task != "" || s.Prompt != "" || s.Recheck || s.Skip }

// Resume records that a run goes on, and returns its lock to Start. It returns nil for a run that has
// succeeded and is given nothing more to do.
func Resume(ctx context.Context, st *store.Store, uuid string, spec ResumeSpec) (*Lock, error) {
	if r, err := Peek(st, uuid); err == nil && r.Status == Interrupted && spec.Plan != nil {
		// What is still running was started by the old plan.
		if _, err := Stop(ctx, st, uuid); err != nil {
			return nil, err
		}
	}
	lock, err := Take(st, uuid, "resume")
	if err != nil {
		return nil, err
	}
	if lock.Run.Status == Succeeded && spec == (ResumeSpec{}) {
		lock.Unlock()
		return nil, nil
	}
	if err := resume(ctx, lock, spec); err != nil {
		lock.Unlock()
		return nil, err
	}
	return lock, nil
}

// resumption is the changes that a resume makes, before they are stored.
type resumption struct {
	*ledger
	board  *Board
	now    time.Time
	writes []func(*store.Tx) error
}

func resume(ctx context.Context, lock *Lock, spec ResumeSpec) error {
	l, board, err := load(lock)
	if err != nil {
		return err
	}
	r := &resumption{ledger: l, board: board, now: time.Now()}
	if spec.Plan != nil {
		if err := r.replan(spec.Plan); err != nil {
			return err
		}
	}
	if spec.Budget != 0 {
		if err := r.fund(spec.Budget); err != nil {
			return err
		}
	}
	if spec.isForATask() {
		if spec.Task, err = whichTask(lock.store, lock.Run, spec.Task); err != nil {
			return err
		}
		if err := r.direct(ctx, spec); err != nil {
			return err
		}
	}
	var launching []plan.Task
	for i, s := range board.Tasks {
		// A run that was only cut off goes on as it would have, with its failures.
		if s.Status == plan.Stopped || s.Status == plan.Failed && spec.Task == "" && (lock.Run.Status != Interrupted || spec != ResumeSpec{}) {
			board.Set(i, s.Resume())
		}
		if s := &board.Tasks[i]; s.Status == plan.Pending && lock.Run.Cluster == nil {
			t := l.plan.Tasks[i]
			if s.midAttempt() && s.Attempt.Recheck {
				if t.Agent = nil; s.Attempt.ByHand {
					t.Review = nil
				}
			}
			launching = append(launching, t)
		}
	}
	if err := checkAgents(lock.store, launching, l.site.Checkout); err != nil {
		return err
	}
	if err := r.followBase(ctx); err != nil {
		return err
	}
	return r.store()
}

func (r *resumption) flush(tx *store.Tx) error {
	for _, write := range r.writes {
		if err := write(tx); err != nil {
			return err
		}
	}
	return nil
}

func (r *resumption) store() error {
	b, run := r.board, r.lock.Run
	return r.commit(b, func(tx *store.Tx) error {
		if err := r.flush(tx); err != nil {
			return err
		}
		err := tx.Do(`UPDATE runs SET status = ?, end_time = NULL, halt = NULL, controller = NULL, stopping = 0,
			base_commit = ?, tip = ?, tip_verified = ?, batch = ?, budget = nullif(?, 0) WHERE uuid = ?`,
			Running, run.BaseCommit, b.Tip, b.TipVerified, store.JSON(b.Batch), r.plan.Budget, run.UUID)
		return errors.Join(err, tx.Emit(Resumed, run.Subject(), nil))
	})
}

func (r *resumption) fund(budget float64) error {
	if spent := r.board.Spent(); !(budget > spent) || math.IsInf(budget, 0) {
		return problem.New(problem.Usage, "run %s has spent %s, so a budget of %v leaves nothing", r.site.Name, text.Dollars(&spent), budget).
			WithHint("give the total for the whole run, in US dollars")
	}
	r.plan.Budget = budget
	r.writes = append(r.writes, func(tx *store.Tx) error {
		return tx.Do("UPDATE plans SET plan = ? WHERE run = ?", store.JSON(r.plan), r.site.UUID)
	})
	return nil
}

// followBase moves a run whose base was broken, and that has merged nothing, to where the base is now.
func (r *resumption) followBase(ctx context.Context) error {
	run, repo := r.lock.Run, r.site.Repo()
	if run.Reason != store.Text(VerifyBroken) || run.Tip != run.BaseCommit {
		return nil
	}
	_, now, err := findBase(ctx, repo, run.Base)
	if err != nil || now == run.Tip {
		return err
	}
	if ahead, err := repo.Contains(ctx, now, run.Tip); err != nil || !ahead {
		return err
	}
	// The controller makes a missing branch at the tip, so a crash on either side of the record is harmless.
	ref := localBranch{site: r.site}.ref()
	if at, err := repo.Commit(ctx, ref); err != nil || at != "" && at != run.Tip {
		return err
	} else if at != "" {
		if err := (localBranch{r.lock.store, r.site}).refuseIfCheckedOut(ctx); err != nil {
			return err
		}
		if err := repo.DeleteRefs(ctx, git.Ref{Name: ref, Commit: at}); err != nil {
			return err
		}
	}
	run.BaseCommit, r.board.Tip = now, now
	return nil
}

// dropBatch gives up a merge that a halt left behind, unless its branch may have moved.
func (r *resumption) dropBatch() error {
	if b := r.board.Batch; b != nil && (b.Verdict != nil || r.lock.Run.Status == Interrupted) {
		return problem.New(problem.Usage, "run %s is in the middle of a merge", r.site.Name).
			WithHint("first let it finish with: oarlock resume %s", r.site.Name)
	}
	r.board.Batch = nil
	return nil
}

// direct does what the person asks for one task.
func (r *resumption) direct(ctx context.Context, spec ResumeSpec) error {
	i, ok := r.board.graph.Index(spec.Task)
	if !ok {
		return r.lock.store.Read(func(tx *store.Tx) error { return unknownTask(tx, r.lock.Run, spec.Task) })
	}
	t, s := &r.plan.Tasks[i], r.board.Tasks[i]
	switch {
	case s.Status == plan.Done:
		return problem.New(problem.Usage, "task %s/%s is done", r.site.Name, t.ID).WithHint("a finished task never runs again")
	case s.Status.Active():
		return stillAtWork(r.lock.Run, t.ID)
	case s.Status == plan.Blocked && spec == (ResumeSpec{Task: spec.Task}):
		return problem.New(problem.Usage, "task %s/%s is blocked (%s)", r.site.Name, t.ID, s.Reason).
			WithHint("resume or skip the task that failed, and this one follows")
	case spec.Prompt != "" && t.Agent == nil:
		return problem.New(problem.Usage, "task %s/%s runs a command, which takes no prompt", r.site.Name, t.ID).
			WithHint("correct the plan and give it with --plan FILE")
	case s.queued():
		if err := r.dropBatch(); err != nil {
			return err
		}
	}
	switch {
	case spec.Skip:
		s = s.Skip(r.now)
	case spec.Recheck:
		return r.recheck(ctx, i)
	case spec.Prompt != "":
		s = s.Restart(r.now)
		s.Hint = spec.Prompt
	case s.Status == plan.Skipped:
		s = s.Restart(r.now)
	default:
		s = s.Resume()
	}
	r.board.Set(i, s)
	return nil
}

func (r *resumption) recheck(ctx context.Context, task int) error {
	id, s := r.plan.Tasks[task].ID, r.board.Tasks[task]
	o, err := store.Get(r.lock.store, func(tx *store.Tx) (*opened, error) {
		_, o, err := readTask(tx, r.lock.Run, id)
		return o, err
	})
	if err != nil {
		return err
	}
	kept, err := keptWorktree(r.lock.store, r.site, &s)
	if err != nil {
		return err
	}
	work, mended := s.Attempt.Work, s.Attempt.Mended
	switch {
	case kept != nil:
		// What the person has added cannot be told from the task's own work here, so all of it is judged.
		if work, err = r.site.seal(ctx, kept, r.plan, id, s.Attempt.Number+1, work); err != nil {
			return err
		}
		o, s.Attempt.Unsealed = nil, false
	case o != nil:
		if mended, err = sealOpened(ctx, r.lock.store, r.site, r.plan, id, &s, o); err != nil {
			return err
		}
		work = o.Work
		r.writes = append(r.writes, func(tx *store.Tx) error { return putOpened(tx, r.site.UUID, id, o) })
	case work.Seal == "" || s.needsItsWorktree():
		return problem.New(problem.Usage, "task %s/%s has no sealed work to check", r.site.Name, id).
			WithHint("do the work in the worktree that this gives: oarlock open %s/%s", r.site.Name, id)
	case r.plan.Tasks[task].Proof == "" && !s.Attempt.Worked && !s.workSucceeded():
		return problem.New(problem.Usage, "task %s/%s did not finish its work, and has no proof that could show it done", r.site.Name, id).
			WithHint("try again with: oarlock resume %[1]s/%[2]s, or finish it by hand after: oarlock open %[1]s/%[2]s", r.site.Name, id)
	}
	before := s.Restart(r.now).Attempt
	if before.Number > 0 {
		r.writes = append(r.writes, func(tx *store.Tx) error { return r.putAttempt(tx, id, before) })
	}
	r.board.Set(task, s.Recheck(work, o != nil, mended, r.now))
	return nil
}
