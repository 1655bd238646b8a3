package land

import (
	"path"
	"strings"

	"oarlock/internal/failpoint"
	"oarlock/internal/forge"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

// findPullRequest gives the branch's open pull request, or else its latest, or else one that has no address yet.
func (l *landing) findPullRequest() (*forge.PullRequest, error) {
	found := forge.PullRequest{Head: string(l.result.Branch), Fork: string(l.result.Remote) != l.upstream}
	if found.Fork {
		// Both host:OWNER/REPO and https://host/OWNER/REPO.
		address := strings.ReplaceAll(l.setting("remote."+string(l.result.Remote)+".url"), ":", "/")
		found.Owner.Login = path.Base(path.Dir(strings.TrimRight(address, "/")))
	}
	all, err := l.github.PullRequests(l.ctx, found.Head)
	if problem.Is(err, forge.Missing) || problem.Is(err, forge.Refused) {
		p := problem.Of(err)
		return nil, p.WithHint("%s", strings.TrimPrefix(p.Hint+"; or only push, with --push in place of --pr", "; or "))
	}
	for _, pr := range all {
		ours := pr.Fork == found.Fork && (!pr.Fork || strings.EqualFold(pr.Owner.Login, found.Owner.Login))
		if ours && (found.URL == "" || pr.State == forge.Open && found.State != forge.Open) {
			found = pr
		}
	}
	if found.State == forge.Open && found.Base != "" && found.Base != l.result.Base {
		return nil, problem.New(problem.InvalidInput, "the pull request %s goes into %s, not %s", found.URL, found.Base, l.result.Base).
			WithHint("update it by adding %s, or open another with --branch NAME", text.Shell("--onto", found.Base))
	}
	return &found, err
}

// publish opens the pull request of a pushed candidate, or brings the body of the open one up to date.
func (l *landing) publish(pr *forge.PullRequest, c *candidate) error {
	title, body, err := l.describe(c)
	switch {
	case err != nil:
	case pr.State != forge.Open:
		pr.Title, pr.Body, pr.Base, pr.Draft = title, body, l.result.Base, l.Draft
		pr.URL, err = l.github.Create(l.ctx, *pr)
		l.result.Opened = true
	case l.Title != "":
		err = l.github.Edit(l.ctx, pr.URL, title, withSection(pr.Body, body))
	case withSection(pr.Body, body) != pr.Body:
		err = l.github.Edit(l.ctx, pr.URL, "", withSection(pr.Body, body))
	}
	if err != nil {
		p := problem.Of(err)
		return p.WithHint("%s", strings.TrimPrefix(p.Hint+"; the branch is pushed, and the same command continues from there", "; "))
	}
	failpoint.Hit("land.published")
	l.result.URL = store.Text(pr.URL)
	return l.record(work.PullRequest)
}
