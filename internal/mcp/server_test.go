package mcp_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"oarlock/internal/adapter"
	. "oarlock/internal/testkit"
)

type client struct {
	t *testing.T
	*sdk.ClientSession
	conversation string
}

func connect(t *testing.T, w *World, args ...string) client {
	transport := &sdk.CommandTransport{Command: w.Command(append([]string{"mcp"}, args...)...)}
	session := Must(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil))(t)
	t.Cleanup(func() { OK(t, session.Close()) })
	return client{t: t, ClientSession: session}
}

// as names the conversation in each call, as Codex does.
func (c client) as(a *Agent) client {
	c.conversation = a.ConversationID
	return c
}

func (c client) try(tool, arguments string) (string, bool) {
	c.t.Helper()
	params := &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}
	if c.conversation != "" {
		params.Meta = sdk.Meta{"sessionId": c.conversation, "threadId": c.conversation}
	}
	r, err := c.CallTool(c.t.Context(), params)
	if err != nil {
		return err.Error(), false
	}
	return r.Content[0].(*sdk.TextContent).Text, !r.IsError
}

func (c client) call(tool, arguments, path string) string {
	c.t.Helper()
	out, ok := c.try(tool, arguments)
	if !ok {
		c.t.Fatalf("%s %s: %s", tool, arguments, out)
	}
	return gjson.Get(out, path).String()
}

func (c client) refused(tool, arguments string, parts ...string) {
	c.t.Helper()
	out, ok := c.try(tool, arguments)
	Equal(c.t, tool+" succeeded", ok, false)
	Contains(c.t, out, parts...)
}

func TestOnlyThePreApprovedVerbsAreOffered(t *testing.T) {
	t.Parallel()
	c := connect(t, New(t))
	var names []string
	for _, tool := range Must(c.ListTools(t.Context(), nil))(t).Tools {
		names = append(names, tool.Name)
	}
	Equal(t, "tools", strings.Join(slices.Sorted(slices.Values(names)), " "), strings.Join(slices.Sorted(slices.Values(adapter.Verbs())), " "))
	c.refused("start", `{"command": ["true"]}`, "unknown tool")
	c.refused("release", `{"force": true}`, "force")
	c.refused("send", `{"to": "you", "text": "x", "wake": true}`, "wake")
}

func TestOneServerTellsItsCallersApart(t *testing.T) {
	t.Parallel()
	w := New(t)
	first, second := w.Agent(), w.Agent()
	maya, theo := first.Name(), second.Name()
	person := connect(t, w.In(w.Home))
	a, b := person.as(first), person.as(second)

	Equal(t, "caller", a.call("agents", `{}`, "you"), maya)
	Equal(t, "caller", person.call("agents", `{}`, "you"), "you")
	Equal(t, "task", a.call("doing", `{"text": "add limits"}`, "task"), "add limits")
	Equal(t, "claimed", a.call("claim", `{"paths": ["api/", "docs/*.md"]}`, "claimed"), `["api/","docs/*.md"]`)
	b.refused("claim", `{"paths": ["api/limit.go"]}`, "claim_held", maya, "add limits")
	b.refused("claim", `{"paths": ["api/limit.go"], "wait": true, "timeoutSeconds": 1}`, "timeout")
	b.refused("release", `{"paths": ["api/"]}`, maya)
	Equal(t, "released", a.call("release", `{}`, "released.#"), "2")

	a.refused("send", `{"to": "nobody", "text": "hello"}`, "unknown_name")
	a.call("send", `{"to": "`+theo+`", "text": "hello"}`, "id")
	Equal(t, "mail", b.call("inbox", `{}`, "messages.0.[from,text]"), `["`+maya+`","hello"]`)
	Equal(t, "mail read twice", b.call("inbox", `{}`, "messages.#"), "0")

	answered := make(chan string)
	go func() {
		out, _ := a.try("ask", `{"to": "`+theo+`", "text": "ready?", "wait": true, "timeoutSeconds": 600}`)
		answered <- out
	}()
	var id string
	Eventually(t, "the question", func() bool {
		id = b.call("inbox", `{}`, "messages.0.id")
		return id != ""
	})
	b.call("answer", `{"id": `+id+`, "text": "yes"}`, "id")
	Equal(t, "answer", gjson.Get(<-answered, "answers.0.text").Str, "yes")

	a.call("note", `{"text": "clock skew"}`, "id")
	Equal(t, "notes", b.call("notes", `{"name": "`+maya+`"}`, "notes.0.text"), "clock skew")

	person.conversation = "never-seen"
	person.refused("send", `{"to": "all", "text": "as the person"}`, "have not seen this conversation")
}

