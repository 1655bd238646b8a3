package backend

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"

	"oarlock/internal/proc"
)

// A command writes to a pipe, and a logger appends that to the log. With the log itself as its output, a command
// would empty it by `> /dev/stderr`, which on Linux opens the file anew. The shim does not copy, since the
// command must outlive it, and nor does a second oarlock, which would take several times the memory of cat.

// copyToLog is the logger. It ends when the last writer has, so at a shutdown it keeps their last words.
// It leaves a mark when it cannot write, and sits out a disk that is full for a moment. After that the command gets SIGPIPE.
const copyToLog = `trap '' HUP INT TERM; PATH=/bin:/usr/bin:$PATH
for try in 1 2 3 4 5 6 7 8 9 10; do cat -u && exit; true >"$1"; sleep 1; done`

func gapMark(log string) string { return log + ".gap" }

// HasGap reports that some of the latest launch's output could not be written to its log.
func HasGap(log string) bool {
	_, err := os.Stat(gapMark(log))
	return err == nil
}

// startLogger returns the end of the pipe that the command writes to. The logger is no part of the command's tree.
func startLogger(log *os.File) (*os.File, proc.ID, error) {
	if err := os.Remove(gapMark(log.Name())); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, proc.ID{}, err
	}
	from, to, err := os.Pipe()
	if err != nil {
		return nil, proc.ID{}, err
	}
	defer from.Close()
	widen(to)
	cmd := exec.Command("/bin/sh", "-c", copyToLog, "oarlock-logger", gapMark(log.Name()))
	cmd.Dir, cmd.Stdin, cmd.Stdout = "/", from, log
	cmd.Env = append(os.Environ(), "LC_ALL=C") // a locale would only take memory
	Detach(cmd)
	var logger proc.ID
	if err = cmd.Start(); err == nil {
		logger, err = proc.Identify(cmd.Process.Pid)
		_ = cmd.Process.Release() // the shim collects every child
	}
	if err != nil {
		_ = to.Close()
		return nil, proc.ID{}, fmt.Errorf("start the job's logger: %w", err)
	}
	return to, logger, nil
}

// logged is a command whose output goes through a logger.
type logged struct {
	Command
	root, logger proc.ID
	drained      sync.Once
}

func (c *logged) End(ctx context.Context) error {
	if err := c.Command.End(ctx); err != nil || !c.root.Dead() {
		return err
	}
	c.drained.Do(func() {
		// Only a process outside the tree can still hold the pipe. It keeps the logger, but not the job.
		ctx, cancel := context.WithTimeout(ctx, Grace)
		defer cancel()
		_ = c.logger.Wait(ctx)
	})
	return nil
}
