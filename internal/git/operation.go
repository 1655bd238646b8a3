package git

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Operation is a git command that takes several steps, by its name.
type Operation string

const (
	Rebase     Operation = "rebase"
	Am         Operation = "am"
	Merging    Operation = "merge"
	CherryPick Operation = "cherry-pick"
	Revert     Operation = "revert"
	Bisect     Operation = "bisect"
)

// Operation is the one that the work tree is in the middle of, or "".
func (c Checkout) Operation(ctx context.Context) Operation {
	switch {
	case c.has("rebase-apply/applying"):
		return Am
	case c.has("rebase-merge") || c.has("rebase-apply"):
		return Rebase
	case c.has("MERGE_HEAD"):
		return Merging
	case c.hasRef(ctx, "REVERT_HEAD") || strings.HasPrefix(c.state("sequencer/todo"), "revert"):
		return Revert
	case c.hasRef(ctx, "CHERRY_PICK_HEAD") || c.has("sequencer/todo"):
		return CherryPick
	case c.has("BISECT_START"):
		return Bisect
	}
	return ""
}

// Ending says how to bring the operation to an end.
func (o Operation) Ending() string {
	if o == Bisect {
		return "end it with `git bisect reset`"
	}
	return "resolve any conflicts and run `git " + string(o) + " --continue`, or give it up with `git " + string(o) + " --abort`"
}

// OperationCommits lists the commits that an operation would go back to, or has yet to take in. No ref need have them.
func (c Checkout) OperationCommits(ctx context.Context) (commits []string) {
	names := []string{"CHERRY_PICK_HEAD", "MERGE_AUTOSTASH"}
	for _, file := range []string{
		"MERGE_HEAD", "BISECT_START", "sequencer/head", "rebase-merge/orig-head", "rebase-merge/autostash", "rebase-apply/orig-head", "rebase-apply/autostash",
	} {
		names = append(names, strings.Fields(c.state(file))...)
	}
	for line := range strings.Lines(c.state("sequencer/todo")) {
		if words := strings.Fields(line); len(words) > 1 {
			names = append(names, words[1])
		}
	}
	for _, name := range names {
		if commit, _ := c.Commit(ctx, name); commit != "" { // most of these are not there
			commits = append(commits, commit)
		}
	}
	return commits
}

func (c Checkout) has(file string) bool {
	_, err := os.Lstat(filepath.Join(c.GitDir, file))
	return err == nil
}

func (c Checkout) hasRef(ctx context.Context, name string) bool {
	if !c.HasReftable() {
		return c.has(name)
	}
	commit, _ := c.Commit(ctx, name)
	return commit != ""
}

// state reads one of an operation's files, or gives "".
func (c Checkout) state(file string) string {
	content, _ := os.ReadFile(filepath.Join(c.GitDir, file))
	return string(content)
}

// OperationFiles lists what git keeps of an operation, or of the last one, in the work tree's git directory.
func (c Checkout) OperationFiles() (names []string) {
	for _, pattern := range []string{"rebase-*", "sequencer", "MERGE_*", "BISECT_*", "*_HEAD", "AUTO_MERGE", "SQUASH_MSG"} {
		found, _ := fs.Glob(os.DirFS(c.GitDir), pattern) // the patterns are valid
		names = append(names, found...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// BusyBranches lists, by their full names, the branch that HEAD is on and the one that a rebase is rewriting.
func (c Checkout) BusyBranches() []string {
	return strings.Fields(c.state("HEAD") + c.state("rebase-merge/head-name") + c.state("rebase-apply/head-name"))
}
