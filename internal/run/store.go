package run

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"oarlock/internal/plan"
	"oarlock/internal/run/board"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
	"oarlock/internal/worktree"
)

// LoadBoard reads the board of a run, and what its agents are told of the run before it.
func LoadBoard(st *store.Store, r *Run) (b *board.Board, handoff string, err error) {
	b = &board.Board{Tip: r.Tip, TipVerified: r.TipVerified}
	var p *plan.Plan
	var status board.Status
	var batch *formerBatch
	err = st.Read(func(tx *store.Tx) (err error) {
		err = tx.QueryRow("SELECT plan, handoff, queue, times, batch, status FROM plans JOIN runs ON uuid = run WHERE run = ?", r.UUID).
			Scan(store.JSON(&p), &handoff, store.JSON(&b.Queue), store.JSON(&b.Times), store.JSON(&batch), &status)
		if err == nil {
			b.Tasks, err = selectStates(tx, r.UUID)
		}
		return err
	})
	if batch != nil {
		b.Queue = batch.queue()
	}
	if err == nil {
		b.Use(r.Name, p, status)
	}
	return b, handoff, err
}

// formerBatch is a merge that was under way, as store format 11 has it.
type formerBatch struct {
	board.CheckState
	Tip     string `json:"tip"`
	Verdict *struct {
		board.Merged
		SentBack any `json:"sentBack"` // they stay in the queue, to be judged anew
	} `json:"verdict"`
}

// queue finishes a move of the branch, and stops a verify.
func (f *formerBatch) queue() (q board.Queue) {
	if f.Verdict != nil && f.Verdict.Tip != f.Tip {
		q.Advance = &board.Advance{Candidate: board.Candidate{Tip: f.Tip}, Merged: &f.Verdict.Merged}
	} else if f.Visit != nil {
		q.Checks = []board.Check{{Phase: board.Verifying, Cancelled: true, CheckState: f.CheckState}}
	}
	return q
}

func selectStates(tx *store.Tx, uuid string) ([]board.TaskState, error) {
	return store.All(tx, func(s *board.TaskState) []any { return []any{store.JSON(s), store.JSON(&s.Attempt)} },
		`SELECT state, (SELECT record FROM attempts a WHERE a.run = tasks.run AND a.task = id ORDER BY number DESC LIMIT 1)
		FROM tasks WHERE run = ? ORDER BY position`, uuid)
}

// save stores what has changed on a board, and whatever else belongs to that change. also may be nil.
func (l *Lock) save(b *board.Board, status board.Status, also func(*store.Tx) error) error {
	now := store.Now().Time
	b.Clock(status, now)
	c := b.Change(status, now)
	if c.Empty() && also == nil {
		return nil
	}
	err := withRoom(l.store, l.Run.Site, func() error {
		return l.Write(func(tx *store.Tx) error {
			if err := l.Run.putChange(tx, l.store, b.Plan(), c); err != nil || also == nil {
				return err
			}
			return also(tx)
		})
	})
	if err == nil {
		b.Stored(c)
	}
	return err
}

// putChange is the only way by which a board gets into the store: from a controller, an order or a cluster.
func (r *Run) putChange(tx *store.Tx, st *store.Store, p *plan.Plan, c board.Change) error {
	if c.Plan != nil {
		if err := cmp.Or(r.emitEdit(tx, c.Plan), putPlan(tx, r.UUID, c.Plan)); err != nil {
			return err
		}
	}
	for _, i := range slices.Sorted(maps.Keys(c.Tasks)) {
		if err := r.putTask(tx, st, &p.Tasks[i], c.Tasks[i]); err != nil {
			return err
		}
	}
	for _, reply := range c.Replies {
		if err := tx.Do("UPDATE orders SET reply = ? WHERE id = ?", store.JSON(reply.Reply), reply.Order); err != nil {
			return err
		}
	}
	if c.OnlyTasks {
		return nil
	}
	if err := r.emitChange(tx, c); err != nil {
		return err
	}
	err := tx.Do("UPDATE runs SET status = ?, tip = ?, tip_verified = ?, queue = ?, times = ?, batch = NULL, halt = ?, end_time = ?, stopping = stopping AND ? WHERE uuid = ?",
		c.Status, c.Tip, c.TipVerified, store.JSON(c.Queue), store.JSON(c.Times), store.JSON(c.Halt), c.EndTime, c.Status.Live(), r.UUID)
	if err != nil || c.Status.Live() {
		return err
	}
	return errors.Join(saveHandoff(tx, r.UUID), worktree.ReleaseSlots(tx, r.UUID))
}

