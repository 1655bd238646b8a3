package supervisor

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"oarlock/internal/adapter"
	"oarlock/internal/agent"
	"oarlock/internal/backend"
	"oarlock/internal/commitmsg"
	"oarlock/internal/cost"
	"oarlock/internal/failpoint"
	"oarlock/internal/fleet"
	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/job/log"
	"oarlock/internal/job/reason"
	"oarlock/internal/job/watch"
	"oarlock/internal/limit"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// LaunchResource is a launch's processes. EnsureDead releases it.
const LaunchResource store.ResourceKind = "launch"

func launchResource(j *job.Job, id string) store.Resource {
	return store.Resource{Kind: LaunchResource, Name: id, Owner: j.UUID, Repo: store.Text(j.Repo)}
}

// maxText is how much of an agent's final text its record keeps.
const maxText = 128 << 10

// closeLaunch records how the latest launch ended. With retries, it also makes the job wait for another if one is due.
func (js *Jobs) closeLaunch(j *job.Job, seen watch.Result, retries *reason.Retries) error {
	f, warnings := gather(j, seen)
	js.explainRefusals(j, f.Outcome)
	status, ending := statusOf(f), reason.Judge(f)
	blameSandbox(j, f, &ending)
	if j.Last().Setup && status == job.Failed {
		ending.Evidence = strings.TrimSuffix("the worktree's setup failed: "+ending.Evidence, ": ")
	}
	var again *reason.Retry
	if retries != nil && seen.Unreleased == nil {
		again = retryAfter(j, retries, status, ending)
		ending.TryOnce = ending.TryOnce && again != nil // it has had its one more launch
	}
	failpoint.Hit("job.exited")
	var woken []*job.Job
	err := js.insist(j, func(tx *store.Tx, j *job.Job) (err error) {
		if err := noteOutput(tx, j, seen.Output, f.Outcome); err != nil {
			return err
		}
		if seen.Output.Emptied {
			j.ForgetOffsets()
		}
		l := j.Current()
		l.Status, l.Ending, l.EndTime, l.LogTo = status, ending, tx.Now, seen.Output.Offset()
		l.Warnings = append(l.Warnings, warnings...)
		if l.Setup {
			j.Worktree.SetUp = status == job.Succeeded
		}
		if err := errors.Join(
			tx.Emit(job.EventExited, j.Subject(), endData(status, ending)),
			tx.Released(launchResource(j, l.ID), seen.Unreleased)); err != nil {
			return err
		}
		if woken, err = js.noteLimit(tx, j, f.Outcome); err != nil || again == nil {
			return errors.Join(err, js.leaveFleet(tx, j))
		}
		return js.schedule(tx, j, *again)
	})
	failpoint.Hit("job.closed")
	for _, waiter := range woken {
		_ = waiter.Shim.Signal(lookSignal) // or it wakes at the time that it had
	}
	return err
}

// insist is update for a result that would be lost with this process. A shim keeps trying while the disk is full.
func (js *Jobs) insist(j *job.Job, change func(*store.Tx, *job.Job) error) error {
	const patience = 2 * time.Minute
	err := js.Store.WithReserve(func() error { return js.update(j, change) })
	for pause := time.Second; err != nil && js.inShim && pause < patience && !problem.Is(err, problem.UnknownName); pause *= 2 {
		time.Sleep(pause)
		err = js.update(j, change)
	}
	return err
}

func endData(status job.Status, e reason.Ending) store.Data {
	return store.Data{"status": status, "exitCode": e.ExitCode, "exitReason": store.Text(e.ExitReason())}
}

// noteOutput takes what an agent's launch has shown into its record.
func noteOutput(tx *store.Tx, j *job.Job, output *log.Follower, outcome *adapter.Outcome) error {
	if j.Spec.Agent == nil || j.Last().Setup {
		return nil
	}
	record, err := agent.OfJob(tx, j.UUID)
	if err != nil {
		return err
	}
	l, hooked, progress := j.Current(), record != nil && record.Hooked(), output.Progress()
	if outcome != nil {
		l.Text, l.Answer, l.Refusals = text.HeadTail(outcome.Text, maxText), outcome.Answer, outcome.Refusals
		l.Unfinished = outcome.Unfinished
		if j.Worktree != nil || j.Spec.Owner.Task != "" {
			l.Text, l.Message = commitmsg.Cut(l.Text)
		}
	} else if hooked && record.Task != "" { // a CLI saves no conversation before its first prompt
		progress.ConversationID, l.Text = string(record.ConversationID), string(record.LastMessage)
	}
	j.NoteProgress(progress)
	if err := countCost(tx, j); err != nil {
		return err
	}
	if outcome != nil && outcome.Failure != nil && outcome.Failure.Class == adapter.NoConversation {
		j.ConversationID = ""
		return nil
	}
	if progress.ConversationID == "" || outcome != nil && !output.Spoke {
		return nil
	}
	if !hooked && j.ExpectsHooks() {
		l.Warnings = append(l.Warnings, j.Unguarded())
	}
	return changeInputs(tx, j.UUID, func(in *inputs) { in.Pending = "" })
}

// abandon ends a job whose launch could not begin.
func (js *Jobs) abandon(ctx context.Context, j *job.Job, cause error) error {
	p := problem.Of(cause)
	ending := reason.Ending{Evidence: p.Message, Fix: p.Hint}
	switch {
	case p.Code == job.BudgetSpent:
		ending.Reason = reason.OverBudget
	case errors.Is(cause, unix.ENOSPC):
		ending.Reason = reason.DiskFull
	}
	if j.Next == nil {
		err := js.update(j, func(tx *store.Tx, j *job.Job) error {
			l := j.Current()
			l.Status, l.Ending, l.EndTime, l.LogTo = job.Failed, ending, tx.Now, l.LogFrom
			return nil
		})
		if err != nil {
			return err
		}
		_ = js.releaseLaunches(ctx, j) // a failure stays on record
	}
	return js.finish(ctx, j, job.Failed, ending)
}

