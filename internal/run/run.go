// Package run keeps the record of each run of a plan, and drives the local ones. Its controller joins board, which
// decides, to step, which does the work.
package run

import (
	"slices"

	"oarlock/internal/delivery"
	"oarlock/internal/plan"
	"oarlock/internal/proc"
	"oarlock/internal/run/board"
	"oarlock/internal/run/mirror"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
)

// The events of runs. Those of a task are about its run, and their data is a TaskEvent.
const (
	Created      store.EventType = "run.created"
	Controlled   store.EventType = "run.controlled"
	Changed      store.EventType = "run.changed"
	Replanned    store.EventType = "run.replanned"
	Verifying    store.EventType = "run.verifying"
	WaitsForLock store.EventType = "run.waits-for-lock" // its data has a message, as has the next one's
	LowOnSpace   store.EventType = "run.low-on-space"
	Advanced     store.EventType = "run.advanced"
	StopAsked    store.EventType = "run.stop-asked"
	FoundDead    store.EventType = "run.interrupted"
	Resumed      store.EventType = "run.resumed"
	Ended        store.EventType = "run.ended"
	TaskChanged  store.EventType = "task.changed"
	TaskOpened   store.EventType = "task.opened"
	TaskClosed   store.EventType = "task.closed"
)

// Run is the record of one run of a plan.
type Run struct {
	Type   store.SubjectType `json:"type"`
	UUID   string            `json:"uuid"`
	Name   string            `json:"name"`
	Status board.Status      `json:"status"`
	// Reason is the code of what halted the whole run, and Halt has its cause and the next step.
	Reason store.Text  `json:"reason"`
	Halt   *board.Halt `json:"halt"`

	Branch     string `json:"branch"`
	Base       string `json:"base"`
	BaseCommit string `json:"baseCommit"`
	Tip        string `json:"tip"` // where the branch belongs, whatever the ref says
	Checkout   string `json:"checkout"`

	ControllerPID     *int         `json:"controllerPid"`
	CostUSD           *float64     `json:"costUsd"`
	BudgetUSD         *float64     `json:"budgetUsd"`
	CleanupIncomplete bool         `json:"cleanupIncomplete"`
	StartTime         store.Time   `json:"startTime"`
	EndTime           store.Time   `json:"endTime"`
	Tasks             []board.Task `json:"tasks"`
	Queue             QueueRecord  `json:"mergeQueue"`
	Time              TimeRecord   `json:"time"`
	Warnings          []string     `json:"warnings"` // its tasks'
	// Delivery is filled in by package work, since only git knows it.
	Delivery *delivery.Record `json:"delivery"`

	// ClusterAddress is null for a local run, and ClusterTrouble says why the record may be out of date.
	ClusterAddress store.Text      `json:"cluster"`
	ClusterTrouble store.Text      `json:"clusterTrouble"`
	Cluster        *mirror.Cluster `json:"-"`

	Site        step.Site `json:"-"`
	TipVerified bool      `json:"-"`
	Controller  proc.ID   `json:"-"`
	stopping    bool
	times       board.Times
}

// Subject is the run as events and names know it.
func (r *Run) Subject() store.Subject {
	return store.Subject{Type: store.Run, UUID: r.UUID, Name: r.Name, Repo: r.Site.Checkout.Repo}
}

// Stopping reports whether the run has been asked to stop, and has not yet.
func (r *Run) Stopping() bool { return r.stopping && r.Status.Live() }

// Count is the number of tasks that have one of those statuses.
func (r *Run) Count(statuses ...plan.Status) int {
	n := 0
	for i := range r.Tasks {
		if slices.Contains(statuses, r.Tasks[i].Status) {
			n++
		}
	}
	return n
}

// Dir holds the run's lock, its controller's log and its feedback files.
func Dir(st *store.Store, uuid string) string { return st.Path("runs", uuid) }
