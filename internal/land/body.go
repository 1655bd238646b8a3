package land

import (
	"cmp"
	"fmt"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/text"
)

// Only what is between these marks is oarlock's to rewrite.
const (
	sectionStart = "<!-- oarlock -->"
	sectionEnd   = "<!-- /oarlock -->"
)

// GitHub takes a body of 65,536 characters, and people add to it.
const (
	maxTable = 40_000
	maxTitle = 120
	maxCell  = 200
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
	title = l.work.Name
	if len(commits) == 1 {
		title, _, _ = strings.Cut(commits[0].Message, "\n")
	}
	var b strings.Builder
	b.WriteString(sectionStart + "\n")
	var cost *float64
	if l.work.Run != nil {
		cost, err = l.work.Run.CostUSD, l.describeRun(&b)
	} else {
		cost, err = l.describeJob(&b, commits)
	}
	if c.PassedBy != "" {
		fmt.Fprintf(&b, "\nVerify: %s passed on the files of %.12s.\n", code(c.PassedBy), c.Commit)
	} else {
		b.WriteString("\nVerify: none is set.\n")
	}
	if cost != nil {
		fmt.Fprintf(&b, "\nCost: %s\n", text.Dollars(cost))
	}
	return text.Line(cmp.Or(title, l.work.Name), maxTitle), b.String() + sectionEnd, err
}

func (l *landing) describeRun(b *strings.Builder) error {
	r := l.work.Run
	fmt.Fprintf(b, "Made by the oarlock run %s: %d of %s done.\n\n", code(r.Name), r.Count(plan.Done), text.Count(len(r.Tasks), "task"))
	if after := r.Site.Origin.After; after != "" {
		fmt.Fprintf(b, "It follows the run %s.\n\n", code(after))
	}
	b.WriteString(issueLine(r.Site.Origin.Issue, r.Count(plan.Done) == len(r.Tasks)))
	b.WriteString("| Task | Status | By | Attempts | Proof | Review | Cost |\n| --- | --- | --- | --- | --- | --- | --- |\n")
	planned := make(map[string]*plan.Task, len(l.rules.Tasks))
	for i := range l.rules.Tasks {
		planned[l.rules.Tasks[i].ID] = &l.rules.Tasks[i]
	}
	for i, t := range r.Tasks {
		if b.Len() > maxTable {
			fmt.Fprintf(b, "\nAnd %s.\n", text.Count(len(r.Tasks)-i, "more task"))
			break
		}
		detail, err := run.GetTask(l.store, r, t.ID)
		if err != nil {
			return err
		}
		b.WriteString(taskRow(cmp.Or(planned[t.ID], &plan.Task{}), detail))
	}
	return nil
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

func (l *landing) describeJob(b *strings.Builder, commits []git.Commit) (cost *float64, err error) {
	j, err := job.New(l.store).Get(l.ctx, l.work.UUID)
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
