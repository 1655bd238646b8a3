package run

import (
	"cmp"
	"context"
	"strings"

	"oarlock/internal/cost"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
)

func selectRuns(tx *store.Tx, where string, args ...any) ([]Run, error) {
	runs, err := store.All(tx, func(r *Run) []any {
		return []any{
			&r.UUID, &r.Name, &r.Status, store.JSON(&r.Site), &r.Base, &r.BaseCommit, &r.Tip, &r.TipVerified, &r.BudgetUSD,
			store.JSON(&r.Cluster), store.JSON(&r.Halt), &r.Controller, &r.stopping, store.JSON(&r.times), &r.StartTime, &r.EndTime, &r.CleanupIncomplete,
		}
	}, `SELECT uuid, name, status, site, base, base_commit, tip, tip_verified, budget, cluster, halt, controller, stopping, times,
		start_time, end_time, `+store.CleanupIncomplete("runs.uuid")+" FROM runs WHERE "+where, args...)
	for i := range runs {
		r := &runs[i]
		r.Type, r.Branch, r.Checkout, r.Tasks, r.Warnings = store.Run, r.Site.Branch(), r.Site.Checkout.Root, []board.Task{}, []string{}
		r.Queue, r.Time = QueueRecord{[]Verify{}, []string{}}, timeRecord(r.times)
		if r.Cluster != nil {
			r.ClusterAddress, r.ClusterTrouble = store.Text(r.Cluster.Address), store.Text(r.Cluster.Trouble)
		}
		if r.Halt != nil {
			r.Reason = store.Text(r.Halt.Code)
		}
	}
	return runs, err
}

// selectRun reads a run without its tasks, and with its status as stored.
func selectRun(tx *store.Tx, uuid string) (*Run, error) {
	runs, err := selectRuns(tx, "uuid = ?", uuid)
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 {
		return nil, problem.New(problem.UnknownName, "there is no run %s", uuid).WithHint("see the runs with: oarlock runs")
	}
	return &runs[0], nil
}

func selectTasks(tx *store.Tx, where string, args ...any) ([]board.Task, error) {
	type row struct {
		task   board.Task
		opened *opened
	}
	rows, err := store.All(tx, func(r *row) []any { return []any{store.JSON(&r.task), store.JSON(&r.opened)} },
		"SELECT record, opened FROM tasks WHERE "+where+" ORDER BY position", args...)
	tasks := make([]board.Task, len(rows))
	for i, r := range rows {
		tasks[i] = r.task
		tasks[i].Warnings = append([]string{}, r.task.Warnings...)
		if tasks[i].Commits == nil { // a record of store format 11
			tasks[i].Commits = append([]string{}, strings.Fields(string(r.task.Merged))...)
		}
		if r.opened != nil && !r.opened.Removed {
			tasks[i].Opened = true
			if !r.task.Status.Active() {
				tasks[i].Worktree = store.Text(r.opened.Path)
			}
		}
	}
	return tasks, err
}

func (r *Run) readTasks(tx *store.Tx) (err error) {
	r.Tasks, err = selectTasks(tx, "run = ?", r.UUID)
	for i := range r.Tasks {
		r.CostUSD = cost.Sum(r.CostUSD, r.Tasks[i].CostUSD)
		for _, warning := range r.Tasks[i].Warnings {
			r.Warnings = append(r.Warnings, "task "+r.Tasks[i].ID+": "+warning)
		}
	}
	return cmp.Or(err, r.readQueue(tx))
}

// driven reports whether a run that is on record as live may have a controller, or be about to get one.
func (r *Run) driven(st *store.Store) bool {
	if !r.Controller.IsZero() {
		if state := r.Controller.State(); state != proc.Unknown {
			return state == proc.Alive
		}
	}
	return proc.Locked(lockPath(st, r.UUID))
}

// observe corrects the stored status by looking at the controller. It reports false if the record is
// out of date: a controller that has just ended its run has not been interrupted.
func (r *Run) observe(st *store.Store) (current bool, err error) {
	if !r.Status.Live() {
		return true, nil
	}
	if r.Cluster != nil {
		r.ensureRelay(st)
		return true, nil
	}
	if r.driven(st) {
		if !r.Controller.IsZero() {
			r.ControllerPID = new(r.Controller.PID)
		}
		return true, nil
	}
	again, err := store.Get(st, func(tx *store.Tx) (*Run, error) { return selectRun(tx, r.UUID) })
	if err != nil {
		return false, err
	}
	r.Status = board.Interrupted
	current = again.Status.Live() && again.Controller == r.Controller
	if current {
		st.NoteDeath(FoundDead, r.Subject(), r.Controller)
	}
	return current, nil
}

