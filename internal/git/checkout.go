// Package git finds checkouts and runs the git command in a way that no repository can redirect.
package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"oarlock/internal/problem"
	"oarlock/internal/realpath"
)

// Checkout is one work tree of a repository. All paths are real and absolute.
// Record it whole: an agent can rewrite the .git file that it was found by.
type Checkout struct {
	Root   string `json:"root"`   // "" for a bare repository
	GitDir string `json:"gitDir"` // this work tree's own
	Repo   string `json:"repo"`   // the git directory that all work trees share; it identifies the repository

	index string
	lock  *os.File
}

// WithIndex is the checkout with another file as its index.
func (c Checkout) WithIndex(file string) Checkout {
	c.index = file
	return c
}

// WithLock is the checkout whose git processes share a lock, so that it outlasts a kill for as long as they do.
func (c Checkout) WithLock(lock *os.File) Checkout {
	c.lock = lock
	return c
}

// ErrNoRepository reports a path outside any repository.
var ErrNoRepository = errors.New("not in a git repository")

// Find returns the checkout that holds dir, which must exist. It starts no process.
func Find(dir string) (Checkout, error) {
	start, err := filepath.Abs(dir)
	if err == nil {
		start, err = realpath.Of(start)
	}
	if err != nil {
		return Checkout{}, err
	}
	for root := start; ; root = filepath.Dir(root) {
		if checkout, ok := At(root); ok {
			return checkout, nil
		}
		if root == filepath.Dir(root) {
			return Checkout{}, problem.New(problem.Usage, "%s is %w", start, ErrNoRepository).
				WithHint("change to a checkout, or make one with: git init")
		}
	}
}

// At returns the checkout whose top is the real path root, if there is one.
func At(root string) (Checkout, bool) {
	gitDir := filepath.Join(root, ".git")
	info, err := os.Lstat(gitDir)
	switch {
	case err != nil:
		return Checkout{}, false
	case info.Mode().IsRegular():
		gitDir, err = followPointer(gitDir, "gitdir: ")
	case !info.IsDir():
		gitDir, err = realpath.Of(gitDir)
	}
	if err == nil {
		_, err = os.Lstat(filepath.Join(gitDir, "HEAD"))
	}
	if err != nil {
		return Checkout{}, false
	}
	return Checkout{Root: root, GitDir: gitDir, Repo: repoOf(gitDir)}, true
}

func repoOf(gitDir string) string {
	if filepath.Base(gitDir) != privateDir {
		if common, err := followPointer(filepath.Join(gitDir, "commondir"), ""); err == nil {
			gitDir = common
		}
	}
	if filepath.Base(gitDir) == privateDir {
		return repoOf(filepath.Dir(gitDir))
	}
	return gitDir
}

// followPointer reads a file that names a folder, absolutely or from where the file is.
func followPointer(file, prefix string) (string, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	target, ok := strings.CutPrefix(strings.TrimRight(string(content), "\r\n"), prefix)
	if !ok {
		return "", fmt.Errorf("%s names no git directory", file)
	}
	if !filepath.IsAbs(target) {
		target = filepath.Dir(file) + "/" + target
	}
	return realpath.Of(target)
}

// Bare addresses a repository without any of its work trees.
func Bare(repo string) Checkout { return Checkout{GitDir: repo, Repo: repo} }

// Surviving is this checkout, or if it is gone the repository's main one, or else the bare repository. It is never private.
func (c Checkout) Surviving() Checkout {
	for _, root := range []string{c.Root, Folder(c.Repo)} {
		if found, ok := At(root); ok && root != "" && found.Repo == c.Repo {
			return found.Shared()
		}
	}
	return Bare(c.Repo)
}

// Folder is where people know a repository to be: its main checkout, or a bare one's own folder.
func Folder(repo string) string {
	if filepath.Base(repo) == ".git" {
		return filepath.Dir(repo)
	}
	return repo
}

// Branch is the branch that is checked out, or "" for a detached HEAD. It starts no process, and so
// gives "" too where the refs are in a reftable.
func (c Checkout) Branch() string {
	head, _ := os.ReadFile(filepath.Join(c.GitDir, "HEAD"))
	branch, ok := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: refs/heads/")
	if !ok || branch == ".invalid" {
		return ""
	}
	return branch
}

// AskBranch is Branch for any repository. It starts a process if it must.
func (c Checkout) AskBranch(ctx context.Context) string {
	if !c.HasReftable() {
		return c.Branch()
	}
	branch, _ := c.Run(ctx, "branch", "--show-current")
	return branch
}

// HasReftable reports that refs and reflogs are not in files of their own.
func (c Checkout) HasReftable() bool {
	_, err := os.Stat(filepath.Join(c.GitDir, "reftable"))
	return err == nil
}
