package step

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"oarlock/internal/failpoint"
	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/run/board"
	"oarlock/internal/text"
)

// BuildInput is some tasks to put on top of a commit of the run's branch.
type BuildInput struct {
	Site      Site
	Candidate board.Candidate
	Entries   []board.Entry // of its tasks
}

// Build makes one commit for each task, and leaves out those that conflict. No ref keeps the commits,
// since the same input gives the same ones again.
func (s *Steps) Build(ctx context.Context, in BuildInput) (built board.Built, err error) {
	if in.Candidate.Rewrite != nil {
		return in.buildRewrite(ctx)
	}
	site, top := in.Site, in.Candidate.Tip
	built.Tip = top
	if built.TipTree, err = site.Repo().TreeOf(ctx, top); err != nil {
		return built, err
	}
	commits, conflicts, err := in.build(ctx)
	for _, c := range commits {
		built.Tasks, top = append(built.Tasks, c.Task), c.Commit
	}
	built.Commit, built.Tree, built.Conflicts = top, built.TipTree, conflicts
	if err != nil || len(commits) == 0 {
		return built, err
	}
	trees, err := site.Repo().Run(ctx, "rev-parse", top+"^{tree}", top+"^^{tree}")
	built.Tree, built.Under, _ = strings.Cut(trees, "\n")
	return built, err
}

func (in BuildInput) build(ctx context.Context) (commits []board.Commit, conflicts []board.Conflict, err error) {
	site, top := in.Site, in.Candidate.Tip
	if commits := in.builtBefore(ctx); commits != nil {
		return commits, nil, nil
	}
	for _, e := range in.Entries {
		applied, err := site.apply(ctx, e.Base, e.Seal, top)
		if err != nil {
			return nil, nil, err
		}
		if !applied.Clean {
			with := "another task"
			if e.Requeued {
				with = "the run's new base, or another task,"
			} else if onBranch, _ := site.Repo().Contains(ctx, top, e.Base); !onBranch { // it only words the failure
				with = "the run's branch, which it has left,"
			}
			conflicts = append(conflicts, board.Conflict{Task: e.Task, After: len(commits), Failure: conflictFailure(with, applied)})
			continue
		}
		date := fmt.Sprint(e.Date.Unix(), e.Date.Format(" -0700"))
		top, err = site.Repo().Write(ctx, git.Commit{
			Tree: applied.Tree, Parents: []string{top}, Message: e.Message + "\nOarlock-Run: " + site.Name,
			Author: site.Author, Committer: site.Committer, AuthorDate: date, CommitDate: date,
		})
		if err != nil {
			return nil, nil, err
		}
		commits = append(commits, board.Commit{Task: e.Task, Commit: top})
	}
	return commits, conflicts, nil
}

// builtBefore gives the commits of a candidate that stands on its tip as it is, unless this repository lacks them.
func (in BuildInput) builtBefore(ctx context.Context) (commits []board.Commit) {
	c := in.Candidate
	if c.Commit == "" {
		return nil
	}
	listed, _ := in.Site.Repo().Run(ctx, "rev-list", "--reverse", "--max-count="+strconv.Itoa(len(c.Tasks)+1), c.Commit, "--")
	ids := strings.Fields(listed)
	if len(ids) != len(c.Tasks)+1 || ids[0] != c.Tip {
		return nil
	}
	for i, task := range c.Tasks {
		commits = append(commits, board.Commit{Task: task, Commit: ids[i+1]})
	}
	return commits
}

func conflictFailure(with string, m git.Merge) *board.Failure {
	where := "the layout of folders"
	if len(m.Conflicts) > 0 {
		where = fmt.Sprintf("%q", m.Conflicts[0])
	}
	if more := len(m.Conflicts) - 1; more > 0 {
		where += " and " + text.Count(more, "more file")
	}
	return board.NewFailure(board.StepMerge, "conflict with "+with+" in "+where, m.Messages)
}

// AdvanceJournal is how a move of the branch speaks to its driver.
type AdvanceJournal interface {
	// Save makes the outcome durable, before the branch moves.
	Save(board.Merged) error
	// MoveBranch moves the run's branch by compare-and-swap. A branch that is at to already has moved.
	// One that cannot is the problem BranchMoved or BranchCheckedOut.
	MoveBranch(ctx context.Context, from, to string) error
}

// Advance moves the branch to a candidate. recorded is what the journal has of an earlier call, or nil.
// An error is the machine's fault.
func (s *Steps) Advance(ctx context.Context, in BuildInput, recorded *board.Merged, journal AdvanceJournal) (board.Merged, error) {
	from := in.Candidate.Tip
	if recorded == nil {
		merged, err := in.merged(ctx)
		if err != nil || merged.Tip == from {
			return merged, err
		}
		recorded = &merged
	}
	if recorded.Rewritten {
		if err := in.Site.Repo().SetRef(ctx, git.EarlierRef(in.Site.UUID, from), from); err != nil {
			return board.Merged{}, err
		}
	}
	if err := journal.Save(*recorded); err != nil {
		return board.Merged{}, journalError{err}
	}
	failpoint.Hit("run.move-recorded")
	err := journal.MoveBranch(ctx, from, recorded.Tip)
	if problem.Is(err, board.BranchMoved) || problem.Is(err, board.BranchCheckedOut) {
		return board.Merged{Tip: from, Halt: board.HaltOf(err)}, nil
	}
	failpoint.Hit("run.moved")
	return *recorded, err
}

// merged takes none of a verified candidate's tasks unless they give the very files that have passed.
func (in BuildInput) merged(ctx context.Context) (board.Merged, error) {
	c := in.Candidate
	if c.Rewrite != nil {
		return in.rewrite(ctx)
	}
	commits, conflicts, err := in.build(ctx)
	m := board.Merged{Tip: c.Tip, TipVerified: c.Tree != "", Passed: commits, SentBack: conflicts}
	if len(commits) > 0 {
		m.Tip = commits[len(commits)-1].Commit
	}
	if err != nil || c.Tree == "" || m.Tip == c.Commit {
		return m, err
	}
	if tree, err := in.Site.Repo().TreeOf(ctx, m.Tip); err != nil || tree != c.Tree || len(conflicts) > 0 {
		return board.Merged{Tip: c.Tip}, err
	}
	return m, nil
}
