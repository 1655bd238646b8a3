package gemini

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"oarlock/internal/adapter"
)

func (Adapter) NewStream() adapter.Stream { return &stream{open: map[string]call{}} }

// stream reads `gemini --output-format stream-json`.
type stream struct {
	progress  adapter.Progress
	open      map[string]call // by tool id
	succeeded bool
	saying    strings.Builder // a message arrives in pieces
	said      string
	lastError string
	stderr    adapter.Stderr
	refusals  []adapter.Refusal
	// background is the commands that were moved there. Gemini CLI neither waits for them nor tells of their end.
	background []string
}

type call struct{ tool, input string }

// maxMessage is how much of a message is gathered before it is shown.
const maxMessage = 1 << 20

func (s *stream) Feed(line []byte, _ time.Time) []adapter.Entry {
	var event gjson.Result
	if bytes.HasPrefix(line, []byte(`{`)) {
		event = gjson.ParseBytes(line)
	}
	kind := event.Get("type").Str
	if kind == "" {
		line = adapter.WithoutColor(line)
		if isNoise(line) {
			return nil
		}
		return s.stderr.Add(line)
	}
	if kind == "message" && event.Get("role").Str == "assistant" {
		s.saying.WriteString(event.Get("content").Str)
		if s.saying.Len() < maxMessage {
			return nil
		}
	}
	return append(s.endMessage(), s.event(kind, event)...)
}

// isNoise knows the lines on stderr that tell a reader nothing: stack frames, and the echo of a tool's error.
func isNoise(line []byte) bool {
	return slices.ContainsFunc([]string{"    at ", "Error executing tool ", "Warning: 256-color support"}, func(start string) bool {
		return bytes.HasPrefix(line, []byte(start))
	})
}

func (s *stream) endMessage() []adapter.Entry {
	if s.saying.Len() == 0 {
		return nil
	}
	s.said = s.saying.String()
	s.saying.Reset()
	return []adapter.Entry{{Type: adapter.Said, Text: s.said}}
}

func (s *stream) event(kind string, event gjson.Result) []adapter.Entry {
	switch kind {
	case "init":
		s.progress.ConversationID = event.Get("session_id").Str
	case "tool_use":
		c := call{tool: strings.Clone(event.Get("tool_name").Str), input: adapter.Summary(event.Get("parameters"))}
		s.open[strings.Clone(event.Get("tool_id").Str)] = c
		return []adapter.Entry{{Type: adapter.ToolCall, Tool: c.tool, Text: c.input}}
	case "tool_result":
		return []adapter.Entry{s.toolResult(event)}
	case "error":
		message := event.Get("message").Str
		// A warning may quote a hook, and so another agent.
		if event.Get("severity").Str != "warning" {
			s.lastError = message
		}
		return adapter.Remarked(message)
	case "result":
		return adapter.Remarked(s.result(event))
	}
	return nil
}

func (s *stream) toolResult(event gjson.Result) adapter.Entry {
	id := event.Get("tool_id").Str
	c := s.open[id]
	delete(s.open, id)
	if event.Get("status").Str != "error" {
		if c.tool == shellTool && wentToBackground(event.Get("output").Str) {
			s.background = append(s.background, c.input)
		}
		return adapter.Entry{Type: adapter.ToolResult, Tool: c.tool, Text: event.Get("output").Str}
	}
	message := cmp.Or(event.Get("error.message").Str, event.Get("output").Str)
	if flag := allowedBy(c.tool, event.Get("error.type").Str, message); flag != "" {
		s.refusals = adapter.AddRefusal(s.refusals, adapter.Refusal{Tool: c.tool, Input: c.input, Flag: flag})
	}
	return adapter.Entry{Type: adapter.ToolError, Tool: c.tool, Text: message}
}

// wentToBackground knows both things that the shell tool says of a command that it leaves running.
func wentToBackground(output string) bool {
	return strings.HasPrefix(output, "Command moved to background") || strings.HasPrefix(output, "Background process started")
}

// allowedBy is what would allow a call that Gemini CLI's policy refused; "" for any other error, a hook's denial too.
func allowedBy(tool, errorType, message string) string {
	needsPerson := strings.HasPrefix(message, "Tool execution for ") && strings.Contains(message, "requires user confirmation")
	if !needsPerson && errorType != "tool_not_registered" && !strings.HasPrefix(message, "Tool execution denied by policy") {
		return ""
	}
	switch {
	case strings.Contains(message, "build configuration files"):
		return "an interactive session"
	case tool == shellTool:
		return "--allow shell"
	case tool == "write_file" || tool == "replace":
		return "--allow edit"
	case tool == "web_fetch" || tool == "activate_skill" || errorType != "tool_not_registered":
		return "-- --allowed-tools " + tool
	default:
		return ""
	}
}

func (s *stream) result(event gjson.Result) string {
	s.progress.Finished, s.succeeded = true, event.Get("status").Str == "success"
	clear(s.open)
	if stats := event.Get("stats"); stats.IsObject() {
		s.progress.Tokens = &adapter.Tokens{Input: stats.Get("input_tokens").Int(), Output: stats.Get("output_tokens").Int(), Cached: stats.Get("cached").Int()}
	}
	if s.succeeded {
		return "done"
	}
	s.lastError = cmp.Or(event.Get("error.message").Str, s.lastError)
	return "failed: " + s.lastError
}

func (s *stream) Progress() adapter.Progress {
	p := s.progress
	p.Busy = len(s.open) > 0
	return p
}

// HookDue implements adapter.HookedStream. A session's start comes before its first event.
func (s *stream) HookDue() bool { return s.progress.ConversationID != "" }

func (s *stream) Outcome(exitCode int, now time.Time) adapter.Outcome {
	o := adapter.Outcome{Success: s.succeeded && exitCode == 0, Text: cmp.Or(s.saying.String(), s.said), Refusals: s.refusals, Unfinished: s.background}
	if s.succeeded {
		o.Answer = adapter.ClosingJSON(o.Text)
	} else {
		o.Failure = s.failure(exitCode, now)
	}
	return o
}

// Exit codes of Gemini CLI's own.
const (
	exitAuth      = 41
	exitUntrusted = 55
	exitSignal    = 128
)

func (s *stream) failure(exitCode int, now time.Time) *adapter.Failure {
	message := s.lastError
	if s.progress.ConversationID == "" && exitCode <= exitSignal {
		// Later on, stderr tells of errors that were tried again, and quotes tools.
		message = cmp.Or(message, s.stderr.String())
	}
	if message == "" {
		return nil
	}
	f := adapter.Classify(message, now)
	if exitCode == exitAuth {
		f.SetClass(adapter.Auth, now)
	}
	switch {
	case f.Class == adapter.Auth:
		f.Fix = "start `gemini` and log in, or correct GEMINI_API_KEY"
	case exitCode == exitUntrusted:
		f.Fix = "start `gemini` in that folder once and trust it"
	}
	return f
}
