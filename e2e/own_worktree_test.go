//go:build e2e

package e2e

import (
	"testing"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/testkit"
)

func TestClaudeCodeMakesNoWorktreeInAWorktreeJob(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Claude)
	lane := w.Model.Script("ISOLATE",
		mockmodel.Call("EnterWorktree", map[string]any{"name": "side"}),
		mockmodel.Call("Agent", map[string]any{"description": "Help", "prompt": "help", "subagent_type": "general-purpose", "isolation": "worktree"}),
		mockmodel.Write("made.txt", "made\n"), mockmodel.Say("Written."))
	w.OK("start", "--worktree", "--name", "job", "--agent", "claude", "ISOLATE things")
	w.Finish("job")
	for _, tool := range []string{"EnterWorktree", "Agent"} {
		testkit.Contains(t, lane.Told(), "PreToolUse:"+tool+" hook error: oarlock: you are already in a worktree of your own")
	}
	testkit.Contains(t, w.OK("diff", "job"), "made.txt")
	testkit.Equal(t, "a worktree under the checkout", w.Exists(".claude/worktrees"), false)
}
