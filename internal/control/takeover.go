package control

import (
	"cmp"
	"context"
	"os/exec"
	"strings"

	"oarlock/internal/job"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/work"
)

// Session is an agent's conversation in the person's hands.
type Session struct {
	Name string
	// Command is the coding CLI, for the person's terminal. Call Release once it has exited.
	Command *exec.Cmd
	Release func()
	IsTask  bool

	target Target
	job    *job.Job
	done   bool // it is a task that was done
}

// TakeOver stops the headless agent of a job or a task, and prepares its conversation for the person.
// The session is nil for an agent that has a terminal already.
func (c *Control) TakeOver(ctx context.Context, name string) (*Session, error) {
	if err := c.CheckPerson("take over an agent"); err != nil {
		return nil, err
	}
	t, err := c.resolveWork(ctx, name, store.Run, store.Job)
	if err == nil {
		err = c.refuseDropped(t)
	}
	if err != nil {
		return nil, err
	}
	s := &Session{Name: t.Name, target: t, IsTask: t.Type == store.Run}
	var dir string
	var vars []string
	if s.IsTask {
		dir, vars, err = c.takeOverTask(ctx, s)
	} else if s.job, err = c.jobs().Get(ctx, t.UUID); err == nil {
		if s.job.HasTerminal() && !s.job.Status.Ended() {
			return nil, nil
		}
		err = c.takeOverJob(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	s.Command, s.Release, err = c.jobs().Converse(ctx, s.job, dir, vars)
	return s, err
}

func (c *Control) takeOverJob(ctx context.Context, s *Session) (err error) {
	if err := s.job.CheckConversation(s.Name); err != nil {
		return err
	}
	if s.job, err = c.jobs().Stop(ctx, s.job.UUID); err != nil || s.job.Worktree == nil {
		return err
	}
	if _, err := c.Open(ctx, s.job.UUID); err != nil {
		return err
	}
	s.job, err = c.jobs().Get(ctx, s.job.UUID)
	return err
}

// takeOverTask uses an opened worktree, since the run gives the task's own to the next task.
func (c *Control) takeOverTask(ctx context.Context, s *Session) (dir string, vars []string, err error) {
	r, err := run.Peek(c.Store, s.target.UUID)
	if err != nil {
		return "", nil, err
	}
	task, err := c.findConversation(ctx, r, s)
	if err != nil {
		return "", nil, err
	}
	if task.Status.Active() || r.Status.Live() && (task.Status == plan.Waiting || task.Status == plan.Pending) {
		if _, err := run.StopTask(ctx, c.Store, r, task.ID); err != nil {
			return "", nil, err
		}
		if _, err := c.findConversation(ctx, r, s); err != nil {
			return "", nil, err
		}
	}
	opened, err := c.Open(ctx, r.UUID+"/"+task.ID)
	if err != nil {
		return "", nil, err
	}
	inHand, err := run.FindOpened(c.Store, r, task.ID)
	if inHand != nil && inHand.Path == opened.Path {
		vars, err = inHand.Variables(ctx)
	}
	return opened.Path, vars, err
}

func (c *Control) findConversation(ctx context.Context, r *run.Run, s *Session) (*run.TaskDetail, error) {
	task, jobs, err := run.Conversation(c.Store, r, s.target.Task)
	if err != nil {
		return nil, err
	}
	s.target.Task, s.done = task.ID, task.Status == plan.Done
	if task.Status == plan.Dropped {
		return nil, work.RefuseDropped(s.target.fullName())
	}
	s.Name = s.target.fullName()
	for _, uuid := range jobs {
		if j, err := c.jobs().Get(ctx, uuid); err == nil && j.ConversationID != "" {
			s.job = j
			return task, j.CheckConversation(s.Name)
		}
	}
	return nil, problem.New(problem.Failed, "%s has not begun a conversation", s.Name).WithHint("see how far it is with: oarlock show %s", s.Name)
}

// Finish ends a session whose work is done. A job's is sealed and judged, and a task's goes to its proof.
func (c *Control) Finish(ctx context.Context, s *Session) (Result, error) {
	if s.done && !work.HasEdits(ctx, c.Store, s.Command.Dir) {
		_, err := c.closeWorktree(ctx, s.target)
		return say(nil, "nothing has changed, so %s stays done", s.Name), err
	}
	if s.IsTask {
		return c.resumeRun(ctx, s.target, ResumeRequest{Recheck: true})
	}
	if err := c.jobs().SealSession(ctx, s.job, true); err != nil {
		return Result{}, err
	}
	return Result{Record: s.job, Failed: s.job.Status != job.Succeeded}, nil
}

// Leave ends a session and starts nothing.
func (c *Control) Leave(ctx context.Context, s *Session) (Result, error) {
	if s.IsTask {
		return say(nil, "%s stays as it is, and your edits are in %s\ncheck them with: oarlock resume %[1]s --recheck, or return with: oarlock attach %[1]s --take-over",
			s.Name, s.Command.Dir), nil
	}
	err := c.jobs().SealSession(ctx, s.job, false)
	return say(s.job, "%s stays %s; continue with: oarlock resume %[1]s, or return with: oarlock attach %[1]s --take-over", s.Name, s.job.Status), err
}

// handBackPrompt ends what an agent is told when it is alone again.
const handBackPrompt = "I took over for a while, and have now left: nobody is there to answer questions. " +
	"The files in your current folder are as I want them so far, so look at them again and keep my changes."

// HandBack ends a session, and lets the agent continue headless from what was done in it.
func (c *Control) HandBack(ctx context.Context, s *Session, remark string) (Result, error) {
	prompt := cmp.Or(strings.TrimSpace(remark), "Continue the task and finish it.") + "\n\n" + handBackPrompt
	if !s.IsTask {
		if err := c.jobs().SealSession(ctx, s.job, false); err != nil {
			return Result{}, err
		}
		return c.resumeJob(ctx, s.target, job.ResumeSpec{Prompt: prompt})
	}
	r, err := run.Peek(c.Store, s.target.UUID)
	if err != nil {
		return Result{}, err
	}
	lock, err := run.Give(ctx, c.Store, r, board.Order{Verb: board.Hint, Task: s.target.Task, Prompt: prompt, ByHand: true})
	if err != nil {
		return Result{}, err
	}
	result, err := c.drive(r.UUID, lock, "continues")
	if err != nil {
		return Result{}, err
	}
	// The task has all that was in it, and moves on from there.
	if _, err := c.closeWorktree(ctx, s.target); err != nil {
		c.warn(problem.Of(err).Message)
	}
	result.Message = s.Name + " continues its conversation"
	return result, nil
}
