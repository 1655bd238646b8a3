package proc

import (
	"os/exec"
	"sync"
)

// A shim collects any child that has exited, since it adopts orphans. That would take the exit status from a command
// which it runs for itself, so the two take turns. No Run may wait for another, as a waiting Reap holds later ones back.
var own sync.RWMutex

// Run is cmd.Run for a short command of a process that may call Reap.
func Run(cmd *exec.Cmd) error {
	own.RLock()
	defer own.RUnlock()
	return cmd.Run()
}

// Reap calls collect, which waits for any child and must not block, once no command of Run is under way.
func Reap(collect func()) {
	own.Lock()
	defer own.Unlock()
	collect()
}
