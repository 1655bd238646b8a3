package control

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/delivery"
	"oarlock/internal/land"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

// AlreadyLanded refuses to drop work that the base has.
const AlreadyLanded problem.Code = "already_landed"

// Drop takes worktree jobs, runs and tasks out of what will land, or with undo brings them back. The tasks of one run go
// together or not at all, and it waits for the verify of what remains. Beside an error are the results of what came before it.
func (c *Control) Drop(ctx context.Context, names []string, undo bool) (results []Result, err error) {
	var targets []Target
	for _, name := range names {
		t, err := c.resolveWork(ctx, name, store.Run, store.Job)
		if err == nil {
			err = c.checkCaller(ctx, "drop", t)
		}
		if err != nil {
			return nil, err
		}
		targets = append(targets, t)
	}
	for len(targets) > 0 {
		first := targets[0]
		var tasks []string
		targets = slices.DeleteFunc(targets, func(t Target) bool {
			together := t.UUID == first.UUID && (t.Task == "") == (first.Task == "")
			if together && !slices.Contains(tasks, t.Task) {
				tasks = append(tasks, t.Task)
			}
			return together
		})
		var some []Result
		if first.Task == "" {
			some, err = c.dropWhole(ctx, first, undo)
		} else {
			some, err = c.dropTasks(ctx, first, tasks, undo)
		}
		if err != nil {
			return results, err
		}
		results = append(results, some...)
	}
	return results, nil
}

func dropResult(record any, name string, undo, changed bool) Result {
	result := say(record, "dropped %[1]s; bring it back with: oarlock drop %[1]s --undo", name)
	switch {
	case undo && changed:
		result = say(record, "%s is back", name)
	case undo:
		result = say(record, "%s is not dropped", name)
	case !changed:
		result = say(record, "%s was dropped already", name)
	}
	result.Already = !changed
	return result
}

func refuseLanded(name string) error {
	return problem.New(AlreadyLanded, "%s has landed, so it cannot be dropped", name).WithHint("take it back with: git revert")
}

func (c *Control) dropWhole(ctx context.Context, t Target, undo bool) ([]Result, error) {
	held, err := work.Hold(ctx, c.Store, t.Subject, "drop")
	if err != nil {
		return nil, err
	}
	defer held.Release()
	if !undo {
		if err := c.checkDropWhole(ctx, held.Work); err != nil {
			return nil, err
		}
	}
	var changed bool
	if err := held.Write(func(tx *store.Tx) (err error) {
		changed, err = held.NoteDrop(tx, undo)
		return err
	}); err != nil {
		return nil, err
	}
	standing, err := held.Standing(ctx, c.Store)
	if err != nil {
		return nil, err
	}
	if undo && standing.Delivery.State == delivery.Dropped {
		return nil, problem.New(problem.Usage, "each task of %s was dropped by itself", t.Name).WithHint("bring one back with: oarlock drop %s/TASK --undo", t.Name)
	}
	var record any = held.Job
	if held.Run != nil {
		record = held.Run
	}
	return []Result{dropResult(record, t.Name, undo, changed)}, nil
}

func (c *Control) checkDropWhole(ctx context.Context, w *work.Work) error {
	standing, err := w.Standing(ctx, c.Store)
	switch d := standing.Delivery; {
	case err != nil:
		return err
	case d.State.Arrived():
		return refuseLanded(w.Name)
	case d.State == delivery.Pushed || d.State == delivery.Open:
		c.warn(fmt.Sprintf("%s is %s, and that stays as it is", w.Name, d.Summary()))
	}
	switch r := w.Run; {
	case r == nil:
		return nil
	case r.Status == board.Interrupted:
		return problem.New(problem.JobRunning, "run %s was interrupted, and its jobs may still run", r.Name).WithHint("first end it with: oarlock stop %s", r.Name)
	}
	return c.checkFollowers(ctx, w.Run, w.Name, w.To)
}

// checkFollowers refuses to drop work that would land all the same, as a part of a run that began on it.
func (c *Control) checkFollowers(ctx context.Context, r *run.Run, name, commit string) error {
	followers, err := run.Followers(c.Store, r)
	if err != nil {
		return err
	}
	for _, later := range followers {
		dropped, err := store.Get(c.Store, func(tx *store.Tx) (bool, error) { return work.IsDropped(tx, later.UUID) })
		if err != nil {
			return err
		}
		if has, _ := r.Site.Repo().Contains(ctx, later.BaseCommit, commit); has && !dropped {
			return problem.New(board.Needed, "%s is needed by the run %s, which began on it", name, later.Name).WithHint("first: oarlock drop %s", later.Name)
		}
	}
	return nil
}

// refuseDropped keeps a run or a job that is dropped as a whole from changing unseen.
func (c *Control) refuseDropped(t Target) error {
	dropped, err := store.Get(c.Store, func(tx *store.Tx) (bool, error) { return work.IsDropped(tx, t.UUID) })
	if dropped {
		return work.RefuseDropped(t.Name)
	}
	return err
}

