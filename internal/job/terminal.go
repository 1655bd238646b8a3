package job

import (
	"cmp"
	"context"
	"os/exec"

	"oarlock/internal/adapter"
	"oarlock/internal/agent"
	"oarlock/internal/backend"
	"oarlock/internal/problem"
	"oarlock/internal/store"
)

// HasTerminal reports whether a person can type into the job. A headless agent has none, also in tmux.
func (j *Job) HasTerminal() bool {
	return j.Spec.Backend.Kind == backend.Tmux && (j.Spec.Agent == nil || j.Spec.Agent.Interactive)
}

// Attach is the command that puts a terminal on a live job's own. It is nil for a job that has none.
func (js *Jobs) Attach(ctx context.Context, j *Job) (*exec.Cmd, error) {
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
func (js *Jobs) Revive(ctx context.Context, uuid, startedBy string, r ResumeSpec) (Resumed, error) {
	a, err := store.Get(js.Store, func(tx *store.Tx) (agent.Agent, error) { return agent.Get(tx, uuid) })
	switch {
	case err != nil:
		return Resumed{}, err
	case a.Alive():
		return Resumed{}, problem.New(problem.JobRunning, "%s is still running", a.Name).WithHint("write to it with: oarlock send %s TEXT", a.Name)
	case a.Job != "":
		return js.Resume(ctx, string(a.Job), r)
	case a.ConversationID == "", r.Fresh, len(r.Command) > 0:
		return Resumed{}, problem.New(problem.Usage, "%s was started by hand, so only a conversation that it had can be resumed", a.Name).
			WithHint("start another with: oarlock start --agent %s", a.Kind)
	}
	allow := cmp.Or(r.Allow, a.Allow, adapter.AllowAsk)
	j, err := js.Start(ctx, Spec{
		Name: a.Name, Repo: string(a.Repo), Dir: cmp.Or(string(a.Checkout), "."), Env: r.Env, Timeout: r.Timeout, StartedBy: startedBy,
		Backend: backend.Options{Kind: backend.Tmux},
		Agent: &AgentSpec{
			Kind: a.Kind, Interactive: true, Conversation: string(a.ConversationID), Revives: a.UUID,
			Allow: allow, Model: r.Model, Prompt: r.Prompt, BudgetUSD: r.BudgetUSD, OnLimit: r.OnLimit,
		},
	})
	if err != nil {
		return Resumed{}, err
	}
	resumed := j.resumed(0, nil)
	runs := "runs as with --allow " + string(allow)
	if allow == adapter.AllowAsk {
		runs = "asks you before it edits or runs anything"
	}
	resumed.Warnings = append(resumed.Warnings, "the flags that "+a.Name+" was started with are not known, so it "+runs)
	return resumed, nil
}
