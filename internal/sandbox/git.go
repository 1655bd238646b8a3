package sandbox

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"oarlock/internal/git"
)

// Git runs programs that its settings, its hooks and the repositories inside a worktree name, and it runs outside the sandbox
// for oarlock, for hooks and for coding CLIs. So a command gets a copy of the private git directory, mounted in its place.
// Only data comes back from that, and only when the command is gone and what it has planted in the worktree is harmless.

// showRepository shows the history, and not the settings, which may hold a token.
func (v *view) showRepository(tree git.Checkout) {
	for _, name := range []string{"objects", "lfs/objects", "hooks"} {
		v.show(readable, filepath.Join(tree.Repo, name))
	}
	borrowed, _ := os.ReadFile(filepath.Join(tree.Repo, "objects/info/alternates"))
	for folder := range strings.Lines(string(borrowed)) {
		if folder = strings.TrimSpace(folder); folder != "" && !filepath.IsAbs(folder) {
			folder = tree.Repo + "/objects/" + folder
		}
		v.offer(readable, folder)
	}
	own := tree.Shared().GitDir
	indexes, _ := fs.Glob(os.DirFS(own), "sharedindex.*")
	for _, name := range append(indexes, "modules", "git-crypt", "oarlock-python") {
		v.show(readable, filepath.Join(own, name))
	}
}

// loan is the copy that a command was given.
type loan struct {
	Tree git.Checkout `json:"tree"`
	// InPlace says that there is no copy, and the command has worked in the git directory itself.
	InPlace  bool              `json:"inPlace,omitzero"`
	Digests  map[string]string `json:"digests"`           // of the data in it, by name
	Pinned   []string          `json:"pinned"`            // the submodules that the command could not replace
	Unpinned bool              `json:"unpinned,omitzero"` // there are others, whose folders are not there
}

// isData reports a file of a git directory that names no program and no other directory.
func isData(name string) bool {
	top, _, inFolder := strings.Cut(name, "/")
	switch {
	case strings.HasSuffix(name, ".lock"):
		return false
	case inFolder:
		return slices.Contains([]string{"refs", "logs", "rebase-merge", "rebase-apply", "sequencer"}, top) || name == "info/sparse-checkout"
	}
	return slices.Contains([]string{"HEAD", "index", "packed-refs", "shallow", "AUTO_MERGE", "SQUASH_MSG"}, name) ||
		strings.HasSuffix(name, "_HEAD") || strings.HasPrefix(name, "MERGE_") || strings.HasPrefix(name, "BISECT_")
}

func isObject(name string) bool {
	return slices.ContainsFunc([]string{"objects/[0-9a-f][0-9a-f]/[0-9a-f]*", "objects/pack/pack-*", "lfs/objects/??/??/*"}, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches
	})
}

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// earlierObjects is where the copy finds the objects of the work's earlier launches.
const earlierObjects = "/run/oarlock-objects"

func lend(ctx context.Context, tree git.Checkout, s scratch, readSettings func() (gitSettings, error)) (l loan, mounts []mount, err error) {
	l = loan{Tree: tree, Digests: map[string]string{}}
	err = fs.WalkDir(os.DirFS(tree.GitDir), ".", func(name string, entry fs.DirEntry, err error) error {
		from, to := filepath.Join(tree.GitDir, name), filepath.Join(s.git(), name)
		switch {
		case err != nil || name == "config" || strings.HasSuffix(name, ".lock"):
			return err
		case entry.IsDir() && (name == "objects" || name == "lfs" || name == "worktrees" || name == "modules"):
			return fs.SkipDir
		case entry.IsDir():
			return os.Mkdir(to, 0o700)
		case entry.Type()&fs.ModeSymlink != 0:
			target, err := os.Readlink(from)
			return errors.Join(err, os.Symlink(target, to))
		}
		content, info, err := readRegular(from)
		if err != nil || info == nil {
			return err
		}
		if isData(name) {
			l.Digests[name] = digest(content)
		}
		// By the index's time git knows the files that may have changed just after it looked.
		return errors.Join(os.WriteFile(to, content, info.Mode()), os.Chtimes(to, info.ModTime(), info.ModTime()))
	})
	alternates := filepath.Join(tree.Repo, "objects") + "\n" + earlierObjects + "\n"
	settings, unread := readSettings()
	err = errors.Join(err, unread, os.MkdirAll(filepath.Join(s.git(), "objects/info"), 0o700),
		os.WriteFile(filepath.Join(s.git(), "objects/info/alternates"), []byte(alternates), 0o600),
		os.WriteFile(filepath.Join(s.git(), "config"), []byte(settings.only(isHarmless).String()), 0o600))
	if err != nil {
		return l, nil, err
	}
	mounts = []mount{
		{Path: tree.GitDir, From: s.git(), Kind: writable},
		{Path: earlierObjects, From: filepath.Join(tree.GitDir, "objects"), Kind: readable},
		// That names the repository's objects by a relative path, which leads nowhere from here.
		{Path: earlierObjects + "/info", From: emptyFolder(s), Kind: readable},
		{Path: filepath.Join(tree.Root, ".git"), Kind: readable},
	}
	return l, mounts, l.pin(ctx, tree, &mounts)
}

