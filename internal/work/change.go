package work

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"oarlock/internal/git"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/worktree"
)

// Current is the work as it is now, which is what diff shows and land takes: its branch, if someone has moved that.
func (w *Work) Current(ctx context.Context, st *store.Store) (now *Work, warnings []string, err error) {
	repo, branch := w.Git(), ""
	if w.Branch != "" && w.Stage != AtWork {
		if branch, err = repo.Commit(ctx, git.BranchRef(w.Branch)); err != nil {
			return nil, nil, err
		}
	}
	now = new(*w)
	if now.To, err = w.tip(ctx, st, branch); err != nil || now.To == w.To && w.measured {
		return now, nil, err
	}
	if now.From, err = w.startOf(ctx, now.To); err != nil {
		return nil, nil, err
	}
	if w.Start == w.From {
		now.Start = now.From
	}
	added, err := repo.Contains(ctx, now.To, w.To)
	if !added || w.Judged == w.From {
		now.Judged = now.From
	}
	if !added && err == nil {
		warnings = append(warnings, fmt.Sprintf("%s has been moved to %.12s, and that counts; what oarlock put there is commit %.12s", w.Branch, now.To, w.To))
	}
	return now, warnings, err
}

// tip is where the work ends, given where its branch is.
func (w *Work) tip(ctx context.Context, st *store.Store, branch string) (string, error) {
	if branch == "" || branch == w.To || w.Stage == AtWork || w.Unfinished {
		return w.To, nil
	}
	if w.lags {
		if behind, err := w.Git().Contains(ctx, w.To, branch); behind || err != nil {
			return w.To, err
		}
		if earlier, err := w.Git().Commit(ctx, git.EarlierRef(w.UUID, branch)); earlier != "" || err != nil {
			return w.To, err
		}
	}
	// Once a branch has been deleted, later work of the same name may make it anew.
	reused, err := store.Get(st, func(tx *store.Tx) (bool, error) {
		runs, err := store.Column[int](tx, "SELECT 1 FROM runs WHERE name = ? AND repo = ? AND start_time > ? AND uuid <> ? AND ? || name = ?",
			w.Name, w.Repo, w.EndTime, w.UUID, git.BranchPrefix, w.Branch)
		if err != nil || len(runs) > 0 {
			return len(runs) > 0, err
		}
		return supervisor.ReusedBranch(tx, w.Subject, w.Branch, w.EndTime)
	})
	if reused {
		return w.To, err
	}
	return branch, err
}

// startOf is what a tip that no seal has measured is a change to. What it has taken from its base is not its own.
func (w *Work) startOf(ctx context.Context, tip string) (string, error) {
	repo := w.Git()
	from, err := repo.MergeBase(ctx, w.From, tip)
	if err != nil {
		return "", err
	}
	if from == "" {
		return "", fmt.Errorf("the branch %s no longer shares any history with the work of %s; put it back with: git branch -f %[1]s %.12[3]s", w.Branch, w.Name, w.To)
	}
	taken, _ := repo.MergeBase(ctx, git.BranchRef(w.Base), tip) // the base may be no local branch
	if taken == tip {
		return w.rebasedOnto(ctx, from, tip)
	}
	if taken == "" {
		return from, nil
	}
	if later, err := repo.Contains(ctx, taken, from); !later {
		return from, err
	}
	return taken, nil
}

// rebasedOnto is startOf for a tip that the base already has, so that ancestry cannot tell the work's commits from the base's.
// A rebase keeps each commit's author, date and message, and the work starts at the first commit that has those of a sealed one.
func (w *Work) rebasedOnto(ctx context.Context, from, tip string) (string, error) {
	sealed, err := w.Git().Log(ctx, w.To, from)
	if err != nil {
		return "", err
	}
	now, err := w.Git().Log(ctx, tip, from)
	for _, c := range now {
		if len(c.Parents) > 0 && slices.ContainsFunc(sealed, func(own git.Commit) bool {
			return own.Author == c.Author && own.AuthorDate == c.AuthorDate && own.Message == c.Message
		}) {
			return c.Parents[0], err
		}
	}
	return from, err
}

