package backend

import (
	"context"
	"errors"
	"fmt"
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
	launch string
	root   proc.ID // the command
	parent proc.ID // the shim, if it adopts the command's orphans
}

// members picks the tree out of all processes: the command, its session, whatever carries its mark or is
// known from before, the shim's adopted orphans, and all their descendants. Another mark ends a branch.
func (t tree) members(all []proc.Info, known map[proc.ID]bool, markOf func(proc.Info) string) []proc.ID {
	// A session's id is not given out as a pid while it has members, so it is ours unless another process has that pid.
	// Once that pid is free, only a shim that has watched all along knows that no other process has had it.
	ownSession := !t.parent.IsZero()
	if i := slices.IndexFunc(all, func(p proc.Info) bool { return p.ID.PID == t.root.PID }); i >= 0 {
		ownSession = all[i].ID == t.root
	}
	children := map[int][]proc.Info{}
	var queue []proc.Info
	for _, p := range all {
		if p.Zombie || p.ID.Start < t.root.Start || p.ID == t.parent {
			continue
		}
		mark := markOf(p)
		switch {
		case p.ID == t.root, mark == t.launch:
			queue = append(queue, p)
		case mark != "":
		case known[p.ID], !t.parent.IsZero() && p.Parent == t.parent.PID, ownSession && p.Session == t.root.PID:
			queue = append(queue, p)
		default:
			children[p.Parent] = append(children[p.Parent], p)
		}
	}
	var found []proc.ID
	for ; len(queue) > 0; queue = queue[1:] {
		found = append(found, queue[0].ID)
		queue = append(queue, children[queue[0].ID.PID]...)
	}
	return found
}

// markOf is the launch that a process belongs to, or "". podman starts a container's monitor without its
// environment, so that of another job's container is known by the container's name.
func markOf(p proc.Info) string {
	if p.Name == "conmon" {
		args := proc.Args(p.ID.PID)
		if i := slices.Index(args, "-n") + 1; i > 0 && i < len(args) && strings.HasPrefix(args[i], containerPrefix) {
			return args[i]
		}
	}
	return proc.Getenv(p.ID.PID, LaunchVariable)
}

func (t tree) Exited(ctx context.Context) error { return t.root.Wait(ctx) }

// End looks again after each wait, since a process can fork as it is being ended.
func (t tree) End(ctx context.Context) error {
	if t.root.IsZero() || t.root.Rebooted() {
		return nil
	}
	if t.root.State() == proc.Unknown {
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
		all, err := proc.List()
		if err != nil {
			return err
		}
		members := t.members(all, known, markOf)
		members = slices.DeleteFunc(members, func(id proc.ID) bool { return id.PID == os.Getpid() })
		if len(members) == 0 {
			return nil
		}
		var refused error
		for _, id := range members {
			known[id] = true
			// A stopped process handles TERM only once it continues.
			refused = errors.Join(refused, id.Signal(sig), id.Signal(syscall.SIGCONT))
		}
		for _, id := range members {
			if err := errors.Join(id.Wait(ctx), ctx.Err()); err != nil {
				return errors.Join(fmt.Errorf("pid %d of the job is still alive: %w", id.PID, err), refused)
			}
		}
	}
}
