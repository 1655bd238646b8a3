// Package reason says why a launch ended, from the facts that its job has gathered.
package reason

import "oarlock/internal/adapter"

// Reason is a hint at why a launch ended.
type Reason string

const (
	Signalled   Reason = "signal"
	OutOfMemory Reason = "memory-exhaustion"
	UsageLimit  Reason = "usage-limit"
	Overloaded  Reason = "overloaded"
	Auth        Reason = "auth" // also an account with no credit
	ContextFull Reason = "context-full"
	OverBudget  Reason = "budget"
	TimedOut    Reason = "timeout"
	Stalled     Reason = "stalled"
	Unfinished  Reason = "unfinished" // the agent ended before what it had begun in the background
	DiskFull    Reason = "disk-full"
	Rebooted    Reason = "reboot"
	Format      Reason = "format"   // it exited well, and the formatting of its work failed
	Unsealed    Reason = "unsealed" // it exited well, and left its worktree in the middle of something
)

// Ending is how a launch ended, and so how its job did.
type Ending struct {
	ExitCode  *int   `json:"exitCode,omitempty"`
	Reason    Reason `json:"reason,omitempty"`
	Detail    string `json:"detail,omitempty"`   // of the reason: the signal, or the kind of memory
	Evidence  string `json:"evidence,omitempty"` // what shows it
	Fix       string `json:"fix,omitempty"`      // what a person must do
	OOMKilled bool   `json:"oomKilled,omitempty"`
	// Class is the coding CLI's own account of a failure; "" if it gave none.
	Class adapter.FailureClass `json:"class,omitempty"`
	// TryOnce says that one more launch often clears this auth failure.
	TryOnce bool `json:"tryOnce,omitempty"`
	// Interrupted says that a reboot or a crash cut the work off.
	Interrupted bool `json:"interrupted,omitempty"`
}

// ExitReason is the reason with its detail: "signal (SIGSEGV)".
func (e Ending) ExitReason() string {
	if e.Detail == "" {
		return string(e.Reason)
	}
	return string(e.Reason) + " (" + e.Detail + ")"
}

// After puts the reason, if there is one, after a status.
func (e Ending) After(status string) string {
	if e.Reason == "" {
		return status
	}
	return status + ": " + e.ExitReason()
}
