package pack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"oarlock/internal/agent"
	"oarlock/internal/job"
	"oarlock/internal/job/log"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/run"
	"oarlock/internal/secret"
	"oarlock/internal/store"
)

// Selection says what goes into a pack.
type Selection struct {
	Subject *store.Subject // nil for all that Repo has
	Task    string         // of a run: only this task's jobs
	Repo    *string        // nil for every repository
}

// records is what a selection comes to.
type records struct {
	agents []agent.Record
	jobs   []*job.Job
	runs   []*run.Run
	task   string // the id of the only one that is packed, or ""
}

// Gather lists the entries of a pack, and what to mask in them. Events and logs are read only as the entries are written.
func Gather(ctx context.Context, s *store.Store, sel Selection) ([]Entry, *secret.Set, error) {
	jobs := supervisor.New(s)
	var r records
	var err error
	filter := store.EventFilter{Repo: sel.Repo}
	if sel.Subject == nil {
		err = r.addAll(ctx, jobs, sel.Repo)
	} else {
		err = r.addSubject(ctx, jobs, *sel.Subject, sel.Task)
		filter = store.EventFilter{UUIDs: r.uuids()}
	}
	if err != nil {
		return nil, nil, err
	}
	// Taken after the records, since reading one may notice a death and add its event.
	last, err := store.Get(s, (*store.Tx).LastEvent)
	if err != nil {
		return nil, nil, err
	}

	filter.Before = last + 1
	entries := []Entry{
		{"events.jsonl", func(w io.Writer) error {
			return s.EachEvent(filter, func(e store.Event) error { return newEncoder(w).Encode(e) })
		}},
		linesEntry("agents.jsonl", r.agents),
		linesEntry("jobs.jsonl", r.jobs),
		linesEntry("runs.jsonl", r.runs),
	}
	for _, one := range r.runs {
		entries = append(entries, runEntries(s, one, r.task)...)
	}
	for _, j := range r.jobs {
		entries = append(entries, Entry{"logs/" + j.UUID + ".log", func(w io.Writer) error { return writeLog(ctx, w, jobs, j) }})
	}
	secrets, err := r.secrets(s)
	return entries, secrets, err
}

// secrets adds those that stand in the records. No job here has had the env of a task that has not begun, or that ran on a worker.
func (r *records) secrets(s *store.Store) (*secret.Set, error) {
	var variables []string
	for _, j := range r.jobs {
		variables = append(variables, j.Spec.Vars...)
	}
	for _, one := range r.runs {
		p, err := run.Plan(s, one.UUID)
		if err != nil {
			return nil, err
		}
		envs := []map[string]string{p.Env}
		for _, t := range p.Tasks {
			envs = append(envs, t.Env)
		}
		for _, env := range envs {
			for name, value := range env {
				variables = append(variables, name+"="+value)
			}
		}
	}
	return secret.Load(s, secret.InVariables(slices.Compact(slices.Sorted(slices.Values(variables))))...)
}

func (r *records) addAll(ctx context.Context, jobs *supervisor.Jobs, repo *string) error {
	runs, err := run.List(jobs.Store, run.Filter{Repo: repo})
	if err != nil {
		return err
	}
	for i := range runs {
		r.runs = append(r.runs, &runs[i])
	}
	if r.jobs, err = jobs.List(ctx, job.Filter{Repo: repo}); err != nil {
		return err
	}
	r.agents, err = agent.List(jobs.Store, agent.Filter{Repo: repo, Ended: true})
	return err
}

func (r *records) addSubject(ctx context.Context, jobs *supervisor.Jobs, subject store.Subject, task string) error {
	switch subject.Type {
	case store.Agent:
		a, err := agent.Show(jobs.Store, subject.UUID)
		r.agents = append(r.agents, a)
		return err
	case store.Job:
		j, err := jobs.Get(ctx, subject.UUID)
		if err != nil {
			return err
		}
		r.jobs = append(r.jobs, j)
	case store.Run:
		one, err := run.Get(jobs.Store, subject.UUID)
		if err != nil {
			return err
		}
		if task != "" {
			detail, err := run.GetTask(jobs.Store, one, task)
			if err != nil {
				return err
			}
			r.task = detail.ID
		}
		r.runs = append(r.runs, one)
		if r.jobs, err = jobs.List(ctx, job.Filter{Run: subject.UUID}); err != nil {
			return err
		}
		r.jobs = slices.DeleteFunc(r.jobs, func(j *job.Job) bool { return task != "" && j.Spec.Owner.Task != r.task })
	}
	for _, j := range r.jobs {
		if j.Agent != nil {
			r.agents = append(r.agents, *j.Agent)
		}
	}
	return nil
}

func (r *records) uuids() []string {
	var uuids []string
	for _, a := range r.agents {
		uuids = append(uuids, a.UUID)
	}
	for _, j := range r.jobs {
		uuids = append(uuids, j.UUID)
	}
	for _, one := range r.runs {
		uuids = append(uuids, one.UUID)
	}
	return uuids
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// linesEntry has one JSON document on each line.
func linesEntry[T any](path string, values []T) Entry {
	return Entry{path, func(w io.Writer) error {
		for _, value := range values {
			if err := newEncoder(w).Encode(value); err != nil {
				return err
			}
		}
		return nil
	}}
}

// writeLog copies a log up to where it ends now, and then says how much the cap took, before or during the copy.
func writeLog(ctx context.Context, w io.Writer, jobs *supervisor.Jobs, j *job.Job) error {
	var dropped int64
	err := jobs.Print(ctx, j, w, log.PrintOptions{Raw: true, Tail: -1, Dropped: func(from, to int64) { dropped += to - from }})
	if err == nil && dropped > 0 {
		_, err = fmt.Fprintf(w, "\n[oarlock: %d earlier bytes of this log were dropped to keep it under --max-log]\n", dropped)
	}
	return err
}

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
	p.Template = nil // it may hold a secret that no task has, and that nothing would mask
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
