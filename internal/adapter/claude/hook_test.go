package claude

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/adaptertest"
)

func TestRecordedHooks(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"SessionStart-startup":           "session-start",
		"SessionStart-resume":            "session-start resume",
		"SessionStart-compact":           "session-start compact",
		"SessionStart-clear":             "session-start clear",
		"SessionStart-fork":              "session-start fork",
		"SessionEnd":                     "session-end",
		"UserPromptSubmit":               "prompt go",
		"PreToolUse-Write":               "before-tool /home/user/project/b.txt",
		"PreToolUse-Edit":                "before-tool /home/user/project/a.txt",
		"PreToolUse-NotebookEdit":        "before-tool /home/user/project/n.ipynb",
		"PreToolUse-Bash":                "before-tool /home/user/bin/hook probe; echo x > c.txt",
		"PreToolUse-mcp__oar__ping":      "before-tool",
		"PreToolUse-subagent":            "before-tool ab8185f217ac443ee /home/user/project/s.txt",
		"PostToolUse-Edit":               "after-tool /home/user/project/a.txt",
		"PostToolUseFailure":             "after-tool exit 3",
		"PermissionRequest":              "needs-input allow Write: /home/user/project/p1",
		"Notification-permission_prompt": "needs-input Claude needs your permission",
		"Notification-idle_prompt":       "turn-end",
		"Stop":                           "turn-end all done",
		"StopFailure-usage-limit":        "turn-end You've hit your limit · resets 12:50pm (UTC)",
		"SubagentStart":                  "subagent-start ab8185f217ac443ee",
		"SubagentStop":                   "subagent-end ab8185f217ac443ee",
		"PreCompact":                     "other",
	} {
		e := adaptertest.Parse(t, Adapter{}, adaptertest.Read(t, "hook-"+name+".json"))
		facts := fmt.Sprintln(e.Type, e.Cause, e.SubagentID, e.Text, strings.Join(e.Tool.Paths, " "), e.Tool.Command)
		if got := strings.Join(strings.Fields(facts), " "); got != want {
			t.Errorf("%s: %s, want %s", name, got, want)
		}
		if e.CanContinue != (name == "Stop") || e.Tool.Failed != (name == "PostToolUseFailure") {
			t.Errorf("%s: %+v", name, e)
		}
	}
}

func TestAReplySaysOnlyWhatItsEventCanCarry(t *testing.T) {
	t.Parallel()
	all := adapter.Reply{Deny: "D", Context: "C", Continue: "K"}
	for name, want := range map[string]string{
		"PreToolUse-Write": `{"hookSpecificOutput":{"additionalContext":"C","hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"D"}}`,
		"PostToolUse-Edit": `{"hookSpecificOutput":{"additionalContext":"C","hookEventName":"PostToolUse"}}`,
		"Stop":             `{"decision":"block","reason":"K"}`,

		"PermissionRequest": "", "SessionEnd": "", "StopFailure-usage-limit": "",
	} {
		e := adaptertest.Parse(t, Adapter{}, adaptertest.Read(t, "hook-"+name+".json"))
		if got := strings.TrimSpace(string(Adapter{}.EncodeReply(e, all))); got != want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestForkParent(t *testing.T) {
	t.Parallel()
	const own, parent, grandparent = "00000000-0000-4000-8000-000000000000", "11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"
	e := adapter.Event{Type: adapter.SessionStart, ConversationID: own, Transcript: filepath.Join(t.TempDir(), "t.jsonl")}
	expect := func(args []string, want string, wantRead bool) {
		t.Helper()
		if got, read := (Adapter{}).ForkParent(e, args); got != want || read != wantRead {
			t.Errorf("ForkParent(%s, %v) = %q, %v", e.Type, args, got, read)
		}
	}
	expect([]string{"claude", "--resume", parent, "--fork-session"}, parent, false)
	expect([]string{"claude", "--fork-session", "--resume=" + parent}, parent, false)
	expect([]string{"claude", "--resume", parent}, "", false)
	e.Type = adapter.AfterTool
	expect(nil, "", false)

	line := func(id, said string) string {
		return adapter.JSON(map[string]string{"message": said, "requestSessionId": id}) + "\n"
	}
	transcript := line(grandparent, "a") + line(parent, strings.Repeat("x", 1<<20)) + line(own, line(grandparent, "quoted"))
	if err := os.WriteFile(e.Transcript, []byte(transcript), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(nil, parent, true)
}

func BenchmarkParseHookOf64MiB(b *testing.B) {
	content := strings.Repeat("a line of \"code\"\n", 64<<20/20)
	payload := []byte(adapter.JSON(map[string]any{
		"session_id": "s", "hook_event_name": "PreToolUse", "tool_name": "Write",
		"tool_input": map[string]string{"content": content, "file_path": "/a"},
	}))
	b.SetBytes(int64(len(payload)))
	b.ReportAllocs()
	for b.Loop() {
		if e, err := (Adapter{}).ParseHook(payload); err != nil || len(e.Tool.Paths) != 1 {
			b.Fatal(e, err)
		}
	}
}

func TestAPermissionModeIsNeverRoundedUp(t *testing.T) {
	for mode, want := range map[string]adapter.Allow{
		"": "", "plan": adapter.AllowRead, "dontAsk": adapter.AllowRead, "default": adapter.AllowAsk, "auto": adapter.AllowAsk,
		"acceptEdits": adapter.AllowEdit, "bypassPermissions": adapter.AllowEdit,
	} {
		e := adaptertest.Parse(t, Adapter{}, `{"hook_event_name": "Stop", "session_id": "1", "permission_mode": "`+mode+`"}`)
		if e.Allow != want {
			t.Errorf("%s: %q", mode, e.Allow)
		}
	}
}

func TestCallsThatMoveTheWorkAreKnown(t *testing.T) {
	t.Parallel()
	for call, want := range map[string]bool{
		`"Agent","tool_input":{"isolation":"remote"}`:                              true,
		`"Agent","tool_input":{"prompt":"help"}`:                                   false,
		`"Workflow","tool_input":{"script":"agent('a', {isolation: 'worktree'})"}`: true,
		`"Workflow","tool_input":{"script":"agent('a')"}`:                          false,
		`"RemoteTrigger","tool_input":{"action":"run"}`:                            true,
		`"RemoteTrigger","tool_input":{"action":"list"}`:                           false,
	} {
		e, err := Adapter{}.ParseHook([]byte(`{"hook_event_name":"PreToolUse","session_id":"s","tool_name":` + call + `}`))
		if err != nil || e.Tool.MakesWorktree != want {
			t.Errorf("%s: %+v, %v", call, e.Tool, err)
		}
	}
}
