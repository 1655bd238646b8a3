package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"oarlock/internal/adapter"
	"oarlock/internal/cluster/capacity"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/mirror"
	"oarlock/internal/secret"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// worker serves one remote.
type worker struct {
	spec   mirror.WorkerSpec
	store  *store.Store
	jobs   *supervisor.Jobs
	server *server
	clone  *clone
	pool   pool
	kinds  []adapter.Kind
	slots  *capacity.Slots
	log    *log.Logger

	// working ends when the worker hands its tasks back.
	working   context.Context
	loggedOut sync.Map // until when, by kind

	mu     sync.Mutex
	hosted map[string]*hostedRun // by run
}

// masking is for one use, since each job that starts may add to the secrets. If they are not known, no text leaves the worker.
func (w *worker) masking() func(string) string {
	load := sync.OnceValue(func() func(string) string {
		secrets, err := secret.Load(w.store)
		if err != nil {
			w.warn(err)
			return func(string) string { return "(left out: its worker could not read what to mask)" }
		}
		return secrets.Masking()
	})
	return func(s string) string {
		if s == "" {
			return ""
		}
		return load()(s)
	}
}

// cleanWriter keeps escapes in a task's words from the terminal.
type cleanWriter struct{ io.Writer }

func (w cleanWriter) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.Writer, text.Clean(string(p)))
	return len(p), err
}

// work serves until a signal comes, and then until its tasks have ended.
func work(st *store.Store, c mirror.Cluster, spec mirror.WorkerSpec, out, errOut io.Writer) error {
	working, handBack := context.WithCancelCause(context.Background())
	defer handBack(nil)
	w := &worker{
		spec: spec, store: st, jobs: supervisor.New(st), kinds: installedKinds(), slots: capacity.New(spec.Slots), working: working,
		log: log.New(cleanWriter{errOut}, "", log.Ltime), hosted: make(map[string]*hostedRun),
	}
	if err := w.prepare(c, errOut); err != nil {
		return err
	}
	defer w.server.Close()
	defer w.clone.lock.Unlock()

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	fatal := make(chan error, 1)
	decider, drain, err := w.start(fatal)
	if err != nil {
		return w.server.explain(err)
	}
	defer decider.Stop()
	w.announce(out)
	err = w.serve(signals, fatal)

	go func() {
		if err == nil {
			<-signals
		}
		w.log.Print("handing the tasks back")
		handBack(errHandedBack)
	}()
	drain()
	w.releaseIdle(context.Background(), nil)
	return err
}

func (w *worker) prepare(c mirror.Cluster, errOut io.Writer) (err error) {
	ctx := w.working
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	w.spec.Name = text.Line(cmp.Or(w.spec.Name, fmt.Sprintf("%s-%04x", host, uint16(crc32.ChecksumIEEE([]byte(w.store.Home))))), 100)
	if w.spec.CopyFrom, err = copyFolder(w.spec.CopyFrom); err != nil {
		return err
	}
	if w.server, err = connect(ctx, c, w.spec.Name, slog.NewTextHandler(errOut, &slog.HandlerOptions{Level: slog.LevelError})); err != nil {
		return err
	}
	if w.clone, err = openClone(ctx, w.store, c.Remote); err != nil {
		return err
	}
	w.server.large.remote = w.clone.Remote
	if w.pool, err = ensurePool(ctx, w.clone.Remote); err != nil {
		return err
	}
	return w.sweep(ctx)
}

// copyFolder is the folder that was given, or else the current one, unless that holds a whole home or machine.
func copyFolder(given string) (string, error) {
	folder, err := filepath.Abs(given)
	if err == nil {
		_, err = os.ReadDir(folder)
	}
	if err != nil {
		return "", problem.New(problem.InvalidInput, "cannot copy files from %s: %w", cmp.Or(given, "here"), err).WithHint("give a folder with --copy-from")
	}
	if home, _ := os.UserHomeDir(); given == "" && (folder == home || folder == "/") {
		return "", nil
	}
	return folder, nil
}

func installedKinds() (kinds []adapter.Kind) {
	for _, traits := range run.KnownKinds() {
		if isInstalled(string(traits.Kind)) {
			kinds = append(kinds, traits.Kind)
		}
	}
	slices.Sort(kinds)
	return kinds
}

// warn logs an error, if there is one, that the work continues without.
func (w *worker) warn(err error) {
	if err != nil {
		w.log.Printf("warning: %v", err)
	}
}

// newDecider runs workflows, and no task.
func newDecider(s *server, p pool, f finisher, onFatal func(error)) sdkworker.Worker {
	decider := sdkworker.New(s.Client, p.workflowQueue(), sdkworker.Options{
		LocalActivityWorkerOnly: true, OnFatalError: onFatal, WorkerStopTimeout: dialPatience,
		WorkflowPanicPolicy:          sdkworker.FailWorkflow, // a history of another release ends its run, which a resume continues
		StickyScheduleToStartTimeout: 2 * time.Second,        // a dead worker holds a run up for this long
		DeadlockDetectionTimeout:     time.Minute,            // builds beside it may starve it
	})
	decider.RegisterWorkflowWithOptions(runWorkflow, workflow.RegisterOptions{Name: workflowName})
	decider.RegisterActivityWithOptions(f.finish, activity.RegisterOptions{Name: finishActivity})
	return decider
}

