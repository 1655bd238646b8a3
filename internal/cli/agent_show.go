package cli

import (
	"fmt"
	"io"
	"strings"

	"oarlock/internal/agent"
	"oarlock/internal/store"
)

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
