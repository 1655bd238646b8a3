package land

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/commitmsg"
	"oarlock/internal/cost"
	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/secret"
	"oarlock/internal/text"
)

// Only what is between these marks is oarlock's to rewrite.
const (
	sectionStart = "<!-- oarlock -->"
	sectionEnd   = "<!-- /oarlock -->"
)

// GitHub takes a body of 65,536 characters, and people add to it.
const (
	MaxBody     = 50_000 // of the person's own
	maxMessages = 20_000
	maxTable    = 40_000 // with what comes before it
	maxTitle    = 120
	maxOwnTitle = 256
	maxCell     = 200
)

// withSection puts oarlock's section into a body, and keeps what people have written around it.
func withSection(body, section string) string {
	if start := strings.LastIndex(body, sectionStart); start >= 0 {
		if _, after, closed := strings.Cut(body[start:], sectionEnd); closed {
			return body[:start] + section + after
		}
	}
	return strings.TrimSpace(body + "\n\n" + section)
}

// describe writes a pull request's title, and oarlock's section of its body.
func (l *landing) describe(c *candidate) (title, section string, err error) {
	commits, err := l.repo.Log(l.ctx, c.Commit, c.Onto)
	if err != nil {
		return "", "", err
	}
	secrets, err := secret.Load(l.store)
	if err != nil {
		return "", "", err
	}
	mask := secrets.Masking()
	commits = slices.DeleteFunc(commits, func(c git.Commit) bool { return len(c.Parents) > 1 })
	for i := range commits {
		commits[i].Message = mask(commits[i].Message) // before anything is cut, which could leave half a secret
	}
	var b strings.Builder
	b.WriteString(sectionStart + "\n")
	own := strings.NewReplacer(sectionStart, "", sectionEnd, "").Replace(l.Body)
	b.WriteString(strings.TrimSpace(cmp.Or(own, changesIn(messagesOf(commits)))) + "\n\n")
	var spent *float64
	if l.work.Run != nil {
		spent, err = l.describeRun(&b)
	} else {
		spent, err = l.describeJob(&b, commits)
	}
	if c.PassedBy != "" {
		fmt.Fprintf(&b, "\nVerify: %s passed on the files of %.12s.\n", code(c.PassedBy), c.Commit)
	} else {
		b.WriteString("\nVerify: none is set.\n")
	}
	if spent != nil {
		fmt.Fprintf(&b, "\nCost: %s\n", text.Dollars(spent))
	}
	title = cmp.Or(text.Line(mask(l.Title), maxOwnTitle), l.titleOf(commits))
	return title, mask(b.String()) + sectionEnd, err
}

// titleOf is the subject of the first commit, or of the task's own first. A run's tasks may have nothing in common, so it counts the others.
func (l *landing) titleOf(commits []git.Commit) string {
	if len(commits) == 0 {
		return l.work.Name
	}
	var more string
	first := max(0, slices.IndexFunc(commits, func(c git.Commit) bool { return strings.Contains(c.Message, "\nOarlock-Task: "+l.work.Task+"\n") }))
	if r := l.work.Run; r != nil && l.part == nil && len(r.WithoutLosers()) > 1 && len(commits) > 1 {
		more = ", and " + text.Count(len(commits)-1, "more change")
	}
	subject, _ := commitmsg.Split(commits[first].Message)
	return cmp.Or(commitmsg.Defuse(text.Line(subject, maxTitle-len(more))), l.work.Name) + more
}

// changesIn says what has changed and why, in the words of commit messages. The title has a lone one's subject.
func changesIn(messages []string) string {
	var b strings.Builder
	for i, message := range messages {
		if b.Len() > maxMessages {
			fmt.Fprintf(&b, "And %s.\n", text.Count(len(messages)-i, "more commit"))
			break
		}
		subject, body := commitmsg.Split(message)
		if len(messages) > 1 {
			b.WriteString("#### " + prose(text.Line(subject, maxCell)) + "\n\n")
		}
		if body != "" {
			b.WriteString(prose(text.Cap(body, maxMessages/max(2, min(len(messages), 20)))) + "\n\n")
		}
	}
	return b.String()
}

