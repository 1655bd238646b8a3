package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"oarlock/internal/claim"
	"oarlock/internal/gc"
	"oarlock/internal/job"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/plan"
	"oarlock/internal/proc"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Verify checks the store, and the invariants against it, git and the running processes. Tests end with it.
func Verify(ctx context.Context, s *store.Store) error {
	err := s.Check()
	for _, f := range invariants(ctx, s) {
		if f.Level == Problem {
			err = errors.Join(err, fmt.Errorf("%s: %s", f.Check, f.Message))
		}
	}
	return err
}

// recheckAfter is the time between two looks.
const recheckAfter = 300 * time.Millisecond

// invariants reports what two looks have both found. The store, git and the processes cannot be read at one
// instant, so a single look may catch a change half made.
func invariants(ctx context.Context, s *store.Store) []Finding {
	findings := look(ctx, s)
	if len(findings) > 0 {
		first := map[string]bool{}
		for _, f := range findings {
			first[f.Message] = true
		}
		time.Sleep(recheckAfter)
		findings = slices.DeleteFunc(look(ctx, s), func(f Finding) bool { return !first[f.Message] })
	}
	for _, sound := range []Finding{
		Claims.finds(OK, "no path has two holders"),
		Jobs.finds(OK, "the records agree with the processes"),
		Runs.finds(OK, "the records agree with the controllers and branches"),
		Seals.finds(OK, "all sealed work is under a ref"),
		Cleanup.finds(OK, "no release has failed"),
	} {
		if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Check == sound.Check }) {
			findings = append(findings, sound)
		}
	}
	return findings
}

// records is what the store says, after the deaths that any read notices.
type records struct {
	store *store.Store
	jobs  []*job.Job
	runs  []run.Run
}

func look(ctx context.Context, s *store.Store) (findings []Finding) {
	r := records{store: s}
	var err error
	if r.jobs, err = supervisor.New(s).List(ctx, job.Filter{}); err != nil {
		findings = append(findings, Jobs.failed(err))
	}
	if r.runs, err = run.List(s, run.Filter{}); err != nil {
		findings = append(findings, Runs.failed(err))
	}
	for _, check := range []struct {
		name Check
		make func(context.Context) ([]Finding, error)
	}{{Claims, r.checkClaims}, {Jobs, r.checkJobs}, {Runs, r.checkRuns}, {Seals, r.checkSeals}, {Cleanup, r.checkCleanup}} {
		found, err := check.make(ctx)
		findings = append(findings, found...)
		if err != nil {
			findings = append(findings, check.name.failed(err))
		}
	}
	return findings
}

func (r records) checkClaims(context.Context) (findings []Finding, err error) {
	err = r.store.Read(func(tx *store.Tx) error {
		paths, err := claim.Ownerless(tx)
		if len(paths) > 0 {
			findings = append(findings, Claims.finds(Problem, "claims have outlived their agents: %s", text.Some(paths, 5)).
				repairedBy(func(context.Context) (string, error) {
					return "they are released", r.store.Write(func(tx *store.Tx) error {
						return errors.Join(claim.RemoveOwnerless(tx), tx.Emit(EventFixed, store.Subject{}, store.Data{"claims": paths}))
					})
				}))
		}
		if err != nil || len(paths) > 0 {
			return err
		}
		clashes, err := claim.Clashes(tx)
		for _, pair := range clashes {
			findings = append(findings, Claims.finds(Problem, "%s holds %s and %s holds %s, in %s",
				pair[0].Holder.Name, pair[0].Target, pair[1].Holder.Name, pair[1].Target, pair[0].Root).
				fix("%s", text.Shell("oarlock", "release", "--force", pair[0].Absolute())))
		}
		return err
	})
	return findings, err
}

// EventFixed is a change that --fix has made to the store.
const EventFixed store.EventType = "doctor.mended"

func (r records) checkJobs(context.Context) (findings []Finding, err error) {
	for _, j := range r.jobs {
		wrong := func(format string, args ...any) {
			findings = append(findings, Jobs.finds(Problem, "job %s (%.8s) %s", j.Name, j.UUID, fmt.Sprintf(format, args...)).
				fix("see: oarlock show %s", j.UUID))
		}
		if j.Status.Ended() == j.EndTime.IsZero() {
			wrong("is %s, which its end time contradicts", j.Status)
		}
		if j.Status == job.Succeeded && j.ExitCode == nil {
			wrong("has succeeded, but nobody saw its exit")
		}
		for i, l := range j.History {
			over := i < len(j.History)-1 || j.Status.Ended()
			switch {
			case over && !l.Status.Ended():
				wrong("has continued, but its launch %d has no end", i+1)
			case over && !l.Handle.Process.IsZero() && l.Handle.Process.State() == proc.Alive && !j.CleanupIncomplete:
				wrong("has ended its launch %d, but pid %d still runs", i+1, l.Handle.Process.PID)
			}
		}
		if j.Unwatched {
			findings = append(findings, Jobs.finds(Problem, "job %s has lost its shim, so no limit binds it", j.Name).
				repairedBy(func(ctx context.Context) (string, error) { return r.reattach(ctx, j.UUID) }))
		}
	}
	untold, err := r.endedWithoutEvent("jobs", job.EventEnded)
	if len(untold) > 0 {
		findings = append(findings, Jobs.finds(Problem, "no event tells of the end of %s", text.Some(untold, 5)))
	}
	return findings, err
}

