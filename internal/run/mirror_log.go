package run

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"oarlock/internal/job/log"
	"oarlock/internal/proc"
	"oarlock/internal/remote"
	"oarlock/internal/run/board"
	"oarlock/internal/run/mirror"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// WorkerJob is a job that a worker has run for a task.
type WorkerJob struct {
	Run, Task, UUID string
}

// FindWorkerJob finds a job of a run on a cluster by the start of its uuid, or returns nil.
func FindWorkerJob(st *store.Store, prefix string) (*WorkerJob, error) {
	const minPrefix = 4
	if len(prefix) < minPrefix {
		return nil, nil
	}
	return store.Get(st, func(tx *store.Tx) (*WorkerJob, error) {
		return store.One(tx, func(j *WorkerJob) []any { return []any{&j.Run, &j.Task, &j.UUID} },
			`SELECT run, task, value ->> 'job' FROM runs JOIN attempts ON run = uuid, json_each(record, '$.jobs')
			WHERE cluster IS NOT NULL AND instr(value ->> 'job', ?) = 1 LIMIT 1`, strings.ToLower(prefix))
	})
}

// Log is the end of the job's log, as of its worker's last checkpoint, and whether more may come.
func (j *WorkerJob) Log(ctx context.Context, st *store.Store) (log string, running bool, err error) {
	r, err := Peek(st, j.Run)
	if err != nil {
		return "", false, err
	}
	t, err := GetTask(st, r, j.Task)
	if err != nil {
		return "", false, err
	}
	from := remote.Recall(ctx, r.Site.Repo(), r.Cluster.Remote)
	if r.Status.Live() {
		if err := mirror.FetchRefs(ctx, st, from, r.UUID, mirror.TaskFolder(j.Task)+"/*", "merge/*"); err != nil {
			return "", false, err
		}
	}
	file, merges := mirror.LogFile(j.UUID), r.Site.Refs()+mirror.MergeFence+":"
	found, err := from.Read(ctx, merges+mirror.TaskFolder(j.Task)+"/"+file, r.Site.Refs()+mirror.TaskFence(j.Task)+":"+file, merges+file)
	if err != nil {
		return "", false, err
	}
	running = r.Status.Live() && t.Status.Active() && t.Step != store.Text(board.StepMerge) && string(t.StepJob) == j.UUID
	return text.Clean(cmp.Or(string(found[0].Content), string(found[1].Content), string(found[2].Content))), running, nil
}

// Print writes the end of the job's log. To follow it, it asks the remote for each next checkpoint.
func (j *WorkerJob) Print(ctx context.Context, st *store.Store, out io.Writer, o log.PrintOptions) error {
	const askEvery = 2 * time.Second
	var seen string
	for first := true; ; first = false {
		log, running, err := j.Log(ctx, st)
		if err != nil {
			return err
		}
		news := log[overlap(seen, log):]
		if first && o.Tail >= 0 {
			lines := slices.Collect(strings.Lines(news))
			news = strings.Join(lines[max(0, len(lines)-o.Tail):], "")
		}
		if _, err := io.WriteString(out, news); err != nil || !o.Follow || !running {
			return err
		}
		seen = log
		if err := proc.SleepUntil(ctx, time.Now().Add(askEvery)); err != nil {
			return err
		}
	}
}

// overlap is how much of the start of next, a later tail of the same log, the end of seen has too.
func overlap(seen, next string) int {
	for rest := seen; rest != ""; _, rest, _ = strings.Cut(rest, "\n") {
		if strings.HasPrefix(next, rest) {
			return len(rest)
		}
	}
	return 0
}
