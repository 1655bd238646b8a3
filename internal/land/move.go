package land

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"

	"oarlock/internal/failpoint"
	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// moveBase moves the base to the candidate, and with it the checkout that has the base, if there is one.
// It reports false with no error if the base has moved first.
func (l *landing) moveBase(c *candidate, checkout *git.Checkout, turn *proc.Lock) (moved bool, err error) {
	ctx, ref := context.WithoutCancel(l.ctx), git.BranchRef(l.result.Base)
	moveRef := func() error {
		// Run in the checkout, git also writes the reflog of its HEAD.
		_, err := cmp.Or(checkout, &l.repo).WithLock(turn.File()).Run(ctx, "update-ref", "--no-deref", "-m", "oarlock land "+l.work.Name, ref, c.Commit, c.Onto)
		failpoint.Hit("land.moved")
		return err
	}
	u := l.newUpdate(turn)
	var refusal error
	if checkout == nil {
		refusal = moveRef()
	} else {
		u.Checkout = *checkout
		refusal = u.withCause(u.apply(l.ctx, ref, c, moveRef))
	}
	edited, unfinished := u.finish(ctx)
	at, err := l.repo.Commit(ctx, ref)
	switch {
	case refusal == nil || at == c.Commit:
		if checkout != nil {
			// As after "git merge", ORIG_HEAD leads back.
			if err := errors.Join(unfinished, checkout.SetRef(ctx, "ORIG_HEAD", c.Onto), u.narrow(ctx)); err != nil {
				l.warn("%s could not be tidied after the landing: %v", checkout.Root, err)
			}
		}
		return true, nil
	case unfinished != nil:
		return false, u.halfDone(errors.Join(refusal, unfinished))
	case err != nil || at != c.Onto || errors.Is(refusal, errMoved):
		return false, err
	case checkout == nil:
		return false, refusal
	}
	state := "the checkout is as it was"
	if len(edited) > 0 {
		state += ", but for what was edited meanwhile (" + text.Some(edited, maxNamed) + ")"
	}
	return false, problem.New(codeOf(refusal, InTheWay), "%s could not be updated:\n%s", checkout.Root, quoted(refusal.Error())).
		WithHint("%s has not moved, and %s; fix that, and land again", l.result.Base, state)
}

func (l *landing) newUpdate(turn *proc.Lock) *update {
	return &update{dir: filepath.Join(l.repo.Repo, fmt.Sprintf("oarlock-landing-%.8x", sha256.Sum256([]byte(l.result.Base)))), turn: turn}
}

// undoEarlier takes back what an unfinished landing on this base has done to a checkout, so that this one
// starts afresh, whatever has become of the base and the work.
func (l *landing) undoEarlier(turn *proc.Lock) error {
	u := l.newUpdate(turn)
	if err := u.load(); err != nil {
		return err
	}
	edited, err := u.finish(l.ctx)
	if err != nil {
		return u.halfDone(err)
	}
	if len(edited) > 0 {
		l.progress("an earlier landing was cut off in %s; what it had changed and was edited since stays as it is: %s", u.Checkout.Root, text.Some(edited, maxNamed))
	}
	return nil
}

func (u *update) halfDone(cause error) error {
	if len(u.Swaps) == 0 {
		return problem.New(codeOf(cause, problem.Failed), "%w", cause).WithHint("nothing has changed; fix that, and land again")
	}
	return problem.New(codeOf(cause, InTheWay), "%s may be partly updated, and could not be put back:\n%s", u.Checkout.Root, quoted(cause.Error())).
		WithHint("nothing is lost; fix that, and land again to finish")
}

func codeOf(err error, otherwise problem.Code) problem.Code {
	if store.IsFull(err) {
		return problem.DiskPressure
	}
	return otherwise
}
