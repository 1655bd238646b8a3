package board

import (
	"cmp"
	"fmt"
	"time"
)

// Entry is a task in the merge queue, as a step needs it.
type Entry struct {
	Task    string `json:"task"`
	Base    string `json:"base"`
	Seal    string `json:"seal"`
	Message string `json:"message"`
	// Date is that of its commit, so that every build on the same commit gives the same one.
	Date time.Time `json:"date"`
	// Requeued says that it was merged before the run had its present base.
	Requeued bool `json:"requeued,omitzero"`
}

// Candidate is some tasks on top of a commit of the run's branch.
type Candidate struct {
	Tip   string   `json:"tip"`
	Tasks []string `json:"tasks"`
	// These are known once it is built. Tree names its files, and Under those without its last task.
	Commit string `json:"commit,omitzero"`
	Tree   string `json:"tree,omitzero"`
	Under  string `json:"under,omitzero"`
	// Stale says that the branch has since taken a task which it lacks.
	Stale bool `json:"stale,omitzero"`
	// Rewrite is set in place of Tasks for the candidate of a Rebuild.
	Rewrite *Rewrite `json:"rewrite,omitzero"`
}

// Built is the outcome of Steps.Build. Its candidate lacks the tasks that conflict.
type Built struct {
	Candidate
	TipTree   string     `json:"tipTree"`
	Conflicts []Conflict `json:"conflicts,omitzero"`
}

// Conflict is a task that does not merge on top of the first so many others.
type Conflict struct {
	Task    string   `json:"task"`
	After   int      `json:"after"`
	Failure *Failure `json:"failure"`
}

// CheckPhase is how far a check has got.
type CheckPhase string

const (
	Building  CheckPhase = "building"
	Ready     CheckPhase = "ready" // it starts unless its files have a verdict, or are about to get one
	Verifying CheckPhase = "verifying"
)

// Check is one verify of one candidate.
type Check struct {
	ID int `json:"id"`
	Candidate
	Phase CheckPhase `json:"phase"`
	// About is the tasks that it is to tell something of. It is expected to pass without them.
	About []string `json:"about,omitzero"`
	// Confirms says that the same files have failed once.
	Confirms bool `json:"confirms,omitzero"`
	// OnVerified says that its tip is known to pass.
	OnVerified bool `json:"onVerified,omitzero"`
	// Cancelled says that its verdict no longer matters. It keeps its place until its step has returned.
	Cancelled bool `json:"cancelled,omitzero"`
	CheckState
}

// CheckState is all that Steps.Check needs to continue after a crash.
type CheckState struct {
	Place           Place     `json:"place"`
	Jobs            []StepJob `json:"jobs,omitzero"`
	Crashes         int       `json:"crashes,omitzero"`
	TeardownFailure *Failure  `json:"teardownFailure,omitzero"`
	Visit           *Visit    `json:"visit,omitzero"`
	WaitsFor        string    `json:"waitsFor,omitzero"` // a lock that another run has
}

// Checked is the outcome of Steps.Check.
type Checked struct {
	Ending          Ending   `json:"ending"`
	By              *StepJob `json:"by,omitzero"`
	TeardownFailure *Failure `json:"teardownFailure,omitzero"`
}

// Verdicts is what verify has said of one set of files.
type Verdicts struct {
	Passed   bool     `json:"passed,omitzero"`
	Failures int      `json:"failures,omitzero"`
	Failure  *Failure `json:"failure,omitzero"` // the latest
	By       *StepJob `json:"by,omitzero"`      // of the latest verdict
	// TeardownFailure is that of the verify which passed.
	TeardownFailure *Failure `json:"teardownFailure,omitzero"`
}

// Confirmed reports that the files have failed twice. One failure may be chance, and blames nobody.
func (v Verdicts) Confirmed() bool { return !v.Passed && v.Failures >= 2 }

// With adds a check that has passed or was rejected. It gives a warning if that shows verify to be flaky.
func (v Verdicts) With(c Checked) (_ Verdicts, warning string) {
	if c.Ending.Result != Passed {
		v.Failures, v.Failure, v.By = v.Failures+1, c.Ending.Failure, c.By
		return v, ""
	}
	if v.Failure != nil {
		warning = Flaky(v.Failure, c.By)
	}
	return Verdicts{Passed: true, By: c.By, TeardownFailure: c.TeardownFailure}, warning
}

// Flaky is the warning for a check that has failed and then passed on the same files.
func Flaky(failure *Failure, passed *StepJob) string {
	return fmt.Sprintf("%s is flaky: it failed (oarlock logs %.8s), and then passed on the same files (oarlock logs %.8s)",
		failure.Step, failure.Job, cmp.Or(passed, &StepJob{}).UUID)
}

// Advance is a move of the branch that is under way. Its candidate has a Tree if the move must lead to files that have passed.
type Advance struct {
	Candidate
	// Merged is recorded before the branch moves.
	Merged *Merged `json:"merged,omitzero"`
}

// Merged is the outcome of Steps.Advance. A task that it does not mention stays in the queue.
type Merged struct {
	Tip         string     `json:"tip"`
	TipVerified bool       `json:"tipVerified"`
	Passed      []Commit   `json:"passed,omitzero"`
	SentBack    []Conflict `json:"sentBack,omitzero"`
	Halt        *Halt      `json:"halt,omitzero"`
	// Rewritten says that a Rewrite was made, and Copies gives the new id of each commit that it has moved.
	Rewritten bool              `json:"rewritten,omitzero"`
	Copies    map[string]string `json:"copies,omitzero"`
}

// Commit is a task's commit on the run's branch.
type Commit struct {
	Task   string `json:"task"`
	Commit string `json:"commit"`
}
