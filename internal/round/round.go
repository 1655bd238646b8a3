// Package round answers a pull request once: its failed checks, new comments, conflict and others' commits.
//
// A round is a revision of the work. It stores each step before it takes it, and the same call continues it after a kill.
package round

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/forge"
	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/land"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/run"
	"oarlock/internal/secret"
	"oarlock/internal/store"
	"oarlock/internal/work"
)

// Outcome is what a call of Do has come to.
type Outcome string

const (
	// Nothing was new. A check may still be red, if an earlier round has had that failure.
	Nothing Outcome = "nothing"
	// Reran has started failed checks again, and Waiting waits for them or for the forge. Call again later.
	Reran   Outcome = "reran"
	Waiting Outcome = "waiting"
	// Transient has met a dead network, a rate limit or another command. Call again later, and not before RetryAt.
	Transient Outcome = "transient"
	// TookIn has verified others' commits, and had nothing to push.
	TookIn Outcome = "took-in"
	Pushed Outcome = "pushed"
	Merged Outcome = "merged"
	Closed Outcome = "closed"

	// Unchanged has launched an agent, which has changed nothing.
	Unchanged Outcome = "unchanged"
	// Failed and BudgetSpent leave the round unfinished, until a call with Retry.
	Failed      Outcome = "failed"
	BudgetSpent Outcome = "budget-spent"
	// RoundsSpent has found work for an agent, and Options.Limit allows none.
	RoundsSpent Outcome = "rounds-spent"
)

// NeedsPerson reports that another call would get no further.
func (o Outcome) NeedsPerson() bool {
	return o == Unchanged || o == Failed || o == BudgetSpent || o == RoundsSpent
}

// Options say how to do a round.
type Options struct {
	Task  string      // of a run, if the pull request is that task's own
	Forge forge.Forge // default: GitHub, through gh in the work's checkout
	// Limit is the highest number that a round may have, or 0 for any. Only a round that launches an agent gets a number.
	Limit int
	// Retry continues a round that has failed. It is for the first call after the person has asked.
	Retry bool

	// These are as for a resume.
	Prompt    string
	BudgetUSD float64
	Allow     adapter.Allow
	Model     string

	By       string // the uuid of the agent that asks
	Progress func(line string)
}

// Result is what a round has done.
type Result struct {
	UUID    string  `json:"uuid"`
	Name    string  `json:"name"`
	URL     string  `json:"url"`
	Outcome Outcome `json:"outcome"`
	// Message says it in a sentence, and Hint what the person can do.
	Message string     `json:"message"`
	Hint    store.Text `json:"hint"`
	Round   int        `json:"round"`  // how many the pull request has had
	Commit  store.Text `json:"commit"` // the head that it has pushed or verified
	Replies int        `json:"replies"`
	// Withheld counts the comments of strangers, which no agent has seen.
	Withheld int      `json:"withheld"`
	Warnings []string `json:"warnings"`

	RetryAt time.Time `json:"-"` // zero if the forge has named no time
	// Seen is the pull request as the call first read it, or nil. It is current only if the outcome is Nothing.
	Seen *forge.Detail `json:"-"`
}

// round is one call of Do.
type round struct {
	Options
	ctx    context.Context
	store  *store.Store
	of     store.Subject
	name   string
	repo   git.Checkout
	author author
	mask   func(string) string

	record   *Record
	seen     *forge.Detail
	position *land.Position // until the work or the branch may have moved
	warnings []string
}

