// Package run drives plans: a controller per run, attempts in worktrees, and a merge queue.
//
// It has three layers. Board and TaskState decide, and are pure. Steps do the work of one attempt or one
// merge from plain inputs, record their progress in a journal, and can be called again after a crash.
// The controller joins the two on this machine.
package run

import (
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/delivery"
	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// Status is where a run stands.
type Status string

// The statuses.
const (
	Running     Status = "running"
	Waiting     Status = "waiting" // every task that could go on waits for a usage limit or a back-off
	Succeeded   Status = "succeeded"
	Failed      Status = "failed"
	Stopped     Status = "stopped"
	Interrupted Status = "interrupted" // its controller died. This is never stored: a read works it out.
)

// Live reports whether a controller drives the run.
func (s Status) Live() bool { return s == Running || s == Waiting }

// The problems that halt a whole run.
const (
	VerifyBroken     problem.Code = "verify_broken"
	BranchMoved      problem.Code = "branch_moved"
	BranchCheckedOut problem.Code = "branch_checked_out"
)

// The events of runs. Those of a task are about its run, and their data is a TaskEvent.
const (
	Created     store.EventType = "run.created"
	Controlled  store.EventType = "run.controlled"
	Changed     store.EventType = "run.changed"
	Verifying   store.EventType = "run.verifying"
	Advanced    store.EventType = "run.advanced"
	StopAsked   store.EventType = "run.stop-asked"
	FoundDead   store.EventType = "run.interrupted"
	Resumed     store.EventType = "run.resumed"
	Ended       store.EventType = "run.ended"
	TaskChanged store.EventType = "task.changed"
	TaskOpened  store.EventType = "task.opened"
)

// Run is the record of one run of a plan.
type Run struct {
	Type   store.SubjectType `json:"type"`
	UUID   string            `json:"uuid"`
	Name   string            `json:"name"`
	Status Status            `json:"status"`
	// Reason is the code of what halted the whole run, and Halt has its cause and the way on.
	Reason store.Text `json:"reason"`
	Halt   *Halt      `json:"halt"`

	Branch     string `json:"branch"`
	Base       string `json:"base"`
	BaseCommit string `json:"baseCommit"`
	Tip        string `json:"tip"` // where the branch belongs, whatever the ref says
	Checkout   string `json:"checkout"`

	ControllerPID     *int       `json:"controllerPid"`
	CostUSD           *float64   `json:"costUsd"`
	BudgetUSD         *float64   `json:"budgetUsd"`
	CleanupIncomplete bool       `json:"cleanupIncomplete"`
	StartTime         store.Time `json:"startTime"`
	EndTime           store.Time `json:"endTime"`
	Tasks             []Task     `json:"tasks"`
	Warnings          []string   `json:"warnings"` // its tasks'
	// Delivery is filled in by package work, since only git knows it.
	Delivery *delivery.Record `json:"delivery"`

	// ClusterAddress is null for a local run, and ClusterTrouble says why the record may be out of date.
	ClusterAddress store.Text `json:"cluster"`
	ClusterTrouble store.Text `json:"clusterTrouble"`
	Cluster        *Cluster   `json:"-"`

	Site        Site    `json:"-"`
	TipVerified bool    `json:"-"`
	Controller  proc.ID `json:"-"`
	stopping    bool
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

// Task is the record of one task of a run.
type Task struct {
	ID       string      `json:"id"`
	Status   plan.Status `json:"status"`
	Attempts int         `json:"attempts"`
	Reason   store.Text  `json:"reason"`
	Commit   store.Text  `json:"commit"`   // its latest seal
	Job      store.Text  `json:"job"`      // the latest job of its agent or command
	Worktree store.Text  `json:"worktree"` // while it has one, or the person has opened one

	Step      store.Text `json:"step"`    // what it is at now
	StepJob   store.Text `json:"stepJob"` // the latest job of any step
	Agent     store.Text `json:"agent"`
	Worker    store.Text `json:"worker"` // on a cluster
	Merged    store.Text `json:"merged"` // its commit on the run's branch
	CostUSD   *float64   `json:"costUsd"`
	ResumeAt  store.Time `json:"resumeAt"`
	StartTime store.Time `json:"startTime"`
	EndTime   store.Time `json:"endTime"`
	Opened    bool       `json:"opened"`
	Unsealed  bool       `json:"unsealed"` // its worktree has work that no seal has
	// TeardownFailure stands beside the status and never changes it.
	TeardownFailure store.Text `json:"teardownFailure"`
	Warnings        []string   `json:"warnings"`
	// Delivery is filled in by package work, and never stored.
	Delivery *delivery.Record `json:"delivery,omitzero"`
}

// FailedAt reports whether the task has failed, and at that step.
func (t *Task) FailedAt(step Step) bool {
	return t.Status == plan.Failed && strings.HasPrefix(string(t.Reason), string(step)+":")
}

// Halt is a problem that ended a run before its tasks did. The run can be resumed.
type Halt struct {
	Code    problem.Code `json:"code"`
	Message string       `json:"message"`
	Hint    store.Text   `json:"hint"`
	Output  store.Text   `json:"output"` // the last lines of the command at fault
}

// HaltOf describes an error as the cause of a halt.
func HaltOf(err error) *Halt {
	p := problem.Of(err)
	return &Halt{Code: p.Code, Message: p.Message, Hint: store.Text(p.Hint)}
}

// Site is what a step must know of its run. A worker puts its own clone in Checkout.
type Site struct {
	UUID     string       `json:"uuid"`
	Name     string       `json:"name"`
	Checkout git.Checkout `json:"checkout"` // where the run was started, and the files under copy come from
	// Author and Committer are read once, since an agent can change the repository's settings.
	Author    git.Identity `json:"author"`
	Committer git.Identity `json:"committer"`
	Origin    Origin       `json:"origin,omitzero"`
}

// Repo addresses the repository without any work tree, which may be gone by now.
func (s Site) Repo() git.Checkout { return git.Bare(s.Checkout.Repo) }

// Branch is the name of the run's branch.
func (s Site) Branch() string { return git.BranchPrefix + s.Name }

// Refs is the start of every ref that keeps the run's commits.
func (s Site) Refs() string { return git.RefsOf(s.UUID) }

// SealRef keeps an attempt's work. A later seal of the same attempt descends from an earlier one.
func (s Site) SealRef(task string, attempt int) string {
	return fmt.Sprintf("%stasks/%s/%d", s.Refs(), task, attempt)
}

// Dir holds the run's lock, its controller's log and its feedback files.
func Dir(st *store.Store, uuid string) string { return st.Path("runs", uuid) }
