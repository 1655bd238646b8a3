package work

import (
	"context"
	"io"
	"slices"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/problem"
)

// Between is the difference of two commits or trees in some paths, for reading a part of a Diff again after its work has moved on.
func Between(ctx context.Context, repo, from, to string, paths ...string) (*Diff, error) {
	if err := CheckIDs(from, to); err != nil {
		return nil, err
	}
	d := &Diff{From: from, To: to, repo: git.Bare(repo)}
	return d, d.list(ctx, paths...)
}

// CheckIDs refuses anything but the full ids of git objects.
func CheckIDs(ids ...string) error {
	for _, id := range ids {
		if len(id) != 40 && len(id) != 64 || strings.Trim(id, "0123456789abcdef") != "" {
			return problem.New(problem.InvalidInput, "%.80q is not the full id of a git object", id)
		}
	}
	return nil
}

// Since narrows the difference to what is new since the work was the change between from and to.
// What the work has taken from its base or from other tasks meanwhile is not new.
func (d *Diff) Since(ctx context.Context, from, to string) error {
	if err := CheckIDs(from, to); err != nil {
		return err
	}
	if from != d.From {
		earlier, err := d.repo.WriteOwn(ctx, to+"^{tree}", "earlier", from)
		if err != nil {
			return err
		}
		moved, err := d.repo.Apply(ctx, from, earlier, d.From)
		switch {
		case err != nil:
			return err
		case moved.Clean:
			to = moved.Tree
		default:
			d.Warnings = append(d.Warnings, "the earlier version conflicts with the base as it is now, so this also has what the base has gained")
		}
	}
	d.From = to
	return d.list(ctx)
}

// PatchOf is Patch for some of the files. Each header has the full ids of its blobs.
func (d *Diff) PatchOf(ctx context.Context, w io.Writer, files []File) error {
	args := []string{"diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", "--patch", "--full-index", d.From, d.To, "--"}
	for _, f := range files {
		if args = append(args, f.Path); f.OldPath != "" {
			args = append(args, string(f.OldPath))
		}
	}
	cmd := d.repo.Command(ctx, args...)
	cmd.Stdout = w
	_, err := cmd.Bytes()
	return err
}

// Authors gives, by path, the tasks of a run that have changed the file on the run's branch, in the order of their commits.
func (w *Work) Authors(ctx context.Context) (map[string][]string, error) {
	tasks := make(map[string]string)
	for _, t := range w.Run.Tasks {
		for _, commit := range t.Commits {
			tasks[commit] = t.ID
		}
	}
	entries, err := w.Git().List(ctx, "log", "-z", "--reverse", "--raw", "--no-renames", "--no-show-signature", "--format=%H", w.To, "--not", w.From, "--")
	authors := make(map[string][]string)
	var task string
	for i := 0; i < len(entries); i++ {
		entry := strings.TrimSpace(entries[i])
		if !strings.HasPrefix(entry, ":") {
			task = tasks[entry]
			continue
		}
		i++
		if path := entries[i]; task != "" && !slices.Contains(authors[path], task) {
			authors[path] = append(authors[path], task)
		}
	}
	return authors, err
}
