package control

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/cost"
	"oarlock/internal/fleet"
	"oarlock/internal/job"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

// ResumeRequest is what changes when work continues. Its zero value changes nothing.
type ResumeRequest struct {
	Prompt string
	Budget *float64 // in USD: what a job may spend from now on, or a run's new total
	// Allow and Model stay with the agent from now on.
	Allow adapter.Allow
	Model string
	// Rebase first moves the work onto its base as it is now, or onto Onto.
	Rebase bool
	Onto   string
	// FromPR takes its pull request through one round, and Progress hears of each step of that.
	FromPR   bool
	Progress func(line string)

	// For a job:
	Command []string
	Fresh   bool
	OnLimit job.OnLimit
	Timeout time.Duration

	// For a run. Stdin is read for the plan file "-".
	PlanFile      string
	Stdin         io.Reader
	Recheck, Skip bool
}

// Resume lets an agent, a job, a run or a task continue. The record of a job is a job.Resumed, and that of a round a *round.Result.
func (c *Control) Resume(ctx context.Context, name string, req ResumeRequest) (Result, error) {
	t, err := c.resolveWork(ctx, name)
	if err == nil {
		err = req.check(t)
	}
	if err == nil {
		err = c.checkCaller(ctx, "resume", t)
	}
	if err == nil {
		err = cmp.Or(c.refuseDropped(t), c.checkRights(ctx, t, &req))
	}
	switch {
	case err != nil:
		return Result{}, err
	case req.FromPR:
		return c.resumeFromPR(ctx, t, req)
	case t.Type == store.Run:
		return c.resumeRun(ctx, t, req)
	}
	spec := job.ResumeSpec{Prompt: req.Prompt, Command: req.Command, Fresh: req.Fresh, OnLimit: req.OnLimit, Timeout: req.Timeout, Allow: req.Allow, Model: req.Model}
	if req.Rebase {
		w, err := work.Find(ctx, c.Store, t.Subject, "")
		if err != nil {
			return Result{}, err
		}
		base, err := c.newBase(ctx, w, "", req.Onto)
		if err != nil {
			return Result{}, err
		}
		spec.Rebase = &base
	}
	if req.Budget != nil {
		spec.BudgetUSD = *req.Budget
	}
	return c.resumeJob(ctx, t, spec)
}

// CheckBudget keeps a budget of 0 from being taken for none at all.
func CheckBudget(usd *float64) error {
	if usd != nil && *usd == 0 {
		return problem.New(problem.Usage, "a budget of 0 would let the agent do nothing").WithHint("give more, or leave out --budget")
	}
	return nil
}

func (req ResumeRequest) check(t Target) error {
	isRun := t.Type == store.Run
	for _, option := range []struct {
		flag          string
		given, forRun bool
	}{
		{"fresh", req.Fresh, false}, {"on-limit", req.OnLimit != "", false}, {"timeout", req.Timeout != 0, false},
		{"plan", req.PlanFile != "", true}, {"recheck", req.Recheck, true}, {"skip", req.Skip, true},
	} {
		switch {
		case !option.given || option.forRun == isRun:
		case isRun:
			return problem.New(problem.Usage, "--%s is for jobs, and %s is a run", option.flag, t.Name).WithHint("give a corrected plan with --plan FILE")
		default:
			return problem.New(problem.Usage, "--%s is for runs, and %s is not one", option.flag, t.Name).WithHint("leave it out")
		}
	}
	switch {
	case req.FromPR && (req.Rebase || req.Recheck || req.Skip || req.Fresh || req.PlanFile != "" || req.OnLimit != "" || req.Timeout != 0 || len(req.Command) > 0):
		return problem.New(problem.Usage, "--from-pr goes only with --prompt, --budget, --allow and --model").WithHint("leave out the rest")
	case req.FromPR && t.Type == store.Agent:
		return problem.New(problem.Usage, "--from-pr is for a worktree job, a run or a task, and %s is none of them", t.Name).WithHint("leave it out")
	case isRun && len(req.Command) > 0:
		return problem.New(problem.Usage, "%s is a run, which takes no command", t.Name).WithHint("give a corrected plan with --plan FILE")
	case req.Onto != "" && !req.Rebase:
		return problem.New(problem.Usage, "--onto says where --rebase puts the work").WithHint("add --rebase")
	case req.Rebase && (t.Type == store.Agent || req.Recheck || req.Skip || req.PlanFile != ""):
		return problem.New(problem.Usage, "--rebase is for a worktree job, a run or a task, and goes with none of --recheck, --skip and --plan")
	case req.Recheck && req.Skip || req.Prompt != "" && (req.Recheck || req.Skip):
		return problem.New(problem.Usage, "a task takes only one of --prompt, --recheck and --skip")
	}
	return CheckBudget(req.Budget)
}