func (r records) reattach(ctx context.Context, uuid string) (string, error) {
	surveyed, err := supervisor.New(r.store).Survey(ctx)
	for _, s := range surveyed {
		if s.UUID == uuid && s.Action == supervisor.Unknown {
			return "", errors.New(s.Message)
		}
	}
	return "it is watched again", err
}

func (r records) endedWithoutEvent(table string, ended store.EventType) ([]string, error) {
	return store.ReadColumn[string](r.store, "SELECT name FROM "+table+
		" t WHERE end_time IS NOT NULL AND NOT EXISTS (SELECT 1 FROM events WHERE uuid = t.uuid AND type = ?)", ended)
}

func (r records) checkRuns(ctx context.Context) (findings []Finding, err error) {
	controllers, err := r.controllers()
	if err != nil {
		return nil, err
	}
	for i := range r.runs {
		one := &r.runs[i]
		if pids := controllers[one.UUID]; len(pids) > 1 {
			findings = append(findings, Runs.finds(Problem, "run %s has several controllers: pids %v", one.Name, pids).fix("oarlock stop %s", one.Name))
		}
		if one.Status == board.Interrupted {
			findings = append(findings, Runs.finds(Warning, "run %s was interrupted", one.Name).fix("oarlock resume %s", one.Name))
		}
		if one.Status == board.Succeeded && one.Count(plan.Done, plan.Skipped, plan.Dropped) < len(one.Tasks) {
			findings = append(findings, Runs.finds(Problem, "run %s has succeeded with tasks that are not done", one.Name).fix("see: oarlock show %s", one.Name))
		}
		if one.EndTime.IsZero() || one.Status == board.Succeeded || one.Cluster != nil || !exists(one.Site.Checkout.Repo) {
			continue // the branch may be on the move, or no longer matters
		}
		at, err := one.Site.Repo().Commit(ctx, "refs/heads/"+one.Branch)
		if err != nil {
			return findings, err
		}
		if at != "" && at != one.Tip {
			findings = append(findings, Runs.finds(Warning, "the branch %s is not at the verified tip of its run, %.12s", one.Branch, one.Tip).
				fix("see: oarlock show %s", one.Name))
		}
	}
	untold, err := r.endedWithoutEvent("runs", run.Ended)
	if len(untold) > 0 {
		findings = append(findings, Runs.finds(Problem, "no event tells of the end of %s", text.Some(untold, 5)))
	}
	return findings, err
}

// controllers lists the live controllers' pids by run.
func (r records) controllers() (map[string][]int, error) {
	processes, err := proc.List()
	byRun := map[string][]int{}
	for _, p := range processes {
		// A controller leads its session. A child that it has only just forked has its arguments too.
		if p.Zombie || p.Session != p.ID.PID {
			continue
		}
		if args := proc.Args(p.ID.PID); len(args) > 2 && args[1] == run.ControllerCommand && proc.Getenv(p.ID.PID, "OARLOCK_HOME") == r.store.Home {
			byRun[args[2]] = append(byRun[args[2]], p.ID.PID)
		}
	}
	return byRun, err
}

func (r records) checkCleanup(context.Context) (findings []Finding, err error) {
	unreleased, err := store.Get(r.store, (*store.Tx).Unreleased)
	if err != nil {
		return nil, err
	}
	for _, resource := range unreleased {
		findings = append(findings, Cleanup.finds(Problem, "cleanupIncomplete: the %s %s is not released: %s", resource.Kind, resource.Name, resource.Failure).
			fix("remove the cause, and then run: oarlock gc").
			repairedBy(func(ctx context.Context) (string, error) { return "it is released now", r.retry(ctx, resource) }))
	}
	strays, err := gc.Unidentified(r.store)
	if len(strays) > 0 {
		findings = append(findings, Cleanup.finds(Warning, "no record accounts for %s", text.Some(strays, 3)).
			fix("gc leaves what it cannot identify: take what you want from there, and delete it yourself"))
	}
	return findings, err
}

func (r records) retry(ctx context.Context, resource store.Resource) error {
	if err := gc.Retry(ctx, r.store, resource.Owner); err != nil {
		return err
	}
	left, err := store.Get(r.store, func(tx *store.Tx) (*store.Resource, error) { return tx.Resource(resource.Kind, resource.Name) })
	if left != nil && left.Failure != "" {
		return errors.New("the release has failed again")
	}
	return err
}
