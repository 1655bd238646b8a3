package land

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/delivery"
	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/work"
)

// part is what lands of a run with one of its tasks.
type part struct {
	// tasks are that one and all that it needs, with their deliveries as they were before.
	tasks []board.Task
	// commits are theirs and those of the runs that this one follows, in the branch's order.
	commits []string
}

// loadTask is loadWork for one task. It goes by the run's record, so what someone has added to the branch lands only with the run.
func (l *landing) loadTask(held *work.Held) (err error) {
	r := held.Run
	asked, err := run.GetTask(l.store, r, l.Task)
	if err != nil {
		return err
	}
	if _, err := held.Standing(l.ctx, l.store); err != nil {
		return err
	}
	l.work, l.site = new(*held.Work), held.Site()
	l.work.Task, l.work.Name = asked.ID, r.Name+"/"+asked.ID
	l.repo, l.result.Name = l.site.Checkout, l.work.Name
	if err := l.checkTask(&asked.Task); err != nil {
		return err
	}
	if l.rules, err = held.Rules(l.store); err != nil {
		return err
	}
	index, _ := plan.NewGraph(l.rules).Index(asked.ID)
	if err := l.findPart(); err != nil {
		return err
	}
	l.result.Warnings = append(l.result.Warnings, held.Stranded...)
	// Nothing has run on this task's files without the others', and its proof is the only check that there is.
	if t := &l.rules.Tasks[index]; l.rules.Verify == "" && t.Proof != "" {
		l.verifyByProof(t)
		l.work.Verified = ""
	}
	if l.Shown == "" {
		return nil
	}
	shown, err := work.Find(l.ctx, l.store, r.Subject(), asked.ID)
	if err != nil {
		return err
	}
	return l.checkShown(shown.To)
}

func (l *landing) checkTask(t *board.Task) error {
	name := l.work.Name
	switch merged := len(l.work.Commits(t.ID)) > 0; {
	case t.Status == plan.Done, merged && l.Partial:
		return nil
	case t.Lost():
		return problem.New(problem.InvalidInput, "task %s has lost to its rival %s", name, t.Try.LostTo).WithHint("see how to change that with: oarlock pick --help")
	case t.Status == plan.Passed:
		return problem.New(Unfinished, "task %s has passed, and waits to be chosen", name).WithHint("choose it with: oarlock pick %s", name)
	case t.Status == plan.Dropped:
		return problem.New(problem.InvalidInput, "task %s is dropped", name).WithHint("bring it back with: oarlock drop %s --undo", name)
	case merged && (t.Status == plan.Failed || t.Status == plan.Stopped):
		return problem.New(Unfinished, "the revision of task %s is %s", name, t.Status).
			WithHint("continue it with: oarlock resume %s, or land the version before by adding --partial", name)
	case merged:
		return problem.New(Unfinished, "task %s is %s", name, t.Status).
			WithHint("wait for its revision, or land the version before by adding --partial")
	case l.work.Stage == work.AtWork && t.Status != plan.Failed:
		return problem.New(Unfinished, "task %s is %s", name, t.Status).WithHint("only a task that is done lands; see: oarlock show %s", name)
	}
	return problem.New(Unfinished, "task %s is %s", name, t.Status).WithHint("only a task that is done lands; continue with: oarlock resume %s", name)
}