func emptyFolder(s scratch) string {
	dir := filepath.Join(string(s), "empty")
	_ = os.Mkdir(dir, 0o700) // without it git only complains
	return dir
}

// readRegular gives no info for what is gone, or is no plain file.
func readRegular(file string) ([]byte, fs.FileInfo, error) {
	info, err := os.Lstat(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil, nil, nil
	}
	content, err := os.ReadFile(file)
	return content, info, err
}

// pin keeps the command from putting a repository where git outside already looks for one. A mount point cannot be renamed or removed.
func (l *loan) pin(ctx context.Context, in git.Checkout, mounts *[]mount) error {
	const gitlinkMode, splitIndex = "\x00\x00\xe0\x00", "link\x00"
	if index, err := os.ReadFile(filepath.Join(in.GitDir, "index")); err == nil && !bytes.Contains(index, []byte(gitlinkMode)) && !bytes.Contains(index, []byte(splitIndex)) {
		return nil
	}
	links, err := gitlinks(ctx, in)
	for _, name := range links {
		folder := filepath.Join(in.Root, name)
		if real, _ := filepath.EvalSymlinks(folder); real != folder {
			l.Unpinned = true
			continue
		}
		for above := filepath.Dir(folder); above != in.Root; above = filepath.Dir(above) {
			if m := (mount{Path: above, Kind: writable}); !slices.Contains(*mounts, m) {
				*mounts = append(*mounts, m)
			}
		}
		l.Pinned = append(l.Pinned, folder)
		if inner, ok := submoduleAt(l.Tree, folder); ok {
			*mounts = append(*mounts, mount{Path: folder, Kind: writable}, mount{Path: filepath.Join(folder, ".git"), Kind: readable})
			err = errors.Join(err, l.pin(ctx, inner, mounts))
		} else {
			*mounts = append(*mounts, mount{Path: folder, Kind: readable})
		}
	}
	return err
}

// submoduleAt finds one that oarlock has checked out. No sandboxed command can write to its git directory.
func submoduleAt(tree git.Checkout, folder string) (git.Checkout, bool) {
	inner, ok := git.At(folder)
	info, err := os.Lstat(filepath.Join(folder, ".git"))
	return inner, ok && err == nil && info.Mode().IsRegular() && within(filepath.Join(tree.Shared().GitDir, "modules"), inner.GitDir)
}

// gitlinks lists the submodules in an index, and refuses one that git itself would not have written.
func gitlinks(ctx context.Context, in git.Checkout) (names []string, err error) {
	entries, err := in.List(ctx, "ls-files", "-z", "--stage", "--sparse")
	for _, entry := range entries {
		mode, _, _ := strings.Cut(entry, " ")
		_, name, _ := strings.Cut(entry, "\t")
		if !filepath.IsLocal(name) || !slices.Contains([]string{"100644", "100755", "040000", git.LinkMode, git.SubmoduleMode}, mode) {
			return nil, fmt.Errorf("the index has the entry %q", entry)
		}
		if mode == git.SubmoduleMode {
			names = append(names, name)
		}
	}
	return names, err
}

