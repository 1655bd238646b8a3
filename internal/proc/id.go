// Package proc identifies processes, and holds the kernel locks that prove one alive.
package proc

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

// ID names one process for all time. A pid alone does not: pids are reused.
type ID struct {
	PID       int
	Start     int64 // in the system's own units
	Boot      string
	Namespace string // of pids
}

// State is what can be proven about a process.
type State string

// The states. A zombie is dead, and a stopped process is alive.
const (
	Alive   State = "alive"
	Dead    State = "dead"
	Unknown State = "unknown" // it is in another pid namespace, or the system would not say
)

// ErrGone reports that there is no such process.
var ErrGone = errors.New("no such process")

// ErrUnproven reports that a process cannot be identified from here.
var ErrUnproven = errors.New("the process cannot be identified from this pid namespace")

var here struct {
	once            sync.Once
	boot, namespace string
}

func locate() (boot, namespace string) {
	here.once.Do(func() { here.boot, here.namespace = bootID(), pidNamespace() })
	return here.boot, here.namespace
}

func newID(pid int, start int64) ID {
	boot, namespace := locate()
	return ID{PID: pid, Start: start, Boot: boot, Namespace: namespace}
}

// Identify returns the ID of the process that has pid now.
func Identify(pid int) (ID, error) {
	info, err := Inspect(pid)
	return info.ID, err
}

// Self is this process.
func Self() (ID, error) { return Identify(os.Getpid()) }

// IsZero reports that id names no process.
func (id ID) IsZero() bool { return id.PID == 0 }

// Rebooted reports that the machine has restarted since the process began.
func (id ID) Rebooted() bool {
	boot, _ := locate()
	return id.Boot != "" && boot != "" && id.Boot != boot
}

// State looks at the process now.
func (id ID) State() State { return Local().State(id) }

// Dead reports that the process is proven dead. Anything less keeps its ownership.
func (id ID) Dead() bool { return id.State() == Dead }

// Signal sends sig to this very process. One that is dead gets nothing, and that is no error.
func (id ID) Signal(sig syscall.Signal) error { return Local().Signal(id, sig) }

// Wait returns when the process is dead. It need not be a child.
func (id ID) Wait(ctx context.Context) error { return Local().Wait(ctx, id) }

// State is ID.State on this machine.
func (m Machine) State(id ID) State {
	if id.IsZero() || id.Rebooted() {
		return Dead
	}
	if _, namespace := locate(); id.Namespace != namespace {
		return Unknown
	}
	info, err := m.Inspect(id.PID)
	switch {
	case errors.Is(err, ErrGone):
		return Dead
	case err != nil:
		return Unknown
	case info.Zombie || info.ID.Start != id.Start:
		return Dead
	}
	return Alive
}

// Signal is ID.Signal on this machine.
func (m Machine) Signal(id ID, sig syscall.Signal) error {
	var state State
	err := m.Kill(id.PID, sig, func() bool {
		state = m.State(id)
		return state == Alive
	})
	switch {
	case state == Unknown:
		return fmt.Errorf("pid %d: %w", id.PID, ErrUnproven)
	case err != nil:
		return fmt.Errorf("signal pid %d: %w", id.PID, err)
	}
	return nil
}

// Wait is ID.Wait on this machine. It polls only for a process that is in the middle of its exit: macOS lets nobody
// watch that one, yet shows it as alive, and with its files and locks, for as long as the kernel takes over it.
func (m Machine) Wait(ctx context.Context, id ID) error {
	switch m.State(id) {
	case Dead:
		return nil
	case Unknown:
		return fmt.Errorf("pid %d: %w", id.PID, ErrUnproven)
	}
	exit, err := m.WatchExit(id.PID)
	if err == nil {
		defer exit.Close()
	}
	switch {
	case m.State(id) == Dead: // the pid may have changed hands before the watch began
		return nil
	case err == nil:
		if err := exit.Wait(ctx); err != nil {
			return err
		}
	case !errors.Is(err, ErrGone):
		return fmt.Errorf("watch pid %d: %w", id.PID, err)
	}
	for pause := time.Millisecond; m.State(id) == Alive; pause = min(2*pause, 100*time.Millisecond) {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
	return nil
}

// Value stores an ID in one column; the zero ID is NULL.
func (id ID) Value() (driver.Value, error) {
	if id.IsZero() {
		return nil, nil
	}
	return fmt.Sprintf("%d %d %q %q", id.PID, id.Start, id.Boot, id.Namespace), nil
}

// Scan reads what Value wrote.
func (id *ID) Scan(src any) error {
	*id = ID{}
	if src == nil {
		return nil
	}
	_, err := fmt.Sscanf(fmt.Sprint(src), "%d %d %q %q", &id.PID, &id.Start, &id.Boot, &id.Namespace)
	return err
}
