package gc

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/proc"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
	"oarlock/internal/worktree"
)

// inspect refuses a worktree that must stay, and otherwise says whether it has changes that no ref keeps.
func (w *owner) inspect(r store.Resource) (tree *worktree.Tree, unsaved bool, err error) {
	if tree, err = worktree.FromResource(w.store, r); err != nil {
		return nil, false, stay(Unknown, "%v", err)
	}
	if !tree.Whole() {
		return tree, false, nil
	}
	if failure := tree.InPlace(); failure != nil {
		if !w.dry {
			_ = w.store.Release(r, func() error { return failure }) // to put it on record
		}
		return nil, false, failure
	}
	if user, err := w.userOf(tree.Root); err != nil {
		return nil, false, err
	} else if user != "" {
		return nil, false, stay(InUse, "%s is at work in %s", user, tree.Root)
	}
	if w.discard {
		return tree, false, nil
	}
	switch unsaved, err = tree.Unsaved(w.ctx); {
	case err != nil:
		return nil, false, stay(Unsealed, "%s cannot be read: %v", tree.Root, err)
	case w.policy.Auto && (unsaved || !tree.CopiesMatch(git.Folder(tree.Repo))):
		return nil, false, stay(NotAutomatic, "%s has changes that are nowhere else", tree.Root)
	case unsaved && w.dry && tree.Kept() != nil:
		return nil, false, stay(Unsealed, "%v", tree.Kept())
	case w.policy.old(w.Item):
		return tree, unsaved, nil
	}
	// Only small ones have rescue copies, and those may have been pushed out since.
	if ignored, err := tree.HasIgnoredWork(w.ctx); err != nil || ignored {
		return nil, false, stay(Recent, "%s has ignored files that the work wrote", tree.Root)
	}
	return tree, unsaved, nil
}

// userOf names an agent, a job or any process that works in a folder; "" if there is none.
func (c *collector) userOf(dir string) (string, error) {
	names, err := store.Get(c.store, func(tx *store.Tx) ([]string, error) {
		agents, err := store.Column[string](tx, "SELECT name FROM agents WHERE end_time IS NULL AND checkout = ?", dir)
		if err != nil || len(agents) > 0 {
			return agents, err
		}
		return supervisor.StartedIn(tx, dir)
	})
	if err != nil || len(names) > 0 {
		return strings.Join(names[:min(1, len(names))], ""), err
	}
	user, found, err := proc.Local().WorkingIn(dir)
	if !found {
		return "", err
	}
	return fmt.Sprintf("%s (pid %d)", user.Name, user.ID.PID), nil
}

// save seals a worktree. It does so even for one that looks unchanged: only a seal sees through files that git was told to overlook.
func (w *owner) save(tree *worktree.Tree, unsaved bool) error {
	if w.discard || !tree.Whole() {
		tree.Forfeit()
		return nil
	}
	switch taken, err := w.branchTaken(tree); {
	case err != nil:
		return stay(Unsealed, "%s cannot be read: %v", tree.Root, err)
	case taken && unsaved:
		return stay(InUse, "%s has changes, and its branch %s has moved on without it", tree.Root, tree.Branch)
	case taken:
		return nil
	}
	if err := w.seal(tree, unsaved); err != nil {
		return stay(Unsealed, "%v", err)
	}
	return nil
}

func (w *owner) seal(tree *worktree.Tree, unsaved bool) error {
	if unsaved {
		if err := w.keepStaged(tree); err != nil {
			return err
		}
	}
	if made := w.work(); made == nil || made.Worktree != tree.Root || len(w.job.History) == 0 {
		return w.sealApart(tree)
	}
	if err := w.jobs.Reseal(w.ctx, w.job); err != nil {
		return err
	}
	if why := w.work().Unsealed; why != "" {
		return errors.New(why)
	}
	tree.Forfeit() // it has been sealed whole since this record was read
	return nil
}

// keepStaged commits the index if it has a version of a file that is neither in HEAD nor on disk, since a seal takes the latter.
func (w *owner) keepStaged(tree *worktree.Tree) error {
	inside := tree.Inside()
	st, err := inside.Status(w.ctx, git.OnlyTracked)
	if !slices.ContainsFunc(st.Entries, func(e git.Entry) bool { return e.Staged != 0 && e.Unstaged != 0 }) || inside.Operation(w.ctx) != "" {
		return err
	}
	staged, err := inside.Run(w.ctx, "write-tree")
	if err != nil {
		return err
	}
	commit, err := inside.WriteOwn(w.ctx, staged, "What was staged in a worktree of "+w.Name, "HEAD")
	if err == nil {
		_, err = inside.ShareObjects(w.ctx)
	}
	if err != nil {
		return err
	}
	return tree.SetRef(w.ctx, git.CollectedRef(w.UUID, filepath.Base(tree.Root)+"-staged"), commit)
}

// branchTaken reports that the worktree has left its branch, which the person has since moved, deleted or checked out.
// A seal would move it again.
func (w *owner) branchTaken(tree *worktree.Tree) (bool, error) {
	// Unfinished work may have moved the branch itself, and no seal has noted that.
	if tree.Branch == "" || tree.Unfinished != "" || tree.Inside().AskBranch(w.ctx) == tree.Branch {
		return false, nil
	}
	own, err := w.ownBranches(w.repo(), w.branch())
	return len(own) == 0, err
}

func (w *owner) sealApart(tree *worktree.Tree) error {
	ref := git.CollectedRef(w.UUID, filepath.Base(tree.Root))
	seal, err := tree.Seal(w.ctx, worktree.SealOptions{Work: worktree.Work{Name: w.Name}, Ref: ref, Message: "What was left in a worktree of " + w.Name})
	if err != nil {
		return err
	}
	if seal.To != tree.Base {
		if loose, err := tree.Loose(w.ctx, seal.To, ref); err != nil || loose {
			return err
		}
	}
	return tree.DeleteRefs(w.ctx, git.Ref{Name: ref, Commit: seal.To})
}

func (w *owner) releaseTree(tree *worktree.Tree) error {
	if err := removeFromHome(w.store, step.FeedbackPath(tree.Root)); err != nil {
		return err
	}
	return tree.Release(w.ctx)
}
