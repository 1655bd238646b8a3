package testkit

import (
	"encoding/json"
	"maps"
	"strings"
	"sync"
	"testing"

	"oarlock/internal/standin"
	"oarlock/internal/store"
)

// AgentRecord is an agent as scripts read it.
type AgentRecord struct {
	UUID, Name, Kind, ConversationID, Activity, Task string
	Question, ForkOf, StartedBy, LastMessage         string
	Live, Fork                                       bool
	PID, Unread                                      int
	Claims, Forks                                    []string
	Subagents                                        []struct{ ID, Type string }
	WaitsFor, Waiters                                []struct {
		Path, Agent, Holder string
		HolderIdle, Waiting bool
	}
}

func (w *World) ShowAgent(name string) (r AgentRecord) {
	w.T.Helper()
	w.JSON(&r, "show", name)
	return r
}

func (w *World) Agents(flags ...string) (all []AgentRecord) {
	w.T.Helper()
	w.JSON(&all, append([]string{"agents"}, flags...)...)
	return all
}

// Holds lists an agent's claims, with spaces between.
func (w *World) Holds(name string) string { return strings.Join(w.ShowAgent(name).Claims, " ") }

func (w *World) CountEvents(kind string) int {
	return len(Must(store.Get(w.Store(), func(tx *store.Tx) ([]store.Event, error) {
		return tx.Events(store.EventFilter{Types: []string{kind}})
	}))(w.T))
}

// EditCall is the payload of a Write call. more are names and values in turn.
func EditCall(path, call string, more ...string) Fields {
	f := Fields{"tool_name": "Write", "tool_use_id": call, "tool_input": Fields{"file_path": path, "content": "x"}}
	for i := 0; i < len(more); i += 2 {
		f[more[i]] = more[i+1]
	}
	return f
}

// ShellCall is the payload of a Bash call.
func ShellCall(command, call string) Fields {
	return Fields{"tool_name": "Bash", "tool_use_id": call, "tool_input": Fields{"command": command}}
}

// Payload is all that a hook reads.
func (w *World) Payload(conversation, event string, f Fields) string {
	all := Fields{"session_id": conversation, "hook_event_name": event, "cwd": w.Dir}
	maps.Copy(all, f)
	return string(Must(json.Marshal(all))(w.T))
}

// Hook calls a hook as a child of the test, which so becomes the process of all such conversations.
func (w *World) Hook(kind, payload string) Result {
	cmd := w.Command("hook", kind)
	cmd.Stdin = strings.NewReader(payload)
	return w.Exec(cmd)
}

// Passes fails the test unless a hook let a call through, and returns what the model was told.
func Passes(t testing.TB, r standin.Response) string {
	t.Helper()
	if r.Denied != "" || r.Status != 0 || strings.Contains(r.Raw, "allow") || strings.Contains(r.Raw, "unguarded") {
		t.Fatalf("the call did not simply pass: %+v", r)
	}
	return r.Context
}

// Silent is Passes for a hook that prints nothing.
func Silent(t testing.TB, r standin.Response) {
	t.Helper()
	Equal(t, "the hook's output", Passes(t, r)+r.Raw, "")
}

// Denied fails the test unless a hook denied a call, with every part in its reason.
func Denied(t testing.TB, r standin.Response, parts ...string) {
	t.Helper()
	if r.Denied == "" {
		t.Fatalf("the call was not denied: %+v", r)
	}
	Contains(t, r.Denied, parts...)
}

// Exits fails the test unless a command exited with that status, and printed every part.
func Exits(t testing.TB, r Result, status int, parts ...string) {
	t.Helper()
	if r.Status != status {
		t.Fatalf("want exit status %d: %+v", status, r)
	}
	Contains(t, r.Stdout+r.Stderr, parts...)
}

// HookAll has agents leave a barrier together, each with a PreToolUse.
func HookAll(t *testing.T, all []*Agent, call func(i int) Fields) []standin.Response {
	t.Helper()
	answers := make([]standin.Response, len(all))
	barrier := make(chan struct{})
	var group sync.WaitGroup
	for i, a := range all {
		group.Go(func() {
			<-barrier
			answers[i] = a.Hook("PreToolUse", call(i))
		})
	}
	close(barrier)
	group.Wait()
	return answers
}
