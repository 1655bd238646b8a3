package mockmodel

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Turn is the model's answer to one request. The constructors here fit it to the CLI that asks.
type Turn struct {
	Reply   func(Request) Reply
	Wait    <-chan struct{} // if set, the answer is held back until it is closed
	Repeats bool            // the lane never gets past it
}

// Reply is text and tool calls, or with a Status an HTTP error.
type Reply struct {
	Text  string
	Calls []ToolCall

	Status int
	Header map[string]string
	Body   any
}

// ToolCall is a call of one of the CLI's tools.
type ToolCall struct {
	Name      string
	Namespace string // of an MCP tool in Codex
	Input     any    // a string is a freeform call in Codex
}

// After holds the turn back until gate is closed. Its CLI stays alive and keeps its claims meanwhile.
func (t Turn) After(gate <-chan struct{}) Turn {
	t.Wait = gate
	return t
}

// Forever gives the turn to every further request.
func (t Turn) Forever() Turn {
	t.Repeats = true
	return t
}

// Hang is a turn that never comes.
func Hang() Turn { return Turn{Wait: make(chan struct{})} }

func always(reply Reply) Turn { return Turn{Reply: func(Request) Reply { return reply }} }

func byCLI(calls map[CLI]ToolCall) Turn {
	return Turn{Reply: func(r Request) Reply { return Reply{Calls: []ToolCall{calls[r.CLI]}} }}
}

// Say ends the model's turn with a text.
func Say(text string) Turn { return always(Reply{Text: text}) }

// Call calls one tool by the CLI's own name for it.
func Call(name string, input any) Turn { return Calls(ToolCall{Name: name, Input: input}) }

// Calls makes several tool calls at once.
func Calls(calls ...ToolCall) Turn { return always(Reply{Calls: calls}) }

// Write writes a file with the CLI's edit tool. Claude Code wants a Read first if the file exists.
func Write(path, content string) Turn {
	added := "+" + strings.ReplaceAll(strings.TrimSuffix(content, "\n"), "\n", "\n+")
	return byCLI(map[CLI]ToolCall{
		Claude:   {Name: "Write", Input: object{"file_path": path, "content": content}},
		Codex:    {Name: "apply_patch", Input: "*** Begin Patch\n*** Add File: " + path + "\n" + added + "\n*** End Patch\n"},
		Gemini:   {Name: "write_file", Input: object{"file_path": path, "content": content}},
		OpenCode: {Name: "write", Input: object{"filePath": path, "content": content}},
		Copilot:  {Name: "create", Input: object{"path": path, "file_text": content}},
		Qwen:     {Name: "write_file", Input: object{"file_path": path, "content": content}},
	})
}

// Read reads a file.
func Read(path string) Turn {
	return byCLI(map[CLI]ToolCall{
		Claude:   {Name: "Read", Input: object{"file_path": path}},
		Codex:    {Name: "exec_command", Input: object{"cmd": "cat " + path, "login": false}},
		Gemini:   {Name: "read_file", Input: object{"file_path": path}},
		OpenCode: {Name: "read", Input: object{"filePath": path}},
		Copilot:  {Name: "view", Input: object{"path": path}},
		Qwen:     {Name: "read_file", Input: object{"file_path": path}},
	})
}

// Shell runs a command and waits for it.
func Shell(command string) Turn {
	return byCLI(map[CLI]ToolCall{
		Claude: {Name: "Bash", Input: object{"command": command}},
		// A login shell would drop the test's PATH.
		Codex:    {Name: "exec_command", Input: object{"cmd": command, "login": false, "yield_time_ms": 30000}},
		Gemini:   {Name: "run_shell_command", Input: object{"command": command}},
		OpenCode: {Name: "bash", Input: object{"command": command, "description": "Run a command"}},
		Copilot:  {Name: "bash", Input: object{"command": command, "description": "Run a command"}},
		Qwen:     {Name: "run_shell_command", Input: object{"command": command, "is_background": false}},
	})
}

// Delegate runs a subagent of Gemini CLI or OpenCode and waits for it. Its prompt chooses its lane.
func Delegate(prompt string) Turn {
	return byCLI(map[CLI]ToolCall{
		Gemini:   {Name: "invoke_agent", Input: object{"agent_name": "generalist", "prompt": prompt}},
		OpenCode: {Name: "task", Input: object{"subagent_type": "general", "description": "Help", "prompt": prompt}},
	})
}

// Answer gives the structured answer that a schema asked for. Claude Code asks once more afterwards.
func Answer(value any) Turn {
	return Turn{Reply: func(r Request) Reply {
		if r.Offers("StructuredOutput") {
			return Reply{Calls: []ToolCall{{Name: "StructuredOutput", Input: value}}}
		}
		return Reply{Text: encodeJSON(value)}
	}}
}

// UsageLimit says that the account's limit is reached, and resets that long after the request.
// Claude Code takes it for one only with a subscription's token. Gemini CLI waits out a short one by itself.
func UsageLimit(resetsIn time.Duration) Turn {
	return Turn{Reply: func(r Request) Reply {
		reset := r.Time.Add(resetsIn).Unix()
		reply := Reply{Status: http.StatusTooManyRequests}
		switch r.CLI {
		case Claude:
			reply.Header = map[string]string{
				"anthropic-ratelimit-unified-status":               "rejected",
				"anthropic-ratelimit-unified-reset":                strconv.FormatInt(reset, 10),
				"anthropic-ratelimit-unified-representative-claim": "five_hour",
			}
			reply.Body = anthropicError("rate_limit_error", "This request would exceed your account's rate limit.")
		case Codex:
			reply.Header = map[string]string{
				"x-codex-primary-used-percent":   "100",
				"x-codex-primary-window-minutes": "300",
				"x-codex-primary-reset-at":       strconv.FormatInt(reset, 10),
			}
			reply.Body = object{"error": object{"type": "usage_limit_reached", "plan_type": "plus", "resets_at": reset}}
		case Gemini:
			reply.Body = object{"error": object{
				"code": reply.Status, "status": "RESOURCE_EXHAUSTED",
				"message": "You have exhausted your capacity on this model. Your quota will reset after " + resetsIn.String() + ".",
				"details": []object{{
					"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "QUOTA_EXHAUSTED", "domain": "cloudcode-pa.googleapis.com",
				}},
			}}
		case OpenCode:
			reply.Header = map[string]string{"retry-after": strconv.Itoa(int(resetsIn.Seconds()))}
			reply.Body = anthropicError("FreeUsageLimitError", "Rate limit exceeded. Please try again later.")
		}
		return reply
	}}
}

func anthropicError(kind, message string) object {
	return object{"type": "error", "error": object{"type": kind, "message": message}}
}
