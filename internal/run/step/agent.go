package step

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/commitmsg"
	"oarlock/internal/job"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// choose gives the agent to launch. If none may be launched now, the error is an *Ending.
func (a *attempt) choose(agent *plan.Agent) (*plan.Agent, error) {
	if _, _, err := a.moneyLeft(); err != nil {
		return nil, err
	}
	current := ""
	if agent == a.in.Task.Agent {
		current = string(a.Agent)
	}
	if chosen, _ := board.ChooseAgent(agent, current, a.ws.steps.LimitedUntil()); chosen != nil {
		return chosen, nil
	}
	return nil, &board.Ending{Result: board.Deferred}
}

// author runs the task's agent.
func (a *attempt) author(brokenSetup *board.Failure) error {
	j, err := a.ws.runJob(board.StepAgent, func() (launch, error) { return a.authorLaunch(brokenSetup) })
	if err != nil {
		return err
	}
	if j.ConversationID != "" {
		a.Conversation = j.UUID
	}
	if report := j.Last().Text; report != "" && j.Status == job.Succeeded {
		a.Report = store.Text(text.HeadTail(report, board.MaxReport))
	}
	if j.Status == job.Succeeded {
		message := j.Last().Message
		if r := a.in.Revision; r != nil && message == "" && a.Message == "" {
			asked := r.Prompt
			if a.Answers != "" { // a round's prompt is oarlock's own instructions
				asked = "Answer the pull request"
			}
			message = text.Line(a.in.Task.ID+": "+asked, commitmsg.MaxSubject)
		}
		if err := a.noteMessage(message, false); err != nil {
			return journalError{err} // the job has ended, and the next call adopts it
		}
	}
	return a.judgeAgent(board.StepAgent, j)
}

func (a *attempt) judgeAgent(step board.Step, j *job.Job) error {
	if err := a.releaseShare(j); err != nil {
		return err
	}
	return a.ws.judgeJob(step, string(a.ws.recorded(step).Agent), j)
}

func (a *attempt) authorLaunch(brokenSetup *board.Failure) (launch, error) {
	t := &a.in.Task
	agent, err := a.choose(t.Agent)
	if err != nil {
		return launch{}, err
	}
	funds, err := a.fund(agent)
	if err != nil {
		return launch{}, err
	}
	if agent.Name != string(a.Agent) {
		a.Agent, a.Conversation = store.Text(agent.Name), ""
	}
	if a.Conversation != "" {
		if _, err := a.ws.steps.jobs.Get(a.ws.ctx, a.Conversation); problem.Is(err, problem.UnknownName) {
			a.Conversation = "" // it was collected, or is on another machine
		}
	}
	now := situation{continues: a.Conversation != "", interrupted: board.LastJob(a.Jobs, board.StepAgent) != nil, setup: brokenSetup}
	now.forgets = agent.Definition != nil
	if !now.continues && a.Seal != "" {
		if now.changed, err = a.site.Repo().Changed(a.ws.ctx, a.Base, a.Head()); err != nil {
			return launch{}, err
		}
	}
	if !now.continues {
		now.standing = a.standingDiff()
	}
	spec := &job.AgentSpec{
		Kind: agent.Kind, Definition: agent.Definition, Model: agent.Model, Allow: agent.Allow, BudgetUSD: funds, OnLimit: job.FailOnLimit,
		Prompt: authorPrompt(a.in, &a.Work, now), Continues: a.Conversation,
	}
	if t.Proof != "" {
		spec.Approve = []string{t.Proof}
	}
	return launch{agent: spec, name: agent.Name, timeout: time.Duration(t.Timeout)}, nil
}

// review has a read-only agent judge the seal. The person's own work needs no reviewer.
func (a *attempt) review() error {
	if a.in.Task.Review == nil || a.Cause == board.ByHand {
		return nil
	}
	a.at = board.StepReview
	j, err := a.ws.runJob(board.StepReview, a.reviewLaunch)
	if err != nil {
		return err
	}
	reviewer := string(a.ws.recorded(board.StepReview).Agent)
	answer, err := a.answerOf(board.StepReview, j)
	if err != nil {
		return err
	}
	var ending board.Ending
	switch a.Review, err = parseVerdict(answer); {
	case err != nil:
		ending = board.Ending{Result: board.NoVerdict, Failure: board.NewFailure(board.StepReview, fmt.Sprintf("%s gave no verdict: %v", reviewer, err), answer)}
	case a.Review.Verdict == approve:
		return nil
	default:
		ending = board.Ending{Result: board.Rejected, Failure: rejection(a.Review, reviewer)}
	}
	ending.Failure.Job = store.Text(j.UUID)
	return &ending
}

