package gc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/uuid"
	"github.com/moby/sys/mountinfo"

	"oarlock/internal/proc"
	"oarlock/internal/rescue"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/worktree"
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// inHome calls visit with each path as a name in the home, from which no link can lead it out.
func inHome(s *store.Store, paths []string, visit func(home *os.Root, name string) error) error {
	home, err := os.OpenRoot(s.Home)
	if err != nil {
		return err
	}
	defer home.Close()
	for _, path := range paths {
		name, ok := strings.CutPrefix(path, s.Home+"/")
		if !ok {
			return fmt.Errorf("%s is not in oarlock's home", path)
		}
		if err := visit(home, name); err != nil {
			return err
		}
	}
	return nil
}

// removeFromHome removes files and folders. A link goes without what it leads to, and a mount is refused.
func removeFromHome(s *store.Store, paths ...string) error {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(s.Home))
	if err != nil {
		return err
	}
	return inHome(s, paths, func(home *os.Root, name string) error {
		for _, mount := range mounts {
			if strings.HasPrefix(mount.Mountpoint+"/", s.Path(name)+"/") {
				return fmt.Errorf("something is mounted at %s; unmount it first", mount.Mountpoint)
			}
		}
		err := home.RemoveAll(name)
		if err != nil {
			parent := filepath.Dir(s.Path(name))
			if target, _ := filepath.EvalSymlinks(parent); target != "" && target != parent {
				return fmt.Errorf("%s leads to %s, and gc follows no link; to use another disk, set OARLOCK_HOME", parent, target)
			}
		}
		return err
	})
}

// diskUsage is the space that removing these paths would free. It leaves out what it cannot read.
func diskUsage(s *store.Store, paths ...string) (bytes int64) {
	_ = inHome(s, paths, func(home *os.Root, name string) error {
		if _, err := home.Lstat(name); err != nil {
			return nil //nolint:nilerr // gone, or behind a link
		}
		return filepath.WalkDir(s.Path(name), func(_ string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil //nolint:nilerr // it is an estimate
			}
			if info, err := entry.Info(); err == nil {
				if stat, ok := info.Sys().(*syscall.Stat_t); ok && (entry.IsDir() || stat.Nlink == 1) {
					bytes += stat.Blocks * 512
				}
			}
			return nil
		})
	})
	return bytes
}

func isLock(entry fs.DirEntry) bool {
	return entry.Type().IsRegular() && (entry.Name() == "lock" || strings.HasSuffix(entry.Name(), ".lock"))
}

// unrecorded lists the entries of the home's folders that no record accounts for.
func unrecorded(s *store.Store) (paths []string, err error) {
	for _, folder := range []string{"jobs", "runs", "worktrees", "bells"} {
		entries, _ := os.ReadDir(s.Path(folder))
		for _, entry := range entries {
			paths = append(paths, s.Path(folder, entry.Name()))
		}
	}
	// Read second, since a thing is on record before it exists.
	known, err := store.ReadColumn[string](s, `SELECT ?1 || '/jobs/' || uuid FROM jobs UNION ALL SELECT ?1 || '/runs/' || uuid FROM runs
			UNION ALL SELECT ?1 || '/bells/' || uuid FROM agents UNION ALL SELECT name FROM resources WHERE kind = ?2`, s.Home, worktree.Kind)
	if err != nil {
		return nil, err
	}
	slices.Sort(known)
	return slices.DeleteFunc(paths, func(path string) bool {
		_, found := slices.BinarySearch(known, path)
		_, beside := slices.BinarySearch(known, strings.TrimSuffix(path, filepath.Ext(path)))
		return found || beside
	}), nil
}

// isLeftover reports that path holds nothing but what a kill can leave of oarlock's own: locks, or an agent's bell.
func isLeftover(path string) bool {
	info, err := os.Lstat(path)
	switch folder := filepath.Base(filepath.Dir(path)); {
	case err != nil:
		return true
	case folder == "worktrees":
		return isLock(fs.FileInfoToDirEntry(info)) && info.Size() == 0
	case uuid.Validate(info.Name()) != nil:
		return false
	case folder == "bells":
		return !info.IsDir()
	}
	entries, err := os.ReadDir(path)
	return err == nil && info.IsDir() && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return !isLock(entry) })
}

// Unidentified lists what is in the home's folders with no record. gc never removes it.
func Unidentified(s *store.Store) ([]string, error) {
	paths, err := unrecorded(s)
	return slices.DeleteFunc(paths, isLeftover), err
}

// leftoverAge is how long such a folder stays, since a job's lock comes before its record.
const leftoverAge = time.Hour

// sweep removes what isLeftover accepts, and reports what it cannot identify.
func (c *collector) sweep() error {
	paths, err := unrecorded(c.store)
	for _, path := range paths {
		if !isLeftover(path) {
			c.report.Kept = append(c.report.Kept, Item{Type: File, Name: path}.left(Unknown, "no record accounts for it"))
			continue
		}
		locks, _ := os.ReadDir(path)
		locked := slices.ContainsFunc(locks, func(lock fs.DirEntry) bool { return proc.Locked(filepath.Join(path, lock.Name())) })
		if info, gone := os.Lstat(path); gone == nil && !c.dry && !locked && time.Since(info.ModTime()) > leftoverAge {
			_ = removeFromHome(c.store, path) // it holds nothing
		}
	}
	return err
}

// backupItems lists the copies of the store that migrations have made.
func (c *collector) backupItems() (items []Item) {
	entries, _ := os.ReadDir(c.store.Home)
	for _, entry := range entries {
		isBackup, _ := filepath.Match("oarlock.db.v[0-9]*.backup", entry.Name())
		if info, err := entry.Info(); err == nil && isBackup && info.Mode().IsRegular() {
			items = append(items, Item{Type: Backup, Name: entry.Name(), Time: info.ModTime(), Spare: true, Small: true})
		}
	}
	return items
}

func (c *collector) takeBackup(item Item, why Reason) error {
	path := c.store.Path(item.Name)
	bytes := diskUsage(c.store, path)
	if !c.dry {
		if err := removeFromHome(c.store, path); err != nil {
			return err
		}
	}
	return c.removed(item, Removal{Bytes: bytes, Reason: why}, func(*store.Tx) error { return nil })
}

// collectCopies removes old rescue copies. For space it takes newer ones too, last, and only if git has their content.
func (c *collector) collectCopies() error {
	old := rescue.CollectOptions{Before: c.policy.Before, OnlySpare: c.policy.Auto, LeaveWork: true}
	if err := c.takeCopies(old, Old); err != nil || c.free() >= c.policy.MinFree {
		return err
	}
	return c.takeCopies(rescue.CollectOptions{Since: c.policy.Before, Before: time.Now(), OnlySpare: true, LeaveWork: true}, ForSpace)
}

func (c *collector) takeCopies(opts rescue.CollectOptions, why Reason) error {
	opts.DryRun = c.dry
	done, err := rescue.Collect(c.ctx, c.store, opts)
	if err != nil {
		return err
	}
	if done.Copies > 0 {
		c.report.Removed = append(c.report.Removed, Removal{Name: text.Count(done.Copies, "file version"), Type: Rescue, Bytes: done.Bytes, Reason: why})
	}
	if c.dry {
		c.estimate += text.Size(done.Bytes)
	}
	if done.Kept > 0 && why == Old {
		c.report.Kept = append(c.report.Kept, Item{Type: Rescue, Name: text.Count(done.Kept, "file version")}.left(NotAutomatic, "git does not have their content"))
	}
	return nil
}
