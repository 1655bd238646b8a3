package release

import (
	"encoding/json"
	"strings"

	"oarlock/internal/job"
	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/store"
	. "oarlock/internal/testkit"
	"oarlock/internal/worktree"
)

// CheckColumns fails on a key in the store's JSON that its type no longer reads. Many keys show in no
// command's output, and matter only after one kind of crash.
func (p *Pinned) CheckColumns() {
	p.T.Helper()
	s := p.Store()
	readsWhole[job.Spec](p, s, "SELECT spec FROM jobs")
	readsWhole[job.State](p, s, "SELECT state FROM jobs")
	readsWhole[run.Site](p, s, "SELECT site FROM runs")
	readsWhole[run.Halt](p, s, "SELECT halt FROM runs WHERE halt NOT NULL")
	readsWhole[run.Batch](p, s, "SELECT batch FROM runs WHERE batch NOT NULL")
	readsWhole[run.TaskState](p, s, "SELECT state FROM tasks")
	readsWhole[run.Attempt](p, s, "SELECT record FROM attempts")
	readsWhole[plan.Plan](p, s, "SELECT plan FROM plans")
	readsWhole[worktree.Tree](p, s, "SELECT detail FROM resources WHERE kind = 'worktree'")
}

func readsWhole[T any](p *Pinned, s *store.Store, query string) {
	p.T.Helper()
	rows := Must(store.Get(s, func(tx *store.Tx) ([]string, error) { return store.Column[string](tx, query) }))(p.T)
	if len(rows) == 0 {
		p.T.Errorf("%s: the release left none", query)
	}
	for _, row := range rows {
		decoder := json.NewDecoder(strings.NewReader(row))
		decoder.DisallowUnknownFields()
		var value T
		if err := decoder.Decode(&value); err != nil {
			p.T.Errorf("%s, as %T: %v", query, value, err)
			return
		}
	}
}
