package supervisor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"oarlock/internal/agent"
	"oarlock/internal/job"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// Get reads a job. If its command has exited, it sees to it that the record says so.
func (js *Jobs) Get(ctx context.Context, uuid string) (*job.Job, error) {
	j, err := js.read(uuid)
	if err != nil {
		return nil, err
	}
	return j, js.refresh(ctx, j)
}

// refresh brings j up to date with its processes.
func (js *Jobs) refresh(ctx context.Context, j *job.Job) error {
	if err := js.awaitVerdict(ctx, j); err != nil {
		return err
	}
	return js.noticeDeadShim(ctx, j)
}

// awaitVerdict gives the shim of a command that has exited a moment to record that, since only the shim
// has the exit code. It takes longer only to end what is left of the tree, or to seal a large worktree.
func (js *Jobs) awaitVerdict(ctx context.Context, j *job.Job) error {
	const patience, pause = 2 * time.Second, 5 * time.Millisecond
	if !launched(j) || !j.Last().Handle.Process.Dead() || !proc.Locked(js.lockPath(j.UUID)) || !js.commandExited(ctx, j) {
		return nil
	}
	wakeShim(j)
	launches, deadline := len(j.History), time.Now().Add(patience)
	for launched(j) && len(j.History) == launches && proc.Locked(js.lockPath(j.UUID)) && time.Now().Before(deadline) && ctx.Err() == nil {
		time.Sleep(pause)
		if err := js.reread(j); err != nil {
			return err
		}
	}
	return nil
}

// launched reports that the job is on record as running its latest launch.
func launched(j *job.Job) bool { return j.Status == job.Running && j.Next == nil }

// commandExited reports that the command of a launched job is proven to have exited.
func (js *Jobs) commandExited(ctx context.Context, j *job.Job) bool {
	b, l, err := js.backendOf(j)
	if err != nil || !l.Handle.Process.Dead() {
		return false
	}
	_, running, err := b.Attach(ctx, l) // a container may outlive its client
	return err == nil && !running
}

// wakeShim continues a shim that is under SIGSTOP. To any other it does nothing.
func wakeShim(j *job.Job) { _ = j.Shim.Signal(syscall.SIGCONT) }

// noticeDeadShim reconciles a job whose lock nobody holds.
func (js *Jobs) noticeDeadShim(ctx context.Context, j *job.Job) error {
	if j.Status.Ended() || proc.Locked(js.lockPath(j.UUID)) {
		return nil
	}
	return js.inTurn(ctx, j, func() error {
		_, err := js.reconcile(ctx, j)
		if j.Unwatched {
			js.Store.NoteDeath(job.EventUnwatched, j.Subject(), j.Shim)
		}
		return err
	})
}

// List reads jobs, oldest first, and notices deaths as Get does.
func (js *Jobs) List(ctx context.Context, f job.Filter) ([]*job.Job, error) {
	jobs, err := js.list(f)
	if err != nil {
		return nil, err
	}
	for _, j := range jobs {
		if err := js.refresh(ctx, j); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(jobs, func(j *job.Job) bool { return f.Live && j.Status.Ended() }), nil
}

func (js *Jobs) list(f job.Filter) ([]*job.Job, error) {
	conditions, args := []string{"true"}, []any{}
	if f.Repo != nil {
		conditions, args = append(conditions, "repo = ?"), append(args, *f.Repo)
	}
	if f.UUIDs != nil {
		conditions, args = append(conditions, "uuid IN (SELECT value FROM json_each(?))"), append(args, store.JSON(f.UUIDs))
	}
	if f.Run != "" || f.Alone {
		conditions, args = append(conditions, "run = ?"), append(args, f.Run)
	}
	where := strings.Join(conditions, " AND ")
	return store.Get(js.Store, func(tx *store.Tx) ([]*job.Job, error) {
		jobs, err := js.selectAll(tx, where+" AND end_time IS NULL", args...)
		if err == nil && !f.Live {
			if f.Current {
				where += " AND run = ''"
			}
			if !f.Since.IsZero() {
				where, args = where+" AND end_time >= ?", append(args, f.Since)
			}
			var ended []*job.Job
			// Chosen from an index alone, so that only their own rows are read.
			ended, err = js.selectAll(tx, "rowid IN (SELECT rowid FROM jobs WHERE "+where+
				" AND end_time IS NOT NULL ORDER BY end_time DESC LIMIT coalesce(nullif(?, 0), -1)) ORDER BY end_time DESC", append(args, f.Limit)...)
			slices.Reverse(ended)
			jobs = append(ended, jobs...)
		}
		if err != nil {
			return nil, err
		}
		slices.SortStableFunc(jobs, func(a, b *job.Job) int { return a.StartTime.Compare(b.StartTime.Time) })
		return jobs, errors.Join(addAgents(tx, jobs), addPlaces(tx, jobs...))
	})
}

func addAgents(tx *store.Tx, jobs []*job.Job) error {
	uuids := make([]string, len(jobs))
	for i, j := range jobs {
		uuids[i] = j.UUID
	}
	records, err := agent.OfJobs(tx, uuids)
	for _, j := range jobs {
		j.Agent = records[j.UUID]
	}
	return err
}