func get(st *store.Store, uuid string, withTasks bool) (*Run, error) {
	for {
		r, err := store.Get(st, func(tx *store.Tx) (*Run, error) {
			r, err := selectRun(tx, uuid)
			if err == nil && withTasks {
				err = r.readTasks(tx)
			}
			return r, err
		})
		if err != nil {
			return nil, err
		}
		if current, err := r.observe(st); current || err != nil {
			return r, err
		}
	}
}

// Get returns a run with its tasks.
func Get(st *store.Store, uuid string) (*Run, error) { return get(st, uuid, true) }

// Peek returns a run without its tasks and their cost, in a time that does not depend on their number.
func Peek(st *store.Store, uuid string) (*Run, error) { return get(st, uuid, false) }

// Filter selects runs. Its zero fields select all.
type Filter struct {
	Repo *string
	// Unended leaves out the runs that have an end. An interrupted run has none.
	Unended bool
	Limit   int // the newest so many
	// Since leaves out those that ended before it.
	Since store.Time
}

// List returns runs with their tasks, oldest first.
func List(st *store.Store, f Filter) ([]Run, error) {
	uuids, err := store.ReadColumn[string](st, `SELECT uuid FROM (SELECT uuid, rowid AS n FROM runs
			WHERE (?1 IS NULL OR repo = ?1) AND (NOT ?2 OR end_time IS NULL) AND coalesce(end_time >= ?4, true)
			ORDER BY rowid DESC LIMIT ?3) ORDER BY n`, f.Repo, f.Unended, cmp.Or(f.Limit, -1), f.Since)
	if err != nil {
		return nil, err
	}
	runs := make([]Run, 0, len(uuids))
	for _, uuid := range uuids {
		r, err := Get(st, uuid)
		if problem.Is(err, problem.UnknownName) {
			continue // collected meanwhile
		}
		if err != nil {
			return nil, err
		}
		runs = append(runs, *r)
	}
	return runs, nil
}

// Plan returns the run's own copy of its plan.
func Plan(st *store.Store, uuid string) (p *plan.Plan, err error) {
	err = st.Read(func(tx *store.Tx) error {
		return tx.QueryRow("SELECT plan FROM plans WHERE run = ?", uuid).Scan(store.JSON(&p))
	})
	return p, err
}

// TaskDetail is a task with all its attempts.
type TaskDetail struct {
	Type    string `json:"type"`
	Run     string `json:"run"`
	RunUUID string `json:"-"`
	board.Task
	Report  store.Text      `json:"report"`
	History []board.Attempt `json:"history"`
	// DropFailure is why it was not dropped, or not brought back, when that was last asked for.
	DropFailure *board.Failure `json:"dropFailure,omitzero"`
}

// Latest is the task's last attempt, or nil.
func (d *TaskDetail) Latest() *board.Attempt {
	if len(d.History) == 0 {
		return nil
	}
	return &d.History[len(d.History)-1]
}

// GetTask returns a task by its id, in any letter case.
func GetTask(st *store.Store, r *Run, id string) (*TaskDetail, error) {
	return store.Get(st, func(tx *store.Tx) (*TaskDetail, error) {
		tasks, err := selectTasks(tx, "run = ? AND id = ?", r.UUID, id)
		if err != nil {
			return nil, err
		}
		if len(tasks) == 0 {
			if err := refuseSharedID(tx, r, id); err != nil {
				return nil, err
			}
			ids, err := store.Column[string](tx, "SELECT id FROM tasks WHERE run = ?", r.UUID)
			return nil, cmp.Or(err, board.UnknownTask(r.Name, id, ids))
		}
		d := &TaskDetail{Type: "task", Run: r.Name, RunUUID: r.UUID, Task: tasks[0]}
		d.History, err = store.All(tx, func(a *board.Attempt) []any { return []any{store.JSON(a)} },
			"SELECT record FROM attempts WHERE run = ? AND task = ? ORDER BY number", r.UUID, id)
		if latest := d.Latest(); latest != nil {
			d.Report = latest.Report
		}
		var state board.TaskState
		err = cmp.Or(err, tx.QueryRow("SELECT state FROM tasks WHERE run = ? AND id = ?", r.UUID, id).Scan(store.JSON(&state)))
		if d.DropFailure = state.DropFailure; state.Revision != nil { // the report is of the version that stands
			d.Report = state.Revision.Before.Report
		}
		return d, err
	})
}

