// Package work answers, the same for a worktree job, a run and a task, what it has changed and how far that has got.
// Callers need not ask which of them it is.
package work

import (
	"context"
	"fmt"
	"slices"

	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/project"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/worktree"
)

// Stage is how far the making of work has got.
type Stage string

const (
	AtWork    Stage = "at-work"
	Succeeded Stage = "succeeded"
	CutShort  Stage = "cut-short" // it has ended in any other way
)

// Work is what a worktree job, a run or a task has made, as it is on record.
type Work struct {
	store.Subject        // a task has its run's, under the name RUN/TASK
	Task          string // the id, if it is one
	Stage         Stage
	Outcome       string // how it has ended, in words
	EndTime       store.Time

	// Change is what is sealed. Someone may have moved Branch since, and then the branch counts.
	worktree.Change
	Branch string
	Base   string // what it is meant for: a branch, a remote's branch or a commit
	// Start is the last commit that does not land with it. A run has those of the runs that it follows after this.
	Start string
	// Judged is a commit up to which the rules were applied as it was made, and Verified one on which verify has passed.
	Judged, Verified string

	// Worktree may have more than is sealed. Unsealed says why it does, and Unfinished that none of that can land.
	Worktree   string
	Unsealed   string
	Unfinished bool
	// Apart describes, by commit, the sealed work that is not on the branch.
	Apart map[string]string

	// One of these is the record that it comes from.
	Job *job.Job
	Run *run.Run

	parts        map[string][]string // the commits of each task on the run's branch, oldest first, by its id
	own          []string            // the commits of a task, if it is one
	droppedParts []string            // the ids of its dropped tasks
	allDropped   bool
	notes        []string // for whoever reads its diff
	inTree       worktree.Work
	measured     bool // From already leaves out what the work has merged from its base
	lags         bool // the branch only follows the record, which is on a cluster
}

// OfJob is a job's work, or nil for a job without a worktree.
func OfJob(j *job.Job) *Work {
	tree := j.Worktree
	if tree == nil {
		return nil
	}
	w := &Work{
		Subject: j.Subject(), Job: j, Stage: CutShort, Outcome: string(j.Status), EndTime: j.EndTime,
		Change: tree.Change(), Branch: tree.Branch, Base: tree.Base, measured: tree.From != "",
		Worktree: tree.Path, Unsealed: tree.SealError, Unfinished: tree.Unfinished, inTree: j.Describe(),
	}
	w.Start, w.Judged = w.From, w.From
	switch {
	case !j.Status.Ended():
		w.Stage = AtWork
	case j.Status == job.Succeeded, j.Reason == reason.Unsealed && !tree.Unfinished: // the person has finished it
		w.Stage = Succeeded
	}
	return w
}

// OfRun is a run's work. Without its tasks, the record gives all but Outcome, Apart and what has landed task by task.
func OfRun(r *run.Run) *Work {
	w := &Work{
		Subject: r.Subject(), Run: r, Stage: CutShort, EndTime: r.EndTime,
		Outcome: fmt.Sprintf("%s, with %d of %s done", r.Status, r.Count(plan.Done), text.Count(len(r.WithoutLosers()), "task")),
		Change:  worktree.Change{From: r.BaseCommit, To: r.Tip}, Branch: r.Branch, Base: r.Base, Start: r.ChainStart(), Judged: r.Tip,
		Apart: map[string]string{}, parts: map[string][]string{}, measured: true, lags: r.Cluster != nil,
	}
	if r.TipVerified {
		w.Verified = r.Tip
	}
	switch {
	case r.Status.Live():
		w.Stage = AtWork
	case r.Status == board.Succeeded:
		w.Stage = Succeeded
	}
	for _, t := range r.Tasks {
		if len(t.Commits) > 0 && t.Status != plan.Dropped {
			w.parts[t.ID] = t.Commits
		}
		if t.Status == plan.Dropped {
			w.droppedParts = append(w.droppedParts, t.ID)
		} else if t.Status != plan.Done && t.Commit != "" {
			w.Apart[string(t.Commit)] = fmt.Sprintf("the work of its %s task %s is commit %.12s, under %s", t.Status, t.ID, t.Commit, r.Site.Refs())
		}
	}
	byPerson := func(t board.Task) bool { return t.Status == plan.Dropped && !t.Lost() }
	w.allDropped = slices.ContainsFunc(r.Tasks, byPerson) && w.Stage == Succeeded && w.Empty()
	return w
}

