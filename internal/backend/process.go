package backend

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"oarlock/internal/problem"
	"oarlock/internal/proc"
)

// process runs a command on this machine, with no terminal.
type process struct{}

func (process) Check(_ context.Context, o *Options, _ []string) error {
	o.Kind = Process
	return refuseContainerOptions(o)
}

func refuseContainerOptions(o *Options) error {
	var flag string
	switch {
	case o.Image != "":
		flag = "--image"
	case o.Memory != 0:
		flag = "--memory"
	case len(o.Pass) > 0:
		flag = "--env"
	default:
		return nil
	}
	return problem.New(problem.Usage, "%s is for containers", flag).WithHint("add --in docker, or leave it out")
}

// fewThreads keeps a shim small on a machine with many cores. The job's own environment comes over the socket.
const fewThreads = "GOMAXPROCS=2"

func (process) Spawn(_ context.Context, l Launch, args []string) (*os.File, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd := exec.Command(l.Oarlock, args...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", append(slices.Clip(l.Env), fewThreads), []*os.File{theirs}
	Detach(cmd)
	if err := cmd.Start(); err != nil {
		_ = ours.Close()
		return nil, fmt.Errorf("start the job's shim: %w", err)
	}
	go func() { _ = cmd.Wait() }() // a controller must not gather zombies
	return ours, nil
}

func (process) Start(_ context.Context, l Launch, commit func(Handle) error) (Command, error) {
	files, err := openStdio(l)
	if err != nil {
		return nil, err
	}
	defer files.close()
	pipe, logger, err := startLogger(files.out)
	if err != nil {
		return nil, err
	}
	defer pipe.Close()
	c, err := startChild(l, stdio{in: files.in, out: pipe}, func(h Handle) error {
		h.Logger = logger
		return commit(h)
	})
	if err != nil {
		return nil, err
	}
	return &logged{Command: c, root: c.root, logger: logger}, nil
}

// stdio is where a command reads and writes. With terminal, that is the shim's own, and the command takes its foreground.
type stdio struct {
	in, out  *os.File
	terminal bool
}

func openStdio(l Launch) (files stdio, err error) {
	if files.in, err = os.Open(cmp.Or(l.Stdin, os.DevNull)); err != nil {
		return files, err
	}
	if files.out, err = os.OpenFile(l.Log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
		_ = files.in.Close()
	}
	return files, err
}

func (s stdio) close() { _, _ = s.in.Close(), s.out.Close() }

func checkDir(dir string) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return problem.New(CannotStart, "the job's directory %s is gone", dir).WithHint("create it again, or start a new job")
	}
	return nil
}

func (process) Attach(_ context.Context, l Launch) (Command, bool, error) {
	state := l.Handle.Process.State()
	if state == proc.Unknown {
		return nil, false, fmt.Errorf("pid %d: %w", l.Handle.Process.PID, proc.ErrUnproven)
	}
	c := orphan{tree{on: proc.Local(), launch: l.ID, root: l.Handle.Process}}
	return &logged{Command: c, root: c.root, logger: l.Handle.Logger}, state == proc.Alive, nil
}

func (process) Finish(context.Context, Launch) error { return nil }

// orphan is a command whose parent has died, and with it the only one who could learn its exit code.
type orphan struct{ tree }

func (o orphan) Wait(ctx context.Context) (Exit, error) { return Exit{}, o.root.Wait(ctx) }