func (l *landing) findPart() error {
	w, needed := l.work, work.Needed(l.rules, l.work.Task)
	l.part = &part{}
	wanted := make(map[string]bool)
	for _, t := range w.Run.Tasks {
		if !needed[t.ID] || t.Lost() {
			continue
		}
		l.part.tasks = append(l.part.tasks, t)
		for _, commit := range w.Commits(t.ID) {
			wanted[commit] = true
		}
		if !t.Delivery.State.Arrived() {
			for _, warning := range t.Warnings {
				l.warn("%s: %s", t.ID, warning)
			}
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	chained, err := l.repo.Run(l.ctx, "rev-list", "--reverse", "--topo-order", w.From, "--not", w.Start, "--")
	own, failure := l.repo.Run(l.ctx, "rev-list", "--reverse", "--topo-order", w.To, "--not", w.From, "--")
	if err := cmp.Or(err, failure); err != nil {
		return err
	}
	commits := slices.DeleteFunc(strings.Fields(own), func(commit string) bool { return !wanted[commit] })
	if len(commits) != len(wanted) {
		return fmt.Errorf("the commits of %s are not all under its run's tip, %.12s", w.Name, w.To)
	}
	l.part.commits = append(strings.Fields(chained), commits...)
	return nil
}

// source is the last commit that lands, and for a task all of them.
func (l *landing) source() (last string, picked []string) {
	switch {
	case l.part == nil:
		return l.work.To, nil
	case len(l.part.commits) == 0:
		return l.work.Start, nil
	}
	return l.part.commits[len(l.part.commits)-1], l.part.commits
}

// checkStillThere is for after a verify, during which a task may have been dropped.
func (l *landing) checkStillThere() error {
	if l.part == nil {
		return nil
	}
	now, err := work.Find(l.ctx, l.store, l.work.Owner(), "")
	if err != nil {
		return err
	}
	for _, t := range l.part.tasks {
		if len(now.Commits(t.ID)) == 0 && len(l.work.Commits(t.ID)) > 0 {
			return problem.New(Changed, "task %s has been taken out of run %s meanwhile", t.ID, now.Name).WithHint("nothing has landed")
		}
	}
	return nil
}

// replayPart replays the wanted commits that are not there yet. Out of order, one may undo less than it did on the run's branch,
// and a later landing would then bring back what the run has taken out. So what counts is the difference between two
// copies of the branch: one with the commits that are there, and one with the wanted ones too.
func (l *landing) replayPart(from string, commits []git.Commit, onto string, there, wanted func(git.Commit) bool) (string, error) {
	for len(commits) > 0 && there(commits[0]) && slices.Equal(commits[0].Parents, []string{from}) {
		from, commits = commits[0].ID, commits[1:]
	}
	only := func(keep func(git.Commit) bool) []git.Commit {
		return slices.DeleteFunc(slices.Clone(commits), func(c git.Commit) bool { return !keep(c) })
	}
	missing := only(func(c git.Commit) bool { return wanted(c) && !there(c) })
	if len(missing) == 0 {
		return onto, nil
	}
	floor, _, err := l.replayEach(only(there), from)
	if err != nil {
		return "", err
	}
	goal := git.Merge{Tree: commits[len(commits)-1].Tree, Clean: true}
	if both := only(func(c git.Commit) bool { return wanted(c) || there(c) }); len(both) < len(commits) {
		if _, goal, err = l.replayEach(both, from); err != nil {
			return "", err
		}
	}
	if floor == "" || !goal.Clean {
		// They build on other tasks, which onto may have come by in some other way.
		tip, last, err := l.replayEach(missing, onto)
		if err == nil && tip == "" {
			err = l.conflict(last.Conflicts)
		}
		return tip, err
	}
	tip, last, err := l.replayEach(missing, floor)
	if err == nil && (tip == "" || last.Tree != goal.Tree) {
		tip, err = l.repo.Write(l.ctx, asOne(missing, goal.Tree, floor))
	}
	if err != nil {
		return "", err
	}
	if missing, err = l.repo.Log(l.ctx, tip, floor); err != nil {
		return "", err
	}
	return l.replay(floor, missing, onto)
}

// noteTasks records the landing for the task, and for those that it has taken further than they were.
func (l *landing) noteTasks(tx *store.Tx, landed work.Landing) (changed bool, err error) {
	w := l.work
	if l.result.Commit != "" {
		err = work.NotePicked(tx, w.Repo, l.part.commits, l.result.Commit)
	}
	for _, t := range l.part.tasks {
		commits, before := w.Commits(t.ID), t.Delivery
		follows := landed.How == work.Merged || before.State == delivery.None || before.Remote == landed.Remote && before.Branch == landed.Branch
		if len(commits) == 0 || t.ID != w.Task && (before.State.Arrived() || !follows) {
			continue
		}
		landed.Commit, landed.Pick = commits[len(commits)-1], work.Pick{Commits: commits}
		if c := l.journal.Candidate; c != nil && c.Commit == l.result.Commit {
			landed.Pick.Onto, landed.Pick.Result = c.Onto, c.Commit
		}
		if t.ID == w.Task {
			landed.Pick.Along = slices.DeleteFunc(slices.Clone(l.part.commits), func(commit string) bool { return slices.Contains(commits, commit) })
		}
		news, failure := work.NoteLanding(tx, work.Key(w.UUID, t.ID), landed)
		changed, err = changed || news, errors.Join(err, failure)
	}
	return changed, err
}
