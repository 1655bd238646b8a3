package work

import (
	"context"

	"oarlock/internal/job"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
)

// Complete gives records their delivery, before a front door prints them. It takes those of jobs, runs and tasks,
// alone or in lists, and passes over anything else.
func Complete(ctx context.Context, st *store.Store, records ...any) error {
	var works []*Work
	var tasks []func([]Standing)
	for len(records) > 0 {
		record := records[0]
		records = records[1:]
		switch record := record.(type) {
		case []any:
			records = append(records, record...)
		case map[string]any:
			for _, value := range record {
				records = append(records, value)
			}
		case []*job.Job:
			for _, j := range record {
				records = append(records, j)
			}
		case []run.Run:
			for i := range record {
				records = append(records, &record[i])
			}
		case *job.Job:
			if record != nil && record.Worktree != nil && record.Delivery == nil {
				works = append(works, OfJob(record))
			}
		case *run.Run:
			if record != nil && record.Delivery == nil {
				works = append(works, OfRun(record))
			}
		case *run.TaskDetail:
			r, err := run.Peek(st, record.RunUUID)
			if err != nil {
				return err
			}
			r.Tasks = []board.Task{record.Task}
			at := len(works)
			works, tasks = append(works, OfRun(r)), append(tasks, func(all []Standing) { record.Delivery = all[at].ofPart(record.ID) })
		}
	}
	if len(works) == 0 {
		return nil
	}
	standings, err := Survey(ctx, st, works)
	if err != nil {
		return err
	}
	for i, s := range standings {
		works[i].Show(s)
	}
	for _, finish := range tasks {
		finish(standings)
	}
	return nil
}

// Standing is Survey for one piece of work, whose records also get their delivery.
func (w *Work) Standing(ctx context.Context, st *store.Store) (Standing, error) {
	standings, err := Survey(ctx, st, []*Work{w})
	if err != nil {
		return Standing{}, err
	}
	w.Show(standings[0])
	return standings[0], nil
}
