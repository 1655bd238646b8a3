package run

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/run/board"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
)

// localBranch is a run's branch in this machine's repository.
type localBranch struct {
	store *store.Store
	site  step.Site
}

func (b localBranch) ref() string { return git.BranchRef(b.site.Branch()) }

// move swaps the branch from one commit to another; from is "" to create it. The ref, not git's exit, says
// whether it has moved. A ref of oarlock's own moves with it, and keeps the tip if the branch is taken away.
func (b localBranch) move(ctx context.Context, from, to string) error {
	refusal := b.refuseIfCheckedOut(ctx)
	if refusal == nil {
		swap := fmt.Sprintf("update %s %s %s\n", b.ref(), to, from)
		if from == "" {
			swap = fmt.Sprintf("create %s %s\n", b.ref(), to)
		}
		script := fmt.Sprintf("%supdate %stip %s\n", swap, b.site.Refs(), to)
		refusal = b.site.Repo().UpdateRefs(ctx, script, "-m", "oarlock")
		if refusal == nil {
			return nil
		}
	}
	switch at, err := b.site.Repo().Commit(ctx, b.ref()); {
	case err != nil || at == to:
		return err
	case at != from:
		return b.moved(at, from)
	}
	return refusal
}

// ensure makes the branch if it is missing. It may be at tip, or at a commit that a move was recorded to.
func (b localBranch) ensure(ctx context.Context, tip string, advance *board.Advance) error {
	switch at, err := b.site.Repo().Commit(ctx, b.ref()); {
	case err != nil || at == tip || advance != nil && advance.Merged != nil && at == advance.Merged.Tip:
		return err
	case at != "":
		return b.moved(at, tip)
	}
	return b.move(ctx, "", tip)
}

func (b localBranch) moved(at, tip string) error {
	if at == "" {
		return problem.New(board.BranchMoved, "the branch %s has been deleted", b.site.Branch()).
			WithHint("make it again and continue with: oarlock resume %s", b.site.Name)
	}
	return problem.New(board.BranchMoved, "the branch %s is at %.12s, where the run did not put it", b.site.Branch(), at).
		WithHint("keep what you want of that under another name, then: git branch -f %s %.12s && oarlock resume %s", b.site.Branch(), tip, b.site.Name)
}

// refuseIfCheckedOut keeps the branch from moving under the person's files.
func (b localBranch) refuseIfCheckedOut(ctx context.Context) error {
	repo := b.site.Checkout.Repo
	folders := map[string]string{repo: git.Folder(repo)}
	entries, _ := os.ReadDir(filepath.Join(repo, "worktrees"))
	for _, entry := range entries {
		gitDir := filepath.Join(repo, "worktrees", entry.Name())
		pointer, _ := os.ReadFile(filepath.Join(gitDir, "gitdir"))
		folder := filepath.Dir(strings.TrimSpace(string(pointer)))
		if !filepath.IsAbs(folder) { // worktree.useRelativePaths
			folder = filepath.Join(gitDir, folder)
		}
		folders[gitDir] = folder
	}
	for gitDir, folder := range folders {
		if !strings.HasPrefix(folder, step.WorktreePath(b.store, b.site, "")) && (git.Checkout{GitDir: gitDir}).AskBranch(ctx) == b.site.Branch() {
			return problem.New(board.BranchCheckedOut, "the branch %s is checked out in %s, so the run cannot move it", b.site.Branch(), folder).
				WithHint("there, run: git switch --detach, and then: oarlock resume %s", b.site.Name)
		}
	}
	return nil
}

// howToFree is the hint for an order that was refused before it changed anything, because the branch cannot move.
func (b localBranch) howToFree(err error, tip string) string {
	switch problem.Of(err).Code {
	case board.BranchMoved:
		return fmt.Sprintf("keep what you want of that under another name, run: git branch -f %s %.12s, and try again", b.site.Branch(), tip)
	case board.BranchCheckedOut:
		return "there, run: git switch --detach, and try again"
	}
	return problem.Of(err).Hint
}
