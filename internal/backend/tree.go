package backend

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"oarlock/internal/proc"
)

// Grace is the time between TERM and KILL.
const Grace = 5 * time.Second

// killPatience is how long a process may take to die of KILL, as one does that waits for a disk.
const killPatience = 20 * time.Second

// tree is a launch's processes.
type tree struct {
	on     proc.Machine
	launch string
	root   proc.ID // the command
	shim   proc.ID // if that is this process, and has been since the command began
	adopts bool    // the shim adopts the command's orphans
	seen   *trail  // otherwise it keeps this
}

// members picks the tree out of all processes: the command, whatever carries its mark or is known from before, the
// shim's adopted orphans, and the descendants and sessions of all those. Another mark ends a branch.
// Zombies are among them, since one may lead a session.
func (t tree) members(all []proc.Info, known kin, markOf func(proc.Info) string) []proc.Info {
	taken := map[int]bool{}
	for _, p := range all {
		taken[p.ID.PID] = true
	}
	// A session's id is not given out as a pid while it has members, so it is ours if its leader is.
	// Once that pid is free, only a shim that has watched all along knows that no other process has had it.
	leaderWasOurs := func(session int) bool {
		return !taken[session] && (known.leaders[session] || session == t.root.PID && !t.shim.IsZero())
	}
	below := map[int][]proc.Info{}
	var queue []proc.Info
	for _, p := range all {
		if p.ID.Start < t.root.Start || p.ID == t.shim {
			continue
		}
		mark := markOf(p)
		switch {
		case p.ID == t.root, mark == t.launch:
			queue = append(queue, p)
		case mark != "":
		case known.processes[p.ID], t.adopts && p.Parent == t.shim.PID && !p.Zombie, leaderWasOurs(p.Session):
			queue = append(queue, p)
		default:
			below[p.Parent] = append(below[p.Parent], p)
			below[p.Session] = append(below[p.Session], p)
		}
	}
	var found []proc.Info
	for visited := map[int]bool{}; len(queue) > 0; queue = queue[1:] {
		if p := queue[0]; !visited[p.ID.PID] {
			visited[p.ID.PID], found, queue = true, append(found, p), append(queue, below[p.ID.PID]...)
		}
	}
	return found
}

// markOf is the launch that a process belongs to, or "". podman starts a container's monitor without its
// environment, so that of another job's container is known by the container's name.
func (t tree) markOf(p proc.Info) string {
	if p.Name == "conmon" {
		args := t.on.Args(p.ID.PID)
		if i := slices.Index(args, "-n") + 1; i > 0 && i < len(args) && strings.HasPrefix(args[i], containerPrefix) {
			return args[i]
		}
	}
	return t.on.Getenv(p.ID.PID, LaunchVariable)
}

func (t tree) Exited(ctx context.Context) error { return t.on.Wait(ctx, t.root) }

// End looks again after each wait, since a process can fork as it is being ended.
func (t tree) End(ctx context.Context) error {
	if t.root.IsZero() || t.root.Rebooted() {
		return nil
	}
	if t.on.State(t.root) == proc.Unknown {
		return fmt.Errorf("pid %d: %w", t.root.PID, proc.ErrUnproven)
	}
	known := map[proc.ID]bool{}
	if t.signalUntilGone(ctx, known, syscall.SIGTERM, Grace) == nil {
		return nil
	}
	return t.signalUntilGone(ctx, known, syscall.SIGKILL, killPatience)
}

func (t tree) signalUntilGone(ctx context.Context, known map[proc.ID]bool, sig syscall.Signal, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		all, err := t.on.List()
		if err != nil {
			return err
		}
		seen := t.seen.latest()
		maps.Copy(known, seen.processes)
		var members []proc.ID
		for _, p := range t.members(all, kin{known, seen.leaders}, t.markOf) {
			if !p.Zombie && p.ID.PID != os.Getpid() {
				members = append(members, p.ID)
			}
		}
		if len(members) == 0 {
			return nil
		}
		var refused error
		for _, id := range members {
			known[id] = true
			// A stopped process handles TERM only once it continues.
			refused = errors.Join(refused, t.on.Signal(id, sig), t.on.Signal(id, syscall.SIGCONT))
		}
		for _, id := range members {
			if err := errors.Join(t.on.Wait(ctx, id), ctx.Err()); err != nil {
				return errors.Join(fmt.Errorf("pid %d of the job is still alive: %w", id.PID, err), refused)
			}
		}
	}
}
