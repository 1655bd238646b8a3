package step

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"oarlock/internal/adapter"
	"oarlock/internal/failpoint"
	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/problem"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// recorded is this visit's job for a step, or nil.
func (w *workspace) recorded(step board.Step) *board.StepJob {
	return board.LastJob((*w.jobs)[w.firstJob:], step)
}

// launch is what to run for a step.
type launch struct {
	command string
	agent   *job.AgentSpec
	name    string // the agent's in the plan
	timeout time.Duration
}

// runJob returns a step's job once it has ended and its processes are gone. A job that this visit has
// recorded is adopted, and prepare is called only if there is none.
func (w *workspace) runJob(step board.Step, prepare func() (launch, error)) (*job.Job, error) {
	j, err := w.adopt(step)
	if err == nil && j == nil {
		j, err = w.startJob(step, prepare)
	} else if err == nil && j.Status == job.Stopped {
		return j, w.noteEnd(step, j)
	}
	if err != nil {
		return nil, err
	}
	id := j.UUID
	if err = w.awaitAdmission(j); err == nil {
		j, err = w.steps.jobs.Wait(w.stop, id)
	}
	if err != nil && w.stop.Err() != nil {
		j, err = w.steps.jobs.Stop(w.ctx, id)
	}
	if err != nil {
		// Nothing is known of the job, so it is left for the next controller to adopt.
		return nil, journalError{err}
	}
	failpoint.Hit("run.job-ended")
	w.stoppedHere = w.stoppedHere || j.Status == job.Stopped
	return j, w.noteEnd(step, j)
}

func (w *workspace) adopt(step board.Step) (*job.Job, error) {
	recorded := w.recorded(step)
	if recorded == nil {
		return nil, nil
	}
	id := recorded.UUID
	j, err := w.steps.jobs.Get(w.ctx, id)
	switch {
	case problem.Is(err, problem.UnknownName) || err == nil && j.Status == job.Lost && len(j.History) == 0:
		if err == nil {
			w.arrived = j.Arrival()
		}
		w.forget(id)
		return nil, nil
	case err == nil:
		_, err = w.tryLocks() // they are still its own, unless the job ended while no controller lived
	}
	if err != nil {
		return nil, journalError{err}
	}
	return j, nil
}

// forget drops the record of a job that never began.
func (w *workspace) forget(id string) {
	*w.jobs = slices.DeleteFunc(slices.Clone(*w.jobs), func(j board.StepJob) bool { return j.UUID == id })
}

func (w *workspace) startJob(step board.Step, prepare func() (launch, error)) (*job.Job, error) {
	if w.stop.Err() != nil {
		return nil, &board.Ending{Result: board.Cancelled}
	}
	if err := w.awaitLocks(); err != nil {
		return nil, err
	}
	l, err := prepare()
	if err != nil {
		return nil, err
	}
	spec := job.Spec{
		UUID: uuid.NewString(), Name: w.jobName(step), Repo: w.site.Checkout.Repo, Dir: w.path(), Agent: l.agent,
		Env: inheritedEnv(), Vars: w.variables(), Timeout: l.timeout, Owner: job.Owner{Run: w.site.UUID},
	}
	if l.agent == nil {
		spec.Command = []string{l.command}
	} else if !spec.Via(adapter.ViaCommand) { // a command may rightly print nothing until its end
		spec.Stall = job.AgentStall // work has no timeout by default, and a CLI that hangs must not block its task all night
	}
	if w.rules.Sandbox != nil {
		spec.Sandbox, spec.Checkout = w.rules.Sandbox, w.site.Checkout.Root
		if step == board.StepSetup || step == board.StepSetupAgain {
			spec.Sandbox = spec.Sandbox.ForSetup()
		}
	}
	if w.task != nil {
		spec.Owner.Task = w.task.ID
	}
	if spec.Turn, err = w.turn(step, l); err != nil {
		return nil, err
	}
	*w.jobs = append(slices.Clip(*w.jobs), board.StepJob{Step: step, UUID: spec.UUID, Agent: store.Text(l.name), StartTime: store.Now()})
	if err := w.save(); err != nil {
		return nil, err
	}
	failpoint.Hit("run.job-recorded")
	j, err := w.steps.jobs.Start(w.ctx, spec)
	if err != nil {
		switch j, missing := w.steps.jobs.Get(w.ctx, spec.UUID); {
		case problem.Is(missing, problem.UnknownName):
			w.forget(spec.UUID)
		case missing == nil && j.Status == job.Lost:
			return j, nil // its shim was killed as it started, which is a crash like any later one
		}
		return nil, err
	}
	failpoint.Hit("run.job-started")
	return j, nil
}

// jobName has no slash, which would make it a task's name. An agent takes its job's name.
func (w *workspace) jobName(step board.Step) string {
	parts := []string{w.site.Name, w.label, string(step)}
	if step == board.StepAgent || step == board.StepRun {
		parts = parts[:2]
	}
	return strings.Join(parts, ":") + w.place.Suffix()
}

