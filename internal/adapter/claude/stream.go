package claude

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"oarlock/internal/adapter"
	"oarlock/internal/text"
)

func (Adapter) NewStream() adapter.Stream { return &stream{} }

// stream reads --output-format stream-json. It uses gjson because that reads the start of a line that was cut.
type stream struct {
	progress   adapter.Progress
	open       []call
	background background
	hasTools   bool

	said      string       // the main agent's last text
	result    gjson.Result // the last one: a background task starts another turn
	answer    string
	apiError  gjson.Result // the error that the CLI put in place of the model's last reply
	rejection gjson.Result // the usage limit in force
	stderr    adapter.Stderr

	refusals []adapter.Refusal
	byHook   map[string]bool // the calls that a hook denied
}

type call struct{ id, tool, input string }

func (s *stream) Feed(line []byte, _ time.Time) []adapter.Entry {
	if !bytes.HasPrefix(line, []byte("{")) {
		return s.stderr.Add(line)
	}
	event := gjson.ParseBytes(line)
	if id := event.Get("session_id").Str; id != "" && id != s.progress.ConversationID {
		s.progress.ConversationID = strings.Clone(id)
	}
	switch event.Get("type").Str {
	case "system":
		return s.system(event)
	case "assistant":
		return s.assistant(event)
	case "user":
		return s.toolResults(event)
	case "rate_limit_event":
		s.rateLimit(event.Get("rate_limit_info"))
	case "result":
		return s.finish(event)
	case "":
		// A result gives its type last, where a cut may have taken it.
		if event.Get("total_cost_usd").Exists() {
			return s.finish(event)
		}
		return s.stderr.Add(line)
	}
	return nil
}

func (s *stream) system(event gjson.Result) []adapter.Entry {
	switch event.Get("subtype").Str {
	case "init":
		s.progress.Finished = false
		s.hasTools = event.Get("tools").IsArray()
	case "background_tasks_changed":
		s.background.replace(event.Get("tasks"))
	case "api_retry":
		return adapter.Remarked(fmt.Sprintf("retry %d of %d after an API error: %s",
			event.Get("attempt").Int(), event.Get("max_retries").Int(), event.Get("error").Str))
	case "compact_boundary":
		return adapter.Remarked("the conversation was compacted")
	}
	return nil
}

func (s *stream) assistant(event gjson.Result) []adapter.Entry {
	main := event.Get("parent_tool_use_id").Str == ""
	failed := event.Get("error").Str != ""
	if main {
		s.progress.Finished, s.apiError = false, gjson.Result{}
	}
	if failed {
		if main {
			s.apiError = event
		}
		return adapter.Remarked(contentText(event.Get("message.content")))
	}
	if main {
		s.rejection = gjson.Result{}
		s.background.heard()
	}
	var entries []adapter.Entry
	for _, block := range event.Get("message.content").Array() {
		switch block.Get("type").Str {
		case "text":
			said := block.Get("text").Str
			entries = append(entries, adapter.Entry{Type: adapter.Said, Text: said})
			if main {
				s.said = said
			}
		case "tool_use":
			c := call{strings.Clone(block.Get("id").Str), strings.Clone(block.Get("name").Str), adapter.Summary(block.Get("input"))}
			s.open = append(s.open, c)
			entries = append(entries, adapter.Entry{Type: adapter.ToolCall, Tool: c.tool, Text: c.input})
		}
	}
	return entries
}

func (s *stream) toolResults(event gjson.Result) []adapter.Entry {
	var entries []adapter.Entry
	for _, block := range event.Get("message.content").Array() {
		if block.Get("type").Str != "tool_result" && !block.Get("tool_use_id").Exists() {
			continue
		}
		c := s.close(block.Get("tool_use_id").Str)
		entry := adapter.Entry{Type: adapter.ToolResult, Tool: c.tool, Text: contentText(block.Get("content"))}
		if block.Get("is_error").Bool() {
			entry.Type = adapter.ToolError
			s.noteRefusal(c, entry.Text, event.Get("tool_result_meta.0.permission_decision"))
		}
		entries = append(entries, entry)
	}
	return entries
}

// close ends a call: the oldest, if the id was cut off.
func (s *stream) close(id string) call {
	at := slices.IndexFunc(s.open, func(c call) bool { return c.id == id || id == "" })
	if at < 0 {
		return call{id: strings.Clone(id)}
	}
	c := s.open[at]
	s.open = slices.Delete(s.open, at, at+1)
	return c
}

