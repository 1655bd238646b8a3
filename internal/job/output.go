package job

import (
	"cmp"
	"context"
	"io"

	"oarlock/internal/job/log"
)

// Log is the job's output.
func (j *Job) Log() log.Log {
	l := log.Log{Path: j.LogPath, Ended: j.Status.Ended()}
	for _, launch := range j.History {
		l.Launches = append(l.Launches, launch.LogFrom)
	}
	if cli := j.cli(); cli != nil && !j.Spec.Agent.Interactive {
		l.NewStream = cli.NewStream
	}
	return l
}

// Output is the head and the tail of the latest launch's output in at most limit bytes, as a person would read it.
func (j *Job) Output(limit int) (string, error) {
	if j.Next != nil {
		return "", nil
	}
	return j.Log().Excerpt(j.Last().LogFrom, limit)
}

// Print writes a job's log.
func (js *Jobs) Print(ctx context.Context, j *Job, out io.Writer, o log.PrintOptions) error {
	return j.Log().Print(ctx, out, o, func(ctx context.Context) error {
		_, err := js.Wait(ctx, j.UUID)
		return err
	})
}

// follow reads the latest launch's output from its start.
func (j *Job) follow() *log.Follower {
	f := j.Log().Follow(j.Last().LogFrom, int64(cmp.Or(j.Spec.MaxLog, DefaultMaxLog)))
	if j.Last().Setup {
		f.Stream = nil
	}
	return f
}
