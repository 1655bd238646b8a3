package land

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"oarlock/internal/failpoint"
	"oarlock/internal/git"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// update fast-forwards a branch that is checked out, in a way that can be undone from any point.
//
// "git merge" deletes each file and writes it anew, and what it leaves when it fails cannot be told from a
// person's edit. Here git writes to a folder aside, and whole files are renamed into place. Those that they
// replace are kept, so going back needs no filter and no free space.
type update struct {
	Checkout git.Checkout `json:"checkout"`
	Swaps    []swap       `json:"swaps"` // in order; each is on record before it is made

	// dir is in the git directory, and there is one for each base, so the next landing of any work finds it.
	dir  string
	turn *proc.Lock
}

// swap is the change of one path.
type swap struct {
	Path []byte `json:"path"` // as a string, JSON would mangle a name that is not UTF-8
	Old  entry  `json:"old"`
	New  entry  `json:"new"`
	// Written is the fingerprint of the new file, if there is one.
	Written string `json:"written,omitzero"`
	// NewFolders is how many of the folders above it were not there.
	NewFolders int `json:"newFolders,omitzero"`

	found fs.FileInfo // the old file, before git vouched that it has no changes
}

// entry is git's mode and object id for a path, or "" if there is none.
type entry string

func newEntry(mode, id string) entry {
	if mode == "000000" {
		return ""
	}
	return entry(mode + " " + id)
}

func (e entry) isSubmodule() bool { return strings.HasPrefix(string(e), git.SubmoduleMode) }

func (e entry) isFile() bool { return e != "" && !e.isSubmodule() }

func (s swap) isAttributes() bool { return path.Base(string(s.Path)) == ".gitattributes" }

func (u *update) recordFile() string { return filepath.Join(u.dir, "update.json") }

func (u *update) live(s swap) string { return filepath.Join(u.Checkout.Root, string(s.Path)) }

func (u *update) staged(s swap) string { return filepath.Join(u.dir, "new", string(s.Path)) }

func (u *update) kept(i int) string { return filepath.Join(u.dir, "old-"+strconv.Itoa(i)) }

func (u *update) save() error {
	record, err := json.Marshal(u)
	if err != nil {
		return err
	}
	return renameio.WriteFile(u.recordFile(), record, 0o666, renameio.WithTempDir(u.dir))
}

// errMoved reports that someone has committed or switched branches under an update.
var errMoved = errors.New("HEAD has moved")

// apply takes the checkout's files and index to the candidate, and then has moveRef move the branch.
// Whatever it returns, finish comes next.
func (u *update) apply(ctx context.Context, ref string, c *candidate, moveRef func() error) error {
	if err := os.Mkdir(u.dir, 0o777); err != nil {
		return err
	}
	swaps, err := u.plan(ctx, c)
	if err != nil {
		return err
	}
	// Attributes decide how the other files are written, so git must find the new ones in place.
	if slices.ContainsFunc(swaps, swap.isAttributes) {
		first := func(s swap) bool { return s.New == "" || s.isAttributes() }
		if err := u.stage(ctx, slices.DeleteFunc(slices.Clone(swaps), func(s swap) bool { return !first(s) })); err != nil {
			return err
		}
		if err := u.placeFrom(0); err != nil {
			return err
		}
		swaps = slices.DeleteFunc(swaps, first)
	}
	placed := len(u.Swaps)
	if err := u.stage(ctx, swaps); err != nil {
		return err
	}
	failpoint.Hit("land.staged")

	// From here on nothing is cut short. The index's lock keeps others from committing or switching branches.
	ctx = context.WithoutCancel(ctx)
	if err := u.lockIndex(); err != nil {
		return err
	}
	if head, err := u.Checkout.Run(ctx, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"); err != nil {
		return err
	} else if !strings.HasPrefix(head, c.Onto+"\n"+ref+"\n") {
		return errMoved
	}
	if err := u.placeFrom(placed); err != nil {
		return err
	}
	if err := u.advanceIndex(ctx, c); err != nil {
		return err
	}
	failpoint.Hit("land.indexed")
	return moveRef()
}

