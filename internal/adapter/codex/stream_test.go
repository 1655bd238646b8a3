package codex

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/adaptertest"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func outcome(output string, exitCode int) adapter.Outcome {
	stream, _ := adaptertest.Play(Adapter{}, output)
	return stream.Outcome(exitCode, adaptertest.Now())
}

func TestRecordedFailures(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]adapter.FailureClass{
		"401": adapter.Auth, "429": adapter.RateLimit, "503": adapter.Overload, "529": adapter.Overload, "quota": adapter.Credit,
		"sigkill": "", "no-connection": "",
	} {
		o := outcome(adaptertest.Read(t, "stream-"+name+".jsonl"), 0)
		if o.Success || (o.Failure == nil) != (want == "") || o.Failure != nil && o.Failure.Class != want {
			t.Errorf("%s: %+v, %+v; want %s", name, o, o.Failure, want)
		}
	}
	if f := outcome("Error: thread/resume failed: no rollout found for thread id 1\n", 1).Failure; f.Class != adapter.NoConversation {
		t.Errorf("%+v", f)
	}
}

func TestRecordedWork(t *testing.T) {
	t.Parallel()
	stream, entries := adaptertest.Play(Adapter{}, adaptertest.Read(t, "stream-tools.jsonl"))
	p := stream.Progress()
	if p.Busy || !p.Finished || p.CostUSD != nil || *p.Tokens != (adapter.Tokens{Input: 6000, Output: 300}) || p.ConversationID == "" {
		t.Errorf("%+v", p)
	}
	if o := stream.Outcome(0, adaptertest.Now()); !o.Success || o.Text != "fin" || stream.Outcome(1, adaptertest.Now()).Success {
		t.Errorf("%+v", o)
	}
	if !slices.Contains(entries, adapter.Entry{Type: adapter.ToolResult, Tool: "oar.ping", Text: "pong"}) {
		t.Errorf("%v", entries)
	}
	if stream, _ := adaptertest.Play(Adapter{}, adaptertest.Read(t, "stream-sigkill.jsonl")); !stream.Progress().Busy {
		t.Error("not busy inside a command")
	}
}

func TestTheTranscriptHasTheExactReset(t *testing.T) {
	home := t.TempDir()
	t.Setenv("CODEX_HOME", home)
	recorded := adaptertest.Read(t, "stream-usage-limit.jsonl")
	if f := outcome(recorded, 1).Failure; f.Class != adapter.UsageLimit || f.ResetAt.Format("15:04:05") != "12:51:00" {
		t.Errorf("from the text: %+v", f)
	}
	write(t, filepath.Join(home, "sessions/2026/12/25/rollout-2026-12-25T10-50-41-01a2acd3-0b1e-7be0-a621-18417d0df469.jsonl"),
		adaptertest.Read(t, "rollout-usage-limit.jsonl"))
	for _, output := range []string{recorded, strings.ReplaceAll(recorded, "at 12:50 PM", "later")} {
		if f := outcome(output, 1).Failure; f.ResetAt.Unix() != 1798203041 {
			t.Errorf("from the transcript: %+v", f)
		}
	}
}

func TestACommandThatTheStreamLeavesOutIsFoundInTheTranscript(t *testing.T) {
	home := t.TempDir()
	t.Setenv("CODEX_HOME", home)
	const turn = `{"payload":{"type":"task_started"}}` + "\n"
	call := func(command, code, output string) string {
		return `{"payload":{"type":"function_call","call_id":"c","arguments":"{\"cmd\":\"` + command + `\"}"}}` + "\n" +
			`{"payload":{"type":"function_call_output","call_id":"c","output":"Process exited with code ` + code + `\nOutput:\n` + output + `"}}` + "\n"
	}
	after := func(transcript string) adapter.Outcome {
		write(t, filepath.Join(home, "sessions/2026/12/25/rollout-1-t.jsonl"), transcript)
		return outcome(`{"type":"thread.started","thread_id":"t"}`+"\n"+`{"type":"turn.completed"}`+"\n", 0)
	}
	const denied = "socket: Operation not permitted"
	o := after(turn + call("earlier", "1", denied) + turn + call("cat log", "0", denied) + call("serve", "1", denied))
	if want := []adapter.Refusal{{Tool: "shell", Input: "serve", Flag: needsNetwork}}; !o.Success || !slices.Equal(o.Refusals, want) {
		t.Errorf("%+v", o)
	}
	if o := after(turn + call("ls", "1", "bwrap: Can't mount proc: Operation not permitted")); o.Success || !strings.Contains(o.Failure.Message, "mount proc") {
		t.Errorf("%+v", o)
	}
}

func TestOnlyTheCLIsOwnErrorsAreLimits(t *testing.T) {
	t.Parallel()
	o := outcome(strings.ReplaceAll(`{"type":"thread.started","thread_id":"t"}
{"type":"item.completed","item":{"id":"1","type":"command_execution","aggregated_output":"LIMIT","status":"failed"}}
{"type":"item.completed","item":{"id":"2","type":"agent_message","text":"LIMIT"}}
2026-12-25T12:04:45Z ERROR codex_core::tools::router: error=Command blocked by PreToolUse hook: held. Command: cat <<EOF
LIMIT
`, "LIMIT", "You've hit your usage limit. Try again at 3:05 PM."), 1)
	if o.Failure != nil || len(o.Refusals) != 0 {
		t.Errorf("%+v", o)
	}
}
