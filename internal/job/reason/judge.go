package reason

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"oarlock/internal/adapter"
	"oarlock/internal/backend"
	"oarlock/internal/text"
)

// Cut is why oarlock ended a command that had not exited; "" if it did not.
type Cut string

const (
	CutByStop    Cut = "stop"
	CutBySignal  Cut = "signal" // the shim itself was told to end
	CutByTimeout Cut = "timeout"
	CutByStall   Cut = "stall"
	CutLingering Cut = "lingering" // a CLI had given its result
	CutUnguarded Cut = "unguarded" // no hook had fired in a CLI that shares a checkout
)

// Facts are all that is known of a launch's end. What the command printed can give a reason, never a status.
type Facts struct {
	Exit           backend.Exit
	Cut            Cut
	Timeout, Stall time.Duration
	Terminated     os.Signal // what told the shim to end, if anything did
	Rebooted       bool
	Outcome        *adapter.Outcome // nil unless it was a headless agent
	Finished       bool             // that agent's stream came to its closing event
	LastLines      []string
	FullDisk       string // a folder of the job's that has no room left
	Spoiled        string // why what it left cannot be used, however it exited
}

// Stopped reports that someone asked for the end.
func (f Facts) Stopped() bool { return f.Cut == CutByStop || f.Cut == CutBySignal }

// Lost reports that the work ended by itself, and nobody saw its exit.
func (f Facts) Lost() bool { return f.ownEnd() && f.Exit.Code == nil }

// Succeeded takes an agent's result, or a command's exit code.
func (f Facts) Succeeded() bool {
	if !f.ownEnd() || f.Lost() || f.Spoiled != "" {
		return false
	}
	if f.Outcome != nil {
		return f.Outcome.Success && len(f.Outcome.Unfinished) == 0
	}
	return *f.Exit.Code == 0
}

func (f Facts) ownEnd() bool { return f.Cut == "" || f.Cut == CutLingering }

// Judge says why a launch ended.
func Judge(f Facts) (e Ending) {
	if !f.Succeeded() {
		e = explain(f)
		e.OOMKilled = f.Exit.OOMKilled != "" && f.Cut == ""
		e.Interrupted = f.Lost() || f.Cut != CutByStop && (f.Rebooted || f.Terminated != nil)
	}
	e.ExitCode, e.Evidence = f.Exit.Code, text.Line(e.Evidence, 1000)
	return e
}

func explain(f Facts) Ending {
	switch {
	case f.Cut == CutByTimeout:
		return Ending{Reason: TimedOut, Evidence: fmt.Sprintf("it was still running after %s", text.Duration(f.Timeout))}
	case f.Cut == CutByStall:
		return Ending{Reason: Stalled, Evidence: fmt.Sprintf("it printed nothing for %s", text.Duration(f.Stall))}
	case f.Cut == CutUnguarded:
		return Ending{
			Evidence: "no hook of oarlock's fired in its coding CLI, so it was ended to keep it from other agents' files",
			Fix:      "look for the cause with: oarlock doctor; or start it with --worktree",
		}
	case f.Stopped():
		e := signalled(f)
		e.Evidence = cmp.Or(TerminatedBy(f.Terminated), "it was stopped")
		return e
	case f.Rebooted:
		return Ending{Reason: Rebooted, Evidence: "the machine has restarted since it began"}
	case f.Exit.OOMKilled != "" && f.Cut == "":
		return Ending{Reason: OutOfMemory, Detail: "oom-killed", Evidence: f.Exit.OOMKilled}
	case f.Spoiled != "":
		return Ending{Evidence: f.Spoiled}
	case !f.Lost() && f.Outcome != nil && f.Outcome.Success:
		return Ending{Reason: Unfinished, Evidence: "its agent ended without the result of: " + text.Some(f.Outcome.Unfinished, 3)}
	}
	said := cliFailure(f.Outcome)
	for _, e := range []Ending{said, fromLastLines(f.LastLines), outOfDisk(f), signalled(f)} {
		if e.Reason != "" {
			e.Class = said.Class
			return e
		}
	}
	switch {
	case f.Lost():
		said.Evidence = cmp.Or(f.Exit.Unseen, "its shim died, so nobody saw its exit")
	case f.Finished && said.Evidence == "" && f.Cut == "" && *f.Exit.Code != 0:
		said.Evidence = "the coding CLI gave its result, and then exited with an error"
	case f.Outcome != nil && said.Evidence == "":
		said.Evidence = "the coding CLI ended without a result"
	}
	return said
}

