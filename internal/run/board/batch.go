package board

import "oarlock/internal/plan"

// Entry is a task in the merge queue.
type Entry struct {
	Task    string `json:"task"`
	Base    string `json:"base"`
	Seal    string `json:"seal"`
	Message string `json:"message"`
}

// Batch is some of the merge queue, and all that is needed to continue with its merge after a crash.
type Batch struct {
	Tip         string  `json:"tip"`
	TipVerified bool    `json:"tipVerified"`
	Entries     []Entry `json:"entries"`
	Place       Place   `json:"place"`

	Built      bool           `json:"built,omitzero"`
	Candidates []Candidate    `json:"candidates,omitzero"` // each on top of the one before
	Conflicts  []Conflict     `json:"conflicts,omitzero"`
	Search     plan.Bisection `json:"search"`
	// Failure is that of the shortest prefix that failed, and PassedBy the verify of the longest that passed.
	Failure  *Failure `json:"failure,omitzero"`
	FailedBy *StepJob `json:"failedBy,omitzero"`
	PassedBy *StepJob `json:"passedBy,omitzero"`

	Jobs            []StepJob `json:"jobs,omitzero"`
	Crashes         int       `json:"crashes,omitzero"`
	TeardownFailure *Failure  `json:"teardownFailure,omitzero"`
	Visit           *Visit    `json:"visit,omitzero"`
	WaitsFor        string    `json:"waitsFor,omitzero"` // a lock that another run has
	// Verdict is recorded before the branch moves.
	Verdict *Merged `json:"verdict,omitzero"`
}

// Candidate is a task's commit for the run's branch.
type Candidate struct {
	Task   string `json:"task"`
	Commit string `json:"commit"`
}

// Conflict is a task that does not merge on top of the first so many candidates.
type Conflict struct {
	Task    string   `json:"task"`
	After   int      `json:"after"`
	Failure *Failure `json:"failure"`
}

// Merged is the outcome of a batch. A task that it does not mention stays in the queue.
type Merged struct {
	Tip             string      `json:"tip"`
	TipVerified     bool        `json:"tipVerified"`
	Passed          []Candidate `json:"passed,omitzero"`
	PassedBy        *StepJob    `json:"passedBy,omitzero"`
	SentBack        []SentBack  `json:"sentBack,omitzero"`
	Halt            *Halt       `json:"halt,omitzero"`
	TeardownFailure *Failure    `json:"teardownFailure,omitzero"`
	Cancelled       bool        `json:"cancelled,omitzero"`
}

// SentBack is a task whose attempt failed in the merge.
type SentBack struct {
	Task    string   `json:"task"`
	Failure *Failure `json:"failure"`
	By      *StepJob `json:"by,omitzero"`
}

// Conclude is what the search has shown so far.
func (b *Batch) Conclude() *Merged {
	passed := b.Search.Passed
	m := &Merged{Tip: b.Tip, TipVerified: b.TipVerified, Passed: b.Candidates[:passed], PassedBy: b.PassedBy, TeardownFailure: b.TeardownFailure}
	if passed > 0 {
		m.Tip, m.TipVerified = b.Candidates[passed-1].Commit, b.PassedBy != nil
	}
	// A task is at fault only on top of a commit that has passed.
	if culprit, found := b.Search.Culprit(); found && m.TipVerified {
		m.SentBack = append(m.SentBack, SentBack{Task: b.Candidates[culprit].Task, Failure: b.Failure, By: b.FailedBy})
	}
	for _, c := range b.Conflicts {
		// A conflict with a candidate that did not pass may be none with the branch.
		if c.After <= passed {
			m.SentBack = append(m.SentBack, SentBack{Task: c.Task, Failure: c.Failure})
		}
	}
	return m
}
