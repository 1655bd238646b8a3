package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"oarlock/internal/cluster/capacity"
	"oarlock/internal/cost"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/remote"
	"oarlock/internal/run/board"
	"oarlock/internal/run/mirror"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// A worker whose account is under a limit, or logged out, hands a task back to Temporal for
// another worker, until the task has been offered `offers` times.
const (
	offers     = 8
	offerPause = 400 * time.Millisecond
	// loggedOutFor is how long a worker does not try a CLI again, unless no other worker takes the task.
	loggedOutFor = 10 * time.Minute
)

// attempt is the activity that takes a task as far as step.Steps.Attempt does.
func (w *worker) attempt(ctx context.Context, call attemptCall, p *capacity.Permits) (attemptResult, error) {
	if !w.slots.Take() {
		return attemptResult{}, passOn(w.spec.Name+" has no free slot", 50*time.Millisecond)
	}
	v := &visit{w: w, permits: p, call: call}
	defer func() {
		if !v.left {
			w.slots.Give()
		}
	}()
	l, end := w.lease(ctx, call.Token)
	defer end()
	g, e, leave, err := w.host(l, call.Run)
	defer leave()
	if err == nil && (call.Task < 0 || call.Task >= len(e.Plan.Tasks)) {
		err = fmt.Errorf("the plan has no task %d", call.Task)
	}
	if err != nil {
		return attemptResult{}, w.giveBack(l, call, call.Run.UUID, err)
	}
	task := new(call.Override.On(e.Plan.Tasks[call.Task]))
	if talk := call.Attempt.Conversation; call.Revision != nil && talk != "" && l.token.Try < offers {
		if _, err := w.jobs.Get(l, talk); problem.Is(err, problem.UnknownName) {
			return attemptResult{}, passOn(w.spec.Name+" does not have the task's conversation", offerPause)
		}
	}
	if why := w.cannotLaunch(e, call.Attempt.NextAgent(task)); why != "" && l.token.Try < offers {
		return attemptResult{}, passOn(why, offerPause)
	}
	// After the last offer the task's first step is refused here, with this reason.
	if err := step.CheckSandbox(l, e.Plan); err != nil && l.token.Try < offers {
		return attemptResult{}, passOn(w.spec.Name+": "+err.Error(), offerPause)
	}

	w.warn(w.store.MakeRoom(store.LowSpace))
	v.hosted, v.runVersion, v.lease, v.task = g, e, l, task
	outcome, err := v.run()
	if err != nil {
		return attemptResult{}, w.giveBack(l, call, v.name(), err)
	}
	w.log.Printf("%s: %s", v.name(), outcome.Ending.Error())
	if outcome.Ending.Result == board.LoggedOut {
		w.loggedOut.Store(outcome.Ending.Kind, time.Now().Add(loggedOutFor))
		if l.token.Try < offers {
			return attemptResult{}, passOn(outcome.Ending.Error(), offerPause)
		}
	}
	result := attemptResult{Outcome: outcome, Free: w.freeAgents(e)}
	if outcome.Ending.Result == board.Deferred && l.token.Try >= offers {
		result.Limits = limitsOn(e, outcome.Attempt.NextAgent(task))
	}
	return result, nil
}

// cannotLaunch says why neither the agent nor its fallback would start on this worker, or returns "".
func (w *worker) cannotLaunch(e *runVersion, agent *plan.Agent) string {
	if agent == nil {
		return ""
	}
	if until, ok := w.loggedOut.Load(string(agent.Kind)); ok && time.Now().Before(until.(time.Time)) {
		return fmt.Sprintf("%s is logged out on %s", agent.Kind, w.spec.Name)
	}
	if len(limitsOn(e, agent)) > 0 {
		return fmt.Sprintf("%s is under a usage limit on %s", agent.Kind, w.spec.Name)
	}
	return ""
}

// limitsOn gives the limits on an agent and its fallback, or nil if one of them is free.
func limitsOn(e *runVersion, agent *plan.Agent) limitEnds {
	limits, limitedUntil := make(limitEnds), e.steps.LimitedUntil()
	for a := agent; a != nil; a = a.Fallback {
		limits[agentKey(a)] = limitedUntil(a)
		if limits[agentKey(a)].IsZero() {
			return nil
		}
	}
	return limits
}

// freeAgents lists the plan's agents that this worker could launch now.
func (w *worker) freeAgents(e *runVersion) (free []string) {
	limitedUntil, seen := e.steps.LimitedUntil(), make(map[string]bool)
	for i := range e.Plan.Tasks {
		for _, a := range e.Plan.Tasks[i].Agents() {
			if key := agentKey(a); !seen[key] && limitedUntil(a).IsZero() {
				seen[key] = true
				if need := mirror.NeedOf(a); need == "" || isInstalled(need) {
					free = append(free, key)
				}
			}
		}
	}
	return free
}

