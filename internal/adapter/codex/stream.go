package codex

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"oarlock/internal/adapter"
)

func (Adapter) NewStream() adapter.Stream {
	return &stream{open: map[string]bool{}, running: map[string]string{}}
}

// stream reads `codex exec --json`. It uses gjson because that reads the start of a line that was cut.
type stream struct {
	progress  adapter.Progress
	open      map[string]bool   // tool calls, by item id
	running   map[string]string // commands by item id, and subagents by thread; Codex kills them when the turn ends
	completed bool
	said      string
	lastError string
	stderr    adapter.Stderr
	refusals  []adapter.Refusal
	called    bool   // the model has called a tool
	sandboxed bool   // something has run in the sandbox
	noSandbox string // that the sandbox could not start, unless something has run since
}

func (s *stream) Feed(line []byte, _ time.Time) []adapter.Entry {
	if !bytes.HasPrefix(line, []byte(`{`)) {
		return s.plainLine(line)
	}
	event := gjson.ParseBytes(line)
	switch event.Get("type").Str {
	case "thread.started":
		s.progress.ConversationID = event.Get("thread_id").Str
	case "turn.started":
		s.progress.Finished, s.completed = false, false
	case "item.started":
		return s.started(event.Get("item"))
	case "item.completed":
		return s.ended(event.Get("item"))
	case "error":
		s.lastError = event.Get("message").Str
		return adapter.Remarked(s.lastError)
	case "turn.failed":
		s.finish(false)
		s.lastError = event.Get("error.message").Str
		return adapter.Remarked("failed: " + s.lastError)
	case "turn.completed":
		s.finish(true)
		if usage := event.Get("usage"); usage.IsObject() {
			s.progress.Tokens = &adapter.Tokens{Input: usage.Get("input_tokens").Int(), Output: usage.Get("output_tokens").Int(), Cached: usage.Get("cached_input_tokens").Int()}
		}
		return adapter.Remarked("done")
	case "":
		return s.plainLine(line)
	}
	return nil
}

func (s *stream) finish(completed bool) {
	s.progress.Finished, s.completed = true, completed
	clear(s.open)
}

// plainLine reads stderr, which is the only place where Codex tells of a call that it did not run.
func (s *stream) plainLine(line []byte) []adapter.Entry {
	_, rest, isToolError := bytes.Cut(line, []byte(" codex_core::tools::router: error="))
	if !isToolError {
		return s.stderr.Add(line)
	}
	message := string(rest)
	r := refusalIn(message)
	s.refuse(r.Tool, r.Input, r.Flag)
	return []adapter.Entry{{Type: adapter.ToolError, Text: message}}
}

func (s *stream) refuse(tool, input, flag string) {
	if flag == "" {
		return
	}
	s.refusals = adapter.AddRefusal(s.refusals, adapter.Refusal{Tool: tool, Input: adapter.Keep(input, inputLimit), Flag: strings.Clone(flag)})
}

func (s *stream) started(item gjson.Result) []adapter.Entry {
	tool, input := describe(item)
	if tool == "" {
		return nil
	}
	id := strings.Clone(item.Get("id").Str)
	s.open[id], s.called = true, true
	if tool == "shell" {
		s.running[id] = adapter.Keep(input, 200)
	}
	return []adapter.Entry{{Type: adapter.ToolCall, Tool: tool, Text: input}}
}

func (s *stream) ended(item gjson.Result) []adapter.Entry {
	switch item.Get("type").Str {
	case "agent_message":
		s.said, s.lastError = item.Get("text").Str, ""
		return []adapter.Entry{{Type: adapter.Said, Text: s.said}}
	case "error":
		return adapter.Remarked(item.Get("message").Str)
	}
	tool, input := describe(item)
	if tool == "" {
		return nil
	}
	s.lastError = ""
	var entries []adapter.Entry
	id := item.Get("id").Str
	if !s.open[id] {
		entries = append(entries, adapter.Entry{Type: adapter.ToolCall, Tool: tool, Text: input})
	}
	delete(s.open, id)
	delete(s.running, id)
	s.noteSubagents(item)
	result := adapter.Entry{Type: adapter.ToolResult, Tool: tool}
	result.Text = cmp.Or(item.Get("aggregated_output").Str, item.Get("result.content.0.text").Str, item.Get("error.message").Str)
	if status := item.Get("status").Str; status == "failed" || status == "declined" {
		result.Type, result.Text = adapter.ToolError, cmp.Or(result.Text, status)
	}
	switch {
	case tool == "shell":
		s.noteCommand(input, result)
	case tool == "apply_patch" && result.Type != adapter.ToolError:
		s.noSandbox, s.sandboxed = "", true
	case tool == "apply_patch" && !s.sandboxed: // Codex does not say why
		s.noSandbox = cmp.Or(s.noSandbox, "Codex could write no file and ran no command, as when its sandbox cannot start")
	}
	return append(entries, result)
}

