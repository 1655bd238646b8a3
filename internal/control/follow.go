package control

import (
	"context"
	"strings"

	"oarlock/internal/agent"
	"oarlock/internal/follow"
	"oarlock/internal/land"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/work"
)

// LandRequest is a landing. With Follow, a job then follows its pull request.
type LandRequest struct {
	land.Options
	Follow bool
	FollowRequest
}

// FollowRequest says how far a follower may go.
type FollowRequest struct {
	Rounds *int // nil for the default
	Merge  bool
}

func (r FollowRequest) given() bool { return r.Rounds != nil || r.Merge }

func (r FollowRequest) options() follow.Options {
	opts := follow.Options{Rounds: follow.DefaultRounds, Merge: r.Merge}
	if r.Rounds != nil {
		opts.Rounds = *r.Rounds
	}
	return opts
}

// Followed is the record of a landing whose pull request has a follower.
type Followed struct {
	*land.Result
	Follower string `json:"follower"` // the job's name
}

func (c *Control) checkFollow(req LandRequest) error {
	switch {
	case !req.Follow && req.given():
		return problem.New(problem.Usage, "--rounds and --merge are for a pull request that is followed").WithHint("add --pr --follow")
	case !req.Follow:
		return nil
	case !req.PR:
		return problem.New(problem.Usage, "--follow is for a pull request").WithHint("add --pr")
	case req.Merge && !c.actsForPerson():
		return c.CheckPerson("have a pull request merged")
	}
	return req.options().Check()
}

// actsForPerson is true of the person, and of a script that they have started as a job.
func (c *Control) actsForPerson() bool {
	return c.Caller.IsPerson() || c.Caller.Kind == agent.Script && (c.Caller.StartedBy == "" || c.Caller.StartedBy == agent.You)
}

// LandAndFollow is Land, and then starts the follower that the request asks for. The record is then a Followed.
func (c *Control) LandAndFollow(ctx context.Context, name string, req LandRequest) (Result, error) {
	if err := c.checkFollow(req); err != nil {
		return Result{}, err
	}
	result, err := c.Land(ctx, name, req.Options)
	if err != nil || !req.Follow {
		return result, err
	}
	landed := result.Record.(*land.Result)
	if landed.How != work.PullRequest {
		c.warn("there is no open pull request to follow")
		return result, nil
	}
	t, err := c.resolveWork(ctx, name, store.Run, store.Job)
	if err != nil {
		return Result{}, err
	}
	_, task, _ := strings.Cut(landed.Name, "/") // as the plan spells it
	j, err := follow.Start(ctx, c.Store, t.Subject, task, req.options(), c.Caller.UUID)
	if err != nil {
		p := problem.Of(err)
		return Result{}, problem.New(p.Code, "%s is open, but nothing follows it: %s", landed.URL, p.Sentence())
	}
	result.Record = Followed{landed, j.Name}
	result.Message += "\nthe job " + j.Name + " follows it; see what it does with: oarlock logs -f " + j.Name
	return result, nil
}

// asOwnJob is control for a job that runs one of oarlock's hidden commands. Whoever started it was checked then.
func (c *Control) asOwnJob(job string, log func(string)) (*Control, error) {
	if string(c.Caller.Job) != job {
		return nil, problem.New(problem.Usage, "only oarlock itself runs this command").WithHint("continue its job with: oarlock resume NAME")
	}
	return &Control{Store: c.Store, Caller: agent.ThePerson(c.Checkout.Repo), Checkout: c.Checkout, Warn: func(warning string) { log("warning: " + warning) }}, nil
}

// RunFollower is the command of a follower's job. It fails if the follower has given up.
func (c *Control) RunFollower(ctx context.Context, job string, log func(line string)) error {
	own, err := c.asOwnJob(job, log)
	if err != nil {
		return err
	}
	outcome, err := (&follow.Follower{Store: c.Store, Forge: c.forge(), Verbs: followerVerbs{own, log}, Log: log, JobUUID: job}).Run(ctx)
	switch {
	case err != nil:
		return err
	case outcome.Ending.GaveUp():
		return problem.New(problem.Failed, "%s", outcome.Text)
	}
	log(outcome.Text)
	return nil
}

type followerVerbs struct {
	control *Control
	log     func(line string)
}

func (v followerVerbs) Propose(ctx context.Context, name, url string) (*land.Result, error) {
	result, err := v.control.Land(ctx, name, land.Options{PR: true, Update: url, AsBefore: true, Progress: v.log})
	landed, _ := result.Record.(*land.Result)
	return landed, err
}

func (v followerVerbs) Rebase(ctx context.Context, name string) error {
	_, err := v.control.Resume(ctx, name, ResumeRequest{Rebase: true})
	return err
}

func (v followerVerbs) Stop(ctx context.Context, name string) error {
	_, err := v.control.Stop(ctx, name)
	return err
}