// giveBack ends an activity that this worker could not do, so that Temporal offers it again.
func (w *worker) giveBack(l *lease, call attemptCall, name string, err error) error {
	why, moved := w.logEarlyEnd(name, err)
	if moved {
		return passOn(why, time.Millisecond)
	}
	// Tell the workflow only the first few times, since each signal adds to its history.
	if l.token.Try <= 2*offers {
		_ = l.tell(call.Run.UUID, progress{Task: call.Task, ID: call.ID, Trouble: why})
	}
	return passOn(why, 0)
}

// logEarlyEnd logs why an activity ends early, and words it for a payload. moved says that nothing is at fault.
func (w *worker) logEarlyEnd(name string, err error) (why string, moved bool) {
	w.log.Printf("%s: given back: %v", name, err)
	why = text.Line("worker "+w.spec.Name+": "+w.masking()(problem.Of(err).Message), 500)
	for _, cause := range []error{errFenced, errStopped, errLost, errCutOff, errHandedBack} {
		moved = moved || errors.Is(err, cause)
	}
	return why, moved
}

func (v *visit) name() string { return v.Site.Name + "/" + v.task.ID }

// run returns an outcome that is on the remote, with its long texts replaced by blob ids.
func (v *visit) run() (board.Outcome, error) {
	endTurn, err := v.hosted.takeTurn(v.lease, v.task.ID)
	if err != nil {
		return board.Outcome{}, err
	}
	defer endTurn()
	last, err := v.takeFence()
	if err != nil {
		return board.Outcome{}, err
	}
	// An earlier try of this call has pushed its outcome, and its worker died before it could tell Temporal.
	if last.Ending != nil && last.EndedBy.sameCall(v.lease.token) && last.Ending.Result != board.LoggedOut {
		return board.Outcome{Attempt: *last.Attempt, Ending: *last.Ending}, nil
	}
	in, err := v.input(last)
	if err != nil {
		return board.Outcome{}, err
	}
	v.w.log.Printf("%s: attempt %d", v.name(), in.Attempt.Number)
	v.path, v.pushed, v.latest = step.WorktreePath(v.w.store, v.Site, in.Place.Worktree), in.Attempt, in.Attempt

	stopCheckpoints := v.checkpoints()
	outcome, err := v.attempt(in)
	stopCheckpoints()
	cause := context.Cause(v.lease)
	if err == nil && outcome.Ending.Result == board.Cancelled && cause != nil && !errors.Is(cause, errStopped) {
		err = cause
	}
	if err != nil {
		return v.giveUp(in.Place.Worktree, outcome.Attempt, err)
	}
	// Work that has passed is sealed, so the next task may begin while it is pushed.
	passed := outcome.Ending.Result == board.Passed
	if passed && v.permits.GiveEarly() {
		v.left = true
		v.hosted.free(in.Place.Worktree)
	}
	payload, err := v.conclude(outcome)
	switch {
	case err != nil:
		return v.giveUp(in.Place.Worktree, outcome.Attempt, err)
	case v.left:
	case outcome.Attempt.Unsealed || outcome.Attempt.Conversation != "" && !passed:
		v.hosted.keepFor(in.Place.Worktree, v.task.ID, outcome.Attempt.Unsealed)
	default:
		v.hosted.free(in.Place.Worktree)
	}
	return payload, nil
}

// attempt launches an agent again here if it has only used up its share of the budget: no other worker has its conversation.
func (v *visit) attempt(in board.AttemptInput) (board.Outcome, error) {
	for {
		o, err := v.steps.Attempt(v.lease, v.Site, in, v)
		paid := cost.OrZero(o.Attempt.CostUSD) > cost.OrZero(in.Attempt.CostUSD)
		if err != nil || o.Ending.Result != board.Deferred || !paid {
			return o, err
		}
		in.Attempt, in.Attempt.Visit = o.Attempt, nil
	}
}

// takeFence returns what the task's last owner left. The first has nobody to lock out, so it skips that push.
func (v *visit) takeFence() (record, error) {
	ref := mirror.TaskFence(v.task.ID)
	v.fence = newFence(v.w.clone.Remote, v.ref.refs()+ref, v.lease.token)
	if v.call.Fresh && v.lease.token.Try == 1 && !v.call.Attempt.Cause.OnlyChecks() {
		return record{}, v.w.clone.fetch(v.lease, v.ref, []string{v.call.Tip}, tipRef)
	}
	again := false
	return v.fence.claim(v.lease, func() (string, error) {
		// A merge deletes the task's fence, and a fetch deletes nothing here. So a task that is revised may find a stale copy.
		if again {
			if err := v.w.clone.deleteRefs(v.lease, []string{v.ref.tracking() + ref}); err != nil {
				return "", err
			}
		}
		again = true
		// The plan's ref has any seal that the person has made for a recheck.
		return v.ref.tracking() + ref, v.w.clone.fetch(v.lease, v.ref, nil, tipRef, planRef, mirror.TaskFolder(v.task.ID)+"/*")
	}, nil)
}

