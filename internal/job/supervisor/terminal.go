package supervisor

import (
	"cmp"
	"context"
	"os/exec"

	"oarlock/internal/adapter"
	"oarlock/internal/agent"
	"oarlock/internal/backend"
	"oarlock/internal/job"
	"oarlock/internal/problem"
	"oarlock/internal/store"
)

// Attach is the command that puts a terminal on a live job's own. It is nil for a job that has none.
func (js *Jobs) Attach(ctx context.Context, j *job.Job) (*exec.Cmd, error) {
	if j.Status.Ended() {
		return nil, problem.New(problem.Failed, "%s has ended: %s", j.Name, j.Summary()).
			WithHint("read it with: oarlock logs %[1]s, or continue with: oarlock resume %[1]s", j.Name)
	}
	if !j.HasTerminal() {
		return nil, nil
	}
	_, l, err := js.backendOf(j)
	return backend.AttachCommand(ctx, l), err
}

// Revive brings back an agent that was started by hand and has ended, as an interactive job with its name and conversation.
func (js *Jobs) Revive(ctx context.Context, uuid, startedBy string, r job.ResumeSpec) (job.Resumed, error) {
	a, err := store.Get(js.Store, func(tx *store.Tx) (agent.Agent, error) { return agent.Get(tx, uuid) })
	switch {
	case err != nil:
		return job.Resumed{}, err
	case a.Alive():
		return job.Resumed{}, problem.New(problem.JobRunning, "%s is still running", a.Name).WithHint("write to it with: oarlock send %s TEXT", a.Name)
	case a.Job != "":
		return js.Resume(ctx, string(a.Job), r)
	case a.ConversationID == "", r.Fresh, len(r.Command) > 0:
		return job.Resumed{}, problem.New(problem.Usage, "%s was started by hand, so only a conversation that it had can be resumed", a.Name).
			WithHint("start another with: oarlock start --agent %s", a.Kind)
	}
	allow := cmp.Or(r.Allow, a.Allow, adapter.AllowAsk)
	j, err := js.Start(ctx, job.Spec{
		Name: a.Name, Repo: string(a.Repo), Dir: cmp.Or(string(a.Checkout), "."), Env: r.Env, Timeout: r.Timeout, StartedBy: startedBy,
		Backend: backend.Options{Kind: backend.Tmux},
		Agent: &job.AgentSpec{
			Kind: a.Kind, Interactive: true, Conversation: string(a.ConversationID), Revives: a.UUID,
			Allow: allow, Model: r.Model, Prompt: r.Prompt, BudgetUSD: r.BudgetUSD, OnLimit: r.OnLimit,
		},
	})
	if err != nil {
		return job.Resumed{}, err
	}
	resumed := j.Resumed(0, nil)
	runs := "runs as with --allow " + string(allow)
	if allow == adapter.AllowAsk {
		runs = "asks you before it edits or runs anything"
	}
	resumed.Warnings = append(resumed.Warnings, "the flags that "+a.Name+" was started with are not known, so it "+runs)
	return resumed, nil
}
