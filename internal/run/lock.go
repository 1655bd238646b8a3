package run

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
)

// Lock is the right to change a run. Its controller has it, and so does a command such as land while it works.
type Lock struct {
	// Run is the record, without its tasks, as it was when the lock was taken.
	Run *Run

	// Warnings are what Create found that does not keep the run from starting.
	Warnings []string

	store *store.Store
	file  *proc.Lock
	// epoch goes up with each holder. The kernel's lock alone would not do: its file can be deleted.
	epoch int64
}

// ErrLockLost reports a write by a holder from whom another has taken over.
var ErrLockLost = errors.New("another process has taken over the run")

func lockPath(st *store.Store, uuid string) string { return filepath.Join(Dir(st, uuid), "lock") }

// handOver is how long Take waits for a holder that is not on record: one that is starting or ending.
const handOver = 3 * time.Second

// Take locks a run, or refuses with lock_busy and names the holder. command says who asks: "land".
func Take(st *store.Store, uuid, command string) (*Lock, error) {
	if err := os.MkdirAll(Dir(st, uuid), 0o700); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(handOver); ; time.Sleep(10 * time.Millisecond) {
		file, err := proc.TryLock(lockPath(st, uuid))
		if err == nil {
			return takeOver(st, uuid, command, file)
		}
		if !errors.Is(err, proc.ErrLocked) {
			return nil, err
		}
		r, err := Peek(st, uuid)
		if err != nil {
			return nil, err
		}
		if r.ControllerPID != nil {
			return nil, controllerBusy(r)
		}
		if time.Now().After(deadline) {
			holder, _ := os.ReadFile(lockPath(st, uuid))
			return nil, problem.New(problem.LockBusy, "run %s is held by %s", r.Name, holder).WithHint("try again when that has ended")
		}
	}
}

func controllerBusy(r *Run) error {
	return problem.New(problem.LockBusy, "run %s is held by its controller, pid %d", r.Name, r.Controller.PID).
		WithHint("wait for it with: oarlock wait %[1]s, or end it with: oarlock stop %[1]s", r.Name)
}

func takeOver(st *store.Store, uuid, command string, file *proc.Lock) (*Lock, error) {
	l := &Lock{store: st, file: file}
	err := st.Write(func(tx *store.Tx) (err error) {
		if l.Run, err = selectRun(tx, uuid); err != nil {
			return err
		}
		if l.Run.Status.Live() && l.Run.Cluster != nil {
			return busyOnCluster(l.Run)
		}
		if l.Run.Status.Live() && !l.Run.Controller.IsZero() && l.Run.Controller.State() == proc.Alive {
			return controllerBusy(l.Run)
		}
		return tx.QueryRow("UPDATE runs SET epoch = epoch + 1 WHERE uuid = ? RETURNING epoch", uuid).Scan(&l.epoch)
	})
	if err != nil {
		file.Unlock()
		return nil, err
	}
	if l.Run.Status.Live() {
		l.Run.Status = board.Interrupted
	}
	l.sign(command)
	return l, nil
}

// sign leaves the holder's name for whoever is refused.
func (l *Lock) sign(command string) {
	_ = os.WriteFile(lockPath(l.store, l.Run.UUID), fmt.Appendf(nil, "oarlock %s, pid %d", command, os.Getpid()), 0o600)
}

// Write is a write transaction that commits only while no other process has taken the lock since.
func (l *Lock) Write(change func(*store.Tx) error) error {
	return l.store.Write(func(tx *store.Tx) error {
		if err := l.check(tx); err != nil {
			return err
		}
		return change(tx)
	})
}

func (l *Lock) check(tx *store.Tx) error {
	held, err := store.Column[int](tx, "SELECT 1 FROM runs WHERE uuid = ? AND epoch = ?", l.Run.UUID, l.epoch)
	if err == nil && len(held) == 0 {
		return ErrLockLost
	}
	return err
}

// Unlock lets go. It does nothing the second time, or after Start.
func (l *Lock) Unlock() {
	if l.file != nil {
		l.file.Unlock()
		l.file = nil
	}
}
