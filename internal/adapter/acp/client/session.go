package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/acp"
	"oarlock/internal/build"
	"oarlock/internal/text"
)

const (
	// greetingPatience is for a program that does not speak the protocol at all.
	greetingPatience = 2 * time.Minute
	// maxRefusedTurns bounds how often an agent that stops at each refusal is told to continue.
	maxRefusedTurns = 10

	afterRefusal = "That call is not allowed in this job, and nobody is there to ask. Do not try it again. " +
		"Continue the task without it, as far as you can, and end with your whole final answer."
	afterSilence = "Your turn ended without a last message. If the task is not finished, continue it. Then give your final answer."

	codeAuthRequired = -32000
)

var (
	errEmptyTurn = errors.New("the agent ended its turn without a word or a deed, as some do at a usage limit")
	errOnlyWords = errors.New("the agent answered in words and did nothing")
)

// client is one launch's conversation.
type client struct {
	acp.Request
	bounds bounds
	out    *printer
	conn   *sdk.Connection
	abort  context.CancelCauseFunc
	heard  chan struct{} // an update has come outside a turn
	taken  chan struct{} // a request has returned

	mu      sync.Mutex
	session sdk.SessionId
	turn    *turn // nil between turns, when updates are history or greetings
	calls   map[string]*call
	called  bool // it has tried some tool
	usage   adapter.Usage
}

func send[T any](ctx context.Context, c *client, method string, params any) (T, error) {
	result, err := sdk.SendRequest[T](c.conn, ctx, method, params)
	set(c.taken)
	refusal, ok := errors.AsType[*sdk.RequestError](err)
	if !ok {
		return result, err
	}
	// The SDK words its own troubles as if the agent had sent them.
	switch own := gjson.GetBytes(refusal.Data, "error").Str; {
	case ctx.Err() != nil:
		return result, context.Cause(ctx)
	case strings.HasPrefix(own, "peer disconnected"):
		return result, errHungUp
	case strings.HasPrefix(own, "json: "):
		return result, failed("the agent sent a garbled answer to %s: %s", method, text.Line(own, maxQuoted))
	}
	message := fmt.Sprintf("the agent answered %s with an error: %s", method, text.Line(refusal.Message+" "+string(refusal.Data), 3*maxQuoted))
	if refusal.Code == codeAuthRequired && strings.Contains(strings.ToLower(refusal.Message), "auth") {
		return result, &failure{adapter.Auth, message}
	}
	return result, &agentError{message}
}

// agentError is an error in the agent's own words, which its class is read from.
type agentError struct{ message string }

func (e *agentError) Error() string { return e.message }

func (c *client) converse(ctx context.Context) error {
	can, err := c.greet(ctx)
	if err != nil {
		return err
	}
	opened, err := c.open(ctx, can)
	if err != nil {
		return err
	}
	if err := c.chooseModel(ctx, opened); err != nil {
		return err
	}
	c.awaitQuiet()
	// With no conversation on record, a later launch is told everything again.
	if can.LoadSession || can.SessionCapabilities.Resume != nil {
		c.out.print(acp.Event{Type: acp.Session, Session: string(c.session)})
	}
	return c.work(ctx)
}

func (c *client) greet(ctx context.Context) (sdk.AgentCapabilities, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, greetingPatience,
		failed("the agent has not answered in %s; see that its command starts the Agent Client Protocol", text.Duration(greetingPatience)))
	defer cancel()
	hello, err := send[sdk.InitializeResponse](ctx, c, sdk.AgentMethodInitialize, sdk.InitializeRequest{
		ProtocolVersion: sdk.ProtocolVersionNumber, ClientInfo: &sdk.Implementation{Name: "oarlock", Version: build.Read().Version},
	})
	if err == nil && hello.ProtocolVersion != sdk.ProtocolVersionNumber {
		err = failed("the agent speaks version %d of the Agent Client Protocol, and oarlock speaks %d", hello.ProtocolVersion, sdk.ProtocolVersionNumber)
	}
	return hello.AgentCapabilities, err
}

// open begins the conversation, or continues the one that was asked for.
func (c *client) open(ctx context.Context, can sdk.AgentCapabilities) (gjson.Result, error) {
	method, params := sdk.AgentMethodSessionNew, any(sdk.NewSessionRequest{Cwd: c.bounds.dir, McpServers: []sdk.McpServer{}})
	if c.Session != "" {
		method, params = sdk.AgentMethodSessionLoad, sdk.LoadSessionRequest{Cwd: c.bounds.dir, McpServers: []sdk.McpServer{}, SessionId: sdk.SessionId(c.Session)}
		if !can.LoadSession {
			method = sdk.AgentMethodSessionResume
		}
	}
	raw, err := send[json.RawMessage](ctx, c, method, params)
	if _, refused := errors.AsType[*agentError](err); refused && c.Session != "" {
		err = &failure{adapter.NoConversation, err.Error()}
	}
	opened := gjson.ParseBytes(raw)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session = sdk.SessionId(cmp.Or(c.Session, opened.Get("sessionId").Str))
	if err == nil && (c.session == "" || len(c.session) > maxLine) {
		err = failed("the agent sent a garbled answer to %s: it has no sessionId that could be used", method)
	}
	return opened, err
}

