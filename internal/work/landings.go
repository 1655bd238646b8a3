package work

import (
	"errors"
	"strings"

	"oarlock/internal/next"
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
	Pick                Pick // of a task
	Pull                Pull // as last seen at URL
}

// Refusal is why the last landing did not happen.
type Refusal struct {
	Commit        string
	Message, Hint string
	Time          store.Time
	// Next sends the work back to its agent. It is nil where that would not help.
	Next *next.Step
}

const (
	landingColumns = "commit_id, how, base, remote, branch, url, pick, coalesce(state, ''), coalesce(checks, ''), coalesce(round, 0)"
	seenPulls      = "(SELECT url, state, checks, round FROM pulls) USING (url)"
)

func (l *Landing) fields() []any {
	return []any{&l.Commit, &l.How, &l.Base, &l.Remote, &l.Branch, &l.URL, store.JSON(&l.Pick), &l.Pull.State, &l.Pull.Checks, &l.Pull.Round}
}

// history is what the store has of one piece of work's landings. Either may be nil.
type history struct {
	landing *Landing
	refusal *Refusal
}

// Key is the owner of the rows about a run or a job, or about one of the run's tasks.
func Key(uuid, task string) string { return strings.TrimSuffix(uuid+"/"+task, "/") }

// OwnedBy is the SQL condition for the rows of the run or the job whose uuid is ?1, and for those of its tasks.
const OwnedBy = "owner >= ?1 AND owner < ?1 || '0'" // which follows the slash

// readHistories gives them by task, and under "" that of the run or the job itself.
func readHistories(tx *store.Tx, uuid string) (map[string]history, error) {
	type row struct {
		task string
		Landing
		Refusal
	}
	const task = "SELECT substr(owner, length(?1) + 2), "
	landings, err := store.All(tx, func(r *row) []any { return append([]any{&r.task}, r.fields()...) },
		task+landingColumns+" FROM landings LEFT JOIN "+seenPulls+" WHERE "+OwnedBy, uuid)
	if err != nil {
		return nil, err
	}
	refusals, err := store.All(tx, func(r *row) []any {
		return []any{&r.task, &r.Refusal.Commit, &r.Message, &r.Hint, &r.Time, store.JSON(&r.Next)}
	},
		task+"commit_id, message, hint, time, next FROM refusals WHERE "+OwnedBy, uuid)
	all := make(map[string]history)
	for _, r := range landings {
		all[r.task] = history{landing: &r.Landing}
	}
	for _, r := range refusals {
		all[r.task] = history{all[r.task].landing, &r.Refusal}
	}
	return all, err
}

// NoteLanding records a landing under a Key, and reports whether that is news.
func NoteLanding(tx *store.Tx, key string, l Landing) (changed bool, err error) {
	changed, err = tx.Change(`INSERT INTO landings (owner, time, commit_id, how, base, remote, branch, url, pick)
		VALUES (?, ?, ?, ?, ?, nullif(?, ''), nullif(?, ''), nullif(?, ''), ?) ON CONFLICT DO UPDATE
		SET commit_id = excluded.commit_id, how = excluded.how, base = excluded.base, time = excluded.time, pick = excluded.pick,
			remote = coalesce(excluded.remote, remote), branch = coalesce(excluded.branch, branch), url = coalesce(excluded.url, url)
		WHERE (commit_id, how, base) IS NOT (excluded.commit_id, excluded.how, excluded.base) OR excluded.pick <> pick
			OR excluded.branch IS NOT NULL AND (remote, branch) IS NOT (excluded.remote, excluded.branch) OR excluded.url IS NOT NULL AND url IS NOT excluded.url`,
		key, tx.Now, l.Commit, l.How, string(l.Base), string(l.Remote), string(l.Branch), string(l.URL), store.JSON(l.Pick))
	return changed, errors.Join(err, tx.Do("DELETE FROM refusals WHERE owner = ?", key))
}

// NoteRefusal records why the work has not landed.
func (w *Work) NoteRefusal(tx *store.Tx, p *problem.Error, step *next.Step) error {
	return errors.Join(tx.Do("INSERT OR REPLACE INTO refusals VALUES (?, ?, ?, ?, ?, ?, ?)", Key(w.UUID, w.Task), w.Repo, w.lastCommit(), p.Message, p.Hint, tx.Now, store.JSON(step)),
		tx.Emit(EventRefused, w.Owner(), w.EventData(store.Data{"code": p.Code})))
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
	return errors.Join(tx.Do("DELETE FROM landings WHERE "+OwnedBy, uuid), tx.Do("DELETE FROM refusals WHERE "+OwnedBy, uuid),
		tx.Do("DELETE FROM drops WHERE owner = ?", uuid), tx.Do("DELETE FROM pulls WHERE "+OwnedBy, uuid))
}

// LastNews changes with each landing, refusal and drop, and with what is seen of a pull request.
func LastNews(tx *store.Tx) (int64, error) {
	var sum int64
	err := tx.QueryRow("SELECT (SELECT coalesce(max(time), 0) FROM landings) + (SELECT coalesce(max(time), 0) + count(*) FROM refusals)" +
		" + (SELECT coalesce(sum(time), 0) FROM drops) + (SELECT coalesce(max(time), 0) FROM pulls)").Scan(&sum)
	return sum, err
}
