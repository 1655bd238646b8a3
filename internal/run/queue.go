package run

import (
	"cmp"
	"fmt"
	"time"

	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// QueueRecord is the merge queue as people see it.
type QueueRecord struct {
	Verifying []Verify `json:"verifying"`
	Waiting   []string `json:"waiting"` // the tasks that are in none of those
}

// Verify is one that is under way. With no tasks it is of the tip alone.
type Verify struct {
	Tasks    []string   `json:"tasks"`
	Confirms bool       `json:"confirms"` // the same files have failed once
	Rebuilt  bool       `json:"rebuilt"`  // it is of the branch as a drop would leave it
	Job      store.Text `json:"job"`
	WaitsFor store.Text `json:"waitsFor"`
}

// TimeRecord divides the time for which a run has been live.
type TimeRecord struct {
	WorkSeconds    float64 `json:"workSeconds"`
	ChecksSeconds  float64 `json:"checksSeconds"`
	WaitingSeconds float64 `json:"waitingSeconds"`
}

func timeRecord(t board.Times) TimeRecord {
	seconds := func(d time.Duration) float64 { return d.Round(time.Millisecond).Seconds() }
	return TimeRecord{seconds(t.Work), seconds(t.Checks), seconds(t.Waiting)}
}

// TimeDivided words the run's time up to now, or gives "" if none was counted.
func (r *Run) TimeDivided() string {
	t := r.times
	if r.Status.Live() {
		t = t.At(time.Now())
	}
	if t.Work+t.Checks+t.Waiting == 0 {
		return ""
	}
	return fmt.Sprintf("%s of work, %s of checks alone, %s of waiting", text.Span(t.Work), text.Span(t.Checks), text.Span(t.Waiting))
}

// Subject names what is being verified.
func (v Verify) Subject() string {
	subject := cmp.Or(text.Some(v.Tasks, 10), "the tip alone")
	if v.Rebuilt {
		subject = "the rebuilt branch"
	}
	switch {
	case v.WaitsFor != "":
		return subject + " (" + string(v.WaitsFor) + ")"
	case v.Confirms:
		return subject + " (again, to confirm a failure)"
	}
	return subject
}

// readQueue follows readTasks.
func (r *Run) readQueue(tx *store.Tx) error {
	var q board.Queue
	if !r.EndTime.IsZero() {
		return nil
	}
	if err := tx.QueryRow("SELECT queue FROM runs WHERE uuid = ?", r.UUID).Scan(store.JSON(&q)); err != nil {
		return err
	}
	queued, verified := map[string]bool{}, map[string]bool{}
	for _, t := range r.Tasks {
		queued[t.ID] = t.Step == store.Text(board.StepMerge)
	}
	for _, c := range q.Checks {
		if c.Cancelled {
			continue
		}
		v := Verify{Tasks: []string{}, Confirms: c.Confirms && len(c.Tasks) > 0, Rebuilt: c.Rewrite != nil, WaitsFor: store.Text(c.WaitsFor)}
		for _, id := range c.Tasks {
			if queued[id] {
				v.Tasks, verified[id] = append(v.Tasks, id), true
			}
		}
		if last := board.LastJob(c.Jobs); last != nil {
			v.Job = store.Text(last.UUID)
		}
		r.Queue.Verifying = append(r.Queue.Verifying, v)
	}
	for _, t := range r.Tasks {
		if queued[t.ID] && !verified[t.ID] {
			r.Queue.Waiting = append(r.Queue.Waiting, t.ID)
		}
	}
	return nil
}
