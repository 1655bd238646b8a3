package backend

import (
	"os"
	"os/exec"
	"syscall"

	"oarlock/internal/git"
	"oarlock/internal/proc"
)

// Background starts cmd detached, and does not wait for it.
func Background(cmd *exec.Cmd) error {
	Detach(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // so that a long-lived parent keeps no zombie
	return nil
}

// BackgroundOarlock starts one of oarlock's own commands in a home, and does not wait for it.
func BackgroundOarlock(home string, args ...string) error {
	program, err := proc.Program()
	if err != nil {
		return err
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = home, append(git.WithoutLocation(os.Environ()), "OARLOCK_HOME="+home)
	return Background(cmd)
}

// KeepAwake keeps the machine from sleeping, if it has a program for that. The inhibitor runs cat on a
// pipe from the shim, so it ends with the shim however that dies.
func KeepAwake(job string) (release func()) {
	words := append(inhibitor(job), "cat")
	cmd := exec.Command(words[0], words[1:]...)
	Detach(cmd)
	pipe, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return func() {}
	}
	id, _ := proc.Identify(cmd.Process.Pid)
	return func() {
		_ = pipe.Close()
		_ = id.Signal(syscall.SIGTERM)
	}
}
