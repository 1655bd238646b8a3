package backend

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// tmux runs the shim in a pane of oarlock's tmux server, and the command on that pane's terminal.
type tmux struct{}

// holdPane runs the shim. tmux hangs up on a pane whose process exits, so if the shim is killed
// or panics this stays, until the job's end is noticed.
const holdPane = `exec 2>/dev/null; ` + fewThreads + ` "$@"; [ $? -le 1 ] || exec sleep 2147483647`

// printSettings prints a script that gives a pane the caller's settings. It would have those of whoever started the server.
const printSettings = `echo "umask $(umask); ulimit -S -n $(ulimit -S -n) 2>/dev/null;"`

func (tmux) Check(_ context.Context, o *Options, env []string) (err error) {
	if err := refuseContainerOptions(o); err != nil {
		return err
	}
	o.Kind = Tmux
	if o.Tool, err = LookPath("tmux", "/", env); err != nil {
		return problem.New(CannotStart, "tmux is not installed: there is none on PATH").
			WithHint("install it; a command, or an agent with a prompt, also runs without")
	}
	return nil
}

func (l Launch) server() tmuxServer { return tmuxServer{proc.Installed(l.Options.Tool), l.Store.Home} }

func (l Launch) session() string { return label(l.Job.Name) + "-" + l.Job.UUID[:8] }

// Spawn listens for the shim, since tmux passes no file on to a pane.
func (t tmux) Spawn(ctx context.Context, l Launch, args []string) (*os.File, error) {
	if !l.Handle.Process.IsZero() {
		return process{}.Spawn(ctx, l, args) // the command has its pane, and wants only a watcher
	}
	if err := t.Finish(ctx, l); err != nil { // of an earlier shim
		return nil, err
	}
	private, err := os.MkdirTemp("/tmp", "oarlock-") // short enough for a socket, unlike a home or $TMPDIR
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(private)
	address := &net.UnixAddr{Net: "unix", Name: filepath.Join(private, "shim")}
	listener, err := net.ListenUnix("unix", address)
	if err != nil {
		return nil, err
	}
	defer listener.Close()

	if err := l.own(WindowResource, l.session()); err != nil {
		return nil, err
	}
	settings, err := output(ctx, exec.CommandContext(ctx, "/bin/sh", "-c", printSettings))
	if err != nil {
		return nil, err
	}
	words := slices.Concat([]string{"/bin/sh", "-c", settings + holdPane, "sh", l.Oarlock}, args, []string{address.Name})
	pid, err := l.server().open(ctx, l.session(), label(l.Job.Name), words)
	if err != nil {
		return nil, problem.New(CannotStart, "cannot open a window: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	go func() {
		if pane, err := proc.Identify(pid); err == nil {
			_ = pane.Wait(ctx)
		}
		_ = listener.Close()
	}()
	conn, err := listener.AcceptUnix()
	if err != nil {
		return nil, problem.New(CannotStart, "the job's shim did not come up in tmux").WithHint("see: oarlock doctor")
	}
	defer conn.Close()
	return conn.File()
}

func dialStarter(path string) (*os.File, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: path})
	if err != nil {
		return nil, fmt.Errorf("reach the job's starter: %w", err)
	}
	defer conn.Close()
	return conn.File()
}

func (tmux) Start(ctx context.Context, l Launch, commit func(Handle) error) (Command, error) {
	var p pane
	inSession := func(h Handle) error {
		h.Session, h.Pane = l.session(), p.Pane
		return commit(h)
	}
	if !l.Terminal {
		return process{}.Start(ctx, l, inSession)
	}
	p, variables, err := logPane(ctx, l)
	if err != nil {
		return nil, err
	}
	l.Env = slices.Concat(l.Env, variables)
	c, err := startChild(l, stdio{in: os.Stdin, out: os.Stdout, terminal: true}, inSession)
	if err != nil {
		return nil, err
	}
	return inPane{c, p, c.hasExited}, nil
}

func (tmux) Attach(ctx context.Context, l Launch) (Command, bool, error) {
	c, running, err := process{}.Attach(ctx, l)
	if err != nil || l.Handle.Pane == (Pane{}) {
		return c, running, err
	}
	return inPane{c, pane{l.Handle.Pane, l.server(), l.Log}, l.Handle.Process.Dead}, running, nil
}

func (tmux) Finish(ctx context.Context, l Launch) error {
	window, err := store.Get(l.Store, func(tx *store.Tx) (*store.Resource, error) { return tx.Resource(WindowResource, l.session()) })
	if window == nil {
		return err
	}
	return Release(context.WithoutCancel(ctx), l.Store, *window)
}