func cliFailure(outcome *adapter.Outcome) Ending {
	if outcome == nil || outcome.Failure == nil {
		return Ending{}
	}
	failure := outcome.Failure
	reasons := map[adapter.FailureClass]Reason{
		adapter.UsageLimit: UsageLimit, adapter.RateLimit: Overloaded, adapter.Overload: Overloaded,
		adapter.Auth: Auth, adapter.Credit: Auth, adapter.ContextFull: ContextFull, adapter.OverBudget: OverBudget,
	}
	return Ending{Reason: reasons[failure.Class], Class: failure.Class, Evidence: failure.Message, Fix: failure.Fix, TryOnce: failure.TryOnce}
}

// fatalMessage is what a runtime prints as it dies, at most so many lines from the end: a stack trace may follow it.
type fatalMessage struct {
	reason  Reason
	detail  string
	within  int
	pattern string
}

func fatalMessages() []fatalMessage {
	return []fatalMessage{
		{OutOfMemory, "v8-heap-limit", 60, `^FATAL ERROR: .*(heap out of memory|Allocation failed)|^# Fatal .*(out of memory|OOM)`},
		{OutOfMemory, "go-runtime", 2000, `^fatal error: (runtime: )?(out of memory|cannot allocate memory)`},
		{OutOfMemory, "python", 4, `^([\w.]+\.)?_?(Array)?MemoryError(:|$)`},
		{OutOfMemory, "jvm", 200, `^(Exception in thread ".*" |Exception: |Caused by: |Terminating due to |\[ERROR\] )?java\.lang\.OutOfMemoryError`},
		{OutOfMemory, "jvm", 30, `^# There is insufficient memory for the Java Runtime`},
		{OutOfMemory, "rust", 60, `^memory allocation of \d+ bytes failed`},
		{OutOfMemory, "c++", 5, `^terminate called after throwing an instance of 'std::bad_alloc'`},
		{DiskFull, "", 20, `(?i)no space left on device|disk quota exceeded`},
	}
}

func fromLastLines(lines []string) Ending {
	for _, e := range fatalMessages() {
		pattern := regexp.MustCompile(e.pattern)
		for _, line := range slices.Backward(lines[max(0, len(lines)-e.within):]) {
			if pattern.MatchString(line) {
				return Ending{Reason: e.reason, Detail: e.detail, Evidence: line}
			}
		}
	}
	return Ending{}
}

func outOfDisk(f Facts) Ending {
	if f.FullDisk == "" {
		return Ending{}
	}
	return Ending{Reason: DiskFull, Evidence: "no space is left for " + f.FullDisk, Fix: "make room, perhaps with: oarlock gc"}
}

// signalled believes an exit code of 128+N only beside a shell's word for that signal, since any program may exit with it.
func signalled(f Facts) Ending {
	if f.Exit.Code == nil || f.Cut == CutLingering {
		return Ending{}
	}
	sig := cmp.Or(f.Exit.Signal, syscall.Signal(*f.Exit.Code-128))
	name := unix.SignalName(sig)
	if f.Exit.Signal != 0 {
		name = cmp.Or(name, fmt.Sprint(int(sig)))
		return Ending{Reason: Signalled, Detail: name, Evidence: cmp.Or(TerminatedBy(f.Terminated), "it died of "+name)}
	}
	if n := len(f.LastLines); n > 0 && name != "" && strings.Contains(strings.ToLower(f.LastLines[n-1]), sig.String()) {
		return Ending{Reason: Signalled, Detail: name, Evidence: f.LastLines[n-1]}
	}
	return Ending{}
}

// TerminatedBy is the evidence for a shim that was sent a signal, or "" for nil.
func TerminatedBy(sig os.Signal) string {
	number, ok := sig.(syscall.Signal)
	if !ok {
		return ""
	}
	return "its shim was sent " + unix.SignalName(number) + ", as happens at a shutdown"
}

// FullDisk is the first of these paths whose disk has no room left, or "".
func FullDisk(paths ...string) string {
	for _, path := range paths {
		var disk unix.Statfs_t
		if unix.Statfs(path, &disk) == nil && disk.Blocks > 0 && disk.Bavail == 0 && disk.Flags&readOnlyDisk == 0 && disk.Bfree < disk.Blocks/10 {
			return path
		}
	}
	return ""
}

// readOnlyDisk is ST_RDONLY on Linux and MNT_RDONLY on macOS.
const readOnlyDisk = 1
