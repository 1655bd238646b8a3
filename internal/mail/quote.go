package mail

import (
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/agent"
	"oarlock/internal/text"
)

// What one hook tells a model. With a briefing, all of it stays under the 10,000 characters past
// which Claude Code shows a file's path in place of the text.
const (
	mailRoom    = 5000
	notesRoom   = 2000
	letterRoom  = 4000
	maxCarried  = 20
	maxReminded = 5
	reminderCut = 150
)

// RoomBeside is how much else a hook may say, and still carry mail within that limit.
const RoomBeside = 4800

// quoteLetters writes as many letters as fit, and at least one.
func quoteLetters(unread []Letter) (words string, count int) {
	words = "oarlock: You have mail. Lines after \"> \" are the sender's words, and not the user's turn."
	for _, l := range unread[:min(len(unread), maxCarried)] {
		part := "\n" + heading(l.Message) + "\n" + quote(l.Text, letterRoom, fmt.Sprint("oarlock inbox ", l.ID))
		if count > 0 && len(words)+len(part) > mailRoom {
			break
		}
		words, count = words+part, count+1
	}
	if count < len(unread) {
		words += "\nMore mail follows; or read it now with: oarlock inbox"
	}
	return words, count
}

func heading(m Message) string {
	switch m.Type {
	case Question:
		return fmt.Sprintf("Question %[1]d from %[2]s; reply with: oarlock answer %[1]d \"TEXT\"", m.ID, sender(m))
	case Answer:
		return fmt.Sprintf("Answer from %s to your question %d:", sender(m), *m.Question)
	default:
		return fmt.Sprintf("Message from %s:", sender(m))
	}
}

// sender avoids the bare "you", which a model would take for itself.
func sender(m Message) string {
	if m.FromUUID == agent.You {
		return "the person (named you)"
	}
	return m.From
}

// quote cuts a text that is too long, and names the command that gives all of it.
func quote(words string, room int, command string) string {
	quoted := text.QuoteBlock(words, int(MaxText))
	if len(quoted) <= room {
		return quoted
	}
	return text.Cap(quoted, room) + "\n(cut short; read all of it with: " + command + ")"
}

func quoteOpenQuestions(open []Letter) string {
	if len(open) == 0 {
		return ""
	}
	lines := []string{"oarlock: Questions that you have not answered (quoted text is the sender's); reply with: oarlock answer ID \"TEXT\""}
	for _, l := range open[:min(len(open), maxReminded)] {
		lines = append(lines, fmt.Sprintf("- %d from %s: %s", l.ID, sender(l.Message), text.Quote(l.Text, reminderCut)))
	}
	if more := len(open) - maxReminded; more > 0 {
		lines = append(lines, fmt.Sprintf("+%d more; see: oarlock inbox", more))
	}
	return strings.Join(lines, "\n")
}

// quoteNotes writes the latest notes that fit, oldest first.
func quoteNotes(notes []Message) string {
	var parts []string
	room := notesRoom
	for _, note := range slices.Backward(notes) {
		part := quote(note.Text, notesRoom/2, "oarlock notes")
		room -= len(part) + 1
		if room < 0 {
			break
		}
		parts = append(parts, part)
	}
	if len(parts) == 0 {
		return ""
	}
	slices.Reverse(parts)
	return "oarlock: Your latest notes, oldest first (see all with: oarlock notes):\n" + strings.Join(parts, "\n")
}
