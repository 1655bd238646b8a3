package land

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"oarlock/internal/failpoint"
	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/work"
)

// maxTries bounds how often a landing begins again because its base moved during verify.
const maxTries = 3

// toBase fast-forwards the local base.
func (l *landing) toBase() error {
	_, base, err := l.findBase()
	if err != nil {
		return err
	}
	l.result.Base, l.result.How = base, work.Merged
	turn, err := l.takeTurn(base)
	if err != nil {
		return err
	}
	defer turn.Unlock()
	if err := l.undoEarlier(turn); err != nil {
		return err
	}
	for range maxTries {
		onto, err := l.repo.Commit(l.ctx, git.BranchRef(base))
		if err != nil {
			return err
		}
		if onto == "" {
			return problem.New(problem.InvalidInput, "there is no local branch %s to land on", base).WithHint("name one with --onto BRANCH")
		}
		c, err := l.candidateOn(onto)
		if err != nil {
			return err
		}
		if c == nil {
			return l.nothingToLand(onto, work.Merged)
		}
		if moved, err := l.advance(c, turn); moved || err != nil {
			return err
		}
		l.progress("%s has moved meanwhile", base)
	}
	return problem.New(problem.Failed, "%s moved %d times while %s was verified", base, maxTries, l.work.Name).WithHint("land again when it is quiet")
}

func (l *landing) nothingToLand(onto string, how work.How) error {
	last, _ := l.source()
	l.result.Commit, l.result.How, l.result.Empty, l.result.Already = onto, how, last == l.work.Start, last != l.work.Start
	if l.result.Empty {
		return nil
	}
	return l.record(how)
}

// findBase gives the branch to land on, and its remote if the base was given as origin/main is.
func (l *landing) findBase() (remote, branch string, err error) {
	base := cmp.Or(l.Onto, l.work.Base)
	for _, name := range []string{git.BranchRef(base), base, "refs/remotes/" + base} {
		ref, _ := l.repo.Run(l.ctx, "rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", name)
		if branch, ok := strings.CutPrefix(ref, "refs/heads/"); ok {
			return "", branch, nil
		}
		if tracking, ok := strings.CutPrefix(ref, "refs/remotes/"); ok {
			remote, branch, _ = strings.Cut(tracking, "/")
			return remote, branch, nil
		}
	}
	if commit, err := l.repo.Commit(l.ctx, base); base != "" && commit == "" {
		return "", base, err // a remote may still have it
	}
	p := problem.New(problem.InvalidInput, "%s did not start from a branch", l.work.Name)
	if l.Onto != "" {
		p = problem.New(problem.InvalidInput, "%s is no branch", l.Onto)
	}
	return "", "", p.WithHint("name the one to land on with --onto BRANCH")
}

// takeTurn queues the landings on one branch, each of which would make the others' verify worthless.
func (l *landing) takeTurn(base string) (*proc.Lock, error) {
	path := l.store.Path(fmt.Sprintf("land-%.8x.lock", sha256.Sum256([]byte(l.repo.Repo+"\x00"+base))))
	turn, err := proc.TryLock(path)
	if !errors.Is(err, proc.ErrLocked) {
		return turn, err
	}
	l.progress("waiting for another landing on %s", base)
	return proc.WaitLock(l.ctx, path)
}

// advance verifies a candidate and moves the base to it. It reports false if the base has moved first.
func (l *landing) advance(c *candidate, turn *proc.Lock) (moved bool, err error) {
	if err := l.checkProtected(c); err != nil {
		return false, err
	}
	// What is in the way now will most likely be so after a long verify.
	if _, err := l.checkCheckout(c); err != nil {
		return false, err
	}
	if err := l.verify(c); err != nil {
		return false, err
	}
	failpoint.Hit("land.move-recorded")
	ref := git.BranchRef(l.result.Base)
	if at, err := l.repo.Commit(l.ctx, ref); err != nil || at != c.Onto {
		return false, err
	}
	checkout, err := l.checkCheckout(c)
	if err != nil {
		return false, err
	}
	if moved, err := l.moveBase(c, checkout, turn); !moved {
		return false, err
	}
	l.result.setCandidate(c)
	if err := l.record(work.Merged); err != nil {
		return true, problem.New(codeOf(err, problem.Failed), "%s has landed on %s, but that could not be recorded: %w", l.work.Name, l.result.Base, err).
			WithHint("fix that, and land again")
	}
	return true, nil
}
