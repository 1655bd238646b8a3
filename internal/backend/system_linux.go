package backend

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"oarlock/internal/proc"
)

// widen makes room for what Node.js prints just before process.exit, which drops all that a pipe does not take at once.
// Linux counts that room toward 64 MiB for all of a user's pipes, so it must leave enough beside a hundred jobs.
func widen(pipe *os.File) { _, _ = unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, 512<<10) }

// memoryWatch asks the kernel whether a KILL was its own.
type memoryWatch struct {
	since   time.Duration
	counter string // the cgroup's file that counts such kills
	kills   int
}

func watchMemory() memoryWatch {
	w := memoryWatch{since: proc.Awake()}
	groups, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		line = strings.TrimSpace(line)
		if _, group, ok := strings.Cut(line, ":memory:"); ok {
			w.counter = filepath.Join("/sys/fs/cgroup/memory", group, "memory.oom_control")
			break
		}
		if group, ok := strings.CutPrefix(line, "0::"); ok {
			w.counter = filepath.Join("/sys/fs/cgroup", group, "memory.events.local")
		}
	}
	w.kills = w.count()
	return w
}

func (w memoryWatch) count() int {
	content, _ := os.ReadFile(w.counter)
	for line := range strings.Lines(string(content)) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(line), "oom_kill "); ok {
			n, _ := strconv.Atoi(value)
			return n
		}
	}
	return 0
}

// verdict is the kernel's word on a command that died of KILL, or "".
func (w memoryWatch) verdict(pid int) string {
	if line := kernelLogLine(fmt.Sprintf("Killed process %d (", pid), w.since); line != "" {
		return "kernel: " + line
	}
	if w.count() > w.kills {
		return "the kernel killed a process in the job's cgroup for lack of memory (oom_kill in " + w.counter + ")"
	}
	return ""
}

// kernelLogLine finds a message with that text. Most systems show the log only to root.
func kernelLogLine(text string, since time.Duration) string {
	const clockDrift = time.Minute // the log has a clock of its own
	fd, err := unix.Open("/dev/kmsg", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	record := make([]byte, 8192)
	for {
		n, err := unix.Read(fd, record)
		if err != nil || n == 0 {
			return ""
		}
		header, message, _ := strings.Cut(string(record[:n]), ";")
		var level, sequence, micros int64
		if !strings.Contains(message, text) {
			continue
		}
		if _, err := fmt.Sscanf(header, "%d,%d,%d", &level, &sequence, &micros); err == nil && micros >= (since-clockDrift).Microseconds() {
			message, _, _ = strings.Cut(message, "\n")
			return message
		}
	}
}

// inhibitor keeps the machine awake for as long as the command that follows it runs.
func inhibitor(job string) []string {
	return []string{"systemd-inhibit", "--what=idle:sleep", "--who=oarlock", "--why=The job " + job + " is running"}
}
