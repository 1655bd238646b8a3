package client

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/acp"
	"oarlock/internal/text"
)

// deed is what an agent did last in a turn.
type deed int

const (
	nothing deed = iota
	spoke
	acted
	stumbled // a call failed, or was left open
	wasRefused
)

type turn struct {
	last      deed
	complaint string // the CLI's own error, if that is the last thing said
}

// These bound what open calls can make the client hold.
const (
	maxCalls = 256
	maxPaths = 64
)

// call is a tool call that has not ended. Each message about it has only what is new.
type call struct {
	kind    sdk.ToolKind
	summary string
	command string
	dir     string
	paths   []string
	vague   bool // its command or its paths were too large to keep

	shown, allowed, refused bool
	unannounced             bool // only a request has named it, and some agents never use that id again
	overtaken               bool // the agent has spoken since, so it may never be closed
}

// update takes a session/update. It reads only the fields that it needs, so a newer protocol does it no harm.
func (c *client) update(u gjson.Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kind := u.Get("sessionUpdate").Str
	if cost := u.Get("cost"); kind == "usage_update" && cost.Get("currency").Str == "USD" && cost.Get("amount").Num > 0 && cost.Get("amount").Num < 1e9 {
		c.usage.CostUSD = new(cost.Get("amount").Num)
		c.out.print(acp.Event{Type: acp.Used, Usage: c.usage})
	}
	if c.turn == nil {
		set(c.heard)
		c.out.alive()
		return
	}
	if path := c.Dialect.Tokens; path != "" {
		c.noteTokens(u.Get(path), true)
	}
	switch kind {
	case "agent_message_chunk":
		c.said(u.Get("content.text").Str)
	case "tool_call", "tool_call_update":
		c.follow(u)
	case "agent_thought_chunk", "plan":
	default:
		return // a heartbeat is no work
	}
	c.noteBusy()
	c.out.alive()
}

func (c *client) said(chunk string) {
	starts := func(prefix string) bool { return strings.HasPrefix(chunk, prefix) }
	switch {
	case slices.ContainsFunc(c.Dialect.Notices, starts) && c.turn.last != spoke:
		c.out.print(acp.Event{Type: acp.Remark, Text: chunk})
		return
	case slices.ContainsFunc(c.Dialect.Errors, starts):
		c.turn.complaint = adapter.Keep(chunk, 3*maxQuoted)
	case strings.TrimSpace(chunk) != "":
		c.turn.last, c.turn.complaint = spoke, ""
		for _, open := range c.calls {
			open.overtaken = true
		}
	case c.turn.last != spoke:
		return
	}
	c.out.say(chunk)
}

func (c *client) noteBusy() {
	busy := false
	for _, open := range c.calls {
		busy = busy || !open.overtaken && !open.refused
	}
	c.out.setBusy(busy)
}

// callOf finds the call that a message is about, and adds what that says. known is false for its first message.
func (c *client) callOf(u gjson.Result) (id string, k *call, known bool) {
	id = adapter.Keep(u.Get("toolCallId").Str, maxQuoted)
	c.called = true
	if k, known = c.calls[id]; !known {
		k = &call{}
		if len(c.calls) == maxCalls {
			clear(c.calls)
		}
		c.calls[id] = k
	}
	// A CLI may ask to read a path, and mean that its edit or its command may use that path.
	if kind := sdk.ToolKind(adapter.Keep(u.Get("kind").Str, 40)); kind != "" && (k.kind == "" || kind != sdk.ToolKindRead) {
		k.kind = kind
	}
	input := u.Get("rawInput")
	if command := input.Get("command").Str; command != "" {
		k.command, k.vague = adapter.Keep(command, maxPiece), k.vague || len(command) > maxPiece
	}
	k.dir = cmp.Or(adapter.Keep(cmp.Or(input.Get("directory").Str, input.Get("cwd").Str), maxLine), k.dir)
	for _, query := range []string{"locations.#.path", "content.#.path", "rawInput.path", "rawInput.file_path"} {
		for _, path := range u.Get(query).Array() {
			switch {
			case path.Str == "" || slices.Contains(k.paths, path.Str):
			case len(k.paths) == maxPaths || len(path.Str) > maxLine:
				k.vague = true
			default:
				k.paths = append(k.paths, strings.Clone(path.Str))
			}
		}
	}
	switch {
	case k.kind == sdk.ToolKindExecute && k.command != "":
		k.summary = adapter.Keep(k.command, maxLine)
	case k.changesFiles() || k.kind == sdk.ToolKindRead:
		k.summary = adapter.Keep(cmp.Or(c.bounds.list(k.paths), u.Get("title").Str, k.summary), maxLine)
	default:
		k.summary = adapter.Keep(cmp.Or(u.Get("title").Str, k.summary), maxLine)
	}
	return id, k, known
}

