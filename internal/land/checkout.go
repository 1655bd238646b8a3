package land

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/agent"
	"oarlock/internal/claim"
	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// checkCheckout returns the checkout that has the base, or nil, if the candidate would overwrite nothing there.
// The update has the last word on that; this names the files in time, and knows of claims.
func (l *landing) checkCheckout(c *candidate) (*git.Checkout, error) {
	checkout, err := l.checkoutOf(l.result.Base)
	if err != nil || checkout == nil {
		return nil, err
	}
	if midMerge(l.ctx, *checkout) {
		return nil, problem.New(InTheWay, "a merge or a cherry-pick is under way in %s", checkout.Root).WithHint("finish or abort that, and land again")
	}
	changes, err := l.repo.Changes(l.ctx, c.Onto, c.Commit)
	if err != nil {
		return nil, err
	}
	if err := l.checkClaims(*checkout, changes); err != nil {
		return nil, err
	}
	paths, err := l.overwritten(*checkout, changes, c.Commit)
	if len(paths) > 0 {
		err = problem.New(InTheWay, "landing %s would overwrite what is not committed in %s: %s", l.work.Name, checkout.Root, text.Some(paths, maxNamed)).
			WithHint("nothing has changed; commit, stash or move that away, and land again")
	}
	return checkout, err
}

// checkoutOf finds the work tree that has a branch checked out, or nil.
func (l *landing) checkoutOf(branch string) (*git.Checkout, error) {
	entries, err := l.repo.List(l.ctx, "worktree", "list", "--porcelain", "-z")
	if err != nil {
		return nil, err
	}
	var found *git.Checkout
	var root string
	for _, entry := range entries {
		if path, ok := strings.CutPrefix(entry, "worktree "); ok {
			root = path
		}
		if root == l.repo.GitDir && l.repo.Root != "" {
			root = l.repo.Root // git lists a submodule's checkout under its git directory
		}
		if entry != "detached" && entry != "branch refs/heads/"+branch {
			continue
		}
		switch checkout, ok := git.At(root); {
		case entry == "detached" && ok && returnsTo(checkout, branch):
			return nil, problem.New(InTheWay, "%s is being rebased or bisected in %s", branch, root).WithHint("finish or abort that, and land again")
		case entry == "detached":
		case !ok:
			return nil, problem.New(InTheWay, "%s is checked out in %s, which is not there", branch, root).
				WithHint("if it is gone for good, run: git worktree prune")
		case found != nil:
			return nil, problem.New(InTheWay, "%s is checked out in both %s and %s", branch, found.Root, root).
				WithHint("in one of them, run: git switch --detach")
		default:
			found = &checkout
		}
	}
	return found, nil
}

// midMerge reports a merge or a cherry-pick that waits for its commit, which would go on top of the wrong one.
func midMerge(ctx context.Context, c git.Checkout) bool {
	merging, _ := c.Commit(ctx, "MERGE_HEAD")
	picking, _ := c.Commit(ctx, "CHERRY_PICK_HEAD")
	return merging != "" || picking != ""
}

// returnsTo reports whether a detached checkout is in the middle of something that ends on the branch.
func returnsTo(c git.Checkout, branch string) bool {
	return slices.ContainsFunc([]string{"rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"}, func(file string) bool {
		name, _ := os.ReadFile(filepath.Join(c.GitDir, file))
		return strings.TrimPrefix(strings.TrimSpace(string(name)), "refs/heads/") == branch
	})
}

// overwritten lists the changed, untracked and ignored files among changes.
func (l *landing) overwritten(c git.Checkout, changes []git.Change, target string) ([]string, error) {
	entries, err := c.List(l.ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")
	if err != nil {
		return nil, err
	}
	states := make(map[string]string)
	for _, entry := range entries {
		states[entry[len("XY "):]] = entry[:len("XY")]
	}
	// A file that is staged as it will land loses nothing.
	unlike, err := c.List(l.ctx, "diff-index", "--cached", "-z", "--name-only", "--no-renames", target, "--")
	if err != nil {
		return nil, err
	}
	slices.Sort(unlike)
	var paths []string
	for _, change := range changes {
		path := change.Path
		if state, dirty := states[path]; dirty {
			if _, differs := slices.BinarySearch(unlike, path); differs || state[1] != ' ' {
				paths = append(paths, path)
			}
		} else if change.Added() && isStray(c.Root, path, changes) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// isStray reports a file where the work adds one, unless the work first removes it under another name:
// in another letter case, or as a link above it.
func isStray(root, path string, changes []git.Change) bool {
	if info, err := os.Lstat(filepath.Join(root, path)); err != nil || info.IsDir() {
		return false
	}
	return !slices.ContainsFunc(changes, func(c git.Change) bool {
		return c.Deleted() && (strings.EqualFold(c.Path, path) || strings.HasPrefix(path, c.Path+"/"))
	})
}

func (l *landing) checkClaims(c git.Checkout, changes []git.Change) error {
	if err := claim.Refresh(l.ctx, l.store, &c.Repo); err != nil {
		return err
	}
	holdings, err := store.Get(l.store, func(tx *store.Tx) ([]claim.Holding, error) { return claim.Holdings(tx, c.Repo, c.Root) })
	holdings = slices.DeleteFunc(holdings, func(h claim.Holding) bool { return h.Agent == cmp.Or(l.By, agent.You) })
	if err != nil || len(holdings) == 0 {
		return err
	}
	held := &claim.HeldError{}
	for _, change := range changes {
		file, ok := claim.Locate(filepath.Join(c.Root, change.Path))
		i := slices.IndexFunc(holdings, func(h claim.Holding) bool { return h.Covers(file) })
		if !ok || i < 0 {
			continue
		}
		if shared, _ := claim.Shared(file); !shared { // its answer counts beside an error too
			held.Conflicts = append(held.Conflicts, claim.Conflict{Wanted: file, Holding: holdings[i]})
		}
	}
	if len(held.Conflicts) == 0 {
		return nil
	}
	return problem.New(problem.ClaimHeld, "landing %s would change claimed files: %s", l.work.Name, held.Error()).
		WithHint("nothing has changed; land again once they are free, or ask with: %s TEXT", text.Shell("oarlock", "send", held.Conflicts[0].Holder.Name))
}