// ofTask is a task's commits on its run's branch, or those that it had there, or else its latest attempt.
func ofTask(ctx context.Context, r *run.Run, t *run.TaskDetail) (w *Work, err error) {
	w = &Work{Subject: r.Subject(), Task: t.ID, Stage: CutShort, Outcome: string(t.Status), EndTime: t.EndTime, Base: r.Base, measured: true}
	w.Name += "/" + t.ID
	latest := t.Latest()
	switch {
	case len(t.Commits)+len(t.Dropped) > 0:
		var mixed []string
		w.Stage, w.own = Succeeded, t.Commits
		w.From, w.To, mixed, err = w.Git().Combine(ctx, slices.Concat(t.Commits, t.Dropped))
		if len(mixed) > 0 {
			w.notes = append(w.notes, "its revision builds on other tasks' edits, which are shown too, in "+text.Some(mixed, 5))
		}
		if t.Revising {
			w.notes = append(w.notes, "this is its earlier version, which stands until its revision has passed")
		}
		return w, err
	case latest == nil || latest.Base == "":
		return nil, problem.New(problem.Failed, "task %s is %s, and has done no work", w.Name, t.Status).WithHint("see: oarlock show %s", r.Name)
	case t.Step == store.Text(board.StepAgent) || t.Step == store.Text(board.StepRun) || t.Step == store.Text(board.StepFormat):
		w.Stage, w.Worktree = AtWork, string(t.Worktree)
	case latest.Unsealed:
		w.Worktree = string(t.Worktree)
	}
	w.Change, w.inTree = worktree.Change{From: latest.Base, To: latest.Head()}, r.Site.Describe(t.ID, latest.Work)
	return w, nil
}

// Find reads the work of a run or a worktree job, or of one of the run's tasks if task is set.
func Find(ctx context.Context, st *store.Store, of store.Subject, task string) (*Work, error) {
	if of.Type != store.Run {
		j, err := supervisor.New(st).Get(ctx, of.UUID)
		if err != nil {
			return nil, err
		}
		if j.Spec.Purpose != "" && j.Worktree == nil {
			return nil, problem.New(problem.Usage, "job %s has no work of its own: it is there to %s", j.Name, j.Spec.Purpose).WithHint("give the name of the work")
		} else if j.Worktree == nil {
			return nil, problem.New(problem.Usage, "job %s has no branch of its own: what it changed is in %s", j.Name, j.Dir()).
				WithHint("see that with: git diff; a job gets a branch with: oarlock start --worktree")
		}
		return OfJob(j), nil
	}
	if task == "" {
		r, err := run.Get(st, of.UUID)
		if err != nil {
			return nil, err
		}
		return OfRun(r), nil
	}
	r, err := run.Peek(st, of.UUID)
	if err != nil {
		return nil, err
	}
	t, err := run.GetTask(st, r, task)
	if err != nil {
		return nil, err
	}
	return ofTask(ctx, r, t)
}

// Git addresses the repository without any work tree.
func (w *Work) Git() git.Checkout { return git.Bare(w.Repo) }

// Refs starts every ref that keeps its commits.
func (w *Work) Refs() string { return git.RefsOf(w.UUID) }

// Empty reports that it has sealed no change.
func (w *Work) Empty() bool { return w.From == w.To }

// Site is where its checks run. Its checkout is the one that the work was started in, or what is left of the repository.
func (w *Work) Site() step.Site {
	if w.Run == nil {
		return step.Site{UUID: w.UUID, Name: w.Name, Checkout: w.Job.Checkout()}
	}
	site := w.Run.Site
	site.Checkout = site.Checkout.Surviving()
	return site
}

// Rules are the run's plan, or the repository's settings as they are now.
func (w *Work) Rules(st *store.Store) (*plan.Plan, error) {
	if w.Run == nil {
		return project.Rules(w.Job.Checkout().Root, w.Name)
	}
	return run.Plan(st, w.UUID)
}

// SoleProof gives the task whose proof stands in for a verify when the work lands, or nil: the one that start --proof has made.
func (w *Work) SoleProof(rules *plan.Plan) *plan.Task {
	if w.Run == nil || !w.Run.Site.Origin.Single || rules.Verify != "" || rules.Tasks[0].Proof == "" {
		return nil
	}
	first := &rules.Tasks[0]
	for i, t := range rules.Tasks {
		if first.Try.Of != "" && t.Try.Of == first.Try.Of && len(w.parts[t.ID]) > 0 { // the rival that has won
			first = &rules.Tasks[i]
		}
	}
	if len(rules.Added()) > 0 && !slices.ContainsFunc(w.Run.Tasks, func(t board.Task) bool { return t.ID == first.ID && t.Status == plan.Done }) {
		return nil
	}
	return first
}

// Warnings are those of its record.
func (w *Work) Warnings() []string {
	switch {
	case w.Run != nil:
		return w.Run.Warnings
	case w.Job != nil:
		return w.Job.Worktree.Warnings()
	}
	return w.inTree.Omitted.Warnings()
}

// Detached is the work without the record that it comes from, so that it can be surveyed while others use that.
func (w *Work) Detached() *Work {
	detached := *w
	detached.Job, detached.Run = nil, nil
	return &detached
}

// Show puts a standing's delivery into the records that the work comes from.
func (w *Work) Show(s Standing) {
	if w.Job != nil {
		w.Job.Delivery = &s.Delivery
	}
	if w.Run == nil {
		return
	}
	w.Run.Delivery = &s.Delivery
	for i := range w.Run.Tasks {
		w.Run.Tasks[i].Delivery = s.ofPart(w.Run.Tasks[i].ID)
	}
}
