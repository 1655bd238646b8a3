package pack

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"oarlock/internal/run"
	"oarlock/internal/store"
)

// runEntries lists a run's own files. With a task, the other tasks are left out.
func runEntries(s *store.Store, r *run.Run, task string) []Entry {
	folder := "runs/" + r.UUID + "/"
	return []Entry{
		{folder + "plan.json", func(w io.Writer) error { return writePlan(w, s, r.UUID) }},
		{folder + "tasks.jsonl", func(w io.Writer) error { return writeTasks(w, s, r, task) }},
		{folder + "controller.log", func(w io.Writer) error { return copyIfThere(w, run.LogPath(s, r.UUID)) }},
	}
}

func writePlan(w io.Writer, s *store.Store, uuid string) error {
	p, err := run.Plan(s, uuid)
	if err != nil {
		return err
	}
	encoder := newEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(p)
}

func writeTasks(w io.Writer, s *store.Store, r *run.Run, only string) error {
	for _, t := range r.Tasks {
		if only != "" && t.ID != only {
			continue
		}
		detail, err := run.GetTask(s, r, t.ID)
		if err != nil {
			return err
		}
		if err := newEncoder(w).Encode(detail); err != nil {
			return err
		}
	}
	return nil
}

func copyIfThere(w io.Writer, path string) error {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}
