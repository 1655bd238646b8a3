package adapter

import (
	"bytes"
	"encoding/json"
	"errors"
	"path/filepath"
	"unsafe"

	"github.com/tidwall/gjson"

	"oarlock/internal/guard"
)

// Payload is the top level of a hook's JSON input, by key.
type Payload map[string]gjson.Result

// ReadPayload checks a payload and indexes it without copying, since an edit carries a whole file.
// The caller must not change data afterwards.
func ReadPayload(data []byte) (Payload, error) {
	if !validJSON(data) {
		return nil, errors.New("the payload is not valid JSON")
	}
	root := gjson.Parse(unsafe.String(unsafe.SliceData(data), len(data))) //nolint:gosec // read only
	if !root.IsObject() {
		return nil, errors.New("the payload is not a JSON object")
	}
	return root.Map(), nil
}

// validJSON uses gjson's check, which is several times faster, unless its recursion could overflow the stack.
func validJSON(data []byte) bool {
	const safeDepth = 1 << 20
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > safeDepth {
		return json.Valid(data)
	}
	return gjson.ValidBytes(data)
}

// ReadEvent is ReadPayload, and fills in the fields that Claude Code, Codex and Gemini CLI name alike. The type is Other.
func ReadEvent(data []byte) (Payload, Event, error) {
	p, err := ReadPayload(data)
	if err != nil {
		return nil, Event{}, err
	}
	e := Event{
		Type:           Other,
		Name:           p["hook_event_name"].Str,
		ConversationID: p["session_id"].Str,
		SubagentID:     p["agent_id"].Str,
		SubagentType:   p["agent_type"].Str,
		Dir:            p["cwd"].Str,
		Transcript:     p["transcript_path"].Str,
	}
	if e.Name == "" {
		return nil, Event{}, errors.New("the payload has no hook_event_name")
	}
	if e.ConversationID == "" {
		return nil, Event{}, errors.New("the payload has no session_id")
	}
	return p, e, nil
}

// ReadStandardEvent also reads the events that Claude Code defined and Codex adopted.
// A tool's paths and command are left to the adapter.
func ReadStandardEvent(data []byte) (Payload, Event, error) {
	p, e, err := ReadEvent(data)
	if err != nil {
		return p, e, err
	}
	tool := Tool{CallID: p["tool_use_id"].Str, Name: p["tool_name"].Str}
	switch e.Name {
	case "SessionStart":
		e.Type, e.Cause, e.TakesContext = SessionStart, CauseOf(p["source"].Str), true
	case "SessionEnd":
		e.Type, e.Cause = SessionEnd, CauseOf(p["reason"].Str)
	case "UserPromptSubmit":
		e.Type, e.Text, e.TakesContext = Prompt, p["prompt"].Str, true
	case "PreToolUse":
		e.Type, e.Tool, e.TakesContext = BeforeTool, tool, true
	case "PostToolUse":
		e.Type, e.Tool, e.TakesContext = AfterTool, tool, true
	case "PermissionRequest":
		e.Type, e.Text = NeedsInput, "allow "+tool.Name+": "+Summary(p["tool_input"])
	case "Stop":
		e.Type, e.Text, e.CanContinue = TurnEnd, p["last_assistant_message"].Str, true
	case "SubagentStart":
		e.Type = SubagentStart
	case "SubagentStop":
		e.Type = SubagentEnd
	}
	return p, e, nil
}

// CauseOf reads the source of a start or the reason for an end.
func CauseOf(word string) Cause {
	switch cause := Cause(word); cause {
	case Resumed, Compacted, Cleared, Forked:
		return cause
	default:
		return ""
	}
}

// StandardReply encodes a reply for Claude Code or Codex. It has no key beyond those that both
// know, because an unknown one makes Codex ignore a denial.
func StandardReply(e Event, r Reply) []byte {
	reply, specific := map[string]any{}, map[string]any{}
	if r.Deny != "" && e.Type == BeforeTool {
		specific["permissionDecision"] = "deny"
		specific["permissionDecisionReason"] = r.Deny
	}
	if r.Context != "" && e.TakesContext {
		specific["additionalContext"] = r.Context
	}
	if len(specific) > 0 {
		specific["hookEventName"] = e.Name
		reply["hookSpecificOutput"] = specific
	}
	if r.Continue != "" && e.CanContinue {
		reply["decision"] = "block"
		reply["reason"] = r.Continue
	}
	if r.Warning != "" {
		reply["systemMessage"] = r.Warning
	}
	if len(reply) == 0 {
		return nil
	}
	return []byte(JSON(reply) + "\n")
}

// StandardProbe is a conversation's start in dir, as Claude Code and Codex report it.
func StandardProbe(dir string) []byte {
	return []byte(JSON(map[string]string{
		"hook_event_name": "SessionStart", "source": "startup", "session_id": "probe", "cwd": dir,
	}))
}

// Absolute makes a tool's path absolute. It is not cleaned: ".." after a symlink is for the file system to resolve.
func Absolute(dir, path string) string {
	if filepath.IsAbs(path) || dir == "" {
		return path
	}
	return dir + string(filepath.Separator) + path
}

// SetPatch describes a call that applies a patch of Codex or OpenCode in dir.
func (t *Tool) SetPatch(dir, patch string) {
	t.Paths, t.Replaces = guard.PatchFiles(patch)
	for i, name := range t.Paths {
		t.Paths[i] = Absolute(dir, name)
	}
}
