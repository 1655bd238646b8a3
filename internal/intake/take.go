package intake

import (
	"context"
	"errors"

	"oarlock/internal/failpoint"
	"oarlock/internal/follow"
	"oarlock/internal/forge"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
)

// take records an issue, and then starts its run and its follower. The caller has the lock.
func (in *Intake) take(ctx context.Context, issue *forge.Issue, url string) error {
	err := in.Store.Write(func(tx *store.Tx) error {
		return tx.Do("INSERT INTO issues (url, repo, label, stage) VALUES (?, ?, ?, ?)", url, in.Repo, in.Label, starting)
	})
	if err != nil {
		return err
	}
	failpoint.Hit("intake.recorded")
	err = in.Verbs.StartIssue(ctx, in.Task, issue)
	failpoint.Hit("intake.run")
	return errors.Join(err, in.finishTaking(ctx, taken{url: url}))
}

// finishTaking completes a take, whether or not that was cut off. One that has made no run is undone, so the issue is looked at afresh.
func (in *Intake) finishTaking(ctx context.Context, t taken) error {
	runs, err := store.ReadColumn[string](in.Store, "SELECT uuid FROM runs WHERE repo = ? AND site ->> '$.origin.issue' = ? ORDER BY start_time LIMIT 1", in.Repo, t.url)
	if err != nil {
		return err
	}
	if len(runs) == 0 {
		return in.Store.Write(func(tx *store.Tx) error { return tx.Do("DELETE FROM issues WHERE url = ?", t.url) })
	}
	r, err := run.Peek(in.Store, runs[0])
	if err == nil && r.Status == board.Interrupted {
		err = in.Verbs.Continue(ctx, r.UUID)
	}
	if err == nil {
		err = in.follow(ctx, r, t.url)
	}
	if err != nil {
		return err
	}
	failpoint.Hit("intake.followed")
	in.Log("took " + t.url + " as " + r.Name)
	return taken{t.url, started, r.UUID}.save(in.Store)
}

func (in *Intake) follow(ctx context.Context, r *run.Run, issue string) error {
	opts := in.Follow
	opts.Issue = issue
	_, err := follow.Start(ctx, in.Store, r.Subject(), "", opts, r.Site.Origin.StartedBy)
	return err
}
