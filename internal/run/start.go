package run

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"oarlock/internal/backend"
	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// ControllerCommand is the hidden command that calls Control with its arguments.
const ControllerCommand = "controller"

// The files that a controller inherits.
const (
	lockFD    = 3
	confirmFD = 4
)

// wakeSignal tells a controller to look at its record.
const wakeSignal = syscall.SIGUSR1

// LogPath is where a run's controllers write what they cannot record.
func LogPath(st *store.Store, uuid string) string {
	return filepath.Join(Dir(st, uuid), "controller.log")
}

// Start hands the lock to a new controller, a detached process, and returns once that has confirmed that it
// holds the run. If it fails, the run is left interrupted.
func (l *Lock) Start() error {
	defer l.Unlock()
	if l.Run.Cluster != nil {
		return l.submit()
	}
	program, err := proc.Program()
	if err != nil {
		return err
	}
	logPath := LogPath(l.store, l.Run.UUID)
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	answer, confirm, err := os.Pipe()
	if err != nil {
		return err
	}
	defer answer.Close()

	cmd := exec.Command(program, ControllerCommand, l.Run.UUID, strconv.FormatInt(l.epoch, 10))
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = "/", log, log, []*os.File{l.file.File(), confirm}
	cmd.Env = append(git.WithoutLocation(os.Environ()), "OARLOCK_HOME="+l.store.Home)
	backend.Detach(cmd)
	err = cmd.Start()
	_ = confirm.Close()
	if err != nil {
		return fmt.Errorf("start the controller of run %s: %w", l.Run.Name, err)
	}
	_ = l.file.File().Close()
	l.file = nil
	go func() { _ = cmd.Wait() }()

	var c problem.Reply
	if json.NewDecoder(answer).Decode(&c) != nil {
		return problem.New(problem.Failed, "the controller of run %s died before it held the run", l.Run.Name).
			WithHint("see %s, and try again with: oarlock resume %s", logPath, l.Run.Name)
	}
	if f := c.Error; f != nil {
		return problem.New(f.Code, "the controller of run %s could not start: %s", l.Run.Name, f.Message).
			WithHint("%s", cmp.Or(f.Hint, "try again with: oarlock resume "+l.Run.Name))
	}
	return nil
}

// Follow gives each of a run's events after the event with that ID to see, and returns the record once no
// controller drives the run.
func Follow(ctx context.Context, st *store.Store, uuid string, after int64, see func(store.Event)) (*Run, error) {
	var last *Run
	err := st.Until(ctx, func() (over bool, err error) {
		if last, err = Peek(st, uuid); err != nil || see == nil {
			return err == nil && !last.Status.Live(), err
		}
		events, err := store.Get(st, func(tx *store.Tx) ([]store.Event, error) {
			return tx.Events(store.EventFilter{After: after, UUIDs: []string{uuid}})
		})
		for _, event := range events {
			after = event.ID
			see(event)
		}
		return !last.Status.Live(), err
	})
	if err != nil {
		return nil, err
	}
	// Whoever waited expects to find the controller gone and its lock free.
	if !last.Controller.IsZero() && last.Controller.State() == proc.Alive {
		exiting, cancel := context.WithTimeout(ctx, handOver)
		defer cancel()
		_ = last.Controller.Wait(exiting)
	}
	return Get(st, uuid)
}

// Wait returns the record once no controller drives the run.
func Wait(ctx context.Context, st *store.Store, uuid string) (*Run, error) {
	return Follow(ctx, st, uuid, 0, nil)
}
