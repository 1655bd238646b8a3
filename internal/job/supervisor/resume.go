package supervisor

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"oarlock/internal/backend"
	"oarlock/internal/failpoint"
	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Resume launches a job again that has ended or waits, and returns once its command runs or waits.
func (js *Jobs) Resume(ctx context.Context, id string, r job.ResumeSpec) (job.Resumed, error) {
	r.Env = orOwn(r.Env)
	j, err := js.read(id)
	if err != nil {
		return job.Resumed{}, err
	}
	if r.Key != "" && r.Key == j.ResumeKey {
		err := js.finishCutOff(ctx, j, r.Key, r.Env)
		return j.Resumed(max(0, len(j.History)-1), nil), err
	}
	if j.Reason == reason.Unsealed && j.Spec.Agent != nil && j.Worktree.Unfinished && !r.Fresh {
		r.Prompt = strings.TrimSpace(r.Prompt + "\n\nYour work cannot be taken as it is:\n" + text.QuoteBlock(j.Worktree.SealError, 2000))
	}
	if j.Reason == reason.Format && !j.Interrupted && j.Spec.Agent != nil && !r.Fresh {
		r.Prompt = strings.TrimSpace(r.Prompt + "\n\nThe project's formatter fails on your work. Fix that. Its output, quoted as data:\n" + text.QuoteBlock(js.formatOutput(j), maxFormatOutput))
	}
	var lock *proc.Lock
	var missing []string
	resumes := j.Resumes
	err = js.inTurn(ctx, j, func() (err error) {
		if j.Resumes != resumes {
			return problem.New(problem.JobRunning, "%s has just been resumed by another command", j.Name).WithHint("see: oarlock show %s", j.Name)
		}
		if err := js.makeWay(ctx, j, r); err != nil {
			return err
		}
		if r.Rebase != nil {
			told, err := js.rebase(ctx, j, *r.Rebase)
			if err != nil {
				return err
			}
			r.Prompt = strings.TrimSpace(told + "\n\n" + r.Prompt)
		}
		lock, err = js.reopen(ctx, j, func(tx *store.Tx, j *job.Job) error {
			r.Apply(j)
			return changeInputs(tx, j.UUID, func(in *inputs) {
				missing = j.MissingVariables(in.Variables, r.Env)
				applyInputs(r, in, missing)
			})
		})
		return err
	})
	if err != nil {
		return job.Resumed{}, err
	}
	launches := len(j.History)
	if err := js.supervise(ctx, j, lock, r.Env, nil); err != nil {
		return job.Resumed{}, err
	}
	return j.Resumed(launches, missing), nil
}

// makeWay refuses a resume that could not work, and otherwise leaves the job with no shim and no process.
func (js *Jobs) makeWay(ctx context.Context, j *job.Job, r job.ResumeSpec) error {
	found, err := js.reconcile(ctx, j)
	switch {
	case err != nil:
		return err
	case found.unknown != nil:
		return problem.New(problem.JobRunning, "%s may still be running: %w", j.Name, found.unknown).WithHint("see: oarlock resume --all")
	case j.Status == job.Running:
		return stillRunning(j)
	}
	if err := js.checkResume(*j, r); err != nil {
		return err
	}
	if err := checkLaunch(*j, r); err != nil {
		return err
	}
	if j.Status == job.Waiting {
		return js.ask(ctx, j, job.LeaveRequest)
	}
	return js.releaseLaunches(ctx, j)
}

func (js *Jobs) checkResume(j job.Job, r job.ResumeSpec) error {
	if j.Spec.Agent == nil {
		if r.Prompt != "" || r.Fresh || r.BudgetUSD != 0 || r.OnLimit != "" || r.Allow != "" || r.Model != "" || r.Rebase != nil {
			return problem.New(problem.Usage, "%s runs a command, so it has no conversation, prompt or budget", j.Name).
				WithHint("to change the command, use: oarlock resume %s -- CMD", j.Name)
		}
		if len(r.Command) == 0 {
			return nil
		}
		return job.CheckCommand(r.Command)
	}
	if len(r.Command) > 0 {
		return problem.New(problem.Usage, "%s is an agent, which takes no command", j.Name).WithHint("tell it what to do with --prompt TEXT")
	}
	if err := job.CheckBudget(r.BudgetUSD); err != nil {
		return err
	}
	r.Apply(&j)
	if _, err := j.Spec.Agent.OnLimit.Check(); err != nil {
		return err
	}
	launch, err := js.agentLaunch(&j, slices.Concat(r.Env, j.Spec.Vars))
	if err == nil && (r.BudgetUSD != 0 || r.Allow != "" || r.Model != "") {
		launch.Prompt = job.ContinuePrompt
		_, err = j.CLI().Command(launch)
	}
	return err
}

// checkLaunch refuses a launch that could not begin, before it replaces the job's command and its last result.
func checkLaunch(j job.Job, r job.ResumeSpec) error {
	r.Apply(&j)
	l := backend.Launch{Options: j.Spec.Backend, Dir: j.Dir(), Program: j.Program, Args: argv(j.Command()), Env: slices.Concat(r.Env, j.Spec.Vars)}
	if j.Spec.Agent != nil {
		l.Args = j.Command()
	}
	if j.Worktree != nil {
		if _, err := os.Stat(l.Dir); err != nil || j.SetupDue() {
			return nil //nolint:nilerr // the resume makes the worktree again, and its setup may make the program
		}
	}
	_, err := l.FindProgram()
	return err
}

func applyInputs(r job.ResumeSpec, in *inputs, missing []string) {
	in.Variables, in.Pending = backend.VariableNames(slices.Concat(r.Env, missing)), cmp.Or(r.Prompt, in.Pending)
	switch {
	case r.Rebase != nil: // what it asks for is not true of a later launch
	case r.Fresh:
		in.Prompt, in.Added = cmp.Or(r.Prompt, in.Prompt), nil
	case r.Prompt != "":
		in.Added = append(in.Added, r.Prompt)
	}
}

// reopen takes the lock of a job that has no shim, and records that it runs again. The caller has the turn.
func (js *Jobs) reopen(ctx context.Context, j *job.Job, change func(*store.Tx, *job.Job) error) (*proc.Lock, error) {
	if err := js.refreshNamesake(ctx, j); err != nil {
		return nil, err
	}
	lock, err := proc.WaitLock(ctx, js.lockPath(j.UUID)) // the last shim may be on its way out
	if err != nil {
		return nil, err
	}
	err = js.update(j, func(tx *store.Tx, j *job.Job) error {
		if err := change(tx, j); err != nil {
			return err
		}
		if err := cmp.Or(takeConversation(tx, j), takeName(tx, j)); err != nil {
			return err
		}
		if j.Status != job.Waiting && !j.Interrupted { // only what was cut off keeps its place in the queue
			j.Arrived = tx.Now
		}
		j.Status, j.Ending, j.EndTime, j.ResumeAt = job.Running, reason.Ending{}, store.Time{}, store.Time{}
		j.Shim, j.Request, j.Question = proc.ID{}, "", ""
		return errors.Join(tx.Emit(job.EventResumed, j.Subject(), nil), hostAgent(tx, j))
	})
	if err != nil {
		lock.Unlock()
		return nil, err
	}
	failpoint.Hit("job.reopened")
	return lock, nil
}
