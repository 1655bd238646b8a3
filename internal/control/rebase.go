package control

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"oarlock/internal/adapter"
	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/work"
)

// newBase finds the commit that work is to move onto, and why it was refused there, if it was.
func (c *Control) newBase(ctx context.Context, w *work.Work, task, onto string) (base job.NewBase, err error) {
	base.Name = cmp.Or(onto, w.Base)
	if base.Name != "" && !strings.HasPrefix(base.Name, "-") {
		for _, rev := range []string{git.BranchRef(base.Name), base.Name} { // a branch goes before a tag
			if base.Commit == "" && err == nil {
				base.Commit, err = w.Git().Commit(ctx, rev)
			}
		}
	}
	if err != nil || base.Commit == "" {
		return base, cmp.Or[error](err, problem.New(problem.InvalidInput, "%q is no branch or commit to put %s on", base.Name, w.Name).WithHint("name one with --onto"))
	}
	standing, err := w.Standing(ctx, c.Store)
	switch refusal := standing.RefusalOf(task); {
	case err != nil:
	case standing.Delivery.State.Arrived():
		err = problem.New(problem.Usage, "%s has landed", w.Name).WithHint("leave out --rebase")
	case refusal != nil && refusal.Next != nil:
		base.Refusal = refusal.Message
	}
	return base, err
}

// rebaseOrder moves a run that has ended onto its base as it is now.
func (c *Control) rebaseOrder(ctx context.Context, uuid, task, onto string) (*board.NewBase, error) {
	r, err := run.Get(c.Store, uuid)
	if err != nil {
		return nil, err
	}
	w := work.OfRun(r)
	base, err := c.newBase(ctx, w, task, onto)
	if err != nil {
		return nil, err
	}
	return w.MoveTo(ctx, c.Store, base)
}

// checkRights refuses a level that there is not, and an agent that would give any more than it has.
func (c *Control) checkRights(ctx context.Context, t Target, req *ResumeRequest) (err error) {
	if req.Allow == "" {
		return nil
	}
	if req.Allow, err = (adapter.Launch{Allow: req.Allow}).Level(); err != nil || c.Caller.IsPerson() {
		return err
	}
	have, err := c.rightsOf(ctx, t)
	if err == nil && slices.ContainsFunc(have, req.Allow.Exceeds) {
		return c.CheckPerson("widen an agent's rights")
	}
	return err
}

// rightsOf lists the level of each agent that a resume would change.
func (c *Control) rightsOf(ctx context.Context, t Target) (levels []adapter.Allow, err error) {
	switch t.Type {
	case store.Agent:
		return []adapter.Allow{adapter.AllowRead}, nil // those of one that was started by hand are not known for sure
	case store.Job:
		j, err := c.jobs().Get(ctx, t.UUID)
		if err != nil || j.Spec.Agent == nil {
			return nil, err
		}
		return []adapter.Allow{j.Spec.Agent.Allow}, nil
	}
	r, err := run.Stored(c.Store, t.UUID)
	if err != nil {
		return nil, err
	}
	b, _, err := run.LoadBoard(c.Store, r)
	for i := 0; err == nil && i < len(b.Tasks); i++ {
		task := b.Planned(i)
		for a := task.Agent; a != nil && (t.Task == "" || strings.EqualFold(t.Task, task.ID)); a = a.Fallback {
			levels = append(levels, a.Allow)
		}
	}
	return levels, err
}
