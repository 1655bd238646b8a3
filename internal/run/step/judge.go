package step

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/project"
	"oarlock/internal/run/board"
	"oarlock/internal/text"
)

// judge looks at the task's whole change.
func (a *attempt) judge() error {
	a.at = board.StepWrites
	repo := a.site.Repo()
	judgement, err := project.Judge(a.ws.ctx, project.Change{Repo: repo, From: a.Base, To: a.Head(), Rules: &a.in.Rules, Task: a.in.Task, Exempt: a.Edited})
	if err != nil {
		return err
	}
	if judgement.Violations, err = a.withoutTheirs(judgement.Violations); err != nil {
		return err
	}
	a.Doubts = judgement.Warnings
	if r := a.in.Revision; r != nil { // the earlier commits land with it
		a.Doubts = slices.Concat(slices.DeleteFunc(slices.Clone(r.Before.Doubts), func(doubt string) bool { return slices.Contains(a.Doubts, doubt) }), a.Doubts)
	}
	facts := changeFacts{Judgement: judgement}
	if a.in.Task.Agent != nil && !a.Cause.OnlyChecks() {
		facts.question = text.QuestionIn(string(a.Report))
	}
	if a.Cause == board.AfterFailure || facts.question != "" {
		sinceStart, err := repo.Changed(a.ws.ctx, a.Start, a.Head())
		if err != nil {
			return err
		}
		facts.sameAsBefore = len(sinceStart) == 0
	}
	if facts.markers, err = a.site.leftoverMarkers(a.ws.ctx, a.Work); err != nil {
		return err
	}
	if ending := judgeChange(a.in, &a.Attempt, facts); ending != nil {
		return ending
	}
	a.Empty, a.Conflicts = len(facts.Changed) == 0, nil
	if a.Empty && facts.question != "" {
		a.Doubts = append(a.Doubts, "its agent changed nothing, and asked: "+text.Line(facts.question, board.MaxReason))
	}
	return nil
}

// withoutTheirs excuses the files that others have changed on the task's pull request, but a protected one only as they have left it.
func (a *attempt) withoutTheirs(all plan.Violations) (plan.Violations, error) {
	if len(all) == 0 || len(a.Theirs) == 0 {
		return all, nil
	}
	changes, err := a.site.Repo().Changes(a.ws.ctx, a.Base, a.Head())
	return slices.DeleteFunc(all, func(v plan.Violation) bool {
		blob, theirs := a.Theirs[v.Path]
		asLeft := slices.ContainsFunc(changes, func(c git.Change) bool { return c.Path == v.Path && c.NewBlob == blob })
		return asLeft || theirs && v.Rule == plan.RuleWrites
	}), err
}

// changeFacts is what git says of a seal.
type changeFacts struct {
	project.Judgement
	sameAsBefore bool   // the attempt has left the files as it found them
	question     string // that the agent has ended on
	markers      []string
}

// judgeChange decides whether a change may continue to its proof. It returns nil if so.
func judgeChange(in *board.AttemptInput, a *board.Attempt, facts changeFacts) *board.Ending {
	mayBeEmpty := in.Task.MayBeEmpty || a.Answers != ""
	if facts.question != "" && facts.sameAsBefore && (!mayBeEmpty || len(facts.Changed) > 0) {
		return &board.Ending{Result: board.Asked, Failure: board.NewFailure(board.StepQuestion, facts.question, string(a.Report))}
	}
	// A proof may have failed by chance, so it gets one more run.
	if last := in.Feedback; a.Cause == board.AfterFailure && facts.sameAsBefore && last != nil && last.Step.JudgesTree() && last.Step != board.StepProof {
		return noProgress(a, last)
	}
	rejected := func(step board.Step, cause, output string) *board.Ending {
		return &board.Ending{Result: board.Rejected, Failure: board.NewFailure(step, cause, output)}
	}
	if len(facts.markers) > 0 {
		return rejected(board.StepMarkers, fmt.Sprintf("markers are left in %q", facts.markers[0]), fileList(facts.markers))
	}
	if len(facts.Changed) == 0 && in.Task.Agent != nil && !mayBeEmpty && !a.Cause.OnlyChecks() {
		return rejected(board.StepEmpty, "the agent changed nothing, and the task does not say mayBeEmpty", string(a.Report))
	}
	violations := facts.Violations
	if len(violations) == 0 {
		return nil
	}
	first := violations[0]
	return &board.Ending{Result: board.Rejected, Failure: &board.Failure{
		Step: board.Step(first.Rule), Reason: text.Line(first.String(), board.MaxReason), Output: violations.String(),
	}}
}

func noProgress(a *board.Attempt, last *board.Failure) *board.Ending {
	same := *last
	same.Reason = text.Line(fmt.Sprintf("no progress: attempt %d changed nothing, so this stands: %s", a.Number, last.Reason), board.MaxReason)
	if last.Step == board.StepEmpty {
		same.Reason = fmt.Sprintf("no progress: the agent changed nothing again in attempt %d; if that is right, give the task mayBeEmpty", a.Number)
	}
	return &board.Ending{Result: board.NoProgress, Failure: &same}
}

// prove runs the proof. On the files that it has just failed on, a failure is final and a pass shows it to be flaky.
func (a *attempt) prove() error {
	a.at = board.StepProof
	outcome := a.ws.command(board.StepProof, a.in.Task.Proof, a.in.Rules.CheckTimeout(&a.in.Task))
	last := a.in.Feedback
	ending, _ := errors.AsType[*board.Ending](outcome)
	judged := outcome == nil || ending != nil && ending.Result == board.Rejected
	if !judged || a.Cause != board.AfterFailure || last == nil || last.Step != board.StepProof {
		return outcome
	}
	switch changed, err := a.site.Repo().Changed(a.ws.ctx, a.Start, a.Head()); {
	case err != nil || len(changed) > 0:
		return cmp.Or(err, outcome)
	case outcome != nil:
		return noProgress(&a.Attempt, ending.Failure)
	}
	a.Doubts = append(slices.Clip(a.Doubts), board.Flaky(last, board.LastJob(a.Jobs)))
	return nil
}
