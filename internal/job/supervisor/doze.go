package supervisor

import (
	"context"
	"encoding/json"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"oarlock/internal/backend"
	"oarlock/internal/fleet"
	"oarlock/internal/proc"
)

// A shim that has opened the store holds twice the memory of one that has not, and hundreds may wait in the queue.
// So it replaces itself with `oarlock __shim doze HOME JOB STATE`, which keeps its pid, its lock and the caller's environment.
const dozeWord = "doze"

type dozeState struct {
	Lock    int
	Ahead   proc.ID
	Oarlock string
}

// doze returns only if it cannot, and the shim then waits as it is.
func (s *shim) doze(ahead proc.ID) {
	program, err := s.program()
	if err != nil {
		return
	}
	lock := s.lock.File().Fd()
	state, _ := json.Marshal(dozeState{int(lock), ahead, s.Program})
	signal.Ignore(lookSignal) // which would kill a program that has not yet set its handlers
	defer signal.Notify(s.signals, lookSignal)
	if _, err := unix.FcntlInt(lock, unix.F_SETFD, 0); err == nil && len(s.signals) == 0 {
		s.letSleep()
		_ = syscall.Exec(program, []string{program, backend.ShimWord, dozeWord, s.Store.Home, s.job.UUID, string(state)},
			append(withoutLaunch(s.env), backend.Detached))
	}
	unix.CloseOnExec(int(lock))
	select {
	case s.signals <- lookSignal: // one may have been missed
	default:
	}
	s.staysWhole = true
}

func withoutLaunch(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return backend.VariableName(entry) == backend.LaunchVariable })
}

// awaken is the other side of doze. It returns when the shim has reason to look at the queue.
func (s *shim) awaken(home, encoded string) (backend.Handover, error) {
	var state dozeState
	if err := json.Unmarshal([]byte(encoded), &state); err != nil {
		return backend.Handover{}, err
	}
	s.lock, s.behind = proc.InheritLock(state.Lock), true
	if fleet.Marked(home, s.job.UUID) {
		ctx, stop := signal.NotifyContext(context.Background(), shimSignals()...)
		if len(s.signals) == 0 {
			(&fleet.Wait{Ahead: state.Ahead}).Watch(ctx, fleet.Limits{})
		}
		stop()
	}
	return backend.Handover{Oarlock: state.Oarlock, Env: withoutLaunch(os.Environ())}, nil
}