// Do takes the pull request of a run, a task or a worktree job through one round, or continues the one that is under way, and
// returns when that has ended. Ending ctx leaves the agent at work. An error is about the request, as for work with no pull request.
func Do(ctx context.Context, st *store.Store, of store.Subject, opts Options) (*Result, error) {
	w, err := work.Find(ctx, st, of, opts.Task)
	if err != nil {
		return nil, err
	}
	r := &round{Options: opts, ctx: ctx, store: st, of: of, name: w.Name}
	folder := run.Dir(st, of.UUID)
	if r.Task, r.author = w.Task, (runAuthor{r}); w.Job != nil {
		jobs := supervisor.New(st)
		r.author, folder = jobAuthor{r, jobs}, jobs.Folder(of.UUID)
	} else if w, err = work.Find(ctx, st, of, ""); err != nil {
		return nil, err
	}
	if r.repo = w.Site().Checkout; r.Forge == nil {
		r.Forge = forge.GitHub{Dir: cmp.Or(r.repo.Root, r.repo.GitDir)}
	}
	secrets, err := secret.Load(st)
	if err != nil {
		return nil, err
	}
	r.mask = secrets.Masking()
	if r.record, err = Load(st, of, r.Task); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	lock, err := proc.TryLock(filepath.Join(folder, fmt.Sprintf("round-%.8x.lock", sha256.Sum256([]byte(r.record.URL)))))
	if errors.Is(err, proc.ErrLocked) {
		return r.failure(problem.New(problem.LockBusy, "another command is doing a round of %s", r.name).WithHint("try again when that has ended"))
	} else if err != nil {
		return nil, err
	}
	defer lock.Unlock()
	if r.record, err = Load(st, of, r.Task); err != nil { // as the last holder has left it
		return nil, err
	}
	result, err := r.run()
	if err != nil {
		return r.failure(err)
	}
	return result, nil
}

// failure finds the outcome for what has kept a round from its end.
func (r *round) failure(err error) (*Result, error) {
	p := problem.Of(err)
	result := r.result(Failed, "%s", p.Message)
	result.Hint = store.Text(p.Hint)
	retryAt, transient := forge.Transient(err)
	again := "continue with: oarlock resume " + r.name + " --from-pr"
	switch {
	case r.ctx.Err() != nil:
		return nil, context.Cause(r.ctx)
	case transient, errors.Is(err, land.ErrUnreachable), slices.Contains([]problem.Code{problem.LockBusy, problem.JobRunning, land.NotOpen}, p.Code):
		result.Outcome, result.RetryAt = Transient, retryAt
		return result, nil
	case r.seen == nil:
		return nil, err
	case p.Code == job.BudgetSpent:
		result.Outcome, result.Hint = BudgetSpent, store.Text(again+" --budget USD")
	case r.record.Current != nil && !strings.Contains(p.Hint, "--from-pr"):
		result.Hint = store.Text(strings.TrimPrefix(p.Hint+"; then "+again, "; then "))
	}
	// A round that has launched nothing is begun anew, from the pull request as it is by then.
	if c := r.record.Current; c != nil && c.Number > 0 {
		c.Failed = true
	} else {
		r.record.Current = nil
	}
	return r.tell(result)
}

func (r *round) result(outcome Outcome, format string, args ...any) *Result {
	result := &Result{
		UUID: r.of.UUID, Name: r.name, URL: r.record.URL, Outcome: outcome, Message: fmt.Sprintf(format, args...), Round: r.record.Number,
		Warnings: append([]string{}, r.warnings...), Seen: r.seen,
	}
	if r.seen != nil {
		result.Withheld = r.seen.Withheld
	}
	return result
}

func (r *round) key() string { return work.Key(r.of.UUID, r.Task) }

func (r *round) progress(format string, args ...any) {
	if r.Progress != nil {
		r.Progress(fmt.Sprintf(format, args...))
	}
}

func (r *round) noAgent() error {
	cause, _, _ := strings.Cut(r.record.Current.Refusal, "\n")
	return problem.New(problem.Failed, "%s, and it has no agent to see to that", cmp.Or(cause, "the pull request of "+r.name+" has failed checks or comments")).
		WithHint("fix it by hand")
}

// theirChanges lists the files that a pass takes in from others.
func (r *round) theirChanges(p *pass) ([]string, error) {
	if !p.Takes {
		return nil, nil
	}
	return r.repo.Changed(r.ctx, p.Position.Theirs.From, p.Position.Theirs.To)
}
