package control

import (
	"context"

	"oarlock/internal/agent"
	"oarlock/internal/run"
	"oarlock/internal/store"
)

// Stop ends an agent, a job, a run or a task, and keeps its work. What has ended stays as it is.
func (c *Control) Stop(ctx context.Context, name string) (Result, error) {
	t, err := c.Resolve(ctx, name)
	if err != nil {
		return Result{}, err
	}
	if t.Type != store.Run {
		if t, err = c.whatRuns(ctx, t); err != nil {
			return Result{}, err
		}
	}
	switch t.Type {
	case store.Agent:
		return c.stopAgent(ctx, t)
	case store.Job:
		return c.stopJob(ctx, t)
	}
	return c.stopRun(ctx, t)
}

// whatRuns is the work that a live agent or job is a part of. One that has ended is no part of what that does now.
func (c *Control) whatRuns(ctx context.Context, t Target) (Target, error) {
	if t.Type == store.Agent {
		if a, err := agent.Show(c.Store, t.UUID); err != nil || !a.Live {
			return t, err
		}
	} else if j, err := c.jobs().Get(ctx, t.UUID); err != nil || j.Status.Ended() {
		return t, err
	}
	return c.resolveWork(ctx, t.UUID, t.Type)
}

func (c *Control) stopAgent(ctx context.Context, t Target) (Result, error) {
	outcome, err := agent.Stop(ctx, c.Store, c.Caller, t.UUID)
	if err != nil {
		return Result{}, err
	}
	r, err := agent.Show(c.Store, t.UUID)
	switch outcome {
	case agent.AlreadyEnded:
		return say(r, "%s had already ended", r.Name), err
	case agent.RecordEnded:
		return say(r, "ended %s and its claims; its process got no signal, since it may serve others", r.Name), err
	}
	return say(r, "stopped %s; its claims are free and its changes are still in the checkout", r.Name), err
}

func (c *Control) stopJob(ctx context.Context, t Target) (Result, error) {
	j, err := c.jobs().Get(ctx, t.UUID)
	if err != nil {
		return Result{}, err
	}
	wasOver := j.Status.Ended()
	if !wasOver {
		err = c.checkCaller(ctx, "stop", t)
	}
	if err == nil {
		j, err = c.jobs().Stop(ctx, t.UUID)
	}
	switch {
	case err != nil:
		return Result{}, err
	case wasOver:
		result := say(j, "%s had already ended: %s", j.Name, j.Summary())
		result.Already = true
		return result, nil
	case j.CleanupIncomplete:
		c.warn("some of its processes may be left; try again with: oarlock gc")
	}
	result := say(j, "%s has ended: %s", j.Name, j.Summary())
	result.Failed = j.CleanupIncomplete
	return result, nil
}

func (c *Control) stopRun(ctx context.Context, t Target) (Result, error) {
	r, err := run.Peek(c.Store, t.UUID)
	if err == nil && r.EndTime.IsZero() {
		err = c.checkCaller(ctx, "stop", t)
	}
	if err != nil {
		return Result{}, err
	}
	if t.Task != "" {
		task, err := run.StopTask(ctx, c.Store, r, t.Task)
		if err != nil {
			return Result{}, err
		}
		return say(task, "task %s/%s: %s", r.Name, task.ID, task.Status), nil
	}
	if r, err = run.Stop(ctx, c.Store, t.UUID); err != nil {
		return Result{}, err
	}
	return say(r, "%s has ended: %s", r.Name, r.Status), nil
}