// Diff is the difference that a piece of work makes.
type Diff struct {
	Name string `json:"name"`
	From string `json:"from"`
	To   string `json:"to"` // a commit, or for work in progress a tree
	// InProgress says that To is a worktree's files as they are now.
	InProgress bool     `json:"inProgress"`
	Files      []File   `json:"files"`
	Warnings   []string `json:"warnings"`

	repo git.Checkout
	head string // the commit that To is, or stands on
}

// Patched is a Diff with its text.
type Patched struct {
	*Diff
	Patch string `json:"patch"`
}

// File is one changed file. Its counts are null if it is binary.
type File struct {
	Path    string     `json:"path"`
	OldPath store.Text `json:"oldPath"` // if it was renamed
	Added   *int       `json:"added"`
	Deleted *int       `json:"deleted"`

	Change git.Change `json:"-"`
}

// Diff finds what would land. It changes nothing, and a job at work notices nothing.
func (w *Work) Diff(ctx context.Context, st *store.Store) (*Diff, error) {
	now, warnings, err := w.Current(ctx, st)
	if err != nil {
		return nil, err
	}
	d := &Diff{Name: w.Name, From: now.From, To: now.To, Warnings: append([]string{}, slices.Concat(w.notes, warnings)...), repo: w.Git()}
	d.head = now.To
	if err := d.lookInto(ctx, st, w); err != nil {
		return nil, err
	}
	if err := d.leaveOutLanded(ctx, st, w); err != nil {
		return nil, err
	}
	along, err := w.landsAlong(ctx, st)
	if len(along) > 0 {
		d.Warnings = append(d.Warnings, "landing it also lands what it needs, which is not shown here: "+text.Some(along, 10))
	}
	return d, errors.Join(err, d.list(ctx))
}

// list finds the files that differ, among the paths if any is given.
func (d *Diff) list(ctx context.Context, paths ...string) error {
	stats, err := d.repo.StatsOf(ctx, d.From, d.To, paths, "--find-renames")
	d.Files = FilesOf(stats)
	return err
}

// FilesOf gives git's counts as they are printed.
func FilesOf(stats []git.Stat) []File {
	files := make([]File, len(stats))
	for i, s := range stats {
		files[i] = File{Path: s.Path, OldPath: store.Text(s.OldPath), Added: s.Added, Deleted: s.Deleted, Change: s.Change}
	}
	return files
}

// Lines adds up what some files have gained and lost.
func Lines(files []File) (added, deleted int) {
	for _, f := range files {
		if f.Added != nil {
			added, deleted = added+*f.Added, deleted+*f.Deleted
		}
	}
	return added, deleted
}

// lookInto takes what the next seal of the work's worktree would have, if that is anything new.
func (d *Diff) lookInto(ctx context.Context, st *store.Store, w *Work) error {
	tree, err := worktree.Find(st, w.Worktree)
	if err != nil || tree == nil || !tree.Whole() {
		return err
	}
	inTree := w.inTree
	inTree.Ended = w.Stage != AtWork
	now, err := tree.Snapshot(ctx, inTree)
	if err != nil {
		return err
	}
	if now.Unsealed != "" {
		d.Warnings = append(d.Warnings, "not all of this is sealed, or can be: "+now.Unsealed)
	}
	if now.New || w.Stage == AtWork {
		d.From, d.To, d.head, d.InProgress = now.From, now.Files, now.Head, true
	}
	return nil
}

// Patch writes the difference as git does. With binary, git apply can take all of it.
func (d *Diff) Patch(ctx context.Context, w io.Writer, binary bool) error {
	form := "--patch"
	if binary {
		form = "--binary"
	}
	cmd := d.repo.Command(ctx, "-c", "core.quotePath=false", "diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", form, d.From, d.To)
	cmd.Stdout = w
	_, err := cmd.Bytes()
	return err
}
