package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Combine makes one change of some commits of a branch, oldest first, without those that lie between them.
// The same commits give the same result. mixed lists the files in which that was not possible, and which so have the others' edits too.
func (c Checkout) Combine(ctx context.Context, commits []string) (from, to string, mixed []string, err error) {
	to = commits[0]
	if from, err = c.Commit(ctx, to+"^"); err != nil {
		return "", "", nil, err
	}
	for _, id := range commits[1:] {
		found, err := c.Log(ctx, id, id+"^")
		if err != nil {
			return "", "", nil, err
		}
		commit := found[len(found)-1]
		if commit.Parents[0] == to {
			to = id
			continue
		}
		merged, err := c.Apply(ctx, commit.Parents[0], id, to)
		if err == nil && !merged.Clean {
			mixed = append(mixed, merged.Conflicts...)
			merged.Tree, err = c.withFilesOf(ctx, merged.Tree, id, merged.Conflicts)
		}
		if err != nil {
			return "", "", nil, err
		}
		commit.Tree, commit.Parents, commit.Committer, commit.CommitDate = merged.Tree, []string{to}, commit.Author, commit.AuthorDate
		if to, err = c.Write(ctx, commit); err != nil {
			return "", "", nil, err
		}
	}
	return from, to, slices.Compact(slices.Sorted(slices.Values(mixed))), nil
}

// withFilesOf gives a tree with some paths as a commit has them.
func (c Checkout) withFilesOf(ctx context.Context, tree, commit string, paths []string) (string, error) {
	entries, err := c.List(ctx, "ls-tree", "-r", "-z", "--full-tree", commit)
	if err != nil {
		return "", err
	}
	var edits []string
	for _, path := range paths {
		edits = append(edits, "0 "+strings.Repeat("0", len(commit))+"\t"+path)
	}
	for _, entry := range entries {
		if _, path, _ := strings.Cut(entry, "\t"); slices.Contains(paths, path) {
			edits = append(edits, entry)
		}
	}
	folder, err := os.MkdirTemp("", "oarlock-index-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(folder)
	for _, cmd := range []*Cmd{
		c.Command(ctx, "read-tree", tree), c.Command(ctx, "update-index", "-z", "--index-info").Given(edits, "\x00"), c.Command(ctx, "write-tree"),
	} {
		cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+filepath.Join(folder, "index"))
		if tree, err = cmd.Text(); err != nil {
			return "", err
		}
	}
	return tree, nil
}
