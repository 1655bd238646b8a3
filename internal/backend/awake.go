package backend

import (
	"os/exec"
	"syscall"

	"oarlock/internal/proc"
)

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
