package round

import (
	"slices"
	"time"

	"oarlock/internal/failpoint"
	"oarlock/internal/forge"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

const (
	// rerunLag is how long a forge may go on showing the run that it was told to repeat.
	rerunLag = 2 * time.Minute
	// rerunPatience is how long comments wait for a check that runs again, so that one launch gets both.
	rerunPatience = 30 * time.Minute
)

// rerun is the second chance of a check.
type rerun struct {
	Of   string     `json:"of"` // the run that failed
	Time store.Time `json:"time"`
	Sent bool       `json:"sent,omitzero"`
}

// sortChecks finds the checks to start again, those whose failure is confirmed and new, and whether a second run is still to end.
func (h head) sortChecks(checks []forge.Check, now time.Time) (again, failed []forge.Check, waits bool) {
	for _, c := range checks {
		second, has := h.Reruns[c.Name]
		age := now.Sub(second.Time.Time)
		switch {
		case slices.Contains(h.Handled, c.Name):
		case c.State == forge.Pending:
			waits = waits || has && age < rerunPatience
		case c.State != forge.Failed && c.State != forge.Cancelled:
		case c.CanRerun && (!has || second.Of == c.ID && !second.Sent && age < rerunPatience):
			again = append(again, c)
		case second.Sent && second.Of == c.ID && age < rerunLag:
			waits = true
		case c.State == forge.Failed:
			failed = append(failed, c)
		}
	}
	return again, failed, waits
}

// runAgain gives no result if the forge will not, and the failures then count as they are.
func (r *round) runAgain(checks []forge.Check) (*Result, error) {
	h := &r.record.Head
	if h.Reruns == nil {
		h.Reruns = make(map[string]rerun)
	}
	var names []string
	for _, c := range checks {
		if names = append(names, c.Name); h.Reruns[c.Name].Of == "" {
			h.Reruns[c.Name] = rerun{Of: c.ID, Time: store.Now()}
		}
	}
	if err := r.save(); err != nil {
		return nil, err
	}
	failpoint.Hit("round.rerun-recorded")
	err := r.Forge.Rerun(r.ctx, r.record.URL, checks...)
	failpoint.Hit("round.reran")
	sent, which := rerun{Time: store.Now(), Sent: true}, text.Line(text.Some(names, maxNamed), maxLine)
	result := r.result(Reran, "started %s again, before an agent is paid for: %s", text.Count(len(checks), "failed check"), which)
	switch _, transient := forge.Transient(err); {
	case problem.Is(err, forge.Busy):
		return r.result(Waiting, "waiting for the other checks to end, to run again: %s", which), nil
	case transient, r.ctx.Err() != nil:
		return nil, err
	case err != nil:
		r.warnings = append(r.warnings, "no check was run again: "+problem.Of(err).Message)
		sent.Time, result = store.Time{}, nil
	}
	for _, c := range checks {
		sent.Of = c.ID
		h.Reruns[c.Name] = sent
	}
	return result, r.save()
}
