package job

import (
	"context"

	"oarlock/internal/agent"
	"oarlock/internal/git"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// question is what a job's agent waits to be told, if it has changed nothing since before, its seal when it was last launched.
func (js *Jobs) question(ctx context.Context, j *Job, before string) string {
	a := j.Spec.Agent
	if a == nil || a.Interactive || a.Schema != "" || j.Spec.Owner.Run != "" {
		return ""
	}
	question := text.QuestionIn(j.Last().Text)
	if question == "" {
		return ""
	}
	// If it cannot be told whether anything has changed, the question is worth a look.
	var changed []string
	if w := j.Worktree; w != nil {
		changed, _ = git.Bare(j.Repo).Changed(ctx, before, w.Change().To)
	} else if record, _ := store.Get(js.Store, func(tx *store.Tx) (*agent.Record, error) { return agent.OfJob(tx, j.UUID) }); record != nil {
		changed = record.Claims
	}
	if len(changed) > 0 {
		return ""
	}
	return question
}
