package step

import (
	"regexp"
	"strings"

	"oarlock/internal/commitmsg"
	"oarlock/internal/secret"
)

const rebasedMessage = "Work so far, on top of the other tasks'"

// ownWords gives what a commit in a task's worktree says of its work. Those that oarlock has made say nothing, but for what a seal has kept.
func (s Site) ownWords(message string) string {
	message = strings.TrimSpace(message)
	subject, body, _ := strings.Cut(message, "\n")
	switch {
	case regexp.MustCompile(`^Attempt \d+ at ` + regexp.QuoteMeta(s.Name) + `/`).MatchString(subject):
		return strings.TrimSpace(body)
	case subject == rebasedMessage, subject == CutOffMessage, strings.HasSuffix(message, "\nOarlock-Run: "+s.Name),
		strings.HasPrefix(subject, "fixup! "), strings.HasPrefix(subject, "squash! "):
		return ""
	}
	return message
}

// CutOffMessage is that of the seal which a worker makes of an attempt that nobody continues.
const CutOffMessage = "Work that was cut off"

// noteMessage takes the messages of the work's own commits, which add up over attempts, or the one that its author has ended with.
func (a *attempt) noteMessage(words string, committed bool) error {
	if words == "" || a.Committed && !committed {
		return nil
	}
	secrets, err := secret.Load(a.ws.steps.store)
	if err != nil {
		return err
	}
	switch words = commitmsg.Tidy(secrets.Masking()(words)); {
	case words == "":
	case !a.Committed || strings.Contains(words, a.Message):
		a.Message, a.Committed = words, committed
	case !strings.Contains(a.Message, words):
		a.Message = commitmsg.Tidy(a.Message + "\n\n" + words)
	}
	return nil
}
