package control

import (
	"context"
	"strings"

	"oarlock/internal/gc"
	"oarlock/internal/job"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
	"oarlock/internal/worktree"
)

// Open gives a worktree with the work of a task or a worktree job.
func (c *Control) Open(ctx context.Context, name string) (*run.Opened, error) {
	t, err := c.resolveWork(ctx, name, store.Run, store.Job)
	if err != nil {
		return nil, err
	}
	opened, err := c.open(ctx, t)
	if err != nil {
		return nil, err
	}
	if f := opened.SetupFailure; f != nil {
		c.warn(f.Reason + "\n" + text.LastLines(f.Output, 10))
	}
	if opened.Earlier != "" {
		c.warn("the task has moved on, so this is a new worktree; your edits are still in " + string(opened.Earlier))
	}
	return opened, nil
}

func (c *Control) open(ctx context.Context, t Target) (*run.Opened, error) {
	w, err := work.Find(ctx, c.Store, t.Subject, "")
	if err != nil {
		return nil, err
	}
	if w.Run != nil {
		return run.Open(ctx, c.Store, w.Run, t.Task)
	}
	setup, err := c.jobs().Open(ctx, w.Job)
	opened := &run.Opened{Path: w.Worktree, Commit: w.To, Conflicts: []string{}}
	if setup != nil && setup.Status != job.Succeeded {
		output, _ := setup.Output(board.MaxFailureText) // the reason is of use alone
		opened.SetupFailure = board.NewFailure(board.StepSetup, setup.Summary(), output)
	}
	return opened, err
}

// Closed is the record of Close.
type Closed struct {
	Name string     `json:"name"`
	Path store.Text `json:"path"` // null if there was no worktree
	// Edits says where the changes are that only the worktree had.
	Edits store.Text `json:"edits"`
}

// Close removes the worktree that Open gave, after its teardown. Edits in it are sealed first.
func (c *Control) Close(ctx context.Context, name string) (Result, error) {
	t, err := c.resolveWork(ctx, name, store.Run, store.Job)
	if err == nil {
		err = c.checkCaller(ctx, "close", t)
	}
	if err != nil {
		return Result{}, err
	}
	closed, err := c.closeWorktree(ctx, t)
	switch {
	case err != nil:
		return Result{}, err
	case closed.Path == "":
		return Result{Record: closed, Message: closed.Name + " has no open worktree", Already: true}, nil
	case closed.Edits == "":
		return say(closed, "closed the worktree of %s", closed.Name), nil
	case t.Type == store.Run:
		return say(closed, "closed the worktree of %s; your edits were not rechecked and do not land, and are %s", closed.Name, closed.Edits), nil
	}
	return say(closed, "closed the worktree of %s; your edits are %s", closed.Name, closed.Edits), nil
}

func (c *Control) closeWorktree(ctx context.Context, t Target) (closed Closed, err error) {
	closed.Name = t.fullName()
	w, err := work.Find(ctx, c.Store, t.Subject, "")
	if err != nil {
		return closed, err
	}
	remove := func(path string, tearDown func() error) error {
		edits, err := gc.CloseWorktree(ctx, c.Store, t.Subject, path, tearDown)
		closed.Path, closed.Edits = store.Text(path), store.Text(edits)
		return err
	}
	if w.Run == nil {
		if tree, err := worktree.Find(c.Store, w.Worktree); tree == nil {
			return closed, err
		}
		err = remove(w.Worktree, func() error { return nil })
		return closed, err
	}
	opened, err := run.FindOpened(c.Store, w.Run, t.Task)
	if opened == nil {
		return closed, err
	}
	err = remove(opened.Path, func() error {
		failure, err := opened.TearDown(ctx)
		if failure != nil {
			c.warn(failure.Reason)
		}
		return err
	})
	if err != nil {
		return closed, err
	}
	return closed, opened.NoteRemoved()
}

func (t Target) fullName() string { return strings.TrimSuffix(t.Name+"/"+t.Task, "/") }
