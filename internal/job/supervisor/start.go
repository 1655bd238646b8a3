package supervisor

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/google/uuid"

	"oarlock/internal/agent"
	"oarlock/internal/backend"
	"oarlock/internal/failpoint"
	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Start records a job and returns once its command runs or waits.
// If spec.UUID is on record, it returns that job, after finishing a start that was cut off.
func (js *Jobs) Start(ctx context.Context, spec job.Spec) (j *job.Job, err error) {
	spec.Env = orOwn(spec.Env)
	if spec.UUID != "" {
		if j, err := js.read(spec.UUID); !problem.Is(err, problem.UnknownName) {
			if err != nil {
				return nil, err
			}
			return j, js.finishCutOff(ctx, j, "", spec.Env)
		}
	}
	spec.UUID = cmp.Or(spec.UUID, uuid.NewString())
	if err := uuid.Validate(spec.UUID); err != nil {
		return nil, err
	}
	if err := js.complete(ctx, &spec); err != nil {
		return nil, err
	}
	j, in, err := js.newJob(ctx, spec)
	if err != nil {
		return nil, err
	}
	// The shim's program loads while the job is recorded. It exits if it gets no handover.
	var socket *os.File
	if spec.Backend.Kind != backend.Tmux { // a window comes after its record
		if socket, err = js.spawn(ctx, j, spec.Env); err != nil {
			return nil, err
		}
		defer socket.Close()
	}
	lock, err := js.record(ctx, j, in)
	if errors.Is(err, proc.ErrLocked) {
		return nil, problem.New(problem.JobRunning, "another process is starting the job %s", j.UUID)
	}
	if err != nil {
		return nil, err
	}
	failpoint.Hit("job.recorded")
	return j, js.supervise(ctx, j, lock, spec.Env, socket)
}

func (js *Jobs) newJob(ctx context.Context, spec job.Spec) (*job.Job, inputs, error) {
	j := &job.Job{UUID: spec.UUID, Name: spec.Name, Repo: spec.Repo, Status: job.Running, Spec: spec}
	j.Next, j.LogPath = &job.NextLaunch{ID: uuid.NewString()}, js.path(j.UUID, "output.log")
	j.Arrived = spec.Turn.Arrived
	in := inputs{Variables: backend.VariableNames(spec.Env)}
	if a := spec.Agent; a != nil {
		in.Prompt, in.Pending, a.Prompt = a.Prompt, a.Prompt, text.Cap(a.Prompt, job.PromptStart)
		if a.Continues != "" {
			earlier, err := js.read(a.Continues)
			if err != nil {
				return nil, in, err
			}
			if earlier.Spec.Agent != nil && earlier.Spec.Agent.Kind == a.Kind {
				a.Conversation, j.Inherited = earlier.ConversationID, earlier.Reported(earlier.History, earlier.ConversationID)
			}
		}
		j.ConversationID = a.Conversation
	}
	if spec.Worktree {
		return j, in, js.planWorktree(ctx, j)
	}
	return j, in, nil
}

// record inserts the job, and returns its lock. The lock comes first, or a reader would find the job lost.
func (js *Jobs) record(ctx context.Context, j *job.Job, in inputs) (*proc.Lock, error) {
	if err := js.refreshNamesake(ctx, j); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(js.Folder(j.UUID), 0o700); err != nil {
		return nil, err
	}
	lock, err := proc.TryLock(js.lockPath(j.UUID))
	if err != nil {
		return nil, err
	}
	err = js.Store.Write(func(tx *store.Tx) error {
		j.StartTime = tx.Now
		if err := errors.Join(takeName(tx, j), takeConversation(tx, j)); err != nil {
			return err
		}
		if err := insert(tx, j, in); err != nil {
			return err
		}
		if err := tx.Emit(job.EventStarted, j.Subject(), store.Data{"backend": j.Spec.Backend.Kind}); err != nil {
			return err
		}
		return hostAgent(tx, j)
	})
	if err != nil {
		_, _ = os.Remove(js.lockPath(j.UUID)), os.Remove(js.Folder(j.UUID))
		lock.Unlock()
		return nil, err
	}
	return lock, nil
}

// hostAgent keeps the job's agent alive for as long as this process or the command is.
func hostAgent(tx *store.Tx, j *job.Job) error {
	self, err := proc.Self()
	if err != nil {
		return err
	}
	l := agent.Launch{
		Job: j.UUID, Name: j.Name, Task: j.What(), StartedBy: j.Spec.StartedBy,
		Shim: self, Token: j.Last().ID, Command: j.Last().Handle.Process,
	}
	if j.Next != nil {
		l.Token, l.Command, l.Queued = j.Next.ID, proc.ID{}, j.Status == job.Waiting && j.WaitsFor.Queued()
	}
	if a := j.Spec.Agent; a != nil {
		l.Kind, l.Agent = a.Kind, a.Revives
		if a.Interactive {
			in, err := readInputs(tx, j.UUID)
			if err != nil {
				return err
			}
			l.Unprompted = in.Pending == "" && (in.Prompt == "" || j.ConversationID != "")
		}
	}
	if j.Worktree != nil {
		l.Checkout.Root = j.Worktree.Path
	} else {
		l.Checkout, _ = git.Find(j.Spec.Dir) // zero outside any repository
	}
	l.Checkout.Repo = j.Repo
	return agent.Launched(tx, l)
}

// finishCutOff launches a job whose start, or whose resume with that key, died before the command began.
func (js *Jobs) finishCutOff(ctx context.Context, j *job.Job, key string, env []string) error {
	var lock *proc.Lock
	err := js.inTurn(ctx, j, func() (err error) {
		if _, err := js.reconcile(ctx, j); err != nil {
			return err
		}
		if j.Status != job.Lost || j.Next == nil || j.ResumeKey != key {
			return nil
		}
		lock, err = js.reopen(ctx, j, func(*store.Tx, *job.Job) error { return nil })
		return err
	})
	if err != nil || lock == nil {
		return err
	}
	return js.supervise(ctx, j, lock, env, nil)
}
