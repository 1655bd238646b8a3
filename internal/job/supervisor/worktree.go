package supervisor

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"oarlock/internal/backend"
	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/worktree"
)

// planWorktree chooses the job's branch and worktree, which are recorded with it before they exist.
func (js *Jobs) planWorktree(ctx context.Context, j *job.Job) error {
	from, err := git.Find(j.Spec.Dir)
	if err != nil {
		return err
	}
	w := &job.Worktree{Path: js.Store.Path("worktrees", j.UUID), Branch: git.BranchPrefix + j.Name, Base: cmp.Or(j.Spec.Base, from.AskBranch(ctx))}
	if w.BaseCommit, err = from.Commit(ctx, cmp.Or(j.Spec.Base, "HEAD")); err != nil {
		return err
	}
	if w.BaseCommit == "" && j.Spec.Base != "" {
		return problem.New(problem.InvalidInput, "the base %q is no branch or commit of this repository", w.Base).WithHint("see the branches with: git branch --all")
	}
	if w.BaseCommit == "" {
		return problem.New(problem.Usage, "the repository has no commit to make a worktree from").WithHint("commit something first")
	}
	if _, err := from.Run(ctx, "check-ref-format", git.BranchRef(w.Branch)); err != nil {
		return problem.New(problem.Usage, "git takes no branch named %s", w.Branch).WithHint("give the job another --name")
	}
	if _, err := from.ShareObjects(ctx); err != nil { // it may start from what other work has just committed
		return err
	}
	taken, err := from.Shared().Commit(ctx, git.BranchRef(w.Branch))
	if err != nil {
		return err
	}
	if taken != "" {
		w.Branch += "-" + j.UUID[:6]
	}
	within, err := filepath.Rel(from.Root, j.Spec.Dir)
	w.Dir, j.Worktree = filepath.Join(w.Path, within), w
	return err
}

// ensureWorktree makes the worktree, or makes it again from its branch. One that is there stays as it is.
func (js *Jobs) ensureWorktree(ctx context.Context, j *job.Job) error {
	w := j.Worktree
	tree, err := worktree.Find(js.Store, w.Path)
	if err != nil || tree != nil && tree.Whole() && w.Checkout.Root != "" {
		return err
	}
	if _, err := js.Store.Dir("worktrees"); err != nil {
		return err
	}
	from, err := git.Find(j.Spec.Dir)
	if err != nil {
		from, err = git.Find(git.Folder(j.Repo)) // the checkout that it was started in is gone
	}
	if err != nil {
		return err
	}
	tree, err = worktree.Create(ctx, js.Store,
		worktree.Spec{Repo: from.Repo, Path: w.Path, Owner: j.UUID, Commit: cmp.Or(w.Seal, w.BaseCommit), Branch: w.Branch})
	if err != nil {
		return err
	}
	files, err := worktree.ToCopy(ctx, from, j.Spec.Copy)
	if err != nil {
		return err
	}
	// The job's folder may be one that git does not track.
	if err := errors.Join(tree.Copy(from.Root, files), os.MkdirAll(w.Dir, 0o755)); err != nil {
		return err
	}
	var port, slot int
	if j.Spec.LowestSlot > 0 {
		if port, err = tree.LeasePorts(true); err == nil {
			slot, err = tree.LeaseSlot(tree.Root, j.Spec.LowestSlot)
		}
		if err != nil {
			return err
		}
	}
	return js.update(j, func(_ *store.Tx, j *job.Job) error {
		w := j.Worktree
		w.Checkout, w.SetUp, w.Port, w.Slot = tree.Checkout, false, port, slot
		return nil
	})
}

// notePrepared keeps what a setup has just changed out of the job's work. After a failed setup the worktree may
// hold someone's repairs. If this fails, the seal only holds more.
func (js *Jobs) notePrepared(ctx context.Context, j *job.Job) {
	n := len(j.History)
	if tree, err := worktree.Find(js.Store, j.Worktree.Path); err == nil && tree != nil {
		_ = tree.NotePrepared(ctx, n > 1 && j.History[n-2].Setup || j.Worktree.Rebased != nil)
	}
}

// ownTree is the worktree of oarlock's that the job works in, as its own or as a step of a run; nil if there is none.
func (js *Jobs) ownTree(j *job.Job) (*worktree.Tree, error) {
	switch {
	case j.Worktree != nil:
		return worktree.Find(js.Store, j.Worktree.Path)
	case j.Spec.Owner.Run != "":
		return worktree.Find(js.Store, j.Spec.Dir)
	}
	return nil, nil
}

// contain keeps the next launch inside its worktree. Until stop is called its git still sees the person's branches move.
func (js *Jobs) contain(ctx context.Context, j *job.Job, l *backend.Launch) (stop func(), err error) {
	tree, err := js.ownTree(j)
	if err != nil || tree == nil || !tree.Whole() {
		return func() {}, err
	}
	return tree.FollowRefs(ctx), js.Store.WithRoom(func() error {
		redirected, err := tree.Redirect(l.Env)
		if err = cmp.Or(err, tree.Contain(ctx)); err == nil {
			l.Env = append(l.Env, redirected...)
		}
		return err
	})
}