func (k *call) tool() string { return string(cmp.Or(k.kind, sdk.ToolKindOther)) }

func (k *call) changesFiles() bool {
	return k.kind == sdk.ToolKindEdit || k.kind == sdk.ToolKindDelete || k.kind == sdk.ToolKindMove
}

func (c *client) show(k *call) {
	if !k.shown {
		k.shown = true
		c.out.print(acp.Event{Type: acp.Call, Tool: k.tool(), Text: k.summary})
	}
}

func (c *client) follow(u gjson.Result) {
	id, k, known := c.callOf(u)
	k.unannounced = false
	status := sdk.ToolCallStatus(u.Get("status").Str)
	ended := status == sdk.ToolCallStatusCompleted || status == sdk.ToolCallStatusFailed
	// A call may be announced before the model has written its input.
	if ended || status == sdk.ToolCallStatusInProgress || k.command != "" || len(k.paths) > 0 {
		c.show(k)
	}
	switch {
	case k.refused, k.overtaken, c.turn.last == wasRefused && known: // the calls beside a refused one are called off with it
	case status == sdk.ToolCallStatusCompleted:
		c.turn.last = acted
	case known || u.Get("sessionUpdate").Str == "tool_call":
		c.turn.last = stumbled
	}
	if !ended {
		return
	}
	maps.DeleteFunc(c.calls, func(other string, open *call) bool { return other == id || open.unannounced && open.allowed })
	if !k.refused {
		c.out.print(acp.Event{Type: acp.Result, Tool: k.tool(), Text: resultOf(u), Failed: status == sdk.ToolCallStatusFailed})
	}
	if c.MustAsk && status == sdk.ToolCallStatusCompleted && k.changesFiles() && !k.allowed && slices.ContainsFunc(k.paths, c.bounds.holds) {
		c.abort(failed("the agent changed %s without asking, which --allow %s does not permit; see its own settings and flags", k.summary, c.Allow))
	}
}

func resultOf(u gjson.Result) string {
	kept := text.NewHead(maxPiece)
	for _, part := range u.Get("content").ForEach {
		if said := part.Get("content.text").Str; said != "" {
			_, _ = kept.Write([]byte(said + "\n"))
		}
	}
	output := u.Get("rawOutput")
	return cmp.Or(strings.TrimSuffix(kept.String(), "\n"), output.Str, output.Get("message").Str)
}

// noteTokens takes a Usage of the protocol's. With add it is that of one request, and otherwise the launch's so far.
func (c *client) noteTokens(u gjson.Result, add bool) {
	if !u.IsObject() {
		return
	}
	count := func(key string) int64 { return min(max(0, u.Get(key).Int()), 1<<40) }
	if !add {
		c.usage.Tokens = nil
	}
	c.usage = c.usage.Plus(adapter.Usage{Tokens: &adapter.Tokens{Input: count("inputTokens"), Output: count("outputTokens"), Cached: count("cachedReadTokens")}})
	c.out.print(acp.Event{Type: acp.Used, Usage: c.usage})
}
