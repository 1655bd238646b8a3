// Package supervisor runs commands and coding CLIs detached, says why they ended, and resumes them under the same id.
//
// Two kernel locks order everything. The job's lock is held by its shim, and before that by whoever
// starts one, so a job is supervised exactly while it is held. The turn is held briefly by any other
// process that changes the job: a start, a resume, a stop, or a read that has found the shim dead.
package supervisor

import (
	"errors"
	"os"
	"time"

	"oarlock/internal/agent"
	"oarlock/internal/job"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// Jobs is the jobs of one store. It is safe for concurrent use.
type Jobs struct {
	Store *store.Store
	// Program is oarlock's binary, which shims and hooks run. It is this process's unless set.
	Program string

	inShim bool // this process supervises a job, so it can afford to wait for the store
}

// New returns the jobs in s.
func New(s *store.Store) *Jobs { return &Jobs{Store: s} }

func (js *Jobs) program() (string, error) {
	if js.Program != "" {
		return proc.Installed(js.Program), nil
	}
	return proc.Program()
}

// awaitProgram sits out an upgrade that has removed oarlock's link and has yet to make the new one.
func (js *Jobs) awaitProgram() {
	const patience, pause = 10 * time.Second, 100 * time.Millisecond
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(pause) {
		program, _ := js.program() // the launch reports what is wrong
		if _, err := os.Stat(program); err == nil {
			return
		}
	}
}

// Folder holds a job's log, its locks and the files that its CLI is given.
func (js *Jobs) Folder(uuid string) string { return js.Store.Path("jobs", uuid) }

func (js *Jobs) path(uuid, file string) string { return js.Store.Path("jobs", uuid, file) }

func (js *Jobs) lockPath(uuid string) string { return js.path(uuid, "shim.lock") }

// inputs is what only a launch needs.
type inputs struct {
	Prompt    string   `json:"prompt,omitempty"`  // starts a conversation
	Pending   string   `json:"pending,omitempty"` // has not reached the conversation yet
	Added     []string `json:"added,omitempty"`   // by each resume, for a conversation that has to start again
	Variables []string `json:"variables"`         // the names in the environment
}

func readInputs(tx *store.Tx, uuid string) (in inputs, err error) {
	err = tx.QueryRow("SELECT inputs FROM jobs WHERE uuid = ?", uuid).Scan(store.JSON(&in))
	return in, err
}

func changeInputs(tx *store.Tx, uuid string, change func(*inputs)) error {
	in, err := readInputs(tx, uuid)
	if err != nil {
		return err
	}
	change(&in)
	return tx.Do("UPDATE jobs SET inputs = ? WHERE uuid = ?", store.JSON(in), uuid)
}

// Prompt is the whole prompt that began an agent job's conversation.
func (js *Jobs) Prompt(uuid string) (string, error) {
	in, err := store.Get(js.Store, func(tx *store.Tx) (inputs, error) { return readInputs(tx, uuid) })
	return in.Prompt, err
}

func (js *Jobs) selectAll(tx *store.Tx, where string, args ...any) ([]*job.Job, error) {
	rows, err := store.All(tx, func(j *job.Job) []any {
		return []any{
			&j.UUID, &j.Name, &j.Repo, &j.StartTime, &j.EndTime, &j.Status, store.JSON(&j.Spec), store.JSON(&j.State), &j.CleanupIncomplete,
		}
	}, "SELECT uuid, name, repo, start_time, end_time, status, spec, state, "+store.CleanupIncomplete("jobs.uuid")+
		" FROM jobs WHERE "+where, args...)
	jobs := make([]*job.Job, len(rows))
	for i := range rows {
		j := &rows[i]
		j.Spec.UUID, j.Spec.Name, j.Spec.Repo, j.LogPath = j.UUID, j.Name, j.Repo, js.path(j.UUID, "output.log")
		jobs[i] = j
	}
	return jobs, err
}

// load reads the row alone, and looks at no process.
func (js *Jobs) load(tx *store.Tx, uuid string) (*job.Job, error) {
	jobs, err := js.selectAll(tx, "uuid = ?", uuid)
	if err != nil {
		return nil, err
	}
	if len(jobs) == 0 {
		return nil, problem.New(problem.UnknownName, "there is no job %s", uuid).WithHint("see the jobs with: oarlock jobs")
	}
	return jobs[0], nil
}

// read is load with the job's agent.
func (js *Jobs) read(uuid string) (*job.Job, error) {
	return store.Get(js.Store, func(tx *store.Tx) (*job.Job, error) {
		j, err := js.load(tx, uuid)
		if err != nil {
			return nil, err
		}
		j.Agent, err = agent.OfJob(tx, uuid)
		return j, errors.Join(err, addPlaces(tx, j))
	})
}

func insert(tx *store.Tx, j *job.Job, in inputs) error {
	return tx.Do("INSERT INTO jobs (uuid, name, repo, start_time, status, run, spec, state, inputs) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
		j.UUID, j.Name, j.Repo, j.StartTime, j.Status, j.Spec.Owner.Run, store.JSON(j.Spec), store.JSON(j.State), store.JSON(in))
}

// update changes a job as the store has it now, and on success leaves the result in j.
func (js *Jobs) update(j *job.Job, change func(*store.Tx, *job.Job) error) error {
	var changed *job.Job
	err := js.Store.Write(func(tx *store.Tx) (err error) {
		if changed, err = js.load(tx, j.UUID); err != nil {
			return err
		}
		if err := change(tx, changed); err != nil {
			return err
		}
		return save(tx, changed)
	})
	if err == nil {
		*j = *changed
	}
	return err
}

func save(tx *store.Tx, j *job.Job) error {
	return tx.Do("UPDATE jobs SET end_time = ?, status = ?, spec = ?, state = ? WHERE uuid = ?",
		j.EndTime, j.Status, store.JSON(j.Spec), store.JSON(j.State), j.UUID)
}
