package run

import (
	"context"
	"slices"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run/board"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
)

// maxDrafts bounds how often an edit for a cluster is drafted again because another came first.
const maxDrafts = 30

// sendEdit gives a live run another plan. It takes the place of the retry that follows such an order for a run that has ended.
func sendEdit(ctx context.Context, st *store.Store, r *Run, orders []board.Order) (taken bool, err error) {
	if last := orders[len(orders)-1]; len(orders) > 1 && (last.Verb != board.Retry || last.Task != "" || last.Override != board.Override{}) {
		return false, problem.New(problem.LockBusy, "run %s is live, so --plan and --budget go with no task and no other flag", r.Name).
			WithHint("first resume %s with those alone", r.Name)
	}
	for draft := 1; ; draft++ {
		o := orders[0]
		b, _, err := LoadBoard(st, r)
		if err != nil || !b.Status().Live() {
			return false, err
		}
		edit, err := b.Draft(o)
		if err != nil {
			return false, err
		}
		if r.Cluster != nil {
			o = board.Order{Verb: o.Verb, Edit: edit}
		} else if err := step.CheckAgents(st, edit.Plan, newOrCorrected(b, edit), r.Site.Checkout); err != nil {
			return false, err
		}
		// A reply comes by the mirror, which then has whatever came first.
		if taken, err = send(ctx, st, r, o); !problem.Is(err, board.Outdated) || draft == maxDrafts {
			return taken, err
		}
	}
}

func newOrCorrected(b *board.Board, e *board.Edit) []plan.Task {
	before := plan.NewGraph(b.Plan())
	return slices.DeleteFunc(slices.Clone(e.Plan.Tasks), func(t plan.Task) bool {
		i, known := before.Index(t.ID)
		correction := e.Corrected[t.ID]
		return known && (correction == "" || correction == board.LeftOut || b.Tasks[i].Status.DoneOrSkipped())
	})
}

// emitEdit tells of a plan that is about to be stored, unless the store has that version.
func (r *Run) emitEdit(tx *store.Tx, p *plan.Plan) error {
	var version int
	if err := tx.QueryRow("SELECT coalesce(plan ->> 'version', 0) FROM plans WHERE run = ?", r.UUID).Scan(&version); err != nil || version == p.Version {
		return err
	}
	return tx.Emit(Replanned, r.Subject(), store.Data{"tasks": len(p.Tasks)})
}

// storedIDs is the plan that the store has, with nothing but what its tasks' records take from it: their ids, and whose rivals they are.
func storedIDs(tx *store.Tx, uuid string) (*plan.Plan, error) {
	tasks, err := store.All(tx, func(t *plan.Task) []any { return []any{&t.ID, store.JSON(&t.Try)} },
		"SELECT id, record -> '$.try' FROM tasks WHERE run = ? ORDER BY position", uuid)
	return &plan.Plan{Tasks: tasks}, err
}
