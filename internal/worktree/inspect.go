package worktree

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"oarlock/internal/git"
)

// InPlace refuses a tree that is not the folder that oarlock made: a link leads elsewhere, or something is mounted in it.
func (t *Tree) InPlace() error {
	if resolved, err := filepath.EvalSymlinks(t.Root); err == nil && resolved != t.Root {
		return fmt.Errorf("%s leads to %s", t.Root, resolved)
	}
	return refuseMounts(t.Root)
}

// Unsaved reports whether the tree has a change or a commit that no ref keeps. It changes nothing.
func (t *Tree) Unsaved(ctx context.Context) (bool, error) {
	inside := t.Inside()
	st, err := inside.Status(ctx)
	changed, unsealable := t.unstaged(st)
	staged := slices.ContainsFunc(st.Entries, func(e git.Entry) bool { return e.Staged != 0 })
	switch contained, since := t.state(); {
	case err != nil || staged || len(changed)+len(unsealable) > 0 || inside.Operation(ctx) != "" || contained && st.Head != since:
		return true, err
	case st.Head == "" || st.Head == t.Base || st.Branch != "":
		return false, nil
	}
	return t.Loose(ctx, st.Head, "")
}

// Loose reports that no ref keeps a commit, other than the ref except.
func (t *Tree) Loose(ctx context.Context, commit, except string) (bool, error) {
	// Mostly it is a seal, and that is found without reading every ref of the repository.
	own, err := t.Refs(ctx, "--points-at", commit, git.RefsOf(t.Owner))
	if err != nil || slices.ContainsFunc(own, func(ref git.Ref) bool { return ref.Name != except }) {
		return false, err
	}
	loose, err := t.Run(ctx, "rev-list", "--max-count=1", commit, "--not", "--exclude="+except, "--glob=refs/*")
	return loose != "", err
}

// CopiesMatch reports whether each copied file, which no seal holds, is still the same as in the checkout at root.
func (t *Tree) CopiesMatch(root string) bool {
	return !slices.ContainsFunc(t.Copied, func(name string) bool {
		if info, err := os.Lstat(filepath.Join(t.Root, name)); err != nil || !info.Mode().IsRegular() {
			return false
		}
		return digest(filepath.Join(t.Root, name)) != digest(filepath.Join(root, name))
	})
}

// Reconfigured reports that someone has changed git's settings for this tree, as "git sparse-checkout" does.
// No reset undoes that.
func (t *Tree) Reconfigured() bool { return t.Settings != t.settings() }

func (t *Tree) settings() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(
		digest(filepath.Join(t.GitDir, "config.worktree"))+digest(filepath.Join(t.GitDir, sparseFile)))))
}

// digest is a file's SHA-256, or why it has none.
func digest(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return err.Error()
	}
	return string(sum.Sum(nil))
}

// Snapshot is the work in a tree as it stands.
type Snapshot struct {
	From, Head string
	Files      string // a git tree
	// New says that it is other work than the last seal has.
	New bool
	// Unsealed says why a seal could not hold all of it, and Unfinished that there could be none.
	Unsealed   string
	Unfinished bool
}

// Snapshot gives what a seal would have now. Unlike a seal it may be taken while a job works in the tree,
// whose index and HEAD it leaves alone.
func (t *Tree) Snapshot(ctx context.Context, work Work) (Snapshot, error) {
	r, err := t.read(ctx, t.Checkout, work, true, true)
	defer r.close()
	if err != nil {
		return Snapshot{}, err
	}
	s := Snapshot{From: r.from, Head: r.head, Files: r.files, Unsealed: r.unfinished, Unfinished: r.unfinished != ""}
	if len(r.unsealable) > 0 && !s.Unfinished {
		s.Unsealed = (&UnsealedError{Root: t.Root, Paths: slices.Compact(slices.Sorted(slices.Values(r.unsealable)))}).Error()
	}
	sealed, err := t.TreeOf(ctx, r.Last.To)
	s.New = (sealed != r.files || r.from != r.Last.From) && !r.onlyLooking()
	return s, err
}

// IsChange reports whether a snapshot has changed files that a seal would take.
func (t *Tree) IsChange(ctx context.Context, s Snapshot) (bool, error) {
	if s.Unfinished {
		return false, nil
	}
	before, err := t.TreeOf(ctx, s.From)
	return before != s.Files, err
}
