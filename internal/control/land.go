package control

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"oarlock/internal/agent"
	"oarlock/internal/commitmsg"
	"oarlock/internal/gc"
	"oarlock/internal/land"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

// Diff finds what a worktree job, a run or a task would land.
func (c *Control) Diff(ctx context.Context, name string) (*work.Diff, error) {
	t, err := c.resolveWork(ctx, name, store.Run, store.Job)
	if err != nil {
		return nil, err
	}
	w, err := work.Find(ctx, c.Store, t.Subject, t.Task)
	if err != nil {
		return nil, err
	}
	return w.Diff(ctx, c.Store)
}

// Land takes the work of a run, one of its tasks or a worktree job to its base, or to a remote. The record is a *land.Result.
func (c *Control) Land(ctx context.Context, name string, opts land.Options) (Result, error) {
	t, err := c.resolveWork(ctx, name, store.Run, store.Job)
	if err == nil {
		err = c.checkLanding(ctx, t, opts)
	}
	if err != nil {
		return Result{}, err
	}
	if err := opts.Check(); err != nil { // before an agent's blank message is tidied into none
		return Result{}, err
	}
	opts.Task, opts.By = t.Task, c.Caller.UUID
	if !c.Caller.IsPerson() && c.Caller.Kind != agent.Script {
		opts.Title, opts.Body, opts.Message = commitmsg.Defuse(opts.Title), commitmsg.Defuse(opts.Body), commitmsg.Tidy(opts.Message)
	}
	landed, err := land.Land(ctx, c.Store, t.Subject, opts)
	if err != nil {
		return Result{}, err
	}
	c.warn(landed.Warnings...)
	result := Result{Record: landed, Message: describeLanding(landed)}
	if landed.Opened {
		result.Message += "\nopened " + string(landed.URL)
	} else if landed.URL != "" {
		result.Message += "\nits pull request is " + string(landed.URL)
	}
	return result, nil
}

// NotLanded stands in a list of landings for one that was refused.
type NotLanded struct {
	Name  string         `json:"name"`
	Error *problem.Error `json:"error"`
}

// LandAll lands several pieces of work in turn, and tells done of each. One that is refused keeps no other from landing, but a name
// that is wrong keeps all. The record of one that has failed is a NotLanded.
func (c *Control) LandAll(ctx context.Context, names []string, req LandRequest, done func(Result)) error {
	opts := req.Options
	if opts.Branch != "" || opts.Title != "" || opts.Body != "" || opts.Message != "" || opts.Shown != "" {
		return problem.New(problem.Usage, "a branch, a title, a body and a message are for one name").WithHint("land each by itself")
	}
	if err := cmp.Or(opts.Check(), c.checkFollow(req)); err != nil {
		return err
	}
	for _, name := range names {
		t, err := c.resolveWork(ctx, name, store.Run, store.Job)
		if err == nil {
			err = c.checkLanding(ctx, t, opts)
		}
		if err == nil {
			_, err = work.Find(ctx, c.Store, t.Subject, t.Task)
		}
		if err != nil && !problem.Is(err, problem.Failed) { // a task that has done no work is refused in its turn
			return err
		}
	}
	for _, name := range names {
		var result Result
		var err error = problem.New(problem.Failed, "the command was stopped before its turn")
		if ctx.Err() == nil {
			result, err = c.LandAndFollow(ctx, name, req)
		}
		if err != nil {
			p := problem.Of(err)
			result = Result{Record: NotLanded{name, p}, Message: name + " has not landed: " + p.Sentence(), Failed: true}
		}
		done(result)
	}
	return nil
}

func (c *Control) checkLanding(ctx context.Context, t Target, opts land.Options) error {
	if opts.AllowProtected {
		return c.CheckPerson("land protected files")
	}
	if err := c.checkLander(ctx); err != nil {
		return err
	}
	return c.checkCaller(ctx, "land", t)
}

// checkLander refuses the agent of a task or a worktree job.
func (c *Control) checkLander(ctx context.Context) error {
	if c.Caller.Job == "" {
		return nil
	}
	own, err := c.jobs().Get(ctx, string(c.Caller.Job))
	if err == nil && (own.Worktree != nil || own.Spec.Owner.Run != "") {
		return problem.New(agent.NotYours, "%s works in a worktree, and lands nothing", c.Caller.Name).WithHint("end your turn, and whoever started you takes your work")
	}
	return err
}

func describeLanding(r *land.Result) string {
	facts := []string{text.Count(r.Commits, "commit")}
	for _, fact := range []struct {
		holds bool
		text  string
	}{
		{r.Replayed, "replayed"}, {r.Verified, "verified"}, {r.Replayed && !r.Verified, "with no verify to run"}, {r.Signed, "signed"},
	} {
		if fact.holds {
			facts = append(facts, fact.text)
		}
	}
	switch {
	case r.Empty:
		return r.Name + " changed nothing, so there is nothing to land"
	case r.Already && r.How == work.Merged && r.Remote != "":
		return fmt.Sprintf("%s is already merged into the remote's %s", r.Name, r.Base)
	case r.Already && r.How == work.Merged:
		return fmt.Sprintf("%s has already landed on %s", r.Name, r.Base)
	case r.Already:
		return fmt.Sprintf("%s/%s is up to date, at %.12s", r.Remote, r.Branch, r.Commit)
	case r.How == work.Merged:
		return fmt.Sprintf("landed %s on %s, now at %.12s: %s", r.Name, r.Base, r.Commit, strings.Join(facts, ", "))
	}
	return fmt.Sprintf("pushed %s to %s/%s, now at %.12s: %s", r.Name, r.Remote, r.Branch, r.Commit, strings.Join(facts, ", "))
}

// Discarding works out what giving up some jobs and runs would lose. Nothing goes until its Do.
func (c *Control) Discarding(ctx context.Context, names ...string) (*gc.Discard, error) {
	if err := c.CheckPerson("discard work"); err != nil {
		return nil, err
	}
	var subjects []store.Subject
	for _, name := range names {
		t, err := c.Resolve(ctx, name, store.Run, store.Job)
		if err != nil {
			return nil, err
		}
		if t.Task != "" {
			return nil, problem.New(problem.Usage, "%s is a part of run %s", name, t.Name).WithHint("discard the run as a whole")
		}
		subjects = append(subjects, t.Subject)
	}
	return gc.Discarding(ctx, c.Store, subjects...)
}
