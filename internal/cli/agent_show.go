package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"oarlock/internal/agent"
	"oarlock/internal/claim"
	"oarlock/internal/store"
)

func agentRecord(ctx context.Context, app *App, uuid string) (agent.Record, error) {
	s, err := app.store()
	if err == nil {
		err = claim.RefreshFor(ctx, s, uuid)
	}
	if err != nil {
		return agent.Record{}, err
	}
	return agent.Show(s, uuid)
}

func showAgent(ctx context.Context, app *App, t target) error {
	r, err := agentRecord(ctx, app, t.UUID)
	if err != nil {
		return err
	}
	return app.print(r, func(w io.Writer) { describeAgent(w, r) })
}

func describeAgent(w io.Writer, r agent.Record) {
	var subagents, waits []string
	for _, s := range r.Subagents {
		subagents = append(subagents, strings.TrimSpace(string(s.Type)+" "+s.ID))
	}
	for _, wait := range append(r.WaitsFor, r.Waiters...) {
		waits = append(waits, waitLine(wait))
	}
	pid, forkOf := "", r.ForkOf
	if r.PID != nil {
		pid = fmt.Sprint(*r.PID)
	}
	if r.Fork && forkOf == "" {
		forkOf = store.Text("a conversation that oarlock has not seen")
	}
	fields(w, "agent", r.Name, "kind", string(r.Kind), "activity", agentState(r), "question", string(r.Question),
		"task", string(r.Task), "blocked", string(r.BlockedReason), "checkout", string(r.Checkout), "branch", string(r.Branch),
		"holds", strings.Join(r.Claims, "\n"), "waits", strings.Join(waits, "\n"),
		"fork of", string(forkOf), "forks", strings.Join(r.Forks, ", "), "subagents", strings.Join(subagents, "\n"),
		"pid", pid, "terminal", string(r.Terminal), "tmux pane", string(r.TmuxPane),
		"started", clock(r.StartTime), "ended", clock(r.EndTime),
		"conversation", string(r.ConversationID), "uuid", r.UUID, "last message", string(r.LastMessage))
}

func stopAgent(ctx context.Context, app *App, t target) error {
	caller, err := app.caller()
	if err != nil {
		return err
	}
	r, err := agent.Show(app.opened, t.UUID)
	if err != nil {
		return err
	}
	if r.Live && r.RunByJob() {
		return stopJob(ctx, app, target{Subject: store.Subject{Type: store.Job, UUID: string(r.Job), Name: r.Name}})
	}
	outcome, err := agent.Stop(ctx, app.opened, caller, t.UUID)
	if err != nil {
		return err
	}
	if r, err = agent.Show(app.opened, t.UUID); err != nil {
		return err
	}
	switch outcome {
	case agent.AlreadyEnded:
		return app.say(r, "%s had already ended", r.Name)
	case agent.RecordEnded:
		return app.say(r, "ended %s and its claims; its process got no signal, since it may serve others", r.Name)
	default:
		return app.say(r, "stopped %s; its claims are free and its changes are still in the checkout", r.Name)
	}
}
