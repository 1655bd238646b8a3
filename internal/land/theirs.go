package land

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"oarlock/internal/commitmsg"
	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run/board"
	"oarlock/internal/secret"
	"oarlock/internal/text"
	"oarlock/internal/worktree"
)

// A pushed branch is made anew by each landing until someone else commits to it. From then on it is only added to: the work is
// still built on the base, and what has changed of it since the branch last had it all becomes a commit on top.

// remoteBranch is the branch to push to, as it is now. It is zero if there is none.
type remoteBranch struct {
	tip    string
	shared bool   // it has commits of someone else's
	own    string // the last of its commits that a landing pushed
	common common // zero if it has none of this work
}

// common is how the work stood at a commit of the remote's branch.
type common struct {
	// Files is a commit with the work alone. All that the branch has beyond it is the base's or someone else's.
	Files string `json:"files"`
	// Source and Picked are those of the candidate.
	Source string   `json:"source,omitzero"`
	Picked []string `json:"picked,omitzero"`
}

// taken is a change of someone else's that has become a part of some tasks, and must outlive a drop of them.
type taken struct {
	Tasks  []string        `json:"tasks"`
	Change worktree.Change `json:"change"`
}

func (j *journal) commonAt(commit string) (common, bool) {
	if c, ok := j.Common[commit]; ok {
		return c, true
	}
	return common{Files: commit}, slices.Contains(j.Pushed, commit)
}

func (j *journal) noteCommon(commit string, c common) {
	if j.Common == nil {
		j.Common = make(map[string]common)
	}
	j.Common[commit] = c
}

// keep holds a commit that no branch has, for as long as the work is kept.
func (l *landing) keep(commit string) error {
	return l.repo.SetRef(l.ctx, l.site.Refs()+"pushed/"+commit, commit)
}

func (l *landing) readBranch(onto string) (b remoteBranch, err error) {
	if b.tip, err = l.remoteTip(); b.tip == "" || err != nil {
		return b, err
	}
	if here, _ := l.repo.Commit(l.ctx, b.tip); here == "" {
		ref := l.site.Refs() + "theirs"
		if b.tip, err = l.repo.Fetch(l.ctx, l.pushAddress(), string(l.result.Branch), ref); errors.Is(err, git.ErrNoBranch) {
			return remoteBranch{}, nil
		} else if err != nil {
			return b, l.unreachable(err)
		}
	}
	before := l.journal.Branch == string(l.result.Branch)
	// A cluster leaves the branch at the run's own tip, and the person may have pushed the work first.
	onCluster := l.work.Run != nil && l.work.Run.Cluster != nil
	ours := slices.Contains(l.journal.Pushed, b.tip) || b.tip == l.work.To && l.part == nil && (!before || onCluster)
	listed, err := l.repo.Run(l.ctx, "rev-list", "--topo-order", b.tip, "--not", onto, "--")
	b.shared = listed != "" && (!ours || before && l.journal.Shared)
	if err != nil || !before {
		return b, err
	}
	if _, known := l.journal.commonAt(b.tip); !known && l.part == nil {
		if pulled, _ := l.repo.Contains(l.ctx, l.work.To, b.tip); pulled { // by hand
			b.common.Files = b.tip
		}
	}
	for commit := range strings.FieldsSeq(listed) {
		if c, known := l.journal.commonAt(commit); known && b.common.Files == "" {
			b.common = c
		}
		if slices.Contains(l.journal.Pushed, commit) {
			b.own = commit
			return b, nil
		}
	}
	if b.common.Files == "" && len(l.journal.Pushed) > 0 { // someone may have rebased it
		last := l.journal.Pushed[len(l.journal.Pushed)-1]
		foot, _ := l.repo.MergeBase(l.ctx, last, onto) // git may have pruned it
		if has, _ := l.repo.Has(l.ctx, b.tip, foot, last); has {
			b.common, _ = l.journal.commonAt(last)
		}
	}
	return b, nil
}

// over is the commit that a candidate must keep, or "".
func (b remoteBranch) over() string {
	if b.shared {
		return b.tip
	}
	return ""
}

// isAllPushed reports that the work is as it was when the branch last got it.
func (l *landing) isAllPushed() bool {
	last, picked := l.source()
	return l.branch.common.Source == last && slices.Equal(l.branch.common.Picked, picked)
}

// fitToBranch takes a candidate that has the work alone, or the failure to make one, and keeps what the remote's branch must keep.
func (l *landing) fitToBranch(c *candidate, failure error) error {
	b := l.branch
	c.Files = c.Commit
	switch {
	case problem.Is(failure, Conflict) && b.shared && l.isAllPushed(): // someone may have resolved it on the branch
	case failure != nil, c.Commit == c.Onto, !b.shared && (!l.OnlyChanges || b.own == ""):
		return failure
	}
	updated, err := l.repo.Merge(l.ctx, b.tip, c.Onto)
	if kept, _ := l.repo.Contains(l.ctx, c.Commit, b.tip); failure == nil && kept && !l.OnlyChanges {
		return nil
	} else if b.common.Files == "" && !kept {
		return l.notOurs()
	} else if err != nil || failure != nil && !updated.Clean {
		return cmp.Or(failure, err)
	}
	files := updated.Tree
	if failure != nil {
		c.Files = b.common.Files
	} else if files, err = l.joined(c); err != nil {
		return err
	}
	switch kept, _ := l.repo.Contains(l.ctx, c.Commit, b.tip); {
	case l.OnlyChanges && updated.Clean && files == updated.Tree:
		c.Commit, c.Files, c.Replayed = b.tip, cmp.Or(b.common.Files, b.tip), true
		c.Onto, err = l.repo.MergeBase(l.ctx, b.tip, c.Onto)
		return err
	case !b.shared, kept:
		return nil
	}
	c.Replayed = true
	return l.addToBranch(c, updated, files)
}