// prose keeps text readable as Markdown. It mentions nobody, closes no issue, loads no image, is no HTML and leaves no code block open.
func prose(s string) string {
	s = strings.NewReplacer("<", "<\u200b", "&#", "&\u200b#", "&commat", "&\u200bcommat", "&num", "&\u200bnum", "![", "!\u200b[").Replace(commitmsg.Defuse(text.Clean(s)))
	if strings.Contains(s, "```") || strings.Contains(s, "~~~") {
		return "> " + strings.ReplaceAll(s, "\n", "\n> ")
	}
	return s
}

func (l *landing) describeRun(b *strings.Builder) (spent *float64, err error) {
	r := l.work.Run
	tasks, spent := r.Tasks, r.CostUSD
	if l.part == nil {
		fmt.Fprintf(b, "Made by the oarlock run %s: %d of %s done.\n\n", code(r.Name), r.Count(plan.Done), text.Count(len(r.WithoutLosers()), "task"))
	} else {
		fmt.Fprintf(b, "Made by the task %s of the oarlock run %s.\n\n", code(l.work.Task), code(r.Name))
		tasks, spent = l.part.tasks, nil
		for _, t := range tasks {
			spent = cost.Sum(spent, t.CostUSD)
		}
	}
	if after := r.Site.Origin.After; after != "" {
		fmt.Fprintf(b, "It follows the run %s.\n\n", code(after))
	}
	b.WriteString(issueLine(r.Site.Origin.Issue, r.Count(plan.Done) == len(r.WithoutLosers()) && len(tasks) >= len(r.WithoutLosers())))
	b.WriteString("| Task | Status | By | Attempts | Proof | Review | Cost |\n| --- | --- | --- | --- | --- | --- | --- |\n")
	planned := make(map[string]*plan.Task, len(l.rules.Tasks))
	for i := range l.rules.Tasks {
		planned[l.rules.Tasks[i].ID] = &l.rules.Tasks[i]
	}
	for i, t := range tasks {
		if b.Len() > maxTable {
			fmt.Fprintf(b, "\nAnd %s.\n", text.Count(len(tasks)-i, "more task"))
			break
		}
		detail, err := run.GetTask(l.store, r, t.ID)
		if err != nil {
			return nil, err
		}
		b.WriteString(taskRow(cmp.Or(planned[t.ID], &plan.Task{}), detail))
	}
	return spent, nil
}

func taskRow(planned *plan.Task, t *run.TaskDetail) string {
	by, proof, review := cmp.Or(string(t.Agent), planned.Run), code(planned.Proof), "-"
	if planned.Proof != "" && t.Status == plan.Done {
		proof += " passed"
	}
	switch latest := t.Latest(); {
	case latest == nil:
	case latest.Cause == board.ByHand:
		review = "none: fixed by hand"
	case latest.Review != nil:
		review = latest.Review.Verdict + ": " + code(latest.Review.Summary)
	}
	cells := []string{code(t.ID), string(t.Status), code(by), fmt.Sprint(t.Attempts), proof, review, text.Dollars(t.CostUSD)}
	for i := range cells {
		cells[i] = strings.ReplaceAll(cells[i], "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func (l *landing) describeJob(b *strings.Builder, commits []git.Commit) (spent *float64, err error) {
	j, err := supervisor.New(l.store).Get(l.ctx, l.work.UUID)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(b, "Made by the oarlock job %s (%s), in %s.\n\n", code(j.Name), j.Status, text.Count(len(commits), "commit"))
	b.WriteString(issueLine(l.journal.Issue, j.Status == job.Succeeded))
	return j.Usage().CostUSD, nil
}

// issueLine closes an issue only for work that is finished.
func issueLine(address string, finished bool) string {
	switch {
	case address == "":
		return ""
	case finished:
		return "Closes " + address + "\n\n"
	}
	return "Part of " + address + "\n\n"
}

// code makes text a code span that it cannot leave. There it mentions nobody, closes no issue and is no HTML.
func code(s string) string {
	s = text.Line(s, maxCell)
	if s == "" {
		return "-"
	}
	s = strings.ReplaceAll(s, "<!--", "<!\u200b--") // or it could pass for the section's end
	fence := "`"
	for strings.Contains(s, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		s = " " + s + " "
	}
	return fence + s + fence
}
