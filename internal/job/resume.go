package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/google/uuid"

	"oarlock/internal/backend"
	"oarlock/internal/cost"
	"oarlock/internal/failpoint"
	"oarlock/internal/job/reason"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Resumed says how a job continued.
type Resumed struct {
	UUID                string     `json:"uuid"`
	Name                string     `json:"name"`
	Mode                Mode       `json:"mode"`
	Backend             string     `json:"backend"`
	Command             []string   `json:"command"`
	SessionName         store.Text `json:"sessionName"`
	PreviousSessionName store.Text `json:"previousSessionName"`
	SnapshotImage       store.Text `json:"snapshotImage"`
	Message             string     `json:"message"`
	Warnings            []string   `json:"warnings"`

	Job *Job `json:"-"`
}

// Resume launches a job again that has ended or waits, and returns once its command runs or waits.
func (js *Jobs) Resume(ctx context.Context, id string, r ResumeSpec) (Resumed, error) {
	r.Env = orOwn(r.Env)
	j, err := js.read(id)
	if err != nil {
		return Resumed{}, err
	}
	if r.Key != "" && r.Key == j.ResumeKey {
		err := js.finishCutOff(ctx, j, r.Key, r.Env)
		return j.resumed(max(0, len(j.History)-1), nil), err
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
		lock, err = js.reopen(ctx, j, func(tx *store.Tx, j *Job) error {
			r.apply(j)
			return changeInputs(tx, j.UUID, func(in *inputs) {
				missing = j.missingVariables(in.Variables, r.Env)
				r.applyInputs(in, missing)
			})
		})
		return err
	})
	if err != nil {
		return Resumed{}, err
	}
	launches := len(j.History)
	if err := js.supervise(ctx, j, lock, r.Env, nil); err != nil {
		return Resumed{}, err
	}
	return j.resumed(launches, missing), nil
}

// makeWay refuses a resume that could not work, and otherwise leaves the job with no shim and no process.
func (js *Jobs) makeWay(ctx context.Context, j *Job, r ResumeSpec) error {
	found, err := js.reconcile(ctx, j)
	switch {
	case err != nil:
		return err
	case found.unknown != nil:
		return problem.New(problem.JobRunning, "%s may still be running: %w", j.Name, found.unknown).WithHint("see: oarlock resume --all")
	case j.Status == Running:
		return j.stillRunning()
	}
	if err := js.checkResume(*j, r); err != nil {
		return err
	}
	if err := checkLaunch(*j, r); err != nil {
		return err
	}
	if j.Status == Waiting {
		return js.ask(ctx, j, leaveRequest)
	}
	return js.releaseLaunches(ctx, j)
}

func (js *Jobs) checkResume(j Job, r ResumeSpec) error {
	if j.Spec.Agent == nil {
		if r.Prompt != "" || r.Fresh || r.BudgetUSD != 0 || r.OnLimit != "" || r.Allow != "" || r.Model != "" || r.Rebase != nil {
			return problem.New(problem.Usage, "%s runs a command, so it has no conversation, prompt or budget", j.Name).
				WithHint("to change the command, use: oarlock resume %s -- CMD", j.Name)
		}
		if len(r.Command) == 0 {
			return nil
		}
		return checkCommand(r.Command)
	}
	if len(r.Command) > 0 {
		return problem.New(problem.Usage, "%s is an agent, which takes no command", j.Name).WithHint("tell it what to do with --prompt TEXT")
	}
	if err := checkBudget(r.BudgetUSD); err != nil {
		return err
	}
	r.apply(&j)
	if _, err := j.Spec.Agent.OnLimit.check(); err != nil {
		return err
	}
	launch, err := js.agentLaunch(&j, slices.Concat(r.Env, j.Spec.Vars))
	if err == nil && (r.BudgetUSD != 0 || r.Allow != "" || r.Model != "") {
		launch.Prompt = continuePrompt
		_, err = j.cli().Command(launch)
	}
	return err
}

// checkLaunch refuses a launch that could not begin, before it replaces the job's command and its last result.
func checkLaunch(j Job, r ResumeSpec) error {
	r.apply(&j)
	l := backend.Launch{Options: j.Spec.Backend, Dir: j.Dir(), Program: j.Program, Args: argv(j.Command()), Env: slices.Concat(r.Env, j.Spec.Vars)}
	if j.Spec.Agent != nil {
		l.Args = j.Command()
	}
	if j.Worktree != nil {
		if _, err := os.Stat(l.Dir); err != nil || j.setupDue() {
			return nil //nolint:nilerr // the resume makes the worktree again, and its setup may make the program
		}
	}
	_, err := l.FindProgram()
	return err
}

