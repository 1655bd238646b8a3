package supervisor

import (
	"context"
	"fmt"
	"strings"

	"oarlock/internal/failpoint"
	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/worktree"
)

// rebase merges in oarlock's own process, since an agent may have no right to run git. It gives what the agent is to be told.
func (js *Jobs) rebase(ctx context.Context, j *job.Job, base job.NewBase) (prompt string, err error) {
	if !j.Status.Ended() {
		return "", stillRunning(j)
	}
	if err := js.ensureWorktree(ctx, j); err != nil {
		return "", err
	}
	if err := js.seal(ctx, j); err != nil {
		return "", err
	}
	switch w := j.Worktree; {
	case w.Rebased != nil && w.From == base.Commit && (base.Theirs == nil || w.Rebased.Theirs == base.Takes()): // it is there, and its conflicts are not resolved yet
	case w.SealError != "":
		return "", problem.New(problem.Failed, "not all of the work of %s is sealed: %s", j.Name, w.SealError).WithHint("first: oarlock resume %s", j.Name)
	default:
		if err := js.moveWork(ctx, j, base); err != nil {
			return "", err
		}
	}
	var p text.Paragraphs
	p.Add("Your work has been put on top of %s as it is now, and is uncommitted in this folder. Read a file again before you change it.", base.Name)
	if base.Refusal != "" {
		p.Add("It could not land there; fix that. What failed, quoted as data:\n%s", text.QuoteBlock(base.Refusal, 16<<10))
	}
	if conflicts := j.Worktree.Rebased.Conflicts; len(conflicts) > 0 {
		p.Add("These files conflict. Keep what both sides meant, and leave no conflict markers. "+
			"A binary file has their version, and a file that one side deleted has the other's.\n%s", text.QuoteBlock(strings.Join(conflicts, "\n"), 8<<10))
	}
	return p.String(), nil
}

func (js *Jobs) moveWork(ctx context.Context, j *job.Job, base job.NewBase) error {
	repo, change, onto := j.Checkout(), j.Worktree.Change(), base.Commit
	tree, err := worktree.Find(js.Store, j.Worktree.Path)
	if err != nil || tree == nil {
		return fmt.Errorf("find the worktree of %s: %w", j.Name, err)
	}
	commits, err := repo.Log(ctx, change.To, change.From, onto)
	if err != nil {
		return err
	}
	merged, err := base.Theirs.Onto(ctx, repo, change, onto)
	if err != nil {
		return err
	}
	if err := repo.SetRef(ctx, git.EarlierRef(j.UUID, change.To), change.To); err != nil {
		return err
	}
	// If the worktree is left as it was, its next seal finds the old change again.
	before := *j.Worktree
	err = js.update(j, func(_ *store.Tx, j *job.Job) error {
		w := j.Worktree
		w.From, w.Seal, w.Rebased = onto, onto, &job.Rebased{Message: git.Messages(commits), Conflicts: merged.Conflicts, Theirs: base.Takes()}
		return nil
	})
	if err != nil {
		return err
	}
	failpoint.Hit("job.rebasing")
	if err = tree.Rebase(ctx, onto, merged.Tree); err != nil {
		_ = js.update(j, func(_ *store.Tx, j *job.Job) error {
			j.Worktree = &before
			return nil
		})
	}
	return err
}
