package gc

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/run"
	"oarlock/internal/store"
	"oarlock/internal/worktree"
)

// CollectLanded takes the worktrees and branches of all work that has landed, however recent. Its records, logs and refs stay.
func CollectLanded(ctx context.Context, s *store.Store, dryRun bool) (Report, error) {
	noticeDeaths(ctx, s)
	return collecting(ctx, s, Options{DryRun: dryRun}, func(c *collector) error {
		c.policy.Before = time.Time{} // nothing counts as old, so ignored files that the work wrote keep their worktree
		for _, item := range c.workItems() {
			arrived := false
			if item.Keep != Alive {
				c.glance(item, func(w *owner) { arrived = w.hasArrived() })
			}
			if arrived {
				c.note(item, c.whileLocked(item, (*owner).takeLanded))
			}
		}
		return context.Cause(ctx)
	})
}

func (w *owner) hasArrived() bool {
	made := w.work()
	if made == nil || made.Empty() || !exists(w.Repo) {
		return false
	}
	found, err := w.survey(made)
	return err == nil && found.standings[w.UUID].Delivery.State.Arrived()
}

func (w *owner) takeLanded() error {
	if w.Keep != "" {
		return stay(w.Keep, "")
	}
	r, err := w.plan()
	if err != nil {
		return err
	}
	if len(r.unsaved) > 0 {
		return stay(NotLanded, "%s has been changed since", r.unsaved[0].Root)
	}
	done := Removal{Reason: Landed, RecordKept: true}
	for _, tree := range r.trees {
		if !w.dry {
			if err := w.save(tree, false); err != nil {
				return err
			}
		}
		done.Bytes += diskUsage(w.store, tree.Root)
	}
	if !w.hasArrived() { // it has been resumed since the glance, or the seal has found more
		return stay(NotLanded, "")
	}
	w.report.Kept = append(w.report.Kept, r.left...)
	if !w.dry {
		if err := w.releaseAll(removal{trees: r.trees}, false); err != nil {
			return err
		}
	}
	own, err := w.ownBranches(w.repo(), w.branch())
	if err == nil && len(own) > 0 && !w.dry {
		err = w.repo().DeleteRefs(w.ctx, git.Ref{Name: git.BranchRef(own[0].Name), Commit: own[0].Tip})
	}
	if err != nil || len(own)+len(r.trees) == 0 {
		return err
	}
	return w.removed(w.Item, done, func(*store.Tx) error { return nil })
}

// CloseWorktree removes one worktree of a job or a run, at the person's request, and says where any edits in it have gone.
// tearDown is called once nothing speaks against that. A run is not locked, since no controller uses an opened worktree.
func CloseWorktree(ctx context.Context, s *store.Store, of store.Subject, path string, tearDown func() error) (edits string, err error) {
	noticeDeaths(ctx, s)
	item := Item{Type: Type(of.Type), UUID: of.UUID, Name: of.Name, Repo: of.Repo}
	take := func(w *owner) (err error) {
		edits, err = w.closeWorktree(path, tearDown)
		return err
	}
	_, err = collecting(ctx, s, Options{}, func(c *collector) error {
		if of.Type == store.Job {
			return c.whileLocked(item, take)
		}
		r, err := run.Get(s, of.UUID)
		if err != nil {
			return err
		}
		return take(&owner{collector: c, Item: item, run: r})
	})
	if why, refused := errors.AsType[stays](err); refused {
		err = problem.New(problem.Failed, "the worktree stays: %s", why.Error()).WithHint("deal with that, and close it again")
	} else if errors.Is(err, proc.ErrLocked) {
		err = problem.New(problem.LockBusy, "job %s is at work, or another command has it", of.Name).WithHint("try again when that has ended")
	}
	return edits, err
}

func (w *owner) closeWorktree(path string, tearDown func() error) (edits string, err error) {
	owned := w.owned[w.UUID]
	i := slices.IndexFunc(owned, func(r store.Resource) bool { return r.Kind == worktree.Kind && r.Name == path })
	if i < 0 {
		return "", nil
	}
	if _, _, err := w.inspect(owned[i]); err != nil {
		return "", err
	}
	if err := tearDown(); err != nil {
		return "", err
	}
	tree, unsaved, err := w.inspect(owned[i]) // a teardown may change files
	if err != nil {
		return "", err
	}
	if err := w.save(tree, unsaved); err != nil {
		return "", err
	}
	if unsaved && w.job != nil {
		edits = fmt.Sprintf("on the branch %s", w.job.Worktree.Branch)
	} else if unsaved {
		edits = "under " + git.CollectedRef(w.UUID, filepath.Base(path))
	}
	done := Removal{Reason: Closed, RecordKept: true, Bytes: diskUsage(w.store, path)}
	if err := w.releaseTree(tree); err != nil {
		return "", err
	}
	return edits, w.removed(w.Item, done, func(*store.Tx) error { return nil })
}
