package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"oarlock/internal/failpoint"
	"oarlock/internal/git"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// Spec says which worktree to make.
type Spec struct {
	Repo   string
	Path   string // under the store's home
	Owner  string
	Commit string // a commit's id
	// Branch is checked out if it is set: at its tip if it exists, and else made at Commit.
	Branch string
}

// Create records a worktree and then makes it, with its submodules. One that is whole already is
// returned as it stands, since it may hold work.
func Create(ctx context.Context, s *store.Store, spec Spec) (*Tree, error) {
	t, err := Find(s, spec.Path)
	if err != nil || t != nil && t.Whole() {
		return t, err
	}
	if _, err := os.Lstat(spec.Path); t == nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is in the way of a worktree, and oarlock did not make it", spec.Path)
	}
	again := t != nil
	t = &Tree{Checkout: git.Checkout{Root: spec.Path, Repo: spec.Repo}, Owner: spec.Owner, Branch: spec.Branch, Base: spec.Commit, Began: time.Now(), store: s}
	if err := t.save(); err != nil {
		return nil, err
	}
	failpoint.Hit("worktree.recorded")
	err = t.locked(ctx, func(s step) error {
		if again {
			if err := s.vacate(); err != nil {
				return err
			}
		}
		return s.create()
	})
	if err != nil {
		return nil, fmt.Errorf("make worktree %s: %w", spec.Path, err)
	}
	failpoint.Hit("worktree.made")
	return t, t.save()
}

func (s step) create() error {
	err := s.amongWorktrees(func() error {
		// Detached, git writes no config; and the slow part, the checkout, comes after the lock.
		_, err := s.run(git.Bare(s.Repo), "", "worktree", "add", "--quiet", "--detach", "--no-checkout", "--", s.Root, s.Base)
		return err
	})
	if err != nil {
		return err
	}
	made, ok := git.At(s.Root)
	if !ok {
		return errors.New("git made no worktree")
	}
	s.GitDir = made.GitDir
	s.Settings = s.settings()
	if err := s.ForgetMoves(s.ctx); err != nil {
		return err
	}
	if s.Branch != "" {
		if err := s.attach(); err != nil {
			return err
		}
	}
	if err := s.linkKeys(); err != nil {
		return err
	}
	if err := s.git("reset", "--quiet", "--hard", "--no-recurse-submodules"); err != nil {
		return err
	}
	s.noteIndex()
	return s.checkOutSubmodules(s.Checkout, s.Repo, nil)
}

func (s step) attach() error {
	ref := git.BranchRef(s.Branch)
	tip, err := s.Commit(s.ctx, ref)
	switch {
	case err != nil:
		return err
	case tip != "":
		s.Base = tip
	default:
		if err := s.SwapRef(s.ctx, ref, s.Base, ""); err != nil {
			return err
		}
	}
	return s.git("symbolic-ref", "HEAD", ref)
}

// amongWorktrees changes the repository's list of worktrees, one process at a time: git fails when
// it meets another's half-written entry.
func (s step) amongWorktrees(change func() error) error {
	lock, err := proc.WaitLock(s.ctx, s.store.Path(fmt.Sprintf("worktrees-%.8x.lock", sha256.Sum256([]byte(s.Repo)))))
	if err != nil {
		return err
	}
	defer lock.Unlock()
	return change()
}

// entries lists the repository's entries for this path: its git directory, or what a kill left of one.
func (t *Tree) entries() []string {
	if t.GitDir != "" {
		// Git gives a freed name to the next worktree, which is not ours to remove.
		if !t.isEntry(t.GitDir) {
			return nil
		}
		return []string{t.GitDir}
	}
	var found []string
	all, _ := os.ReadDir(filepath.Join(t.Repo, "worktrees"))
	for _, entry := range all {
		if dir := filepath.Join(t.Repo, "worktrees", entry.Name()); t.isEntry(dir) {
			found = append(found, dir)
		}
	}
	return found
}

func (t *Tree) isEntry(dir string) bool {
	pointer, _ := os.ReadFile(filepath.Join(dir, "gitdir"))
	target := strings.TrimSuffix(string(pointer), "\n")
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	return target == filepath.Join(t.Root, ".git")
}