func (r *Run) emitChange(tx *store.Tx, c board.Change) error {
	var status board.Status
	var tip string
	err := tx.QueryRow("SELECT status, tip FROM runs WHERE uuid = ?", r.UUID).Scan(&status, &tip)
	if err == nil && c.Tip != tip {
		err = tx.Emit(Advanced, r.Subject(), store.Data{"from": tip, "to": c.Tip})
	}
	if err != nil || c.Status == status {
		return err
	}
	kind, data := Changed, store.Data{"status": c.Status}
	if !c.Status.Live() {
		kind = Ended
	} else if !status.Live() {
		kind = Resumed
	}
	if c.Halt != nil {
		data["reason"] = c.Halt.Code
	}
	return tx.Emit(kind, r.Subject(), data)
}

// putPlan gives each of the plan's tasks a row at its position, and removes the others.
func putPlan(tx *store.Tx, uuid string, p *plan.Plan) error {
	ids, pending := make([]string, len(p.Tasks)), board.TaskState{Status: plan.Pending}
	for i := range p.Tasks {
		ids[i] = p.Tasks[i].ID
		record := pending.Record(ids[i])
		record.Try = pending.TryRecord(&p.Tasks[i])
		err := tx.Do(`INSERT INTO tasks (run, id, position, record, state) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET position = excluded.position`,
			uuid, ids[i], i, store.JSON(record), store.JSON(pending))
		if err != nil {
			return err
		}
	}
	return errors.Join(tx.Do("UPDATE plans SET plan = ? WHERE run = ?", store.JSON(p), uuid),
		tx.Do("DELETE FROM tasks WHERE run = ? AND id NOT IN (SELECT value FROM json_each(?))", uuid, store.JSON(ids)),
		tx.Do("UPDATE runs SET budget = nullif(?, 0) WHERE uuid = ?", p.Budget, uuid))
}

func (r *Run) putTask(tx *store.Tx, st *store.Store, t *plan.Task, s board.TaskState) error {
	var was board.Task
	id := t.ID
	if err := tx.QueryRow("SELECT record FROM tasks WHERE run = ? AND id = ?", r.UUID, id).Scan(store.JSON(&was)); err != nil {
		return err
	}
	record := s.Record(id)
	if r.Cluster != nil {
		record = s.RecordOnCluster(id)
	} else if s.UsesWorktree() {
		record.Worktree = store.Text(step.WorktreePath(st, r.Site, s.Place.Worktree))
	}
	record.Try = s.TryRecord(t)
	if err := r.putAttempt(tx, id, s.Attempt); err != nil {
		return err
	}
	s.Attempt = board.Attempt{}
	err := tx.Do("UPDATE tasks SET record = ?, state = ?, cost = ? WHERE run = ? AND id = ?", store.JSON(record), store.JSON(s), record.CostUSD, r.UUID, id)
	if err != nil || eventOf(record) == eventOf(was) {
		return err
	}
	var data store.Data
	encoded, _ := json.Marshal(eventOf(record))
	return errors.Join(json.Unmarshal(encoded, &data), tx.Emit(TaskChanged, r.Subject(), data))
}

func (r *Run) putAttempt(tx *store.Tx, task string, a board.Attempt) error {
	if a.Number == 0 {
		return nil
	}
	if a.StartTime.IsZero() { // a cluster's summary, which says less than the record that it was made from
		return tx.Do("INSERT OR IGNORE INTO attempts VALUES (?, ?, ?, ?)", r.UUID, task, a.Number, store.JSON(a))
	}
	err := tx.Do("INSERT OR REPLACE INTO attempts VALUES (?, ?, ?, ?)", r.UUID, task, a.Number, store.JSON(a))
	if err != nil || !a.Cause.OnlyChecks() {
		return err
	}
	// A recheck ends one attempt and begins the next in a single change, which has only the latter.
	return tx.Do(`UPDATE attempts SET record = json_set(record, '$.endTime', json(?)) WHERE run = ? AND task = ? AND number < ? AND record ->> 'endTime' IS NULL`,
		store.JSON(a.StartTime), r.UUID, task, a.Number)
}

// TaskEvent is the data of a TaskChanged event.
type TaskEvent struct {
	Task     string      `json:"task"`
	Status   plan.Status `json:"status"`
	Step     store.Text  `json:"step"`
	Attempt  int         `json:"attempt"`
	Agent    store.Text  `json:"agent"`
	Reason   store.Text  `json:"reason"`
	ResumeAt store.Time  `json:"resumeAt"`
}

func eventOf(t board.Task) TaskEvent {
	return TaskEvent{Task: t.ID, Status: t.Status, Step: t.Step, Attempt: t.Attempts, Agent: t.Agent, Reason: t.Reason, ResumeAt: t.ResumeAt}
}
