package run

import (
	"cmp"
	"context"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/store"
)

// whichTask is id, or for a run's name alone the only task that can be meant: its one task, or its one failed task.
func whichTask(st *store.Store, r *Run, id string) (string, error) {
	if id != "" {
		return id, nil
	}
	whole, err := Get(st, r.UUID)
	if err != nil {
		return "", err
	}
	for _, t := range whole.Tasks {
		if len(whole.Tasks) == 1 || t.Status == plan.Failed && whole.Count(plan.Failed) == 1 {
			return t.ID, nil
		}
	}
	return "", problem.New(problem.Usage, "%s is a run of several tasks", r.Name).
		WithHint("name one as %[1]s/TASK; see them with: oarlock show %[1]s", r.Name)
}

// TaskJob is the uuid of a task's latest agent or command, or of its setup if it got no further.
func TaskJob(st *store.Store, r *Run, id string) (string, error) {
	id, err := whichTask(st, r, id)
	if err != nil {
		return "", err
	}
	t, err := GetTask(st, r, id)
	if err != nil {
		return "", err
	}
	if uuid := cmp.Or(t.Job, t.StepJob); uuid != "" {
		return string(uuid), nil
	}
	return "", problem.New(problem.Failed, "task %s/%s is %s, and has started no job", r.Name, t.ID, t.Status).
		WithHint("see: oarlock show %s", r.Name)
}

// WaitForTask returns a task once it will do nothing more in this run, or no controller drives the run.
func WaitForTask(ctx context.Context, st *store.Store, r *Run, id string) (t *TaskDetail, err error) {
	err = st.Until(ctx, func() (bool, error) {
		now, err := Peek(st, r.UUID)
		if err == nil {
			t, err = GetTask(st, r, id)
		}
		return err != nil || !now.Status.Live() || !t.Status.Active() && t.Status != plan.Pending && t.Status != plan.Waiting, err
	})
	return t, err
}
