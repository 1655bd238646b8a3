package hook

import (
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/claim"
	"oarlock/internal/git"
	"oarlock/internal/text"
	"oarlock/internal/worktree"
)

// maxIgnored is how many files of one edit are named.
const maxIgnored = 5

// ignoredNotes warns of the files that an edit has created in one of oarlock's worktrees, and that no seal will take.
func (c *call) ignoredNotes(files []claim.Target) (notes []string, err error) {
	// By the path alone, so that an edit anywhere else costs nothing.
	at := slices.IndexFunc(files, func(file claim.Target) bool { return strings.HasPrefix(file.Root, c.store.Path("worktrees")+"/") })
	if at < 0 {
		return nil, nil
	}
	root := files[at].Root
	var created []string
	for _, file := range files {
		creates, err := claim.Creates(c.store, c.me, file)
		if err != nil {
			return nil, err
		}
		if creates && file.Root == root {
			created = append(created, file.Path)
		}
	}
	if len(created) == 0 {
		return nil, nil
	}
	tree, err := worktree.Find(c.store, root)
	if tree == nil || err != nil {
		return nil, err
	}
	ignored, err := tree.Ignored(c.ctx, created)
	ignored = slices.DeleteFunc(ignored, func(file git.Ignored) bool { return slices.Contains(tree.Copied, file.Path) })
	for _, file := range ignored[:min(len(ignored), maxIgnored)] {
		notes = append(notes, fmt.Sprintf("git ignores the new file %s, by the rule %s (line %s of %s), so it will not be part of your change. "+
			"If it belongs there, add it with git add -f, or change .gitignore so that it is not ignored.",
			text.Quote(file.Path, 200), text.Quote(file.Pattern, 100), file.Line, text.Quote(file.Source, 200)))
	}
	if more := len(ignored) - maxIgnored; more > 0 {
		notes = append(notes, fmt.Sprintf("The same goes for %s of this edit; see: git status --ignored", text.Count(more, "more file")))
	}
	return notes, err
}