// noteRefusal sees a refusal as it happens, since a launch that is cut off lists none.
func (s *stream) noteRefusal(c call, message string, decision gjson.Result) {
	switch {
	case decision.Get("source").Str == "hook" || strings.HasPrefix(message, "PreToolUse:"):
		if s.byHook == nil {
			s.byHook = map[string]bool{}
		}
		s.byHook[c.id] = true
	case decision.Get("decision").Str == "reject":
		s.refuse(c, message)
	case editsFiles(c.tool) && strings.Contains(message, "No such tool available"):
		s.refuse(c, message)
	}
}

func (s *stream) refuse(c call, message string) {
	known := func(r adapter.Refusal) bool { return r.Tool == c.tool && r.Input == c.input }
	if !slices.ContainsFunc(s.refusals, known) {
		s.refusals = adapter.AddRefusal(s.refusals, adapter.Refusal{Tool: c.tool, Input: c.input, Flag: allowingFlag(c, message)})
	}
}

func allowingFlag(c call, message string) string {
	edits := editsFiles(c.tool)
	switch {
	case c.tool == "Bash":
		return "--allow shell"
	case (edits || c.tool == "Read") && strings.Contains(message, "requested permissions to") && !strings.Contains(c.input, "/.claude/"):
		// A job that may use the tool asks only about a file outside its directory.
		return "-- --add-dir " + text.Shell(filepath.Dir(c.input))
	case edits && !strings.Contains(message, "requested permissions to"):
		return "--allow edit"
	default:
		return "-- --allowedTools " + c.tool
	}
}

func (s *stream) rateLimit(info gjson.Result) {
	s.rejection = gjson.Result{}
	if info.Get("status").Str == "rejected" && !info.Get("isUsingOverage").Bool() {
		s.rejection = info
	}
}

func (s *stream) finish(result gjson.Result) []adapter.Entry {
	s.result, s.progress.Finished = result, true
	if !s.background.hasSubagent() {
		s.open = nil
	}
	if answer := result.Get("structured_output"); answer.Type != gjson.Null {
		s.answer = answer.Raw
	}
	if cost := result.Get("total_cost_usd"); cost.Type == gjson.Number {
		s.progress.CostUSD = new(cost.Num)
	}
	if tokens := tokensOf(result); tokens != nil {
		s.progress.Tokens = tokens
	}
	for _, denial := range result.Get("permission_denials").Array() {
		if !s.byHook[denial.Get("tool_use_id").Str] {
			s.refuse(call{tool: strings.Clone(denial.Get("tool_name").Str), input: adapter.Summary(denial.Get("tool_input"))}, "")
		}
	}
	if failed(result) {
		return adapter.Remarked("failed: " + errorText(result))
	}
	closing := "done"
	if left := s.background.unheard(); len(left) > 0 {
		closing = "left in the background: " + strings.Join(left, "; ")
	}
	if final := result.Get("result").Str; final != "" && s.said == "" {
		return append([]adapter.Entry{{Type: adapter.Said, Text: final}}, adapter.Remarked(closing)...)
	}
	return adapter.Remarked(closing)
}

// tokensOf prefers modelUsage, which covers subagents too.
func tokensOf(result gjson.Result) *adapter.Tokens {
	var tokens adapter.Tokens
	models := result.Get("modelUsage").Map()
	for _, m := range models {
		tokens.Input += m.Get("inputTokens").Int() + m.Get("cacheReadInputTokens").Int() + m.Get("cacheCreationInputTokens").Int()
		tokens.Output += m.Get("outputTokens").Int()
	}
	if len(models) > 0 {
		return &tokens
	}
	if usage := result.Get("usage"); usage.IsObject() {
		return &adapter.Tokens{Input: usage.Get("input_tokens").Int(), Output: usage.Get("output_tokens").Int()}
	}
	return nil
}

func (s *stream) Progress() adapter.Progress {
	p := s.progress
	p.Cumulative, p.Busy, p.Waiting = true, len(s.open) > 0 || s.background.hasSubagent(), len(s.background) > 0
	return p
}

// HookDue implements adapter.HookedStream. A session's start comes before the model is offered its tools.
func (s *stream) HookDue() bool { return s.hasTools }

func contentText(content gjson.Result) string {
	if !content.IsArray() {
		return content.Str
	}
	var parts []string
	for _, block := range content.Array() {
		if part := block.Get("text").Str; part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, "\n")
}
