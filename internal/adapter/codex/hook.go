package codex

import (
	"cmp"
	"path/filepath"
	"strings"

	"oarlock/internal/adapter"
)

func (a Adapter) ParseHook(payload []byte) (adapter.Event, error) {
	p, e, err := adapter.ReadStandardEvent(payload)
	if err != nil {
		return e, err
	}
	if e.Name == "Interrupt" {
		e.Type = adapter.TurnEnd
	}
	if e.Type == adapter.Prompt && e.Text == adapter.WakeSentence {
		e.Text = ""
	}
	switch a.ClassOf(e.Tool.Name) {
	case adapter.Edits:
		e.Tool.SetPatch(e.Dir, p["tool_input"].Get("command").Str)
		response := p["tool_response"].Str
		e.Tool.Failed = strings.HasPrefix(response, "Exit code: ") && !strings.HasPrefix(response, "Exit code: 0")
	case adapter.Runs:
		e.Tool.Command = p["tool_input"].Get("command").Str
	default:
	}
	return e, nil
}

func (Adapter) EncodeReply(e adapter.Event, r adapter.Reply) []byte {
	return adapter.StandardReply(e, r)
}

// IsCLI implements adapter.Hooks. npm's wrapper runs under node, and may die before the program that it started.
func (Adapter) IsCLI(name string, args []string) bool {
	if name == "codex" {
		return true
	}
	if len(args) == 0 {
		return false
	}
	program := filepath.Base(args[0])
	return program == "codex" || strings.HasPrefix(program, "codex-x86_64-") || strings.HasPrefix(program, "codex-aarch64-")
}

// ShellConversation implements adapter.Hooks. In a subagent's shell the thread is the subagent's, and the session its parent's.
func (Adapter) ShellConversation(getenv adapter.Getenv) string {
	return cmp.Or(getenv("CODEX_SESSION_ID"), getenv("CODEX_THREAD_ID"))
}

func (Adapter) ForkParent(e adapter.Event, _ []string) (parent string, read bool) {
	if e.SubagentID != "" {
		return "", false // the transcript is the subagent's
	}
	return forkedFrom(e.Transcript)
}
