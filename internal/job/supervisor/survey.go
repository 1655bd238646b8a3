package supervisor

import (
	"context"
	"os"

	"oarlock/internal/job"
	"oarlock/internal/proc"
)

// Action is what a survey did about a job.
type Action string

const (
	StillRunning Action = "running"
	Reattached   Action = "reattached" // a new shim watches it
	Reconciled   Action = "reconciled" // it had ended
	Unknown      Action = "unknown"    // its backend does not answer
)

// Surveyed is one job that was on record as running.
type Surveyed struct {
	UUID     string `json:"uuid"`
	Name     string `json:"name"`
	Backend  string `json:"backend"`
	Action   Action `json:"action"`
	ExitCode *int   `json:"exitCode"`
	Message  string `json:"message"`
}

// Survey checks every job that is on record as running or waiting, and gives a shim to each that runs without one.
// It starts no work.
func (js *Jobs) Survey(ctx context.Context) ([]Surveyed, error) {
	jobs, err := js.list(job.Filter{Live: true})
	if err != nil {
		return nil, err
	}
	all := make([]Surveyed, len(jobs))
	for i, j := range jobs {
		action, err := js.survey(ctx, j)
		all[i] = Surveyed{UUID: j.UUID, Name: j.Name, Backend: string(j.Spec.Backend.Kind), Action: action, Message: j.Summary()}
		switch {
		case err != nil:
			all[i].Action, all[i].Message = Unknown, err.Error()
		case action == Reattached:
			all[i].Message = "its shim had died, and a new one watches it"
		case action == Reconciled:
			all[i].ExitCode = j.ExitCode
		}
	}
	return all, nil
}

func (js *Jobs) survey(ctx context.Context, j *job.Job) (Action, error) {
	if err := js.awaitVerdict(ctx, j); err != nil {
		return Unknown, err
	}
	var lock *proc.Lock
	err := js.inTurn(ctx, j, func() error {
		found, err := js.reconcile(ctx, j)
		if err != nil {
			return err
		}
		if found.command == nil {
			return found.unknown
		}
		lock, err = proc.TryLock(js.lockPath(j.UUID))
		return err
	})
	switch {
	case err != nil:
		return Unknown, err
	case lock != nil:
		return Reattached, js.supervise(ctx, j, lock, os.Environ(), nil)
	case j.Status.Ended():
		return Reconciled, nil
	}
	return StillRunning, nil
}