// change is a file of the copy that differs from what was lent.
type change struct {
	name    string
	content []byte
	time    time.Time
}

// usedMark, in the private git directory, says that a sandboxed command has changed it. What one command has committed
// may lead git to a repository that only a later one plants.
const usedMark = "oarlock-sandboxed"

func (l *loan) takeBack(ctx context.Context, s scratch) error {
	if l.InPlace {
		return Disarm(ctx, l.Tree)
	}
	private, err := os.OpenRoot(l.Tree.GitDir)
	if err != nil {
		return err
	}
	defer private.Close()
	changes, err := l.collect(s, private)
	if err != nil {
		return err
	}
	// Git in a build often refreshes the index and does no more. That is not worth a walk through the worktree.
	_, unmarked := private.Lstat(usedMark)
	suspect := unmarked == nil || l.Unpinned || len(l.Digests) > 0 || slices.ContainsFunc(changes, func(c change) bool { return c.name != "index" })
	if slices.ContainsFunc(changes, func(c change) bool { return c.name == "index" }) {
		links, err := gitlinks(ctx, l.Tree.WithIndex(filepath.Join(s.git(), "index")))
		if err != nil {
			return err
		}
		suspect = suspect || slices.ContainsFunc(links, func(name string) bool { return !slices.Contains(l.Pinned, filepath.Join(l.Tree.Root, name)) })
	}
	if suspect {
		if err := errors.Join(private.WriteFile(usedMark, nil, 0o666), Disarm(ctx, l.Tree)); err != nil {
			return err
		}
	}
	for name := range l.Digests {
		if name != "HEAD" && name != "index" {
			err = errors.Join(err, private.RemoveAll(name))
			for dir := path.Dir(name); dir != "." && dir != "refs" && private.Remove(dir) == nil; { // an empty one would still mean a rebase
				dir = path.Dir(dir)
			}
		}
	}
	for _, c := range changes {
		// The index may be another name of the linked worktree's, so no file is written in place.
		next := c.name + ".lock"
		err = errors.Join(err, private.MkdirAll(path.Dir(c.name), 0o777), private.WriteFile(next, c.content, 0o666),
			private.Chtimes(next, c.time, c.time), private.Rename(next, c.name))
	}
	return err
}

// collect moves the new objects to the private git directory, and reads what else has changed. It leaves in Digests what is gone.
func (l *loan) collect(s scratch, private *os.Root) (changes []change, err error) {
	err = fs.WalkDir(os.DirFS(s.git()), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		if isObject(name) {
			return takeObject(s, private, name)
		}
		if !isData(name) {
			return nil
		}
		content, info, err := readRegular(filepath.Join(s.git(), name))
		if err == nil && info != nil && digest(content) != l.Digests[name] {
			changes = append(changes, change{name, withoutCommands(name, content), info.ModTime()})
		}
		delete(l.Digests, name)
		return err
	})
	return changes, err
}

func takeObject(s scratch, private *os.Root, name string) error {
	if _, err := private.Lstat(name); err == nil {
		return nil
	}
	if err := private.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	from, to := filepath.Join(s.git(), name), filepath.Join(private.Name(), name)
	if os.Rename(from, to) == nil {
		return nil
	}
	return copyAcross(from, to)
}

// withoutCommands takes out of a rebase's list what git would run when someone continues it.
func withoutCommands(name string, content []byte) []byte {
	if !strings.HasSuffix(name, "todo") {
		return content
	}
	return bytes.Join(slices.DeleteFunc(bytes.SplitAfter(content, []byte("\n")), func(line []byte) bool {
		words := strings.Fields(string(line))
		return len(words) > 0 && (words[0] == "exec" || words[0] == "x")
	}), nil)
}

// copyAcross copies a file to another disk, so that no part of it is ever there under its name.
func copyAcross(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	pending, err := renameio.NewPendingFile(to, renameio.WithTempDir(filepath.Dir(to)), renameio.WithPermissions(0o444))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // there is nothing left after a success
	if _, err := io.Copy(pending, source); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
