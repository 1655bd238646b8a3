package step

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/run/board"
)

// rewrite makes the branch again without some commits, and with others on top. The same input gives the same commits.
// After a conflict the outcome has only that.
func (in BuildInput) rewrite(ctx context.Context) (board.Merged, error) {
	site, c := in.Site, in.Candidate
	unchanged := board.Merged{Tip: c.Tip}
	top, commits, err := in.toReplay(ctx)
	if err != nil {
		return unchanged, err
	}
	m := board.Merged{TipVerified: c.Tree != "", Rewritten: true, Copies: map[string]string{}}
	for _, commit := range commits {
		applied, err := site.apply(ctx, commit.Parents[0], commit.ID, top)
		if err != nil {
			return unchanged, err
		}
		if !applied.Clean {
			task := taskOf(commit)
			unchanged.SentBack = []board.Conflict{{Task: task, Failure: conflictFailure("task "+task+"'s work", applied)}}
			return unchanged, nil
		}
		commit.Tree, commit.Parents, commit.Committer, commit.CommitDate = applied.Tree, []string{top}, site.Committer, commit.AuthorDate
		if top, err = site.Repo().Write(ctx, commit); err != nil {
			return unchanged, err
		}
		m.Copies[commit.ID] = top
	}
	m.Tip = top
	if tree, err := site.Repo().TreeOf(ctx, top); err != nil || c.Tree != "" && tree != c.Tree {
		return unchanged, err
	}
	return m, nil
}

// toReplay gives the last commit that stays as it is, and those that go on top of it.
func (in BuildInput) toReplay(ctx context.Context) (onto string, commits []git.Commit, err error) {
	repo, r, onto := in.Site.Repo(), in.Candidate.Rewrite, in.Candidate.Tip
	if len(r.Without) > 0 {
		first, err := repo.Run(ctx, append([]string{"merge-base", "--octopus"}, r.Without...)...)
		if err != nil {
			return "", nil, err
		}
		if commits, err = repo.Log(ctx, onto, first+"^"); err != nil {
			return "", nil, err
		}
		all := len(commits)
		commits = slices.DeleteFunc(commits, func(c git.Commit) bool { return slices.Contains(r.Without, c.ID) })
		if all-len(commits) != len(r.Without) {
			return "", nil, fmt.Errorf("the branch %s lacks a commit that is to be dropped", in.Site.Branch())
		}
		if onto, err = repo.Commit(ctx, first+"^"); err != nil {
			return "", nil, err
		}
	}
	if len(r.With) == 0 {
		return onto, commits, nil
	}
	// In the order that they once had on the branch.
	listed, err := repo.Run(ctx, slices.Concat([]string{"rev-list", "--date-order", "--reverse"}, r.With, []string{"--not", onto, "--"})...)
	for id := range strings.FieldsSeq(listed) {
		if slices.Contains(r.With, id) {
			one, err := repo.Log(ctx, id, id+"^")
			if err != nil {
				return "", nil, err
			}
			commits = append(commits, one...)
		}
	}
	return onto, commits, err
}

// taskOf reads the trailer, which follows anything that an agent has written.
func taskOf(c git.Commit) string {
	const trailer = "\nOarlock-Task: "
	task, _, _ := strings.Cut(c.Message[max(0, strings.LastIndex(c.Message, trailer)):], "\nOarlock-Run")
	task, _, _ = strings.Cut(strings.TrimPrefix(task, trailer), "\n")
	return task
}

func (in BuildInput) buildRewrite(ctx context.Context) (built board.Built, err error) {
	in.Candidate.Tree = ""
	m, err := in.rewrite(ctx)
	if err != nil {
		return built, err
	}
	built = board.Built{Candidate: in.Candidate, Conflicts: m.SentBack}
	built.Commit = m.Tip
	built.Tree, err = in.Site.Repo().TreeOf(ctx, m.Tip)
	return built, err
}