func (c *Control) resumeJob(ctx context.Context, t Target, spec job.ResumeSpec) (Result, error) {
	resume := c.jobs().Resume
	if t.Type == store.Agent {
		resume = func(ctx context.Context, uuid string, spec job.ResumeSpec) (job.Resumed, error) {
			return c.jobs().Revive(ctx, uuid, c.Caller.UUID, spec)
		}
	} else if j, err := c.jobs().Get(ctx, t.UUID); err == nil && j.Spec.Owner.Run != "" {
		return Result{}, problem.New(problem.Usage, "%s is a step of other work, which decides when it runs", j.Name).WithHint("use: oarlock resume %s", j.Spec.Owner.Run)
	}
	resumed, err := resume(ctx, t.UUID, spec)
	c.warn(resumed.Warnings...)
	return Result{Record: resumed, Message: resumed.Message}, err
}

func (c *Control) resumeRun(ctx context.Context, t Target, req ResumeRequest) (Result, error) {
	r, err := run.Peek(c.Store, t.UUID)
	if err != nil {
		return Result{}, err
	}
	orders, err := c.ordersFor(ctx, r, t.Task, req)
	if err != nil {
		return Result{}, err
	}
	if r.Status == board.Succeeded && len(orders) == 1 && orders[0].Verb == board.Retry && t.Task == "" {
		r, err = run.Get(c.Store, t.UUID)
		return Result{Record: r, Message: t.Name + " has nothing more to do", Already: true}, err
	}
	if r.Status.Live() && c.BeforeDriving != nil {
		c.BeforeDriving()
	}
	lock, err := run.Give(ctx, c.Store, r, orders...)
	if err != nil {
		return Result{}, err
	}
	result, err := c.drive(t.UUID, lock, "continues")
	if err != nil {
		return Result{}, err
	}
	for _, task := range result.Record.(*run.Run).Tasks {
		if task.Opened && !req.Recheck && (task.Status == plan.Pending || task.Status.Active()) {
			c.warn(fmt.Sprintf("task %s continues without your edits in its opened worktree; only --recheck takes them", task.ID))
		}
	}
	return result, nil
}

func (c *Control) ordersFor(ctx context.Context, r *run.Run, task string, req ResumeRequest) (orders []board.Order, err error) {
	if req.PlanFile != "" {
		b, _, err := run.LoadBoard(c.Store, r)
		if err != nil {
			return nil, err
		}
		p, err := c.loadPlan(ctx, run.PlanLoader{Checkout: r.Site.Checkout.Surviving(), Stdin: req.Stdin, From: r.BaseCommit, Others: b.Plan().Added()}, req.PlanFile)
		if err != nil {
			return nil, err
		}
		if done := b.DoneBefore(p); len(done) > 0 {
			c.warn(fmt.Sprintf("a task that is done is not done again, although the plan changes %s; revise one with: oarlock resume %s/%s --prompt TEXT",
				text.Some(done, 5), r.Name, done[0]))
		}
		orders = append(orders, board.Order{Verb: board.Replan, Plan: p, USD: cost.OrZero(req.Budget)})
	} else if req.Budget != nil {
		if err := c.checkFirstBudget(r, *req.Budget); err != nil {
			return nil, err
		}
		orders = append(orders, board.Order{Verb: board.Budget, USD: *req.Budget})
	}
	last := board.Order{Verb: board.Retry, Task: task, Prompt: req.Prompt, Override: board.Override{Allow: req.Allow, Model: req.Model}}
	switch {
	case req.Rebase:
		last.Verb = board.Rebase
		if last.Onto, err = c.rebaseOrder(ctx, r.UUID, task, req.Onto); err != nil {
			return nil, err
		}
	case req.Skip:
		last.Verb = board.Skip
	case req.Recheck:
		last.Verb = board.Recheck
	case req.Prompt != "":
		last.Verb = board.Hint
	case r.Status == board.Interrupted && task == "" && len(orders) == 0:
		last.Verb = board.Continue // as it would have, with its failures
	}
	return append(orders, last), nil
}

