package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/adapter"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// addTask adds a task to a run, live or ended. The record is a *run.TaskDetail.
func (c *Control) addTask(ctx context.Context, start StartRequest) (Result, error) {
	if err := start.checkInto(); err != nil {
		return Result{}, err
	}
	t, err := c.Resolve(ctx, start.Into, store.Run)
	if err != nil {
		return Result{}, err
	}
	if t.Task != "" {
		return Result{}, problem.New(problem.Usage, "--into takes a run, and %s is a task", start.Into).WithHint("use: --into %s --needs %s", t.Name, t.Task)
	}
	if err := cmp.Or(c.checkCaller(ctx, "add a task to", t), c.refuseDropped(t)); err != nil {
		return Result{}, err
	}
	issue, err := c.Issue(ctx, start.Issue)
	if err != nil {
		return Result{}, err
	}
	req := plan.Request{Name: start.Name, Needs: start.Needs, Proof: start.Proof, Tries: start.Tries, Pick: start.Pick, Timeout: text.Duration(start.Timeout)}
	var prompt, message, name string
	switch a := start.Agent; {
	case a != nil:
		prompt, message, name = promptOf(a.Prompt, issue)
		req.Agent, req.Model, req.Prompt = start.agentName(), a.Model, "prompt" // as in startTask
		if a.Allow != "" {
			if req.Allow, err = (adapter.Launch{Allow: a.Allow}).Level(); err != nil {
				return Result{}, err
			}
		}
	case len(start.Command) == 1:
		req.Run = start.Command[0]
	default:
		req.Run = text.Shell(start.Command...)
	}

	// Another command may take a made-up id first.
	const mostClashes = 30
	for clashes := 0; ; clashes++ {
		r, err := run.Peek(c.Store, t.UUID)
		if err != nil {
			return Result{}, err
		}
		tasks, warnings, err := c.newTasks(ctx, r, req, cmp.Or(name, nameFrom(req.Run), "task"))
		if err != nil {
			return Result{}, err
		}
		for i := range tasks {
			tasks[i].Prompt, tasks[i].PromptMessage = prompt, message
		}
		lock, err := run.Give(ctx, c.Store, r, board.Order{Verb: board.Add, Added: tasks})
		if problem.Is(err, problem.NameTaken) && req.Name == "" && clashes < mostClashes {
			continue
		}
		if err == nil && lock != nil {
			err = lock.Start()
		}
		if err != nil {
			return Result{}, err
		}
		for _, w := range warnings {
			c.warn(w.String())
		}
		return c.added(r, tasks)
	}
}

// newTasks gives a request without a name the first free id with that stem.
func (c *Control) newTasks(ctx context.Context, r *run.Run, req plan.Request, stem string) ([]plan.Task, []plan.Diagnostic, error) {
	p, err := run.Plan(c.Store, r.UUID)
	if err != nil {
		return nil, nil, err
	}
	if req.Name == "" {
		req.Name = stem
		for n, graph := 2, plan.NewGraph(p); graph.Has(req.Name); n++ {
			req.Name = fmt.Sprintf("%s-%d", stem, n)
		}
	}
	opts, err := run.PlanLoader{Checkout: r.Site.Checkout.Surviving()}.Options(ctx)
	if err != nil {
		return nil, nil, err
	}
	return p.NewTasks(req, opts)
}

func (c *Control) added(r *run.Run, tasks []plan.Task) (Result, error) {
	whole, err := run.Get(c.Store, r.UUID)
	if err != nil {
		return Result{}, err
	}
	for _, t := range whole.Tasks {
		if slices.Contains(tasks[0].Needs, t.ID) && (t.Status == plan.Failed || t.Status == plan.Blocked || t.Status == plan.Stopped) {
			c.warn(fmt.Sprintf("it needs %[1]s/%[2]s, which is %[3]s, so it waits until you resume that", r.Name, t.ID, t.Status))
		}
	}
	record, err := run.GetTask(c.Store, r, tasks[0].ID)
	if of := tasks[0].Try.Of; of != "" {
		return say(record, "run %[1]s has the new task %[2]s, as %[3]d rivals; see them with: oarlock show %[1]s", r.Name, of, len(tasks)), err
	}
	return say(record, "run %[1]s has the new task %[2]s; see it with: oarlock show %[1]s/%[2]s", r.Name, tasks[0].ID), err
}

// checkInto refuses what a task cannot have.
func (req StartRequest) checkInto() error {
	a := req.Agent
	for _, option := range []struct {
		flag  string
		given bool
	}{
		{"in", req.Backend.Kind != "" && (a == nil || !a.Interactive)}, {"image", req.Backend.Image != ""}, {"memory", req.Backend.Memory != 0}, {"env", req.Backend.Pass != nil},
		{"stall", req.Stall != 0}, {"max-log", req.MaxLog != 0}, {"base", req.Base != ""},
		{"budget", a != nil && a.BudgetUSD != 0}, {"on-limit", a != nil && a.OnLimit != ""},
	} {
		hint := "leave it out"
		if option.flag == "budget" {
			hint = "the run's budget covers its tasks; change that with: oarlock resume RUN --budget USD"
		}
		if option.given {
			return problem.New(problem.Usage, "a task of a run cannot have --%s", option.flag).WithHint("%s", hint)
		}
	}
	switch {
	case a == nil && strings.TrimSpace(strings.Join(req.Command, "")) == "", a != nil && a.Kind == "" && req.Tries == "":
		return problem.New(problem.Usage, "the task has nothing to do").WithHint("give a command after --, or --agent KIND and a prompt")
	case a != nil && a.Interactive:
		return problem.New(problem.Usage, "a task's agent needs a prompt").WithHint("give a prompt, --prompt-file or --issue")
	case a != nil && len(a.Flags) > 0:
		return problem.New(problem.Usage, "a run passes no flags of the CLI's own, such as %s", a.Flags[0]).WithHint("leave out what follows --")
	}
	return nil
}
