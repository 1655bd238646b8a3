// Package round answers a pull request once: its failed checks, new comments, conflict and others' commits.
//
// A round is a revision of the work. It stores each step before it takes it, and the same call continues it after a kill.
package round

import (
	"context"
	"errors"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/forge"
	"oarlock/internal/store"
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

// Do takes the pull request of a run, a task or a worktree job through one round, or continues the one that is under way, and
// returns when that has ended. Ending ctx leaves the agent at work. An error is about the request, as for work with no pull request.
func Do(ctx context.Context, st *store.Store, of store.Subject, opts Options) (*Result, error) {
	return nil, errors.ErrUnsupported
}
