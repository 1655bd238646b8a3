package proc

import (
	"context"
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// System is a kernel's part in handling processes. It decides nothing, so that the rules above it can be tested
// on Linux against package xnutest.
type System interface {
	// Inspect looks at the process that has pid now, or returns ErrGone.
	Inspect(pid int) (Info, error)
	// List looks at every process that can be seen.
	List() ([]Info, error)
	// Args is a process's command line, or nil if that cannot be seen.
	Args(pid int) []string
	// Environ is what a process was started with, or nil. macOS hides that of its own programs, such as sh and sleep.
	Environ(pid int) []string
	// Dir is a process's current directory, or "".
	Dir(pid int) string
	// Kill signals pid if meant says so, which it asks once it holds the process as firmly as the system allows.
	Kill(pid int, sig syscall.Signal, meant func() bool) error
	// WatchExit watches for pid's exit. It returns ErrGone if it is too late for that.
	WatchExit(pid int) (Watch, error)
	// WatchForks watches for a fork or an exit of any of pids. partial says that it is too late for some.
	// Only a system that cannot AdoptOrphans has it.
	WatchForks(pids []int) (w Watch, partial bool, err error)
	// AdoptOrphans makes this process the parent of its orphaned descendants, if the system can.
	AdoptOrphans() bool
}

// Watch waits for something that happens after it was made.
type Watch interface {
	Wait(ctx context.Context) error
	Close()
}

// Machine has the rules that are the same on every System.
type Machine struct{ System }

// Local is this machine.
func Local() Machine { return Machine{native{}} }

// native is the kernel that the program was built for.
type native struct{}

func (native) Kill(pid int, sig syscall.Signal, meant func() bool) error {
	// On Linux the handle pins the process, so the pid cannot change hands after the check.
	handle, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer func() { _ = handle.Release() }()
	if !meant() {
		return nil
	}
	if err := handle.Signal(sig); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// descriptor is a Watch that becomes readable.
type descriptor int

func (d descriptor) Close() { _ = unix.Close(int(d)) }

func (d descriptor) Wait(ctx context.Context) error {
	cancelled, cancel, err := os.Pipe()
	if err != nil {
		return err
	}
	defer cancelled.Close()
	defer cancel.Close()
	defer context.AfterFunc(ctx, func() { _, _ = cancel.Write([]byte{0}) })()
	fds := []unix.PollFd{{Fd: int32(d), Events: unix.POLLIN}, {Fd: int32(cancelled.Fd()), Events: unix.POLLIN}}
	for {
		_, err := unix.Poll(fds, -1)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil || fds[0].Revents != 0:
			return err
		default:
			return context.Cause(ctx)
		}
	}
}
