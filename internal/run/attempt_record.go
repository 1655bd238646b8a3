package run

import (
	"cmp"
	"slices"

	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/worktree"
	"oarlock/internal/worktree/omit"
)

// Step is a part of an attempt or of a merge.
type Step string

// The steps, in their order.
const (
	StepWorktree   Step = "worktree"
	StepLocks      Step = "locks"
	StepSetup      Step = "setup"
	StepAgent      Step = "agent"
	StepRun        Step = "run"
	StepSeal       Step = "seal"
	StepEmpty      Step = "empty"
	StepQuestion   Step = "question" // the agent has changed nothing, and asks
	StepWrites     Step = "writes"
	StepProtect    Step = "protect"
	StepMarkers    Step = "conflict"
	StepSetupAgain Step = "setup-again" // after work that mended the setup or changed its inputs
	StepProof      Step = "proof"
	StepTeardown   Step = "teardown"
	StepReview     Step = "review"
	StepMerge      Step = "merge"
	StepVerify     Step = "verify"
	StepBudget     Step = "budget"
	StepLogin      Step = "login"
)

// judgesTree reports whether the same files would fail the step again.
func (s Step) judgesTree() bool {
	return slices.Contains([]Step{StepEmpty, StepWrites, StepProtect, StepMarkers, StepProof, StepReview, StepVerify}, s)
}

// Limits on the text that is kept.
const (
	maxFailureText = 128 << 10
	maxReport      = 16 << 10
	maxReason      = 500
)

// Failure is why an attempt did not pass.
type Failure struct {
	Step   Step       `json:"step"`
	Reason string     `json:"reason"` // one line, which starts with the step
	Output string     `json:"output"`
	Job    store.Text `json:"job"`
}

func newFailure(step Step, cause, output string) *Failure {
	return &Failure{Step: step, Reason: text.Line(string(step)+": "+cause, maxReason), Output: text.HeadTail(output, maxFailureText)}
}

// StepJob is a job that a step has started, or is about to.
type StepJob struct {
	Step      Step       `json:"step"`
	UUID      string     `json:"job"`
	Agent     store.Text `json:"agent"` // its name in the plan
	Status    store.Text `json:"status"`
	CostUSD   *float64   `json:"costUsd"`
	StartTime store.Time `json:"startTime"`
	EndTime   store.Time `json:"endTime"`
}

// Work is what a task has made so far. Each attempt takes it over from the one before.
type Work struct {
	Base string     `json:"base"` // the commit that the work is a change to: one of the run's branch, unless it has gone elsewhere
	Seal store.Text `json:"seal"`
	// Rebase says that the next attempt must first bring the work onto the run's tip.
	Rebase bool `json:"rebase,omitzero"`
	// Conflicts are the files in which that has left markers.
	Conflicts []string `json:"conflicts,omitzero"`
	// Unsealed says that the worktree holds the only copy of something, so nothing may reset or remove it.
	Unsealed bool `json:"unsealed,omitzero"`
	// Omitted is what its seals have left out, and Doubts what the judge has said of the last one.
	Omitted omit.List `json:"omitted,omitzero"`
	Doubts  []string  `json:"doubts,omitzero"`

	Agent        store.Text `json:"agent"`                 // the author's name in the plan
	Conversation string     `json:"conversation,omitzero"` // the job whose conversation the author goes on with
	Report       store.Text `json:"report"`                // the author's final text
}

// Change is the work as two commits.
func (w Work) Change() worktree.Change {
	return worktree.Change{From: w.Base, To: cmp.Or(string(w.Seal), w.Base)}
}

// Attempt is one try at a task, and all that is needed to go on with it after a crash.
type Attempt struct {
	Number    int        `json:"number"`
	StartTime store.Time `json:"startTime"`
	EndTime   store.Time `json:"endTime"`
	Work
	Worker   store.Text `json:"worker"` // on a cluster, the last that had it
	Jobs     []StepJob  `json:"jobs"`
	CostUSD  *float64   `json:"costUsd"`
	Failure  *Failure   `json:"failure"`
	Review   *Verdict   `json:"review"`
	Setbacks Setbacks   `json:"setbacks"`
	// TeardownFailure stands beside the result and never changes it.
	TeardownFailure *Failure `json:"teardownFailure"`

	// ShareUSD is the part of the budget that is kept from other tasks while its agent or reviewer runs.
	ShareUSD float64 `json:"shareUsd,omitzero"`
	// Retry says that it follows a failure with no word from the person in between.
	Retry bool `json:"retry,omitzero"`
	// Recheck says that it checks a seal and does no work. ByHand says that the seal is from the person's
	// worktree, and Mended lists the files that they changed.
	Recheck bool     `json:"recheck,omitzero"`
	ByHand  bool     `json:"byHand,omitzero"`
	Mended  []string `json:"mended,omitzero"`

	Start  string `json:"start,omitzero"` // the commit that its worktree first had
	Worked bool   `json:"worked,omitzero"`
	Empty  bool   `json:"empty,omitzero"`
	Proven bool   `json:"proven,omitzero"`
	Visit  *Visit `json:"visit,omitzero"`
	// WaitsFor names a lock that another run has.
	WaitsFor string `json:"waitsFor,omitzero"`
}

// Visit is one stay in a worktree, from its reset to the outcome. A usage limit, a crash or a stop
// ends the visit but not the attempt. The death of a controller ends neither.
type Visit struct {
	FirstJob int     `json:"firstJob"` // jobs from this index on are adopted, not started anew
	Sealed   bool    `json:"sealed,omitzero"`
	Ending   *Ending `json:"ending,omitzero"` // recorded before the teardown
}

// Setbacks counts what went wrong without being the work's fault. They use up no attempt.
type Setbacks struct {
	Crashes   int `json:"crashes"`
	Overloads int `json:"overloads"`
	Limits    int `json:"limits"`
	Restarts  int `json:"restarts"` // conversations that could not go on
	NoVerdict int `json:"noVerdict"`
}

// lastJob is the latest job of any of those steps, or of any step at all.
func lastJob(jobs []StepJob, steps ...Step) *StepJob {
	for i := range slices.Backward(jobs) {
		if len(steps) == 0 || slices.Contains(steps, jobs[i].Step) {
			return &jobs[i]
		}
	}
	return nil
}

// Result is the kind of an attempt's ending.
type Result string

// The results.
const (
	Passed     Result = "passed"
	Rejected   Result = "rejected" // the work is at fault, and the attempt is spent
	NoProgress Result = "no-progress"
	Unable     Result = "unable" // nothing helps until the person acts
	Asked      Result = "asked"  // the agent waits for an answer
	LoggedOut  Result = "logged-out"
	Unfunded   Result = "unfunded"
	Crashed    Result = "crashed"
	Overloaded Result = "overloaded"
	Limited    Result = "limited" // a launch met a usage limit
	Held       Result = "held"    // nothing is at fault: it goes on as soon as no limit holds it
	Forgot     Result = "forgot"  // the conversation is full or gone
	NoVerdict  Result = "no-verdict"
	Cancelled  Result = "cancelled"
	noRoom     Result = "no-room" // a job met a full disk; the step makes an error of it
)

// Ending is how a visit ended. Inside a step it travels as an error.
type Ending struct {
	Result  Result   `json:"result"`
	Failure *Failure `json:"failure,omitzero"`
	Kind    string   `json:"kind,omitzero"` // the coding CLI that is logged out
}

func (e *Ending) Error() string {
	if e.Failure != nil {
		return e.Failure.Reason
	}
	return string(e.Result)
}
