package supervisor

import (
	"context"
	"errors"
	"os"

	"oarlock/internal/backend"
	"oarlock/internal/failpoint"
	"oarlock/internal/job"
	"oarlock/internal/proc"
	"oarlock/internal/secret"
)

// supervise hands the job and its lock to a new shim, and returns once the command runs or waits.
// socket is that of a shim which has been spawned already, or nil.
func (js *Jobs) supervise(ctx context.Context, j *job.Job, lock *proc.Lock, env []string, socket *os.File) error {
	program, err := js.program()
	if err == nil {
		err = js.makeFiles(ctx, j)
	}
	if err == nil {
		err = secret.Remember(js.Store, j.Repo, append(secret.InEnvironment(env), secret.InVariables(j.Variables())...))
	}
	if err == nil && socket == nil {
		if socket, err = js.spawn(ctx, j, env); err == nil {
			defer socket.Close()
		}
	}
	if err == nil {
		err = backend.SendHandover(socket, lock, backend.Handover{Oarlock: program, Env: env})
	}
	if err != nil {
		defer lock.Unlock()
		if j.Next == nil {
			return err
		}
		return errors.Join(err, js.abandon(ctx, j, err))
	}
	_ = lock.File().Close()
	failpoint.Hit("job.spawned")

	failure := backend.AwaitReport(socket)
	if failure != nil {
		// The shim is on its way out, and the record should say why before anyone reads it.
		_ = proc.WaitUnlocked(ctx, js.lockPath(j.UUID))
	}
	if err = js.reread(j); err == nil {
		err = js.noticeDeadShim(ctx, j)
	}
	if err != nil {
		return errors.Join(failure, err)
	}
	if errors.Is(failure, backend.ErrNoReport) && j.Next == nil {
		return nil // the command began all the same
	}
	return failure
}

// spawn starts a shim, which waits for its handover on the other end of the socket.
func (js *Jobs) spawn(ctx context.Context, j *job.Job, env []string) (*os.File, error) {
	js.awaitProgram()
	b, l, err := js.backendOf(j)
	if err != nil {
		return nil, err
	}
	l.Env = env
	return b.Spawn(ctx, l, []string{backend.ShimWord, js.Store.Home, j.UUID})
}

// makeFiles makes the job's log and its worktree.
func (js *Jobs) makeFiles(ctx context.Context, j *job.Job) error {
	log, err := os.OpenFile(j.LogPath, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_ = log.Close()
	if j.Worktree == nil || j.Next == nil {
		return nil
	}
	return js.Store.WithRoom(func() error { return js.ensureWorktree(ctx, j) })
}

// backendOf describes the launch that is due, or else the latest, to the job's backend.
func (js *Jobs) backendOf(j *job.Job) (backend.Backend, backend.Launch, error) {
	n := len(j.History)
	if j.Next != nil {
		n++
	}
	return js.backendFor(j, n)
}

// backendFor describes the job's launch with that number.
func (js *Jobs) backendFor(j *job.Job, number int) (backend.Backend, backend.Launch, error) {
	l := backend.Launch{
		Store: js.Store, Job: j.Subject(), Options: j.Spec.Backend, Scratch: js.Folder(j.UUID), Log: j.LogPath,
		Dir: j.Dir(), Program: j.Program, Terminal: j.HasTerminal(),
	}
	switch {
	case number > len(j.History):
		l.ID = j.Next.ID
	case number > 0:
		l.ID, l.Handle = j.History[number-1].ID, j.History[number-1].Handle
	}
	for _, earlier := range j.History[:max(0, number-1)] {
		if !earlier.Setup {
			l.Previous = earlier.Handle
		}
	}
	b, err := backend.Find(l.Options.Kind)
	if err == nil {
		l.Oarlock, err = js.program()
	}
	return b, l, err
}