// noteCommand finds what the sandbox has done to a command.
func (s *stream) noteCommand(command string, result adapter.Entry) {
	failed := result.Type == adapter.ToolError
	if failure := sandboxFailure(command, result.Text); failed && failure != "" {
		s.noSandbox = failure
		return
	}
	s.noSandbox, s.sandboxed = "", true
	if failed {
		s.refuse("shell", asWritten(command), sandboxDenial(result.Text))
	}
}

// HookDue implements adapter.HookedStream. Codex prints nothing between its first hook and the model's answer.
func (s *stream) HookDue() bool { return s.called }

// noteSubagents takes what a call has told the agent of its subagents.
func (s *stream) noteSubagents(call gjson.Result) {
	for thread, state := range call.Get("agents_states").Map() {
		status := state.Get("status").Str
		if call.Get("tool").Str == "close_agent" || status != "pending_init" && status != "running" {
			delete(s.running, thread)
		} else if s.running[thread] == "" {
			s.running[strings.Clone(thread)] = adapter.Keep(cmp.Or(call.Get("prompt").Str, "a subagent"), 200)
		}
	}
}

// describe names the tool call that an item is; tool is "" for any other item.
func describe(item gjson.Result) (tool, input string) {
	switch item.Get("type").Str {
	case "command_execution":
		return "shell", item.Get("command").Str
	case "file_change":
		var changes []string
		for _, change := range item.Get("changes").Array() {
			changes = append(changes, change.Get("kind").Str+" "+change.Get("path").Str)
		}
		return "apply_patch", strings.Join(changes, ", ")
	case "mcp_tool_call":
		return item.Get("server").Str + "." + item.Get("tool").Str, adapter.Summary(item.Get("arguments"))
	case "web_search":
		return "web_search", item.Get("query").Str
	case "collab_tool_call":
		return cmp.Or(item.Get("tool").Str, "subagent"), item.Get("prompt").Str
	default:
		return "", ""
	}
}

func (s *stream) Progress() adapter.Progress {
	p := s.progress
	p.Cumulative, p.Busy = true, len(s.open) > 0
	return p
}

func (s *stream) Outcome(exitCode int, now time.Time) adapter.Outcome {
	found, noSandbox := blockedIn(transcriptOf(home(os.Getenv), s.progress.ConversationID)), s.noSandbox
	for _, r := range s.refusals {
		found.refusals = adapter.AddRefusal(found.refusals, r)
	}
	if !s.sandboxed {
		noSandbox = cmp.Or(found.noSandbox, noSandbox)
	}
	o := adapter.Outcome{Success: s.completed && exitCode == 0, Text: s.said, Refusals: found.refusals, Unfinished: slices.Sorted(maps.Values(s.running))}
	if !s.completed {
		o.Failure = s.failure(now)
	} else if noSandbox != "" {
		o.Success, o.Failure = false, &adapter.Failure{
			Class: adapter.OtherFailure, Message: noSandbox,
			Fix: "allow user namespaces here; or, where a container confines the job, add `" + needsNoSandbox + "`",
		}
	} else if answer := strings.TrimSpace(s.said); strings.HasPrefix(answer, "{") {
		o.Answer = answer // Codex has no place for it but the last message
	}
	return o
}

func (s *stream) failure(now time.Time) *adapter.Failure {
	message := s.lastError
	if !s.progress.Finished && strings.HasPrefix(message, "Reconnecting...") {
		return nil // it was cut off while it still tried
	}
	if s.progress.ConversationID == "" {
		// Later on, stderr also quotes the model's commands.
		message = cmp.Or(message, s.stderr.String())
	}
	if message == "" {
		return nil
	}
	f := adapter.Classify(message, now)
	switch {
	case f.Class == adapter.UsageLimit:
		f.ResetAt = exactReset(home(os.Getenv), s.progress.ConversationID, f.ResetAt, now)
	case f.Class == adapter.Auth:
		f.Fix = "run `codex login`, or correct the API key"
	case strings.Contains(message, "--skip-git-repo-check"):
		f.Fix = "start the job in a git repository, or add `-- --skip-git-repo-check`"
	}
	return f
}