// plan lists what is to be swapped, removals first, and leaves the copy of the index at the candidate.
func (u *update) plan(ctx context.Context, c *candidate) ([]swap, error) {
	changes, err := u.Checkout.Changes(ctx, c.Onto, c.Commit)
	if err != nil {
		return nil, err
	}
	index, err := u.entries(ctx, 1, "ls-files", "-z", "--stage")
	if err != nil {
		return nil, err
	}
	var removals, writes []swap
	for _, change := range changes {
		s := swap{Path: []byte(change.Path), Old: newEntry(change.OldMode, change.OldBlob), New: newEntry(change.Mode, change.NewBlob)}
		if s.Old.isFile() {
			s.found, _ = os.Lstat(u.live(s))
		}
		for dir := path.Dir(change.Path); dir != "." && !isFolder(filepath.Join(u.Checkout.Root, dir)); dir = path.Dir(dir) {
			s.NewFolders++
		}
		switch {
		case index[change.Path] == s.New: // staged as it will land
		case s.New == "":
			removals = append(removals, s)
		default:
			writes = append(writes, s)
		}
	}
	if err := u.copyIndex(); err != nil {
		return nil, err
	}
	if err := u.refresh(ctx); err != nil {
		return nil, err
	}
	// This refuses a file that has changes, also one that git was told not to look at.
	return append(removals, writes...), u.onIndex(ctx, nil, "read-tree", "-m", "--no-recurse-submodules", c.Onto, c.Commit)
}

// stage has git write the new files aside, and records the swaps.
func (u *update) stage(ctx context.Context, swaps []swap) error {
	// A tracked file that is not there is one that a sparse checkout leaves out.
	writes := func(s swap) bool { return s.New.isFile() && (!s.Old.isFile() || s.found != nil) }
	var paths []string
	for _, s := range swaps {
		if writes(s) {
			paths = append(paths, string(s.Path))
		}
	}
	err := u.onIndex(ctx, paths, "checkout-index", "--force", "--ignore-skip-worktree-bits", "--prefix="+filepath.Join(u.dir, "new")+"/", "-z", "--stdin")
	if err != nil {
		return err
	}
	for _, s := range swaps {
		if writes(s) {
			if s.Written, err = fingerprint(u.staged(s)); err != nil {
				return err
			}
		}
		u.Swaps = append(u.Swaps, s)
	}
	return u.save()
}

// withCause tries a write of its own, since git may say no more of a full disk than "unable to write file".
func (u *update) withCause(failure error) error {
	if failure == nil || store.IsFull(failure) {
		return failure
	}
	if err := os.WriteFile(filepath.Join(u.dir, "probe"), make([]byte, 64<<10), 0o600); store.IsFull(err) {
		return fmt.Errorf("%w: %w", failure, errors.Unwrap(err))
	}
	return failure
}

func (u *update) placeFrom(first int) error {
	for i := first; i < len(u.Swaps); i++ {
		if err := u.place(i); err != nil {
			return fmt.Errorf("%s: %w", u.Swaps[i].Path, err)
		}
		failpoint.Hit("land.swapped")
	}
	return nil
}

func (u *update) place(i int) error {
	s := u.Swaps[i]
	live := u.live(s)
	if s.found != nil {
		if now, err := os.Lstat(live); err != nil || !untouched(s.found, now) {
			return errors.New("it was changed during the landing")
		}
		if err := move(live, u.kept(i)); err != nil {
			_ = os.Remove(u.kept(i)) // a copy of a file that is still in place
			return err
		}
	}
	switch {
	case s.Written != "":
		if err := makeWay(u.Checkout.Root, string(s.Path)); err != nil {
			return err
		}
		return move(u.staged(s), live)
	case s.New.isSubmodule() && !s.Old.isSubmodule():
		return makeFolders(u.Checkout.Root, string(s.Path))
	}
	return nil
}
