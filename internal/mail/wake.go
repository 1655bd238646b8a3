package mail

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/fsnotify/fsnotify"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/agent"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

const (
	wakeTimeout = 30 * time.Second
	hookStart   = 2 * time.Second
)

// wake starts a turn in an idle agent by its CLI's own means. The mail itself comes by hook.
func wake(ctx context.Context, s *store.Store, a agent.Agent) error {
	cli, err := kinds.Find(string(a.Kind))
	if err != nil {
		return err
	}
	if _, ok := cli.(adapter.Sleeper); ok {
		return ring(s, a)
	}
	waker, ok := cli.(adapter.Waker)
	if !ok {
		return fmt.Errorf("%s has no way to start a turn from outside", cli.Traits().Title)
	}
	ctx, cancel := context.WithTimeout(ctx, wakeTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, cli.Traits().Program, waker.WakeArgs(string(a.ConversationID))...)
	cmd.WaitDelay = time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cli.Traits().Program, err, text.Line(string(out), 200))
	}
	return nil
}

// bell is a file that an agent's waiting hook holds locked, and watches for a write.
func bell(s *store.Store, a agent.Agent) string { return s.Path("bells", a.UUID) }

func ring(s *store.Store, a agent.Agent) error {
	// An agent shows as idle a moment before its hook begins to wait.
	for began := time.Now(); !proc.Locked(bell(s, a)); time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > hookStart {
			return errors.New("no hook is waiting to wake it, as one does after each turn of an interactive session")
		}
	}
	return os.WriteFile(bell(s, a), []byte{0}, 0o600)
}

// AwaitWake blocks, without polling, until an idle agent has mail that should wake it. It reports false
// when the agent's process ends first, or if another hook is waiting already.
func AwaitWake(ctx context.Context, s *store.Store, a agent.Agent) (bool, error) {
	if _, err := s.Dir("bells"); err != nil {
		return false, err
	}
	lock, err := proc.TryLock(bell(s, a))
	if errors.Is(err, proc.ErrLocked) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer lock.Unlock()
	defer os.Remove(bell(s, a))
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return false, err
	}
	defer watcher.Close()
	if err := watcher.Add(bell(s, a)); err != nil {
		return false, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_ = a.Process.Wait(ctx)
		cancel()
	}()
	// Mail may have come before the watch began. The turn's other hook gets a moment to deliver it first.
	early := time.After(time.Second)
	for {
		select {
		case <-ctx.Done():
			return false, nil
		case <-early:
		case <-watcher.Events:
		}
		if wanted, err := takeWake(s, a.UUID); wanted || err != nil {
			return wanted, err
		}
	}
}

// takeWake reports, once for each message, that an agent is idle with unread mail that should wake it.
func takeWake(s *store.Store, uuid string) (wanted bool, err error) {
	err = s.Write(func(tx *store.Tx) error {
		a, err := agent.Get(tx, uuid)
		if err != nil || a.Activity != agent.Idle {
			return err
		}
		wanted, err = tx.Change("UPDATE deliveries SET wake = 0 WHERE recipient = ? AND unread = 1 AND wake", uuid)
		if !wanted {
			return err
		}
		return tx.Emit(EventWoke, a.Subject(), nil)
	})
	return wanted && err == nil, err
}
