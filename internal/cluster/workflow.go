package cluster

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run/board"
	"oarlock/internal/run/mirror"
	"oarlock/internal/store"
)

// Past either of these, an execution starts nothing more and continues as new when its activities have
// ended, since none can outlive it. Temporal ends a history at 51,200 events or 50 MB.
const (
	maxEvents       = 12_000
	maxHistoryBytes = 20 << 20
)

// maxTries is how often an activity is offered before the run halts: some 45 minutes of failures.
const maxTries = 100

// driver is the workflow's state. Histories are replayed against it: see TestARecordedHistoryReplays.
type driver struct {
	ctx      workflow.Context
	in       *runInput
	board    *board.Board
	selector workflow.Selector

	calls    int
	attempts []*flight       // by task
	checks   map[int]*flight // by id
	advance  *flight
	busy     int
	unmet    map[string]string // why tasks wait, by queue
	wakeAt   time.Time         // of the first timer
}

// flight is an activity that is under way.
type flight struct {
	task   string // of an attempt
	queue  string
	token  token // with the greatest try that has been heard from
	cancel workflow.CancelFunc
	// stopped says that the task is to stop, and recalled that the next execution will call it again.
	stopped, recalled bool
}

// runWorkflow drives a run as the local controller does, and returns how it ended.
func runWorkflow(ctx workflow.Context, in *runInput) (board.Status, error) {
	if in.Version != workflowVersion {
		return "", errors.New("another release of oarlock has started this run")
	}
	d := &driver{in: in, board: &in.Board, checks: map[int]*flight{}, unmet: map[string]string{}, attempts: make([]*flight, len(in.Outline.Tasks))}
	d.board.Use(in.Name, &in.Outline, board.Running)
	d.board.OnWorkers = true
	if err := d.listen(ctx); err != nil {
		return "", err
	}
	d.call(d.board.UnderWay())
	for {
		moves := board.Moves{Status: board.Running}
		switch {
		case d.board.ShuttingDown():
			d.stopAll()
		case d.busy == 0 && (d.historyIsFull() || workflow.GetInfo(d.ctx).GetContinueAsNewSuggested()):
			d.publish(d.board.Status())
			in.Generation, in.Board = in.Generation+1, summary(d.board)
			return "", workflow.NewContinueAsNewError(d.ctx, workflowName, in)
		case d.historyIsFull():
			d.recallOffers()
		default:
			moves = d.board.Next(workflow.Now(d.ctx), d.limitedUntil)
			d.call(moves)
		}
		if d.busy == 0 && (d.board.ShuttingDown() || !moves.Status.Live()) {
			return d.finish(moves.Status), nil
		}
		if !moves.Status.Live() {
			moves.Status = board.Running
		}
		d.publish(moves.Status)
		d.await(moves.WakeAt)
	}
}

func (d *driver) listen(ctx workflow.Context) error {
	// To cancel the workflow, as Temporal's own tools can, is to stop the run.
	d.ctx, _ = workflow.NewDisconnectedContext(ctx)
	cancelled, resolve := workflow.NewFuture(d.ctx)
	workflow.Go(d.ctx, func(waiting workflow.Context) {
		ctx.Done().Receive(waiting, nil)
		resolve.Set(nil, nil)
	})
	d.selector = workflow.NewSelector(d.ctx).AddFuture(cancelled, func(workflow.Future) { d.apply(board.Order{Verb: board.Stop}) })
	onSignal(d, stopSignal, func(task string) { d.apply(board.Order{Verb: board.Stop, Task: task}) })
	onSignal(d, orderSignal, d.apply)
	onSignal(d, progressSignal, d.progress)
	onSignal(d, unmetSignal, d.explainWait)
	onSignal(d, joinedSignal, func(string) { d.in.Limits = nil })
	return workflow.SetQueryHandler(d.ctx, fundsQuery, func(id string) (board.Funds, error) {
		task, err := d.board.Find(id)
		return d.board.Funds(task), err
	})
}

func onSignal[T any](d *driver, name string, take func(T)) {
	d.selector.AddReceive(workflow.GetSignalChannel(d.ctx, name), func(c workflow.ReceiveChannel, _ bool) {
		var value T
		if c.ReceiveAsync(&value) {
			take(value)
		}
	})
}

// await takes all that has happened, so that one decision serves it all.
func (d *driver) await(wakeAt time.Time) {
	if !wakeAt.IsZero() && (d.wakeAt.IsZero() || wakeAt.Before(d.wakeAt)) {
		d.wakeAt = wakeAt
		pause := max(wakeAt.Sub(workflow.Now(d.ctx)), time.Millisecond)
		d.selector.AddFuture(workflow.NewTimer(d.ctx, pause), func(workflow.Future) { d.wakeAt = time.Time{} })
	}
	d.selector.Select(d.ctx)
	for d.selector.HasPending() {
		d.selector.Select(d.ctx)
	}
}

