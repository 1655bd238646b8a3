package land

import (
	"os"
	"slices"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/next"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// replay makes the commits that follow from again on top of onto, and drops those that change nothing there.
// What counts is the whole change, so they become one if one by one they come to anything else.
func (l *landing) replay(from string, commits []git.Commit, onto string) (string, error) {
	if len(commits) == 0 {
		return onto, nil
	}
	last := commits[len(commits)-1].ID
	// A merge may hold a resolution that no single commit has.
	hasMerge := slices.ContainsFunc(commits, func(c git.Commit) bool { return len(c.Parents) != 1 })
	whole, err := l.repo.Apply(l.ctx, l.forkOf(from, last, onto), last, onto)
	if err != nil {
		return "", err
	}
	if !hasMerge && len(commits) > 1 {
		if tip, each, err := l.replayEach(commits, onto); err != nil || tip != "" && (!whole.Clean || each.Tree == whole.Tree) {
			return tip, err
		}
	}
	if !whole.Clean {
		return "", l.conflict(whole.Conflicts)
	}
	if tree, err := l.repo.TreeOf(l.ctx, onto); err != nil || tree == whole.Tree {
		return onto, err
	}
	return l.repo.Write(l.ctx, asOne(commits, whole.Tree, onto))
}

// forkOf is the last commit after from that onto shares with tip, or else from.
func (l *landing) forkOf(from, tip, onto string) string {
	fork, _ := l.repo.MergeBase(l.ctx, onto, tip)
	if later, _ := l.repo.Contains(l.ctx, fork, from); fork != "" && later {
		return fork
	}
	return from
}

// replayEach gives the last copy and its files, or no commit and the first conflict.
func (l *landing) replayEach(commits []git.Commit, onto string) (tip string, files git.Merge, err error) {
	tree, err := l.repo.TreeOf(l.ctx, onto)
	if err != nil {
		return "", files, err
	}
	for _, c := range commits {
		merged, err := l.repo.Apply(l.ctx, c.Parents[0], c.ID, onto)
		if err != nil || !merged.Clean {
			return "", merged, err
		}
		if merged.Tree == tree {
			continue
		}
		tree = merged.Tree
		c.Tree, c.Parents = tree, []string{onto}
		if onto, err = l.repo.Write(l.ctx, c); err != nil {
			return "", files, err
		}
	}
	return onto, git.Merge{Tree: tree, Clean: true}, nil
}

// asOne is a commit with the messages of several, and the author of the last.
func asOne(commits []git.Commit, tree, parent string) git.Commit {
	one := commits[len(commits)-1]
	one.Tree, one.Parents, one.Message = tree, []string{parent}, git.Messages(commits)
	return one
}

func (l *landing) conflict(paths []string) error {
	l.conflicts = paths
	where := "the layout of folders"
	if len(paths) > 0 {
		where = text.Some(paths, maxNamed)
	}
	return problem.New(Conflict, "%s conflicts with %s as it is now, in %s", l.work.Name, l.target(), where).WithHint("%s", l.sendBack())
}

// target names what the work goes on top of.
func (l *landing) target() string {
	if l.result.Remote != "" {
		return l.upstream + "/" + l.result.Base
	}
	return l.result.Base
}

// sendBack notes the command that has the work's agent fix it on top of the target, and gives the hint. Without an agent it is byHand.
func (l *landing) sendBack() string {
	w := l.work
	hasAgent := w.Job != nil && w.Job.Spec.Agent != nil || slices.ContainsFunc(l.rules.Tasks, func(t plan.Task) bool { return t.Agent != nil })
	switch theirs := string(l.result.Remote + "/" + l.result.Branch); {
	case l.branch.shared && hasAgent && l.PR:
		return "nothing has changed; have its agent fix it, with others' commits in its files: oarlock resume " + w.Name + " --from-pr"
	case l.branch.shared:
		return "nothing has changed; fix it by hand on " + theirs + ", which has others' commits, or push to a new branch with --branch NAME"
	}
	// A run cannot take along commits that the person has put on its branch.
	if !hasAgent || l.leftOut || w.Run != nil && l.part == nil && w.Judged != w.To {
		return l.byHand()
	}
	l.next = next.Do("resume", w.Name, "--rebase")
	if l.target() != w.Base {
		l.next.Flags = append(l.next.Flags, "--onto", text.Shell(l.target()))
	}
	if l.part != nil {
		return "nothing has changed; if it builds on a task that it does not list under needs, land that first, or all with: oarlock land " + w.Run.Name +
			"; else send it back to its agent with: " + l.next.String()
	}
	return "nothing has changed; send it back to its agent with: " + l.next.String()
}

// byHand says what to do when the work and its target do not go together.
func (l *landing) byHand() string {
	const safe = "nothing has changed; "
	_, gone := os.Stat(l.work.Worktree)
	switch {
	case l.part != nil:
		return safe + "if it builds on a task that it does not list under needs, land that first, or all with: oarlock land " + l.work.Run.Name +
			"; else fix it by hand, starting on " + l.target() + " with: git cherry-pick " + shortened(l.work.Commits(l.work.Task))
	case gone == nil:
		return safe + "in " + l.work.Worktree + " run: " + text.Shell("git", "rebase", l.target()) + ", fix and commit it, and land again"
	case l.result.Remote == "":
		return safe + "fix it by hand, starting on " + l.target() + " with: git merge " + l.work.Branch
	case l.leftOut:
		return safe + "it began on commits that " + l.target() + " lacks, so push those first"
	}
	return safe + "fix it by hand, starting with: git switch -c " + l.work.Name + " " + l.work.Branch + " && " + text.Shell("git", "rebase", l.target())
}

func shortened(commits []string) string {
	var short []string
	for _, commit := range commits {
		short = append(short, commit[:12])
	}
	return strings.Join(short, " ")
}
