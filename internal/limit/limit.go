// Package limit records the usage limits of coding CLIs' accounts, so that jobs and tasks wait for their end
// instead of each meeting them anew. It is the only writer of the table holds.
package limit

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/config"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

const (
	EventRecorded store.EventType = "limit.held"
	EventLifted   store.EventType = "limit.lifted"
)

// Use is what a launch draws on.
type Use struct {
	Kind    adapter.Kind
	Account string
	Model   string // "" if the CLI chooses
}

// Limit is a usage limit of one account.
type Limit struct {
	Kind    adapter.Kind `json:"kind"`
	Account string       `json:"account"` // the CLI's config directory
	Model   store.Text   `json:"model"`   // if it binds only one
	Since   store.Time   `json:"since"`
	Until   store.Time   `json:"until"`
	Message string       `json:"message"`
}

// defaultModel stands for whichever model the CLI chooses.
const defaultModel = "default"

// covers reports whether a launch of that model is known to meet the limit.
func (l Limit) covers(model string) bool {
	return strings.Contains(strings.ToLower(cmp.Or(model, defaultModel)), strings.ToLower(string(l.Model)))
}

func query(tx *store.Tx, where string, args ...any) ([]Limit, error) {
	return store.All(tx, func(l *Limit) []any { return []any{&l.Kind, &l.Account, &l.Model, &l.Since, &l.Until, &l.Message} },
		"SELECT kind, account, model, since, until, message FROM holds WHERE "+where+" ORDER BY until", args...)
}

// InForce lists the limits that have not ended, the first to end first.
func InForce(tx *store.Tx) ([]Limit, error) { return query(tx, "until > ?", tx.Now) }

// On is the limit that a launch would have to wait for, or nil.
func On(tx *store.Tx, u Use) (*Limit, error) {
	limits, err := query(tx, "kind = ? AND account = ? AND until > ?", u.Kind, u.Account, tx.Now)
	for _, l := range slices.Backward(limits) {
		if l.covers(u.Model) {
			return &l, nil
		}
	}
	return nil, err
}

// nextTry is when to try again after a limit that was first met at since.
// With no reset ahead, each probe waits as long as the limit has lasted so far.
func nextTry(reset, since, now time.Time) time.Time {
	switch lasted := now.Sub(since); {
	case reset.After(now):
		// The margin is for a clock that is a little ahead of the service's.
		return reset.Add(min(max(reset.Sub(now)/20, time.Second), time.Minute))
	case reset.IsZero():
		return now.Add(min(max(lasted, time.Minute), 30*time.Minute))
	default:
		return now.Add(min(max(now.Sub(reset), 5*time.Second), 10*time.Minute))
	}
}

// Record stores the limit that a job has met.
func Record(tx *store.Tx, u Use, met *adapter.Failure, job store.Subject) error {
	const lingering = time.Hour // a limit that is met again this soon after its end is the same limit
	l := Limit{Kind: u.Kind, Account: u.Account, Model: store.Text(met.Model), Since: tx.Now, Message: text.Line(met.Message, 1000)}
	if !l.covers(u.Model) { // the launch knows the model by another name
		l.Model = store.Text(cmp.Or(u.Model, defaultModel))
	}
	earlier, err := query(tx, "kind = ? AND account = ? AND model = ? AND until > ?",
		l.Kind, l.Account, l.Model, store.At(tx.Now.Add(-lingering)))
	if err != nil {
		return err
	}
	if len(earlier) > 0 {
		l.Since = earlier[0].Since
	}
	l.Until = store.At(nextTry(met.ResetAt, l.Since.Time, tx.Now.Time))
	if len(earlier) > 0 && met.ResetAt.IsZero() && earlier[0].Until.After(tx.Now.Time) {
		l.Until = earlier[0].Until // a guess does not replace what is known
	}
	return errors.Join(
		tx.Do("REPLACE INTO holds (kind, account, model, since, until, message) VALUES (?, ?, ?, ?, ?, ?)",
			l.Kind, l.Account, l.Model, l.Since, l.Until, l.Message),
		tx.Emit(EventRecorded, job, store.Data{"kind": l.Kind, "model": l.Model, "until": l.Until}))
}

// Lift removes the limits that a job's success disproves, if they were known when its launch began.
// It reports whether any of them was still in force.
func Lift(tx *store.Tx, u Use, began store.Time, job store.Subject) (early bool, err error) {
	limits, err := query(tx, "kind = ? AND account = ? AND since < ?", u.Kind, u.Account, began)
	for _, l := range limits {
		if l.covers(u.Model) {
			early = early || l.Until.After(tx.Now.Time)
			err = errors.Join(err,
				tx.Do("DELETE FROM holds WHERE kind = ? AND account = ? AND model = ?", l.Kind, l.Account, l.Model),
				tx.Emit(EventLifted, job, store.Data{"kind": l.Kind, "model": l.Model}))
		}
	}
	return early, err
}

// Reclassify applies the user's limitPatterns to a failure, which may be nil.
func Reclassify(failure *adapter.Failure) error {
	if failure == nil {
		return nil
	}
	settings, _ := config.Load() // the launch has been warned of a broken file
	var patterns []adapter.Pattern
	for _, p := range settings.LimitPatterns {
		patterns = append(patterns, adapter.Pattern{Class: adapter.FailureClass(strings.ToLower(p.Class)), Pattern: p.Pattern})
	}
	return failure.Reclassify(patterns, time.Now())
}
