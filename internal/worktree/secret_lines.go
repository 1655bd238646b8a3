package worktree

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/secret"
)

// secretLines are the lines of the placed files that hold a secret. An edited copy of such a file has other bytes, and still these.
// The work may have changed or moved its own, so the checkout's count too.
func (r *reading) secretLines() (lines []string) {
	for root, names := range map[string][]string{r.tree.Root: slices.Concat(r.tree.Copied, r.tree.Made), git.Folder(r.tree.Repo): r.tree.Copied} {
		folder := os.DirFS(root)
		for _, name := range secret.Likeliest(names) {
			found, _ := secret.InFiles(folder, []string{name}) // what cannot be read cannot have been copied
			if len(found) == 0 {
				continue
			}
			content, _ := fs.ReadFile(folder, name)
			for line := range strings.Lines(string(content)) {
				if slices.ContainsFunc(found, func(s secret.Secret) bool { return s.Label == "" && strings.Contains(line, s.Value) }) {
					lines = append(lines, strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")))
				}
			}
		}
	}
	return lines
}

// withSecretLines picks the changed paths that have such a line in any of the commits or trees, unless the work's start has it too.
func (r *reading) withSecretLines(changes []git.Change, in ...string) ([]string, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	lines, paths := r.secretLines(), git.Paths(changes)
	if found, err := r.git.Containing(r.ctx, lines, in, paths); err != nil || len(found) == 0 {
		return nil, err
	}
	public, err := r.git.Occurring(r.ctx, lines, r.from)
	if err != nil {
		return nil, err
	}
	return r.git.Containing(r.ctx, slices.DeleteFunc(lines, func(line string) bool { return slices.Contains(public, line) }), in, paths)
}
