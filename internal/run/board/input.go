package board

import (
	"oarlock/internal/plan"
	"oarlock/internal/text"
)

// AttemptInput is all that an attempt at a task needs.
type AttemptInput struct {
	Run   string    `json:"run"`   // its name
	Rules plan.Plan `json:"rules"` // the plan without its tasks
	Task  plan.Task `json:"task"`
	Tip   string    `json:"tip"`
	Place Place     `json:"place"`
	// Attempt is as the journal last had it, so that the step continues from there.
	Attempt Attempt `json:"attempt"`

	Feedback *Failure `json:"feedback,omitzero"`
	Hint     string   `json:"hint,omitzero"`
	Reports  []Report `json:"reports,omitzero"` // of the tasks that it needs
	Skipped  []string `json:"skipped,omitzero"`
	Handoff  string   `json:"handoff,omitzero"`
	// For a revision, Commits are those that stand.
	Revision *Revision `json:"revision,omitzero"`
	Commits  []string  `json:"commits,omitzero"`
}

// Outcome is where an attempt has got to, and why it went no further.
type Outcome struct {
	Attempt Attempt `json:"attempt"`
	Ending  Ending  `json:"ending"`
}

// Limits on the reports of earlier tasks that go into an agent's prompt.
const (
	maxReports        = 20
	MaxReportInPrompt = 4 << 10
)

// Report is what a finished task's agent said of its work.
type Report struct {
	Task string `json:"task"`
	Text string `json:"text"`
}

// Input is what Steps.Attempt needs for a task that Next has started.
func (b *Board) Input(task int, handoff string) AttemptInput {
	s := &b.Tasks[task]
	in := AttemptInput{
		Run: b.name, Rules: b.Rules(), Task: *b.Planned(task), Tip: b.Tip, Place: s.Place,
		Attempt: s.Attempt, Feedback: s.Feedback, Hint: s.Hint, Revision: s.Revision, Commits: s.commits(),
	}
	if in.Task.Agent == nil {
		return in
	}
	in.Handoff = handoff
	for _, i := range b.graph.Needs(task) {
		switch need := &b.Tasks[i]; {
		case len(in.Reports) == maxReports:
			return in
		case need.Status != plan.Done && b.leader(b.graph.Rivals(i)) >= 0: // the winner stands for it
		case need.Status == plan.Skipped || need.Status == plan.Dropped:
			in.Skipped = append(in.Skipped, b.plan.Tasks[i].ID)
		case need.Attempt.Report != "":
			in.Reports = append(in.Reports, Report{Task: b.plan.Tasks[i].ID, Text: text.Cap(string(need.Attempt.Report), MaxReportInPrompt)})
		}
	}
	return in
}

// Rules is the plan without its tasks.
func (b *Board) Rules() plan.Plan {
	rules := *b.plan
	rules.Tasks = nil
	return rules
}
