package job

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"oarlock/internal/adapter"
	"oarlock/internal/backend"
	"oarlock/internal/text"
)

// facts are all that is known of a launch's end.
type facts struct {
	spec       Spec
	exit       backend.Exit
	cut        cut
	terminated string
	rebooted   bool
	outcome    *adapter.Outcome // nil unless it was a headless agent
	finished   bool             // that agent's stream came to its closing event
	lastLines  []string
	fullDisk   string // a folder of the job's that has no room left
}

// judge says how a launch ended. What the command printed can give a reason, never a status.
func judge(f facts) (Status, Ending) {
	status := statusOf(f)
	var e Ending
	if status != Succeeded {
		e = explain(f, status)
		e.OOMKilled = f.exit.OOMKilled != "" && f.cut == ""
		e.Interrupted = status == Lost || f.cut != cutByStop && (f.rebooted || f.terminated != "")
	}
	e.ExitCode, e.Evidence = f.exit.Code, text.Line(e.Evidence, 1000)
	return status, e
}

func statusOf(f facts) Status {
	switch {
	case f.cut == cutByStop || f.cut == cutBySignal:
		return Stopped
	case f.cut == cutByTimeout || f.cut == cutByStall:
		return Failed
	case f.exit.Code == nil:
		return Lost
	case f.outcome != nil && f.outcome.Success && len(f.outcome.Unfinished) == 0, f.outcome == nil && *f.exit.Code == 0:
		return Succeeded
	}
	return Failed
}

func explain(f facts, status Status) Ending {
	switch {
	case f.cut == cutByTimeout:
		return Ending{Reason: TimedOut, Evidence: fmt.Sprintf("it was still running after %s", text.Duration(f.spec.Timeout))}
	case f.cut == cutByStall:
		return Ending{Reason: Stalled, Evidence: fmt.Sprintf("it printed nothing for %s", text.Duration(f.spec.Stall))}
	case status == Stopped:
		e := signalled(f)
		e.Evidence = cmp.Or(f.terminated, "it was stopped")
		return e
	case f.rebooted:
		return Ending{Reason: Rebooted, Evidence: "the machine has restarted since it began"}
	case f.exit.OOMKilled != "" && f.cut == "":
		return Ending{Reason: OutOfMemory, Detail: "oom-killed", Evidence: f.exit.OOMKilled}
	case status == Failed && f.outcome != nil && f.outcome.Success:
		return Ending{Reason: Unfinished, Evidence: "its agent ended without the result of: " + text.Some(f.outcome.Unfinished, 3)}
	}
	said := cliFailure(f.outcome)
	for _, e := range []Ending{said, lastWords(f.lastLines), outOfDisk(f), signalled(f)} {
		if e.Reason != "" {
			e.Class = said.Class
			return e
		}
	}
	switch {
	case status == Lost:
		said.Evidence = cmp.Or(f.exit.Unseen, "its shim died, so nobody saw its exit")
	case f.finished && said.Evidence == "" && f.cut == "" && *f.exit.Code != 0:
		said.Evidence = "the coding CLI gave its result, and then exited with an error"
	case f.outcome != nil && said.Evidence == "":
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

// epitaph is what a runtime prints as it dies, at most so many lines from the end: a stack trace may follow it.
type epitaph struct {
	reason  Reason
	detail  string
	within  int
	pattern string
}

func epitaphs() []epitaph {
	return []epitaph{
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

func lastWords(lines []string) Ending {
	for _, e := range epitaphs() {
		pattern := regexp.MustCompile(e.pattern)
		for _, line := range slices.Backward(lines[max(0, len(lines)-e.within):]) {
			if pattern.MatchString(line) {
				return Ending{Reason: e.reason, Detail: e.detail, Evidence: line}
			}
		}
	}
	return Ending{}
}

func outOfDisk(f facts) Ending {
	if f.fullDisk == "" {
		return Ending{}
	}
	return Ending{Reason: DiskFull, Evidence: "no space is left for " + f.fullDisk, Fix: "make room, perhaps with: oarlock gc"}
}

// signalled believes an exit code of 128+N only beside a shell's word for that signal, since any program may exit with it.
func signalled(f facts) Ending {
	if f.exit.Code == nil || f.cut == cutLingering {
		return Ending{}
	}
	sig := cmp.Or(f.exit.Signal, syscall.Signal(*f.exit.Code-128))
	name := unix.SignalName(sig)
	if f.exit.Signal != 0 {
		name = cmp.Or(name, fmt.Sprint(int(sig)))
		return Ending{Reason: Signalled, Detail: name, Evidence: cmp.Or(f.terminated, "it died of "+name)}
	}
	if n := len(f.lastLines); n > 0 && name != "" && strings.Contains(strings.ToLower(f.lastLines[n-1]), sig.String()) {
		return Ending{Reason: Signalled, Detail: name, Evidence: f.lastLines[n-1]}
	}
	return Ending{}
}

func terminatedBy(sig os.Signal) string {
	number, _ := sig.(syscall.Signal)
	return "its shim was sent " + unix.SignalName(number) + ", as happens at a shutdown"
}
