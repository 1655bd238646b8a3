// Package cluster runs plans on Temporal. The workflow asks board.Board what to do, and the activities do it
// with step.Steps. Temporal carries ids and one-line summaries; commits, plans and all longer text travel
// through the git remote.
//
// This file is what goes over Temporal. Runs in flight depend on it, so fields are only ever added.
package cluster

import (
	"cmp"
	"net/url"
	"time"

	"oarlock/internal/plan"
	"oarlock/internal/run/board"
	"oarlock/internal/run/mirror"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
)

// The names that Temporal knows.
const (
	workflowName = "oarlock.run"

	attemptActivity = "oarlock.attempt"
	buildActivity   = "oarlock.build"
	checkActivity   = "oarlock.check"
	advanceActivity = "oarlock.advance"
	finishActivity  = "oarlock.finish"

	stopSignal     = "stop"     // a task's id, or "" for the run
	orderSignal    = "order"    // any other board.Order
	progressSignal = "progress" // progress
	joinedSignal   = "joined"   // a worker's name
	unmetSignal    = "unmet"    // unmetQueue
	fundsQuery     = "funds"    // a task's id
)

// workflowVersion changes whenever the workflow would decide otherwise on a recorded history.
// An execution of another version fails, and a resume begins one of this version from where that has got to.
const workflowVersion = 2

// heartbeatTimeout is how long a worker may be silent before its tasks move.
const heartbeatTimeout = 15 * time.Second

func workflowID(uuid string) string { return "oarlock-" + uuid }

// pool identifies a git remote, however its URL is written. Its task queues are its own.
type pool string

func (p pool) workflowQueue() string { return "oarlock/" + string(p) + "/runs" }
func (p pool) mergeQueue() string    { return "oarlock/" + string(p) + "/merges" }

func (p pool) checkQueue() string { return "oarlock/" + string(p) + "/checks" }

// taskQueue is for the tasks that have just these needs.
func (p pool) taskQueue(needs mirror.Needs) string {
	const longest = 200 // well under Temporal's limit on a name
	var set string
	for _, need := range needs {
		set += "+" + url.QueryEscape(need)
	}
	if len(set) > longest {
		set = "/" + digest([]byte(set))
	}
	return "oarlock/" + string(p) + "/tasks" + set
}

// unmetQueue says why the tasks of a queue that nobody polls wait.
type unmetQueue struct {
	Queue string `json:"queue"`
	Why   string `json:"why"`
}

// runRef names a run, and the commit on the remote that has its run.Definition.
type runRef struct {
	UUID       string `json:"uuid"`
	Definition string `json:"charter"`
}

func (r runRef) refs() string { return step.Site{UUID: r.UUID}.Refs() }

// memo lets a clone tell which runs are of its repository.
type memo struct {
	Name   string `json:"name"`
	UUID   string `json:"uuid"`
	Pool   pool   `json:"pool"`
	Remote string `json:"remote"` // without credentials
	Root   string `json:"root"`   // the first commit of the run's base
}

// The fields of an execution's memo.
const (
	memoKey  = "oarlock" // a memo
	needsKey = "needs"   // mirror.AllNeeds of its plan, by which workers know the queues to poll
)

// runInput begins an execution of the workflow: the first, one after a resume, or a continuation.
type runInput struct {
	Version    int         `json:"version"`
	Run        runRef      `json:"run"`
	Name       string      `json:"name"`
	Pool       pool        `json:"pool"`
	Generation int         `json:"generation"`
	Outline    plan.Plan   `json:"outline"`
	Board      board.Board `json:"board"`
	Limits     limitEnds   `json:"holds,omitzero"`
}

// limitEnds gives, by agentKey, the end of a usage limit that no worker was free of.
type limitEnds map[string]time.Time

func agentKey(a *plan.Agent) string { return string(a.Kind) + "/" + a.Model }

// token orders all who have ever been given a task or a merge. The greatest is in charge.
type token struct {
	Generation int `json:"generation"`
	Call       int `json:"call"`
	Try        int `json:"try,omitzero"` // Temporal's count of the activity's attempts
}

func (t token) before(other token) bool {
	return cmp.Or(cmp.Compare(t.Generation, other.Generation), cmp.Compare(t.Call, other.Call), cmp.Compare(t.Try, other.Try)) < 0
}

func (t token) sameCall(other token) bool {
	return t.Generation == other.Generation && t.Call == other.Call
}

// attemptCall is a board.AttemptInput without what the definition has.
type attemptCall struct {
	Run   runRef `json:"run"`
	Token token  `json:"token"`
	Task  int    `json:"task"`
	ID    string `json:"id,omitzero"` // the task's
	// Fresh says that nobody has had the task before, so it has no fence yet.
	Fresh bool `json:"fresh,omitzero"`

	Tip      string          `json:"tip"`
	Slot     int             `json:"slot"`
	Attempt  board.Attempt   `json:"attempt"`
	Feedback *board.Failure  `json:"feedback,omitzero"`
	Hint     string          `json:"hint,omitzero"`
	Reports  []board.Report  `json:"reports,omitzero"`
	Skipped  []string        `json:"skipped,omitzero"`
	Revision *board.Revision `json:"revision,omitzero"`
	Commits  []string        `json:"commits,omitzero"`
	Override board.Override  `json:"override,omitzero"`
}

type attemptResult struct {
	board.Outcome
	// Limits is set if worker after worker was under a usage limit. Free lists the agents that this one can launch.
	Limits limitEnds `json:"held,omitzero"`
	Free   []string  `json:"free,omitzero"`
}

// progress is what a worker reports of a task before its activity ends. One of its last three fields is set.
type progress struct {
	Token token `json:"token"`
	// Task is its index in the plan that the activity was given, and counts only without ID.
	Task int    `json:"task"`
	ID   string `json:"id,omitzero"`

	Attempt *board.Attempt `json:"attempt,omitzero"`
	Trouble string         `json:"trouble,omitzero"` // why the worker gave the task back
	LostUSD float64        `json:"lostUsd,omitzero"` // spent on work that never reached the remote
}

// queueCall is the input of each step of the merge queue.
type queueCall struct {
	Run       runRef          `json:"run"`
	Token     token           `json:"token"`
	Candidate board.Candidate `json:"candidate"`
	Entries   []entry         `json:"entries"`
	Place     board.Place     `json:"place,omitzero"` // of a check
}

// entry is a board.Entry without its message, which the worker writes from the whole plan.
type entry struct {
	Task  int        `json:"task"`
	Base  string     `json:"base"`
	Seal  string     `json:"seal"`
	Date  time.Time  `json:"date"`
	Agent store.Text `json:"agent,omitzero"`
	// Message is the work's own, as a blob.
	Message  string         `json:"message,omitzero"`
	Override board.Override `json:"override,omitzero"`
	Requeued bool           `json:"requeued,omitzero"`
}

type finishCall struct {
	Run    runRef       `json:"run"`
	Name   string       `json:"name"`
	Token  token        `json:"token"`
	Result board.Change `json:"result"`
}
