// Package control is the one path of every request. It resolves the name, checks the caller and acts.
// The terminal, the dashboard and MCP only parse a request and print its result.
package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/agent"
	"oarlock/internal/git"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/store"
)

// Control serves one caller.
type Control struct {
	Store    *store.Store
	Caller   agent.Agent
	Checkout git.Checkout // where the caller is; zero outside any repository
	// Warn hears what the caller should know beside a result.
	Warn func(warning string)
	// BeforeDriving, if set, is called just before a run gets a controller, or an order that it will act on.
	BeforeDriving func()
	// MirrorsFresh says that the runs of a cluster have just been read from it.
	MirrorsFresh bool
}

// Result is what a verb has come to.
type Result struct {
	Record  any    // what --json prints
	Message string // a sentence about it
	Failed  bool   // the record says that the work has failed
	Already bool   // there was nothing left to do
	// Drives says that this request has given a run its controller, and Joins that the run had one.
	Drives, Joins bool
}

func say(record any, format string, args ...any) Result {
	return Result{Record: record, Message: fmt.Sprintf(format, args...)}
}

func (c *Control) warn(warnings ...string) {
	for _, warning := range warnings {
		c.Warn(warning)
	}
}

func (c *Control) jobs() *supervisor.Jobs { return supervisor.New(c.Store) }

// Scope is the repository that a list covers: the caller's, or with all or outside any, nil.
func (c *Control) Scope(all bool) *string {
	if all || c.Checkout.Repo == "" {
		return nil
	}
	return &c.Checkout.Repo
}

// Target is what a name means. For RUN/TASK it is the run, and Task is the rest as typed, or the rival that has won under that id.
type Target struct {
	store.Subject
	Task string
}

// Resolve finds a name among the given types, or else among all.
func (c *Control) Resolve(ctx context.Context, name string, types ...store.SubjectType) (Target, error) {
	head, task, hasTask := strings.Cut(name, "/")
	if hasTask {
		if task == "" || len(types) > 0 && !slices.Contains(types, store.Run) {
			return Target{}, problem.New(problem.UnknownName, "%q is not a name that this command takes", name).WithHint("see the names with: oarlock status")
		}
		types = []store.SubjectType{store.Run}
	}
	subject, err := store.Get(c.Store, func(tx *store.Tx) (store.Subject, error) { return tx.Resolve(c.Checkout.Repo, head, types...) })
	if err == nil && subject.Type == store.Run && !c.MirrorsFresh {
		err = c.refresh(ctx, subject.UUID)
	}
	if err == nil && hasTask {
		task, err = run.Winner(c.Store, subject.UUID, task)
	}
	return Target{subject, task}, err
}

// refresh brings the mirror of a run on a cluster up to date. What has ended can be read without the cluster.
func (c *Control) refresh(ctx context.Context, uuid string) error {
	r, err := run.Stored(c.Store, uuid)
	if err != nil {
		return err
	}
	err = run.Refresh(ctx, c.Store, r)
	if err != nil && !r.Status.Live() {
		c.warn(fmt.Sprintf("run %s may have been changed elsewhere: %s", r.Name, problem.Of(err).Message))
		return nil
	}
	return err
}

// resolveWork is Resolve for a verb that acts on the work itself, whichever of its names is used:
// an agent stands for its job, and a plan's job for its task or its run.
func (c *Control) resolveWork(ctx context.Context, name string, types ...store.SubjectType) (Target, error) {
	t, err := c.Resolve(ctx, name, types...)
	if err != nil || t.Type == store.Run {
		return t, err
	}
	uuid := t.UUID
	if t.Type == store.Agent {
		a, err := agent.Show(c.Store, uuid)
		// One that the person has opened by hand is no longer its job's.
		if err != nil || a.Job == "" || a.Live && !a.RunByJob() {
			return t, err
		}
		uuid = string(a.Job)
	}
	j, err := c.jobs().Get(ctx, uuid)
	if err != nil {
		return t, err
	}
	// A landing's jobs belong to a job, and a worker has a run's jobs without the run.
	if r, err := run.Stored(c.Store, j.Spec.Owner.Run); err == nil && (r.Status.Live() || j.Status.Ended()) {
		return Target{r.Subject(), j.Spec.Owner.Task}, nil
	}
	return Target{Subject: j.Subject()}, nil
}

// checkCaller refuses an agent that would act on what it has not started.
func (c *Control) checkCaller(ctx context.Context, verb string, t Target) error {
	owner := agent.Agent{Name: t.Name}
	switch {
	case c.Caller.IsPerson() || string(c.Caller.Job) == t.UUID && verb == "stop":
		return nil
	case t.Type == store.Run:
		r, err := run.Stored(c.Store, t.UUID)
		if err != nil {
			return err
		}
		owner.StartedBy = store.Text(r.Site.Origin.StartedBy)
	case t.Type == store.Job:
		j, err := c.jobs().Get(ctx, t.UUID)
		if err != nil {
			return err
		}
		owner.StartedBy = store.Text(j.Spec.StartedBy)
	default:
		a, err := agent.Show(c.Store, t.UUID)
		if err != nil {
			return err
		}
		owner = a.Agent
	}
	// A script that the person has started as a job lands and resumes in their name.
	if c.actsForPerson() && verb != "stop" || c.Caller.MayControl(owner) {
		return nil
	}
	return problem.New(agent.NotYours, "%s cannot %s %s, which it did not start", c.Caller.Name, verb, t.Name).WithHint("ask the person with: oarlock ask you TEXT")
}

// CheckPerson refuses every agent. what is the thing that only the person may do.
func (c *Control) CheckPerson(what string) error {
	if c.Caller.IsPerson() {
		return nil
	}
	return problem.New(agent.NotYours, "only the person may %s", what).WithHint("ask with: oarlock ask you TEXT")
}

func (c *Control) needCheckout() error {
	_, err := git.Find(cmp.Or(c.Checkout.Root, "."))
	return err
}
