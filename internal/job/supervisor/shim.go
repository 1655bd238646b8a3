package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/agent"
	"oarlock/internal/backend"
	"oarlock/internal/config"
	"oarlock/internal/failpoint"
	"oarlock/internal/fleet"
	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/job/watch"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

const lookSignal = fleet.LookSignal

func shimSignals() []os.Signal {
	return []os.Signal{lookSignal, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}
}

// shim supervises one job, from a start or a resume to its next end.
type shim struct {
	*Jobs
	job      *job.Job
	env      []string
	settings config.User
	warnings []string // for each launch

	lock     *proc.Lock
	letSleep func()   // undoes KeepAwake
	awake    bool     // that has been called
	starter  *os.File // nil once it has its report
	signals  chan os.Signal
	// terminated is a signal from anyone but oarlock, as at a shutdown.
	terminated os.Signal

	limits fleet.Limits
	// admitted says that the next launch has its place, and behind that another job is ahead of it in the queue.
	admitted, behind bool
	staysWhole       bool // it cannot doze, which would forget what follows

	ran     time.Duration // by its earlier launches, toward the timeout
	retries reason.Retries
}

// ShimMain is `oarlock __shim HOME JOB`, and the gate that a shim starts.
func ShimMain(args []string) int {
	if len(args) > 0 && args[0] == backend.GateWord {
		return backend.GateMain(args[1:])
	}
	if err := runShim(args); err != nil {
		fmt.Fprintln(os.Stderr, "oarlock shim:", err)
		return 1
	}
	return 0
}

func runShim(args []string) error {
	if len(args) < 2 {
		return errors.New("only oarlock itself starts a shim; use: oarlock start")
	}
	dozed := args[0] == dozeWord && len(args) == 4
	if dozed {
		args = args[1:]
	}
	s := &shim{job: &job.Job{UUID: args[1]}, signals: make(chan os.Signal, 8), letSleep: func() {}}
	signal.Notify(s.signals, shimSignals()...)
	var h backend.Handover
	var err error
	if dozed {
		h, err = s.awaken(args[0], args[2])
	} else if s.starter, err = backend.Dial(args[2:]); err == nil {
		s.lock, h, err = backend.ReceiveHandover(s.starter)
	}
	if err != nil {
		return err
	}
	defer s.removeSandbox()
	defer s.lock.Unlock()
	s.takeEnvironment(h.Env)

	opened, err := store.Open(args[0])
	if err == nil {
		s.Jobs = &Jobs{Store: opened, Program: h.Oarlock, inShim: true}
		err = s.run(context.Background())
	}
	if err != nil && s.starter == nil {
		_ = store.LogFault(args[0], "shim of job "+args[1], err.Error())
	}
	s.report(err)
	return err
}

// takeEnvironment gives the caller's environment to git, the engine and whatever else the shim runs.
func (s *shim) takeEnvironment(env []string) {
	s.env = env
	os.Clearenv()
	for _, entry := range append(slices.Clip(env), backend.Detached) {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value) // refuses only a name that no program could read
	}
	s.readSettings()
}

// readSettings is repeated after a wait.
func (s *shim) readSettings() {
	var err error
	s.warnings = nil
	if s.settings, err = config.Load(); err != nil {
		s.warnings = append(s.warnings, "the default settings were used: "+err.Error())
	}
}

// report answers the starter, once. What need not hold that up comes after.
func (s *shim) report(failure error) {
	if s.starter == nil {
		return
	}
	backend.SendReport(s.starter, failure)
	_ = s.starter.Close()
	s.starter = nil
	if failure == nil && !s.behind {
		s.keepAwake()
	}
}

func (s *shim) keepAwake() {
	if s.settings.KeepAwake && !s.awake && s.starter == nil && !s.job.Status.Ended() && s.job.Request == "" {
		s.awake, s.letSleep = true, backend.KeepAwake(s.job.Name)
	}
}

