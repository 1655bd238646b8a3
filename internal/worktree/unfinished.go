package worktree

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/text"
)

// maxNamed is how many paths a sentence names.
const maxNamed = 10

// UnsealedError says that a worktree is kept, since it has work that is in no seal.
type UnsealedError struct {
	Root string
	// Either some paths are what no commit of this repository can hold, or the whole work is unfinished for that reason.
	Paths      []string
	Unfinished string
	Ref        string // has the files of unfinished work
}

func (e *UnsealedError) Error() string {
	if e.Unfinished != "" {
		return fmt.Sprintf("%s. The worktree %s is kept, and its files are also in %s", e.Unfinished, e.Root, e.Ref)
	}
	// A submodule's .git is a file.
	cause := "unreadable: make it readable, or remove it"
	if info, err := os.Lstat(filepath.Join(e.Root, e.Paths[0], ".git")); err == nil && info.IsDir() {
		cause = "a nested repository: remove its .git, or move it out"
	} else if _, gone := os.Lstat(filepath.Join(e.Root, e.Paths[0])); err == nil || gone != nil {
		cause = "a changed submodule: put it back, and make that change yourself"
	}
	return fmt.Sprintf("%s cannot be sealed (%s), so the worktree %s is kept", text.Some(e.Paths, maxNamed), cause, e.Root)
}

// Kept is an *UnsealedError if the last seal has left work in the tree, which nothing may then reset or remove.
func (t *Tree) Kept() error {
	if len(t.Unsealed) == 0 && t.Unfinished == "" {
		return nil
	}
	return &UnsealedError{Root: t.Root, Paths: t.Unsealed, Unfinished: t.Unfinished, Ref: t.unfinishedRef()}
}

// Forfeit lets the tree be removed with whatever is only there.
func (t *Tree) Forfeit() { t.Unsealed, t.Unfinished, t.Feet = nil, "", nil }

func (t *Tree) unfinishedRef() string { return git.UnfinishedRef(t.Owner, filepath.Base(t.Root)) }

func (t *Tree) noteUnsealed(r *reading) error {
	paths := slices.Compact(slices.Sorted(slices.Values(r.unsealable)))
	var feet map[string]string
	if r.unfinished != "" {
		feet = r.trail.feet
	}
	if slices.Equal(paths, t.Unsealed) && r.unfinished == t.Unfinished && maps.Equal(feet, t.Feet) {
		return nil
	}
	t.Unsealed, t.Unfinished, t.Feet = paths, r.unfinished, feet
	return t.save()
}

// checkOperation finds work that has stopped half-way, whose files have only a part of it.
func (r *reading) checkOperation() error {
	var unmerged []string
	for _, e := range r.status.Entries {
		if e.Unmerged {
			unmerged = append(unmerged, e.Path)
		}
	}
	if op := r.inside.Operation(r.ctx); op != "" {
		r.unfinished = fmt.Sprintf("it ended in the middle of a git %s; %s", op, op.Ending())
	} else if len(unmerged) > 0 {
		r.unfinished = fmt.Sprintf("it ended with a conflict in %s; resolve that, and say so with `git add`", text.Some(unmerged, maxNamed))
	}
	return nil
}

// conflictMarker matches the first and the last line that git writes around a conflict.
const conflictMarker = `^(<{7}|>{7}) `

// checkMarkers finds a conflict that was added or committed as it stood.
func (r *reading) checkMarkers() error {
	if r.unfinished != "" || !r.usedGit && !r.Conflicted || len(r.changes) == 0 {
		return nil
	}
	marked, err := r.git.Gained(r.ctx, r.from, r.files, conflictMarker)
	if err != nil || len(marked) == 0 {
		return err
	}
	// Work in which git has met no conflict has written them itself, as a test's input or in a manual.
	if resolved, err := r.git.Run(r.ctx, "ls-files", "--resolve-undo"); err != nil || resolved == "" && r.trail.onlyCommits && !r.Conflicted {
		return err
	}
	sizes, err := r.git.Command(r.ctx, "check-attr", "-z", "--stdin", "conflict-marker-size").Given(marked, "\x00").List()
	marked = nil
	for entry := range slices.Chunk(sizes, 3) {
		if entry[2] == "unspecified" || entry[2] == "7" {
			marked = append(marked, entry[0])
		}
	}
	if len(marked) > 0 {
		r.unfinished = fmt.Sprintf("it left conflict markers in %s; resolve them, or if they are meant, give the file another conflict-marker-size in .gitattributes",
			text.Some(marked, maxNamed))
	}
	return err
}

// keepUnfinished puts the files, and all that an operation holds, under a ref. The tree stays as it is, to continue in.
func (r *reading) keepUnfinished() error {
	parents := []string{r.head}
	for _, commit := range r.inside.OperationCommits(r.ctx) {
		if !slices.Contains(parents, commit) {
			parents = append(parents, commit)
		}
	}
	commit, err := r.git.WriteOwn(r.ctx, r.files, strings.TrimSpace("Unfinished work "+r.Name), parents...)
	if err != nil {
		return err
	}
	return r.git.SetRef(r.ctx, r.tree.unfinishedRef(), commit)
}
