// Package xnutest is a proc.System in memory that behaves as the kernel of macOS does, by its source:
//
//   - A process that has begun to exit is refused by kqueue and getsid, while sysctl still shows it alive. Its exit is
//     announced before it becomes a zombie (proc_exit in kern_exit.c, filt_procattach in kern_event.c).
//   - The environment of the system's own programs is hidden (sysctl_procargsx in kern_sysctl.c).
//   - Every orphan goes to launchd, and a watch does not pass to a child.
//
// It takes its time from the clock, so use it under testing/synctest.
package xnutest

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"oarlock/internal/proc"
)

// Launchd is the first process.
const Launchd = 1

// Program is what Spawn starts.
type Program struct {
	Path       string
	Env        []string // nil for its parent's
	Dir        string
	NewSession bool
	PID        int           // 0 for a new one
	OnTerm     time.Duration // how long it works after a TERM
	Teardown   time.Duration // how long the kernel takes over its exit
}

type process struct {
	Program
	info    proc.Info
	exiting bool
}

// Kernel is the system.
type Kernel struct {
	mu        sync.Mutex
	last      proc.ID
	processes map[int]*process
	watches   map[*watch]bool
	killed    []int
}

// New boots a system. Its processes have the boot and the namespace of self, which must be a real process.
func New(self proc.ID) *Kernel {
	self.PID, self.Start = 1<<23, 1 // above any real pid
	first := self
	first.PID = Launchd
	return &Kernel{last: self, watches: map[*watch]bool{}, processes: map[int]*process{Launchd: {info: proc.Info{ID: first, Session: Launchd}}}}
}

// Spawn has parent start a program.
func (k *Kernel) Spawn(parent int, program Program) proc.ID {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.last.PID, k.last.Start = k.last.PID+1, k.last.Start+1
	from := k.processes[parent]
	p := &process{Program: program, info: proc.Info{ID: k.last, Name: path.Base(program.Path), Parent: parent, Session: from.info.Session}}
	if p.PID != 0 {
		p.info.ID.PID = p.PID
	}
	if p.Env == nil {
		p.Env = from.Env
	}
	if p.NewSession {
		p.info.Session = p.info.ID.PID
	}
	k.processes[p.info.ID.PID] = p
	k.announce(parent, true)
	return p.info.ID
}

// Exit has a process exit, and returns once it is gone.
func (k *Kernel) Exit(pid int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	p := k.processes[pid]
	if p == nil || p.exiting {
		return
	}
	pass := func(d time.Duration) {
		k.mu.Unlock()
		time.Sleep(d)
		k.mu.Lock()
	}
	p.exiting = true
	pass(p.Teardown)
	for _, child := range k.processes {
		if child.info.Parent == pid {
			child.info.Parent = Launchd
		}
	}
	k.announce(pid, false)
	pass(time.Microsecond)
	delete(k.processes, pid)
}

// Killed lists the processes that were sent KILL.
func (k *Kernel) Killed() []int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.killed)
}

// find is proc_find, which every call but sysctl's list goes through.
func (k *Kernel) find(pid int) (Program, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if p := k.processes[pid]; p != nil && !p.exiting {
		return p.Program, true
	}
	return Program{}, false
}

func (k *Kernel) Inspect(pid int) (proc.Info, error) {
	all, _ := k.List()
	if i := slices.IndexFunc(all, func(p proc.Info) bool { return p.ID.PID == pid }); i >= 0 {
		return all[i], nil
	}
	return proc.Info{}, proc.ErrGone
}

func (k *Kernel) List() (all []proc.Info, _ error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, pid := range slices.Sorted(maps.Keys(k.processes)) {
		info := k.processes[pid].info
		if k.processes[pid].exiting {
			info.Session = -1
		}
		all = append(all, info)
	}
	return all, nil
}

func (k *Kernel) Args(pid int) []string {
	p, _ := k.find(pid)
	return strings.Fields(p.Path)
}

func (k *Kernel) Environ(pid int) []string {
	p, _ := k.find(pid)
	if strings.HasPrefix(p.Path, "/bin/") || strings.HasPrefix(p.Path, "/usr/bin/") {
		return nil
	}
	return p.Env
}

func (k *Kernel) Dir(pid int) string {
	p, _ := k.find(pid)
	return p.Dir
}

func (k *Kernel) Kill(pid int, sig syscall.Signal, meant func() bool) error {
	p, found := k.find(pid)
	switch {
	case !meant() || !found:
	case sig == syscall.SIGTERM:
		time.AfterFunc(p.OnTerm, func() { k.Exit(pid) })
	case sig == syscall.SIGKILL:
		k.mu.Lock()
		defer k.mu.Unlock()
		k.killed = append(k.killed, pid)
		go k.Exit(pid)
	}
	return nil
}

func (k *Kernel) AdoptOrphans() bool { return false }

type watch struct {
	kernel *Kernel
	pids   []int
	forks  bool
	fired  chan struct{}
}

func (k *Kernel) WatchExit(pid int) (proc.Watch, error) {
	w := k.watch([]int{pid}, false)
	if len(w.pids) == 0 {
		w.Close()
		return nil, proc.ErrGone
	}
	return w, nil
}

func (k *Kernel) WatchForks(pids []int) (proc.Watch, bool, error) {
	w := k.watch(pids, true)
	return w, len(w.pids) < len(pids), nil
}

func (k *Kernel) watch(pids []int, forks bool) *watch {
	k.mu.Lock()
	defer k.mu.Unlock()
	w := &watch{kernel: k, forks: forks, fired: make(chan struct{})}
	w.pids = slices.DeleteFunc(slices.Clone(pids), func(pid int) bool { return k.processes[pid] == nil || k.processes[pid].exiting })
	k.watches[w] = true
	return w
}

func (k *Kernel) announce(pid int, fork bool) {
	for w := range k.watches {
		if slices.Contains(w.pids, pid) && (w.forks || !fork) {
			close(w.fired)
			delete(k.watches, w)
		}
	}
}

func (w *watch) Wait(ctx context.Context) error {
	select {
	case <-w.fired:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (w *watch) Close() {
	w.kernel.mu.Lock()
	defer w.kernel.mu.Unlock()
	delete(w.kernel.watches, w)
}