func (s *shim) run(ctx context.Context) error {
	if err := s.adopt(); err != nil {
		return err
	}
	failpoint.Hit("job.adopted")
	defer func() { s.letSleep() }()
	if s.job.Next == nil {
		return s.reattach(ctx)
	}
	for s.job.Next != nil && !s.job.Status.Ended() {
		if err := s.awaitLaunch(ctx); err != nil {
			return err
		}
		switch {
		case s.job.Request == job.LeaveRequest || s.job.Status.Ended():
			return nil
		case s.job.Request == job.StopRequest:
			return s.finish(ctx, s.job, job.Stopped, reason.Ending{})
		case s.terminated != nil:
			return s.finish(ctx, s.job, job.Stopped, reason.Ending{Interrupted: true, Evidence: reason.TerminatedBy(s.terminated)})
		}
		if err := s.launch(ctx); err != nil {
			return err
		}
	}
	return s.formatAndFinish(ctx)
}

// adopt puts this process on record as the job's shim.
func (s *shim) adopt() error {
	self, err := proc.Self()
	if err != nil {
		return err
	}
	return s.update(s.job, func(tx *store.Tx, j *job.Job) error {
		j.Shim = self
		if j.Next == nil {
			if err := tx.Emit(job.EventReattached, j.Subject(), nil); err != nil {
				return err
			}
		} else if cli := j.CLI(); cli != nil {
			j.Account = cli.Account(backend.Getenv(slices.Concat(s.env, j.Spec.Vars)))
		}
		return hostAgent(tx, j)
	})
}

// reattach watches a command that another shim began. It starts nothing, so a limit ends the job.
func (s *shim) reattach(ctx context.Context) error {
	b, l, err := s.backendOf(s.job)
	if err != nil {
		return err
	}
	command, _, err := b.Attach(ctx, l)
	if err != nil {
		return err
	}
	s.report(nil)
	if err := s.closeLaunch(s.job, s.watch(ctx, command), nil); err != nil {
		return err
	}
	return s.formatAndFinish(ctx)
}

var errNotWanted = errors.New("the launch is no longer wanted")

// launch runs the command once. Afterwards the job has a next launch only if it is to try again.
func (s *shim) launch(ctx context.Context) error {
	s.awaitProgram()
	if s.job.Status == job.Waiting {
		s.readSettings()
	}
	b, l, err := s.backendOf(s.job)
	if err == nil {
		err = s.prepare(s.job, &l, s.env)
	}
	if err == nil {
		var stopFollowing func()
		stopFollowing, err = s.contain(ctx, s.job, &l)
		defer stopFollowing()
	}
	if err == nil {
		err = s.confine(ctx, s.job, &l)
	}
	var command backend.Command
	if err == nil {
		command, err = s.begin(ctx, b, l)
	}
	if errors.Is(err, errNotWanted) {
		return nil
	}
	if err != nil {
		if unrecorded := s.abandon(ctx, s.job, err); unrecorded != nil {
			return errors.Join(err, unrecorded)
		}
		s.report(err) // the job's record has it, so it is no fault for doctor
		return nil
	}
	failpoint.Hit("job.running")
	s.staysWhole, s.behind = true, false
	s.report(nil)
	s.keepAwake()
	began := proc.Awake()
	seen := s.watch(ctx, command)
	took := proc.Awake() - began
	if !s.job.Last().Setup {
		s.ran += took
	} else if seen.Exit.Code != nil && *seen.Exit.Code == 0 {
		s.notePrepared(ctx, s.job)
	}
	s.retries.Ran(took)
	return s.closeLaunch(s.job, seen, &s.retries)
}

// begin starts the command. A stop does not wait for an image's pull or a snapshot.
func (s *shim) begin(ctx context.Context, b backend.Backend, l backend.Launch) (backend.Command, error) {
	if !l.Options.Isolated() {
		return b.Start(ctx, l, s.commit)
	}
	ctx, stop := signal.NotifyContext(ctx, shimSignals()...)
	defer stop()
	command, err := b.Start(ctx, l, s.commit)
	if err != nil && ctx.Err() != nil && s.job.Next != nil {
		s.look(<-s.signals)
		return nil, errNotWanted
	}
	return command, err
}

