package supervisor

import (
	"context"

	"oarlock/internal/job"
	"oarlock/internal/store"
)

// unseen repeats the condition of the index jobs_unseen, word for word, so that SQLite uses it.
const unseen = `run = '' AND dismissed < end_time
  AND (status IN ('failed', 'lost') OR instr(state, '"refusals":') OR instr(state, '"worktree":') OR instr(state, '"question":')
    OR instr(state, '"interrupted":'))`

// Unseen selects the uuid, repo and end_time of the jobs that have ended in a way that may need the person.
const Unseen = "SELECT uuid, repo, end_time FROM jobs INDEXED BY jobs_unseen WHERE " + unseen

// IsUnseen reports whether Unseen would select a job.
func IsUnseen(s *store.Store, uuid string) bool {
	found, _ := store.ReadColumn[int](s, "SELECT 1 FROM jobs WHERE uuid = ? AND "+unseen, uuid)
	return len(found) > 0
}

// StartedIn names the live jobs that were started in a folder or below it.
func StartedIn(tx *store.Tx, dir string) ([]string, error) {
	return store.Column[string](tx, "SELECT name FROM jobs WHERE end_time IS NULL AND instr((spec ->> 'dir') || '/', ? || '/') = 1", dir)
}

// ReusedBranch reports whether another job with the name of some earlier work has been started on its branch since then.
func ReusedBranch(tx *store.Tx, earlier store.Subject, branch string, since store.Time) (bool, error) {
	found, err := store.Column[int](tx, "SELECT 1 FROM jobs WHERE name = ? AND repo = ? AND uuid <> ? AND start_time > ? AND state ->> '$.worktree.branch' = ?",
		earlier.Name, earlier.Repo, earlier.UUID, since, branch)
	return len(found) > 0, err
}

// Interrupted lists the jobs of no run that a reboot or a crash cut off, but for those whose name a later job has taken.
func (js *Jobs) Interrupted(ctx context.Context, repo *string) ([]*job.Job, error) {
	if _, err := js.List(ctx, job.Filter{Repo: repo, Alone: true, Live: true}); err != nil {
		return nil, err
	}
	return store.Get(js.Store, func(tx *store.Tx) ([]*job.Job, error) {
		return js.selectAll(tx, `run = '' AND (?1 IS NULL OR repo = ?1) AND end_time IS NOT NULL AND status <> 'succeeded'
			AND state ->> 'interrupted' AND NOT EXISTS (
				SELECT 1 FROM jobs later WHERE later.name = jobs.name AND later.repo = jobs.repo AND later.start_time > jobs.start_time)
			ORDER BY start_time`, repo)
	})
}

// MarkSeen records when ended jobs were found to need nothing of the person, so that status reads them no more. The zero time undoes that.
func MarkSeen(tx *store.Tx, uuids []string, at store.Time) error {
	return tx.Do("UPDATE jobs SET dismissed = coalesce(?, 0) WHERE uuid IN (SELECT value FROM json_each(?))", at, store.JSON(uuids))
}
