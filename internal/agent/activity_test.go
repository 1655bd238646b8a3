//go:build !race

package agent_test

import (
	"testing"

	. "oarlock/internal/testkit"
)

func TestAPermissionQuestionShowsUntilTheNextToolCall(t *testing.T) {
	t.Parallel()
	w := New(t)
	a := w.Agent()
	name := a.Name()
	ask := Fields{"tool_name": "Bash", "tool_input": Fields{"command": "npm publish"}}
	Silent(t, a.Hook("PermissionRequest", ask))
	a.Hook("Notification", Fields{"notification_type": "permission_prompt", "message": "Claude needs your permission"})
	a.Hook("PreToolUse", EditCall(w.Path("a.go"), "1", "agent_id", "background"))
	r := w.ShowAgent(name)
	Equal(t, "the state", r.Activity+": "+r.Question, "needs-input: allow Bash: npm publish")
	Equal(t, "events", w.CountEvents("agent.needs-input"), 1)

	a.Shell("true")
	r = w.ShowAgent(name)
	Equal(t, "the state", r.Activity+": "+r.Question, "working: ")
	before := w.CountEvents("agent")
	a.Shell("true")
	Equal(t, "events when nothing changes", w.CountEvents("agent"), before)
	a.Hook("Stop", Fields{"last_assistant_message": "Published."})
	r = w.ShowAgent(name)
	Equal(t, "the state", r.Activity+": "+r.LastMessage, "idle: Published.")
}

func TestAnAgentNeedsInputUntilTheLastOfItsSubagentsPromptsIsAnswered(t *testing.T) {
	t.Parallel()
	w := New(t)
	a := w.Agent()
	name := a.Name()
	call := func(event, subagent string) {
		a.Hook(event, Fields{"agent_id": subagent, "tool_name": "Bash", "tool_use_id": subagent, "tool_input": Fields{"command": "make " + subagent}})
	}
	is := func(want string) {
		t.Helper()
		r := w.ShowAgent(name)
		Equal(t, "the state", r.Activity+": "+r.Question, want)
	}
	for _, order := range [][2]string{{"one", "two"}, {"two", "one"}} {
		a.Prompt("go")
		call("PermissionRequest", "one")
		call("PermissionRequest", "two")
		a.Hook("Notification", Fields{"notification_type": "permission_prompt", "message": "Claude needs your permission"})
		call("PostToolUse", order[0])
		call("SubagentStop", order[0])
		a.Prompt("<task-notification>done</task-notification>")
		is("needs-input: allow Bash: make " + order[1])
		call("PostToolUse", order[1])
		is("working: ")
	}

	call("PermissionRequest", "one")
	call("PermissionRequest", "")
	call("PostToolUse", "")
	a.Hook("Stop", nil)
	is("needs-input: allow Bash: make one")
	a.Prompt("leave that") // Esc closes a dialog without a hook
	is("working: ")
}