// answerOf is what a reviewer's job has answered. One that has failed is no fault of the work.
func (a *attempt) answerOf(step board.Step, j *job.Job) (string, error) {
	err := a.judgeAgent(step, j)
	if ending, ok := errors.AsType[*board.Ending](err); ok && (ending.Result == board.Rejected || ending.Result == board.Crashed || ending.Result == board.Forgot) {
		ending.Result = board.NoVerdict
		ending.Failure.Reason = text.Line(ending.Failure.Reason+", and gave no verdict", board.MaxReason)
	}
	return cmp.Or(j.Last().Answer, j.Last().Text), err
}

// fundReviewer gives the reviewer to launch for a step, and its cap.
func (a *attempt) fundReviewer(step board.Step, reviewer *plan.Agent) (agent *plan.Agent, funds float64, err error) {
	if agent, err = a.choose(reviewer); err != nil {
		return nil, 0, err
	}
	funds, err = a.fund(agent)
	// A review that is cut short is paid for again in full, so a second one is not held to its share.
	if err == nil && funds > 0 && board.LastJob(a.Jobs, step) != nil {
		funds, _, err = a.moneyLeft()
	}
	return agent, funds, err
}

// diff is the start of the patch between two commits.
func (a *attempt) diff(from, to string, limit int) (string, error) {
	head := text.NewHead(limit)
	cmd := a.site.Repo().Command(a.ws.ctx, "diff-tree", "-r", "--patch", "--find-renames", "--no-ext-diff", "--no-textconv", from, to)
	cmd.Stdout = head
	_, err := cmd.Bytes()
	return head.String(), err
}

func (a *attempt) reviewLaunch() (launch, error) {
	agent, funds, err := a.fundReviewer(board.StepReview, a.in.Task.Review)
	if err != nil {
		return launch{}, err
	}
	// From here on a crash must not lead back to the proof, whose files are about to go.
	if err := a.save(); err != nil {
		return launch{}, err
	}
	if err := a.ws.checkOut(a.Head()); err != nil {
		return launch{}, err
	}
	changed, err := a.site.Repo().Changed(a.ws.ctx, a.Base, a.Head())
	if err != nil {
		return launch{}, err
	}
	diff, err := a.diff(a.Base, a.Head(), maxDiffInPrompt)
	if err != nil {
		return launch{}, err
	}
	return a.asReviewer(agent, funds, verdictSchema, reviewPrompt(a.in, changed, diff, a.standingDiff())), nil
}

// asReviewer is a launch whose worktree no seal follows, and that is reset before its next use.
func (a *attempt) asReviewer(agent *plan.Agent, funds float64, schema, prompt string) launch {
	spec := &job.AgentSpec{
		Kind: agent.Kind, Definition: agent.Definition, Model: agent.Model, Allow: adapter.AllowRead, BudgetUSD: funds, OnLimit: job.FailOnLimit,
		NoVerbs: true, Disposable: true, Schema: schema, Prompt: prompt,
	}
	return launch{agent: spec, name: agent.Name, timeout: a.in.Rules.CheckTimeout(&a.in.Task)}
}

// standingDiff is what a task that is being revised has had merged. It only informs, so a commit that git lacks is left out.
func (a *attempt) standingDiff() string {
	if a.in.Revision == nil {
		return ""
	}
	diff := text.NewHead(maxDiffInPrompt / 2)
	for _, commit := range a.in.Commits {
		cmd := a.site.Repo().Command(a.ws.ctx, "diff-tree", "-r", "--patch", "--find-renames", "--no-ext-diff", "--no-textconv", commit+"^", commit)
		cmd.Stdout = diff
		_, _ = cmd.Bytes()
	}
	return diff.String()
}
