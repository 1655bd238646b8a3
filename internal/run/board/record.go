package board

import (
	"slices"
	"strings"

	"oarlock/internal/cost"
	"oarlock/internal/delivery"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/value"
)

// Status is where a run stands.
type Status string

const (
	Running     Status = "running"
	Waiting     Status = "waiting" // every task that could continue waits for a usage limit or a back-off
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

// Task is the record of one task of a run.
type Task struct {
	ID       string      `json:"id"`
	Status   plan.Status `json:"status"`
	Attempts int         `json:"attempts"`
	Reason   value.Text  `json:"reason"`
	Commit   value.Text  `json:"commit"`   // its latest seal
	Job      value.Text  `json:"job"`      // the latest job of its agent or command
	Worktree value.Text  `json:"worktree"` // while it has one, or the person has opened one

	Step    value.Text `json:"step"`    // what it is at now
	StepJob value.Text `json:"stepJob"` // the latest job of any step
	Agent   value.Text `json:"agent"`
	Worker  value.Text `json:"worker"` // on a cluster
	Merged  value.Text `json:"merged"` // the last of its commits
	// Commits are its own on the run's branch, oldest first: one for its work, and one for each revision.
	Commits []string `json:"commits"`
	// Dropped is what Commits were, for a task that is dropped.
	Dropped []string `json:"droppedCommits,omitzero"`
	// Revising says that a revision has begun and is not merged, so Commits are the earlier version.
	Revising  bool       `json:"revising"`
	CostUSD   *float64   `json:"costUsd"`
	ResumeAt  value.Time `json:"resumeAt"`
	StartTime value.Time `json:"startTime"`
	EndTime   value.Time `json:"endTime"`
	Opened    bool       `json:"opened"`
	Unsealed  bool       `json:"unsealed"` // its worktree has work that no seal has
	// TeardownFailure stands beside the status and never changes it.
	TeardownFailure value.Text `json:"teardownFailure"`
	Warnings        []string   `json:"warnings"`
	Try             *Try       `json:"try"` // null unless it is a rival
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
	Hint    value.Text   `json:"hint"`
	Output  value.Text   `json:"output"` // the last lines of the command at fault
}

// HaltOf describes an error as the cause of a halt.
func HaltOf(err error) *Halt {
	p := problem.Of(err)
	return &Halt{Code: p.Code, Message: p.Message, Hint: value.Text(p.Hint)}
}

// Record is the task as people see it, but for its worktree's path.
func (s *TaskState) Record(id string) Task {
	a := &s.Attempt
	t := Task{
		ID: id, Status: s.Status, Attempts: a.Number, Reason: value.Text(s.Reason), Commit: a.Seal, Job: value.Text(s.Job),
		Agent: a.Agent, Worker: a.Worker, Merged: value.Text(s.Merged), CostUSD: cost.Sum(s.PastCost, a.CostUSD), StartTime: s.StartTime, EndTime: s.EndTime,
		Unsealed: a.Unsealed && !s.Status.Active(), Warnings: slices.Concat([]string{}, s.Warnings, a.Doubts, a.Omitted.Warnings()),
	}
	t.Commits, t.Revising = append([]string{}, s.commits()...), s.Revision != nil
	switch {
	case s.Status == plan.Dropped:
		t.Commits, t.Dropped, t.Merged, t.Reason, t.Revising, t.Warnings = []string{}, s.commits(), "", "", false, append([]string{}, s.Warnings...)
	case t.Revising && !s.willWork():
		t.Warnings = append(t.Warnings, "its revision has not passed, so its earlier version stands; resume it to go on, or with --skip to give the revision up")
	}
	if f := s.DropFailure; f != nil && s.Status == plan.Dropped {
		t.Warnings = append(t.Warnings, "it could not be brought back: "+f.Reason)
	} else if f != nil {
		t.Warnings = append(t.Warnings, "it could not be dropped: "+f.Reason)
	}
	if t.Unsealed && s.Status != plan.Failed {
		t.Warnings = append(t.Warnings, "some of its work is in no seal, but only in its worktree")
	}
	if work := LastJob(a.Jobs, StepAgent, StepRun); work != nil {
		t.Job = value.Text(work.UUID)
	}
	if a.TeardownFailure != nil {
		t.TeardownFailure = value.Text(a.TeardownFailure.Reason)
	}
	last := LastJob(a.Jobs)
	if last != nil {
		t.StepJob = value.Text(last.UUID)
	}
	switch {
	case s.Dropping:
		t.Step = value.Text(StepDrop)
	case s.Status == plan.Waiting:
		t.ResumeAt = value.At(s.ResumeAt)
		if s.midAttempt() && a.Phase == Working {
			t.Attempts-- // what it waits for has used up none
		}
	case !s.Status.Active():
	case s.queued():
		t.Step = value.Text(StepMerge)
	case a.WaitsFor != "":
		step, _, _ := strings.Cut(a.WaitsFor, ":")
		t.Step, t.Reason = value.Text(step), value.Text(a.WaitsFor)
	case a.Visit != nil && len(a.Jobs) > a.Visit.FirstJob:
		t.Step = value.Text(last.Step)
	default:
		t.Step = value.Text(StepWorktree)
	}
	s.describeRival(&t)
	return t
}

// RecordOnCluster is Record for a task that is not at work before a worker has taken it.
func (s *TaskState) RecordOnCluster(id string) Task {
	t := s.Record(id)
	if s.atWork() && t.Worker == "" {
		t.Status, t.Step = plan.Pending, value.Text(StepOffered)
		if len(s.Attempt.Jobs) == 0 {
			t.Attempts--
		}
	}
	return t
}
