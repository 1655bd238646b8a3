// Package job is what a job is: what to run, its launches, and the record that commands print.
// Package supervisor keeps jobs in the store, and runs them.
package job

import (
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/agent"
	"oarlock/internal/backend"
	"oarlock/internal/delivery"
	"oarlock/internal/fleet"
	"oarlock/internal/git"
	"oarlock/internal/job/reason"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	"oarlock/internal/worktree/omit"
)

// Status is where a job stands.
type Status string

const (
	Running   Status = "running"
	Waiting   Status = "waiting" // State.WaitsFor says what for
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Stopped   Status = "stopped"
	Lost      Status = "lost" // nobody saw its exit
)

// Ended reports that the job will do nothing more unless it is resumed.
func (s Status) Ended() bool { return s != Running && s != Waiting }

// Mode is how a launch continued from the one before. A backend may have modes of its own.
type Mode string

const (
	Relaunch     Mode = "relaunch"
	Conversation Mode = "conversation"
)

// Job is a job as the store has it. Its JSON is the record that commands print.
type Job struct {
	UUID      string
	Name      string
	Repo      string
	Status    Status
	StartTime store.Time
	EndTime   store.Time
	Spec      Spec
	State

	LogPath           string
	CleanupIncomplete bool
	Agent             *agent.Record // nil unless the job has taken part as one
	Unwatched         bool          // its shim has died, and its command is not known to have

	Place int // in the queue, from 1; 0 for a job that is not in it

	// Delivery is filled in by package work, since only git knows it.
	Delivery *delivery.Record
}

// State is all that changes as a job runs.
type State struct {
	// Ending is why the job ended or waits. It is zero while the job runs.
	reason.Ending
	History  []Launch   `json:"history,omitempty"` // oldest first
	ResumeAt store.Time `json:"resumeAt,omitzero"`
	// WaitsFor is left as it was when the wait ends.
	WaitsFor fleet.WaitsFor `json:"waitsFor,omitempty"`
	// Arrived, unless it is zero, stands for StartTime in the queue.
	Arrived store.Time `json:"arrived,omitzero"`

	ConversationID string        `json:"conversationId,omitempty"` // once the CLI has begun one
	Inherited      adapter.Usage `json:"inherited,omitzero"`       // what AgentSpec.Continues last reported
	Account        string        `json:"account,omitempty"`
	Program        string        `json:"program,omitempty"` // the file that it runs
	Worktree       *Worktree     `json:"worktree,omitempty"`

	// Question is what its agent has ended on, having changed nothing.
	Question string `json:"question,omitempty"`

	Shim      proc.ID     `json:"shim,omitzero"`
	Next      *NextLaunch `json:"next,omitempty"`
	Request   Request     `json:"request,omitempty"`
	Resumes   int         `json:"resumes,omitempty"`
	ResumeKey string      `json:"resumeKey,omitempty"` // of the last one
}

// NextLaunch is a launch that is due and has not begun.
type NextLaunch struct {
	ID    string `json:"id"`
	Force bool   `json:"force,omitempty"` // despite a usage limit on record
}

// Request is what another process wants of the shim. A signal only tells the shim to look.
type Request string

const (
	StopRequest  Request = "stop"
	LeaveRequest Request = "leave" // a waiting shim makes way for a resume
)

// Launch is one run of a job's command.
type Launch struct {
	ID        string     `json:"id"`
	Status    Status     `json:"status"`
	Mode      Mode       `json:"mode,omitempty"`
	Setup     bool       `json:"setup,omitempty"` // it ran Spec.Setup, and is not counted as a launch
	StartTime store.Time `json:"startTime"`
	EndTime   store.Time `json:"endTime,omitzero"`
	reason.Ending
	// Its output is the log's bytes from LogFrom, up to LogTo once it has ended.
	LogFrom int64 `json:"logFrom"`
	LogTo   int64 `json:"logTo,omitempty"`

	Handle   backend.Handle `json:"handle"`
	Deadline time.Duration  `json:"deadline,omitempty"` // by proc.Awake

	ConversationID string            `json:"conversationId,omitempty"`
	Own            adapter.Usage     `json:"own,omitzero"`      // what this launch alone used
	Reported       adapter.Usage     `json:"reported,omitzero"` // as the CLI gave it
	Text           string            `json:"text,omitempty"`
	Message        string            `json:"message,omitempty"`   // for a commit, as its agent has put it at the end of Text
	Formatter      string            `json:"formatter,omitempty"` // the job that has run Spec.Format on its work
	Answer         string            `json:"answer,omitempty"`
	Refusals       []adapter.Refusal `json:"refusals,omitempty"`
	Unfinished     []string          `json:"unfinished,omitempty"` // as in adapter.Outcome
	Warnings       []string          `json:"warnings,omitempty"`
}