func (c *Control) dropTasks(ctx context.Context, t Target, ids []string, undo bool) (results []Result, err error) {
	if err := c.refuseDropped(t); err != nil {
		return nil, err
	}
	held, err := work.HoldTasks(ctx, c.Store, t.Subject) // so that none of them lands meanwhile
	if err != nil {
		return nil, err
	}
	defer held.Release()
	r := held.Run
	due, err := c.checkDropTasks(ctx, r, ids, undo)
	if err != nil {
		return nil, err
	}
	b, _, err := run.LoadBoard(c.Store, r)
	if err != nil {
		return nil, err
	}
	// A drop that was cut off just before the run's end has left only that to do.
	if len(due) > 0 || r.Status == board.Interrupted && b.Queue.OnlyDrop {
		lock, err := run.Give(ctx, c.Store, r, board.Order{Verb: board.Drop, Tasks: ids, Undo: undo})
		if err == nil && lock != nil {
			err = lock.Start()
		}
		if err == nil {
			err = c.awaitDrop(ctx, r, slices.Concat(due, ids)[:max(len(due), 1)], undo)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, id := range ids {
		task, err := run.GetTask(c.Store, r, id)
		if err != nil {
			return nil, err
		}
		result := dropResult(task, r.Name+"/"+task.ID, undo, slices.Contains(due, task.ID))
		if undo && !r.Status.Live() && (task.Status == plan.Pending || task.Status == plan.Stopped) {
			result.Message += "; its work is still to be done: oarlock resume " + r.Name + "/" + task.ID
		}
		results = append(results, result)
	}
	return results, nil
}

// checkDropTasks refuses what only git can tell, and gives the tasks that are not yet as they should be.
func (c *Control) checkDropTasks(ctx context.Context, r *run.Run, ids []string, undo bool) (due []string, err error) {
	w := work.OfRun(r)
	if _, err := w.Standing(ctx, c.Store); err != nil {
		return nil, err
	}
	for _, id := range ids {
		i := slices.IndexFunc(r.Tasks, func(t board.Task) bool { return strings.EqualFold(t.ID, id) })
		if i < 0 {
			_, err := run.GetTask(c.Store, r, id)
			return nil, err
		}
		t, name := &r.Tasks[i], r.Name+"/"+r.Tasks[i].ID
		if (t.Status == plan.Dropped) != undo {
			continue
		}
		if due = append(due, t.ID); undo || len(t.Commits) == 0 {
			continue
		}
		if landed, err := w.PartLanded(ctx, c.Store, t); err != nil {
			return nil, err
		} else if landed {
			return nil, refuseLanded(name)
		}
		if err := c.checkFollowers(ctx, r, name, t.Commits[0]); err != nil {
			return nil, err
		}
		if d := t.Delivery; d.State == delivery.Pushed || d.State == delivery.Open {
			c.warn(fmt.Sprintf("%s is %s, and that changes only at the next land", name, d.Summary()))
		}
	}
	return due, nil
}

// awaitDrop returns how a drop has ended. If the run is live for nothing else, it waits for its end too.
func (c *Control) awaitDrop(ctx context.Context, r *run.Run, ids []string, undo bool) error {
	task, err := run.WaitForDrop(ctx, c.Store, r, ids[0])
	if err != nil {
		return err
	}
	if b, _, err := run.LoadBoard(c.Store, r); err != nil {
		return err
	} else if b.Queue.OnlyDrop {
		if _, err := run.Wait(ctx, c.Store, r.UUID); err != nil {
			return err
		}
	}
	what := r.Name + " without " + text.Some(ids, 5)
	if undo {
		what = r.Name + " with " + text.Some(ids, 5) + " again"
	}
	switch f := task.DropFailure; {
	case (task.Status == plan.Dropped) != undo:
		return nil
	case f == nil:
		return problem.New(problem.Failed, "run %s was cut off before its branch was rebuilt", r.Name).WithHint("nothing is lost; run the same command to continue")
	case f.Step == board.StepMerge:
		return problem.New(land.Conflict, "%s has a %s", what, strings.TrimPrefix(f.Reason, "merge: ")).
			WithHint("nothing has changed; name that task too, or have one of them revised with: oarlock resume %s/TASK --prompt TEXT", r.Name)
	case f.Step == board.StepVerify:
		return problem.New(land.VerifyFailed, "%s fails verify: %s\n%s", what, strings.TrimPrefix(f.Reason, "verify: "), text.LastLines(f.Output, board.HaltLines)).
			WithHint("nothing has changed; the whole log: oarlock logs %.8s", f.Job)
	default:
		return problem.New(problem.Failed, "%s", f.Reason).WithHint("nothing has changed; see: oarlock show %s", r.Name)
	}
}
