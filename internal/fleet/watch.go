package fleet

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"

	"oarlock/internal/config"
	"oarlock/internal/proc"
)

// LookSignal tells a shim to read its job, and the queue, again.
const LookSignal = syscall.SIGUSR1

// A shim far back in the queue becomes a smaller process, and hears no signal while it does. So it leaves a mark before it
// looks at the queue, which whoever wakes it removes.
func mark(home, job string) string { return filepath.Join(home, "asleep", job) }

// Mark comes before a look at the queue that may end in sleep.
func Mark(home, job string) {
	_ = os.MkdirAll(filepath.Dir(mark(home, job)), 0o700)
	_ = os.WriteFile(mark(home, job), nil, 0o600) // without it the shim stays as it is
}

// Marked reports that nobody has woken the job since Mark.
func Marked(home, job string) bool {
	_, err := os.Lstat(mark(home, job))
	return err == nil
}

func unmark(home, job string) { _ = os.Remove(mark(home, job)) }

// Wake has a job's shim look again.
func Wake(home, job string, shim proc.ID) error {
	unmark(home, job)
	return shim.Signal(LookSignal)
}

// Watch returns when the wait may be over, or when ctx ends. limits are those that led to it. Nothing polls.
func (w *Wait) Watch(ctx context.Context, limits Limits) {
	ctx, done := context.WithCancel(ctx)
	defer done()
	if !w.Ahead.IsZero() {
		awaitDeaths(ctx, w.Ahead)
		return
	}
	for _, t := range w.atWork {
		go func() {
			defer done()
			awaitDeaths(ctx, t.processes()...)
		}()
	}
	if !w.until.IsZero() {
		go func() {
			defer done()
			_ = proc.SleepUntil(ctx, w.until)
		}()
	}
	awaitSettings(ctx, limits)
}

// blind is the time between looks at what the system will not let a process watch.
const blind = 5 * time.Second

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func awaitDeaths(ctx context.Context, ids ...proc.ID) {
	for _, id := range ids {
		if id.Wait(ctx) != nil {
			pause(ctx, blind)
			return
		}
	}
}

// awaitSettings watches folders, since an editor replaces the file, which may also be a link into the person's dotfiles.
func awaitSettings(ctx context.Context, limits Limits) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		pause(ctx, blind)
		return
	}
	defer watcher.Close()
	files := []string{config.Path()}
	if real, err := filepath.EvalSymlinks(files[0]); err == nil {
		files = append(files, real)
	}
	for _, file := range files {
		if watcher.Add(filepath.Dir(file)) != nil {
			pause(ctx, blind)
			return
		}
	}
	for changed := !ReadLimits().same(limits); !changed; {
		select {
		case event := <-watcher.Events:
			changed = slices.Contains(files, event.Name)
		case <-watcher.Errors:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (l Limits) same(other Limits) bool {
	return l.MaxAgents == other.MaxAgents && l.DailyBudget == other.DailyBudget && (l.Unreadable == nil) == (other.Unreadable == nil)
}

// Reread is ReadLimits for one who has waited under l. A file that is being saved is empty or gone for a moment, which lifts nothing.
func (l Limits) Reread() Limits {
	const saving = 2 * time.Second
	now := ReadLimits()
	if !now.same(l) && now.same(Limits{}) {
		time.Sleep(saving)
		now = ReadLimits()
	}
	return now
}