// Unseen selects the uuid, repo and end_time of the ended runs that may need the person.
const Unseen = "SELECT uuid, repo, end_time FROM runs WHERE dismissed < end_time"

// MarkSeen records when ended runs were found to need nothing of the person, so that status reads them no more. The zero time undoes that.
func MarkSeen(tx *store.Tx, uuids []string, at store.Time) error {
	return tx.Do("UPDATE runs SET dismissed = coalesce(?, 0) WHERE uuid IN (SELECT value FROM json_each(?))", at, store.JSON(uuids))
}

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

// LatestWork gives what each task of a run has made so far, with its agent's report, by task id.
func LatestWork(st *store.Store, uuid string) (map[string]board.Work, error) {
	type row struct {
		task string
		work board.Work
	}
	rows, err := store.Get(st, func(tx *store.Tx) ([]row, error) {
		return store.All(tx, func(r *row) []any { return []any{&r.task, store.JSON(&r.work)} },
			`SELECT id, (SELECT record FROM attempts a WHERE a.run = tasks.run AND a.task = id ORDER BY number DESC LIMIT 1) FROM tasks WHERE run = ?`, uuid)
	})
	byTask := make(map[string]board.Work, len(rows))
	for _, r := range rows {
		byTask[r.task] = r.work
	}
	return byTask, err
}

// Uncosted lists the tasks on which an agent has finished without reporting a cost.
func Uncosted(st *store.Store, uuid string) ([]string, error) {
	return store.ReadColumn[string](st, `SELECT DISTINCT task FROM attempts, json_each(record, '$.jobs')
		WHERE run = ? AND value ->> 'agent' NOT NULL AND value ->> 'status' = 'succeeded' AND value ->> 'costUsd' IS NULL`, uuid)
}

// whichTask is id, or for a run's name alone the only task that can be meant: its one task, or its one failed task.
func whichTask(st *store.Store, r *Run, id string) (string, error) {
	if id != "" {
		return id, nil
	}
	whole, err := Get(st, r.UUID)
	if err != nil {
		return "", err
	}
	kept := whole.WithoutLosers()
	for _, t := range kept {
		if len(kept) == 1 || t.Status == plan.Failed && whole.Count(plan.Failed) == 1 {
			return t.ID, nil
		}
	}
	return "", problem.New(problem.Usage, "%s is a run of several tasks", r.Name).
		WithHint("name one as %[1]s/TASK; see them with: oarlock show %[1]s", r.Name)
}

// TaskJob is the uuid of a task's latest agent or command, or of its setup if it got no further.
func TaskJob(st *store.Store, r *Run, id string) (string, error) {
	id, err := whichTask(st, r, id)
	if err != nil {
		return "", err
	}
	t, err := GetTask(st, r, id)
	if err != nil {
		return "", err
	}
	if uuid := cmp.Or(t.Job, t.StepJob); uuid != "" {
		return string(uuid), nil
	}
	return "", problem.New(problem.Failed, "task %s/%s is %s, and has started no job", r.Name, t.ID, t.Status).
		WithHint("see: oarlock show %s", r.Name)
}

// WaitForTask returns a task once it will do nothing more in this run, or no controller drives the run.
func WaitForTask(ctx context.Context, st *store.Store, r *Run, id string) (t *TaskDetail, err error) {
	err = st.Until(ctx, func() (bool, error) {
		now, err := Peek(st, r.UUID)
		if err == nil {
			t, err = GetTask(st, r, id)
		}
		return err != nil || !now.Status.Live() || !t.Status.Active() && t.Status != plan.Pending && t.Status != plan.Waiting && (t.Status != plan.Passed || t.AwaitsPick()), err
	})
	return t, err
}

// WaitForDrop returns a task once it has been dropped or brought back, or that has failed, or no controller drives the run.
func WaitForDrop(ctx context.Context, st *store.Store, r *Run, id string) (t *TaskDetail, err error) {
	err = st.Until(ctx, func() (bool, error) {
		now, err := Peek(st, r.UUID)
		if err == nil {
			t, err = GetTask(st, r, id)
		}
		return err != nil || !now.Status.Live() || t.Step != store.Text(board.StepDrop), err
	})
	return t, err
}

// Followers lists the runs that were started after this one, on its work.
func Followers(st *store.Store, r *Run) ([]Run, error) {
	return store.Get(st, func(tx *store.Tx) ([]Run, error) {
		return selectRuns(tx, "repo = ? AND site ->> '$.origin.after' = ? AND start_time >= ? AND uuid <> ?", r.Site.Checkout.Repo, r.Name, r.StartTime, r.UUID)
	})
}
