package run

import (
	"context"
	"slices"
	"strings"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
)

// WithoutLosers lists the run's tasks, but for those whose rival has won.
func (r *Run) WithoutLosers() []board.Task {
	return slices.DeleteFunc(slices.Clone(r.Tasks), board.Task.Lost)
}

// Rivals lists the tasks that share an id.
func (r *Run) Rivals(of string) []board.Task {
	return slices.DeleteFunc(slices.Clone(r.Tasks), func(t board.Task) bool { return t.Try == nil || !strings.EqualFold(t.Try.Of, of) })
}

// Picks lists, for each choice that waits for the person, the rivals to choose among.
func (r *Run) Picks() (picks [][]board.Task) {
	at := map[string]int{}
	for _, t := range r.Tasks {
		if !t.AwaitsPick() || t.Try == nil {
			continue
		}
		if _, ok := at[t.Try.Of]; !ok {
			at[t.Try.Of], picks = len(picks), append(picks, nil)
		}
		picks[at[t.Try.Of]] = append(picks[at[t.Try.Of]], t)
	}
	return picks
}

// Excused gives a function that accepts a failed task if one of its rivals may still win. Nobody need act on such a failure.
func (r *Run) Excused() func(board.Task) bool {
	open := map[string]bool{}
	for _, t := range r.Tasks {
		if t.Try != nil && board.MayStillWin(t.Status) {
			open[t.Try.Of] = true
		}
	}
	return func(t board.Task) bool {
		return t.Status == plan.Failed && t.Try != nil && open[t.Try.Of] && !t.Try.Passed
	}
}

// Winner is the task that an id means: that of rivals means the one that has won. Any other id is returned as it is.
func Winner(st *store.Store, uuid, id string) (string, error) {
	won, err := store.ReadColumn[string](st, `SELECT id FROM tasks WHERE run = ?1 AND NOT EXISTS (SELECT 1 FROM tasks WHERE run = ?1 AND id = ?2)
		AND record ->> '$.try.of' = ?2 COLLATE NOCASE AND (record ->> 'status' = 'done' OR record ->> 'merged' IS NOT NULL)`, uuid, id)
	return append(won, id)[0], err
}

// WaitForWinner is WaitForTask for an id that rivals may share. Then it gives the winner, or with none the first of them.
func WaitForWinner(ctx context.Context, st *store.Store, r *Run, id string) (*TaskDetail, error) {
	rivals := r.Rivals(id)
	for _, t := range rivals {
		if _, err := WaitForTask(ctx, st, r, t.ID); err != nil {
			return nil, err
		}
	}
	winner, err := Winner(st, r.UUID, id)
	if err != nil {
		return nil, err
	}
	if winner == id && len(rivals) > 0 {
		winner = rivals[0].ID
	}
	return WaitForTask(ctx, st, r, winner)
}

// refuseSharedID is for an id that no task has. It is nil unless rivals share that.
func refuseSharedID(tx *store.Tx, r *Run, id string) error {
	rivals, err := store.Column[string](tx, "SELECT id FROM tasks WHERE run = ? AND record ->> '$.try.of' = ? COLLATE NOCASE ORDER BY position", r.UUID, id)
	if err != nil || len(rivals) == 0 {
		return err
	}
	return problem.New(problem.UnknownName, "%s/%s means the winner among the rivals %s, and there is none now", r.Name, id, strings.Join(rivals, ", ")).
		WithHint("name one, as in: %s/%s", r.Name, rivals[0])
}
