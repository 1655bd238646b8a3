package pack

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"

	"oarlock/internal/agent"
	"oarlock/internal/job"
	"oarlock/internal/job/log"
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
	runs   []runRecords
}

// Gather lists the entries of a pack, and what to mask in them. Events and logs are read only as the entries are written.
func Gather(ctx context.Context, s *store.Store, sel Selection) ([]Entry, *Secrets, error) {
	jobs := job.New(s)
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

	entries := []Entry{
		{"events.jsonl", func(w io.Writer) error { return writeEvents(w, s, filter, last) }},
		linesEntry("agents.jsonl", r.agents),
		linesEntry("jobs.jsonl", r.jobs),
	}
	entries = append(entries, runEntries(s, r.runs)...)
	for _, j := range r.jobs {
		entries = append(entries, Entry{"logs/" + j.UUID + ".log", func(w io.Writer) error { return writeLog(ctx, w, jobs, j) }})
	}
	secrets, err := r.secrets(s)
	return entries, secrets, err
}

// secrets adds those that stand in the records. No job here has had the env of a task that has not begun, or that ran on a worker.
func (r *records) secrets(s *store.Store) (*Secrets, error) {
	var variables []string
	for _, j := range r.jobs {
		variables = append(variables, j.Spec.Vars...)
	}
	for _, one := range r.runs {
		p, err := run.Plan(s, one.record.UUID)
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
	return LoadSecrets(s, secret.InVariables(slices.Compact(slices.Sorted(slices.Values(variables))))...)
}

func (r *records) addAll(ctx context.Context, jobs *job.Jobs, repo *string) (err error) {
	if r.runs, err = allRuns(jobs.Store, repo); err != nil {
		return err
	}
	if r.jobs, err = jobs.List(ctx, job.Filter{Repo: repo}); err != nil {
		return err
	}
	r.agents, err = agent.List(jobs.Store, agent.Filter{Repo: repo, Ended: true})
	return err
}

func (r *records) addSubject(ctx context.Context, jobs *job.Jobs, subject store.Subject, task string) error {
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
		one, err := oneRun(jobs.Store, subject.UUID, task)
		if err != nil {
			return err
		}
		r.runs = append(r.runs, one)
		if r.jobs, err = jobs.List(ctx, job.Filter{Run: subject.UUID}); err != nil {
			return err
		}
		r.jobs = slices.DeleteFunc(r.jobs, func(j *job.Job) bool { return task != "" && j.Spec.Owner.Task != one.tasks[0] })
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
		uuids = append(uuids, one.record.UUID)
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
		encoder := newEncoder(w)
		for _, value := range values {
			if err := encoder.Encode(value); err != nil {
				return err
			}
		}
		return nil
	}}
}

// writeEvents reads a page at a time, up to the event last.
func writeEvents(w io.Writer, s *store.Store, filter store.EventFilter, last int64) error {
	encoder := newEncoder(w)
	filter.Limit = 1000
	for filter.After < last {
		events, err := store.Get(s, func(tx *store.Tx) ([]store.Event, error) { return tx.Events(filter) })
		if err != nil {
			return err
		}
		filter.After = math.MaxInt64
		for _, event := range events {
			if filter.After = event.ID; event.ID > last {
				break
			}
			if err := encoder.Encode(event); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeLog copies a log up to where it ends now, and then says how much the cap took, before or during the copy.
func writeLog(ctx context.Context, w io.Writer, jobs *job.Jobs, j *job.Job) error {
	var dropped int64
	err := jobs.Print(ctx, j, w, log.PrintOptions{Raw: true, Tail: -1, Dropped: func(from, to int64) { dropped += to - from }})
	if err == nil && dropped > 0 {
		_, err = fmt.Fprintf(w, "\n[oarlock: %d earlier bytes of this log were dropped to keep it under --max-log]\n", dropped)
	}
	return err
}
