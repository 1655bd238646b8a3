package control

import (
	"context"
	"fmt"
	"strings"

	"oarlock/internal/agent"
	"oarlock/internal/gc"
	"oarlock/internal/land"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

// Diff finds what a worktree job, a run or a task would land.
func (c *Control) Diff(ctx context.Context, name string) (*work.Diff, error) {
	t, err := c.resolveWork(ctx, name, store.Run, store.Job)
	if err != nil {
		return nil, err
	}
	w, err := work.Find(ctx, c.Store, t.Subject, t.Task)
	if err != nil {
		return nil, err
	}
	return w.Diff(ctx, c.Store)
}

// Open gives a worktree with a task's work.
func (c *Control) Open(ctx context.Context, name string) (*run.Opened, error) {
	t, err := c.Resolve(ctx, name, store.Run)
	if err != nil {
		return nil, err
	}
	r, err := run.Peek(c.Store, t.UUID)
	if err != nil {
		return nil, err
	}
	opened, err := run.Open(ctx, c.Store, r, t.Task)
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

// Land takes the work of a run or a worktree job to its base, or to a remote. The record is a *land.Result.
func (c *Control) Land(ctx context.Context, name string, opts land.Options) (Result, error) {
	t, err := c.resolveWork(ctx, name, store.Run, store.Job)
	if err == nil {
		err = c.checkLanding(ctx, t, opts)
	}
	if err != nil {
		return Result{}, err
	}
	opts.By = c.Caller.UUID
	landed, err := land.Land(ctx, c.Store, t.Subject, opts)
	if err != nil {
		return Result{}, err
	}
	c.warn(landed.Warnings...)
	result := Result{Record: landed, Message: describeLanding(landed)}
	if landed.Opened {
		result.Message += "\nopened " + string(landed.URL)
	} else if landed.URL != "" {
		result.Message += "\nits pull request is " + string(landed.URL)
	}
	return result, nil
}

func (c *Control) checkLanding(ctx context.Context, t Target, opts land.Options) error {
	if t.Task != "" {
		return problem.New(problem.Usage, "a task lands with its run").WithHint("run: oarlock land %s", t.Name)
	}
	if opts.AllowProtected {
		return c.CheckPerson("land protected files")
	}
	if c.Caller.Job != "" {
		if own, err := c.jobs().Get(ctx, string(c.Caller.Job)); err != nil {
			return err
		} else if own.Worktree != nil || own.Spec.Owner.Run != "" {
			return problem.New(agent.NotYours, "%s works in a worktree, and lands nothing", c.Caller.Name).WithHint("end your turn, and whoever started you takes your work")
		}
	}
	return c.checkCaller(ctx, "land", t)
}

func describeLanding(r *land.Result) string {
	facts := []string{text.Count(r.Commits, "commit")}
	for _, fact := range []struct {
		holds bool
		text  string
	}{
		{r.Replayed, "replayed"}, {r.Verified, "verified"}, {r.Replayed && !r.Verified, "with no verify to run"}, {r.Signed, "signed"},
	} {
		if fact.holds {
			facts = append(facts, fact.text)
		}
	}
	switch {
	case r.Empty:
		return r.Name + " changed nothing, so there is nothing to land"
	case r.Already && r.How == work.Merged && r.Remote != "":
		return fmt.Sprintf("%s is already merged into the remote's %s", r.Name, r.Base)
	case r.Already && r.How == work.Merged:
		return fmt.Sprintf("%s has already landed on %s", r.Name, r.Base)
	case r.Already:
		return fmt.Sprintf("%s/%s is up to date, at %.12s", r.Remote, r.Branch, r.Commit)
	case r.How == work.Merged:
		return fmt.Sprintf("landed %s on %s, now at %.12s: %s", r.Name, r.Base, r.Commit, strings.Join(facts, ", "))
	}
	return fmt.Sprintf("pushed %s to %s/%s, now at %.12s: %s", r.Name, r.Remote, r.Branch, r.Commit, strings.Join(facts, ", "))
}

// Discarding works out what giving up some jobs and runs would lose. Nothing goes until its Do.
func (c *Control) Discarding(ctx context.Context, names ...string) (*gc.Discard, error) {
	if err := c.CheckPerson("discard work"); err != nil {
		return nil, err
	}
	var subjects []store.Subject
	for _, name := range names {
		t, err := c.Resolve(ctx, name, store.Run, store.Job)
		if err != nil {
			return nil, err
		}
		if t.Task != "" {
			return nil, problem.New(problem.Usage, "%s is a part of run %s", name, t.Name).WithHint("discard the run as a whole")
		}
		subjects = append(subjects, t.Subject)
	}
	return gc.Discarding(ctx, c.Store, subjects...)
}