// start polls for workflows, for merges and for tasks. drain stops all but the first, and waits for what they have taken.
func (w *worker) start(fatal chan<- error) (decider sdkworker.Worker, drain func(), err error) {
	onFatal := func(err error) {
		select {
		case fatal <- err:
		default:
		}
	}
	execute := func(queue string, activities map[string]any, options sdkworker.Options) (stop func(), err error) {
		options.DisableWorkflowWorker, options.OnFatalError, options.WorkerStopTimeout = true, onFatal, 365*24*time.Hour
		executor := sdkworker.New(w.server.Client, queue, options)
		for name, do := range activities {
			executor.RegisterActivityWithOptions(do, activity.RegisterOptions{Name: name})
		}
		return executor.Stop, executor.Start()
	}
	takeTasks := func(queue string) (stop func(), err error) {
		p := capacity.NewPermits(w.slots, w.spec.Slots)
		tuner, err := p.Tuner()
		if err != nil {
			return nil, err
		}
		attempt := func(ctx context.Context, call attemptCall) (attemptResult, error) { return w.attempt(ctx, call, p) }
		return execute(queue, map[string]any{attemptActivity: attempt}, sdkworker.Options{Tuner: tuner})
	}
	var stops []func()
	add := func(stop func(), failure error) { stops, err = append(stops, stop), cmp.Or(err, failure) }
	// Checks have a queue of their own, so that the branch moves while they take every place.
	asManyAsSlots := sdkworker.Options{MaxConcurrentActivityExecutionSize: w.spec.Slots}
	add(execute(w.pool.checkQueue(), map[string]any{checkActivity: queueActivity(w, "a verify", (*merger).check)}, asManyAsSlots))
	add(execute(w.pool.mergeQueue(), map[string]any{
		buildActivity: queueActivity(w, "a candidate", (*merger).build), advanceActivity: queueActivity(w, "a merge", (*merger).advance),
	}, asManyAsSlots))
	for _, needs := range w.standing() {
		add(takeTasks(w.pool.taskQueue(needs)))
	}
	decider = newDecider(w.server, w.pool, finisher{w.clone.Remote, func(ctx context.Context, r runRef, patterns ...string) (string, error) {
		return r.tracking(), w.clone.fetch(ctx, r, nil, patterns...)
	}}, onFatal)
	if err == nil {
		err = decider.Start()
	}
	if err != nil {
		return nil, nil, err
	}
	var busy sync.WaitGroup
	looking, stopLooking := context.WithCancel(w.working)
	busy.Go(func() { (&scout{worker: w, rota: newRota(len(w.kinds)+spareQueues, takeTasks)}).watch(looking) })
	return decider, func() {
		stopLooking()
		for _, stop := range stops {
			busy.Go(stop)
		}
		busy.Wait()
	}, nil
}

// announce says that the worker serves, and tells the runs, whose tasks may wait for a limit that it is not under.
func (w *worker) announce(out io.Writer) {
	if w.spec.JSON {
		_ = json.NewEncoder(out).Encode(map[string]any{
			"name": w.spec.Name, "pid": os.Getpid(), "cluster": w.server.address, "namespace": w.server.namespace, "remote": w.clone.Public(),
			"slots": w.spec.Slots, "kinds": append([]adapter.Kind{}, w.kinds...), "copyFrom": store.Text(w.spec.CopyFrom),
		})
	} else {
		fmt.Fprintf(cleanWriter{out}, "worker %s serves %s through %s, with %s for %s\n", w.spec.Name, w.clone.Public(), w.server.address,
			text.Count(w.spec.Slots, "slot"), strings.Join(append([]string{"commands"}, kindNames(w.kinds)...), ", "))
	}
	runs, _ := w.liveRuns(w.working)
	for _, r := range runs {
		_ = w.server.signal(w.working, r.UUID, "", joinedSignal, w.spec.Name)
	}
}

func kindNames(kinds []adapter.Kind) (names []string) {
	for _, kind := range kinds {
		names = append(names, string(kind))
	}
	return names
}

// serve clears up after the runs that end, until the worker is to stop.
func (w *worker) serve(signals <-chan os.Signal, fatal <-chan error) error {
	tick := time.Tick(5 * time.Second)
	for answers := true; ; {
		select {
		case <-signals:
			w.log.Print("draining: this worker takes nothing new, and exits when its tasks have ended; another signal hands them back")
			return nil
		case err := <-fatal:
			return w.server.explain(err)
		case <-tick:
		}
		if err := w.server.ping(w.working, dialPatience); (err == nil) != answers {
			answers = err == nil
			if answers {
				w.log.Print("the server answers again")
			} else {
				w.warn(err)
			}
		}
		if answers {
			w.releaseIdle(w.working, w.hasEnded)
		}
	}
}

func (w *worker) hasEnded(uuid string) bool {
	described, err := w.server.describe(w.working, uuid)
	return notFound(err) || err == nil && described.GetWorkflowExecutionInfo().GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
}