func (d *driver) historyIsFull() bool {
	info := workflow.GetInfo(d.ctx)
	return info.GetCurrentHistoryLength() > maxEvents || info.GetCurrentHistorySize() > maxHistoryBytes
}

func (d *driver) limitedUntil(a *plan.Agent) time.Time {
	if until := d.in.Limits[agentKey(a)]; until.After(workflow.Now(d.ctx)) {
		return until
	}
	return time.Time{}
}

// publish puts what has changed into the history, where a mirror can read it even if no worker is up.
func (d *driver) publish(status board.Status) {
	d.board.Clock(status, workflow.Now(d.ctx))
	if c := d.board.Change(status, workflow.Now(d.ctx)); !c.Empty() {
		if c.Plan != nil {
			c.Definition = d.in.Run.Definition
		}
		workflow.SideEffect(d.ctx, func(workflow.Context) any { return c })
		d.board.Stored(c)
	}
}

// start calls an activity, which Temporal gives to another worker whenever one fails or falls silent.
func (d *driver) start(queue, name, about string, call func(token) any, ended func(*flight, workflow.Future)) *flight {
	d.calls++
	d.busy++
	f := &flight{queue: queue, token: token{Generation: d.in.Generation, Call: d.calls}}
	var ctx workflow.Context
	ctx, f.cancel = workflow.WithCancel(workflow.WithActivityOptions(d.ctx, workflow.ActivityOptions{
		TaskQueue: queue, Summary: about, HeartbeatTimeout: heartbeatTimeout, WaitForCancellation: true, DisableEagerExecution: true,
		StartToCloseTimeout: 365 * 24 * time.Hour, // jobs have their own
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 500 * time.Millisecond, MaximumInterval: 30 * time.Second, MaximumAttempts: maxTries},
	}))
	d.selector.AddFuture(workflow.ExecuteActivity(ctx, name, call(f.token)), func(result workflow.Future) {
		d.busy--
		ended(f, result)
	})
	return f
}

func (d *driver) call(moves board.Moves) {
	for _, task := range moves.Attempts {
		d.callAttempt(task)
	}
	d.callQueue(moves)
	d.stopMarked()
}

func (d *driver) callAttempt(task int) {
	s, in := d.board.Tasks[task], d.board.Input(task, "")
	// A task that was called before began earlier than now.
	fresh := s.StartTime.Equal(store.At(workflow.Now(d.ctx)).Time) && s.Attempt.Number == 1 && s.Attempt.Worker == ""
	queue := d.in.Pool.taskQueue(mirror.NeedsOf(&in.Task))
	d.board.Offer(task, cmp.Or(s.Reason, d.unmet[queue]))
	call := func(t token) any {
		return attemptCall{
			Run: d.in.Run, Token: t, Task: task, ID: in.Task.ID, Fresh: fresh, Tip: in.Tip, Slot: in.Place.Slot, Attempt: in.Attempt,
			Feedback: in.Feedback, Hint: in.Hint, Reports: in.Reports, Skipped: in.Skipped, Revision: in.Revision, Commits: in.Commits, Override: s.Override,
		}
	}
	d.attempts[task] = d.start(queue, attemptActivity, in.Task.ID, call,
		func(f *flight, result workflow.Future) { d.attempted(slices.Index(d.attempts, f), f, result) })
	d.attempts[task].task = in.Task.ID
}

func (d *driver) attempted(task int, f *flight, result workflow.Future) {
	d.attempts[task] = nil
	var r attemptResult
	if err := result.Get(d.ctx, &r); err != nil {
		r.Outcome = board.Outcome{Attempt: d.board.Tasks[task].Attempt, Ending: board.Ending{Result: board.Cancelled}}
		if !f.stopped && !f.recalled {
			d.halt("task "+d.in.Outline.Tasks[task].ID, err)
		}
	}
	for _, key := range r.Free {
		delete(d.in.Limits, key)
	}
	if len(r.Limits) > 0 && d.in.Limits == nil {
		d.in.Limits = make(limitEnds)
	}
	maps.Copy(d.in.Limits, r.Limits)
	if f.recalled && !f.stopped && r.Ending.Result == board.Cancelled {
		r.Ending.Result = board.Deferred
	}
	d.board.Attempted(task, r.Outcome, workflow.Now(d.ctx))
	if r.Ending.Failure != nil {
		d.publish(d.board.Status()) // before the next attempt takes its place on the board
	}
}

