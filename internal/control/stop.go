package control

import (
	"context"

	"golang.org/x/sync/errgroup"

	"oarlock/internal/agent"
	"oarlock/internal/job"
	"oarlock/internal/problem"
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

// StopEach stops them all, although one may fail. A misspelt name is refused before any is stopped.
func (c *Control) StopEach(ctx context.Context, names ...string) ([]Result, error) {
	for _, name := range names {
		if _, err := c.Resolve(ctx, name); err != nil {
			return nil, err
		}
	}
	// What waits in the queue goes first, or it would take the places that the others free.
	results, errs := make([]Result, len(names)), make([]error, len(names))
	queued := c.queued(ctx, names)
	for _, first := range []bool{true, false} {
		var stopping errgroup.Group
		stopping.SetLimit(16)
		for i, name := range names {
			if queued[i] == first {
				stopping.Go(func() error {
					results[i], errs[i] = c.Stop(ctx, name)
					return nil
				})
			}
		}
		_ = stopping.Wait()
	}
	for i, err := range errs {
		if err != nil {
			results[i] = refused(names[i], "stopped", err)
		}
	}
	return results, nil
}

// refused is the result for one of several names, which does not keep the others from theirs.
func refused(name, done string, err error) Result {
	p := problem.Of(err)
	message := name + " was not " + done + ": " + p.Sentence()
	return Result{Record: map[string]any{"name": name, "message": message, "errorCode": p.Code}, Message: message, Failed: true}
}

// queued reports for each name whether it is a job that waits.
func (c *Control) queued(ctx context.Context, names []string) []bool {
	queued := make([]bool, len(names))
	for i, name := range names {
		if t, err := c.resolveWork(ctx, name); err == nil {
			j, err := c.jobs().Get(ctx, t.UUID)
			queued[i] = err == nil && j.Status == job.Waiting
		}
	}
	return queued
}

// StopAll stops the live jobs and runs of the caller's repository. For an agent those are the ones that it has started.
func (c *Control) StopAll(ctx context.Context) ([]Result, error) {
	if err := c.needCheckout(); err != nil {
		return nil, err
	}
	jobs, err := c.jobs().List(ctx, job.Filter{Repo: c.Scope(false), Alone: true, Live: true})
	if err != nil {
		return nil, err
	}
	runs, err := run.List(c.Store, run.Filter{Repo: c.Scope(false), Unended: true})
	if err != nil {
		return nil, err
	}
	var all []store.Subject
	for _, j := range jobs {
		all = append(all, j.Subject())
	}
	for _, r := range runs {
		all = append(all, r.Subject())
	}
	var uuids []string
	for _, s := range all {
		if s.UUID != string(c.Caller.Job) && c.checkCaller(ctx, "stop", Target{Subject: s}) == nil {
			uuids = append(uuids, s.UUID)
		}
	}
	return c.StopEach(ctx, uuids...)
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
