package backend

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"

	"oarlock/internal/problem"
	"oarlock/internal/proc"
)

// child is a command that the shim itself started. Until its last End it collects every child of the
// shim that exits, so the shim must not run another program meanwhile and wait for it.
type child struct {
	tree
	memory memoryWatch

	exited chan struct{}
	status syscall.WaitStatus

	deaths      chan os.Signal
	reaped      chan struct{}
	stopReaping sync.Once
}

// startChild starts a gate, commits its identity, and lets it turn into the command.
func startChild(l Launch, files stdio, commit func(Handle) error) (*child, error) {
	program, err := l.FindProgram()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer ours.Close() // a gate that was not opened exits

	own := tree{on: proc.Local(), launch: l.ID}
	own.adopts = own.on.AdoptOrphans()
	cmd := exec.Command(l.Oarlock, append([]string{ShimWord, GateWord, program}, l.Args...)...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = l.Dir, l.Env, []*os.File{theirs}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = files.in, files.out, files.out
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: !files.terminal, Foreground: files.terminal, Ctty: syscall.Stdin}
	err = cmd.Start()
	_ = theirs.Close()
	if errors.Is(err, os.ErrNotExist) {
		return nil, problem.New(CannotStart, "oarlock itself is no longer at %s", l.Oarlock).WithHint("resume the job with the oarlock that you have now")
	}
	if err != nil {
		return nil, problem.New(CannotStart, "cannot run %s: %w", l.Args[0], err)
	}
	c := &child{tree: own, memory: watchMemory()}
	if c.root, err = proc.Identify(cmd.Process.Pid); err == nil {
		c.shim, err = proc.Self()
	}
	if err == nil {
		err = commit(Handle{Process: c.root, Program: program})
	}
	if err == nil {
		c.seen = c.follow()
		err = openGate(ours, l.Args[0])
	}
	if err != nil {
		c.seen.stop()
		_ = ours.Close()
		_ = cmd.Wait()
		return nil, err
	}
	_ = cmd.Process.Release()
	c.exited, c.reaped, c.deaths = make(chan struct{}), make(chan struct{}), make(chan os.Signal, 1)
	signal.Notify(c.deaths, syscall.SIGCHLD)
	go c.reap()
	return c, nil
}

// openGate returns when the gate has become the command, which closes its end.
// A gate that was killed is no error: its exit shows that, as it would a moment later for the command.
func openGate(gate *os.File, name string) error {
	_, err := gate.Write([]byte{1})
	var failure []byte
	if err == nil {
		failure, err = io.ReadAll(gate)
	}
	switch {
	case len(failure) > 0:
		return problem.New(CannotStart, "cannot run %s: %s", name, failure).WithHint("check the file, and the interpreter on its #! line")
	case errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET):
		return nil
	}
	return err
}

func (c *child) reap() {
	defer close(c.reaped)
	for more := true; more; _, more = <-c.deaths {
		proc.Reap(c.collect)
	}
	proc.Reap(c.collect)
}

func (c *child) collect() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case pid <= 0:
			return
		case status.Stopped():
			// No shell is there to bring it back from a Ctrl-Z.
			if pid == c.root.PID && status.StopSignal() == syscall.SIGTSTP {
				_ = syscall.Kill(-pid, syscall.SIGCONT)
			}
		case !status.Exited() && !status.Signaled(): // macOS reports a SIGSTOP so
		case pid == c.root.PID && !c.hasExited():
			c.status = status
			close(c.exited)
		}
	}
}

func (c *child) hasExited() bool {
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

func (c *child) Wait(ctx context.Context) (Exit, error) {
	select {
	case <-ctx.Done():
		return Exit{}, context.Cause(ctx)
	case <-c.exited:
	}
	exit := Exit{Code: new(c.status.ExitStatus())}
	if c.status.Signaled() {
		exit = Exit{Code: new(128 + int(c.status.Signal())), Signal: c.status.Signal()}
	}
	if *exit.Code == 128+int(syscall.SIGKILL) {
		exit.OOMKilled = c.memory.verdict(c.root.PID)
	}
	return exit, nil
}

func (c *child) End(ctx context.Context) error {
	err := c.tree.End(ctx)
	if c.hasExited() {
		c.stopReaping.Do(func() {
			c.seen.stop()
			signal.Stop(c.deaths)
			close(c.deaths)
			<-c.reaped
		})
	}
	return err
}
