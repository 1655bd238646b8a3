package board

import (
	"cmp"
	"fmt"
	"slices"

	"oarlock/internal/text"
	"oarlock/internal/value"
	"oarlock/internal/worktree/omit"
)

// Step is a part of an attempt or of a merge.
type Step string

// The steps, in their order.
const (
	StepWorktree   Step = "worktree"
	StepOffered    Step = "offered" // on a cluster, no worker has taken it yet
	StepLocks      Step = "locks"
	StepQueue      Step = "queue" // the fleet's
	StepSetup      Step = "setup"
	StepAgent      Step = "agent"
	StepRun        Step = "run"
	StepFormat     Step = "format"
	StepSeal       Step = "seal"
	StepEmpty      Step = "empty"
	StepQuestion   Step = "question" // the agent has changed nothing, and asks
	StepWrites     Step = "writes"
	StepProtect    Step = "protect"
	StepMarkers    Step = "conflict"
	StepSetupAgain Step = "setup-again" // after work that fixed the setup or changed its inputs
	StepProof      Step = "proof"
	StepTeardown   Step = "teardown"
	StepReview     Step = "review"
	StepCompare    Step = "compare" // the reviewer ranks the rivals
	StepPick       Step = "pick"    // the person must choose among them
	StepMerge      Step = "merge"
	StepVerify     Step = "verify"
	StepDrop       Step = "drop" // the branch is being rebuilt without it, or with it again
	StepLand       Step = "land" // its landing was refused
	StepBudget     Step = "budget"
	StepLogin      Step = "login"
)

// JudgesTree reports whether the same files would fail the step again.
func (s Step) JudgesTree() bool {
	return slices.Contains([]Step{StepEmpty, StepWrites, StepProtect, StepMarkers, StepProof, StepReview, StepVerify}, s)
}

// Limits on the text that is kept.
const (
	MaxFailureText = 128 << 10
	MaxReport      = 16 << 10
	MaxReason      = 500
)

// Failure is why an attempt did not pass.
type Failure struct {
	Step   Step       `json:"step"`
	Reason string     `json:"reason"` // one line, which starts with the step
	Output string     `json:"output"`
	Job    value.Text `json:"job"`
}

// NewFailure words and caps a failure.
func NewFailure(step Step, cause, output string) *Failure {
	return &Failure{Step: step, Reason: text.Line(string(step)+": "+cause, MaxReason), Output: text.HeadTail(output, MaxFailureText)}
}

// StepJob is a job that a step has started, or is about to.
type StepJob struct {
	Step      Step       `json:"step"`
	UUID      string     `json:"job"`
	Agent     value.Text `json:"agent"` // its name in the plan
	Status    value.Text `json:"status"`
	CostUSD   *float64   `json:"costUsd"`
	StartTime value.Time `json:"startTime"`
	EndTime   value.Time `json:"endTime"`
}

// Work is what a task has made so far. Each attempt takes it over from the one before.
type Work struct {
	Base string     `json:"base"` // the commit that the work is a change to: one of the run's branch, unless it has gone elsewhere
	Seal value.Text `json:"seal"`
	// Rebase says that the next attempt must first bring the work onto the run's tip.
	Rebase bool `json:"rebase,omitzero"`
	// Conflicts are the files in which that has left markers.
	Conflicts []string `json:"conflicts,omitzero"`
	// Unsealed says that the worktree holds the only copy of something, so nothing may reset or remove it.
	Unsealed bool `json:"unsealed,omitzero"`
	Empty    bool `json:"empty,omitzero"` // it changes nothing
	// Omitted is what its seals have left out, and Doubts what the judge has said of the last one.
	Omitted omit.List `json:"omitted,omitzero"`
	Doubts  []string  `json:"doubts,omitzero"`
	// Answers names the part of a pull request's round that the work is for. Its agent may decline, so it may be empty.
	Answers string `json:"answers,omitzero"`
	// Theirs has the blob of each file that the task has taken in from others' commits to its pull request.
	Theirs map[string]string `json:"theirs,omitzero"`

	Agent        value.Text `json:"agent"`                 // the author's name in the plan
	Conversation string     `json:"conversation,omitzero"` // the job whose conversation the author continues
	Report       value.Text `json:"report"`                // the author's final text
	// Message is for its commit, masked and tidied. Committed says that it is from commits of the work's own, which go before what its author ends with.
	Message   string `json:"message,omitzero"`
	Committed bool   `json:"committed,omitzero"`
}

