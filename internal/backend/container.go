package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"oarlock/internal/problem"
	"oarlock/internal/proc"
)

// Container is what tells one launch in a container from those before it.
type Container struct {
	Recipe    string    `json:"recipe"`             // a digest of what it runs
	LastStart time.Time `json:"lastStart,omitzero"` // by the engine's clock
	LastEnd   time.Time `json:"lastEnd,omitzero"`
	WasOOM    bool      `json:"wasOom,omitempty"` // podman never takes that word back
	LogFrom   int64     `json:"logFrom"`
	Keeper    proc.ID   `json:"keeper"` // the client's parent, which leaves the receipt
	// Overlap is how many bytes of earlier launches the engine's log has since LastEnd.
	// podman dates an exit before its last lines, and an engine dates no exit that it did not see.
	Overlap int64 `json:"overlap,omitempty"`
}

// container is a launch in a container. Its client, `start --attach`, appends to the log and needs no shim.
type container struct {
	Container
	engine    engine
	name, log string
	client    proc.ID
	receipt   string // the file with the client's exit code
	oomMark   string // podman's monitor marks a kill for memory in the client's directory, where podman itself misses it
}

func containerOf(l Launch) container {
	return container{
		Container: l.Handle.Container, engine: engineOf(l.Options), name: l.Handle.Session, log: l.Log,
		client: l.Handle.Process, receipt: filepath.Join(l.Scratch, "client.exit"), oomMark: filepath.Join(l.Scratch, "oom"),
	}
}

// keepClient is the keeper. The client gives its pid and waits at a gate, like a plain command.
const keepClient = `receipt=$1; shift; exec 4>&2 2>/dev/null
/bin/sh -c 'echo $$ >&3; read -r go <&3 && exec "$@" 2>&4 3<&- 4>&-' sh "$@"; echo $? >"$receipt"`

func startContainer(ctx context.Context, l Launch, commit func(Handle) error) (Command, error) {
	c := containerOf(l)
	before, err := c.engine.inspect(ctx, c.name)
	if err != nil {
		return nil, problem.New(CannotStart, "%w", err)
	}
	if memory := before.HostConfig.Memory; l.Options.Memory != 0 && memory != nil && *memory == 0 {
		return nil, problem.New(CannotStart, "%s cannot limit a container's memory on this machine", filepath.Base(c.engine.program)).
			WithHint("start the job without --memory; a rootless engine needs cgroup v2 for it")
	}
	c.LastStart, c.LastEnd = before.State.StartedAt, before.State.FinishedAt
	c.WasOOM, c.LogFrom = before.State.OOMKilled && c.engine.Podman, fileSize(c.log)
	if !c.LastStart.IsZero() {
		earlier := &skipper{out: io.Discard}
		if c.logs(ctx, earlier) == nil { // an engine that keeps no log has none to catch up from
			c.Overlap = earlier.seen
		}
	}
	for _, stale := range []string{c.receipt, c.oomMark} {
		if err := os.Remove(stale); err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
	}
	files, err := openStdio(l)
	if err != nil {
		return nil, err
	}
	defer files.close()
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer ours.Close()
	cmd := exec.Command("/bin/sh", "-c", keepClient, "sh", c.receipt, c.engine.program, "start", "--attach")
	if l.Stdin != "" {
		cmd.Args = append(cmd.Args, "--interactive")
	}
	cmd.Args, cmd.Dir = append(cmd.Args, c.name), l.Scratch
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = files.in, files.out, files.out, []*os.File{theirs}
	Detach(cmd)
	err = cmd.Start()
	_ = theirs.Close()
	if err != nil {
		return nil, err
	}
	c.Keeper, err = proc.Identify(cmd.Process.Pid)
	go func() { _ = cmd.Wait() }()
	var client int
	if err == nil {
		_, err = fmt.Fscanln(ours, &client)
	}
	if err == nil {
		c.client, err = proc.Identify(client)
	}
	if err == nil {
		l.Handle.Process, l.Handle.Container = c.client, c.Container
		err = commit(l.Handle)
	}
	if err == nil {
		_, err = ours.WriteString("\n")
	}
	if err != nil {
		return nil, err
	}
	return c, c.awaitStart(ctx)
}

// look takes a container that has been removed for one that does not run.
func (c container) look(ctx context.Context) (inspection, error) {
	state, err := c.engine.inspect(ctx, c.name)
	if errors.Is(err, errAbsent) {
		return state, nil
	}
	return state, err
}

func (c container) began(state inspection) bool { return state.State.StartedAt.After(c.LastStart) }

// inspectOnceStarted looks until the container has begun or its client has given up, since no engine says when a start is over.
func (c container) inspectOnceStarted(ctx context.Context) (inspection, error) {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		gaveUp := c.client.Dead()
		state, err := c.look(ctx)
		if err != nil || gaveUp || c.began(state) {
			return state, err
		}
		moment, cancel := context.WithTimeout(ctx, pause)
		_ = c.client.Wait(moment)
		cancel()
	}
}

