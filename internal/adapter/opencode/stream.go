package opencode

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"oarlock/internal/adapter"
)

func (Adapter) NewStream() adapter.Stream { return &stream{open: map[string]bool{}} }

// stream reads `opencode run --format json`, and the events that the plugin adds: tool_start, retry and warning.
// There is no closing event: the work is done when a step ends with no tool call.
type stream struct {
	progress  adapter.Progress
	open      map[string]bool // tool calls, by id
	cost      float64
	tokens    adapter.Tokens
	steps     int
	said      string
	lastError string
	status    int       // of the request that gave lastError
	retryAt   time.Time // set when the plugin ended the run rather than wait until then
	stderr    adapter.Stderr
	refusals  []adapter.Refusal
}

func (s *stream) Feed(line []byte, _ time.Time) []adapter.Entry {
	if !bytes.HasPrefix(line, []byte(`{`)) {
		return s.stderr.Add(adapter.WithoutColor(line))
	}
	event := gjson.ParseBytes(line)
	if s.progress.ConversationID == "" {
		s.progress.ConversationID = strings.Clone(event.Get("sessionID").Str)
	}
	switch event.Get("type").Str {
	case "step_start":
		s.progress.Finished = false
	case "step_finish":
		s.endStep(event.Get("part"))
	case "text":
		s.said = event.Get("part.text").Str
		return []adapter.Entry{{Type: adapter.Said, Text: s.said}}
	case "tool_start":
		s.open[event.Get("callID").Str] = true
	case "tool_use":
		return s.tool(event.Get("part"))
	case "retry":
		return s.retry(event)
	case "error":
		return s.failed(event.Get("error"))
	case "warning":
		return adapter.Remarked(event.Get("message").Str)
	case "":
		return s.stderr.Add(line)
	}
	return nil
}

func (s *stream) endStep(part gjson.Result) {
	clear(s.open)
	s.steps++
	s.cost += part.Get("cost").Num
	tokens := part.Get("tokens")
	s.tokens.Input += tokens.Get("input").Int() + tokens.Get("cache.read").Int() + tokens.Get("cache.write").Int()
	s.tokens.Output += tokens.Get("output").Int() + tokens.Get("reasoning").Int()
	s.progress.Finished = part.Get("reason").Str != "tool-calls"
	if part.Get("reason").Str == "stop" && s.retryAt.IsZero() {
		s.lastError = "" // it recovered, by compacting say
	}
}

func (s *stream) tool(part gjson.Result) []adapter.Entry {
	delete(s.open, part.Get("callID").Str)
	tool, state := strings.Clone(part.Get("tool").Str), part.Get("state")
	call := adapter.Entry{Type: adapter.ToolCall, Tool: tool, Text: adapter.Summary(state.Get("input"))}
	result := adapter.Entry{Type: adapter.ToolResult, Tool: tool, Text: state.Get("output").Str}
	flag := ""
	if tool == "invalid" {
		// A tool that the rules deny altogether is not offered, and OpenCode answers a call of it with this one.
		call.Tool, result.Type = strings.Clone(state.Get("input.tool").Str), adapter.ToolError
		call.Text, result.Tool = "", call.Tool
		if strings.Contains(state.Get("input.error").Str, "unavailable tool") {
			flag = levelFlag(call.Tool)
		}
	} else if state.Get("status").Str == "error" {
		result.Type, result.Text = adapter.ToolError, state.Get("error").Str
		flag = allowedBy(tool, call.Text, result.Text)
	}
	if flag != "" {
		s.refusals = adapter.AddRefusal(s.refusals, adapter.Refusal{Tool: call.Tool, Input: call.Text, Flag: flag})
	}
	return []adapter.Entry{call, result}
}

// allowedBy is what would allow a call that failed with this message, or "" if no permission was missing.
func allowedBy(tool, input, message string) string {
	switch {
	case strings.HasPrefix(message, "The user rejected permission"):
		return "a permission rule in opencode.json"
	case strings.HasPrefix(message, "The user has specified a rule"):
		return cmp.Or(ownRule(input, message), levelFlag(tool), "a permission rule in opencode.json")
	case strings.HasPrefix(message, editForbidden), strings.HasPrefix(message, redirectForbidden):
		return levelFlag(tool)
	default:
		return ""
	}
}