// Head is the commit that has the work so far.
func (w Work) Head() string { return cmp.Or(string(w.Seal), w.Base) }

// Phase is how far an attempt has got. It continues from there after a crash or a stop.
type Phase int

const (
	Working Phase = iota // its change is not yet sealed and judged
	Proving
	Proven // only its review and its merge are left
)

// Cause is why an attempt was begun.
type Cause int

const (
	OnRequest    Cause = iota // it is the first since the run began, or since the person's last order
	AfterFailure              // so it must change something
	Rechecked                 // it checks the task's own seal again
	ByHand                    // it checks the person's edit, which needs no reviewer
)

// OnlyChecks reports that the attempt runs no agent or command of its own.
func (c Cause) OnlyChecks() bool { return c == Rechecked || c == ByHand }

// Attempt is one try at a task, and all that is needed to continue it after a crash.
type Attempt struct {
	Number    int        `json:"number"`
	StartTime value.Time `json:"startTime"`
	EndTime   value.Time `json:"endTime"`
	Work
	Worker   value.Text `json:"worker"` // on a cluster, the last that had it
	Jobs     []StepJob  `json:"jobs"`
	CostUSD  *float64   `json:"costUsd"`
	Failure  *Failure   `json:"failure"`
	Review   *Verdict   `json:"review"`
	Setbacks Setbacks   `json:"setbacks"`
	// TeardownFailure stands beside the result and never changes it.
	TeardownFailure *Failure `json:"teardownFailure"`

	// ShareUSD is the part of the budget that is kept from other tasks while its agent or reviewer runs.
	ShareUSD float64 `json:"shareUsd,omitzero"`

	Phase Phase `json:"-"`
	Cause Cause `json:"-"`
	// Edited lists the files that the person has changed.
	Edited []string `json:"mended,omitzero"`
	Start  string   `json:"start,omitzero"` // the commit that its worktree first had
	Visit  *Visit   `json:"visit,omitzero"`
	// Compares is set while all that is left of it is to have these rivals ranked.
	Compares []Compared `json:"compares,omitzero"`
	// WaitsFor is StepLocks or StepQueue, a colon, and what it waits for there.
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
	Restarts  int `json:"restarts"` // conversations that could not continue
	NoVerdict int `json:"noVerdict"`
}

// LastJob is the latest job of any of those steps, or of any step at all.
func LastJob(jobs []StepJob, steps ...Step) *StepJob {
	for i := range slices.Backward(jobs) {
		if len(steps) == 0 || slices.Contains(steps, jobs[i].Step) {
			return &jobs[i]
		}
	}
	return nil
}

// Result is the kind of an attempt's ending.
type Result string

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
	Deferred   Result = "held"    // nothing is at fault: it continues once no usage limit or budget is in its way
	Forgot     Result = "forgot"  // the conversation is full or gone
	NoVerdict  Result = "no-verdict"
	Cancelled  Result = "cancelled"
	NoRoom     Result = "no-room" // a job met a full disk; the step makes an error of it
)

// Ending is how a visit ended. Inside a step, any ending but Passed travels as an error.
type Ending struct {
	Result  Result   `json:"result"`
	Failure *Failure `json:"failure,omitzero"`
	Kind    string   `json:"kind,omitzero"` // the coding CLI that is logged out
	// Ranking is of the attempt's Compares, in their order.
	Ranking []Ranked `json:"ranking,omitzero"`
}

func (e *Ending) Error() string {
	if e.Failure != nil {
		return e.Failure.Reason
	}
	return string(e.Result)
}

// Verdict is a reviewer's answer.
type Verdict struct {
	Verdict  string    `json:"verdict"` // approve or reject
	Summary  string    `json:"summary"`
	Findings []Finding `json:"findings"`
}

// Finding is one thing that a reviewer found.
type Finding struct {
	File    value.Text `json:"file"`
	Line    *int       `json:"line"`
	Message string     `json:"message"`
}

func (f Finding) String() string {
	switch {
	case f.File == "":
		return f.Message
	case f.Line == nil:
		return fmt.Sprintf("%s: %s", f.File, f.Message)
	}
	return fmt.Sprintf("%s:%d: %s", f.File, *f.Line, f.Message)
}
