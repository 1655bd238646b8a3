package worktree

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"oarlock/internal/git"
	"oarlock/internal/worktree/omit"
)

// reading answers "what has this work changed?" for a seal or a snapshot. It works on a copy of the index.
type reading struct {
	Work
	tree *Tree
	ctx  context.Context
	// git has the repository's refs and objects, and inside those that the work sees.
	git, inside git.Checkout
	index       string
	// live says that a job may be at work in the tree.
	live bool
	// madeObjects says that the work has written commits or staged files in a private git directory.
	madeObjects bool
	// usedGit is false if the index is as oarlock left it, so that nothing was staged, stashed or merged.
	usedGit bool

	status git.Status
	head   string
	moves  []git.Move
	trail  *trail

	files   string // a git tree
	from    string // the commit that the files are a change to
	changes []git.Change
	// stale says that HEAD stands on commits that the files never had, so that its history would undo them.
	stale bool
	// behind is the files as they are on disk, if HEAD was moved from elsewhere and they have not followed.
	behind string

	secretIDs  map[string]bool
	startBlobs []string

	omitted    omit.List
	unsealable []string
	unfinished string // why the files are no change that could be merged, and what to do
	leaveHead  bool
	words      string // as in Seal
}

func (t *Tree) read(ctx context.Context, in git.Checkout, work Work, usedGit, live bool) (r *reading, err error) {
	work.Last = cmp.Or(work.Last, Change{t.Base, t.Base})
	r = &reading{Work: work, tree: t, ctx: ctx, usedGit: usedGit, live: live}
	scratch, err := os.MkdirTemp(t.GitDir, "oarlock-index-")
	if err != nil {
		return r, err
	}
	r.index = filepath.Join(scratch, "index")
	r.git = in.WithIndex(r.index)
	r.inside = r.git
	if t.Inside().IsPrivate() {
		r.inside = r.git.Private()
	}
	if err := copyIndex(filepath.Join(r.inside.GitDir, "index"), r.index); err != nil {
		return r, err
	}
	for _, next := range []func() error{r.stage, r.followHead, r.checkOperation, r.findStart, r.leaveOut, r.checkMarkers} {
		if err := next(); err != nil {
			return r, err
		}
	}
	return r, nil
}

// copyIndex keeps the time, by which git knows the files that may have changed just after it looked.
func copyIndex(from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	content, err := io.ReadAll(file)
	return errors.Join(err, os.WriteFile(to, content, info.Mode()), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

func (r *reading) close() {
	if r.index != "" {
		_ = os.RemoveAll(filepath.Dir(r.index)) // or it goes with the worktree
	}
}

// stage adds the files as they are on disk to the index.
func (r *reading) stage() (err error) {
	if r.status, err = r.inside.Status(r.ctx, git.WithIgnored); err != nil {
		return err
	}
	r.moves = r.tree.moves(r.ctx)
	changed, unsealable := r.tree.unstaged(r.status)
	r.unsealable = unsealable
	// Work that continues would not write again what the repository has, where no ref keeps it from the person's git gc.
	if r.live {
		err = r.add(r.inside, changed)
	}
	if err == nil {
		r.madeObjects, err = r.inside.ShareObjects(r.ctx)
	}
	if err == nil && !r.live {
		err = r.add(r.git, changed)
	}
	return err
}

// add stages files, and writes the objects to that git directory.
func (r *reading) add(in git.Checkout, changed []string) (err error) {
	if len(changed) > 0 {
		cmd := in.Command(r.ctx, "update-index", "--add", "--remove", "--replace", "-z", "--stdin").Given(changed, "\x00")
		if _, err := cmd.Bytes(); err != nil {
			return err
		}
		for warning := range strings.Lines(cmd.Warnings) {
			if path, ok := strings.CutPrefix(strings.TrimSuffix(warning, "\n"), "Ignoring path "); ok {
				r.omit(omit.Refused, path)
			}
		}
	}
	r.files, err = in.Run(r.ctx, "write-tree")
	return err
}

// unstaged lists the work's files that differ from the index, and what no commit can hold: changed submodules,
// nested repositories and what cannot be read. A file that was taken out of the index and is ignored is in neither.
func (t *Tree) unstaged(st git.Status) (changed, unsealable []string) {
	unsealable = slices.Clone(st.Unreadable)
	for _, e := range st.Entries {
		// Every untracked file is listed by name, so a folder is one that git does not enter.
		path, isFolder := strings.CutSuffix(e.Path, "/")
		full := filepath.Join(t.Root, path)
		switch {
		case e.Ignored || e.Untracked && t.isPlaced(path):
		case isFolder || e.Submodule && !e.Unmerged:
			unsealable = append(unsealable, path)
		case e.Unmerged:
			changed = append(changed, path)
		case !e.Untracked && e.Unstaged == 0 || t.asPrepared(path):
		case isUnreadable(full):
			unsealable = append(unsealable, path)
		// Git calls a file modified if it was committed before its filter or its line endings were set, though nobody has touched it.
		case e.Unstaged == 'M' && e.Mode == e.IndexMode && blobID(full, len(e.IndexBlob)) == e.IndexBlob:
		default:
			changed = append(changed, path)
		}
	}
	return changed, unsealable
}

func isUnreadable(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && errors.Is(unix.Access(path, unix.R_OK), unix.EACCES)
}

// followHead reads how HEAD has moved. If its branch was moved from another checkout, the files are still those of
// where it was, and taking them as they are would undo that move.
func (r *reading) followHead() (err error) {
	moves, logged := r.moves, ""
	if len(moves) > 0 {
		logged = moves[len(moves)-1].To
	}
	r.head = cmp.Or(r.status.Head, logged, r.Last.To)
	if logged != r.head {
		moves = append(moves, git.Move{To: r.head})
	}
	if r.trail, err = r.follow(moves); err != nil || logged == "" || logged == r.head {
		return err
	}
	edits, err := r.git.WriteOwn(r.ctx, r.files, "edits", logged)
	if err != nil {
		return err
	}
	merged, err := r.git.Apply(r.ctx, logged, edits, r.head)
	if merged.Clean {
		r.behind, r.files = r.files, merged.Tree
		return err
	}
	r.unfinished = movedElsewhere
	return err
}

const movedElsewhere = "its branch was moved from another checkout, and the files in its worktree cannot follow; " +
	"make them what they should be, and commit them"
