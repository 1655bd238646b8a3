package land

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Git works only on a copy of the index, so a git that is killed leaves no lock that nobody can vouch for.
func (u *update) indexCopy() string { return filepath.Join(u.dir, "index") }

func (u *update) index() string { return filepath.Join(u.Checkout.GitDir, "index") }

func (u *update) copyIndex() error {
	if err := errors.Join(os.RemoveAll(u.indexCopy()), os.RemoveAll(u.indexCopy()+".lock")); err != nil {
		return err
	}
	if !exists(u.index()) {
		return nil // git takes no index for an empty one
	}
	return copyFile(u.index(), u.indexCopy())
}

// onIndex runs git on the copy, with paths on its stdin. If this process is killed, git keeps the turn until it ends.
func (u *update) onIndex(ctx context.Context, paths []string, args ...string) error {
	_, err := u.Checkout.WithIndex(u.indexCopy()).WithLock(u.turn.File()).Command(ctx, args...).Given(paths, "\x00").Bytes()
	return err
}

func (u *update) refresh(ctx context.Context) error {
	return u.onIndex(ctx, nil, "update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
}

// advanceIndex begins from the index as it is now, since others were free to change it until it was locked.
func (u *update) advanceIndex(ctx context.Context, c *candidate) error {
	if err := u.copyIndex(); err != nil {
		return err
	}
	if err := u.onIndex(ctx, nil, "read-tree", "-m", "-i", "--no-recurse-submodules", c.Onto, c.Commit); err != nil {
		return err
	}
	if err := u.refresh(ctx); err != nil {
		return err
	}
	return os.Rename(u.indexCopy(), u.index())
}

// narrow takes away the new files that a sparse checkout leaves out.
func (u *update) narrow(ctx context.Context) error {
	if sparse, _ := u.Checkout.Run(ctx, "config", "--type=bool", "core.sparseCheckout"); sparse != "true" {
		return nil
	}
	_, err := u.Checkout.Run(ctx, "sparse-checkout", "reapply")
	return err
}

// lockIndex takes git's own lock. What it writes there lets the next landing know the lock of one that was killed.
func (u *update) lockIndex() error {
	if u.holdsIndex() {
		return nil
	}
	lock, err := os.OpenFile(u.index()+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s.lock exists: another git is at work there, or else remove that file", u.index())
	} else if err != nil {
		return err
	}
	_, err = lock.WriteString(filepath.Base(u.dir))
	if err = errors.Join(err, lock.Close()); err != nil {
		_ = os.Remove(lock.Name())
	}
	return err
}

func (u *update) holdsIndex() bool {
	holder, _ := os.ReadFile(u.index() + ".lock")
	return string(holder) == filepath.Base(u.dir)
}

func (u *update) unlockIndex() error {
	if u.Checkout.GitDir == "" || !u.holdsIndex() {
		return nil
	}
	return os.Remove(u.index() + ".lock")
}

// entries reads a listing of the index or of a tree, by path. Its lines have the mode first, and the id in idField.
func (u *update) entries(ctx context.Context, idField int, args ...string) (map[string]entry, error) {
	lines, err := u.Checkout.List(ctx, args...)
	all := make(map[string]entry, len(lines))
	for _, line := range lines {
		about, path, _ := strings.Cut(line, "\t")
		fields := strings.Fields(about)
		all[path] = newEntry(fields[0], fields[idField])
	}
	return all, err
}

// unstage takes paths of the index back to HEAD.
func (u *update) unstage(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	if err := u.lockIndex(); err != nil {
		return err
	}
	if err := u.copyIndex(); err != nil {
		return err
	}
	if err := u.onIndex(ctx, paths, "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", "HEAD"); err != nil {
		return err
	}
	return os.Rename(u.indexCopy(), u.index())
}
