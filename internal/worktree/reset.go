package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"oarlock/internal/git"
)

// Reset discards all that is in the tree and detaches it at commit. The caller has sealed what matters.
// Of the ignored files, those that keep accepts stay; keep may accept a whole folder, and may be nil.
func (t *Tree) Reset(ctx context.Context, commit string, keep func(path string) bool) error {
	if err := t.Kept(); err != nil {
		return err
	}
	if err := t.locked(ctx, func(s step) error { return s.reset(commit, keep) }); err != nil {
		return fmt.Errorf("reset worktree %s: %w", t.Root, err)
	}
	t.Base, t.Branch, t.Began, t.Prepared, t.Made = commit, "", time.Now(), nil, nil
	return t.save()
}

// Rebase puts a tree that has just been sealed, and its branch, on another commit, with those files as its uncommitted work.
// What git does not track stays.
func (t *Tree) Rebase(ctx context.Context, onto, files string) error {
	err := t.locked(ctx, func(s step) error {
		_ = s.git("update-index", "-q", "--refresh") // it fails for what a setup has changed, which may stay
		for _, args := range [][]string{
			{"read-tree", "-m", "-u", "HEAD", files}, {"update-ref", git.BranchRef(t.Branch), onto}, {"symbolic-ref", "HEAD", git.BranchRef(t.Branch)},
		} {
			if err := s.git(args...); err != nil {
				return err
			}
		}
		return errors.Join(s.dropPrivate(), s.ForgetMoves(s.ctx))
	})
	if err != nil {
		return fmt.Errorf("move worktree %s to its new base: %w", t.Root, err)
	}
	t.Base = onto
	return t.save()
}

func (s step) reset(commit string, keep func(string) bool) error {
	if err := refuseMounts(s.Root); err != nil {
		return err
	}
	// A checkout ends a merge, but no other operation.
	for _, name := range s.OperationFiles() {
		if err := os.RemoveAll(filepath.Join(s.GitDir, name)); err != nil {
			return err
		}
	}
	if err := s.dropPrivate(); err != nil {
		return err
	}
	defer s.makeWritable(keep)()
	if _, err := s.trustIndex(); err != nil {
		return err
	}
	if err := s.git("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit, "--"); err != nil {
		return err
	}
	s.noteIndex()
	// From here on the reflog is the next job's.
	if err := s.ForgetMoves(s.ctx); err != nil {
		return err
	}
	if err := s.clean(s.Checkout, keep); err != nil {
		return err
	}
	return s.checkOutSubmodules(s.Checkout, s.Repo, keep)
}

// makeWritable undoes a chmod, which git neither sees nor undoes. If that fails, the checkout says what is in its way.
// Only a folder can be in its way, so the many files are looked at meanwhile, and fixed by finish.
func (s step) makeWritable(keep func(string) bool) (finish func()) {
	var files []string
	_ = filepath.WalkDir(s.Root, func(full string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.Type().IsRegular():
			files = append(files, full)
		case !entry.IsDir():
		case full != s.Root && keep != nil && keep(full[len(s.Root)+1:]):
			return fs.SkipDir
		default:
			addRights(full, 0o700)
		}
		return nil //nolint:nilerr // the rest may still be fixed
	})
	var looking sync.WaitGroup
	looking.Go(func() {
		files = slices.DeleteFunc(files, func(file string) bool { return lacksRights(file, 0o600) == nil })
	})
	return func() {
		looking.Wait()
		for _, file := range files {
			addRights(file, 0o600)
		}
	}
}

// lacksRights describes a file or folder that lacks them and whose mode is the tree's to change, and no other.
func lacksRights(path string, rights fs.FileMode) fs.FileInfo {
	if info, err := os.Lstat(path); err == nil && info.Mode()&rights != rights && info.Mode()&fs.ModeSymlink == 0 && !hasOtherNames(info) {
		return info
	}
	return nil
}

func addRights(path string, rights fs.FileMode) {
	if info := lacksRights(path, rights); info != nil {
		_ = os.Chmod(path, info.Mode()|rights)
	}
}

// hasOtherNames reports a hard link, as into a package store, whose mode is not the tree's to change.
func hasOtherNames(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && !info.IsDir() && stat.Nlink > 1
}

// fixPointer has the .git file name the git directory that the tree is to use.
func (s step) fixPointer() error {
	pointer, gitDir := filepath.Join(s.Root, ".git"), s.Inside().GitDir
	if found, _ := git.At(s.Root); found.GitDir == gitDir {
		return nil
	}
	if info, err := os.Lstat(pointer); err == nil && !info.Mode().IsRegular() {
		if err := removeAll(pointer); err != nil {
			return err
		}
	}
	return os.WriteFile(pointer, []byte("gitdir: "+gitDir+"\n"), 0o644)
}

// clean removes what git does not track, from the tree or one of its submodules.
func (s step) clean(in git.Checkout, keep func(string) bool) error {
	if keep != nil {
		// What is not ignored is never kept.
		if _, err := s.run(in, "", "clean", "-ffdq"); err != nil {
			return err
		}
	}
	left, err := in.List(s.ctx, "ls-files", "-z", "--others", "--directory")
	if err != nil {
		return err
	}
	within, err := filepath.Rel(s.Root, in.Root)
	if err != nil || !filepath.IsLocal(within) {
		return fmt.Errorf("%s is not in the worktree", in.Root)
	}
	for _, name := range left {
		if _, err := s.prune(path.Join(within, name), keep); err != nil {
			return err
		}
	}
	return nil
}

// prune removes name, but for what keep accepts in it. It reports whether anything stayed.
func (s step) prune(name string, keep func(string) bool) (stayed bool, err error) {
	full := filepath.Join(s.Root, name)
	if keep != nil && keep(name) {
		return true, nil
	}
	if info, err := os.Lstat(full); keep != nil && err == nil && info.IsDir() {
		_ = os.Chmod(full, info.Mode()|0o700)
		entries, err := os.ReadDir(full)
		if err != nil {
			return false, err
		}
		for _, entry := range entries {
			kept, err := s.prune(path.Join(name, entry.Name()), keep)
			if err != nil {
				return false, err
			}
			stayed = stayed || kept
		}
	}
	if stayed {
		return true, nil
	}
	return false, removeAll(full)
}
