package run

import (
	"oarlock/internal/run/board"
	"oarlock/internal/store"
)

// Timeline returns the attempts at some of a run's tasks, oldest first, by task id.
// It leaves out their long texts, which GetTask has.
func Timeline(st *store.Store, uuid string, tasks []string) (map[string][]board.Attempt, error) {
	type row struct {
		task    string
		attempt board.Attempt
	}
	rows, err := store.Get(st, func(tx *store.Tx) ([]row, error) {
		return store.All(tx, func(r *row) []any { return []any{&r.task, store.JSON(&r.attempt)} },
			`SELECT task, json_remove(record, '$.failure.output', '$.teardownFailure', '$.report', '$.review', '$.visit')
			FROM attempts WHERE run = ? AND task IN (SELECT value FROM json_each(?)) ORDER BY number`, uuid, store.JSON(tasks))
	})
	byTask := make(map[string][]board.Attempt, len(tasks))
	for _, r := range rows {
		byTask[r.task] = append(byTask[r.task], r.attempt)
	}
	return byTask, err
}
