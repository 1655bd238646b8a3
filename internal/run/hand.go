package run

import (
	"context"
	"errors"

	"oarlock/internal/problem"
	"oarlock/internal/run/board"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
)

// InHand is the worktree that the person has opened for a task.
type InHand struct {
	Task, Path string

	store *store.Store
	run   *Run
	idle  idleTask
}

// FindOpened gives a task's opened worktree, also while the task is at work in its own. It is nil if there is none.
func FindOpened(st *store.Store, r *Run, id string) (*InHand, error) {
	id, err := whichTask(st, r, id)
	if err != nil {
		return nil, err
	}
	b, _, err := LoadBoard(st, r)
	if err != nil {
		return nil, err
	}
	t := idleTask{plan: b.Plan()}
	if t.index, err = b.Find(id); err != nil {
		return nil, err
	}
	t.id = t.plan.Tasks[t.index].ID
	if t.opened, err = readOpened(st, r.UUID, t.id); err != nil || t.opened == nil || t.opened.Removed {
		return nil, err
	}
	return &InHand{Task: t.id, Path: t.opened.Path, store: st, run: r, idle: t}, nil
}

func readOpened(st *store.Store, uuid, id string) (o *opened, err error) {
	err = st.Read(func(tx *store.Tx) error {
		return tx.QueryRow("SELECT opened FROM tasks WHERE run = ? AND id = ?", uuid, id).Scan(store.JSON(&o))
	})
	return o, err
}

// Variables are those that the task's commands get there.
func (h *InHand) Variables(ctx context.Context) ([]string, error) {
	return step.NewSteps(h.store).Variables(ctx, h.idle.opened.describe(h.run.Site, h.idle.plan, h.idle.index))
}

// TearDown runs the task's teardown there, once, and returns its own failure.
func (h *InHand) TearDown(ctx context.Context) (*board.Failure, error) {
	return h.idle.opened.close(ctx, h.store, h.run.Site, h.idle.plan, h.idle.index)
}

// NoteRemoved records that the worktree is gone on purpose.
func (h *InHand) NoteRemoved() error {
	o := h.idle.opened
	o.Closed, o.Removed = true, true
	return h.store.Write(func(tx *store.Tx) error {
		return errors.Join(putOpened(tx, h.run.UUID, h.Task, o), tx.Emit(TaskClosed, h.run.Subject(), store.Data{"task": h.Task, "path": o.Path}))
	})
}

// Conversation finds a task, and the uuids of the jobs that may have its agent's conversation, the latest first.
func Conversation(st *store.Store, r *Run, id string) (t *TaskDetail, jobs []string, err error) {
	if id, err = whichTask(st, r, id); err != nil {
		return nil, nil, err
	}
	if t, err = GetTask(st, r, id); err != nil {
		return nil, nil, err
	}
	switch {
	case r.Cluster != nil:
		return nil, nil, problem.New(problem.Usage, "the conversation of %s/%s is on a cluster's worker", r.Name, t.ID).
			WithHint("work on its files with: oarlock open %s/%s", r.Name, t.ID)
	case t.Agent == "" || t.Latest() == nil:
		return nil, nil, problem.New(problem.Usage, "task %s/%s has had no agent, so it has no conversation", r.Name, t.ID).
			WithHint("work on its files with: oarlock open %s/%s", r.Name, t.ID)
	}
	return t, []string{string(t.Job), t.Latest().Conversation}, nil
}
