package proc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

func pidNamespace() string { return "" }

func (native) Inspect(pid int) (Info, error) {
	found, err := unix.SysctlKinfoProcSlice("kern.proc.pid", pid)
	if err != nil {
		return Info{}, err
	}
	if len(found) == 0 {
		return Info{}, ErrGone
	}
	return describe(&found[0]), nil
}

func (native) List() ([]Info, error) {
	found, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	if err != nil {
		return nil, err
	}
	all := make([]Info, len(found))
	for i := range found {
		all[i] = describe(&found[i])
	}
	return all, nil
}

func describe(k *unix.KinfoProc) Info {
	const zombie = 5 // SZOMB in sys/proc.h
	pid := int(k.Proc.P_pid)
	session, _ := unix.Getsid(pid)
	return Info{
		ID:      newID(pid, k.Proc.P_starttime.Nano()),
		Name:    unix.ByteSliceToString(k.Proc.P_comm[:]),
		Parent:  int(k.Eproc.Ppid),
		Group:   int(k.Eproc.Pgid),
		Session: session,
		Zombie:  k.Proc.P_stat == zombie,
	}
}

func (native) Args(pid int) []string {
	args, _ := argsAndEnviron(pid)
	return args
}

func (native) Environ(pid int) []string {
	_, env := argsAndEnviron(pid)
	return env
}

// argsAndEnviron reads kern.procargs2: a count, the program's path, padding, the arguments, the environment.
func argsAndEnviron(pid int) (args, env []string) {
	data, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil || len(data) < 4 {
		return nil, nil
	}
	_, rest, _ := bytes.Cut(data[4:], []byte{0})
	words := splitNUL(bytes.TrimLeft(rest, "\x00"))
	count := min(int(binary.NativeEndian.Uint32(data)), len(words))
	return words[:count], words[count:]
}

// Dir makes the call behind libproc's proc_pidinfo, which only cgo could link.
func (native) Dir(pid int) string {
	const callPidInfo, vnodePathInfo = 2, 9 // in sys/proc_info.h, as is the layout
	// The current directory, and the root.
	var dirs [2]struct {
		_    [152]byte // struct vnode_info
		path [1024]byte
	}
	_, _, errno := syscall.Syscall6(syscall.SYS_PROC_INFO, callPidInfo, uintptr(pid), vnodePathInfo, 0, uintptr(unsafe.Pointer(&dirs)), unsafe.Sizeof(dirs))
	if errno != 0 {
		return ""
	}
	return unix.ByteSliceToString(dirs[0].path[:])
}

func (native) WatchExit(pid int) (Watch, error) {
	w, gone, err := watchEvents([]int{pid}, unix.NOTE_EXIT)
	if gone {
		w.Close()
		return nil, ErrGone
	}
	return w, err
}

func (native) WatchForks(pids []int) (Watch, bool, error) {
	return watchEvents(pids, unix.NOTE_FORK|unix.NOTE_EXIT)
}

func watchEvents(pids []int, events uint32) (w Watch, partial bool, err error) {
	fd, err := unix.Kqueue()
	if err != nil {
		return nil, false, err
	}
	for _, pid := range pids {
		_, err := unix.Kevent(fd, []unix.Kevent_t{{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: events}}, nil, nil)
		if errors.Is(err, unix.ESRCH) {
			partial = true
		} else if err != nil {
			_ = unix.Close(fd)
			return nil, false, err
		}
	}
	return descriptor(fd), partial, nil
}

func (native) AdoptOrphans() bool { return false }
