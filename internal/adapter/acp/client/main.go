// Package client is the process that speaks the Agent Client Protocol to a coding CLI, for one launch of a job.
package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/acp"
)

// grace is how long the CLI has to save its conversation and exit, and its pipes to empty. The shim ends what is left.
const grace = 3 * time.Second

// failure is an end whose class the client knows, so that no pattern is tried on what it quotes.
type failure struct {
	class   adapter.FailureClass
	message string
}

func (f *failure) Error() string { return f.message }

func failed(format string, args ...any) error {
	return &failure{adapter.OtherFailure, fmt.Sprintf(format, args...)}
}

var (
	errHungUp  = errors.New("the agent closed its output before the end of its turn")
	errStopped = errors.New("it was told to end")
)

// Main is `oarlock __acp PROGRAM [ARG…]`, and returns its exit status.
func Main(args []string, stdin io.Reader, stdout io.Writer) int {
	c := &client{out: &printer{w: stdout}, calls: map[string]*call{}, heard: make(chan struct{}, 1), taken: make(chan struct{}, 1)}
	if err := json.NewDecoder(stdin).Decode(&c.Request); err != nil || len(args) == 0 {
		fmt.Fprintln(stdout, "only oarlock itself starts this client; use: oarlock start --agent KIND")
		return 2
	}
	status, err := c.run(args)
	end := acp.Event{Type: acp.Finished}
	if err != nil {
		end.Failed, end.Text, status = true, adapter.Keep(err.Error(), maxQuoted*4), max(status, 1)
	}
	if known, ok := errors.AsType[*failure](err); ok {
		end.Class = known.class
	}
	c.out.setBusy(false)
	c.out.print(end)
	return status
}

// run gives a status only for a CLI that has died.
func (c *client) run(args []string) (status int, err error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	c.abort = cancel
	if c.bounds, err = findBounds(); err != nil {
		return 0, err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	cmd := exec.Command(args[0], args[1:]...)
	output, toOutput := io.Pipe()
	stderr := &stderrLines{out: c.out}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = toOutput, stderr, grace // a child of its own may hold the pipes open
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return 0, failed("the agent cannot be started: %v", err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // ProcessState has it
		stderr.flush()
		_ = toOutput.Close()
		close(exited)
	}()
	w := newWire(input, output, c)
	c.conn = sdk.NewConnection(c.answer, w, w)
	c.conn.SetLogger(slog.New(slog.DiscardHandler))

	// A write to an agent that does not read never returns, so nothing here waits for the conversation itself.
	ended := make(chan error, 1)
	go func() { ended <- c.converse(ctx) }()
	select {
	case err = <-ended:
	case <-ctx.Done():
	case <-signals:
		cancel(errStopped)
		c.cancelTurn()
	}
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	c.endTurn()
	_ = input.Close()
	if _, broken := errors.AsType[*failure](err); broken {
		_ = cmd.Process.Signal(syscall.SIGTERM)
	}
	go func() {
		<-c.conn.Done()
		_, _ = io.Copy(io.Discard, output) // so that it can exit
	}()
	select {
	case <-exited:
	case <-time.After(grace):
		return 0, err
	}
	switch {
	case errors.Is(err, errHungUp):
		return c.died(cmd.ProcessState, stderr.last())
	case errors.Is(err, errEmptyTurn) && stderr.last() != "":
		err = fmt.Errorf("%w; its last words were: %s", err, stderr.last())
	}
	return 0, err
}

// died passes a death on as a shell would, so that the job's reason names the signal.
func (c *client) died(state *os.ProcessState, lastWords string) (int, error) {
	if wait, _ := state.Sys().(syscall.WaitStatus); wait.Signaled() {
		c.out.plain("the agent died: " + wait.Signal().String())
		return 128 + int(wait.Signal()), failed("the agent died before the end of its turn: %s", wait.Signal())
	}
	err := fmt.Errorf("the agent exited with %d before the end of its turn", state.ExitCode())
	if lastWords != "" {
		err = fmt.Errorf("%w: %s", err, lastWords)
	}
	return state.ExitCode(), err
}