// Worktree is where a job with Spec.Worktree works.
type Worktree struct {
	Checkout   git.Checkout `json:"checkout"` // zero until it exists
	Path       string       `json:"path"`
	Dir        string       `json:"dir"` // where in it the command runs
	Branch     string       `json:"branch"`
	Base       string       `json:"base"` // the branch that it was started from; "" for a detached HEAD
	BaseCommit string       `json:"baseCommit"`
	SetUp      bool         `json:"setUp,omitempty"` // Spec.Setup has succeeded in it
	Port       int          `json:"port,omitempty"`
	Slot       int          `json:"slot,omitempty"`
	Seal       string       `json:"seal,omitempty"`        // the commit with its work, as of its last end
	SealError  string       `json:"sealFailure,omitempty"` // why some of its work is only in the worktree

	From string `json:"from,omitempty"` // the commit that the seal is a change to, if that is not BaseCommit
	// Unfinished says that none of the work since the last seal could be sealed.
	Unfinished bool `json:"unfinished,omitempty"`
	// Omitted is what its seals have left out, and Doubts what the repository's rules say of the last one.
	Omitted omit.List `json:"omitted,omitempty"`
	Doubts  []string  `json:"doubts,omitempty"`
	Rebased *Rebased  `json:"rebased,omitempty"`
}

// Last is the latest launch: its Text is the agent's final text and its Answer the structured one.
// It is zero for a job that has had none.
func (j *Job) Last() Launch {
	if len(j.History) == 0 {
		return Launch{}
	}
	return j.History[len(j.History)-1]
}

// ForgetOffsets is for a log that has begun anew.
func (j *Job) ForgetOffsets() {
	for i := range j.History {
		j.History[i].LogFrom, j.History[i].LogTo = 0, 0
	}
}

// Launches is how often the job's own command has begun.
func (j *Job) Launches() (n int) {
	for _, l := range j.History {
		if !l.Setup {
			n++
		}
	}
	return n
}

// Usage adds up all of the job's launches.
func (j *Job) Usage() adapter.Usage {
	var total adapter.Usage
	for _, l := range j.History {
		total = total.Plus(l.Own)
	}
	return total
}

// Dir is where the command runs.
func (j *Job) Dir() string {
	if j.Worktree != nil {
		return j.Worktree.Dir
	}
	return j.Spec.Dir
}

// Subject is the job as names and events know it.
func (j *Job) Subject() store.Subject {
	return store.Subject{Type: store.Job, UUID: j.UUID, Name: j.Name, Repo: j.Repo}
}

// Current is Last, for changing it. The job must have had a launch.
func (j *Job) Current() *Launch { return &j.History[len(j.History)-1] }

// HasTerminal reports whether a person can type into the job. A headless agent has none, also in tmux.
func (j *Job) HasTerminal() bool {
	return j.Spec.Backend.Kind == backend.Tmux && (j.Spec.Agent == nil || j.Spec.Agent.Interactive)
}

// NeedsPlace reports a job that counts toward maxAgents: a headless agent, or the setup before one.
func (j *Job) NeedsPlace() bool {
	return j.Spec.Agent != nil && !j.Spec.Agent.Interactive || j.Spec.Turn.Key != ""
}

// Arrival decides the job's place in the queue.
func (j *Job) Arrival() store.Time {
	if j.Arrived.IsZero() {
		return j.StartTime
	}
	return j.Arrived
}

const (
	EventStarted    store.EventType = "job.started"
	EventResumed    store.EventType = "job.resumed"
	EventLaunched   store.EventType = "job.launched"
	EventProgress   store.EventType = "job.progress" // its conversation or its cost
	EventExited     store.EventType = "job.exited"   // a launch ended
	EventWaiting    store.EventType = "job.waiting"
	EventStopping   store.EventType = "job.stopping"
	EventUnwatched  store.EventType = "job.unwatched" // its shim was found dead
	EventReattached store.EventType = "job.reattached"
	EventSealed     store.EventType = "job.sealed"
	EventEnded      store.EventType = "job.ended"
)

// Filter selects jobs. Its zero fields select all.
type Filter struct {
	Repo  *string
	UUIDs []string
	Run   string // only the jobs of that run
	Alone bool   // only jobs of no run
	// Current leaves out the ended jobs of runs.
	Current bool
	Live    bool // only those that run or wait
	Limit   int  // of the jobs that have ended, only so many of the latest
	// Since leaves out those that ended before it.
	Since store.Time
}
