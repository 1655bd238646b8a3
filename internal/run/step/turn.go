package step

import (
	"oarlock/internal/fleet"
	"oarlock/internal/job"
	"oarlock/internal/proc"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
)

// turn is how a job takes part in the fleet's queue. The setup before an agent waits there too, and its place passes to that agent.
func (w *workspace) turn(step board.Step, l launch) (t job.Turn, err error) {
	if step == board.StepSetup && w.agentFollows {
		w.keepsPlace = true
		t.Keeper, err = proc.Self()
	} else if l.agent == nil {
		return t, nil
	}
	// A task keeps its arrival, so that its reviewer does not wait behind all that has come since.
	if w.arrived.IsZero() {
		w.arrived = store.Now()
		if len(*w.jobs) > 0 {
			w.arrived = (*w.jobs)[0].StartTime
		}
	}
	t.Key, t.Arrived, t.Starter = w.path(), w.arrived, w.site.Origin.StartedBy
	return t, err
}

// releasePlace is for a setup that no agent has followed.
func (w *workspace) releasePlace() {
	if w.keepsPlace {
		_ = fleet.Release(w.steps.store, w.path()) // or it goes with this process
	}
}

// awaitAdmission puts on record what a job in the queue waits for.
func (w *workspace) awaitAdmission(j *job.Job) error {
	if j.Status != job.Waiting {
		return nil
	}
	err := w.steps.jobs.AwaitAdmission(w.stop, j.UUID, func(what fleet.WaitsFor) error {
		*w.waitsFor = string(board.StepQueue) + ": waits for " + what.Phrase()
		return w.save()
	})
	if *w.waitsFor == "" {
		return err
	}
	if *w.waitsFor = ""; err != nil {
		return err
	}
	return w.save()
}
