package land

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/project"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

// maxNamed is how many files or tasks a message names.
const maxNamed = 5

// loadWork finds what is to land and what it is held to, and refuses work that is not ready.
func (l *landing) loadWork(held *work.Held) error {
	if dropped, err := store.Get(l.store, func(tx *store.Tx) (bool, error) { return work.IsDropped(tx, held.UUID) }); dropped || err != nil {
		return cmp.Or(err, work.RefuseDropped(held.Name))
	}
	if l.Task != "" {
		return l.loadTask(held)
	}
	now, moved, err := held.Current(l.ctx, l.store)
	if err != nil {
		return err
	}
	l.work, l.site = now, now.Site()
	l.repo = l.site.Checkout
	l.result.Warnings = append(l.result.Warnings, slices.Concat(moved, held.Stranded, now.Warnings())...)
	if err := cmp.Or(l.checkShown(now.To), l.checkFinished()); err != nil {
		return err
	}
	if l.rules, err = now.Rules(l.store); err != nil {
		return err
	}
	if t := now.SoleProof(l.rules); t != nil {
		l.verifyByProof(t)
		if len(l.rules.Added()) == 0 { // otherwise the proof has not seen the other tasks' files
			now.Verified = held.To
		}
	}
	return nil
}

func (l *landing) verifyByProof(t *plan.Task) {
	env := map[string]string{"OARLOCK_TASK": t.ID}
	maps.Copy(env, l.rules.Env)
	maps.Copy(env, t.Env)
	if t.Group != "" {
		for name, value := range env {
			env[name] = strings.NewReplacer("${item}", t.Item, "${OARLOCK_ITEM}", t.Item).Replace(value)
		}
		env["OARLOCK_ITEM"] = t.Item
	}
	if t.Try.Of != "" {
		number := strconv.Itoa(t.Try.Number)
		for name, value := range env {
			env[name] = strings.ReplaceAll(value, "${OARLOCK_TRY}", number)
		}
		env["OARLOCK_TRY"] = number
	}
	l.byProof = true
	l.rules.Verify, l.rules.Env, l.rules.Teardown = t.Proof, env, t.Teardown
}

// checkShown compares files, since a seal gives what was shown as a tree a commit of its own.
func (l *landing) checkShown(work string) error {
	if l.Shown == "" || l.Shown == work {
		return nil
	}
	now, err := l.repo.TreeOf(l.ctx, work)
	if shown, _ := l.repo.TreeOf(l.ctx, l.Shown); err != nil || shown == now { // what git does not know is not the work
		return err
	}
	return problem.New(Changed, "%s has changed since you saw it", l.work.Name).WithHint("nothing has landed; read it again with: oarlock diff %s", l.work.Name)
}

func (l *landing) checkFinished() error {
	switch w := l.work; {
	case w.Unfinished:
		return problem.New(Unfinished, "%s %s is unfinished: %s", w.Type, w.Name, w.Unsealed).
			WithHint("do that in the worktree and land again, or continue with: oarlock resume %s", w.Name)
	case w.Run != nil && len(w.Run.Picks()) > 0 && (!l.Partial || w.Empty()):
		of := w.Run.Picks()[0][0].Try.Of
		return problem.New(Unfinished, "task %s/%s waits for your pick", w.Name, of).WithHint("see its rivals and choose with: oarlock review %s/%s", w.Name, of)
	case w.Stage != work.Succeeded && w.Empty():
		return problem.New(Unfinished, "%s %s did not succeed (%s)", w.Type, w.Name, w.Outcome).
			WithHint("there is nothing to land yet; continue with: oarlock resume %s", w.Name)
	case l.Partial:
	case w.Stage != work.Succeeded:
		return problem.New(Unfinished, "%s %s did not succeed (%s)", w.Type, w.Name, w.Outcome).
			WithHint("continue with: oarlock resume %s, or land its work so far by adding --partial", w.Name)
	case w.Unsealed != "":
		return problem.New(Unfinished, "not all of the work of %s %s is sealed: %s", w.Type, w.Name, w.Unsealed).
			WithHint("fix that and land again, or land the rest by adding --partial")
	}
	return nil
}

// checkProtected applies the rules to what was not judged as it was made, and that neither the base nor its pushed branch has already.
func (l *landing) checkProtected(c *candidate) error {
	w := l.work
	if w.Judged == w.To || l.AllowProtected {
		return nil
	}
	rules := *l.rules
	if l.byProof {
		rules.Verify = ""
	}
	unjudged, err := project.Judge(l.ctx, project.Change{Repo: l.repo, From: w.Judged, To: w.To, Rules: &rules})
	if err != nil || len(unjudged.Violations) == 0 {
		return err
	}
	protected, others := unjudged.Violations.Paths(), []string{c.Onto}
	if l.branch.common.Files != "" {
		others = append(others, l.branch.tip)
	}
	for _, other := range others {
		changed, err := l.repo.Changed(l.ctx, other, c.Commit)
		protected = slices.DeleteFunc(protected, func(path string) bool { return !slices.Contains(changed, path) })
		if err != nil || len(protected) == 0 {
			return err
		}
	}
	return problem.New(Protected, "%s %s changes protected files: %s", w.Type, w.Name, text.Some(protected, maxNamed)).
		WithHint("read it with: oarlock diff %[1]s, and if you want it all the same: oarlock land %[1]s --allow-protected", w.Name)
}
