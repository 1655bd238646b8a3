package control

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/google/uuid"

	"oarlock/internal/fleet"
	"oarlock/internal/forge"
	"oarlock/internal/job"
	"oarlock/internal/land"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/run/mirror"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// StartRequest is a job; with a proof or tries, a run of one task; with Into, a task for that run;
// or with Label, a job that makes such a run of each issue.
type StartRequest struct {
	job.Spec
	Proof string
	Issue string // its number or address, for an agent to work on
	Into  string
	Needs []string
	// Tries is a number of rivals, or their agents with commas between them. Then Agent needs no Kind.
	Tries, Pick string
	IntakeRequest
}

// Start returns once the work runs or waits. The record is a *job.Job, a *run.Run or a *run.TaskDetail.
func (c *Control) Start(ctx context.Context, req StartRequest) (Result, error) {
	if err := cmp.Or(req.checkIntake(), req.checkTries(), req.check()); err != nil {
		return Result{}, err
	}
	if req.Label != "" {
		return c.startIntake(ctx, req)
	}
	if req.Into != "" {
		return c.addTask(ctx, req)
	}
	issue, err := c.Issue(ctx, req.Issue)
	if err != nil {
		return Result{}, err
	}
	if req.Proof != "" || req.Tries != "" {
		return c.startTask(ctx, req, issue)
	}
	spec := req.Spec
	spec.UUID, spec.Dir, spec.Repo, spec.StartedBy = uuid.NewString(), cmp.Or(spec.Dir, "."), c.Checkout.Repo, c.Caller.UUID
	spec.Worktree = spec.Worktree || spec.Base != ""
	if spec.Agent != nil {
		if err := c.resolveAgent(&spec); err != nil {
			return Result{}, err
		}
	}
	if spec.Worktree {
		if err := c.applySettings(&spec); err != nil {
			return Result{}, err
		}
	}
	if issue != nil {
		spec.Agent.Prompt = issue.Prompt(spec.Agent.Prompt)
	}
	j, err := c.jobs().Start(ctx, spec)
	if err == nil && issue != nil {
		err = land.NoteIssue(c.Store, j.UUID, issue.URL)
	}
	if err != nil {
		return Result{}, err
	}
	c.warn(j.Warnings()...)
	if unreadable := fleet.ReadLimits().Unreadable; unreadable != nil && j.Place > 0 {
		c.warn(problem.Of(unreadable).Sentence())
	}
	if j.Place > 0 && c.Caller.Job != "" {
		c.warn("it may take your place among the agents at work while you run: oarlock wait " + j.Name)
	}
	return say(j, "%s is %s", j.Name, j.Summary()), nil
}

func (req StartRequest) check() error {
	switch a := req.Agent; {
	case len(req.Needs) > 0 && req.Into == "":
		return problem.New(problem.Usage, "--needs is for a task that joins a run").WithHint("add --into RUN, or leave it out")
	case a == nil && (req.Proof != "" && req.Into == "" || req.Issue != ""):
		return problem.New(problem.Usage, "a proof and an issue are for agents").WithHint("add --agent KIND, or leave it out")
	case a == nil:
	case len(req.Command) > 0:
		return problem.New(problem.Usage, "there is both a command and an agent").WithHint("give one of them")
	case a.Interactive && req.Proof != "":
		return problem.New(problem.Usage, "--proof needs a task to prove").WithHint("give a prompt, --prompt-file or --issue")
	case !a.Interactive && strings.TrimSpace(a.Prompt) == "" && req.Issue == "" && req.Label == "":
		return problem.New(problem.Usage, "the prompt is empty").WithHint("say what the agent should do")
	case req.Proof != "" && len(a.Flags) > 0:
		return problem.New(problem.Usage, "a run passes no flags of the CLI's own, such as %s", a.Flags[0]).WithHint("leave out what follows --, or --proof")
	}
	return nil
}

// Issue reads an issue from the forge. It gives nil for "".
func (c *Control) Issue(ctx context.Context, ref string) (*forge.Issue, error) {
	if ref == "" {
		return nil, nil
	}
	issue, err := forge.GitHub{}.Issue(ctx, ref)
	if err != nil {
		return nil, err
	}
	if issue.State != forge.Open && issue.State != "" {
		c.warn(fmt.Sprintf("issue %d is %s", issue.Number, strings.ToLower(string(issue.State))))
	}
	c.warnWithheld(issue.Withheld, issue.URL)
	return issue, nil
}

func (c *Control) warnWithheld(comments int, url string) {
	if comments > 0 {
		c.warn(forge.Withheld(comments, url))
	}
}

// RunRequest is a run of a plan file.
type RunRequest struct {
	PlanFile string
	Stdin    io.Reader // read for the file "-"
	Name     string    // in place of the plan's
	Only     []string
	Cluster  *mirror.Cluster // nil for this machine
	Fetch    bool            // start from the remote's base as it is now
	PR       bool            // the caller will call Propose at its end, so what would refuse that refuses the run
}

// Run returns once the run has its controller.
func (c *Control) Run(ctx context.Context, req RunRequest) (Result, error) {
	if err := c.needCheckout(); err != nil {
		return Result{}, err
	}
	spec := run.Spec{Name: req.Name, Cluster: req.Cluster}
	loader := run.PlanLoader{Checkout: c.Checkout, Stdin: req.Stdin, Store: func() (*store.Store, error) { return c.Store, nil }}
	var err error
	if req.Fetch {
		spec.Plan, spec.Fetched, err = c.fetchPlan(ctx, loader, req.PlanFile)
	} else {
		spec.Plan, err = c.loadPlan(ctx, loader, req.PlanFile)
	}
	if err == nil {
		spec.Plan, err = spec.Plan.Only(req.Only)
	}
	if err == nil && req.PR {
		err = c.checkProposing(ctx, spec)
	}
	if err != nil {
		return Result{}, err
	}
	return c.createRun(ctx, spec)
}

func (c *Control) loadPlan(ctx context.Context, loader run.PlanLoader, file string) (*plan.Plan, error) {
	p, warnings, err := loader.Load(ctx, file)
	for _, w := range warnings {
		c.warn(w.String())
	}
	return p, err
}

func (c *Control) createRun(ctx context.Context, spec run.Spec) (Result, error) {
	spec.Checkout, spec.Origin.StartedBy = c.Checkout, c.Caller.UUID
	// A checkout that git cannot list is no reason to refuse a run that does not use it.
	if changes, _ := run.Uncommitted(ctx, spec.Checkout, spec.Plan); len(changes) > 0 && spec.Fetched == nil {
		c.warn(fmt.Sprintf("tasks will not see the uncommitted changes in %s: %s", text.Count(len(changes), "file"), text.Line(text.Some(changes, 100), 100)))
	}
	if spec.Plan.After != "" {
		_, _ = c.Resolve(ctx, spec.Plan.After, store.Run) // refreshes its mirror; Create says what is wrong with it
	}
	lock, err := run.Create(ctx, c.Store, spec)
	if err != nil {
		return Result{}, err
	}
	if origin := lock.Run.Site.Origin; origin.After != "" && origin.AfterStatus != board.Succeeded {
		c.warn(fmt.Sprintf("run %s did not succeed, so this one starts with only the tasks that it had merged", origin.After))
	}
	c.warn(lock.Warnings...)
	return c.drive(lock.Run.UUID, lock, "has started")
}
