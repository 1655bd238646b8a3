package backend

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"oarlock/internal/proc"
)

// On macOS an orphan goes to launchd, and the mark of the system's own programs cannot be read. So nothing would tie
// `sleep 600 &` to its job once the shell that an agent ran it in has exited. There the shim looks at the tree whenever
// a member forks or exits, and keeps a trail. It need only see each session's leader, however briefly the rest live.

// kin is what is known of a tree from before.
type kin struct {
	processes map[proc.ID]bool
	leaders   map[int]bool // the pids under which a session can only be the tree's
}

// trail is a tree as it was last seen. A nil one has nothing.
type trail struct {
	last   atomic.Pointer[kin]
	cancel context.CancelFunc
}

func (s *trail) latest() kin {
	if s == nil {
		return kin{}
	}
	return *s.last.Load()
}

func (s *trail) stop() {
	if s != nil {
		s.cancel()
	}
}

// follow keeps a trail until that is stopped, unless the shim adopts orphans.
func (t tree) follow() *trail {
	if t.adopts {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	t.seen = &trail{cancel: cancel}
	t.seen.last.Store(&kin{processes: map[proc.ID]bool{t.root: true}})
	go func() {
		for ctx.Err() == nil {
			if err := t.awaitChange(ctx); errors.Is(err, errors.ErrUnsupported) {
				return
			} else if err != nil {
				pause(ctx, unwatchedFor)
			}
		}
	}()
	return t.seen
}

// unwatchedFor is how soon the shim looks again when it cannot watch every member. A leader's pid must leave
// the trail before the system can give it out again.
const unwatchedFor = 50 * time.Millisecond

// awaitChange brings the trail up to date, and returns when it may no longer be.
func (t tree) awaitChange(ctx context.Context) error {
	before := t.seen.latest()
	var pids []int
	for id := range before.processes {
		pids = append(pids, id.PID)
	}
	// Before the look, so that no fork falls between the two.
	watch, partial, watchErr := t.on.WatchForks(pids)
	if watchErr == nil {
		defer watch.Close()
	} else if errors.Is(watchErr, errors.ErrUnsupported) {
		return watchErr
	}
	began := time.Now()
	now, err := t.look(before)
	if err != nil {
		return err
	}
	t.seen.last.Store(&now)
	pause(ctx, min(3*time.Since(began), unwatchedFor)) // a build forks without end, and must not keep the shim busy
	if watchErr != nil || !maps.Equal(now.processes, before.processes) {
		return watchErr
	}
	if partial {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, unwatchedFor)
		defer cancel()
	}
	if err := watch.Wait(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

func (t tree) look(before kin) (kin, error) {
	all, err := t.on.List()
	// A mark is costly to read, so only those of relatives are.
	related := map[proc.ID]bool{}
	for _, p := range t.members(all, before, func(proc.Info) string { return "" }) {
		related[p.ID] = true
	}
	members := t.members(all, before, func(p proc.Info) string {
		if related[p.ID] {
			return t.markOf(p)
		}
		return ""
	})
	now := kin{processes: map[proc.ID]bool{}, leaders: map[int]bool{}}
	for _, p := range members {
		if p.Zombie {
			continue
		}
		now.processes[p.ID], now.leaders[p.ID.PID] = true, true
		if before.leaders[p.Session] || slices.ContainsFunc(members, func(leader proc.Info) bool { return leader.ID.PID == p.Session }) {
			now.leaders[p.Session] = true
		}
	}
	return now, err
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
