package agent

import (
	"cmp"
	"strings"
	"time"

	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// A hook mostly changes the state alone. Leaving the indexed columns out of that write saves their pages.
const (
	identityColumns = "uuid, name, repo, start_time, end_time, kind, conversation, process, borrowed, started_by, " +
		"job, launch, shim, command, dormant"
	stateColumns = "checkout, fork, fork_of, fork_of_name, lineage_open, boundary, activity, question, prompts, task, task_source, " +
		"lifecycle, blocked_reason, subagents, changed, briefed, known, notices, head, last_message, allow"
	allColumns = identityColumns + ", " + stateColumns
)

func (a *Agent) stateFields() []any {
	return []any{
		&a.Checkout, &a.Fork, &a.ForkOfUUID, &a.ForkOf, &a.lineageOpen, &a.boundary, &a.Activity, &a.Question, store.List(&a.prompts),
		&a.Task, &a.taskSource, &a.Lifecycle, &a.BlockedReason, store.List(&a.Subagents), &a.changed, &a.briefed,
		&a.known, &a.notices, &a.head, &a.LastMessage, (*store.Text)(&a.Allow),
	}
}

func (a *Agent) fields() []any {
	return append([]any{
		&a.UUID, &a.Name, &a.Repo, &a.StartTime, &a.EndTime, (*store.Text)(&a.Kind), &a.ConversationID, &a.Process, &a.borrowed,
		&a.StartedBy, &a.Job, &a.launch, &a.Shim, &a.Command, &a.dormant,
	}, a.stateFields()...)
}

func marks(n int) string { return "(?" + strings.Repeat(", ?", n-1) + ")" }

func (a *Agent) insert(tx *store.Tx) error {
	values := a.fields()
	return tx.Do("INSERT INTO agents ("+allColumns+") VALUES "+marks(len(values)), values...)
}

// save and saveState are for an agent that was read in the same transaction.
func (a *Agent) save(tx *store.Tx) error { return a.update(tx, allColumns, a.fields()) }

func (a *Agent) saveState(tx *store.Tx) error { return a.update(tx, stateColumns, a.stateFields()) }

func (a *Agent) update(tx *store.Tx, columns string, values []any) error {
	return tx.Do("UPDATE agents SET ("+columns+") = "+marks(len(values))+" WHERE uuid = ?", append(values, a.UUID)...)
}

func selectAll(tx *store.Tx, where string, args ...any) ([]Agent, error) {
	return store.All(tx, (*Agent).fields, "SELECT "+allColumns+" FROM agents WHERE "+where, args...)
}

func selectOne(tx *store.Tx, where string, args ...any) (*Agent, error) {
	return store.One(tx, (*Agent).fields, "SELECT "+allColumns+" FROM agents WHERE "+where, args...)
}

// Get reads the agent with a uuid, or the person for You.
func Get(tx *store.Tx, uuid string) (Agent, error) {
	if uuid == You {
		return ThePerson(""), nil
	}
	a, err := selectOne(tx, "uuid = ?", uuid)
	if a == nil {
		return Agent{}, cmp.Or[error](err, problem.New(problem.UnknownName, "no agent has the uuid %s", uuid).WithHint("see the agents with: oarlock agents"))
	}
	return *a, nil
}

// Named reads the agent that a user means by a name or by RUN/TASK, or the person for "you".
func Named(tx *store.Tx, repo, name string) (Agent, error) {
	if strings.EqualFold(name, You) {
		return ThePerson(repo), nil
	}
	if run, task, ok := strings.Cut(name, "/"); ok {
		return ofTask(tx, repo, run, task)
	}
	subject, err := tx.Resolve(repo, name, store.Agent)
	if err != nil {
		return Agent{}, err
	}
	return Get(tx, subject.UUID)
}

// ofTask finds the agent of a task's latest attempt. A run names the job that does a task's work RUN:TASK.
func ofTask(tx *store.Tx, repo, runName, task string) (Agent, error) {
	run, err := tx.Resolve(repo, runName, store.Run)
	if err != nil {
		return Agent{}, err
	}
	a, err := selectOne(tx, "job <> '' AND job IN (SELECT uuid FROM jobs WHERE run = ? AND name = ?) ORDER BY end_time IS NULL DESC, rowid DESC",
		run.UUID, run.Name+":"+task)
	if a == nil {
		return Agent{}, cmp.Or[error](err, problem.New(problem.UnknownName, "the run %s has started no agent here for a task %q", run.Name, text.Cap(task, 200)).
			WithHint("see its tasks with: oarlock show %s", run.Name))
	}
	return *a, nil
}

// Unended lists a repository's agents that are not on record as ended, oldest first. Alive tells the dead among them.
func Unended(tx *store.Tx, repo string) ([]Agent, error) {
	return selectAll(tx, "repo = ? AND end_time IS NULL AND NOT dormant ORDER BY rowid", repo)
}

// Stamp orders the changes that peers are told of. Writers take turns, so it is the order of their commits.
func Stamp() int64 { return time.Now().UnixNano() }

// Touch makes peers hear of the agent at their next prompt.
func Touch(tx *store.Tx, uuid string) error {
	return tx.Do("UPDATE agents SET changed = ? WHERE uuid = ?", Stamp(), uuid)
}

// Forget removes an ended agent's record.
func Forget(tx *store.Tx, uuid string) error {
	return tx.Do("DELETE FROM agents WHERE uuid = ? AND end_time IS NOT NULL", uuid)
}
