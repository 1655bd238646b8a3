package control

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"oarlock/internal/forge"
	"oarlock/internal/intake"
	"oarlock/internal/job"
	"oarlock/internal/land"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/step"
	"oarlock/internal/text"
)

// IntakeRequest makes a start take the issues that have a label.
type IntakeRequest struct {
	Label   string
	Every   time.Duration // 0 to look once
	MaxOpen *int          // nil for the default
	FollowRequest
}

func (req StartRequest) checkIntake() error {
	a := req.Agent
	switch {
	case req.Label == "" && (req.Every != 0 || req.MaxOpen != nil || req.given()):
		return problem.New(problem.Usage, "--every, --max-open, --rounds and --merge are for labelled issues").WithHint("add --label LABEL")
	case req.Label == "":
	case a == nil:
		return problem.New(problem.Usage, "labelled issues are for agents").WithHint("add --agent KIND")
	case req.Issue != "" || req.Into != "":
		return problem.New(problem.Usage, "--label makes a run of each issue, so it goes with neither --issue nor --into").WithHint("leave one of them out")
	case len(a.Flags) > 0:
		return problem.New(problem.Usage, "a run passes no flags of the CLI's own, such as %s", a.Flags[0]).WithHint("leave out what follows --")
	}
	return nil
}

// startIntake refuses now whatever would fail each issue later, when nobody may be there.
func (c *Control) startIntake(ctx context.Context, start StartRequest) (Result, error) {
	if !c.actsForPerson() {
		return Result{}, c.CheckPerson("take labelled issues")
	}
	req := intake.Request{
		Label: start.Label, Every: start.Every, MaxOpen: *cmp.Or(start.MaxOpen, new(intake.DefaultMaxOpen)), Follow: start.options(),
		Task: intake.Task{Agent: *start.Agent, Proof: start.Proof, Base: start.Base, Tries: start.Tries, Pick: start.Pick, Timeout: start.Timeout},
	}
	if err := req.Check(); err != nil {
		return Result{}, err
	}
	trial, err := c.singleSpec(ctx, startOf(req.Task), &forge.Issue{})
	if err != nil {
		return Result{}, err
	}
	if err := cmp.Or(step.CheckSandbox(ctx, trial.Plan), step.CheckAgents(c.Store, trial.Plan, trial.Plan.Tasks, c.Checkout)); err != nil {
		return Result{}, err
	}
	if _, err := land.CheckForge(ctx, c.Store, c.Checkout, trial.Plan.Name, trial.Plan.Base); err != nil {
		return Result{}, err
	}
	if _, err := c.fetchIssueBase(ctx, trial.Plan.Base); err != nil {
		return Result{}, err
	}
	listed, err := c.forge().Labelled(ctx, req.Label)
	if err != nil {
		return Result{}, err
	}
	untaken, err := intake.Untaken(c.Store, listed)
	if err != nil {
		return Result{}, err
	}
	j, err := intake.Start(ctx, c.Store, job.Spec{Name: start.Name, Repo: c.Checkout.Repo, Dir: c.Checkout.Root, StartedBy: c.Caller.UUID}, req, listed)
	if err != nil {
		return Result{}, err
	}
	result := say(j, "%s has found %s with that label", j.Name, text.Count(len(listed), "open issue"))
	if untaken < len(listed) {
		result.Message += fmt.Sprintf(", %d of them taken before", len(listed)-untaken)
	}
	return result, nil
}

// fetchIssueBase prefers the repository that gh has as its default, since origin may be a fork that lags behind it.
func (c *Control) fetchIssueBase(ctx context.Context, base string) (*run.Fetched, error) {
	remotes, err := c.Checkout.Remotes(ctx)
	if err != nil {
		return nil, err
	}
	if remote := forge.DefaultRemote(ctx, c.Checkout, remotes); remote != "" && base == "" {
		base = remote + "/HEAD"
	}
	return run.FetchBase(ctx, c.Checkout, base)
}

func (c *Control) forge() forge.Forge { return forge.GitHub{Dir: c.Checkout.Root} }

func startOf(t intake.Task) StartRequest {
	return StartRequest{Spec: job.Spec{Agent: &t.Agent, Base: t.Base, Timeout: t.Timeout}, Proof: t.Proof, Tries: t.Tries, Pick: t.Pick}
}

// RunIntake is the command of an intake's job.
func (c *Control) RunIntake(ctx context.Context, job string, log func(line string)) error {
	own, err := c.asOwnJob(job, log)
	if err != nil {
		return err
	}
	return (&intake.Intake{Store: c.Store, Forge: c.forge(), Verbs: intakeVerbs{own}, Repo: c.Checkout.Repo, Log: log}).Run(ctx, job)
}

type intakeVerbs struct{ *Control }

func (v intakeVerbs) StartIssue(ctx context.Context, task intake.Task, issue *forge.Issue) error {
	spec, err := v.singleSpec(ctx, startOf(task), issue)
	if err == nil {
		spec.Fetched, err = v.fetchIssueBase(ctx, spec.Plan.Base)
	}
	if err == nil {
		v.warnWithheld(issue.Withheld, issue.URL)
		_, err = v.createRun(ctx, spec)
	}
	return err
}

func (v intakeVerbs) Continue(ctx context.Context, run string) error {
	_, err := v.Resume(ctx, run, ResumeRequest{})
	return err
}
