package acp

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/text"
)

// EventType is a kind of line that the client prints.
type EventType string

const (
	Session  EventType = "session" // the conversation is one that can be continued
	Alive    EventType = "alive"   // the agent thinks, writes or loads its history
	Said     EventType = "said"
	Call     EventType = "call"
	Result   EventType = "result"
	Refused  EventType = "refused"
	Remark   EventType = "remark"
	Used     EventType = "usage"
	Finished EventType = "end"
)

// Event is one line of a launch's log. The agent's standard error is between them, and no line of that starts with a brace.
type Event struct {
	Type    EventType `json:"type"`
	Session string    `json:"session,omitzero"`
	Tool    string    `json:"tool,omitzero"`
	Text    string    `json:"text,omitzero"`
	More    bool      `json:"more,omitzero"` // Text continues the last that was said
	Flag    string    `json:"flag,omitzero"` // would have allowed what was refused
	Failed  bool      `json:"failed,omitzero"`
	Busy    bool      `json:"busy,omitzero"` // a tool call is open

	// Class is that of a failure, if the protocol tells it. Without one, Text is read as the CLI's own error.
	Class adapter.FailureClass `json:"class,omitzero"`
	adapter.Usage
}

// maxText bounds the final text, of which the end matters most.
const maxText = 256 << 10

type stream struct {
	login    string
	progress adapter.Progress
	said     string
	end      Event
	refusals []adapter.Refusal
}

func (s *stream) Feed(line []byte, _ time.Time) []adapter.Entry {
	var e Event
	if !bytes.HasPrefix(line, []byte("{")) || json.Unmarshal(line, &e) != nil {
		return new(adapter.Stderr).Add(adapter.WithoutColor(line))
	}
	s.progress.Busy = e.Busy
	switch e.Type {
	case Session:
		s.progress.ConversationID = e.Session
	case Said:
		if !e.More {
			s.said = ""
		}
		s.said = text.HeadTail(s.said+e.Text, maxText)
		return []adapter.Entry{{Type: adapter.Said, Text: e.Text}}
	case Call:
		return []adapter.Entry{{Type: adapter.ToolCall, Tool: e.Tool, Text: e.Text}}
	case Result:
		if e.Failed {
			return []adapter.Entry{{Type: adapter.ToolError, Tool: e.Tool, Text: e.Text}}
		}
		return []adapter.Entry{{Type: adapter.ToolResult, Tool: e.Tool, Text: e.Text}}
	case Refused:
		s.refusals = adapter.AddRefusal(s.refusals, adapter.Refusal{Tool: e.Tool, Input: e.Text, Flag: e.Flag})
		return []adapter.Entry{{Type: adapter.ToolError, Tool: e.Tool, Text: "refused; it needs " + e.Flag}}
	case Remark:
		return adapter.Remarked(e.Text)
	case Used:
		// The cost is the whole conversation's, and the tokens are this launch's, so only one of them can be given.
		s.progress.CostUSD, s.progress.Tokens, s.progress.Cumulative = e.CostUSD, e.Tokens, e.CostUSD != nil
		if s.progress.Cumulative {
			s.progress.Tokens = nil
		}
	case Finished:
		s.end, s.progress.Finished = e, true
		if e.Failed {
			return adapter.Remarked("failed: " + e.Text)
		}
	case Alive:
	}
	return nil
}

func (s *stream) Progress() adapter.Progress { return s.progress }

func (s *stream) Outcome(exitCode int, now time.Time) adapter.Outcome {
	o := adapter.Outcome{Success: s.progress.Finished && !s.end.Failed && exitCode == 0, Text: strings.TrimSpace(s.said), Refusals: s.refusals}
	switch {
	case o.Success:
		o.Answer = adapter.ClosingJSON(s.said)
	case s.end.Failed:
		o.Failure = adapter.Classify(s.end.Text, now)
		// A conversation that cannot be loaded for want of a login, say, is still there.
		if s.end.Class != "" && (s.end.Class != adapter.NoConversation || o.Failure.Class == adapter.OtherFailure) {
			o.Failure.SetClass(s.end.Class, now)
		}
		if o.Failure.Class == adapter.Auth {
			o.Failure.Fix = s.login
		}
	}
	return o
}
