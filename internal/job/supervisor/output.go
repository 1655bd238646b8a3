package supervisor

import (
	"cmp"
	"context"
	"io"

	"oarlock/internal/job"
	"oarlock/internal/job/log"
)

// Print writes a job's log.
func (js *Jobs) Print(ctx context.Context, j *job.Job, out io.Writer, o log.PrintOptions) error {
	return j.Log().Print(ctx, out, o, func(ctx context.Context) error {
		_, err := js.Wait(ctx, j.UUID)
		return err
	})
}

// follow reads the latest launch's output from its start.
func follow(j *job.Job) *log.Follower {
	f := j.Log().Follow(j.Last().LogFrom, int64(cmp.Or(j.Spec.MaxLog, job.DefaultMaxLog)))
	if j.Last().Setup {
		f.Stream = nil
	}
	return f
}
