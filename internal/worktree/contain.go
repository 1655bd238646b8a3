package worktree

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"oarlock/internal/failpoint"
	"oarlock/internal/git"
	"oarlock/internal/text"
)

// While jobs work in a tree it is contained: its .git file names a private git directory, so that no git command in it
// can change the person's branches, stash, hooks or settings. A seal makes it an ordinary linked worktree again, which
// is what the person expects to find there. The private directory stays until a reset, for the work's next launch.

// stateFile, in the linked worktree's git directory, has "contained" or "shared", and HEAD's commit when that began.
const stateFile = "oarlock-state"

func (t *Tree) state() (contained bool, since string) {
	content, _ := os.ReadFile(filepath.Join(t.GitDir, stateFile)) // there is none before the first job
	word, since, _ := strings.Cut(string(content), " ")
	return word == "contained", since
}

func (s step) setState(word, commit string) error {
	if err := renameio.WriteFile(filepath.Join(s.GitDir, stateFile), []byte(word+" "+commit), 0o666); err != nil {
		return err
	}
	failpoint.Hit("worktree." + word)
	return s.fixPointer()
}

// Inside is the tree as git in it sees it.
func (t *Tree) Inside() git.Checkout {
	if contained, _ := t.state(); contained {
		return t.Private()
	}
	return t.Checkout
}

// moves lists how HEAD has moved since the last reset, in either git directory.
func (t *Tree) moves(ctx context.Context) []git.Move {
	contained, since := t.state()
	moves := t.Private().Moves(ctx)
	if contained {
		return moves
	}
	if since != "" {
		moves = append(moves, git.Move{To: since, Message: sealMove})
	}
	return append(moves, t.Moves(ctx)...)
}

// Contain comes before each launch in the tree.
func (t *Tree) Contain(ctx context.Context) error {
	err := t.locked(ctx, func(s step) error {
		if !s.Inside().IsPrivate() {
			if err := s.makePrivate(); err != nil {
				return err
			}
		} else if err := errors.Join(lendRefs(ctx, s.Private(), s.Branch), s.fixPointer()); err != nil {
			return err
		}
		for _, name := range s.OperationFiles() {
			if err := os.RemoveAll(filepath.Join(s.GitDir, name)); err != nil {
				return err
			}
		}
		return s.ForgetMoves(ctx)
	})
	if err != nil {
		return fmt.Errorf("give worktree %s its own git directory: %w", t.Root, err)
	}
	return nil
}

// Uncontain is for a tree that the person gets with no seal. One in which HEAD has moved stays contained until its seal.
func (t *Tree) Uncontain(ctx context.Context) error {
	return t.locked(ctx, func(s step) error {
		contained, since := s.state()
		if !contained {
			return nil
		}
		if head, err := s.Private().Commit(ctx, "HEAD"); err != nil || head != since {
			return err
		}
		return s.uncontain(since)
	})
}

func (s step) uncontain(head string) error {
	// Without its patterns, the files that the work has left out of a sparse checkout would count as deleted.
	if patterns, err := os.ReadFile(filepath.Join(s.Private().GitDir, sparseFile)); err == nil {
		to := filepath.Join(s.GitDir, sparseFile)
		if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o777), os.WriteFile(to, patterns, 0o666)); err != nil {
			return err
		}
	}
	return s.setState("shared", head)
}

const sparseFile = "info/sparse-checkout"

