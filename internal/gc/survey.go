package gc

import (
	"maps"
	"slices"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/run"
	"oarlock/internal/work"
)

// survey is what git has said of some work in one repository, by uuid.
type survey struct {
	standings map[string]work.Standing
	// apart describes, by commit, what is not on the work's branch nor on any of the person's.
	apart map[string]map[string]string
}

// survey asks git about the owner's work. Unlanded work piles up over months, and each collection has to see that it is still so.
// A glance therefore asks once for the whole repository. That may be out of date, so it only ever decides that work stays.
func (w *owner) survey(made *work.Work) (_ *survey, err error) {
	if !w.glancing {
		return w.surveyAll(w.Repo, w.UUID, []*work.Work{made})
	}
	if w.surveys[w.Repo] != nil {
		return w.surveys[w.Repo], nil
	}
	var all []*work.Work
	for _, j := range w.alone {
		if j.Repo == w.Repo && j.Worktree != nil {
			all = append(all, work.OfJob(j))
		}
	}
	runs, err := run.List(w.store, run.Filter{Repo: &w.Repo})
	if err != nil {
		return nil, err
	}
	for i := range runs {
		all = append(all, work.OfRun(&runs[i]))
	}
	w.surveys[w.Repo], err = w.surveyAll(w.Repo, "*", all)
	return w.surveys[w.Repo], err
}

// surveyAll is for works whose uuids match owners.
func (c *collector) surveyAll(repo, owners string, works []*work.Work) (*survey, error) {
	standings, err := work.Survey(c.ctx, c.store, works)
	if err != nil {
		return nil, err
	}
	refs, err := git.Bare(repo).Refs(c.ctx, git.LeftRef(owners, "*"), git.CollectedRef(owners, "*"), git.UnfinishedRef(owners, "*"))
	if err != nil {
		return nil, err
	}
	byOwner := make(map[string][]git.Ref)
	for _, ref := range refs {
		owner, _, _ := strings.Cut(strings.TrimPrefix(ref.Name, git.OwnRefs), "/")
		byOwner[owner] = append(byOwner[owner], ref)
	}
	s := &survey{standings: map[string]work.Standing{}, apart: map[string]map[string]string{}}
	var commits []string
	for i, w := range works {
		if standings[i].Unknown != nil {
			return nil, standings[i].Unknown
		}
		s.standings[w.UUID], s.apart[w.UUID] = standings[i], c.apart(w, standings[i], byOwner[w.UUID])
		commits = slices.AppendSeq(commits, maps.Keys(s.apart[w.UUID]))
	}
	if len(commits) == 0 {
		return s, nil
	}
	lacking, err := c.notOnBranches(git.Bare(repo), commits)
	for _, apart := range s.apart {
		maps.DeleteFunc(apart, func(commit, _ string) bool { return !lacking[commit] })
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// notOnBranches says which commits no branch of the person's own has.
func (c *collector) notOnBranches(repo git.Checkout, commits []string) (map[string]bool, error) {
	branches, err := repo.Refs(c.ctx, git.BranchRef(""))
	if err != nil {
		return nil, err
	}
	var tips []string
	for _, b := range branches {
		if !strings.HasPrefix(b.Name, git.BranchRef(git.BranchPrefix)) {
			tips = append(tips, b.Commit)
		}
	}
	return repo.Lacking(c.ctx, tips, commits)
}

// glance calls look with a job or a run as it is on record, under no lock. look must change nothing.
func (c *collector) glance(item Item, look func(*owner)) {
	looking := *c
	looking.dry = true
	_ = looking.whileLocked(item, func(w *owner) error { // what cannot be read is left to whoever takes the lock
		w.glancing = true
		look(w)
		return nil
	})
}

// stillUnlanded is for a job or a run of which only the record and the refs are left.
func (c *collector) stillUnlanded(item Item) (left []Left) {
	c.glance(item, func(w *owner) { left, _ = w.unlanded(false) })
	return left
}
