package board

import (
	"cmp"
	"fmt"
	"strings"

	"oarlock/internal/plan"
	"oarlock/internal/text"
	"oarlock/internal/value"
)

// CommitMessage has only the plan's words. An agent's report could close issues or forge a trailer.
func CommitMessage(t *plan.Task, author value.Text) string {
	message := strings.TrimSpace(t.Message)
	if message == "" {
		what := strings.TrimSpace(cmp.Or(t.Prompt, t.Run))
		first, _, _ := strings.Cut(what, "\n")
		subject := t.ID + ": " + first
		message = text.Line(subject, 72)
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
