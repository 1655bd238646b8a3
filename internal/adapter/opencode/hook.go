package opencode

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"oarlock/internal/adapter"
)

// sessionVariable is set by the plugin for the shell, which OpenCode tells nothing of the conversation.
const sessionVariable = "OARLOCK_OPENCODE_SESSION"

// ParseHook implements adapter.Hooks. A payload is what OpenCode gave the plugin, with the
// hook's name, the directory, and the root of the session, which for a subagent is another.
func (Adapter) ParseHook(payload []byte) (adapter.Event, error) {
	p, err := adapter.ReadPayload(payload)
	if err != nil {
		return adapter.Event{}, err
	}
	name, input := p["hook"].Str, p["input"]
	if name == "event" {
		name, input = p["event"].Get("type").Str, p["event"].Get("properties")
	}
	session := input.Get("sessionID").Str
	if name == "" || session == "" {
		return adapter.Event{}, errors.New("the payload names no hook or no session")
	}
	e := adapter.Event{Type: adapter.Other, Name: name, ConversationID: cmp.Or(p["root"].Str, session), Dir: p["directory"].Str}
	if session != e.ConversationID {
		e.SubagentID = session
	}
	switch name {
	case "tool.execute.before":
		e.Type, e.Tool = adapter.BeforeTool, toolOf(input, p["output"].Get("args"), e.Dir)
	case "tool.execute.after":
		e.Type, e.Tool, e.TakesContext = adapter.AfterTool, toolOf(input, input.Get("args"), e.Dir), true
	case "tool.execute.error":
		e.Type, e.Tool = adapter.AfterTool, toolOf(input, input.Get("args"), e.Dir)
		e.Tool.Failed = true
	case "permission.asked":
		e.Type, e.Text = adapter.NeedsInput, "allow "+input.Get("permission").Str+": "+input.Get("patterns.0").Str
	case "question.asked":
		e.Type, e.Text = adapter.NeedsInput, input.Get("questions.0.question").Str
	default:
		readTurn(&e, input)
	}
	return e, nil
}

// readTurn reads the starts and ends of sessions and turns.
func readTurn(e *adapter.Event, input gjson.Result) {
	if e.SubagentID != "" {
		switch e.Name {
		case "chat.message":
			e.Type = adapter.SubagentStart
		case "session.idle":
			e.Type = adapter.SubagentEnd
		}
		return
	}
	switch e.Name {
	case "session.created":
		e.Type = adapter.SessionStart
	case "session.forked":
		e.Type, e.Cause, e.Parent = adapter.SessionStart, adapter.Forked, input.Get("parent").Str
	case "session.switched":
		e.Type, e.Cause = adapter.SessionStart, adapter.Cleared
	case "session.compacted":
		e.Type, e.Cause = adapter.SessionStart, adapter.Compacted
	case "session.deleted":
		e.Type = adapter.SessionEnd
	case "chat.message":
		e.Type, e.Text, e.TakesContext = adapter.Prompt, input.Get("text").Str, true
		if e.Text == adapter.WakeSentence {
			e.Text = ""
		}
	case "experimental.text.complete":
		// Once a session is idle it is too late, and any text may be the turn's last.
		e.CanContinue = true
	case "session.idle":
		e.Type = adapter.TurnEnd
	}
}

func toolOf(input, args gjson.Result, dir string) adapter.Tool {
	tool := adapter.Tool{Name: input.Get("tool").Str, CallID: input.Get("callID").Str}
	switch tool.Name {
	case "write", "edit", "multiedit":
		if path := args.Get("filePath").Str; path != "" {
			tool.Paths, tool.Replaces = []string{adapter.Absolute(dir, path)}, tool.Name == "write"
		}
	case "apply_patch", "patch":
		tool.SetPatch(dir, args.Get("patchText").Str)
	case "bash":
		tool.Command = args.Get("command").Str
		if path := args.Get("workdir").Str; path != "" {
			tool.Dir = adapter.Absolute(dir, path)
		}
	}
	return tool
}

// EncodeReply implements adapter.Hooks, for the plugin.
func (Adapter) EncodeReply(e adapter.Event, r adapter.Reply) []byte {
	reply := map[string]string{}
	if r.Deny != "" && e.Type == adapter.BeforeTool {
		reply["deny"] = r.Deny
	}
	if r.Context != "" && e.TakesContext {
		reply["context"] = r.Context
	}
	if r.Continue != "" && e.CanContinue {
		reply["context"] = r.Continue
	}
	if r.Warning != "" {
		reply["warning"] = r.Warning
	}
	if len(reply) == 0 {
		return nil
	}
	return []byte(adapter.JSON(reply) + "\n")
}

// IsCLI implements adapter.Hooks. npm installs the program as opencode.exe on every system, or as .opencode.
func (Adapter) IsCLI(name string, args []string) bool {
	isProgram := func(path string) bool {
		return strings.TrimSuffix(strings.TrimPrefix(filepath.Base(path), "."), ".exe") == "opencode"
	}
	return isProgram(name) || len(args) > 0 && isProgram(args[0])
}

func (Adapter) ShellConversation(getenv adapter.Getenv) string { return getenv(sessionVariable) }

// Unattended implements adapter.Sleeper.
func (Adapter) Unattended(getenv adapter.Getenv) bool { return getenv(headlessVariable) == "1" }

// ForkParent implements adapter.Hooks. The plugin has looked for it.
func (Adapter) ForkParent(e adapter.Event, _ []string) (parent string, read bool) {
	return e.Parent, true
}
