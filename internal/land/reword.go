package land

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"oarlock/internal/commitmsg"
	"oarlock/internal/git"
	"oarlock/internal/secret"
)

// reword masks and defuses, in place, the messages of the commits that a job's agent has made itself. It says which have changed.
// Those from before or after the job are the person's, and what a remote has is said already.
func (l *landing) reword(commits []git.Commit) (changed map[string]bool, err error) {
	j := l.work.Job
	if j == nil || j.Spec.Agent == nil || j.Spec.Agent.Interactive {
		return nil, nil
	}
	secrets, err := secret.Load(l.store)
	if err != nil {
		return nil, err
	}
	unpublished, err := l.repo.Run(l.ctx, "rev-list", l.work.To, "--not", l.work.Start, "--remotes", "--")
	changed, mask := make(map[string]bool), secrets.Masking()
	for i, c := range commits {
		seconds, _, _ := strings.Cut(c.AuthorDate, " ")
		made, _ := strconv.ParseInt(seconds, 10, 64)
		if made < j.StartTime.Unix() || made > j.EndTime.Unix() || !strings.Contains(unpublished, c.ID) {
			continue
		}
		if message := commitmsg.Reworded(mask(c.Message), j.Trailer()); message != c.Message {
			commits[i].Message, changed[c.ID] = message, true
			subject, _ := commitmsg.Split(message)
			l.progress("rewording commit %.12s, so that it mentions nobody, closes no issue and holds no secret: %s", c.ID, subject)
		}
	}
	return changed, err
}

// rewrite writes the changed commits and those on top of them anew, and returns the last.
func (l *landing) rewrite(commits []git.Commit, changed map[string]bool) (last string, err error) {
	copies := make(map[string]string)
	for _, c := range commits {
		last = c.ID
		if !changed[c.ID] && !slices.ContainsFunc(c.Parents, func(parent string) bool { return copies[parent] != "" }) {
			continue
		}
		for i, parent := range c.Parents {
			c.Parents[i] = cmp.Or(copies[parent], parent)
		}
		if last, err = l.repo.Write(l.ctx, c); err != nil {
			return "", err
		}
		copies[c.ID] = last
	}
	return last, nil
}
