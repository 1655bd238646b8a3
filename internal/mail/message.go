// Package mail carries messages, questions and answers between agents and the person, and keeps agents' notes.
package mail

import (
	"cmp"
	"errors"
	"strings"

	"oarlock/internal/agent"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// MaxText is the longest message, question, answer or note.
const MaxText text.Size = 64 << 10

// Type is a kind of message.
type Type string

// The types. A note goes to nobody.
const (
	Plain    Type = "message"
	Question Type = "question"
	Answer   Type = "answer"
	Note     Type = "note"
)

// The events of mail. They hold no text.
const (
	EventSent     store.EventType = "mail.sent"
	EventAsked    store.EventType = "mail.asked"
	EventAnswered store.EventType = "mail.answered"
	EventRead     store.EventType = "mail.read"
	EventNoted    store.EventType = "mail.noted"
	EventWoke     store.EventType = "mail.woke"
)

// Message is something that an agent or the person wrote.
type Message struct {
	ID       int64      `json:"id"`
	Type     Type       `json:"type"`
	From     string     `json:"from"`
	FromUUID string     `json:"fromUuid"`
	Text     string     `json:"text"`
	Question *int64     `json:"question"` // what an answer answers
	Repo     store.Text `json:"repo"`
	Time     store.Time `json:"time"`
}

const messageColumns = "m.id, m.type, m.sender_name, m.sender, m.text, m.question, m.repo, m.time"

func (m *Message) fields() []any {
	return []any{&m.ID, &m.Type, &m.From, &m.FromUUID, &m.Text, &m.Question, &m.Repo, &m.Time}
}

// Letter is a message as one recipient has it.
type Letter struct {
	Message
	To     string `json:"to"`
	Unread bool   `json:"unread"`
	Open   bool   `json:"open"` // a question that this recipient has not answered
}

func letters(tx *store.Tx, where string, args ...any) ([]Letter, error) {
	return store.All(tx, func(l *Letter) []any { return append(l.fields(), &l.To, &l.Unread, &l.Open) },
		"SELECT "+messageColumns+", d.recipient_name, d.unread, d.open FROM deliveries d JOIN messages m ON m.id = d.message WHERE "+where, args...)
}

// write stores a message. It has no recipient yet.
func write(tx *store.Tx, from agent.Agent, m Message) (Message, error) {
	switch {
	case strings.TrimSpace(m.Text) == "":
		return m, problem.New(problem.InvalidInput, "the %s is empty", m.Type).WithHint("give its text")
	case text.Size(len(m.Text)) > MaxText:
		return m, problem.New(problem.InvalidInput, "the %s has %d bytes, and the limit is %s", m.Type, len(m.Text), MaxText).
			WithHint("put it in a file and give the file's path")
	}
	m.From, m.FromUUID, m.Time = from.Name, from.UUID, tx.Now
	m.Repo = cmp.Or(m.Repo, from.Repo)
	err := tx.QueryRow("INSERT INTO messages (type, repo, sender, sender_name, question, time, text) VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id",
		m.Type, m.Repo, m.FromUUID, m.From, m.Question, m.Time, m.Text).Scan(&m.ID)
	return m, err
}

// Forget removes the messages from before a time that nobody has yet to read or answer. It never removes a note.
func Forget(tx *store.Tx, before store.Time) error {
	// An answer stays as long as its question does.
	return errors.Join(tx.Do(`DELETE FROM messages AS m WHERE type <> 'note' AND time < ?
		AND NOT EXISTS (SELECT 1 FROM deliveries WHERE message IN (m.id, m.question) AND (unread OR open))`, before), RemoveOrphans(tx))
}

// RemoveOrphans removes the deliveries of messages that are gone.
func RemoveOrphans(tx *store.Tx) error {
	return tx.Do("DELETE FROM deliveries WHERE message NOT IN (SELECT id FROM messages)")
}
