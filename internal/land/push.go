package land

import (
	"cmp"
	"errors"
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

// toRemote pushes the work on top of the remote's base, and sees to its pull request.
func (l *landing) toRemote() error {
	l.Squash, l.Message, l.Body = l.Squash || l.journal.Squash, cmp.Or(l.Message, l.journal.Message), cmp.Or(l.Body, l.journal.Body)
	if err := l.chooseRemote(); err != nil {
		return err
	}
	var pr *forge.PullRequest
	if l.PR {
		// This is also how a missing or logged-out gh is found before any work.
		var err error
		if pr, err = l.findPullRequest(); err != nil {
			return err
		}
		if l.Update != "" && (pr.URL != l.Update || pr.State != forge.Open) {
			return problem.New(NotOpen, "the pull request %s is no longer open", l.Update).WithHint("nothing was pushed")
		}
		if c := l.journal.Candidate; pr.State == forge.Merged && l.isOfThisWork(c) && slices.Contains(l.journal.Pushed, c.Commit) {
			l.result.URL = store.Text(pr.URL)
			return l.nothingToLand(pr.Commit, work.MergedThere)
		}
	}
	for range maxTries {
		onto, err := l.fetchBase()
		if err != nil {
			return err
		}
		if l.branch, err = l.readBranch(onto); err != nil {
			return err
		}
		c, err := l.candidateOn(onto)
		if err != nil {
			return err
		}
		if c == nil {
			return l.nothingToLand(onto, work.Merged)
		}
		switch pushed, err := l.push(c); {
		case err != nil:
			return err
		case pushed && pr == nil:
			return l.record(work.Pushed)
		case pushed:
			return l.publish(pr, c)
		}
		l.progress("%s/%s has moved meanwhile", l.result.Remote, l.result.Branch)
	}
	return problem.New(RemoteMoved, "%s/%s moved %d times while %s was verified", l.result.Remote, l.result.Branch, maxTries, l.work.Name).
		WithHint("land again when it is quiet")
}

func (l *landing) setting(key string) string { return l.repo.Setting(l.ctx, key) }

// chooseRemote follows git's own settings: the base comes from its upstream, and a fork may take the push.
func (l *landing) chooseRemote() error {
	l.Onto = cmp.Or(l.Onto, l.journal.Onto)
	remote, base, err := l.findBase()
	if err != nil {
		return err
	}
	remotes, err := l.repo.Remotes(l.ctx)
	if err != nil {
		return err
	}
	if len(remotes) == 0 {
		return problem.New(problem.InvalidInput, "the repository has no remote to push to").
			WithHint("add one with: git remote add origin URL, or land here with: oarlock land %s", l.work.Name)
	}
	l.upstream = cmp.Or(l.Remote, l.journal.Remote, remote, l.repo.Upstream(l.ctx, base, remotes))
	pushTo := cmp.Or(l.Remote, l.journal.Remote, l.setting("branch."+base+".pushRemote"), l.setting("remote.pushDefault"), l.upstream)
	for _, name := range []string{l.upstream, pushTo} {
		if !slices.Contains(remotes, name) {
			return problem.New(problem.InvalidInput, "the repository has no remote %q", name).WithHint("choose with --remote among: %s", text.Some(remotes, maxNamed))
		}
	}
	l.chooseForge(remotes)
	own := l.work.Branch
	if l.part != nil {
		own += "-" + l.work.Task // git takes no branch under the name of another
	}
	branch := cmp.Or(l.Branch, l.journal.Branch, own)
	if _, err := l.repo.Run(l.ctx, "check-ref-format", git.BranchRef(branch)); err != nil || strings.HasPrefix(branch, "-") {
		return problem.New(problem.Usage, "git takes no branch named %q", branch).WithHint("give another --branch")
	}
	if l.PR && branch == base && pushTo == l.upstream {
		return problem.New(problem.Usage, "a pull request cannot go from %s to itself", base).WithHint("give another --branch, or leave it out")
	}
	l.result.Base, l.result.Remote, l.result.Branch = base, store.Text(pushTo), store.Text(branch)
	return nil
}

// fetchBase returns the remote's base as it is now.
func (l *landing) fetchBase() (string, error) {
	l.progress("fetching %s", l.target())
	ref := l.site.Refs() + "fetched"
	onto, err := l.repo.Fetch(l.ctx, l.upstream, l.result.Base, ref)
	if errors.Is(err, git.ErrNoBranch) {
		return "", problem.New(problem.InvalidInput, "%s has no branch %s", l.upstream, l.result.Base).
			WithHint("push it first, or name the branch that the work is meant for with --onto")
	} else if failure, ok := errors.AsType[*git.Error](err); ok {
		return "", problem.New(PushFailed, "%w %s:\n%s", ErrUnreachable, l.target(), quoted(failure.Stderr)).WithHint("nothing was pushed")
	} else if err != nil {
		return "", err
	}
	if err := l.repo.DeleteRefs(l.ctx, git.Ref{Name: ref}); err != nil {
		return "", err
	}
	has, err := l.repo.Contains(l.ctx, onto, l.work.Start)
	l.leftOut = !has
	if l.leftOut && l.work.To != l.work.Start {
		l.warn("%s began on commits that %s lacks; they are not pushed", l.work.Name, l.target())
	}
	return onto, err
}

func (l *landing) pushAddress() string {
	return cmp.Or(l.setting("remote."+string(l.result.Remote)+".pushurl"), string(l.result.Remote))
}

func (l *landing) unreachable(err error) error {
	return problem.New(PushFailed, "%w %s:\n%s", ErrUnreachable, l.result.Remote, quoted(err.Error())).WithHint("run the same command to try again")
}

// remoteTip is where the remote's branch is, or "".
func (l *landing) remoteTip() (string, error) {
	ref := git.BranchRef(string(l.result.Branch))
	out, err := l.repo.UserCommand(l.ctx, "ls-remote", "--", l.pushAddress(), ref).Text()
	if err != nil {
		return "", l.unreachable(err)
	}
	for line := range strings.Lines(out) {
		if id, name, _ := strings.Cut(strings.TrimSpace(line), "\t"); name == ref {
			return id, nil
		}
	}
	return "", nil
}

// notePush is before the push, so that whoever finds the commit on the branch knows what it is.
func (l *landing) notePush(c *candidate) error {
	j, files := &l.journal, cmp.Or(c.Files, c.Commit)
	if l.result.Own = l.branch.own; c.Commit != l.branch.over() {
		j.Pushed, l.result.Own = append(slices.DeleteFunc(j.Pushed, func(id string) bool { return id == c.Commit }), c.Commit), c.Commit
	}
	j.noteCommon(c.Commit, common{files, c.Source, c.Picked})
	j.Onto, j.Branch, j.Remote, j.Shared = l.Onto, string(l.result.Branch), cmp.Or(l.Remote, j.Remote), l.branch.shared
	j.Squash, j.Message, j.Body, j.Partial = l.Squash, l.Message, l.Body, l.Partial
	return cmp.Or(l.keep(files), l.save())
}

// push verifies a candidate and puts it on the remote's branch, with the person's hooks and credentials.
// It reports false if the branch has moved first.
func (l *landing) push(c *candidate) (pushed bool, err error) {
	if err := l.checkProtected(c); err != nil {
		return false, err
	}
	if err := l.verify(c); err != nil {
		return false, err
	}
	l.result.setCandidate(c)
	if err := l.notePush(c); err != nil {
		return false, err
	}
	at := l.branch.tip
	if l.result.Already = at == c.Commit; l.result.Already {
		return true, nil
	}
	failpoint.Hit("land.push-recorded")
	l.progress("pushing to %s/%s", l.result.Remote, l.result.Branch)
	// The lease holds the branch to what was just seen, whatever a fetch has done to the tracking ref.
	ref := git.BranchRef(string(l.result.Branch))
	out, err := l.repo.UserCommand(l.ctx, "push", "--quiet", "--no-follow-tags", "--force-with-lease="+ref+":"+at,
		"--", string(l.result.Remote), c.Commit+":"+ref).CombinedOutput()
	failpoint.Hit("land.pushed")
	if err == nil {
		if said := strings.TrimSpace(string(out)); said != "" {
			l.progress("%s", quoted(said))
		}
		return true, nil
	}
	if now, err := l.remoteTip(); err != nil || now != at {
		return now == c.Commit, err
	}
	return false, problem.New(PushFailed, "the push to %s/%s failed:\n%s", l.result.Remote, l.result.Branch, quoted(cmp.Or(string(out), err.Error()))).
		WithHint("nothing is lost; fix that, and run the same command again")
}
