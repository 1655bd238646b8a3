package land

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"oarlock/internal/commitmsg"
	"oarlock/internal/failpoint"
	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

// candidate is the work as it would land on one commit.
type candidate struct {
	Source string `json:"source"`
	// Picked lists the commits that it takes, if it leaves out other tasks of the run.
	Picked  []string `json:"picked,omitzero"`
	Squash  bool     `json:"squash,omitzero"`
	Message string   `json:"message,omitzero"`
	Onto    string   `json:"onto"`
	Signed  bool     `json:"signed,omitzero"`
	Over    string   `json:"over,omitzero"` // the tip of a remote's branch that it must keep

	Commit   string `json:"commit"`
	Files    string `json:"files,omitzero"` // as in common
	Commits  int    `json:"commits"`
	Replayed bool   `json:"replayed,omitzero"`
	PassedBy string `json:"passedBy,omitzero"` // the verify command that has passed on it
}

// candidateOn gives the work on top of onto, or nil if onto has it all. An earlier landing's candidate is used
// again, so that a second call neither verifies nor pushes the same thing twice.
func (l *landing) candidateOn(onto string) (*candidate, error) {
	signs, err := l.signs()
	if err != nil {
		return nil, err
	}
	c := &candidate{Onto: onto, Signed: signs, Squash: l.Squash || l.Message != "", Message: l.Message, Over: l.branch.over()}
	c.Source, c.Picked = l.source()
	last := l.journal.Candidate
	if l.isOfThisWork(last) && last.Onto == onto && last.Signed == signs && last.Squash == c.Squash && last.Message == c.Message &&
		(last.Over == c.Over || last.Commit == l.branch.tip) {
		if kept, err := l.repo.Commit(l.ctx, last.Commit); kept != "" || err != nil {
			return last, err
		}
	}
	if err := l.abandonVerify(); err != nil {
		return nil, err
	}
	if err := l.build(c); err != nil || c.Commit == onto {
		return nil, err
	}
	if last != nil && last.Commit == c.Commit {
		c.PassedBy = last.PassedBy
	}
	l.journal.Candidate = c
	if err := l.save(); err != nil {
		return nil, err
	}
	failpoint.Hit("land.built")
	return c, nil
}

func (l *landing) isOfThisWork(c *candidate) bool {
	last, picked := l.source()
	return c != nil && c.Source == last && slices.Equal(c.Picked, picked)
}

func (l *landing) build(c *candidate) error {
	if err := l.fitToBranch(c, l.buildOwn(c)); err != nil {
		return err
	}
	commits, err := l.repo.Log(l.ctx, c.Commit, c.Onto)
	if c.Commits = len(commits); err != nil || !c.Signed || c.Commit == l.branch.tip {
		return err
	}
	if c.Over != "" {
		commits, err = l.repo.Log(l.ctx, c.Commit, c.Onto, c.Over)
	}
	if err == nil && len(commits) > 0 {
		c.Commit, err = l.sign(commits)
	}
	return err
}

// buildOwn puts the work alone on the candidate's base.
func (l *landing) buildOwn(c *candidate) (err error) {
	if c.Commit, err = l.onTop(c); err != nil {
		return err
	}
	if c.Commit, err = l.withoutHidden(c); err != nil {
		return err
	}
	commits, err := l.repo.Log(l.ctx, c.Commit, c.Onto)
	if err == nil && (c.Squash && len(commits) > 1 || c.Message != "" && len(commits) > 0) {
		one := asOne(commits, c.Commit+"^{tree}", c.Onto)
		one.Message = commitmsg.Join(c.Message, messagesOf(commits))
		c.Commit, err = l.repo.Write(l.ctx, one)
	}
	return err
}

func messagesOf(commits []git.Commit) (messages []string) {
	for _, c := range commits {
		messages = append(messages, c.Message)
	}
	return messages
}

// onTop gives the commit that has the candidate's work on top of its base: the work's own if it can, and else a replay.
func (l *landing) onTop(c *candidate) (string, error) {
	commits, err := l.repo.Log(l.ctx, l.work.To, c.Onto, l.work.Start)
	last := slices.IndexFunc(commits, func(commit git.Commit) bool { return commit.ID == c.Source })
	if err != nil || last < 0 {
		return c.Onto, err
	}
	reworded, err := l.reword(commits)
	if err != nil {
		return "", err
	}
	var picked map[string]bool
	if l.work.Run != nil {
		ids := make([]string, len(commits))
		for i, commit := range commits {
			ids[i] = commit.ID
		}
		if picked, err = l.work.Picked(l.ctx, l.store, c.Onto, ids); err != nil {
			return "", err
		}
	}
	there := func(commit git.Commit) bool { return picked[commit.ID] }
	wanted := func(commit git.Commit) bool { return c.Picked == nil || slices.Contains(c.Picked, commit.ID) }
	leftOut := func(commit git.Commit) bool { return there(commit) || !wanted(commit) }

	// Without the start, the base has dropped commits that a fast-forward would bring back.
	behind, err := l.repo.Contains(l.ctx, c.Source, c.Onto)
	if behind {
		behind, err = l.repo.Contains(l.ctx, c.Onto, l.work.Start)
	}
	c.Replayed = !behind || slices.ContainsFunc(commits[:last+1], leftOut)
	switch {
	case err != nil:
		return "", err
	case !c.Replayed && len(reworded) > 0:
		return l.rewrite(commits, reworded)
	case !c.Replayed:
		return c.Source, nil
	}
	from, commits, err := l.skipLanded(commits, c.Onto)
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(commits, leftOut) {
		return l.replayPart(from, commits, c.Onto, there, wanted)
	}
	return l.replay(from, commits, c.Onto)
}

