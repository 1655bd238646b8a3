package round

import (
	"cmp"
	"fmt"

	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/problem"
	"oarlock/internal/work"
)

// jobAuthor resumes a worktree job.
type jobAuthor struct {
	*round
	jobs *supervisor.Jobs
}

func (a jobAuthor) plan(p *pass, items []int) error {
	j, err := a.jobs.Get(a.ctx, a.of.UUID)
	if err != nil {
		return err
	}
	if j.Spec.Agent == nil {
		return a.noAgent()
	}
	if _, err := j.BudgetLeft(); err != nil && a.BudgetUSD == 0 {
		return err
	}
	at := p.Position
	p.Items[""], p.Takes = items, at.Theirs != nil
	p.Rebase = p.Takes || at.Conflicted || at.Stale || a.record.Current.Refusal != ""
	return nil
}

func (a jobAuthor) spec(key, prompt string) job.ResumeSpec {
	return job.ResumeSpec{Key: key, Prompt: prompt, BudgetUSD: a.BudgetUSD, Allow: a.Allow, Model: a.Model, ObeyLimit: true}
}

func (a jobAuthor) give(p *pass) error {
	theirs, err := a.theirChanges(p)
	if err != nil {
		return err
	}
	spec := a.spec(p.Key, a.prompt(p.Items[""], theirs))
	if at := p.Position; p.Rebase {
		spec.Rebase = &job.NewBase{Name: at.Base, Commit: at.Onto, Refusal: a.record.Current.Refusal, Theirs: at.Theirs}
	}
	resumed, err := a.jobs.Resume(a.ctx, a.of.UUID, spec)
	a.warnings, a.BudgetUSD = append(a.warnings, resumed.Warnings...), 0
	return err
}

func (a jobAuthor) goOn(p *pass, retry bool) error {
	j, err := a.jobs.Get(a.ctx, a.of.UUID)
	if err != nil || work.OfJob(j).Stage != work.CutShort || !retry && !j.Interrupted && j.Status != job.Lost {
		return err
	}
	c := a.record.Current
	if _, err = a.jobs.Resume(a.ctx, j.UUID, a.spec(fmt.Sprintf("%s, resume %d", p.Key, j.Resumes), c.Words)); err == nil {
		c.Words, a.BudgetUSD = "", 0
	}
	return err
}

func (a jobAuthor) await(*pass) (map[string]string, error) {
	a.progress("waiting for the agent; see it with: oarlock logs -f %s", a.name)
	j, err := a.jobs.Wait(a.ctx, a.of.UUID)
	switch {
	case err != nil:
		return nil, err
	case j.Reason == reason.OverBudget:
		return nil, problem.New(job.BudgetSpent, "%s has spent its budget", j.Name)
	case work.OfJob(j).Stage != work.Succeeded:
		return nil, problem.New(problem.Failed, "job %s did not succeed: %s", j.Name, j.Summary()).WithHint("see: oarlock show %s", j.Name)
	}
	return map[string]string{"": cmp.Or(j.Last().Text, j.Question)}, nil
}
