package board

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"oarlock/internal/cost"
	"oarlock/internal/plan"
	"oarlock/internal/text"
	"oarlock/internal/value"
)

// How many setbacks of each kind one attempt may have before its task fails.
const (
	MaxCrashes   = 3
	maxOverloads = 8
	maxLimits    = 20
	maxRestarts  = 3
	maxNoVerdict = 3
)

// TaskState is all that is known of a task. Its methods are pure, and never write through its pointers.
type TaskState struct {
	Status plan.Status `json:"status"`
	Reason string      `json:"reason,omitzero"`
	// Attempt is the latest one. Number 0 means that there has been none.
	Attempt Attempt `json:"attempt,omitzero"`
	// Feedback is the failure that the latest attempt sets out to fix, and Hint the person's advice.
	Feedback *Failure `json:"feedback,omitzero"`
	Hint     string   `json:"hint,omitzero"`
	// Forgiven is how many attempts do not count, because the person has resumed the task since.
	Forgiven int `json:"forgiven,omitzero"`

	// StoppedAlone says that an order for this task has stopped it, or is about to, and not one for the whole run.
	StoppedAlone bool `json:"stoppedAlone,omitzero"`

	Revision *Revision `json:"revision,omitzero"` // until it is merged or given up
	Override Override  `json:"override,omitzero"`
	// Requeued is when its work was merged, if it has to be merged again because the run has a new base.
	Requeued time.Time `json:"requeued,omitzero"`
	// Dropping says that it is about to be dropped or, if it is, to be brought back. DropFailure is why that last did not happen.
	Dropping    bool        `json:"dropping,omitzero"`
	DropFailure *Failure    `json:"dropFailure,omitzero"`
	DroppedFrom plan.Status `json:"droppedFrom,omitzero"` // what it was before

	Rival Rival `json:"rival,omitzero"`
	// BuiltOn names, for a task that is dropped, the rivals that had won among all that it needs.
	BuiltOn []string `json:"builtOn,omitzero"`

	Place     Place      `json:"place,omitzero"`
	Kept      []string   `json:"kept,omitzero"`      // earlier worktrees of the task that hold what could not be sealed
	NotBefore time.Time  `json:"notBefore,omitzero"` // the end of its own back-off
	ResumeAt  time.Time  `json:"resumeAt,omitzero"`  // the end of whatever it waits for
	QueuedAt  time.Time  `json:"queuedAt,omitzero"`  // while it is in the merge queue
	Merged    string     `json:"merged,omitzero"`
	Earlier   []string   `json:"earlier,omitzero"`  // its commits before Merged, oldest first
	Warnings  []string   `json:"warnings,omitzero"` // that outlast an attempt
	Job       string     `json:"job,omitzero"`      // of the work, in earlier attempts
	PastCost  *float64   `json:"pastCost,omitzero"`
	StartTime value.Time `json:"startTime,omitzero"`
	EndTime   value.Time `json:"endTime,omitzero"`
}

func (s *TaskState) queued() bool { return !s.QueuedAt.IsZero() }

// commits are all that it has had merged, oldest first.
func (s *TaskState) commits() []string {
	if s.Merged == "" {
		return nil
	}
	return append(slices.Clip(s.Earlier), s.Merged)
}

func (s *TaskState) setCommits(commits []string) {
	s.Earlier, s.Merged = nil, ""
	if last := len(commits) - 1; last >= 0 {
		s.Earlier, s.Merged = commits[:last], commits[last]
	}
}

// atWork reports that the task's attempt is under way.
func (s *TaskState) atWork() bool { return s.Status.Active() && !s.queued() }

// willWork reports that the task has more to do, without an order from the person.
func (s *TaskState) willWork() bool {
	return s.Status.Active() || s.Status == plan.Pending || s.Status == plan.Waiting
}

// UsesWorktree reports that the task's worktree has its work now.
func (s *TaskState) UsesWorktree() bool { return s.atWork() || s.NeedsItsWorktree() }

// midAttempt reports whether the latest attempt has yet to end.
func (s *TaskState) midAttempt() bool { return s.Attempt.Number > 0 && s.Attempt.EndTime.IsZero() }

// workSucceeded reports whether the latest attempt's agent or command came to a good end.
func (s *TaskState) workSucceeded() bool {
	work := LastJob(s.Attempt.Jobs, StepAgent, StepRun)
	return work != nil && work.Status == value.Text(Succeeded)
}

