package supervisor

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"

	"oarlock/internal/backend"
	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	"oarlock/internal/worktree"
)

// whileIdle is WhileEnded for the person, who is told why not.
func (js *Jobs) whileIdle(ctx context.Context, j *job.Job, work func(*job.Job) error) error {
	if !j.Status.Ended() {
		return stillRunning(j)
	}
	err := js.WhileEnded(ctx, j.UUID, func(now *job.Job) error {
		err := work(now)
		*j = *now
		return err
	})
	if errors.Is(err, proc.ErrLocked) {
		return problem.New(problem.LockBusy, "another command has job %s", j.Name).WithHint("try again when that has ended")
	}
	return err
}

// Open makes sure that an ended job has its worktree. One that gc has taken is made and set up again,
// and the result is then the job of that setup.
func (js *Jobs) Open(ctx context.Context, j *job.Job) (setup *job.Job, err error) {
	err = js.whileIdle(ctx, j, func(j *job.Job) error {
		_, missing := os.Stat(j.Worktree.Path)
		if err := js.ensureWorktree(ctx, j); err != nil || !j.SetupDue() || j.Spec.Backend.Isolated() {
			return err
		}
		spec := job.Spec{
			Name: j.Name + ":open:setup", Repo: j.Repo, Dir: j.Worktree.Path, Command: []string{j.Spec.Setup}, Vars: j.Variables(),
			Timeout: j.Spec.SetupTimeout, Checkout: j.Spec.Checkout, Owner: job.Owner{Run: j.UUID},
		}
		if j.Spec.Sandbox != nil {
			spec.Sandbox = j.Spec.Sandbox.ForSetup()
		}
		if setup, err = js.Start(ctx, spec); err == nil {
			setup, err = js.Wait(ctx, setup.UUID)
		}
		if err != nil {
			return err
		}
		tree, err := worktree.Find(js.Store, j.Worktree.Path)
		if err != nil || tree == nil {
			return err
		}
		if err := errors.Join(tree.NotePrepared(ctx, missing == nil), tree.Uncontain(ctx)); err != nil {
			return err
		}
		return js.update(j, func(_ *store.Tx, j *job.Job) error {
			j.Worktree.SetUp = setup.Status == job.Succeeded
			return nil
		})
	})
	return setup, err
}

// Converse prepares the CLI of an ended agent job to continue its conversation on the person's terminal, with the
// job's own rights. dir and vars, if given, stand in for the job's. release is for when the CLI has exited.
func (js *Jobs) Converse(ctx context.Context, j *job.Job, dir string, vars []string) (cmd *exec.Cmd, release func(), err error) {
	if err := js.Store.Read(func(tx *store.Tx) error { return takeConversation(tx, j) }); err != nil {
		return nil, nil, err
	}
	there, a := *j, *j.Spec.Agent
	// The person is there to approve commands, and no CLI keeps a budget on a terminal.
	a.Interactive, a.BudgetUSD, a.Schema, a.Approve = true, 0, "", nil
	there.Spec.Agent, there.Spec.Dir = &a, cmp.Or(dir, j.Spec.Dir)
	if vars == nil {
		vars = j.Variables()
	}
	l := backend.Launch{Store: js.Store, Dir: there.Dir(), Env: slices.Concat(j.Inherit(os.Environ()), vars)}
	launch, err := js.agentLaunch(&there, l.Env)
	if err != nil {
		return nil, nil, err
	}
	command, err := j.CLI().Command(launch)
	if err != nil {
		return nil, nil, err
	}
	program, err := backend.LookPath(j.CLI().Traits().Program, l.Dir, l.Env)
	if err = cmp.Or(err, os.MkdirAll(launch.Scratch, 0o700), command.Prepare()); err != nil {
		return nil, nil, err
	}
	l.Oarlock, l.Env = launch.Oarlock, append(l.Env, command.Env...)
	l.Env = append(l.Env, l.LocalVariables(true)...)
	if release, err = js.contain(ctx, &there, &l); err != nil {
		release()
		return nil, nil, err
	}
	cmd = exec.CommandContext(ctx, program, command.Args...)
	cmd.Dir, cmd.Env = l.Dir, l.Env
	return cmd, release, nil
}

// TakenOver is the warning on a job whose conversation the person has continued.
const TakenOver = "you took it over, and its cost lacks that session"

// SealSession saves what the person and the agent have done in an ended job. If they have finished it, the job has succeeded.
func (js *Jobs) SealSession(ctx context.Context, j *job.Job, finished bool) error {
	return js.whileIdle(ctx, j, func(j *job.Job) error {
		err := js.update(j, func(_ *store.Tx, j *job.Job) error {
			if len(j.History) > 0 && !slices.Contains(j.Last().Warnings, TakenOver) {
				j.Current().Warnings = append(j.Current().Warnings, TakenOver)
			}
			return nil
		})
		switch {
		case err != nil:
			return err
		case finished:
			return js.finish(ctx, j, job.Succeeded, reason.Ending{Evidence: "you took it over and finished it"})
		case j.Worktree == nil:
			return nil
		}
		return js.seal(ctx, j)
	})
}
