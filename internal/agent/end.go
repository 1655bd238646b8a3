package agent

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// EndReason says how an agent ended.
type EndReason string

const (
	Exited  EndReason = "exited"
	Died    EndReason = "died"
	Stopped EndReason = "stopped"
	JobOver EndReason = "job-ended"
)

// end is for an agent that was read in the same transaction.
func (a *Agent) end(tx *store.Tx, reason EndReason) error {
	if !a.EndTime.IsZero() {
		return nil
	}
	a.markEnded(tx.Now)
	if a.dormant {
		return tx.Do("DELETE FROM agents WHERE uuid = ?", a.UUID)
	}
	// Saving the end frees its claims, by the trigger agent_ended.
	return errors.Join(a.save(tx), tx.Emit(EventEnded, a.Subject(), store.Data{"reason": reason}))
}

func (a *Agent) markEnded(at store.Time) {
	a.EndTime, a.Activity = at, Ended
	a.Question, a.prompts, a.Subagents = "", nil, []Subagent{}
}

// EndIfDead records the end of an agent whose processes are proven dead.
func EndIfDead(tx *store.Tx, uuid string) error {
	a, err := selectOne(tx, "uuid = ?", uuid)
	if a == nil || a.Alive() {
		return err
	}
	return a.end(tx, Died)
}

// Reap records the end of every agent that has died, in one repository or, for nil, in all. It writes only if one has.
func Reap(s *store.Store, repo *string) error {
	dead, err := store.Get(s, func(tx *store.Tx) ([]Agent, error) {
		all, err := selectAll(tx, "end_time IS NULL AND (?1 IS NULL OR repo = ?1)", repo)
		return slices.DeleteFunc(all, Agent.Alive), err
	})
	if err != nil || len(dead) == 0 {
		return err
	}
	return s.Write(func(tx *store.Tx) error {
		for _, a := range dead {
			if err := EndIfDead(tx, a.UUID); err != nil {
				return err
			}
		}
		return nil
	})
}

// stopGrace is how long a CLI has to exit by itself.
const stopGrace = 5 * time.Second

// StopOutcome is how far Stop went.
type StopOutcome int

const (
	AlreadyEnded StopOutcome = iota
	RecordEnded              // its process is not its alone, or cannot be identified from here
	ProcessEnded
)

// Stop ends an agent that no job runs.
func Stop(ctx context.Context, s *store.Store, caller Agent, uuid string) (outcome StopOutcome, err error) {
	var a Agent
	var hosted []Agent
	err = s.Read(func(tx *store.Tx) (err error) {
		if a, err = Get(tx, uuid); err != nil {
			return err
		}
		hosted, err = selectAll(tx, "end_time IS NULL AND ? IN (process, shim)", a.Process)
		return err
	})
	if err == nil {
		err = caller.CheckControl(a, "stop")
	}
	switch {
	case err != nil:
		return outcome, err
	case !a.Alive():
		return outcome, s.Write(func(tx *store.Tx) error { return EndIfDead(tx, uuid) })
	case a.RunByJob():
		return outcome, problem.New(problem.JobRunning, "%s is run by a job", a.Name).WithHint("stop that with: oarlock stop %s", a.Job)
	}
	outcome = RecordEnded
	if len(hosted) == 1 && a.ownsProcess() {
		outcome = ProcessEnded
		if err := terminate(ctx, a.Process); err != nil {
			return outcome, err
		}
	}
	return outcome, s.Write(func(tx *store.Tx) error {
		now, err := Get(tx, uuid)
		if err != nil || now.Process != a.Process { // it was resumed meanwhile
			return err
		}
		return now.end(tx, Stopped)
	})
}

func (a Agent) ownsProcess() bool {
	return !a.borrowed && a.Process.State() == proc.Alive && !isServer(a.Process) && !isAncestor(a.Process)
}

func terminate(ctx context.Context, process proc.ID) error {
	// A stopped process acts on TERM only once it runs again.
	if err := errors.Join(process.Signal(syscall.SIGTERM), process.Signal(syscall.SIGCONT)); err != nil {
		return err
	}
	grace, cancel := context.WithTimeout(ctx, stopGrace)
	defer cancel()
	if process.Wait(grace) == nil {
		return nil
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := process.Signal(syscall.SIGKILL); err != nil {
		return err
	}
	return process.Wait(ctx)
}
