package control

import (
	"cmp"
	"context"
	"os/exec"

	"oarlock/internal/fleet"
	"oarlock/internal/job"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/work"
	"oarlock/internal/worktree"
)

// Show gives an agent.Record, a *job.Job, a *run.Run or a *run.TaskDetail.
func (c *Control) Show(ctx context.Context, name string) (record any, err error) {
	t, err := c.Resolve(ctx, name)
	switch {
	case err != nil:
	case t.Type == store.Agent:
		return c.Agent(ctx, t.UUID)
	case t.Type == store.Job:
		record, err = c.showJob(ctx, t.UUID)
	default:
		record, err = c.showRun(t)
	}
	if err != nil {
		return nil, err
	}
	return record, work.Complete(ctx, c.Store, record)
}

func (c *Control) showJob(ctx context.Context, uuid string) (*job.Job, error) {
	j, err := c.jobs().Get(ctx, uuid)
	if err == nil && j.Agent != nil && len(j.Agent.Claims) > 0 {
		*j.Agent, err = c.Agent(ctx, j.Agent.UUID)
	}
	return j, err
}

func (c *Control) showRun(t Target) (any, error) {
	r, err := run.Get(c.Store, t.UUID)
	if err != nil || t.Task == "" {
		return r, err
	}
	return run.GetTask(c.Store, r, t.Task)
}

// Output finds the job whose log a name means. For one that ran on a cluster's worker, the second result is set in its place.
func (c *Control) Output(ctx context.Context, name string) (*job.Job, *run.WorkerJob, error) {
	t, err := c.Resolve(ctx, name, store.Job, store.Run)
	if err == nil && t.Type == store.Run {
		var r *run.Run
		if r, err = run.Peek(c.Store, t.UUID); err == nil {
			t.UUID, err = run.TaskJob(c.Store, r, t.Task)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	var j *job.Job
	if err == nil {
		j, err = c.jobs().Get(ctx, t.UUID)
	}
	if !problem.Is(err, problem.UnknownName) {
		return j, nil, err
	}
	remote, failure := run.FindWorkerJob(c.Store, cmp.Or(t.UUID, name))
	if remote == nil {
		return nil, nil, cmp.Or(failure, err)
	}
	return nil, remote, nil
}

// Wait returns once all the jobs, runs and tasks have ended. A misspelt name is refused before it waits for any.
func (c *Control) Wait(ctx context.Context, names ...string) (results []Result, err error) {
	targets := make([]Target, len(names))
	for i, name := range names {
		if targets[i], err = c.Resolve(ctx, name, store.Run, store.Job); err != nil {
			return nil, err
		}
	}
	for i, t := range targets {
		result, err := c.wait(ctx, t)
		if err != nil && ctx.Err() != nil {
			p := problem.Of(context.Cause(ctx))
			err = problem.New(p.Code, "%s has not ended: %s", names[i], p.Message).WithHint("%s", p.Hint)
		}
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	worktree.Refresh(ctx, c.Checkout) // a caller in a worktree may want those branches at once
	return results, nil
}

// Await is for as long as the caller does nothing but wait for a job or a run, which may have its place in the fleet until end is called.
func (c *Control) Await(uuid string) (end func()) {
	return fleet.Lend(c.Store, string(c.Caller.Job), uuid)
}

func (c *Control) wait(ctx context.Context, t Target) (Result, error) {
	defer c.Await(t.UUID)()
	if t.Type == store.Job {
		j, err := c.jobs().Wait(ctx, t.UUID)
		return Result{Record: j, Failed: err == nil && j.Status != job.Succeeded}, err
	}
	if t.Task == "" {
		r, err := run.Wait(ctx, c.Store, t.UUID)
		return Result{Record: r, Failed: err == nil && r.Status != board.Succeeded}, err
	}
	r, err := run.Get(c.Store, t.UUID)
	if err != nil {
		return Result{}, err
	}
	task, err := run.WaitForWinner(ctx, c.Store, r, t.Task)
	return Result{Record: task, Failed: err == nil && task.Status != plan.Done}, err
}

// Attach gives a live job, and the command that puts a terminal on its own. That is nil for a job that has none.
func (c *Control) Attach(ctx context.Context, name string) (*job.Job, *exec.Cmd, error) {
	if t, err := c.Resolve(ctx, name); err == nil && t.Type == store.Agent {
		return nil, nil, problem.New(problem.Usage, "%s was started by hand, so oarlock does not have its terminal", t.Name).
			WithHint("see where it runs with: oarlock show %s", t.Name)
	}
	j, _, err := c.Output(ctx, name)
	if j == nil {
		return nil, nil, cmp.Or[error](err, problem.New(problem.Usage, "%s runs on a worker", name).WithHint("follow it with: oarlock logs -f %s", name))
	}
	client, err := c.jobs().Attach(ctx, j)
	return j, client, err
}
