package control

import (
	"cmp"
	"context"
	"strings"
	"time"

	"oarlock/internal/cost"
	"oarlock/internal/job"
	"oarlock/internal/problem"
	"oarlock/internal/round"
)

// The pauses between looks at checks that run again.
const (
	firstPause   = time.Second
	longestPause = 30 * time.Second
)

// resumeFromPR does one round, and waits for the checks that it starts again. Ending ctx stops it, and its agent.
func (c *Control) resumeFromPR(ctx context.Context, t Target, req ResumeRequest) (Result, error) {
	opts := round.Options{
		Task: t.Task, Retry: true, Prompt: req.Prompt, BudgetUSD: cost.OrZero(req.Budget), Allow: req.Allow, Model: req.Model, By: c.Caller.UUID, Progress: req.Progress,
	}
	if err := cmp.Or(c.checkLander(ctx), job.CheckBudget(opts.BudgetUSD)); err != nil {
		return Result{}, err
	}
	defer c.Await(t.UUID)()
	var said string
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		done, err := round.Do(ctx, c.Store, t.Subject, opts)
		switch {
		case ctx.Err() != nil:
			return Result{}, c.stopRound(context.WithoutCancel(ctx), t)
		case err != nil:
			return Result{}, err
		case done.Outcome != round.Reran && done.Outcome != round.Waiting:
			return c.describeRound(done), nil
		case req.Progress != nil && done.Message != said:
			req.Progress(done.Message)
		}
		said = done.Message
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (c *Control) stopRound(ctx context.Context, t Target) error {
	name := strings.TrimSuffix(t.Name+"/"+t.Task, "/")
	record, err := round.Load(c.Store, t.Subject, t.Task)
	if err == nil && record.HasAgent() {
		_, err = c.Stop(ctx, strings.TrimSuffix(t.UUID+"/"+t.Task, "/"))
	}
	if err != nil {
		c.warn("its agent may still be at work: " + problem.Of(err).Message)
	}
	return problem.New(problem.Failed, "the round of %s was stopped", name).WithHint("nothing is lost; run the same command to continue")
}

func (c *Control) describeRound(done *round.Result) Result {
	c.warn(done.Warnings...)
	c.warnWithheld(done.Withheld, done.URL)
	result := Result{Record: done, Message: done.Message, Already: done.Outcome == round.Nothing}
	if result.Failed = done.Outcome.NeedsPerson() || done.Outcome == round.Transient; done.Hint != "" {
		result.Message += "\n" + string(done.Hint)
	}
	return result
}
