// Package watch follows one launch of a job, and ends it at a stop, a timeout or a stall.
package watch

import (
	"cmp"
	"context"
	"os"
	"reflect"
	"runtime/debug"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/backend"
	"oarlock/internal/job/log"
	"oarlock/internal/job/reason"
	"oarlock/internal/proc"
)

// lingerGrace is how long a CLI may continue after its closing event, unless it waits for work in the background.
const lingerGrace = 5 * time.Second

// Result is what was seen of a launch's end.
type Result struct {
	reason.Facts
	Output     *log.Follower
	Unreleased error // why its tree is not proven gone
}

// Launch is a command that runs, and what its supervisor knows of it.
type Launch struct {
	Command backend.Command
	LogPath string
	// Deadline is by proc.Awake. It and Stall are 0 for none.
	Deadline, Stall, BackgroundWait time.Duration

	// Asked says whether the launch is asked to end. It is called at the start with nil, and then with each of Signals.
	Signals <-chan os.Signal
	Asked   func(os.Signal) (why reason.Cut, terminated os.Signal)
	Exited  func() bool // the command is proven to have exited
	Waits   func() bool // its agent waits for a person, so silence is no stall
	Note    func(adapter.Progress)
	// Unguarded is asked once, when a hook must have fired. It reports that none has, and that the launch cannot do without.
	Unguarded func() bool
}

// watcher follows one launch. Every wake-up has a cause: output, a signal, an exit or a deadline.
type watcher struct {
	Launch
	Result

	timeout, stall, linger, tidy *time.Timer
	lingerEnd                    time.Time  // zero while the CLI has work open
	ending                       chan error // nil until the tree is being ended
	hooksChecked                 bool
}

func stoppedTimer() *time.Timer {
	t := time.NewTimer(time.Hour)
	t.Stop()
	return t
}

// Watch returns when the command has exited and its tree is gone.
func (l Launch) Watch(ctx context.Context, output *log.Follower) Result {
	w := &watcher{
		Launch: l, Result: Result{Output: output},
		timeout: stoppedTimer(), stall: stoppedTimer(), linger: stoppedTimer(), tidy: stoppedTimer(),
	}
	changes, stopWatching := log.Watch(l.LogPath)
	defer stopWatching()
	if l.Deadline != 0 {
		w.timeout.Reset(l.Deadline - proc.Awake())
	}
	w.heard()
	w.follow()
	w.obey(ctx, nil)
	w.checkHooks(ctx)

	exits := make(chan backend.Exit, 1)
	go func() {
		exit, _ := l.Command.Wait(ctx) // after an error the exit is unseen, and End proves the rest
		exits <- exit
	}()
	for {
		select {
		case <-changes:
			w.follow()
			w.checkHooks(ctx)
		case sig := <-l.Signals:
			w.obey(ctx, sig)
		case <-w.timeout.C:
			w.follow()
			if w.lingerEnd.IsZero() || w.Output.Progress().Waiting {
				w.end(ctx, reason.CutByTimeout)
			} else { // its result came in time
				w.end(ctx, reason.CutLingering)
			}
		case <-w.stall.C:
			if w.follow() || w.excused() {
				w.heard()
			} else {
				w.end(ctx, reason.CutByStall)
			}
		case <-w.linger.C:
			w.follow()
			if !w.lingerEnd.IsZero() && !time.Now().Before(w.lingerEnd) {
				w.end(ctx, reason.CutLingering)
			}
		case <-w.tidy.C:
			debug.FreeOSMemory()
		case w.Exit = <-exits:
			exits = nil
			w.end(ctx, "")
		case w.Unreleased = <-w.ending:
			return w.collectExit(ctx, exits)
		}
	}
}

// end begins to end the tree, once. The log is followed meanwhile.
func (w *watcher) end(ctx context.Context, why reason.Cut) {
	if w.ending != nil {
		return
	}
	// A shim that was held up finds a deadline and the exit both there. The exit is what it knows of the work.
	if (why == reason.CutByTimeout || why == reason.CutByStall || why == reason.CutLingering) && w.Exited() {
		return
	}
	w.Cut, w.ending = why, make(chan error, 1)
	go func() { w.ending <- w.Command.End(ctx) }()
}

func (w *watcher) obey(ctx context.Context, sig os.Signal) {
	if why, terminated := w.Asked(sig); why != "" {
		w.Terminated = cmp.Or(terminated, w.Terminated)
		w.end(ctx, why)
	}
}

func (w *watcher) checkHooks(ctx context.Context) {
	if stream, ok := w.Output.Stream.(adapter.HookedStream); ok && !w.hooksChecked && stream.HookDue() {
		w.hooksChecked = true
		if w.Unguarded() {
			w.end(ctx, reason.CutUnguarded)
		}
	}
}

// collectExit collects the exit of a command that was cut off. exits is nil if that has been done.
func (w *watcher) collectExit(ctx context.Context, exits <-chan backend.Exit) Result {
	if w.Cut == "" || w.Unreleased != nil {
		return w.Result
	}
	if exits != nil {
		w.Exit = <-exits
	}
	w.Unreleased = w.Command.End(ctx)
	return w.Result
}

// heard begins a new silence.
func (w *watcher) heard() {
	const quietAfter = 2 * time.Second
	w.tidy.Reset(quietAfter)
	if w.Stall > 0 {
		w.stall.Reset(w.Stall)
	}
}

// follow reads new output, and reports whether there was any.
func (w *watcher) follow() bool {
	before := w.Output.Progress()
	if !w.Output.CatchUp() {
		return false
	}
	w.heard()
	now := w.Output.Progress()
	news := now.ConversationID != before.ConversationID || !reflect.DeepEqual(now.CostUSD, before.CostUSD)
	switch {
	case !now.Finished || now.Busy:
		w.lingerEnd = time.Time{}
	case news || w.lingerEnd.IsZero() || now.Waiting != before.Waiting: // other output, as of a child, does not put the end off
		grace := lingerGrace
		if now.Waiting {
			grace = max(grace, w.BackgroundWait)
		}
		w.lingerEnd = time.Now().Add(grace)
		w.linger.Reset(grace)
	}
	if news {
		w.Note(now)
	}
	return true
}

// excused reports that silence is no stall: the agent is in a tool call, or waits for a person.
func (w *watcher) excused() bool {
	p := w.Output.Progress()
	return p.Busy || p.Finished || w.Waits()
}