func (w *workspace) noteEnd(step board.Step, j *job.Job) error {
	*w.jobs = slices.Clone(*w.jobs)
	recorded := w.recorded(step)
	recorded.Status, recorded.EndTime, recorded.CostUSD = store.Text(j.Status), j.EndTime, j.Usage().CostUSD
	return w.steps.jobs.EnsureDead(w.ctx, j.UUID)
}

// abandonJobs ends the jobs of a visit whose worktree is gone. What they cost still counts.
func (w *workspace) abandonJobs() {
	for _, recorded := range (*w.jobs)[w.firstJob:] {
		if j, err := w.steps.jobs.Stop(w.ctx, recorded.UUID); err == nil {
			_ = w.noteEnd(recorded.Step, j)
		}
	}
}

// command runs a shell script. Unless it succeeds, the error is an *Ending.
func (w *workspace) command(step board.Step, script string, timeout time.Duration) error {
	j, err := w.runJob(step, func() (launch, error) { return launch{command: script, timeout: timeout}, w.checkOwnFiles(step) })
	if err != nil {
		return err
	}
	return w.judgeJob(step, script, j)
}

// judgeJob gives nil for a job that succeeded, and else an *Ending. what is the command or the agent.
func (w *workspace) judgeJob(step board.Step, what string, j *job.Job) error {
	if j.Status == job.Succeeded {
		return nil
	}
	ending := &board.Ending{Result: resultOf(j)}
	if j.Reason == reason.DiskFull && diskIsLow(w.path()) {
		ending.Result = board.NoRoom
	}
	if j.Spec.Agent != nil {
		ending.Kind = string(j.Spec.Agent.Kind)
	} else {
		what = "`" + text.Line(what, 120) + "`"
	}
	output, err := j.Output(board.MaxFailureText)
	if err != nil {
		output = fmt.Sprintf("(its log cannot be read: %v)", err)
	}
	if ending.Result == board.LoggedOut {
		step = board.StepLogin
	}
	ending.Failure = board.NewFailure(step, what+" "+howItEnded(j), output)
	ending.Failure.Job = store.Text(j.UUID)
	return ending
}

// resultOf says whose fault it is that a job did not succeed.
func resultOf(j *job.Job) board.Result {
	switch {
	case j.Status == job.Stopped:
		return board.Cancelled
	case j.Reason == reason.TimedOut:
		return board.Rejected
	case j.Status == job.Lost || j.Interrupted:
		return board.Crashed
	case j.Spec.Agent == nil, j.Spec.Via(adapter.ViaCommand) && j.Class == adapter.OtherFailure && j.Reason == "":
		return board.Rejected
	}
	switch j.Class {
	case adapter.UsageLimit:
		return board.Limited
	case adapter.RateLimit, adapter.Overload:
		return board.Overloaded
	case adapter.ContextFull, adapter.NoConversation:
		return board.Forgot
	case adapter.OverBudget:
		return board.Unfunded
	case adapter.Auth, adapter.Credit:
		if !j.TryOnce {
			return board.LoggedOut
		}
	}
	return board.Crashed
}

func howItEnded(j *job.Job) string {
	var how string
	switch {
	case j.Reason == reason.TimedOut:
		return fmt.Sprintf("ran past its timeout of %s", text.Duration(j.Spec.Timeout))
	case j.Status == job.Lost:
		how = "was lost"
	case j.Class != "" && !j.Spec.Via(adapter.ViaCommand) || j.ExitCode == nil || *j.ExitCode == 0:
		how = "failed"
	default:
		how = fmt.Sprintf("exited with %d", *j.ExitCode)
	}
	details := []string{j.ExitReason()}
	if j.Reason != reason.Signalled {
		details = append(details, text.Line(j.Evidence, 200))
	}
	for _, detail := range details {
		if detail != "" {
			how += ": " + detail
		}
	}
	if j.Fix != "" {
		how += "; " + j.Fix
	}
	return how
}

// diskIsLow tells a full disk from a command that only printed those words.
func diskIsLow(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && (fs.Bavail*uint64(fs.Bsize) < 256<<20 || fs.Files > 0 && fs.Ffree < 1000) //nolint:gosec // a block's size is positive
}

// endingOf sorts a step's error: nil for none, an ending for what is the task's own affair, and an error
// for what halts the run.
func endingOf(step board.Step, err error) (*board.Ending, error) {
	if err == nil || haltsRun(err) {
		return nil, err
	}
	if ending, ok := errors.AsType[*board.Ending](err); ok {
		return ending, nil
	}
	p := problem.Of(err)
	cause, more, _ := strings.Cut(p.Message, "\n")
	if p.Hint != "" {
		cause += "; " + p.Hint
	}
	return &board.Ending{Result: board.Unable, Failure: board.NewFailure(step, cause, more)}, nil
}
