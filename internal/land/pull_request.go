package land

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"oarlock/internal/failpoint"
	"oarlock/internal/forge"
	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

// chooseForge settles where the pull request goes, once the remote for the push is known. gh repo set-default is how people who
// have cloned their fork name the original, so it goes before the base's upstream, and only --remote goes before it.
func (l *landing) chooseForge(remotes []string) {
	if l.PR && l.Remote == "" && l.journal.Remote == "" {
		l.upstream = cmp.Or(forge.DefaultRemote(l.ctx, l.repo, remotes), l.upstream)
	}
	l.github = forge.OfRemote(l.ctx, l.repo, l.upstream, remotes)
}

// CheckForge is for before a run that is to become a pull request, so that a missing remote or login is found before any work.
// It gives the address of the pull request of the last run of that name, with any number after it, if that is still open.
func CheckForge(ctx context.Context, st *store.Store, repo git.Checkout, name, base string) (open string, err error) {
	remotes, err := repo.Remotes(ctx)
	if err != nil {
		return "", err
	}
	if len(remotes) == 0 {
		return "", problem.New(problem.InvalidInput, "the repository has no remote to push to").WithHint("add one with: git remote add origin URL, or leave out --pr")
	}
	upstream, _, _ := strings.Cut(base, "/")
	if !slices.Contains(remotes, upstream) {
		upstream = repo.Upstream(ctx, base, remotes)
	}
	last := work.Landing{Branch: store.Text(git.BranchPrefix + name)}
	earlier, err := store.Get(st, func(tx *store.Tx) (*work.Landing, error) {
		return store.One(tx, func(l *work.Landing) []any { return []any{&l.Branch, &l.URL} },
			`SELECT l.branch, l.url FROM runs r JOIN landings l ON l.owner = r.uuid
			WHERE r.repo = ?1 AND (r.name = ?2 OR rtrim(r.name, '0123456789') = ?2 || '-') AND l.how = ?3 ORDER BY r.start_time DESC LIMIT 1`,
			repo.Repo, name, work.PullRequest)
	})
	if err != nil {
		return "", err
	}
	last = *cmp.Or(earlier, &last)
	upstream = cmp.Or(forge.DefaultRemote(ctx, repo, remotes), upstream)
	all, err := forge.OfRemote(ctx, repo, upstream, remotes).PullRequests(ctx, string(last.Branch))
	if slices.ContainsFunc(all, func(pr forge.PullRequest) bool { return pr.URL == string(last.URL) && pr.State == forge.Open }) {
		return string(last.URL), err
	}
	return "", err
}

// findPullRequest gives the branch's open pull request, or else its latest, or else one that has no address yet.
func (l *landing) findPullRequest() (*forge.PullRequest, error) {
	owner := forge.ForkOwner(l.ctx, l.repo, string(l.result.Remote), l.upstream)
	found := forge.PullRequest{Head: string(l.result.Branch), Fork: owner != "", Owner: forge.Author{Login: owner}}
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