// NeedsItsWorktree reports whether the task's worktree may hold something that no seal has.
func (s *TaskState) NeedsItsWorktree() bool { return s.Attempt.Unsealed || s.Attempt.Visit != nil }

// keepsWorktree reports whether no other task may have its worktree. An agent finds its conversation by the path.
func (s *TaskState) keepsWorktree() bool {
	mayReturn := s.willWork() && !s.queued() || (s.willWork() || s.Status == plan.Passed) && s.Attempt.Conversation != ""
	return s.Place.Worktree != "" && (mayReturn || s.NeedsItsWorktree())
}

// nextAgent is the agent that the task launches next, if any.
func (s *TaskState) nextAgent(t *plan.Task) *plan.Agent {
	switch a := &s.Attempt; {
	case !s.midAttempt():
		return t.Agent
	case a.Compares != nil && a.Visit == nil:
		return t.Try.Comparer
	case a.Cause == ByHand || a.Visit != nil:
		return nil
	case a.Phase == Proven:
		return t.Review
	case a.Phase == Proving || a.Cause.OnlyChecks():
		return nil
	}
	return t.Agent
}

// Begin starts the task's next attempt, or continues one that was cut short.
func (s TaskState) Begin(place Place, now time.Time) TaskState {
	if !s.midAttempt() {
		s = s.nextAttempt(now)
	}
	s.Status, s.Reason, s.Place, s.NotBefore = plan.Running, "", place, time.Time{}
	s.StartTime, s.EndTime = cmp.Or(s.StartTime, value.At(now)), value.Time{}
	return s.progress(s.Attempt)
}

func (s TaskState) nextAttempt(now time.Time) TaskState {
	last := s.Attempt
	if work := LastJob(last.Jobs, StepAgent, StepRun); work != nil {
		s.Job = work.UUID
	}
	s.Feedback, s.PastCost = cmp.Or(last.Failure, s.Feedback), cost.Sum(s.PastCost, last.CostUSD)
	s.Attempt = Attempt{Number: last.Number + 1, StartTime: value.At(now), Work: last.Work, Jobs: []StepJob{}}
	if last.Number > s.Forgiven {
		s.Attempt.Cause = AfterFailure
	}
	return s
}

func (s TaskState) progress(a Attempt) TaskState {
	s.Attempt, s.Status = a, plan.Running
	if a.Phase != Working {
		s.Status = plan.Checking
	}
	return s
}

// End takes the ending of a visit.
func (s TaskState) End(t *plan.Task, e Ending, now time.Time) TaskState {
	s.Attempt.Visit = nil
	counts := &s.Attempt.Setbacks
	switch e.Result {
	case Passed:
		if s.Attempt.Empty {
			return s.Done("", now)
		}
		s.Status, s.QueuedAt = plan.Checking, now
		return s
	case Rejected:
		return s.Reject(t, e.Failure, now)
	case NoProgress, Asked:
		s.Attempt.EndTime = value.At(now)
		return s.fail(e.Failure, now)
	case Crashed:
		counts.Crashes++
		return s.setBack(e, counts.Crashes, MaxCrashes, backOff(time.Second, counts.Crashes), now)
	case Overloaded:
		counts.Overloads++
		return s.setBack(e, counts.Overloads, maxOverloads, backOff(5*time.Second, counts.Overloads), now)
	case Limited:
		// The limit keeps it waiting, unless it has a fallback.
		counts.Limits++
		return s.setBack(e, counts.Limits, maxLimits, 0, now)
	case Forgot:
		counts.Restarts++
		s.Attempt.Conversation = ""
		return s.setBack(e, counts.Restarts, maxRestarts, 0, now)
	case NoVerdict:
		counts.NoVerdict++
		return s.setBack(e, counts.NoVerdict, maxNoVerdict, 0, now)
	case Deferred:
		s.Status, s.Reason = plan.Pending, ""
		return s
	case Cancelled:
		return s.Stop(now)
	default:
		return s.fail(e.Failure, now)
	}
}

func backOff(first time.Duration, nth int) time.Duration { return min(first<<(nth-1), 5*time.Minute) }

func (s TaskState) setBack(e Ending, count, limit int, pause time.Duration, now time.Time) TaskState {
	if count >= limit {
		last := *e.Failure
		last.Reason = fmt.Sprintf("%s (%s in one attempt)", last.Reason, text.Count(count, "time"))
		return s.fail(&last, now)
	}
	s.Status, s.Reason, s.NotBefore = plan.Waiting, e.Failure.Reason, now.Add(pause)
	return s
}

