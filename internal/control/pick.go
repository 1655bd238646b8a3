package control

import (
	"context"
	"slices"
	"strings"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
)

// Pick chooses the rival that is to be merged, and returns once the run has taken that up. The record is the run's.
func (c *Control) Pick(ctx context.Context, name string) (Result, error) {
	t, err := c.resolveWork(ctx, name, store.Run, store.Job)
	if err != nil {
		return Result{}, err
	}
	if t.Task == "" {
		return Result{}, problem.New(problem.Usage, "pick takes one of a task's rivals, as RUN/ID-N").WithHint("see them with: oarlock show %s", t.Name)
	}
	if err := c.checkCaller(ctx, "pick for", t); err != nil {
		return Result{}, err
	}
	if err := c.refuseDropped(t); err != nil {
		return Result{}, err
	}
	r, err := run.Get(c.Store, t.UUID)
	if err != nil {
		return Result{}, err
	}
	if task, err := run.GetTask(c.Store, r, t.Task); err == nil && task.Try != nil && task.Merged != "" {
		return Result{Record: r, Message: r.Name + "/" + task.ID + " has won already", Already: true}, nil
	}
	if r.Status.Live() && c.BeforeDriving != nil {
		c.BeforeDriving()
	}
	lock, err := run.Give(ctx, c.Store, r, board.Order{Verb: board.Pick, Task: t.Task})
	if err != nil {
		return Result{}, err
	}
	result, err := c.drive(t.UUID, lock, "continues")
	result.Message = "picked " + t.fullName() + "; " + result.Message
	return result, err
}

func (req StartRequest) checkTries() error {
	agents := plan.TriesAgents(req.Tries)
	switch a := req.Agent; {
	case req.Tries == "" && req.Pick != "":
		return problem.New(problem.Usage, "--pick chooses among rivals").WithHint("add --tries N, or leave it out")
	case req.Tries == "", a == nil && req.Into != "" && agents == nil:
	case a == nil || a.Kind == "" && agents == nil:
		return problem.New(problem.Usage, "--tries is for agents").WithHint("add --agent KIND and a prompt, or name them as in: --tries claude,codex")
	case agents != nil && a.Kind != "" && !slices.ContainsFunc(agents, func(name string) bool { return strings.EqualFold(name, string(a.Kind)) }):
		return problem.New(problem.Usage, "--tries names the agents, and %s is not among them", a.Kind).WithHint("leave out --agent, or give --tries a number")
	case a.Model != "" && len(slices.Compact(agents)) > 1:
		return problem.New(problem.Usage, "one --model cannot serve different agents").WithHint("give each its model under agents, in %s", plan.ConfigFile)
	case a.Interactive:
		return problem.New(problem.Usage, "--tries needs a task to try").WithHint("give a prompt, --prompt-file or --issue")
	case len(a.Flags) > 0:
		return problem.New(problem.Usage, "a run passes no flags of the CLI's own, such as %s", a.Flags[0]).WithHint("leave out what follows --, or --tries")
	}
	return nil
}

// agentName is the agent of a request's task, or "" if its tries name the agents.
func (req StartRequest) agentName() string {
	if plan.TriesAgents(req.Tries) != nil {
		return ""
	}
	return string(req.Agent.Kind)
}