// finishAsLast ends a job as its latest launch ended.
func (js *Jobs) finishAsLast(ctx context.Context, j *job.Job) error {
	if j.Status.Ended() {
		return nil
	}
	last := j.Last()
	if last.Setup && last.Status == job.Succeeded {
		return js.finish(ctx, j, job.Lost, reason.Ending{Evidence: "it was cut off after its setup", Interrupted: true})
	}
	return js.finish(ctx, j, last.Status, last.Ending)
}

// finish seals the job's worktree, records its end and ends its agent. Its launches are over.
func (js *Jobs) finish(ctx context.Context, j *job.Job, status job.Status, ending reason.Ending) error {
	b, l, err := js.backendOf(j)
	if err != nil {
		return err
	}
	var before, question string
	if j.Worktree != nil {
		before = j.Worktree.Change().To
		if status, ending, err = js.afterFormat(ctx, j, status, ending); err != nil {
			return err
		}
		if err := js.seal(ctx, j); err != nil {
			return err
		}
		failpoint.Hit("job.sealed")
	}
	status, ending = unlessUnfinished(j, status, ending)
	if status == job.Succeeded {
		question = js.question(ctx, j, before)
	}
	err = js.insist(j, func(tx *store.Tx, j *job.Job) error {
		j.Status, j.Ending, j.EndTime, j.ResumeAt, j.Request, j.Question = status, ending, tx.Now, store.Time{}, "", question
		return errors.Join(tx.Emit(job.EventEnded, j.Subject(), endData(status, ending)), agent.JobEnded(tx, j.UUID), js.leaveFleet(tx, j))
	})
	if err != nil {
		return err
	}
	failpoint.Hit("job.ended")
	_ = b.Finish(ctx, l) // a failed release stays on record, beside the result
	return nil
}

// gather adds to what was seen of a launch's end, and returns what a person should know beside its verdict.
func gather(j *job.Job, seen watch.Result) (f reason.Facts, warnings []string) {
	seen.Output.Drain()
	f = seen.Facts
	f.Timeout, f.Stall = j.Timeout(j.Last().Setup), j.Spec.Stall
	f.Rebooted = j.Shim.Rebooted() || j.Last().Handle.Process.Rebooted()
	code := 1
	if f.Exit.Code != nil {
		code = *f.Exit.Code
	}
	if f.Cut == reason.CutLingering {
		code, warnings = 0, []string{"the coding CLI did not exit after its result, so it was ended"}
	}
	if err := seen.Output.Uncapped; err != nil {
		warnings = append(warnings, "its log could not be kept under --max-log: "+err.Error())
	}
	if backend.HasGap(j.LogPath) {
		warnings = append(warnings, "some of its output could not be written to its log, as on a full disk")
	}
	if stream := seen.Output.Stream; stream != nil {
		f.Outcome, f.Finished = new(stream.Outcome(code, time.Now())), stream.Progress().Finished
		if err := limit.Reclassify(f.Outcome.Failure); err != nil {
			warnings = append(warnings, err.Error())
		}
		if seen.Output.Answered {
			f.Outcome.Failure.AfterAnswer()
		}
	}
	if !f.Succeeded() {
		f.LastLines, f.FullDisk = seen.Output.LastLines(), reason.FullDisk(j.Dir(), j.LogPath)
	}
	return f, warnings
}

func statusOf(f reason.Facts) job.Status {
	switch {
	case f.Succeeded():
		return job.Succeeded
	case f.Stopped():
		return job.Stopped
	case f.Lost():
		return job.Lost
	}
	return job.Failed
}

// question is what a job's agent waits to be told, if it has changed nothing since before, its seal when it was last launched.
func (js *Jobs) question(ctx context.Context, j *job.Job, before string) string {
	a := j.Spec.Agent
	if a == nil || a.Interactive || a.Schema != "" || j.Spec.Owner.Run != "" {
		return ""
	}
	question := text.QuestionIn(j.Last().Text)
	if question == "" {
		return ""
	}
	// If it cannot be told whether anything has changed, the question is worth a look.
	var changed []string
	if w := j.Worktree; w != nil {
		changed, _ = git.Bare(j.Repo).Changed(ctx, before, w.Change().To)
	} else if record, _ := store.Get(js.Store, func(tx *store.Tx) (*agent.Record, error) { return agent.OfJob(tx, j.UUID) }); record != nil {
		changed = record.Claims
	}
	if len(changed) > 0 {
		return ""
	}
	return question
}

// countCost puts a price on the latest launch's tokens if need be, and counts it toward dailyBudget.
func countCost(tx *store.Tx, j *job.Job) error {
	l := j.Current()
	// A CLI that knows no price for a model reports 0.
	if cost.OrZero(l.Own.CostUSD) == 0 && l.Own.Tokens != nil {
		l.Own.CostUSD = cmp.Or(fleet.ReadLimits().Cost(j.Spec.Agent.Kind, j.Use().Model, *l.Own.Tokens), l.Own.CostUSD)
	}
	if cost.OrZero(l.Own.CostUSD) == 0 {
		return nil
	}
	return fleet.Spend(tx, l.ID, *l.Own.CostUSD)
}
