package release_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	"oarlock/internal/job"
	"oarlock/internal/plan"
	"oarlock/internal/run/board"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
	. "oarlock/internal/testkit"
	"oarlock/internal/worktree"
)

// checkColumns fails on a key in the store's JSON that its type no longer reads. Many keys show in no
// command's output, and matter only after one kind of crash.
func (p *pinned) checkColumns() {
	p.T.Helper()
	s := p.Store()
	readsWhole[job.Spec](p, s, "SELECT spec FROM jobs")
	readsWhole[job.State](p, s, "SELECT state FROM jobs")
	readsWhole[step.Site](p, s, "SELECT site FROM runs")
	readsWhole[board.Halt](p, s, "SELECT halt FROM runs WHERE halt NOT NULL")
	readsWhole[board.TaskState](p, s, "SELECT state FROM tasks")
	readsWhole[plan.Plan](p, s, "SELECT plan FROM plans")
	readsWhole[worktree.Tree](p, s, "SELECT detail FROM resources WHERE kind = 'worktree'")
	// An attempt decodes itself, out of a decoder's sight, so it must come back as it went in.
	for _, row := range p.column(s, "SELECT record FROM attempts") {
		var attempt board.Attempt
		var stored, again map[string]any
		OK(p.T, errors.Join(json.Unmarshal([]byte(row), &attempt), json.Unmarshal([]byte(row), &stored)))
		OK(p.T, json.Unmarshal(Must(json.Marshal(attempt))(p.T), &again))
		if !reflect.DeepEqual(stored, again) {
			p.T.Errorf("the attempt %v is read as %v", stored, again)
		}
	}
}

func (p *pinned) column(s *store.Store, query string) []string {
	p.T.Helper()
	rows := Must(store.Get(s, func(tx *store.Tx) ([]string, error) { return store.Column[string](tx, query) }))(p.T)
	if len(rows) == 0 {
		p.T.Errorf("%s: the release left none", query)
	}
	return rows
}

func readsWhole[T any](p *pinned, s *store.Store, query string) {
	p.T.Helper()
	for _, row := range p.column(s, query) {
		decoder := json.NewDecoder(strings.NewReader(row))
		decoder.DisallowUnknownFields()
		var value T
		if err := decoder.Decode(&value); err != nil {
			p.T.Errorf("%s, as %T: %v", query, value, err)
			return
		}
	}
}
