package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"

	"oarlock/internal/text"
)

// `oarlock __sandbox inside ARG…` is a sandbox's first program, and `oarlock __sandbox run FILE` starts a stored box.
const (
	Word       = "__sandbox"
	insideWord = "inside"
	runWord    = "run"
)

// Main runs either.
func Main(args []string, stderr io.Writer) int {
	const cannotRun = 127
	status, err := 0, errors.New("only oarlock itself runs this")
	switch {
	case len(args) > 1 && args[0] == insideWord:
		status, err = inside(args[1:])
	case len(args) == 2 && args[0] == runWord:
		status, err = runStored(args[1])
	}
	if err != nil {
		fmt.Fprintln(stderr, "oarlock sandbox:", err)
		return cannotRun
	}
	return status
}

// signalFile is where the signal that a command died of is left. bubblewrap reports it only as an exit code, which any program may give.
const signalFile = "/run/oarlock-signal"

func inside(args []string) (int, error) {
	// The command gets these itself, and its end is what counts.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdin, os.Stdout, os.Stderr, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	code, sig := ending(cmd.ProcessState)
	if sig != 0 {
		_ = os.WriteFile(signalFile, []byte(strconv.Itoa(int(sig))), 0o600) // the code still tells of a failure
	}
	return code, nil
}

func ending(state *os.ProcessState) (code int, sig syscall.Signal) {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), status.Signal()
	}
	return state.ExitCode(), 0
}

// Signal is what the command that was started with dir died of, or 0. It is asked before Finish.
func Signal(dir string, exitCode int) syscall.Signal {
	file, err := os.Open(scratch(dir).signal())
	if err != nil {
		return 0
	}
	defer file.Close()
	var number int
	if _, err := fmt.Fscan(io.LimitReader(file, 8), &number); err != nil || number <= 0 || exitCode != 128+number {
		return 0
	}
	return syscall.Signal(number)
}

// WriteScript makes a program that runs the box and takes no arguments. Its path is one word, which a coding CLI can approve exactly.
func (b *Box) WriteScript(path string) error {
	script := "#!/bin/sh\nexec " + text.Shell(b.Oarlock, Word, runWord, path+".json") + "\n"
	return errors.Join(writeJSON(path+".json", b), os.WriteFile(path, []byte(script), 0o700))
}

// runStored runs a box for an agent, whose own git goes on beside it. So what the command does with git is thrown away.
func runStored(file string) (int, error) {
	var b Box
	if err := readJSON(file, &b); err != nil {
		return 0, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	dir, err := os.MkdirTemp(filepath.Dir(file), "sandbox-")
	if err != nil { // the CLI has a sandbox of its own
		if dir, err = os.MkdirTemp("", "oarlock-sandbox-"); err != nil {
			return 0, err
		}
	}
	defer Remove(dir)
	var offline *syscall.SysProcAttr
	if !b.Network {
		offline = withoutLoopback()
	}
	args, env, err := b.command(ctx, scratch(dir), os.Environ(), isolation{network: !b.Network && offline == nil, tied: true})
	if err != nil {
		return 0, err
	}
	output := &text.Tail{Limit: 16 << 10}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = b.Dir, env, offline
	// Through a pipe, since the CLI's own output may be a terminal, or a file that can be read.
	cmd.Stdout = io.MultiWriter(os.Stdout, output)
	cmd.Stderr = cmd.Stdout
	runtime.LockOSThread() // bubblewrap dies with the thread that has started it
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	code, _ := ending(cmd.ProcessState)
	if code != 0 {
		policy := Policy{Env: b.Named, Network: b.Network}
		fmt.Fprintln(os.Stderr, "oarlock:", policy.Explain(b.Args[len(b.Args)-1], []string{output.String()}, os.Environ(), nil))
	}
	return code, Disarm(context.WithoutCancel(ctx), b.Tree)
}