// Reject spends the attempt. The task gets another if it has any left.
func (s TaskState) Reject(t *plan.Task, f *Failure, now time.Time) TaskState {
	s.Attempt.EndTime, s.QueuedAt, s.Requeued, s.Hint = value.At(now), time.Time{}, time.Time{}, ""
	s.Attempt.Rebase = f.Step == StepMerge || f.Step == StepVerify
	if s.Attempt.Cause.OnlyChecks() || s.Attempt.Number-s.Forgiven >= t.Attempts {
		return s.fail(f, now)
	}
	s.Status, s.Reason, s.Attempt.Failure = plan.Pending, f.Reason, f
	return s
}

// fail gives up. An attempt that has not ended continues from the same step when the task is resumed.
func (s TaskState) fail(f *Failure, now time.Time) TaskState {
	s.Status, s.Reason, s.EndTime = plan.Failed, f.Reason, value.At(now)
	if s.midAttempt() || s.Attempt.Failure == nil && s.Attempt.Number > 0 {
		s.Attempt.Failure = f
	}
	return s
}

// Done takes the task's commit on the run's branch, or "" if it changed nothing.
func (s TaskState) Done(commit string, now time.Time) TaskState {
	if commit != "" {
		s.Earlier, s.Merged = s.commits(), commit
	}
	s.Status, s.Reason, s.QueuedAt, s.Requeued, s.Feedback, s.Revision = plan.Done, "", time.Time{}, time.Time{}, nil, nil
	s.Attempt.EndTime, s.EndTime = value.At(now), value.At(now)
	return s
}

// Stop sets the task aside. It keeps its attempt, and its place in the merge queue.
func (s TaskState) Stop(now time.Time) TaskState {
	s.Status, s.Reason, s.EndTime = plan.Stopped, "", value.At(now)
	return s
}

// Resume lets a stopped task continue, and gives a failed one fresh attempts on top of the run's tip.
func (s TaskState) Resume() TaskState {
	s.StoppedAlone = false
	switch {
	case s.Status == plan.Stopped && s.queued():
		s.Status, s.EndTime = plan.Checking, value.Time{}
		return s
	case s.Status == plan.Stopped:
	case s.Status != plan.Failed:
		return s
	case s.midAttempt():
		s.Forgiven = s.Attempt.Number - 1
		s.Attempt.Failure, s.Attempt.Setbacks = nil, Setbacks{}
		if s.Attempt.Cause == AfterFailure {
			s.Attempt.Cause = OnRequest
		}
	default:
		s.Forgiven, s.Attempt.Rebase = s.Attempt.Number, true
	}
	s.Status, s.Reason, s.NotBefore, s.EndTime = plan.Pending, "", time.Time{}, value.Time{}
	return s
}

// Restart is Resume for a task whose work must be done again, whatever step it had reached.
func (s TaskState) Restart(now time.Time) TaskState {
	if s.midAttempt() {
		s.Attempt.Unsealed = s.NeedsItsWorktree()
		s.Attempt.EndTime, s.Attempt.Visit = value.At(now), nil
	}
	s.Status, s.QueuedAt, s.Requeued = plan.Failed, time.Time{}, time.Time{}
	return s.Resume()
}

// startOver lets go of the task's work, which stays under its refs and, if need be, in its worktree.
func (s TaskState) startOver() TaskState {
	if s.NeedsItsWorktree() {
		s.Kept, s.Place = append(slices.Clip(s.Kept), s.Place.Worktree), Place{}
	}
	s.Attempt.Work = Work{Omitted: s.Attempt.Omitted}
	return s
}

// Skip lets the tasks that need this one continue without it, or without its revision.
func (s TaskState) Skip(now time.Time) TaskState {
	if s.Revision != nil {
		return s.giveUpRevision(now)
	}
	s.Status, s.Reason, s.QueuedAt, s.EndTime = plan.Skipped, "", time.Time{}, value.At(now)
	return s
}

// withJob adds a job of a merge, if there was one, to the attempt that it judged.
func (s TaskState) withJob(j *StepJob) TaskState {
	if j != nil {
		s.Attempt.Jobs = append(slices.Clip(s.Attempt.Jobs), *j)
	}
	return s
}

// NextAgent is the agent that the attempt launches first on its next visit, if any.
func (a Attempt) NextAgent(t *plan.Task) *plan.Agent {
	a.Visit = nil
	return (&TaskState{Attempt: a}).nextAgent(t)
}

func (s TaskState) warn(warning string) TaskState {
	s.Warnings = append(slices.Clip(s.Warnings), warning)
	return s
}