// drive gives a run its controller, and says that it does so and so. With no lock it has one already.
func (c *Control) drive(uuid string, lock *run.Lock, does string) (Result, error) {
	if lock != nil {
		if c.BeforeDriving != nil {
			c.BeforeDriving()
		}
		if err := lock.Start(); err != nil {
			return Result{}, err
		}
	}
	r, err := run.Get(c.Store, uuid)
	if err != nil {
		return Result{}, err
	}
	result := say(r, "run %s %s on the branch %s", r.Name, does, r.Branch)
	if lock == nil {
		result = say(r, "run %s has taken that up", r.Name)
	}
	result.Drives, result.Joins = lock != nil, lock == nil
	return result, nil
}

// Interruption is a job or a run that a reboot or a crash has cut off.
type Interruption struct {
	store.Subject
	Status, Work string
	agents       int        // that a run had at work or in the queue
	arrived      store.Time // in the fleet's queue
}

// Interrupted lists those of the caller's repository, in the order in which they had joined the fleet's queue.
func (c *Control) Interrupted(ctx context.Context) (found []Interruption, err error) {
	jobs, err := c.jobs().Interrupted(ctx, c.Scope(false))
	if err != nil {
		return nil, err
	}
	for _, j := range jobs {
		found = append(found, Interruption{j.Subject(), j.Summary(), j.What(), 0, j.Arrival()})
	}
	runs, err := run.List(c.Store, run.Filter{Repo: c.Scope(false), Unended: true})
	for _, r := range runs {
		if r.Status == board.Interrupted {
			done := fmt.Sprintf("%d of %s done", r.Count(plan.Done), text.Count(len(r.WithoutLosers()), "task"))
			agents := len(slices.DeleteFunc(slices.Clone(r.Tasks), func(t board.Task) bool {
				return !slices.Contains([]board.Step{board.StepQueue, board.StepAgent, board.StepReview}, board.Step(t.Step))
			}))
			found = append(found, Interruption{r.Subject(), string(r.Status), done, agents, c.jobs().Arrival(ctx, r.UUID, r.StartTime)})
		}
	}
	slices.SortStableFunc(found, func(a, b Interruption) int { return a.arrived.Compare(b.arrived.Time) })
	return found, err
}

// Recover resumes them. One that cannot continue does not keep the others from it.
func (c *Control) Recover(ctx context.Context, cutOff []Interruption) []Result {
	// A run's tasks come back some time after its controller, and must find their places still free.
	reopen, paused := fleet.Pause(c.Store)
	defer reopen()
	results, agents := make([]Result, len(cutOff)), map[string]int{}
	for i, one := range cutOff {
		var err error
		if results[i], err = c.recoverOne(ctx, one); err != nil {
			results[i] = refused(one.Name, "resumed", err)
			results[i].Record.(map[string]any)["uuid"] = one.UUID
		} else if one.agents > 0 {
			agents[one.UUID] = one.agents
		}
	}
	if paused {
		fleet.AwaitTickets(ctx, c.Store, agents)
	}
	return results
}

// recoverOne waits for a usage limit, unlike Resume, since nobody has asked for this very job.
func (c *Control) recoverOne(ctx context.Context, cutOff Interruption) (Result, error) {
	t := Target{Subject: cutOff.Subject}
	if err := c.checkCaller(ctx, "resume", t); err != nil {
		return Result{}, err
	}
	if t.Type == store.Run {
		return c.resumeRun(ctx, t, ResumeRequest{})
	}
	return c.resumeJob(ctx, t, job.ResumeSpec{ObeyLimit: true})
}