// halt shuts the run down for an activity that no worker could do.
func (d *driver) halt(what string, err error) {
	message := "worker after worker fell silent"
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		message = failure.Message()
	}
	d.board.HaltFor(&board.Halt{
		Code: problem.Failed, Message: "no worker could do " + what + ": " + message,
		Hint: store.Text("see the workers' output, and continue with: oarlock resume " + d.in.Name),
	})
}

func (d *driver) progress(p progress) {
	var err error
	if p.ID != "" {
		p.Task, err = d.board.Find(p.ID)
	}
	if err != nil || p.Task < 0 || p.Task >= len(d.attempts) {
		return
	}
	switch f := d.attempts[p.Task]; {
	case p.LostUSD > 0:
		d.board.AddCost(p.Task, p.LostUSD)
	case f == nil || !p.Token.sameCall(f.token) || p.Token.before(f.token):
	case p.Attempt != nil:
		f.token = p.Token
		d.board.Progress(p.Task, *p.Attempt)
		if d.unmet[f.queue] != "" {
			d.explainWait(unmetQueue{Queue: f.queue})
		}
	default:
		f.token = p.Token
		d.board.Offer(p.Task, p.Trouble)
	}
}

// explainWait gives the tasks that no worker has taken from a queue their reason, or takes it back.
func (d *driver) explainWait(u unmetQueue) {
	d.unmet[u.Queue] = u.Why
	for task, f := range d.attempts {
		if f != nil && f.queue == u.Queue && d.board.Tasks[task].Attempt.Worker == "" {
			d.board.Offer(task, u.Why)
		}
	}
}

func (d *driver) apply(o board.Order) {
	// A refusal goes to its sender in the next change.
	if d.board.Apply(o, workflow.Now(d.ctx)) == nil && o.Edit != nil {
		d.followEdit(o.Edit)
	}
	d.stopMarked()
}

// stopMarked cancels the attempts that the board wants stopped: by an order, or because a rival has won.
func (d *driver) stopMarked() {
	for task, f := range d.attempts {
		if f != nil && !f.stopped && d.board.Tasks[task].StoppedAlone {
			f.stop()
		}
	}
}

// followEdit has later activities use the new plan. Those under way keep theirs, and are known here by id.
func (d *driver) followEdit(e *board.Edit) {
	if needs := mirror.AllNeeds(e.Plan); !slices.EqualFunc(needs, mirror.AllNeeds(&d.in.Outline), slices.Equal) {
		_ = workflow.UpsertMemo(d.ctx, map[string]any{needsKey: needs}) // fails only for what cannot be encoded
	}
	flights := d.attempts
	d.in.Outline, d.in.Run.Definition, d.attempts = *e.Plan, e.Definition, make([]*flight, len(e.Plan.Tasks))
	for _, f := range flights {
		if f != nil {
			task, _ := d.board.Find(f.task)
			d.attempts[task] = f
		}
	}
}

func (d *driver) stopAll() {
	for _, f := range d.attempts {
		f.stop()
	}
	for _, c := range d.board.Queue.Checks {
		d.checks[c.ID].stop()
	}
	d.advance.stop()
}

func (f *flight) stop() {
	if f != nil {
		f.stopped = true
		f.cancel()
	}
}

// recallOffers takes back the tasks that no worker has, since there may be none for them.
func (d *driver) recallOffers() {
	for task, f := range d.attempts {
		if f != nil && d.board.Tasks[task].Attempt.Worker == "" {
			f.recalled = true
			f.cancel()
		}
	}
}

// finish leaves the result on the remote, where it outlives Temporal's record, and then publishes it.
func (d *driver) finish(status board.Status) board.Status {
	now := workflow.Now(d.ctx)
	if d.board.ShuttingDown() {
		status = d.board.ShutDown(now)
	}
	d.board.Clock(status, now)
	short := summary(d.board)
	call := finishCall{Run: d.in.Run, Name: d.in.Name, Token: token{Generation: d.in.Generation, Call: d.calls + 1}, Result: short.Whole(status, now)}
	call.Result.Halt = d.board.Halt
	// Local, so that `oarlock stop` can end a run that has no worker.
	ctx := workflow.WithLocalActivityOptions(d.ctx, workflow.LocalActivityOptions{
		StartToCloseTimeout: 2 * time.Minute, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 2},
	})
	var halt *board.Halt
	// Without it the run has ended all the same, as its history says.
	if workflow.ExecuteLocalActivity(ctx, finishActivity, call).Get(ctx, &halt) == nil && halt != nil {
		d.board.Halt, status = cmp.Or(d.board.Halt, halt), board.Failed
	}
	d.publish(status)
	return status
}
