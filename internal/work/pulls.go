package work

import (
	"oarlock/internal/delivery"
	"oarlock/internal/store"
)

// Pull is what is known of a pull request since it was opened. Its zero value knows nothing.
type Pull struct {
	State  delivery.State // open, merged or closed
	Checks delivery.Checks
	Round  int
}

// LastLanding is that of the run, the job or the task with that Key, or nil.
func LastLanding(tx *store.Tx, key string) (*Landing, error) {
	return store.One(tx, (*Landing).fields, "SELECT "+landingColumns+" FROM landings LEFT JOIN "+seenPulls+" WHERE owner = ?", key)
}

// NotePull records how the pull request of the work with that Key stands, but for its round.
func NotePull(tx *store.Tx, key, repo, url string, p Pull) error {
	return tx.Do("INSERT INTO pulls VALUES (?, ?, ?, ?, ?, 0, ?) ON CONFLICT DO UPDATE SET state = excluded.state, checks = excluded.checks, time = excluded.time",
		url, key, repo, p.State, p.Checks, tx.Now)
}

// NoteRound records how many rounds a pull request has had.
func NoteRound(tx *store.Tx, url string, round int) error {
	return tx.Do("UPDATE pulls SET round = ?1, time = ?2 WHERE url = ?3 AND round <> ?1", round, tx.Now, url)
}

// NoteMerged records that the forge has merged all that was last pushed to a pull request, for each piece of work that it took.
func NoteMerged(tx *store.Tx, url string) error {
	return tx.Do("UPDATE landings SET how = ?, time = ? WHERE url = ? AND how = ?", MergedThere, tx.Now, url, PullRequest)
}

// NotePushedTo is for an open pull request that has a new head, of which the checks so far say nothing.
func NotePushedTo(tx *store.Tx, url string) error {
	return tx.Do("UPDATE pulls SET state = ?, checks = iif(checks = ?, checks, ?), time = ? WHERE url = ?",
		delivery.Open, delivery.NoChecks, delivery.Pending, tx.Now, url)
}
