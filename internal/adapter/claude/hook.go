package claude

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"oarlock/internal/adapter"
)

func (Adapter) ParseHook(payload []byte) (adapter.Event, error) {
	p, e, err := adapter.ReadStandardEvent(payload)
	if err != nil {
		return e, err
	}
	e.Allow = levelOf(p["permission_mode"].Str)
	switch e.Name {
	case "PreToolUse", "PostToolUse":
		describeTool(&e, p["tool_input"])
	case "PostToolUseFailure":
		e.Type, e.TakesContext = adapter.AfterTool, true
		e.Tool = adapter.Tool{CallID: p["tool_use_id"].Str, Name: p["tool_name"].Str, Failed: true}
		describeTool(&e, p["tool_input"])
	case "UserPromptSubmit":
		if strings.HasPrefix(e.Text, "<task-notification>") {
			e.Text = ""
		}
	case "PermissionRequest":
		if question := p["tool_input"].Get("questions.0.question").Str; question != "" {
			e.Text = question
		}
	case "StopFailure":
		e.Type, e.Text = adapter.TurnEnd, p["last_assistant_message"].Str
	case "Notification":
		readNotification(&e, p)
	}
	return e, nil
}

func levelOf(mode string) adapter.Allow {
	switch mode {
	case "":
		return ""
	case "acceptEdits", "bypassPermissions":
		return adapter.AllowEdit
	case "plan", "dontAsk":
		return adapter.AllowRead
	default:
		return adapter.AllowAsk
	}
}

func readNotification(e *adapter.Event, p adapter.Payload) {
	switch p["notification_type"].Str {
	case "permission_prompt", "elicitation_dialog":
		e.Type, e.Text, e.Reminds = adapter.NeedsInput, p["message"].Str, true
	case "idle_prompt":
		// Esc fires no hook, so this can be the only sign that a turn is over.
		e.Type = adapter.TurnEnd
	}
}

func (Adapter) EncodeReply(e adapter.Event, r adapter.Reply) []byte {
	return adapter.StandardReply(e, r)
}

// IsCLI implements adapter.Hooks. The native installer names the program after its version, and older releases run under node.
func (Adapter) IsCLI(name string, args []string) bool {
	if name == "claude" || name == "claude.exe" {
		return true
	}
	if len(args) > 1 && (name == "node" || name == "bun") {
		args = args[1:]
	}
	if len(args) == 0 {
		return false
	}
	return filepath.Base(args[0]) == "claude" || strings.Contains(args[0], "/@anthropic-ai/claude-code/") ||
		strings.Contains(args[0], "/claude/versions/")
}

func (Adapter) ShellConversation(getenv adapter.Getenv) string {
	return getenv("CLAUDE_CODE_SESSION_ID")
}

func (Adapter) ForkParent(e adapter.Event, cliArgs []string) (parent string, read bool) {
	if adapter.FindFlag(cliArgs, "--fork-session") >= 0 {
		// The value may also be a conversation's title.
		if id, _ := adapter.CutFlag(cliArgs, "--resume", "-r"); isID(id) && id != e.ConversationID {
			return id, false
		}
	}
	// The history is copied into the transcript late: it is sure to be there only once a tool has run or the turn is over.
	if e.Type != adapter.AfterTool && e.Type != adapter.TurnEnd {
		return "", false
	}
	if info, err := os.Stat(e.Transcript); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	file, err := os.Open(e.Transcript)
	if err != nil {
		return "", false
	}
	defer file.Close()
	return lastOtherConversation(file, e.ConversationID), true
}

const idLength = 36

func isID(s string) bool { return len(s) == idLength && strings.Count(s, "-") == 4 }

// lastOtherConversation finds who made the last request before this conversation did. Earlier ones may be a grandparent's.
// It reads from quote to quote, so a line of any length costs no memory.
func lastOtherConversation(transcript io.Reader, own string) string {
	reader := bufio.NewReaderSize(transcript, 64<<10)
	last := ""
	for {
		piece, err := reader.ReadSlice('"')
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil {
			return last
		}
		if string(piece) != `requestSessionId"` {
			continue
		}
		ahead, _ := reader.Peek(2 * idLength) // short at the end of the file
		if parts := bytes.SplitN(ahead, []byte(`"`), 3); len(parts) == 3 && string(parts[1]) != own {
			last = string(parts[1])
		}
	}
}

// Unattended implements adapter.Sleeper.
func (Adapter) Unattended(getenv adapter.Getenv) bool {
	return getenv("CLAUDE_CODE_SESSION_ATTENDED") == "0"
}
