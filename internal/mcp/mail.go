package mcp

import (
	"context"

	"oarlock/internal/control"
	"oarlock/internal/mail"
	"oarlock/internal/problem"
	"oarlock/internal/store"
)

func (s *server) addMailTools() {
	addTool(s, "send", records, "Send mail to other agents or to the person.", send)
	addTool(s, "inbox", records, "Read your unread mail and open questions, or one message.", inbox)
	addTool(s, "ask", records, "Ask agents or the person a question. The answers come as mail, or with wait as the result.", ask)
	addTool(s, "answer", records, "Answer a question that was put to you.", answer)
	addTool(s, "note", records, "Add to your journal, which outlives you and comes back after compaction.", note)
	addTool(s, "notes", reads, "Read the latest notes of your journal, or of another agent's.", notes)
}

type sendInput struct {
	To   string `json:"to" jsonschema:"a name, names with commas between them, all, or you (the person)"`
	Text string `json:"text"`
}

func send(ctx context.Context, c *control.Control, in sendInput) (any, error) {
	return mail.Send(ctx, c.Store, mail.Draft{From: c.Caller, To: in.To, Text: in.Text})
}

type inboxInput struct {
	ID int64 `json:"id,omitempty" jsonschema:"one message, read or not"`
}

// room is how much text one result gives a model. It has space for the longest message.
const room = int(mail.MaxText)

func inbox(_ context.Context, c *control.Control, in inboxInput) (any, error) {
	letters, err := store.Get(c.Store, func(tx *store.Tx) ([]mail.Letter, error) {
		if in.ID != 0 {
			return mail.Find(tx, c.Caller, in.ID)
		}
		return mail.Inbox(tx, c.Caller.UUID, c.Scope(false), false)
	})
	if err != nil {
		return nil, err
	}
	// A question that was read stays on the list, and must not keep new mail from fitting.
	given, left, more := []mail.Letter{}, room, 0
	for _, unread := range []bool{true, false} {
		for _, l := range letters {
			switch {
			case l.Unread != unread:
			case len(l.Text) <= left && more == 0:
				given, left = append(given, l), left-len(l.Text)
			default:
				more++
			}
		}
	}
	return result{"messages": given, "more": more}, mail.MarkRead(c.Store, c.Caller, mail.IDs(given))
}

type askInput struct {
	sendInput
	waiting
}

func ask(ctx context.Context, c *control.Control, in askInput) (any, error) {
	receipt, err := mail.Ask(ctx, c.Store, mail.Draft{From: c.Caller, To: in.To, Text: in.Text}, in.Wait)
	if err != nil || !in.Wait {
		return receipt, err
	}
	ctx, cancel := within(ctx, in.TimeoutSeconds)
	defer cancel()
	answered, err := mail.Await(ctx, c.Store, receipt)
	if problem.Is(err, problem.Timeout) {
		return nil, problem.New(problem.Timeout, "question %d has not been answered yet", receipt.ID).WithHint("it stays open, and the answers will come as mail")
	}
	if err != nil {
		return nil, err
	}
	return answered, mail.MarkRead(c.Store, c.Caller, answered.IDs())
}

type answerInput struct {
	ID   int64  `json:"id" jsonschema:"the question's number"`
	Text string `json:"text"`
}

func answer(ctx context.Context, c *control.Control, in answerInput) (any, error) {
	return mail.Reply(ctx, c.Store, c.Caller, in.ID, in.Text, false)
}

type noteInput struct {
	Text string `json:"text"`
}

func note(_ context.Context, c *control.Control, in noteInput) (any, error) {
	return mail.AddNote(c.Store, c.Caller, in.Text)
}

type notesInput struct {
	Name string `json:"name,omitempty" jsonschema:"an agent; yourself by default"`
}

func notes(_ context.Context, c *control.Control, in notesInput) (any, error) {
	notes, err := store.Get(c.Store, func(tx *store.Tx) ([]mail.Message, error) { return mail.Journal(tx, c.Caller, in.Name, c.Scope(false)) })
	first := len(notes)
	for left := room; first > 0 && len(notes[first-1].Text) <= left; first-- {
		left -= len(notes[first-1].Text)
	}
	return result{"notes": notes[first:], "older": first}, err
}