// chooseModel uses a session's option, or else the method that older agents have for it.
func (c *client) chooseModel(ctx context.Context, opened gjson.Result) (err error) {
	switch option := opened.Get(`configOptions.#(category=="model").id`).Str; {
	case c.Model == "":
	case option != "":
		_, err = send[json.RawMessage](ctx, c, sdk.AgentMethodSessionSetConfigOption, map[string]any{"sessionId": c.session, "configId": option, "value": c.Model})
	case opened.Get("models").IsObject():
		_, err = send[json.RawMessage](ctx, c, "session/set_model", map[string]any{"sessionId": c.session, "modelId": c.Model})
	case c.Session != "":
		c.out.print(acp.Event{Type: acp.Remark, Text: "the agent offers no choice of model here, so the conversation keeps the one that it had"})
	default:
		err = failed("the agent offers no choice of model, so it cannot be given %s; put its own flag for that under acp", c.Model)
	}
	return err
}

// awaitQuiet lets a greeting, or history that comes late, pass. Neither must count as the turn's work.
func (c *client) awaitQuiet() {
	const quiet, most = 100 * time.Millisecond, 5 * time.Second
	for limit := time.After(most); ; {
		select {
		case <-c.heard:
		case <-time.After(quiet):
			return
		case <-limit:
			return
		}
	}
}

// work prompts until the agent has had the last word. The end of a turn proves nothing: some CLIs end one at a refusal, or when their model fails.
func (c *client) work(ctx context.Context) error {
	prompt, refusals, reminded := c.Prompt, 0, false
	for {
		t, err := c.prompt(ctx, prompt)
		switch {
		case err != nil:
			return err
		case t.complaint != "":
			return &agentError{t.complaint}
		case t.last == spoke && c.MustAct && !c.called:
			return errOnlyWords
		case t.last == spoke, t.last == acted && reminded:
			return nil
		case t.last == wasRefused && refusals < maxRefusedTurns:
			prompt, refusals = afterRefusal, refusals+1
			c.out.print(acp.Event{Type: acp.Remark, Text: "its turn ended at a refusal, so it is told to continue"})
		case t.last == wasRefused:
			return failed("the agent keeps stopping at calls that --allow %s does not permit", c.Allow)
		case t.last == nothing:
			return errEmptyTurn
		case reminded:
			return failed("the agent ended its turn on a call that failed, without a word")
		default:
			prompt, reminded = afterSilence, true
			c.out.print(acp.Event{Type: acp.Remark, Text: "its turn ended without a last message, so it is asked for one"})
		}
	}
}

func (c *client) prompt(ctx context.Context, prompt string) (*turn, error) {
	t := &turn{}
	c.mu.Lock()
	c.turn = t
	c.mu.Unlock()
	answer, err := send[json.RawMessage](ctx, c, sdk.AgentMethodSessionPrompt, sdk.PromptRequest{SessionId: c.session, Prompt: []sdk.ContentBlock{sdk.TextBlock(prompt)}})
	c.endTurn()
	if err != nil {
		return nil, err
	}
	if c.Dialect.Tokens == "" {
		c.mu.Lock()
		c.noteTokens(gjson.GetBytes(answer, "usage"), false)
		c.mu.Unlock()
	}
	switch reason := sdk.StopReason(gjson.GetBytes(answer, "stopReason").Str); {
	case reason == sdk.StopReasonEndTurn, reason == sdk.StopReasonCancelled && t.last == wasRefused:
		return t, nil
	case reason == "":
		return nil, failed("the agent sent a garbled answer to %s: it has no stopReason", sdk.AgentMethodSessionPrompt)
	default:
		return nil, failed("the agent's turn was cut short: %s", text.Line(string(reason), maxQuoted))
	}
}

func (c *client) endTurn() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.turn = nil
	clear(c.calls)
	c.out.setBusy(false)
}

// cancelTurn tells an agent that outlives the signal to stop too. One that does not read cannot hold it up.
func (c *client) cancelTurn() {
	c.mu.Lock()
	session, working := c.session, c.turn != nil
	c.mu.Unlock()
	if !working {
		return
	}
	sent := make(chan error, 1)
	go func() {
		sent <- c.conn.SendNotification(context.Background(), sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: session})
	}()
	select {
	case <-sent:
	case <-time.After(pause):
	}
}