// skipLanded leaves out the start of the work, if onto has that already in other commits: an earlier partial landing, or an earlier
// run of the chain, perhaps through a squash merge. The rest is a change to from.
func (l *landing) skipLanded(commits []git.Commit, onto string) (from string, rest []git.Commit, err error) {
	// Each commit is compared from the last that is there. From the start, one that only takes something back would seem to be there too.
	from, rest = l.forkOf(l.work.Start, l.work.To, onto), commits
	for i, c := range commits {
		copies, err := store.Get(l.store, func(tx *store.Tx) ([]string, error) { return work.Copies(tx, c.ID) })
		if err != nil {
			return "", nil, err
		}
		if len(copies) == 0 && c.ID != l.work.To {
			continue
		}
		if there, err := l.has(onto, from, c.ID, copies); err != nil {
			return "", nil, err
		} else if there {
			from, rest = c.ID, commits[i+1:]
		}
	}
	return from, rest, nil
}

// has reports whether onto has one of a commit's copies, or all that has changed between from and that commit.
func (l *landing) has(onto, from, commit string, copies []string) (bool, error) {
	for _, id := range copies {
		// The error for a copy that git has pruned means no.
		if found, _ := l.repo.Contains(l.ctx, onto, id); found {
			return true, nil
		}
	}
	return l.repo.Has(l.ctx, onto, from, commit)
}

// withoutHidden joins a candidate's commits into one if any of them has a file that the whole change does not show.
// The person has read the diff, and history would publish the rest, such as a secret that was committed and then removed.
func (l *landing) withoutHidden(c *candidate) (string, error) {
	if l.work.Judged == l.work.To || c.Commit == c.Onto {
		return c.Commit, nil
	}
	// What a remote has is no longer anyone's to hide, and a merge of it must stay one.
	commits, err := l.repo.Log(l.ctx, c.Commit, c.Onto, "--remotes")
	if err != nil || len(commits) < 2 {
		return c.Commit, err
	}
	written, err := l.repo.ChangesOf(l.ctx, commits)
	if err != nil {
		return "", err
	}
	changes, err := l.repo.Changes(l.ctx, c.Onto, c.Commit)
	if err != nil || len(changes) == 0 {
		return c.Onto, err
	}
	shown := make(map[string]bool)
	for _, change := range changes {
		shown[change.Path] = !change.Deleted()
	}
	hidden := git.Paths(slices.DeleteFunc(written, func(change git.Change) bool { return change.Deleted() || shown[change.Path] }))
	if len(hidden) == 0 {
		return c.Commit, nil
	}
	l.warn("its commits land as one, since they hold versions of files that its diff does not show: %s",
		text.Some(slices.Compact(slices.Sorted(slices.Values(hidden))), maxNamed))
	return l.repo.Write(l.ctx, asOne(commits, c.Commit+"^{tree}", c.Onto))
}

func (r *Result) setCandidate(c *candidate) {
	r.Commit, r.Commits, r.Replayed, r.Signed, r.Verified = c.Commit, c.Commits, c.Replayed, c.Signed, c.PassedBy != ""
}

func (l *landing) signs() (bool, error) {
	value, err := l.repo.UserCommand(l.ctx, "config", "--type=bool", "--default=false", "commit.gpgSign").Text()
	return value == "true", err
}

// sign copies commits with the same trees, authors and messages, and returns the last copy.
func (l *landing) sign(commits []git.Commit) (last string, err error) {
	l.progress("signing %s", text.Count(len(commits), "commit"))
	copies := make(map[string]string, len(commits))
	for _, c := range commits {
		for i, parent := range c.Parents {
			c.Parents[i] = cmp.Or(copies[parent], parent)
		}
		last, err = l.repo.WriteSigned(l.ctx, c)
		if failure, ok := errors.AsType[*git.Error](err); ok {
			return "", problem.New(SignFailed, "commit.gpgSign is set, and git could not sign:\n%s", quoted(failure.Stderr)).
				WithHint("nothing has landed and nothing is lost; unlock or fix the key, and run the same command again")
		} else if err != nil {
			return "", err
		}
		copies[c.ID] = last
	}
	return last, nil
}

// quoted is the end of another program's output, set in from the message around it.
func quoted(output string) string {
	const lines, size = 20, 8 << 10
	output = cmp.Or(strings.TrimSpace(output), "(no output)")
	return "  " + strings.ReplaceAll(text.HeadTail(text.LastLines(output, lines), size), "\n", "\n  ")
}
