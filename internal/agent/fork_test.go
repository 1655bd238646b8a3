//go:build !race

package agent_test

import (
	"fmt"
	"testing"

	"github.com/google/uuid"

	"oarlock/internal/standin"
	. "oarlock/internal/testkit"
)

func TestAForkIsToldOfItsParent(t *testing.T) {
	t.Parallel()
	w := New(t)
	parent := w.Agent()
	name := parent.Name()
	parent.Write("a.go", "held")

	byFlags := w.SilentAgent(uuid.NewString(), "--fork-session", "-r", parent.ConversationID)
	Contains(t, Passes(t, byFlags.Hook("SessionStart", Fields{"source": "fork"})),
		"You are "+byFlags.Name(), "fork of "+name, "still running", "Do not stop "+name, "- "+name+" (your fork parent, live)")
	Denied(t, byFlags.Write("a.go", "mine"), name)
	Exits(t, byFlags.Run("stop", name), 1, "did not start")
	Exits(t, byFlags.Run("release", "--force", "a.go"), 3, name)

	twin := w.SilentAgent(parent.ConversationID)
	Contains(t, Passes(t, twin.Hook("SessionStart", Fields{"source": "resume"})), "fork of "+name)
	Exits(t, twin.Run("doing", "my own task"), 0, twin.Name())
	Contains(t, Passes(t, parent.Prompt("continue")), byFlags.Name()+" (your fork)", twin.Name()+" (your fork)")
	twin.Hook("SessionEnd", nil)
	Equal(t, "the parent's claims", w.Holds(name), "a.go")

	parent.Kill()
	Contains(t, Passes(t, byFlags.Hook("SessionStart", Fields{"source": "compact"})),
		"no longer running", "- "+name+" (your fork parent): ended")
	Equal(t, "lineage", w.ShowAgent(byFlags.Name()).ForkOf, name)
}

func TestAForksParentIsNamedOnceTheTranscriptExists(t *testing.T) {
	t.Parallel()
	w := New(t)
	parent, other, fork := w.Agent(), w.Agent(), w.SilentAgent(uuid.NewString())
	transcript := Fields{"transcript_path": w.Path("../fork.jsonl"), "source": "fork"}
	Contains(t, Passes(t, fork.Hook("SessionStart", transcript)), "You are a fork of another conversation")
	Silent(t, fork.Do(standin.Request{Shell: "true", Fields: transcript}))

	w.Write("../fork.jsonl", fmt.Sprintf(`{"requestSessionId":%q}`, parent.ConversationID))
	Contains(t, Passes(t, fork.Do(standin.Request{Shell: "true", Fields: transcript})), "fork of "+parent.Name(), "still running")
	w.Write("../fork.jsonl", fmt.Sprintf(`{"requestSessionId":%q}`, other.ConversationID))
	Silent(t, fork.Do(standin.Request{Shell: "true", Fields: transcript}))
	Equal(t, "lineage", w.ShowAgent(fork.Name()).ForkOf, parent.Name())
	Equal(t, "forks", fmt.Sprint(w.ShowAgent(parent.Name()).Forks), "["+fork.Name()+"]")
}

func TestABranchInsideTheCLIIsAFork(t *testing.T) {
	t.Parallel()
	w := New(t)
	a := w.Agent()
	name := a.Name()
	a.Hook("SessionEnd", Fields{"reason": "resume"})
	Contains(t, Passes(t, a.Hook("SessionStart", Fields{"source": "fork", "session_id": "branch"})),
		"fork of "+name, "no longer running")
}

func TestCodexSubagentsAndForks(t *testing.T) {
	t.Parallel()
	w := New(t)
	codex := func(conversation, event string, f Fields) string {
		return w.Hook("codex", w.Payload(conversation, event, f)).Stdout
	}
	patch := func(subagent string) Fields {
		return Fields{"tool_name": "apply_patch", "tool_use_id": subagent + "1", "agent_id": subagent,
			"tool_input": Fields{"command": "*** Begin Patch\n*** Add File: a.go\n+x\n*** End Patch"}}
	}
	codex("parent", "SessionStart", Fields{"source": "startup"})
	parent := w.Agents()[0].Name
	for _, subagent := range []string{"", "one", "two"} {
		Equal(t, "the answer to a member of the group", codex("parent", "PreToolUse", patch(subagent)), "")
	}

	w.Write("../rollout.jsonl", `{"type":"session_meta","payload":{"id":"fork","forked_from_id":"parent"}}`+"\n")
	Contains(t, codex("fork", "SessionStart", Fields{"source": "fork", "transcript_path": w.Path("../rollout.jsonl")}),
		parent+" (your fork parent, live)")
	Contains(t, codex("fork", "PreToolUse", patch("")), `"deny"`, parent)
}