// commit stores the launch, which may begin once this has returned.
func (s *shim) commit(handle backend.Handle) error {
	log, err := os.Stat(s.job.LogPath)
	if err != nil {
		return err
	}
	failpoint.Hit("job.gated")
	defer failpoint.Hit("job.committed")
	return s.update(s.job, func(tx *store.Tx, j *job.Job) error {
		if j.Request != "" {
			return errNotWanted
		}
		l := job.Launch{
			ID: j.Next.ID, Status: job.Running, Mode: modeOf(j, handle), Setup: j.SetupDue(),
			StartTime: tx.Now, LogFrom: log.Size(), Handle: handle, Warnings: s.warnings,
		}
		if !l.Setup {
			j.Program = handle.Program
		}
		if j.NeedsPlace() {
			if cli := j.CLI(); cli != nil && !l.Setup {
				l.Warnings = append(slices.Clip(l.Warnings), s.limits.Uncounted(cli.Traits(), j.Use().Model)...)
			}
			if err := fleet.Launched(tx, j.UUID, handle.Process); err != nil {
				return err
			}
		}
		if timeout := j.Timeout(l.Setup); timeout > 0 {
			l.Deadline = proc.Awake() + timeout - s.ran
		}
		j.History, j.Next = append(j.History, l), nil
		j.Status, j.Ending, j.ResumeAt = job.Running, reason.Ending{}, store.Time{}
		return errors.Join(
			tx.Own(launchResource(j, l.ID)),
			tx.Emit(job.EventLaunched, j.Subject(), store.Data{"launch": len(j.History), "mode": store.Text(l.Mode)}),
			hostAgent(tx, j))
	})
}

func modeOf(j *job.Job, handle backend.Handle) job.Mode {
	switch {
	case j.ConversationID != "":
		return job.Conversation
	case handle.Mode != "":
		return job.Mode(handle.Mode)
	case j.Launches() > 0 || j.Resumes > 0:
		return job.Relaunch
	}
	return ""
}

// look takes in a signal. Any but the one that asks for it ends the job.
func (s *shim) look(sig os.Signal) {
	if sig != lookSignal {
		s.terminated = sig
	}
	if j, err := s.read(s.job.UUID); err == nil {
		*s.job = *j
	}
}

// watch returns when the command has exited and its tree is gone.
func (s *shim) watch(ctx context.Context, command backend.Command) watch.Result {
	output := follow(s.job)
	l := watch.Launch{
		Command: command, LogPath: s.job.LogPath, Deadline: s.job.Last().Deadline, BackgroundWait: time.Duration(s.settings.BackgroundWait),
		Signals: s.signals, Asked: s.askedToEnd, Note: s.saveProgress, Unguarded: s.unguarded,
		Exited: func() bool { return s.commandExited(ctx, s.job) },
		Waits:  func() bool { return s.waitsForPerson(output.Stream != nil) },
	}
	if !s.job.Last().Setup {
		l.Stall = s.job.Spec.Stall
	}
	seen := l.Watch(ctx, output)
	s.leaveSandbox(ctx, s.job, &seen)
	return seen
}

func (s *shim) askedToEnd(sig os.Signal) (reason.Cut, os.Signal) {
	if sig != nil {
		s.look(sig)
	}
	switch {
	case s.job.Request == job.StopRequest:
		return reason.CutByStop, nil
	case s.terminated != nil:
		return reason.CutBySignal, s.terminated
	}
	return "", nil
}

// saveProgress ignores a failure, since the launch's end records the same.
func (s *shim) saveProgress(p adapter.Progress) {
	_ = s.update(s.job, func(tx *store.Tx, j *job.Job) error {
		j.NoteProgress(p)
		if err := countCost(tx, j); err != nil {
			return err
		}
		return tx.Emit(job.EventProgress, j.Subject(), store.Data{"conversationId": j.ConversationID, "costUsd": j.Usage().CostUSD})
	})
}

func (s *shim) waitsForPerson(headless bool) bool {
	j, err := s.read(s.job.UUID)
	if err != nil {
		return true // nothing is proven
	}
	return j.Agent != nil && j.Agent.Hooked() && (j.Agent.Activity == agent.NeedsInput || !headless && j.Agent.Activity == agent.Idle)
}