func (r ResumeSpec) apply(j *Job) {
	if len(r.Command) > 0 && !slices.Equal(r.Command, j.Spec.Command) {
		j.Spec.Command, j.Program = r.Command, ""
	}
	j.Next = &nextLaunch{ID: uuid.NewString(), Force: !r.ObeyLimit}
	j.Resumes, j.ResumeKey, j.Spec.Timeout = j.Resumes+1, r.Key, cmp.Or(r.Timeout, j.Spec.Timeout)
	if r.Vars != nil {
		j.Spec.Vars = r.Vars
	}
	if j.Spec.Agent == nil {
		return
	}
	a := *j.Spec.Agent
	j.Spec.Agent, a.OnLimit = &a, cmp.Or(OnLimit(strings.ToLower(string(r.OnLimit))), a.OnLimit)
	a.Allow, a.Model = cmp.Or(r.Allow, a.Allow), cmp.Or(r.Model, a.Model)
	if r.BudgetUSD > 0 {
		a.BudgetUSD = cost.Round(cost.OrZero(j.Usage().CostUSD) + r.BudgetUSD)
	}
	if r.Fresh {
		j.ConversationID, a.Conversation, a.Prompt = "", "", cmp.Or(text.Cap(r.Prompt, promptStart), a.Prompt)
	}
}

func (r ResumeSpec) applyInputs(in *inputs, missing []string) {
	in.Variables, in.Pending = backend.VariableNames(slices.Concat(r.Env, missing)), cmp.Or(r.Prompt, in.Pending)
	if r.Fresh && r.Rebase == nil {
		in.Prompt = cmp.Or(r.Prompt, in.Prompt)
	}
}

// reopen takes the lock of a job that has no shim, and records that it runs again. The caller has the turn.
func (js *Jobs) reopen(ctx context.Context, j *Job, change func(*store.Tx, *Job) error) (*proc.Lock, error) {
	if err := js.refreshNamesake(ctx, j); err != nil {
		return nil, err
	}
	lock, err := proc.WaitLock(ctx, js.lockPath(j.UUID)) // the last shim may be on its way out
	if err != nil {
		return nil, err
	}
	err = js.update(j, func(tx *store.Tx, j *Job) error {
		if err := change(tx, j); err != nil {
			return err
		}
		if err := cmp.Or(j.takeConversation(tx), j.takeName(tx)); err != nil {
			return err
		}
		if j.Status != Waiting && !j.Interrupted { // only what was cut off keeps its place in the queue
			j.Arrived = tx.Now
		}
		j.Status, j.Ending, j.EndTime, j.ResumeAt = Running, reason.Ending{}, store.Time{}, store.Time{}
		j.Shim, j.Request, j.Question = proc.ID{}, "", ""
		return errors.Join(tx.Emit(EventResumed, j.Subject(), nil), j.hostAgent(tx))
	})
	if err != nil {
		lock.Unlock()
		return nil, err
	}
	failpoint.Hit("job.reopened")
	return lock, nil
}

// resumed describes the launch that followed so many earlier ones.
func (j *Job) resumed(earlier int, missing []string) Resumed {
	r := Resumed{
		UUID: j.UUID, Name: j.Name, Backend: string(j.Spec.Backend.Kind), Command: j.Command(), Mode: Relaunch, Warnings: []string{}, Job: j,
	}
	if earlier > 0 {
		r.PreviousSessionName = store.Text(j.History[earlier-1].Handle.Session)
	}
	if earlier < len(j.History) {
		l := j.History[earlier]
		r.Mode, r.SessionName, r.SnapshotImage = cmp.Or(l.Mode, Relaunch), store.Text(l.Handle.Session), store.Text(l.Handle.Snapshot)
	} else if j.ConversationID != "" {
		r.Mode = Conversation
	}
	switch {
	case j.Status == Waiting && earlier == len(j.History):
		r.Message = j.Name + " is " + j.Summary()
	case r.Mode == Conversation && j.HasTerminal():
		r.Message = j.Name + " continues its conversation in tmux"
	case r.Mode == Conversation:
		r.Message = j.Name + " continues its conversation"
	case r.SnapshotImage != "":
		r.Message = fmt.Sprintf("%s runs its new command on a snapshot of its container (%s)", j.Name, r.SnapshotImage)
	case r.Mode != Relaunch:
		r.Message = fmt.Sprintf("%s runs again in its container (%s)", j.Name, r.SessionName)
	case j.Spec.Agent != nil:
		r.Message = j.Name + " starts a new conversation"
	default:
		r.Message = j.Name + " runs its command again"
	}
	if len(missing) > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s was started with %s, which this environment lacks", j.Name, strings.Join(missing, ", ")))
	}
	return r
}
