package job

import (
	"context"
	"reflect"
	"runtime/debug"
	"time"

	"oarlock/internal/agent"
	"oarlock/internal/backend"
	"oarlock/internal/job/log"
	"oarlock/internal/job/reason"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// lingerGrace is how long a CLI may continue after its closing event, unless it waits for work in the background.
const lingerGrace = 5 * time.Second

// sighting is what was seen of a launch's end.
type sighting struct {
	reason.Facts
	output     *log.Follower
	unreleased error // why its tree is not proven gone
}

// watcher follows one launch. Every wake-up has a cause: output, a signal, an exit or a deadline.
type watcher struct {
	*shim
	sighting
	command backend.Command

	timeout, stall, linger, tidy *time.Timer
	lingerEnd                    time.Time  // zero while the CLI has work open
	ending                       chan error // nil until the tree is being ended
}

func stoppedTimer() *time.Timer {
	t := time.NewTimer(time.Hour)
	t.Stop()
	return t
}

// watch returns when the command has exited and its tree is gone.
func (s *shim) watch(ctx context.Context, command backend.Command) sighting {
	w := &watcher{
		shim: s, command: command, sighting: sighting{output: s.job.follow()},
		timeout: stoppedTimer(), stall: stoppedTimer(), linger: stoppedTimer(), tidy: stoppedTimer(),
	}
	changes, stopWatching := log.Watch(s.job.LogPath)
	defer stopWatching()
	if deadline := s.job.Last().Deadline; deadline != 0 {
		w.timeout.Reset(deadline - proc.Awake())
	}
	w.heard()
	w.follow()
	w.obey(ctx)

	exits := make(chan backend.Exit, 1)
	go func() {
		exit, _ := command.Wait(ctx) // after an error the exit is unseen, and End proves the rest
		exits <- exit
	}()
	for {
		select {
		case <-changes:
			w.follow()
		case sig := <-s.signals:
			s.look(sig)
			w.obey(ctx)
		case <-w.timeout.C:
			if w.follow(); w.lingerEnd.IsZero() || w.output.Progress().Waiting {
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
			if w.follow(); !w.lingerEnd.IsZero() && !time.Now().Before(w.lingerEnd) {
				w.end(ctx, reason.CutLingering)
			}
		case <-w.tidy.C:
			debug.FreeOSMemory()
		case w.Exit = <-exits:
			exits = nil
			w.end(ctx, "")
		case w.unreleased = <-w.ending:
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
	if (why == reason.CutByTimeout || why == reason.CutByStall || why == reason.CutLingering) && w.commandExited(ctx, w.job) {
		return
	}
	w.Cut, w.ending = why, make(chan error, 1)
	go func() { w.ending <- w.command.End(ctx) }()
}

func (w *watcher) obey(ctx context.Context) {
	switch {
	case w.job.Request == stopRequest:
		w.end(ctx, reason.CutByStop)
	case w.terminated != nil:
		w.Terminated = w.terminated
		w.end(ctx, reason.CutBySignal)
	}
}

// collectExit collects the exit of a command that was cut off. exits is nil if that has been done.
func (w *watcher) collectExit(ctx context.Context, exits <-chan backend.Exit) sighting {
	if w.Cut == "" || w.unreleased != nil {
		return w.sighting
	}
	if exits != nil {
		w.Exit = <-exits
	}
	w.unreleased = w.command.End(ctx)
	return w.sighting
}

// heard begins a new silence.
func (w *watcher) heard() {
	const quietAfter = 2 * time.Second
	w.tidy.Reset(quietAfter)
	if w.job.Spec.Stall > 0 && !w.job.Last().Setup {
		w.stall.Reset(w.job.Spec.Stall)
	}
}

// follow reads new output, and reports whether there was any.
func (w *watcher) follow() bool {
	before := w.output.Progress()
	if !w.output.CatchUp() {
		return false
	}
	w.heard()
	now := w.output.Progress()
	news := now.ConversationID != before.ConversationID || !reflect.DeepEqual(now.CostUSD, before.CostUSD)
	switch {
	case !now.Finished || now.Busy:
		w.lingerEnd = time.Time{}
	case news || w.lingerEnd.IsZero() || now.Waiting != before.Waiting: // other output, as of a child, does not put the end off
		grace := lingerGrace
		if now.Waiting {
			grace = max(grace, time.Duration(w.settings.BackgroundWait))
		}
		w.lingerEnd = time.Now().Add(grace)
		w.linger.Reset(grace)
	}
	if news {
		// The launch's end records the same, should this fail.
		_ = w.update(w.job, func(tx *store.Tx, j *Job) error {
			j.noteProgress(now)
			return tx.Emit(EventProgress, j.Subject(), store.Data{"conversationId": j.ConversationID, "costUsd": j.Usage().CostUSD})
		})
	}
	return true
}

// excused reports that silence is no stall: the agent is in a tool call, or waits for a person.
func (w *watcher) excused() bool {
	if p := w.output.Progress(); p.Busy || p.Finished {
		return true
	}
	j, err := w.read(w.job.UUID)
	if err != nil {
		return true // nothing is proven
	}
	if j.Agent == nil || !j.Agent.Hooked() {
		return false
	}
	return j.Agent.Activity == agent.NeedsInput || w.output.Stream == nil && j.Agent.Activity == agent.Idle
}
