package reason

import (
	"strings"
	"syscall"
	"testing"

	"oarlock/internal/adapter"
	"oarlock/internal/backend"
	"oarlock/internal/testkit"
)

func TestReasonsFromLastLines(t *testing.T) {
	stack := strings.Repeat("\nframe", 30)
	for output, want := range map[string]string{
		"FATAL ERROR: Ineffective mark-compacts near heap limit Allocation failed - JavaScript heap out of memory" + stack: "memory-exhaustion (v8-heap-limit)",
		"runtime: out of memory: cannot allocate 4096-byte block\nfatal error: out of memory" + stack:                      "memory-exhaustion (go-runtime)",
		"fatal error: runtime: out of memory" + stack:                                                                      "memory-exhaustion (go-runtime)",
		"Traceback (most recent call last):\nMemoryError":                                                                  "memory-exhaustion (python)",
		"numpy._core._exceptions._ArrayMemoryError: Unable to allocate 7 TiB":                                              "memory-exhaustion (python)",
		`Exception in thread "main" java.lang.OutOfMemoryError: Java heap space` + stack:                                   "memory-exhaustion (jvm)",
		"memory allocation of 1099511627776 bytes failed":                                                                  "memory-exhaustion (rust)",
		"Error: ENOSPC: no space left on device, write":                                                                    "disk-full",
		"Segmentation fault (core dumped)":                                                                                 "signal (SIGSEGV)",

		"MemoryError" + stack:                          "",
		"ok - handles java.lang.OutOfMemoryError":      "",
		"FAIL: expected 'out of memory' in the answer": "",
		"Killed": "",
	} {
		ending := Judge(Facts{Exit: backend.Exit{Code: new(139)}, LastLines: strings.Split(output, "\n")})
		testkit.Equal(t, output, ending.ExitReason(), want)
		testkit.Equal(t, "exit code", *ending.ExitCode, 139)
	}
}

func TestOnlyTheKernelsWordMakesAKillMemory(t *testing.T) {
	killed := backend.Exit{Code: new(137), Signal: syscall.SIGKILL}
	bare := Judge(Facts{Exit: killed})
	testkit.Equal(t, "a bare kill", bare.ExitReason(), "signal (SIGKILL)")

	killed.OOMKilled = "the kernel says so"
	oom := Judge(Facts{Exit: killed})
	testkit.Equal(t, "reason", oom.Reason, OutOfMemory)
	testkit.Equal(t, "oomKilled", oom.OOMKilled, true)

	survivor := Facts{Exit: backend.Exit{Code: new(0), OOMKilled: "a child was"}}
	testkit.Equal(t, "a command that survived", survivor.Succeeded(), true)
}

func TestAResultWhoseExitNobodySawIsLost(t *testing.T) {
	f := Facts{Outcome: &adapter.Outcome{Success: true}, Cut: CutLingering}
	testkit.Equal(t, "lost", f.Lost(), true)
	testkit.Equal(t, "succeeded", f.Succeeded(), false)
}
