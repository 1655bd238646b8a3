package intake

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"oarlock/internal/follow"
	"oarlock/internal/forge"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/run"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Verbs is what an intake asks of control.
type Verbs interface {
	// StartIssue starts a run of one task from the remote's base as it is now.
	StartIssue(ctx context.Context, task Task, issue *forge.Issue) error
	// Continue gives an interrupted run a controller.
	Continue(ctx context.Context, run string) error
}

// Intake is the process of an intake's job. All that it must not forget is in the store.
type Intake struct {
	Store *store.Store
	Forge forge.Forge
	Verbs Verbs
	Repo  string
	Log   func(line string)

	Request
	nextList, nextProbe time.Time
	// backlog says that the last list had more than there was room for.
	backlog bool
	// refused has the issues that were not handed over, each with the time of its last change.
	refused map[string]time.Time
	said    string
}

const (
	// tendEvery is how soon a free place is noticed. Looking takes no request.
	tendEvery = 15 * time.Second
	// fetchTries bounds the failures of git alone, which cannot tell a dead network from a refused key.
	fetchTries = 5
)

// Run carries out the request of a job. With no Every it returns once each issue has its pull request, or has failed.
func (in *Intake) Run(ctx context.Context, job string) (err error) {
	if in.Request, err = readRequest(in.Store, job); err != nil {
		return err
	}
	in.backlog, in.refused = true, map[string]time.Time{}
	for failures, fetches := 0, 0; ; {
		done, err := in.look(ctx, time.Now())
		wake := time.Now().Add(follow.Paced(tendEvery))
		notBefore, transient := forge.Transient(err)
		if problem.Is(err, run.FetchFailed) {
			fetches++
			transient = fetches < fetchTries
		}
		switch {
		case transient && ctx.Err() == nil:
			failures++
			wake = follow.RetryTime(time.Now(), failures, notBefore)
			in.say("waiting: " + err.Error())
		case err != nil || done:
			return err
		default:
			failures, fetches = 0, 0
		}
		if err := cmp.Or(proc.SleepUntil(ctx, wake), context.Cause(ctx)); err != nil {
			return err
		}
	}
}

// look takes as many issues as there is room for.
func (in *Intake) look(ctx context.Context, now time.Time) (done bool, err error) {
	// Two intakes may list the same issue.
	lock, err := proc.WaitLock(ctx, in.Store.Path("intake.lock"))
	if err != nil {
		return false, err
	}
	defer lock.Unlock()
	c, err := in.tend(ctx, now)
	if err != nil {
		return false, err
	}
	due, room := in.backlog || in.Every != 0 && !now.Before(in.nextList), in.MaxOpen-len(c.open)
	switch {
	case !due && in.Every == 0 && c.unproposed == 0:
		in.say("no issue is left to take")
		return true, nil
	case !due:
		return false, nil
	case room <= 0 && (in.Every != 0 || !in.nextList.IsZero()): // one that looks once may find that it has nothing to wait for
		in.say(fmt.Sprintf("paused, with %s open: %s", text.Count(len(c.open), "issue"), text.Some(c.open, 10)))
		return false, nil
	}
	if err := in.Check(); err != nil { // dailyBudget may have gone
		return false, err
	}
	in.backlog, err = in.takeListed(ctx, room)
	if err != nil {
		in.backlog = true
		return false, err
	}
	in.nextList = now.Add(follow.Paced(in.Every))
	return false, nil
}

// takeListed takes the oldest issues first, and reports whether it has left any for lack of room.
func (in *Intake) takeListed(ctx context.Context, room int) (backlog bool, err error) {
	listed, err := in.Forge.Labelled(ctx, in.Label)
	if err != nil {
		return false, err
	}
	for _, one := range listed {
		if at, refused := in.refused[one.URL]; refused && at.Equal(one.Updated) || in.Every == 0 && !slices.Contains(in.First, one.URL) {
			continue
		}
		switch taken, err := isTaken(in.Store, one.URL); {
		case err != nil:
			return false, err
		case taken:
			continue
		case room <= 0:
			return true, nil
		}
		issue, err := in.Forge.LabelledIssue(ctx, one.URL, in.Label)
		if problem.Is(err, forge.NotHandedOver) || problem.Is(err, forge.NotFound) {
			in.refused[one.URL] = one.Updated
			in.Log("left " + one.URL + ": " + problem.Of(err).Sentence())
			continue
		} else if err != nil {
			return false, err
		}
		if issue.State != forge.Open {
			continue
		}
		if err := in.take(ctx, issue, one.URL); err != nil {
			return false, err
		}
		room, in.said = room-1, ""
	}
	return false, nil
}

// say logs how things stand, unless they stood so before.
func (in *Intake) say(line string) {
	if line != in.said {
		in.said = line
		in.Log(line)
	}
}
