package run

import (
	"fmt"

	"oarlock/internal/project"
	"oarlock/internal/text"
)

// judge looks at the task's whole change.
func (a *attempt) judge() error {
	a.at = StepWrites
	repo := a.in.Site.Repo()
	judgement, err := project.Judge(a.ws.ctx, project.Change{Repo: repo, From: a.Base, To: a.head(), Rules: &a.in.Rules, Task: a.in.Task, Exempt: a.Mended})
	if err != nil {
		return err
	}
	a.Doubts = judgement.Warnings
	facts := changeFacts{Judgement: judgement}
	if a.in.Task.Agent != nil && !a.Recheck {
		facts.question = text.QuestionIn(string(a.Report))
	}
	if a.Retry || facts.question != "" {
		sinceStart, err := repo.Changed(a.ws.ctx, a.Start, a.head())
		if err != nil {
			return err
		}
		facts.sameAsBefore = len(sinceStart) == 0
	}
	if facts.markers, err = a.in.Site.leftoverMarkers(a.ws.ctx, a.Work); err != nil {
		return err
	}
	if ending := judgeChange(a.in, &a.Attempt, facts); ending != nil {
		return ending
	}
	a.Empty, a.Conflicts = len(facts.Changed) == 0, nil
	if a.Empty && facts.question != "" {
		a.Doubts = append(a.Doubts, "its agent changed nothing, and asked: "+text.Line(facts.question, maxReason))
	}
	return nil
}

// changeFacts is what git says of a seal.
type changeFacts struct {
	project.Judgement
	sameAsBefore bool   // the attempt has left the files as it found them
	question     string // that the agent has ended on
	markers      []string
}

// judgeChange decides whether a change may go on to its proof. It returns nil if so.
func judgeChange(in *AttemptInput, a *Attempt, facts changeFacts) *Ending {
	if facts.question != "" && facts.sameAsBefore && (!in.Task.MayBeEmpty || len(facts.Changed) > 0) {
		return &Ending{Result: Asked, Failure: newFailure(StepQuestion, facts.question, string(a.Report))}
	}
	if last := in.Feedback; a.Retry && facts.sameAsBefore && last != nil && last.Step.judgesTree() {
		same := *last
		same.Reason = text.Line(fmt.Sprintf("no progress: attempt %d changed nothing, so this stands: %s", a.Number, last.Reason), maxReason)
		if last.Step == StepEmpty {
			same.Reason = fmt.Sprintf("no progress: the agent changed nothing again in attempt %d; if that is right, give the task mayBeEmpty", a.Number)
		}
		return &Ending{Result: NoProgress, Failure: &same}
	}
	rejected := func(step Step, cause, output string) *Ending {
		return &Ending{Result: Rejected, Failure: newFailure(step, cause, output)}
	}
	if len(facts.markers) > 0 {
		return rejected(StepMarkers, fmt.Sprintf("markers are left in %q", facts.markers[0]), fileList(facts.markers))
	}
	if len(facts.Changed) == 0 && in.Task.Agent != nil && !in.Task.MayBeEmpty && !a.Recheck {
		return rejected(StepEmpty, "the agent changed nothing, and the task does not say mayBeEmpty", string(a.Report))
	}
	violations := facts.Violations
	if len(violations) == 0 {
		return nil
	}
	first := violations[0]
	return &Ending{Result: Rejected, Failure: &Failure{
		Step: Step(first.Rule), Reason: text.Line(first.String(), maxReason), Output: violations.String(),
	}}
}
