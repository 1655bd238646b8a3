package work

import (
	"errors"

	"oarlock/internal/problem"
	"oarlock/internal/store"
)

// How is the way that work has left oarlock's hands.
type How string

const (
	Merged      How = "merged"
	Pushed      How = "pushed"
	PullRequest How = "pull-request"
	// MergedThere is only stored. The forge has said that the pull request is merged, which this repository may not have fetched.
	MergedThere How = "merged-there"
)

// The events of landings are about the run or the job.
const (
	EventLanded  store.EventType = "land.done"
	EventRefused store.EventType = "land.refused"
)

// Landing is the last time that land took a piece of work somewhere. Only git knows whether it is still there.
type Landing struct {
	Commit string // the work's, which may have continued since
	How    How
	Base   store.Text
	// Remote, Branch and URL are those of the last push.
	Remote, Branch, URL store.Text
}

// Refusal is why the last landing did not happen.
type Refusal struct {
	Commit        string
	Message, Hint string
	Time          store.Time
}

func (l *Landing) fields() []any {
	return []any{&l.Commit, &l.How, &l.Base, &l.Remote, &l.Branch, &l.URL}
}

// history is what the store has of one piece of work's landings. Either may be nil.
type history struct {
	landing *Landing
	refusal *Refusal
}

func readHistory(tx *store.Tx, uuid string) (h history, err error) {
	h.landing, err = store.One(tx, (*Landing).fields, "SELECT commit_id, how, base, remote, branch, url FROM landings WHERE owner = ?", uuid)
	if err != nil {
		return h, err
	}
	h.refusal, err = store.One(tx, func(r *Refusal) []any { return []any{&r.Commit, &r.Message, &r.Hint, &r.Time} },
		"SELECT commit_id, message, hint, time FROM refusals WHERE owner = ?", uuid)
	return h, err
}

// NoteLanding records a landing for the run or the job with that uuid, and reports whether that is news.
func NoteLanding(tx *store.Tx, uuid string, l Landing) (changed bool, err error) {
	changed, err = tx.Change(`INSERT INTO landings (owner, time, commit_id, how, base, remote, branch, url)
		VALUES (?, ?, ?, ?, ?, nullif(?, ''), nullif(?, ''), nullif(?, '')) ON CONFLICT DO UPDATE
		SET commit_id = excluded.commit_id, how = excluded.how, base = excluded.base, time = excluded.time,
			remote = coalesce(excluded.remote, remote), branch = coalesce(excluded.branch, branch), url = coalesce(excluded.url, url)
		WHERE (commit_id, how, base) IS NOT (excluded.commit_id, excluded.how, excluded.base)
			OR excluded.branch IS NOT NULL AND (remote, branch) IS NOT (excluded.remote, excluded.branch) OR excluded.url IS NOT NULL AND url IS NOT excluded.url`,
		uuid, tx.Now, l.Commit, l.How, string(l.Base), string(l.Remote), string(l.Branch), string(l.URL))
	return changed, errors.Join(err, tx.Do("DELETE FROM refusals WHERE owner = ?", uuid))
}

// NoteRefusal records why the work has not landed.
func (w *Work) NoteRefusal(tx *store.Tx, p *problem.Error) error {
	return errors.Join(tx.Do("INSERT OR REPLACE INTO refusals VALUES (?, ?, ?, ?, ?, ?)", w.UUID, w.Repo, w.To, p.Message, p.Hint, tx.Now),
		tx.Emit(EventRefused, w.Subject, store.Data{"code": p.Code}))
}

// NoteCopy records that one commit has all the work of another. Whoever finds the copy on a branch knows that the work is there.
func NoteCopy(tx *store.Tx, repo, source, result string) error {
	return tx.Do("INSERT OR IGNORE INTO replays VALUES (?, ?, ?)", source, result, repo)
}

// Copies lists the commits that are known to have all the work of one.
func Copies(tx *store.Tx, source string) ([]string, error) {
	return store.Column[string](tx, "SELECT result FROM replays WHERE source = ?", source)
}

// Forget drops what is kept of the landings of a run or a job that is being removed.
func Forget(tx *store.Tx, uuid string) error {
	return errors.Join(tx.Do("DELETE FROM landings WHERE owner = ?", uuid), tx.Do("DELETE FROM refusals WHERE owner = ?", uuid))
}

// LastNews changes with each landing and each refusal.
func LastNews(tx *store.Tx) (int64, error) {
	var sum int64
	err := tx.QueryRow("SELECT (SELECT coalesce(max(time), 0) FROM landings) + (SELECT coalesce(max(time), 0) + count(*) FROM refusals)").Scan(&sum)
	return sum, err
}
