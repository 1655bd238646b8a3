package doctor

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"oarlock/internal/git"
)

// seal is a commit that a record promises is safe.
type seal struct{ commit, owner, what string }

func (r records) seals() map[string][]seal {
	byRepo := map[string][]seal{}
	add := func(repo, commit, owner, what string) {
		if commit != "" {
			byRepo[repo] = append(byRepo[repo], seal{commit, owner, what})
		}
	}
	for _, j := range r.jobs {
		if j.Worktree != nil {
			add(j.Repo, j.Worktree.Seal, j.UUID, "job "+j.Name)
		}
	}
	for _, one := range r.runs {
		if one.Cluster != nil {
			continue // its seals are on its remote
		}
		repo := one.Site.Checkout.Repo
		if one.Tip != one.BaseCommit {
			add(repo, one.Tip, one.UUID, "run "+one.Name)
		}
		for _, t := range one.Tasks {
			add(repo, string(t.Commit), one.UUID, "task "+one.Name+"/"+t.ID)
		}
	}
	return byRepo
}

func (r records) checkSeals(ctx context.Context) (findings []Finding, err error) {
	byRepo := r.seals()
	for _, repo := range slices.Sorted(maps.Keys(byRepo)) {
		if !exists(repo) {
			findings = append(findings, Seals.finds(Warning, "the repository %s is gone, and with it the work of %s", git.Folder(repo), byRepo[repo][0].what).
				fix("move it back, or forget its jobs and runs with: oarlock gc --discard NAME"))
			continue
		}
		found, err := checkSealsIn(ctx, git.Bare(repo), byRepo[repo])
		if err != nil {
			found = []Finding{Seals.failed(err)}
		}
		findings = append(findings, found...)
	}
	return findings, nil
}

func checkSealsIn(ctx context.Context, repo git.Checkout, seals []seal) (findings []Finding, err error) {
	var commits []string
	for _, s := range seals {
		commits = append(commits, s.commit)
	}
	ask := func(args ...string) (map[string]bool, error) {
		out, err := repo.Command(ctx, args...).Given(commits, "\n").Text()
		lines := map[string]bool{}
		for line := range strings.SplitSeq(out, "\n") {
			lines[line] = true
		}
		return lines, err
	}
	objects, err := ask("cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return nil, err
	}
	// Not --all, which would count a worktree's HEAD.
	loose, err := ask("rev-list", "--ignore-missing", "--stdin", "--not", "--glob=refs/*")
	if err != nil {
		return nil, err
	}
	for _, s := range seals {
		ref := git.RefsOf(s.owner) + "recovered/" + s.commit
		switch {
		case !objects[s.commit]:
			findings = append(findings, Seals.finds(Problem, "the work of %s, commit %.12s, is no longer in %s", s.what, s.commit, git.Folder(repo.Repo)).
				fix("fetch it from a clone that has it, or forget it with: oarlock gc --discard %s", s.owner))
		case loose[s.commit]:
			findings = append(findings, Seals.finds(Problem, "no ref keeps the work of %s, commit %.12s, so git may prune it", s.what, s.commit).
				repairedBy(func(ctx context.Context) (string, error) {
					return "it is now under " + ref, repo.SetRef(ctx, ref, s.commit)
				}))
		}
	}
	return findings, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