// notOurs refuses a branch that has nothing in common with the work, by which to tell its changes from others'.
func (l *landing) notOurs() error {
	how := "--push"
	if l.PR || l.AsBefore {
		how = "--pr"
	}
	return problem.New(RemoteMoved, "%s/%s is at %.12s, with commits that oarlock did not push, and with this work rewritten or missing", l.result.Remote, l.result.Branch, l.branch.tip).
		WithHint("they are left as they are; continue with that branch by hand, or push to a new one with: oarlock land %s %s --branch NAME", l.work.Name, how)
}

// joined gives the files of the work together with what others have done on the branch.
func (l *landing) joined(c *candidate) (tree string, err error) {
	b := l.branch
	if kept, _ := l.repo.Contains(l.ctx, c.Commit, b.tip); kept || !b.shared {
		return l.repo.TreeOf(l.ctx, c.Commit)
	}
	if c.Files, err = l.withDroppedTheirs(c.Files); err != nil {
		return "", err
	}
	// With these parents git takes for common both the work as it was and what the branch has of the base.
	ours, err := l.repo.WriteOwn(l.ctx, c.Files+"^{tree}", "ours", b.common.Files, c.Onto)
	theirs, failure := l.repo.WriteOwn(l.ctx, b.tip+"^{tree}", "theirs", slices.Compact([]string{b.common.Files, b.tip})...)
	if err := cmp.Or(err, failure); err != nil {
		return "", err
	}
	merged, err := l.repo.Merge(l.ctx, ours, theirs)
	if err == nil && !merged.Clean {
		err = problem.New(Conflict, "%s conflicts with what others have pushed to %s/%s, in %s", l.work.Name, l.result.Remote, l.result.Branch,
			text.Some(merged.Conflicts, maxNamed)).WithHint("%s", l.sendBack())
	}
	return merged.Tree, err
}

// withDroppedTheirs puts back what a dropped task had taken in.
func (l *landing) withDroppedTheirs(files string) (string, error) {
	for _, t := range l.journal.Taken {
		i := slices.IndexFunc(l.work.Run.Tasks, func(task board.Task) bool { return task.Status == plan.Dropped && slices.Contains(t.Tasks, task.ID) })
		if i < 0 {
			continue
		}
		merged, err := l.repo.Apply(l.ctx, t.Change.From, t.Change.To, files)
		if err != nil {
			return "", err
		}
		if task := l.work.Run.Name + "/" + l.work.Run.Tasks[i].ID; !merged.Clean {
			return "", problem.New(RemoteMoved, "others' commits on %s/%s build on the dropped task %s, in %s", l.result.Remote, l.result.Branch, task, text.Some(merged.Conflicts, maxNamed)).
				WithHint("they are left as they are; bring it back with: oarlock drop %s --undo, or push to a new branch with --branch NAME", task)
		}
		if files, err = l.repo.WriteOwn(l.ctx, merged.Tree, "theirs", files); err != nil {
			return "", err
		}
	}
	return files, nil
}

// addToBranch makes the commits that take the branch to those files: a merge of the base if it lacks that, and one for the rest.
func (l *landing) addToBranch(c *candidate, updated git.Merge, files string) error {
	tip := l.branch.tip
	own, err := l.repo.Log(l.ctx, l.work.To, l.work.Start, c.Onto)
	if err != nil || len(own) == 0 {
		return cmp.Or(err, errors.New("the work has no commit of its own"))
	}
	last := own[len(own)-1]
	commit := git.Commit{Author: last.Author, Committer: cmp.Or(l.site.Committer, last.Author)}
	message, err := l.newsOf(c)
	if err != nil {
		return err
	}
	c.Commit = tip
	if has, err := l.repo.Contains(l.ctx, tip, c.Onto); err != nil {
		return err
	} else if !has {
		if !updated.Clean {
			updated.Tree = files
		}
		commit.Tree, commit.Parents, commit.Message = updated.Tree, []string{tip, c.Onto}, "Merge "+l.result.Base+" into "+string(l.result.Branch)
		if !updated.Clean {
			commit.Message += "\n\n" + message
		}
		if c.Commit, err = l.repo.Write(l.ctx, commit); err != nil {
			return err
		}
	}
	if files != updated.Tree {
		commit.Tree, commit.Parents, commit.Message = files, []string{c.Commit}, message
		c.Commit, err = l.repo.Write(l.ctx, commit)
	}
	return err
}

// newsOf is the message for what the work has gained since the last push.
func (l *landing) newsOf(c *candidate) (string, error) {
	there, err := l.repo.Log(l.ctx, l.branch.tip, c.Onto)
	if err != nil {
		return "", err
	}
	var news []git.Commit
	if c.Commit != "" {
		if news, err = l.repo.Log(l.ctx, c.Commit, c.Onto); err != nil {
			return "", err
		}
	}
	said := git.Messages(there)
	news = slices.DeleteFunc(news, func(commit git.Commit) bool {
		subject, _ := commitmsg.Split(commit.Message)
		return strings.Contains(said, subject)
	})
	if len(news) > 0 {
		return git.Messages(news), nil
	}
	var message string
	if j := l.work.Job; j != nil {
		secrets, err := secret.Load(l.store)
		if err != nil {
			return "", err
		}
		message = commitmsg.Tidy(secrets.Masking()(j.Last().Message))
	}
	return cmp.Or(message, "Revise "+l.work.Name), nil
}
