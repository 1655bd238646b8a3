package proc

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func bootID() string {
	id, _ := readFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id))
}

func pidNamespace() string {
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return namespace
}

func readProc(pid int, file string) ([]byte, error) {
	return readFile("/proc/" + strconv.Itoa(pid) + "/" + file)
}

// readFile is os.ReadFile without the poller, which more than doubles the system calls. A prompt's hook reads dozens of these files.
func readFile(path string) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	for data := []byte(nil); ; {
		data = slices.Grow(data, 512)
		n, err := unix.Read(fd, data[len(data):cap(data)])
		if n <= 0 {
			return data, err
		}
		data = data[:len(data)+n]
	}
}

func (native) Inspect(pid int) (Info, error) {
	stat, err := readProc(pid, "stat")
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return Info{}, ErrGone
	}
	if err != nil {
		return Info{}, err
	}
	// The name is in parentheses and may hold anything. The indexes count from after it; see proc_pid_stat(5).
	const state, parent, group, session, threads, start = 0, 1, 2, 3, 17, 19
	open, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	fields := strings.Fields(string(stat[end+1:]))
	if open < 0 || end < open || len(fields) <= start {
		return Info{}, fmt.Errorf("cannot read the state of pid %d: %q", pid, stat)
	}
	number := func(i int) int64 {
		n, _ := strconv.ParseInt(fields[i], 10, 64)
		return n
	}
	return Info{
		ID:      newID(pid, number(start)),
		Name:    string(stat[open+1 : end]),
		Parent:  int(number(parent)),
		Group:   int(number(group)),
		Session: int(number(session)),
		// The first thread shows as a zombie while others may still run and hold locks.
		Zombie: fields[state] == "X" || fields[state] == "Z" && number(threads) <= 1,
	}, nil
}

func (native) List() ([]Info, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var all []Info
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if info, err := Inspect(pid); err == nil {
			all = append(all, info)
		}
	}
	return all, nil
}

func (native) Args(pid int) []string {
	data, _ := readProc(pid, "cmdline")
	return splitNUL(data)
}

func (native) Environ(pid int) []string {
	data, _ := readProc(pid, "environ")
	return splitNUL(data)
}

func (native) Dir(pid int) string {
	dir, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/cwd")
	return dir
}

func (native) WatchExit(pid int) (Watch, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return nil, ErrGone
	}
	return descriptor(fd), err
}

func (native) WatchForks([]int) (Watch, bool, error) { return nil, false, errors.ErrUnsupported }

func (native) AdoptOrphans() bool { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil }
