package worktree

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/google/renameio/v2"

	"oarlock/internal/git"
	"oarlock/internal/proc"
)

// A private git directory has the person's refs in its packed-refs file. Git writes a ref that the work moves to a
// file of its own, which hides the packed one. So the work sees each of the person's refs until it has changed that.
const (
	lentFile = "oarlock-lent" // packed-refs as oarlock last wrote it, which is out of the work's reach
	lentLock = "packed-refs.lock"
	// lentRef has every commit that was lent, so that the person's git gc prunes nothing that the work may have built on.
	// Of another worktree's refs, gc heeds only the reflogs.
	lentRef = "refs/worktree/oarlock-lent"
)

// refList has the commit of each ref, by its full name.
type refList map[string]string

func parseRefs(packed []byte) refList {
	refs := refList{}
	for line := range strings.Lines(string(packed)) {
		if f := strings.Fields(line); len(f) == 2 {
			refs[f[1]] = f[0]
		}
	}
	return refs
}

func (refs refList) packed() []byte {
	var packed []byte
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		packed = append(packed, refs[name]+" "+name+"\n"...)
	}
	return packed
}

func lent(tree git.Checkout) refList {
	packed, _ := os.ReadFile(filepath.Join(tree.Shared().GitDir, lentFile)) // there is none at first
	return parseRefs(packed)
}

// lendRefs shows the work the person's refs as they are now. A branch that the work is on stays, since its files would not
// follow, unless that is own: a seal knows what to do then. The refs in anew are taken whatever the work has made of them.
func lendRefs(ctx context.Context, private git.Checkout, own string, anew ...string) error {
	lock, err := proc.WaitLock(ctx, filepath.Join(private.Shared().GitDir, lentFile+".lock"))
	if err != nil {
		return err
	}
	defer lock.Unlock()
	dir, err := os.OpenRoot(private.GitDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	now, err := listLendable(ctx, private.Shared(), dir)
	if err != nil {
		return err
	}
	before := lent(private)
	if err := keepLent(ctx, private.Shared(), before, now); err != nil {
		return err
	}
	// Git's own lock keeps a deletion by the work from being lost. While the work has it, the refs stay as they are.
	next, err := dir.OpenFile(lentLock, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	refs := maps.Clone(now)
	if packed, err := dir.ReadFile("packed-refs"); err == nil {
		seen, busy := parseRefs(packed), slices.DeleteFunc(private.BusyBranches(), func(name string) bool { return name == git.BranchRef(own) })
		for _, name := range slices.Concat(slices.Collect(maps.Keys(seen)), slices.Collect(maps.Keys(before))) {
			if slices.Contains(busy, name) && seen[name] == before[name] && !slices.Contains(anew, name) {
				now[name] = before[name]
			}
			if (seen[name] != before[name] || slices.Contains(busy, name)) && !slices.Contains(anew, name) {
				refs[name] = seen[name]
			}
		}
		maps.DeleteFunc(refs, func(_, commit string) bool { return commit == "" })
	}
	_, err = next.Write(refs.packed())
	if err = errors.Join(err, next.Close()); err != nil {
		return errors.Join(err, dir.Remove(lentLock))
	}
	if err := dir.Rename(lentLock, "packed-refs"); err != nil || maps.Equal(before, now) {
		return err
	}
	return renameio.WriteFile(filepath.Join(private.Shared().GitDir, lentFile), now.packed(), 0o666)
}

// listLendable leaves out the stash and oarlock's own refs. It writes a symbolic ref, such as origin/HEAD, into dir at once.
func listLendable(ctx context.Context, shared git.Checkout, dir *os.Root) (refList, error) {
	listed, err := shared.Run(ctx, "for-each-ref", "--format=%(objectname) %(refname) %(symref)",
		"refs/heads/", "refs/tags/", "refs/remotes/", "refs/notes/", "refs/replace/", "refs/bisect/", fromRef)
	refs := refList{}
	for line := range strings.Lines(listed) {
		switch f := strings.Fields(line); len(f) {
		case 2:
			refs[f[1]] = f[0]
		case 3:
			if _, missing := dir.Lstat(f[1]); missing != nil {
				err = errors.Join(err, dir.MkdirAll(filepath.Dir(f[1]), 0o777), dir.WriteFile(f[1], []byte("ref: "+f[2]+"\n"), 0o666))
			}
		}
	}
	return refs, err
}

// keepLent adds the branches that have moved to lentRef. Those of oarlock have refs enough, and move with every merge.
func keepLent(ctx context.Context, shared git.Checkout, before, now refList) error {
	var tips []string
	for name, commit := range now {
		isBranch := strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/remotes/")
		if isBranch && commit != before[name] && !strings.Contains(name, "/"+git.BranchPrefix) {
			tips = append(tips, commit)
		}
	}
	const perCommit = 1000 // parents, which are arguments
	for some := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(tips))), perCommit) {
		kept := some[0]
		if len(some) > 1 {
			var err error
			if kept, err = shared.WriteOwn(ctx, kept+"^{tree}", "What a worktree may build on", some...); err != nil {
				return err
			}
		}
		if err := shared.UpdateRefs(ctx, "update "+lentRef+" "+kept, "--create-reflog", "-m", "oarlock"); err != nil {
			return err
		}
	}
	return nil
}

// Refresh shows the work in a checkout the person's refs as they are now, if that is contained. If it fails the work sees older ones.
func Refresh(ctx context.Context, in git.Checkout) {
	if in.IsPrivate() {
		_ = lendRefs(ctx, in, in.Shared().AskBranch(ctx))
	}
}

// FollowRefs calls Refresh whenever the person's branches change, until stop is called.
func (t *Tree) FollowRefs(ctx context.Context) (stop func()) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return func() {} // the system allows no more; each launch still refreshes them
	}
	watch := func(folder string) {
		_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = watcher.Add(path)
			}
			return nil
		})
	}
	for _, folder := range []string{"refs/heads", "refs/remotes", "refs/tags", "reftable"} {
		watch(filepath.Join(t.Repo, folder))
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		// Git takes a lock file beside each ref that it changes, a packed one too.
		due := time.NewTimer(time.Hour)
		due.Stop()
		for {
			select {
			case event, open := <-watcher.Events:
				if !open {
					return
				}
				if event.Has(fsnotify.Create) {
					watch(event.Name)
				}
				if !event.Has(fsnotify.Create) || !strings.HasSuffix(event.Name, ".lock") {
					due.Reset(2 * time.Millisecond)
				}
			case <-watcher.Errors:
			case <-due.C:
				Refresh(ctx, t.Inside())
			}
		}
	}()
	return func() {
		_ = watcher.Close()
		<-stopped
	}
}
