// Package hook answers a coding CLI's hook calls. It denies, adds context or says nothing, and it never breaks the agent.
package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/mail"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

const (
	maxPayload = 64 << 20
	maxID      = 1024 // ids are stored
	// patience is how long one call waits for a busy store, over all its writes.
	patience = 10 * time.Second
	// timeLimit leaves time to answer before the CLI gives up on the hook.
	timeLimit = adapter.HookTimeout - 5*time.Second
)

// Main runs `oarlock hook KIND`, given the arguments after "hook". Its status is 0 whatever goes wrong, since 2 would deny the call.
func Main(args []string) int {
	// What cannot be recovered from then ends in a signal, and not in Go's exit status 2.
	debug.SetTraceback("crash")
	// The store maps a file, and touching that on a full disk is a memory fault.
	debug.SetPanicOnFault(true)
	if slices.Contains(args, adapter.RewakeFlag) {
		return rewake(args[0], os.Stdin, os.Stderr)
	}
	run(args, os.Stdin, os.Stdout, os.Stderr)
	return 0
}

func run(args []string, in io.Reader, out, errOut io.Writer) {
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
	defer cancel()
	c := &call{ctx: ctx, began: time.Now()}
	if err := survive(func() error { return c.answer(args, in) }); err != nil {
		c.fault(strings.Join(args, " "), err, errOut)
	}
	_ = survive(func() error { return c.send(out) }) // if it fails, the mail stays unread
}

func survive(step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return step()
}

func (c *call) answer(args []string, in io.Reader) (err error) {
	if len(args) == 0 {
		return errors.New("the hook names no coding CLI; it should read: oarlock hook KIND")
	}
	if c.cli, err = kinds.Find(args[0]); err != nil {
		return err
	}
	payload, err := readPayload(in)
	if err != nil {
		return err
	}
	if c.event, err = c.cli.ParseHook(payload); err != nil {
		return err
	}
	if max(len(c.event.ConversationID), len(c.event.SubagentID), len(c.event.Tool.CallID)) > maxID {
		return fmt.Errorf("the payload has an id longer than %d bytes", maxID)
	}
	if c.event.Dir, err = filepath.Abs(c.event.Dir); err != nil { // a CLI runs its hooks where it works
		return err
	}
	c.showFired()
	if gate, ok := c.cli.(adapter.Gatekeeper); ok {
		c.reply.Deny = gate.Forbids(c.event, os.Getenv)
		if c.reply.Deny != "" {
			return nil
		}
	}
	home, err := store.DefaultHome()
	if err != nil {
		return err
	}
	if c.store, err = store.Open(home); err != nil {
		return err
	}
	return c.dispatch()
}

// showFired tells a job's shim that hooks fire in its launch.
func (c *call) showFired() {
	if path := os.Getenv(adapter.HookedVariable); path != "" && (c.event.Type == adapter.SessionStart || c.event.Type == adapter.Prompt) {
		if file, err := os.OpenFile(path, os.O_CREATE, 0o600); err == nil { // or else the agent's record shows it
			_ = file.Close()
		}
	}
}

func readPayload(in io.Reader) ([]byte, error) {
	payload, err := io.ReadAll(io.LimitReader(in, maxPayload+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the payload: %w", err)
	case len(payload) == 0:
		return nil, errors.New("the payload is empty")
	case len(payload) > maxPayload:
		// A CLI may take a broken pipe for a failed hook.
		_, _ = io.CopyN(io.Discard, in, 16*maxPayload)
		return nil, fmt.Errorf("the payload is larger than the limit of %s", text.Size(maxPayload))
	}
	return payload, nil
}

// fault logs what went wrong for doctor, and says that the call went unguarded. A denial that was reached before it stands.
func (c *call) fault(hook string, err error, errOut io.Writer) {
	cause := problem.Of(err)
	if home, err := store.DefaultHome(); err == nil {
		_ = store.LogFault(home, strings.TrimSpace(hook+" "+c.event.Name), cause.Message) // the disk may be what is wrong
	}
	if c.reply.Deny != "" {
		return
	}
	summary, _, _ := strings.Cut(cause.Message, "\n")
	c.reply.Warning = "oarlock: this call is unguarded: " + text.Line(summary, 300) + "; see: oarlock doctor"
	fmt.Fprintln(errOut, c.reply.Warning)
	if c.event.Type == adapter.BeforeTool {
		c.say("This call is unguarded: a fault kept it from being checked against other agents' claims.")
	}
}

func (c *call) send(out io.Writer) error {
	if c.cli == nil {
		return nil
	}
	c.reply.Context = strings.Join(c.context, "\n")
	reply := c.cli.EncodeReply(c.event, c.reply)
	if len(reply) == 0 {
		return nil
	}
	if _, err := out.Write(reply); err != nil {
		return err
	}
	return mail.MarkRead(c.store, c.me, c.carried)
}