// input joins the call, the definition and the last checkpoint, and takes a worktree.
func (v *visit) input(last record) (in board.AttemptInput, err error) {
	v.call.Attempt = fromCheckpoint(v.call.Attempt, last)
	fetchTexts := func() error { return v.w.clone.fetch(v.lease, v.ref, nil, "*") }
	call, err := fromBlobs(v.lease, v.w.clone.Remote, fetchTexts, func(x texts) attemptCall { return x.call(v.call) })
	if err != nil {
		return in, err
	}
	var rivals []string
	for _, c := range call.Attempt.Compares {
		rivals = append(rivals, mirror.TaskFolder(c.Task)+"/*")
	}
	if len(rivals) > 0 {
		if err := v.w.clone.fetch(v.lease, v.ref, nil, rivals...); err != nil {
			return in, err
		}
	}
	call.Attempt.Worker = store.Text(v.w.spec.Name)
	in = board.AttemptInput{
		Run: v.Site.Name, Rules: v.rules, Task: *v.task, Tip: call.Tip, Attempt: call.Attempt, Feedback: call.Feedback, Hint: call.Hint,
		Reports: call.Reports, Skipped: call.Skipped, Revision: call.Revision, Commits: call.Commits, Handoff: v.Handoff, Place: board.Place{Slot: call.Slot},
	}
	in.Place.Worktree, err = v.hosted.place(v.lease, v.Site, v.task.ID, &in.Attempt, in.Revision != nil)
	return in, err
}

// fromCheckpoint is the attempt that the workflow knows, with the work of its last checkpoint.
func fromCheckpoint(a board.Attempt, last record) board.Attempt {
	if saved := last.Attempt; saved != nil && saved.Number == a.Number {
		conversation := a.Conversation
		a.Work, a.Start, a.Phase = saved.Work, saved.Start, saved.Phase
		a.Conversation = ""
		if last.Ending != nil {
			a.Conversation = conversation
		}
		a.Jobs, a.CostUSD = joinJobs(saved.Jobs, a.Jobs), saved.CostUSD
	}
	a.Visit = nil
	return a
}

// joinJobs adds the jobs that began after a checkpoint, and marks those that nobody saw end.
func joinJobs(saved, told []board.StepJob) []board.StepJob {
	jobs := append([]board.StepJob{}, saved...)
	if len(told) > len(saved) {
		jobs = append(jobs, told[len(saved):]...)
	}
	for i := range jobs {
		if jobs[i].Status == "" {
			jobs[i].Status, jobs[i].EndTime = "lost", store.Now()
		}
	}
	return jobs
}

// giveUp ends a visit that has no outcome on the remote. Its jobs stop, and its work is kept.
func (v *visit) giveUp(worktree string, a board.Attempt, cause error) (board.Outcome, error) {
	ctx := context.WithoutCancel(v.lease)
	kept, err := v.keep(ctx, worktree, a)
	if err != nil {
		v.w.log.Printf("%s: warning: %v", v.name(), err)
	}
	_, refused := errors.AsType[refusedError](cause)
	if !refused && !errors.Is(cause, errFenced) && !problem.Is(cause, remote.Unreachable) && v.push(ctx, a, nil) == nil {
		return board.Outcome{}, cause
	}
	v.w.log.Printf("%s: its work since the last checkpoint is at %s in %s", v.name(), kept, v.w.clone.Repo.Repo)
	if lost := cost.OrZero(v.withLiveCost(ctx, a).CostUSD) - cost.OrZero(v.pushed.CostUSD); lost > 0 {
		_ = v.lease.tell(v.ref.UUID, progress{Task: v.call.Task, ID: v.task.ID, LostUSD: lost})
	}
	if !refused {
		return board.Outcome{}, cause
	}
	// Another worker would do the same work, at the same cost, and be refused too.
	reason := fmt.Sprintf("%s: %s; the work is at %s on %s", board.StepSeal, problem.Of(cause).Message, kept, v.w.spec.Name)
	failure := &board.Failure{Step: board.StepSeal, Reason: text.Line(reason, 1000)}
	return toBlobs(v.fence.files, v.call.Tip, v.w.masking()).outcome(board.Outcome{Attempt: v.pushed, Ending: board.Ending{Result: board.Unable, Failure: failure}}), nil
}

// keep puts the attempt's work under a ref that outlasts the run, and frees its worktree.
func (v *visit) keep(ctx context.Context, worktree string, a board.Attempt) (ref string, err error) {
	if v.left {
		ref = abandonedRef(v.path)
		return ref, v.w.clone.Repo.SetRef(ctx, ref, cmp.Or(string(a.Seal), a.Base))
	}
	if ref, err = v.w.abandon(ctx, v.path); err == nil {
		v.hosted.free(worktree)
	}
	return ref, err
}
