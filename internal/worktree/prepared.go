package worktree

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oarlock/internal/git"
	"oarlock/internal/secret"
)

// NotePrepared follows a setup, or a reset that has kept a cache. The ignored files that are there now are never sealed.
// Unless the tree may hold someone's work, nor is what else has changed, such as a lock file, until something writes to it again.
func (t *Tree) NotePrepared(ctx context.Context, mayHoldWork bool) error {
	st, err := t.Inside().Status(ctx, git.WithIgnored)
	if err != nil {
		return err
	}
	t.Made = nil
	if !mayHoldWork {
		t.Prepared = make(map[string]string)
	}
	for _, e := range st.Entries {
		name := strings.TrimSuffix(e.Path, "/")
		switch {
		case t.isCopied(name):
		case e.Ignored:
			t.Made = append(t.Made, name)
		case !mayHoldWork:
			t.Prepared[name] = t.fingerprint(name)
		}
	}
	slices.Sort(t.Made)
	return t.notePlaced(t.withSecrets(t.Made))
}

// notePlaced records the contents of files that were just put there, so that a copy of one is known under any name.
func (t *Tree) notePlaced(files []string) error {
	t.Contents = slices.Compact(slices.Sorted(slices.Values(append(t.Contents, t.contentsOf(files)...))))
	t.Since = time.Now()
	return t.save()
}

func (t *Tree) contentsOf(files []string) (ids []string) {
	for _, file := range files {
		full := filepath.Join(t.Root, file)
		if info, err := os.Lstat(full); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			if id := blobID(full, len(t.Base)); id != "" {
				ids = append(ids, shortID(id))
			}
		}
	}
	return ids
}

// isPlaced reports whether oarlock has copied a file in, or the setup has made it or a folder that it is in, and git ignored it then.
func (t *Tree) isPlaced(file string) bool {
	for name := file; name != "." && len(t.Made) > 0; name = path.Dir(name) {
		if _, made := slices.BinarySearch(t.Made, name); made {
			return true
		}
	}
	return t.isCopied(file)
}

func (t *Tree) writtenSince(file string) bool {
	info, err := os.Lstat(filepath.Join(t.Root, file))
	return err == nil && info.ModTime().After(t.Since)
}

// asPrepared reports that a file which git does not ignore is as the setup left it.
func (t *Tree) asPrepared(file string) bool {
	prepared, ok := t.Prepared[file]
	return ok && prepared == t.fingerprint(file)
}

// fingerprint has the content as well as the time, which some file systems keep only to the second.
func (t *Tree) fingerprint(path string) string {
	path = filepath.Join(t.Root, path)
	info, err := os.Lstat(path)
	if err != nil {
		return "none"
	}
	content, _ := os.Readlink(path)
	if info.Mode().IsRegular() {
		content = digest(path)
	}
	return fmt.Sprintf("%v %d %x", info.Mode(), info.ModTime().UnixNano(), content)
}

// withSecrets picks from what a setup has made. Most of that is built from tracked files, and a copy of it is harmless.
func (t *Tree) withSecrets(files []string) []string {
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		found, err := secret.InFiles(os.DirFS(t.Root), []string{file})
		return len(found) == 0 && err == nil
	})
}
