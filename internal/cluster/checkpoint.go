package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"oarlock/internal/cluster/capacity"
	"oarlock/internal/cost"
	"oarlock/internal/job/log"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/plan"
	"oarlock/internal/proc"
	"oarlock/internal/remote"
	"oarlock/internal/run/board"
	"oarlock/internal/run/mirror"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/worktree"
)

// visit is one try of an attempt's activity. It is the attempt's step.AttemptJournal.
type visit struct {
	w      *worker
	hosted *hostedRun
	*runVersion
	lease *lease
	call  attemptCall
	task  *plan.Task
	path  string // of its worktree

	permits *capacity.Permits
	left    bool // it has given up its slot and its worktree

	// mu keeps the next job from starting while a checkpoint looks at the worktree.
	mu     sync.Mutex
	fence  *fence
	latest board.Attempt // as the step last saved it
	pushed board.Attempt // as the remote has it
	tree   string        // of the last checkpoint
	logs   logTails
	behind bool // the remote lacks something that a checkpoint has found
}

// Save tells the workflow which job comes next. A new seal or cost must outlive this worker, so it is pushed first.
func (v *visit) Save(a board.Attempt) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.latest = a
	err := v.save(a)
	if errors.Is(err, errFenced) {
		v.lease.cancel(errFenced)
	}
	if len(a.Jobs) > 0 && a.Jobs[len(a.Jobs)-1].Step == board.StepTeardown {
		return nil // the teardown must run here even if another worker has the task now
	}
	return err
}

func (v *visit) save(a board.Attempt) error {
	if err := v.lease.check(); err != nil {
		return err
	}
	if a.Seal != v.pushed.Seal || cost.OrZero(a.CostUSD) != cost.OrZero(v.pushed.CostUSD) {
		if err := v.push(context.WithoutCancel(v.lease), a, nil); err != nil {
			return err
		}
	}
	// A failure is ignored, so that the work continues while the server restarts.
	_ = v.tell(a)
	return nil
}

func (v *visit) tell(a board.Attempt) error {
	return v.lease.tell(v.ref.UUID, progress{Task: v.call.Task, ID: v.task.ID, Attempt: new(toBlobs(v.fence.files, v.call.Tip, v.w.masking()).attempt(a))})
}

// Funds asks the workflow, which has heard of every worker's costs and shares.
func (v *visit) Funds() (p board.Funds, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for {
		ctx, cancel := context.WithTimeout(v.lease, callPatience)
		answer, err := v.w.server.QueryWorkflow(ctx, workflowID(v.ref.UUID), v.lease.info.WorkflowExecution.RunID, fundsQuery, v.task.ID)
		cancel()
		if err == nil {
			err = answer.Get(&p)
			return p, err
		}
		if proc.SleepUntil(v.lease, time.Now().Add(time.Second)) != nil {
			return p, context.Cause(v.lease)
		}
		_ = v.tell(v.latest)
	}
}

// push puts the attempt, its seal and the ends of its logs on the remote.
func (v *visit) push(ctx context.Context, a board.Attempt, ending *board.Ending) error {
	// With no fence to push against, only the server can tell whether another worker has finished the task meanwhile.
	if v.fence.at == "" {
		if err := v.lease.check(); errors.Is(err, errLost) {
			return err
		}
	}
	mask := v.w.masking()
	v.logs.add(ctx, v.w.jobs, a.Jobs, v.fence.files, mask)
	r := record{Attempt: new(toBlobs(v.fence.files, v.call.Tip, mask).attempt(a))}
	if ending != nil {
		r.Ending, r.EndedBy = ending, v.lease.token
	}
	var updates []remote.Update
	if a.Seal != "" {
		updates = append(updates, remote.Update{Ref: v.Site.SealRef(v.task.ID, a.Number), To: string(a.Seal)})
	}
	if err := v.fence.advance(ctx, r, updates...); err != nil {
		return err
	}
	v.pushed, v.behind = a, false
	return nil
}

// conclude pushes the outcome, and returns it as a payload.
func (v *visit) conclude(o board.Outcome) (board.Outcome, error) {
	ctx, payload := context.WithoutCancel(v.lease), toBlobs(v.fence.files, v.call.Tip, v.w.masking()).outcome(o)
	err := v.push(ctx, o.Attempt, &payload.Ending)
	if err == nil && o.Ending.Result == board.Passed {
		v.w.warn(v.w.clone.drop(ctx, v.Site.SealRef(v.task.ID, o.Attempt.Number)))
	}
	return payload, err
}