// makePrivate brings the private git directory to the linked worktree's HEAD, index and operation.
func (s step) makePrivate() error {
	private := s.Private()
	if err := os.MkdirAll(private.GitDir, 0o777); err != nil {
		return err
	}
	// Through a Root, no link that the work has left there leads a write elsewhere.
	dir, err := os.OpenRoot(private.GitDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if _, missing := dir.Lstat("config"); missing != nil {
		if err := s.initPrivate(dir); err != nil {
			return err
		}
	}
	commit, err := s.Commit(s.ctx, "HEAD")
	if err != nil {
		return err
	}
	head, stale := commit, append(private.OperationFiles(), "index", "refs/worktree", lentLock)
	var branches []string
	if branch := s.AskBranch(s.ctx); branch != "" {
		head, branches = "ref: "+git.BranchRef(branch), append(branches, git.BranchRef(branch))
	}
	if s.Branch != "" {
		branches = append(branches, git.BranchRef(s.Branch))
	}
	for _, name := range append(stale, branches...) {
		err = errors.Join(err, dir.RemoveAll(name))
	}
	for _, name := range append(s.OperationFiles(), sparseFile) {
		err = errors.Join(err, copyInto(dir, s.GitDir, name))
	}
	// Git replaces an index and never rewrites one, so a link shows later whether anything has used it.
	index, privateIndex := filepath.Join(s.GitDir, "index"), filepath.Join(private.GitDir, "index")
	if os.Link(index, privateIndex) != nil {
		err = errors.Join(err, copyIndex(index, privateIndex))
	}
	moves := s.moves(s.ctx)[len(private.Moves(s.ctx)):]
	err = errors.Join(err, dir.WriteFile("HEAD", []byte(head+"\n"), 0o666), git.LogMoves(dir, moves), lendRefs(s.ctx, private, s.Branch, branches...))
	if err != nil {
		return err
	}
	return s.setState("contained", commit)
}

// initPrivate writes the settings last, since they show that the rest is there.
func (s step) initPrivate(dir *os.Root) (err error) {
	for _, folder := range []string{"objects/info", "objects/pack", "refs/heads", "logs", "info", "hooks"} {
		err = errors.Join(err, dir.MkdirAll(folder, 0o777))
	}
	for _, name := range []string{"shallow", "info/exclude", "info/attributes", "info/grafts"} {
		err = errors.Join(err, copyInto(dir, s.Repo, name))
	}
	// These belong to this tree alone already.
	own, _ := fs.Glob(os.DirFS(s.GitDir), "sharedindex.*")
	for _, name := range append(own, "modules", "git-crypt") {
		if _, missing := os.Lstat(filepath.Join(s.GitDir, name)); missing == nil {
			err = errors.Join(err, dir.RemoveAll(name), dir.Symlink("../"+name, name))
		}
	}
	// The person's hooks run as they would, and a tool that installs its own replaces only these.
	hooks, _ := os.ReadDir(filepath.Join(s.Repo, "hooks"))
	for _, hook := range hooks {
		path := filepath.Join(s.Repo, "hooks", hook.Name())
		if info, gone := os.Stat(path); gone == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 && filepath.Ext(path) != ".sample" {
			err = errors.Join(err, dir.WriteFile("hooks/"+hook.Name(), []byte("#!/bin/sh\nexec "+text.Shell(path)+" \"$@\"\n"), 0o777))
		}
	}
	err = errors.Join(err, dir.WriteFile("objects/info/alternates", []byte("../../../../objects\n"), 0o666))
	if err != nil {
		return err
	}
	return dir.WriteFile("config", []byte(s.privateSettings()), 0o666)
}

// privateSettings include the person's, and follow them as they change. Git takes a repository's format from no included file.
func (s step) privateSettings() string {
	version, format := 0, ""
	if len(s.Base) == hex.EncodedLen(sha256.Size) {
		version, format = 1, "[extensions]\n\tobjectFormat = sha256\n"
	}
	return "[include]\n\tpath = ../../../config\n\tpath = ../config.worktree\n" + format +
		"[core]\n\trepositoryFormatVersion = " + strconv.Itoa(version) + "\n\tbare = false\n\tsplitIndex = false\n" +
		"[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"
}

// copyInto copies a file or a folder of from, if there is one, to the same name in dir.
func copyInto(dir *os.Root, from, name string) error {
	return fs.WalkDir(os.DirFS(from), name, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || entry.IsDir():
			return err
		}
		return copyFile(dir, filepath.Join(from, path), path)
	})
}

// dropPrivate forgets all that the work has done with git.
func (s step) dropPrivate() error {
	if err := os.RemoveAll(filepath.Join(s.GitDir, stateFile)); err != nil {
		return err
	}
	return errors.Join(s.fixPointer(), removeAll(s.Private().GitDir))
}