// ownRule finds, among the rules that a refusal lists, one that denies the call and that is not oarlock's.
func ownRule(input, message string) string {
	_, rules, _ := strings.Cut(message, "relevant rules ")
	for _, rule := range slices.Backward(gjson.Parse(rules).Array()) {
		permission, pattern := rule.Get("permission").Str, rule.Get("pattern").Str
		if rule.Get("action").Str != "deny" || isLevelPattern(pattern) {
			continue
		}
		if adapter.MatchesWildcard(pattern, append(adapter.SimpleCommands(input), input)...) ||
			permission != "bash" && adapter.MatchesWildcard("*/"+pattern, input) {
			return adapter.OwnRule(adapter.JSON(pattern)+" for "+permission, "OpenCode's settings")
		}
	}
	return ""
}

func levelFlag(tool string) string {
	switch (Adapter{}).ClassOf(tool) {
	case adapter.Runs:
		return "--allow shell"
	case adapter.Edits:
		return "--allow edit"
	default:
		return ""
	}
}

func (s *stream) retry(event gjson.Result) []adapter.Entry {
	message := event.Get("message").Str
	if !event.Get("givesUp").Bool() {
		return adapter.Remarked("retrying: " + message)
	}
	s.lastError, s.retryAt = message, time.UnixMilli(event.Get("next").Int()).UTC()
	return adapter.Remarked("failed: " + message)
}

func (s *stream) failed(failure gjson.Result) []adapter.Entry {
	if !s.retryAt.IsZero() {
		return nil // the plugin's abort
	}
	s.lastError = cmp.Or(failure.Get("data.message").Str, failure.Get("name").Str)
	s.status = int(failure.Get("data.statusCode").Int())
	return adapter.Remarked("failed: " + s.lastError)
}

func (s *stream) Progress() adapter.Progress {
	p := s.progress
	p.Busy = len(s.open) > 0
	if s.steps > 0 {
		p.CostUSD, p.Tokens = new(s.cost), new(s.tokens)
	}
	return p
}

// HookDue implements adapter.HookedStream. The plugin hears of the prompt before the first step.
func (s *stream) HookDue() bool { return s.progress.ConversationID != "" }

func (s *stream) Outcome(exitCode int, now time.Time) adapter.Outcome {
	o := adapter.Outcome{Success: s.progress.Finished && s.lastError == "" && exitCode == 0, Text: s.said, Refusals: s.refusals}
	if o.Success {
		o.Answer = adapter.ClosingJSON(s.said)
	} else {
		o.Failure = s.failure(exitCode, now)
	}
	return o
}

func (s *stream) failure(exitCode int, now time.Time) *adapter.Failure {
	message := s.lastError
	if s.progress.ConversationID == "" && exitCode == 1 {
		// Later on, stderr also quotes the model's commands.
		message = cmp.Or(message, s.stderr.String())
	}
	if message == "" {
		return nil
	}
	f := adapter.Classify(message, now)
	if f.Class == adapter.OtherFailure {
		f.SetClass(statusClass(s.status), now)
	}
	if !s.retryAt.IsZero() && f.Class != adapter.Credit {
		f.SetClass(adapter.UsageLimit, now)
		f.ResetAt = s.retryAt
	}
	if f.Class == adapter.Auth {
		f.Fix = "run `opencode auth login`, or correct the API key"
	}
	return f
}

// statusClass serves for the many providers whose words are not in the table.
func statusClass(status int) adapter.FailureClass {
	switch {
	case status == 401:
		return adapter.Auth
	case status == 402:
		return adapter.Credit
	case status == 429:
		return adapter.RateLimit
	case status >= 500:
		return adapter.Overload
	default:
		return adapter.OtherFailure
	}
}
