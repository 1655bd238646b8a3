package board

import (
	"cmp"
	"fmt"
	"strings"

	"oarlock/internal/commitmsg"
	"oarlock/internal/plan"
	"oarlock/internal/text"
	"oarlock/internal/value"
)

// CommitMessage is the plan's message for a task, else the one of its work, and else its prompt; and then the trailers.
func CommitMessage(t *plan.Task, author value.Text, ofWork string) string {
	message := cmp.Or(strings.TrimSpace(t.Message), ofWork, t.PromptMessage)
	if message == "" {
		what := strings.TrimSpace(cmp.Or(t.Prompt, t.Run))
		first, _, _ := strings.Cut(what, "\n")
		subject := t.ID + ": " + first
		message = text.Line(subject, commitmsg.MaxSubject)
		if message != subject || first != what {
			message += "\n\n" + text.Clean(text.Cap(what, 2000))
		}
	}
	message += "\n\nOarlock-Task: " + t.ID
	for agent := t.Agent; agent != nil; agent = agent.Fallback {
		if agent.Name == string(author) {
			return message + "\nOarlock-Agent: " + describeAgent(agent)
		}
	}
	return message
}

func describeAgent(a *plan.Agent) string {
	what := strings.TrimSpace(string(a.Kind) + " " + a.Model)
	if a.Name == string(a.Kind) {
		return what
	}
	return fmt.Sprintf("%s (%s)", a.Name, what)
}