func TestAServerInAnAgentsProcessIsThatAgent(t *testing.T) {
	t.Parallel()
	w := New(t)
	a := w.Agent()
	w.Write("../requests", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"agents","arguments":{}}}
`)
	a.Shell(`(cat ../requests; until grep -qs '"id":2' ../replies; do sleep 0.05; done) | oarlock mcp > ../replies`)
	Contains(t, w.Read("../replies"), `"you":"`+a.Name()+`"`)
}

func TestLongMailComesInParts(t *testing.T) {
	t.Parallel()
	w := New(t)
	a := w.Agent()
	for range 2 {
		w.OK("send", a.Name(), strings.Repeat("x", 40<<10))
	}
	c := connect(t, w).as(a)
	Equal(t, "first", c.call("inbox", `{}`, "[messages.#.id,more]"), "[[1],1]")
	Equal(t, "second", c.call("inbox", `{}`, "[messages.#.id,more]"), "[[2],0]")
}

func TestJobToolsWhenAskedFor(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Write("plan.yaml", "name: small\ntasks:\n  - {id: one, run: echo one > one.txt}\n")
	server := connect(t, w, "--jobs")
	a, b := server.as(w.Agent()), server.as(w.Agent())

	a.call("start", `{"name": "hello", "command": ["echo", "a  b"]}`, "uuid")
	Equal(t, "status", a.call("wait", `{"name": "hello", "timeoutSeconds": 600}`, "status"), "succeeded")
	Contains(t, a.call("logs", `{"name": "hello"}`, "output"), "a  b")
	a.refused("start", `{"agent": "claude"}`, "usage")

	a.call("start", `{"name": "nap", "command": ["sleep 600"]}`, "uuid")
	b.refused("stop", `{"name": "nap"}`, "did not start")
	Equal(t, "status", a.call("stop", `{"name": "nap"}`, "status"), "stopped")
	Equal(t, "jobs", b.call("jobs", `{}`, "jobs.#.name"), `["hello","nap"]`)

	a.call("run", `{"plan": "plan.yaml"}`, "uuid")
	Equal(t, "status", a.call("wait", `{"name": "small", "timeoutSeconds": 600}`, "status"), "succeeded")
	Equal(t, "runs", a.call("runs", `{}`, "runs.0.tasks.0.status"), "done")
	Equal(t, "report", a.call("report", `{"since": "1h"}`, "work.0.[name,files.0.path]"), `["small/one","one.txt"]`)
}

func TestLandTakesSeveralNamesAMessageAndAPullRequestsWords(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Sh("git clone -q --bare . ../remote.git && git remote add origin ../remote.git")
	w.Script("gh", `case "$*" in *create*) (echo "$*"; cat) > ~/pull; echo https://example.com/pull/1 ;; *) echo '[]' ;; esac`)
	a := connect(t, w, "--jobs").as(w.Agent())
	for _, name := range []string{"one", "two", "worded", "proposed", "broken"} {
		script := "for n in 1 2; do touch " + name + "$n; git add .; git commit -qm " + name + "$n; done; test " + name + " != broken"
		a.call("start", `{"name": "`+name+`", "worktree": true, "command": ["`+script+`"]}`, "uuid")
		a.call("wait", `{"name": "`+name+`", "timeoutSeconds": 600}`, "status")
	}
	a.refused("land", `{"name": "one", "then": ["two"], "message": "Both"}`, "for one name")
	a.refused("land", `{"name": "one", "then": ["nope"]}`, "unknown_name")
	a.refused("land", `{"name": "one", "title": "No pull request"}`, "for a pull request")
	a.refused("land", `{"name": "one", "message": " "}`, "empty")
	a.refused("land", `{"name": "one", "pr": true, "title": " "}`, "empty")
	Equal(t, "history after the refusals", w.Git("log", "--format=%s"), "Start")

	Equal(t, "landings", a.call("land", `{"name": "one", "then": ["broken", "two"], "squash": true}`, "landings.#.[name,commits,error.code]"),
		`[["one",1],["broken","unfinished"],["two",1]]`)
	Equal(t, "commits", a.call("land", `{"name": "worded", "message": "Word it\n\nFixes #12"}`, "commits"), "1")
	Contains(t, w.Git("log", "-1", "--format=%B"), "Word it\n\nRefs #12")

	Equal(t, "address", a.call("land", `{"name": "proposed", "pr": true, "title": "Propose it", "body": "My words. Closes #3"}`, "url"), "https://example.com/pull/1")
	Contains(t, w.Read("../home/pull"), "--title=Propose it", "My words.")
	Equal(t, "an agent's words close an issue", strings.Contains(w.Read("../home/pull"), "Closes #3"), false)
}
