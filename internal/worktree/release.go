package worktree

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/mountinfo"

	"oarlock/internal/failpoint"
	"oarlock/internal/git"
	"oarlock/internal/text"
)

// Release removes the tree, and its record once that is proven. The caller has sealed what matters.
// A failure stays on record as the owner's cleanupIncomplete. A tree that holds what could not be
// sealed stays too, with an *UnsealedError and no such mark: keeping it is no fault.
func (t *Tree) Release(ctx context.Context) error {
	if err := t.Kept(); err != nil {
		return err
	}
	return t.store.Release(t.Resource(), func() error {
		return t.locked(ctx, func(s step) error {
			if _, err := os.Lstat(filepath.Join(s.GitDir, "locked")); s.GitDir != "" && err == nil {
				return fmt.Errorf("the worktree is locked; free it with: git worktree unlock %s", text.Shell(s.Root))
			}
			if err := s.remove(); err != nil {
				return err
			}
			failpoint.Hit("worktree.removed")
			return os.RemoveAll(s.lockPath())
		})
	})
}

// GiveUp lets the next Create make the tree anew. The caller has sealed what matters.
func (t *Tree) GiveUp() error {
	if err := t.Kept(); err != nil {
		return err
	}
	t.Removing = true
	return t.save()
}

// vacate is remove for a path that is needed again. Files that cannot be removed, such as those that a
// container has made as root, are set aside under a record of their own.
func (s step) vacate() error {
	if err := s.remove(); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	aside := &Tree{Checkout: git.Checkout{Root: s.Root + "-left-" + rand.Text()[:6], Repo: s.Repo}, Owner: s.Owner, Removing: true, store: s.store}
	if err := aside.save(); err != nil {
		return err
	}
	if err := os.Rename(s.Root, aside.Root); err != nil {
		return err
	}
	return s.remove()
}

func (s step) remove() error {
	if err := s.checkInHome(); err != nil {
		return err
	}
	if err := refuseMounts(s.Root); err != nil {
		return err
	}
	if s.GitDir != "" && !s.Removing {
		s.Removing = true
		if err := s.save(); err != nil {
			return err
		}
	}
	if err := removeAll(s.Root); err != nil {
		return err
	}
	return s.amongWorktrees(func() error {
		for _, entry := range s.entries() {
			if err := removeAll(entry); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkInHome refuses a path that a link would lead out of oarlock's home.
func (t *Tree) checkInHome() error {
	parent, err := filepath.EvalSymlinks(filepath.Dir(t.Root))
	if err != nil {
		return err
	}
	if within, err := filepath.Rel(t.store.Home, parent); err != nil || !filepath.IsLocal(within) {
		return fmt.Errorf("%s leads out of oarlock's home, to %s", t.Root, parent)
	}
	return nil
}

// refuseMounts keeps a removal out of another file system, whose files are not ours.
func refuseMounts(dir string) error {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	if err == nil && len(mounts) > 0 {
		return fmt.Errorf("something is mounted at %s; unmount it first", mounts[0].Mountpoint)
	}
	return err
}

// removeAll also removes read-only folders, such as those of Go's module cache.
func removeAll(path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