// checkpoints pushes the work now and then, until stop is called.
func (v *visit) checkpoints() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() {
		every(ctx, time.Duration(v.w.spec.Checkpoint), func() {
			if err := v.checkpoint(); errors.Is(err, errFenced) {
				v.lease.cancel(errFenced)
			} else if err != nil && v.lease.Err() == nil {
				v.w.log.Printf("%s: warning: no checkpoint: %v", v.name(), err)
			}
		})
	})
	return func() {
		cancel()
		wg.Wait()
	}
}

// checkpoint pushes the files as they are, if the author is at work on them, and whatever the logs have gained.
func (v *visit) checkpoint() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if err := v.lease.check(); err != nil || len(v.latest.Jobs) == 0 {
		return err
	}
	ctx := context.WithoutCancel(v.lease)
	a := v.withLiveCost(ctx, v.latest)
	costly := cost.OrZero(a.CostUSD) != cost.OrZero(v.pushed.CostUSD)
	v.behind = v.logs.add(ctx, v.w.jobs, a.Jobs, v.fence.files, v.w.masking()) || v.behind || costly
	if now := a.Jobs[len(a.Jobs)-1]; now.Status == "" && (now.Step == board.StepAgent || now.Step == board.StepRun) {
		if err := v.snapshot(ctx, &a); err != nil {
			return err
		}
		v.behind = v.behind || a.Seal != v.pushed.Seal
	}
	if !v.behind {
		return nil
	}
	if err := v.push(ctx, a, nil); err != nil {
		v.tree = ""
		return err
	}
	if costly && v.rules.Budget > 0 {
		_ = v.tell(a)
	}
	return nil
}

// snapshot commits the worktree's files where their seal will be. Half of a git operation is nothing that another
// worker could continue from, so then the last checkpoint stands.
func (v *visit) snapshot(ctx context.Context, a *board.Attempt) error {
	t, err := worktree.Find(v.w.store, v.path)
	if err != nil || t == nil {
		return err
	}
	now, err := t.Snapshot(ctx, v.Site.Describe(v.task.ID, a.Work))
	if err != nil {
		return err
	}
	if now.Unfinished || now.Files == v.tree {
		if v.pushed.Seal != "" {
			a.Base, a.Seal = v.pushed.Base, v.pushed.Seal
		}
		return nil
	}
	parent := now.From
	if parent == a.Base {
		parent = a.Head()
	}
	commit, err := v.Site.Commit(ctx, now.Files, parent, fmt.Sprintf("Checkpoint of attempt %d at %s", a.Number, v.name()))
	if err == nil {
		v.tree, a.Base, a.Seal = now.Files, now.From, store.Text(commit)
	}
	return err
}

// withLiveCost counts what a job that has not ended has spent so far.
func (v *visit) withLiveCost(ctx context.Context, a board.Attempt) board.Attempt {
	last := len(a.Jobs) - 1
	if last < 0 || a.Jobs[last].CostUSD != nil {
		return a
	}
	if j, err := v.w.jobs.Get(ctx, a.Jobs[last].UUID); err == nil && j.Usage().CostUSD != nil {
		a.Jobs = slices.Clone(a.Jobs)
		a.Jobs[last].CostUSD, a.CostUSD = j.Usage().CostUSD, cost.Sum(a.CostUSD, j.Usage().CostUSD)
	}
	return a
}

// How much of a log's end a worker pushes.
const (
	tailLines = 1000
	tailBytes = 128 << 10
)

// logTails remembers how long each job's log was when its end was last taken.
type logTails map[string]int64

// add puts the end of each log that has grown into files, and reports whether there was one. A job of
// another worker is not found here, and its log is in the fence already.
func (seen *logTails) add(ctx context.Context, jobs *supervisor.Jobs, of []board.StepJob, files map[string][]byte, mask func(string) string) (news bool) {
	if *seen == nil {
		*seen = make(logTails)
	}
	for _, stepJob := range of {
		j, err := jobs.Get(ctx, stepJob.UUID)
		if err != nil {
			continue
		}
		info, err := os.Stat(j.LogPath)
		if err != nil || info.Size() == (*seen)[j.UUID] {
			continue
		}
		tail := text.Tail{Limit: tailBytes}
		// A log that gives nothing yet is read again next time.
		if jobs.Print(ctx, j, &tail, log.PrintOptions{Tail: tailLines}) == nil && tail.String() != "" {
			(*seen)[j.UUID], files[mirror.LogFile(j.UUID)], news = info.Size(), []byte(mask(text.Clean(tail.String()))), true
		}
	}
	return news
}
