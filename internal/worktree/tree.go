// Package worktree makes, seals, resets and removes oarlock's own git worktrees.
// Every step may be repeated after a kill. The caller sees to it that no job is alive in the tree.
package worktree

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"oarlock/internal/git"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// Kind is a worktree's kind of resource. Its name is the path.
const Kind store.ResourceKind = "worktree"

// Tree is a worktree on record. GitDir is empty until it has been made whole.
type Tree struct {
	git.Checkout
	Owner  string `json:"-"`
	Branch string `json:"branch,omitempty"` // moves with each seal; "" for a detached tree
	Base   string `json:"base"`             // the commit that it was made at, or last reset to
	// Settings is a digest of git's settings for this tree alone, as they were made.
	Settings string `json:"settings,omitempty"`

	Began time.Time `json:"began,omitzero"` // when it was made, or last reset

	// Unsealed is what the last seal could not save, and Unfinished why there was none. Either keeps the tree.
	Unsealed   []string `json:"unsealed,omitempty"`
	Unfinished string   `json:"unfinished,omitempty"`
	Removing   bool     `json:"removing,omitempty"` // what is left of it is no longer anyone's work

	// Feet is the trail's, while work is unfinished: it may wait for longer than git keeps a reflog.
	Feet map[string]string `json:"feet,omitempty"`

	// Copied is the files that oarlock has put there, and Made the ignored files and folders that the setup has. Neither is ever sealed.
	Copied []string `json:"copied,omitempty"`
	Made   []string `json:"made,omitempty"`
	// Contents names what those files held, and Since is when the last of them was put there.
	Contents []string  `json:"contents,omitempty"`
	Since    time.Time `json:"since,omitzero"`
	// Prepared has a fingerprint of each file that the setup has changed since the last reset.
	Prepared map[string]string `json:"prepared,omitempty"`

	store *store.Store
	index os.FileInfo // as oarlock's own git last left it
}

// Resource is the tree's record.
func (t *Tree) Resource() store.Resource {
	detail, _ := json.Marshal(t)
	return store.Resource{Kind: Kind, Name: t.Root, Owner: t.Owner, Repo: store.Text(t.Repo), Detail: store.Text(detail)}
}

func (t *Tree) save() error {
	return t.store.Write(func(tx *store.Tx) error { return tx.Own(t.Resource()) })
}

// FromResource is the tree that a record describes.
func FromResource(s *store.Store, r store.Resource) (*Tree, error) {
	t := &Tree{Owner: r.Owner, store: s}
	if err := json.Unmarshal([]byte(r.Detail), t); err != nil {
		return nil, fmt.Errorf("read the record of worktree %s: %w", r.Name, err)
	}
	return t, nil
}

// Find returns the tree on record at path, or nil.
func Find(s *store.Store, path string) (*Tree, error) {
	r, err := store.Get(s, func(tx *store.Tx) (*store.Resource, error) { return tx.Resource(Kind, path) })
	if err != nil || r == nil {
		return nil, err
	}
	return FromResource(s, *r)
}

// Whole reports that the tree was made to the end, and is still there.
func (t *Tree) Whole() bool {
	_, err := os.Lstat(t.Root)
	return t.GitDir != "" && !t.Removing && err == nil
}

// step is one operation on a tree, under its lock. Its git children hold the lock too, so the step
// after a kill waits for them, and any lock file of git's that it then finds is stale.
type step struct {
	*Tree
	ctx  context.Context
	lock *proc.Lock
}

func (t *Tree) lockPath() string { return t.Root + ".lock" }

func (t *Tree) locked(ctx context.Context, work func(step) error) error {
	if err := os.MkdirAll(filepath.Dir(t.Root), 0o700); err != nil {
		return err
	}
	lock, err := proc.WaitLock(ctx, t.lockPath())
	if err != nil {
		return err
	}
	defer lock.Unlock()
	return work(step{Tree: t, ctx: ctx, lock: lock})
}

// run runs git in a checkout, with input on its stdin.
func (s step) run(in git.Checkout, input string, args ...string) (string, error) {
	cmd := in.WithLock(s.lock.File()).Command(s.ctx, args...)
	if input != "" {
		cmd.Stdin = strings.NewReader(input)
	}
	return cmd.Text()
}

func (s step) git(args ...string) error {
	_, err := s.run(s.Checkout, "", args...)
	return err
}

// updateIndex applies flags to paths.
func (s step) updateIndex(paths []string, flags ...string) error {
	if len(paths) == 0 {
		return nil
	}
	_, err := s.run(s.Inside(), strings.Join(paths, "\x00")+"\x00", append(append([]string{"update-index"}, flags...), "-z", "--stdin")...)
	return err
}

// trustIndex undoes what would make git overlook a change: a dead process's locks, and files that
// were marked as not to be looked at. It reports whether anyone but oarlock may have written the index.
func (s step) trustIndex() (usedGit bool, err error) {
	inside := s.Inside()
	for _, stale := range []string{"index.lock", "HEAD.lock", "reftable/tables.list.lock", lentLock} {
		if err := errors.Join(os.RemoveAll(filepath.Join(s.GitDir, stale)), os.RemoveAll(filepath.Join(inside.GitDir, stale))); err != nil {
			return true, err
		}
	}
	before := s.index
	s.noteIndex()
	if before != nil && s.index != nil && os.SameFile(before, s.index) && before.ModTime().Equal(s.index.ModTime()) {
		return false, nil
	}
	entries, err := inside.List(s.ctx, "ls-files", "-z", "-v")
	if err != nil {
		return true, err
	}
	_, notSparse := os.Stat(filepath.Join(inside.GitDir, sparseFile))
	var assumed, skipped []string
	for _, entry := range entries {
		tag, path, _ := strings.Cut(entry, " ")
		if tag != strings.ToUpper(tag) {
			assumed = append(assumed, path)
		}
		if strings.EqualFold(tag, "S") && notSparse != nil {
			skipped = append(skipped, path)
		}
	}
	if err := s.updateIndex(assumed, "--no-assume-unchanged"); err != nil {
		return true, err
	}
	return true, s.updateIndex(skipped, "--no-skip-worktree")
}

func (s step) noteIndex() { s.index, _ = os.Stat(filepath.Join(s.Inside().GitDir, "index")) }
