package gemini

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"oarlock/internal/adapter"
)

const (
	shellTool    = "run_shell_command"
	subagentTool = "invoke_agent"
)

// ParseHook implements adapter.Hooks.
//
// A session's start takes no context: Gemini CLI would put it before the first prompt, and then drop that prompt on resume.
func (Adapter) ParseHook(payload []byte) (adapter.Event, error) {
	p, e, err := adapter.ReadEvent(payload)
	if err != nil {
		return e, err
	}
	e.HidesSubagents = true
	if p["tool_name"].Str == subagentTool {
		return subagentEvent(e, p["tool_input"]), nil
	}
	switch e.Name {
	case "SessionStart":
		e.Type, e.Cause = adapter.SessionStart, adapter.CauseOf(p["source"].Str)
	case "SessionEnd":
		e.Type, e.Cause = adapter.SessionEnd, adapter.CauseOf(p["reason"].Str)
	case "BeforeAgent":
		e.Type, e.Text, e.TakesContext = adapter.Prompt, withoutContext(p["prompt"].Str), true
	case "BeforeTool":
		e.Type, e.Tool = adapter.BeforeTool, toolOf(p, e.Dir)
	case "AfterTool":
		e.Type, e.Tool, e.TakesContext = adapter.AfterTool, toolOf(p, e.Dir), true
	case "AfterAgent":
		e.Type, e.Text, e.CanContinue = adapter.TurnEnd, p["prompt_response"].Str, true
	case "Notification":
		if p["notification_type"].Str == "ToolPermission" {
			e.Type, e.Text = adapter.NeedsInput, question(p)
		}
	}
	return e, nil
}

// subagentEvent takes the call that runs a subagent for its start and end. Only the call's input tells it from another.
func subagentEvent(e adapter.Event, input gjson.Result) adapter.Event {
	e.Type, e.SubagentType = adapter.SubagentStart, input.Get("agent_name").Str
	e.SubagentID = fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(e.SubagentType+input.Get("prompt").Str)))
	if e.Name == "AfterTool" {
		e.Type = adapter.SubagentEnd
	}
	return e
}

func question(p adapter.Payload) string {
	details := p["details"]
	if what := cmp.Or(details.Get("command").Str, details.Get("filePath").Str); what != "" {
		return "allow " + details.Get("type").Str + ": " + what
	}
	return p["message"].Str
}

// withoutContext takes off what another tool's SessionStart hook put before a prompt.
func withoutContext(prompt string) string {
	if _, rest, ok := strings.Cut(prompt, "</hook_context>"); ok && strings.HasPrefix(prompt, "<hook_context>") {
		return strings.TrimSpace(rest)
	}
	return prompt
}

func toolOf(p adapter.Payload, dir string) adapter.Tool {
	input := p["tool_input"]
	tool := adapter.Tool{Name: p["tool_name"].Str, Failed: p["tool_response"].Get("error").IsObject()}
	switch (Adapter{}).ClassOf(tool.Name) {
	case adapter.Edits:
		if path := input.Get("file_path").Str; path != "" {
			tool.Paths, tool.Replaces = []string{adapter.Absolute(dir, path)}, tool.Name == "write_file"
		}
	case adapter.Runs:
		tool.Command = input.Get("command").Str
		if path := input.Get("dir_path").Str; path != "" {
			tool.Dir = adapter.Absolute(dir, path)
		}
	default:
	}
	return tool
}

// EncodeReply implements adapter.Hooks. Only a denial is written otherwise than for Claude Code.
func (Adapter) EncodeReply(e adapter.Event, r adapter.Reply) []byte {
	if r.Deny == "" || e.Type != adapter.BeforeTool {
		return adapter.StandardReply(e, r)
	}
	reply := map[string]string{"decision": "deny", "reason": r.Deny}
	if r.Warning != "" {
		reply["systemMessage"] = r.Warning
	}
	return []byte(adapter.JSON(reply) + "\n")
}

// IsCLI implements adapter.Hooks. The CLI is a script that node runs.
func (Adapter) IsCLI(name string, args []string) bool {
	isScript := func(arg string) bool {
		base := filepath.Base(arg)
		return base == "gemini" || base == "gemini.js" || strings.HasSuffix(arg, "/gemini-cli/dist/index.js")
	}
	if name == "gemini" || len(args) > 0 && isScript(args[0]) {
		return true
	}
	if len(args) == 0 || !slices.Contains([]string{"node", "nodejs", "bun"}, filepath.Base(args[0])) {
		return false
	}
	script := slices.IndexFunc(args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	return script >= 0 && isScript(args[1+script])
}

// ShellConversation implements adapter.Hooks. Gemini CLI names the conversation to its hooks, but not to its shell.
func (Adapter) ShellConversation(adapter.Getenv) string { return "" }

// ForkParent implements adapter.Hooks. Gemini CLI has no forks.
func (Adapter) ForkParent(adapter.Event, []string) (parent string, read bool) { return "", true }