func (c container) awaitStart(ctx context.Context) error {
	state, err := c.inspectOnceStarted(ctx)
	if unknown := err != nil; unknown || c.began(state) {
		return nil // what may run must be watched
	}
	var said []byte
	if log, err := os.Open(c.log); err == nil {
		defer log.Close()
		said, _ = io.ReadAll(io.NewSectionReader(log, c.LogFrom, 16<<10))
	}
	return problem.New(CannotStart, "the container did not start: %s", cmp.Or(lastWords(string(said)), "the engine gave no reason"))
}

// Exited outlasts an engine that does not answer, as while it restarts, since that proves no exit.
func (c container) Exited(ctx context.Context) error {
	_, err := c.await(ctx, func() { _, _ = c.engine.run(ctx, "wait", c.name) })
	return err
}

// await returns the state of the container once it has stopped. follow blocks while it runs without its client.
func (c container) await(ctx context.Context, follow func()) (inspection, error) {
	if err := cmp.Or(c.client.Wait(ctx), c.Keeper.Wait(ctx)); err != nil {
		return inspection{}, err
	}
	for pause := time.Duration(0); ; pause = min(2*pause+100*time.Millisecond, 10*time.Second) {
		select {
		case <-ctx.Done():
			return inspection{}, context.Cause(ctx)
		case <-time.After(pause):
		}
		state, err := c.look(ctx)
		if err == nil && !state.running() {
			return state, nil
		}
		if err == nil {
			follow()
		}
	}
}

func (c container) Wait(ctx context.Context) (Exit, error) {
	state, err := c.await(ctx, func() {
		_ = os.Remove(c.receipt)
		if c.catchUp(ctx, "--follow") != nil {
			_, _ = c.engine.run(ctx, "wait", c.name)
		}
	})
	if err != nil || !c.began(state) {
		return Exit{Unseen: "its container was removed, or never started"}, err
	}
	exit := c.exit(state)
	if receipt, _ := os.ReadFile(c.receipt); exit.Code == nil || strings.TrimSpace(string(receipt)) != strconv.Itoa(*exit.Code) {
		_ = c.catchUp(ctx) // the client did not see the end; the engine's own log may have the rest
	}
	return exit, nil
}

// exit takes the engine's code only for an end that it saw. After a reboot it may still show an earlier one.
func (c container) exit(i inspection) (exit Exit) {
	if s := i.State; (s.Status == "exited" || s.Status == "stopped") && s.FinishedAt.After(c.LastEnd) && s.ExitCode >= 0 {
		exit.Code = &s.ExitCode
	} else {
		exit.Unseen = "the engine did not see its container exit"
	}
	if _, unmarked := os.Stat(c.oomMark); unmarked == nil || i.State.OOMKilled && !c.WasOOM {
		exit.OOMKilled = filepath.Base(c.engine.program) + " says that the container ran out of memory (OOMKilled)"
	}
	return exit
}

// catchUp appends what the engine has logged of this launch and the job's log lacks.
func (c container) catchUp(ctx context.Context, flags ...string) error {
	log, err := os.OpenFile(c.log, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer log.Close()
	return c.logs(ctx, &skipper{out: log, skip: c.Overlap + fileSize(c.log) - c.LogFrom}, flags...)
}

// logs writes what the engine has logged since the end of the launch before.
func (c container) logs(ctx context.Context, out io.Writer, flags ...string) error {
	args := append([]string{"logs"}, flags...)
	if !c.LastEnd.IsZero() {
		args = append(args, "--since", c.LastEnd.Format(time.RFC3339Nano))
	}
	cmd := exec.CommandContext(ctx, c.engine.program, append(args, c.name)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", out, out
	Detach(cmd)
	return cmd.Run()
}

// skipper drops the first bytes that are written to it, and counts them all.
type skipper struct {
	out        io.Writer
	skip, seen int64
}

func (s *skipper) Write(p []byte) (int, error) {
	dropped := min(max(s.skip-s.seen, 0), int64(len(p)))
	s.seen += int64(len(p))
	n, err := s.out.Write(p[dropped:])
	return int(dropped) + n, err
}

// End stops the container and keeps it.
func (c container) End(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	state, err := c.inspectOnceStarted(ctx)
	if err == nil && state.running() {
		_, failure := c.engine.ask(ctx, "stop", "-t", strconv.Itoa(int(Grace.Seconds())), c.name)
		if state, err = c.look(ctx); err == nil && state.running() {
			err = cmp.Or(failure, errors.New("it still runs"))
		}
	}
	if err != nil {
		return fmt.Errorf("the container %s is not proven stopped: %w", c.name, err)
	}
	// The client has only the last output to pass on.
	moment, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if c.client.Wait(moment) == nil {
		return nil
	}
	return errors.Join(c.client.Signal(syscall.SIGKILL), c.client.Wait(ctx))
}
