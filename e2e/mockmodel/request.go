package mockmodel

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// CLI is a coding CLI, by the name that oarlock has for it.
type CLI = string

// The CLIs.
const (
	Claude   CLI = "claude"
	Codex    CLI = "codex"
	Gemini   CLI = "gemini"
	OpenCode CLI = "opencode"
	Copilot  CLI = "copilot"
	Qwen     CLI = "qwen"
)

// Request is what a CLI sent to the model.
type Request struct {
	CLI    CLI
	Time   time.Time
	Path   string
	Header http.Header
	Body   gjson.Result
	Tools  []string // the names of the tools on offer
	Prompt string   // the user's turns, without tool results
	Text   string   // every string but the tools' descriptions: instructions, history and tool results

	lane   *Lane
	number int
}

// Offers reports whether the model may call a tool.
func (r Request) Offers(tool string) bool { return slices.Contains(r.Tools, tool) }

func parseRequest(r *http.Request, body []byte) Request {
	request := Request{CLI: sender(r), Time: time.Now(), Path: r.URL.Path, Header: r.Header, Body: gjson.ParseBytes(body)}
	request.Tools = toolNames(request.Body.Get("tools"))
	var prompt, text strings.Builder
	for _, key := range []string{"messages", "input", "contents"} {
		for _, message := range request.Body.Get(key).Array() {
			request.Tools = append(request.Tools, toolNames(message.Get("tools"))...)
			if message.Get("role").Str == "user" || message.Get("type").Str == "agent_message" {
				writePrompt(&prompt, message)
			}
		}
	}
	writeStrings(&text, request.Body)
	request.Prompt, request.Text = prompt.String(), text.String()
	return request
}

func sender(r *http.Request) CLI {
	switch {
	case strings.Contains(r.UserAgent(), "opencode"):
		return OpenCode
	case strings.Contains(r.UserAgent(), "QwenCode"):
		return Qwen
	case strings.HasSuffix(r.URL.Path, "/chat/completions"):
		return Copilot
	case strings.HasSuffix(r.URL.Path, "/messages"):
		return Claude
	case strings.HasSuffix(r.URL.Path, "/responses"):
		return Codex
	default:
		return Gemini
	}
}

func toolNames(tools gjson.Result) []string {
	var names []string
	for _, tool := range tools.Array() {
		if name := cmp.Or(tool.Get("name").Str, tool.Get("function.name").Str); name != "" {
			names = append(names, name)
		}
		names = append(names, toolNames(tool.Get("functionDeclarations"))...)
		names = append(names, toolNames(tool.Get("tools"))...)
	}
	return names
}

func writePrompt(prompt *strings.Builder, message gjson.Result) {
	for _, part := range slices.Concat(message.Get("content").Array(), message.Get("parts").Array()) {
		if part.IsObject() {
			part = part.Get("text")
		}
		prompt.WriteString(part.Str + "\n")
	}
}

func writeStrings(text *strings.Builder, value gjson.Result) {
	if value.Type == gjson.String {
		text.WriteString(value.Str + "\n")
	}
	if value.Type != gjson.JSON {
		return
	}
	for key, inner := range value.ForEach {
		if key.Str != "tools" {
			writeStrings(text, inner)
		}
	}
}
