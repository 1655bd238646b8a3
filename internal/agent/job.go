package agent

import (
	"cmp"

	"github.com/google/uuid"

	"oarlock/internal/adapter"
	"oarlock/internal/git"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// LaunchVariable is carried by every process of a job's launch.
const LaunchVariable = "OARLOCK_LAUNCH"

// Launch is a job's launch, as far as its agent needs to know it.
type Launch struct {
	Job   string // its uuid
	Name  string
	Token string // the value of LaunchVariable
	// Kind is "" for a plain job. That shows as an agent only once it calls oarlock or runs a CLI with hooks.
	Kind      adapter.Kind
	Checkout  git.Checkout
	Task      string // the prompt, or the command
	StartedBy string // the caller's uuid
	// Agent is the uuid of an ended agent that this job brings back, if it does.
	Agent string
	// Unprompted means that the CLI opens with no prompt, and waits for the person's.
	Unprompted bool
	// Queued means that the launch waits for its turn.
	Queued bool
	// The agent lives while either does. Shim is required.
	Shim, Command proc.ID
}

func (l Launch) activity() Activity {
	if l.Unprompted || l.Queued {
		return Idle
	}
	return Working
}

// Launched makes a job's agent, or carries it into a new launch. Call it before the command runs,
// and again with the same Token whenever Shim or Command changes.
func Launched(tx *store.Tx, l Launch) error {
	a, err := agentFor(tx, l)
	if err != nil {
		return err
	}
	if a == nil {
		return startForJob(tx, l)
	}
	if !a.Alive() {
		if err := a.end(tx, Died); err != nil {
			return err
		}
		if a.dormant {
			return startForJob(tx, l)
		}
	}
	resumed := !a.EndTime.IsZero()
	if resumed || string(a.launch) != l.Token {
		a.EndTime, a.Process, a.boundary, a.Subagents = store.Time{}, proc.ID{}, "", nil
		a.Activity, a.Question, a.changed = l.activity(), "", Stamp()
	}
	if a.Command.IsZero() && a.Process.IsZero() { // the CLI has yet to say what it does
		a.Activity = l.activity()
	}
	a.runBy(l)
	if err := a.save(tx); err != nil || !resumed {
		return err
	}
	return tx.Emit(EventResumed, a.Subject(), nil)
}

// agentFor finds the agent that a launch continues. One that the person has resumed by hand stays theirs.
func agentFor(tx *store.Tx, l Launch) (*Agent, error) {
	a, err := ofJob(tx, l.Job)
	if err == nil && a == nil && l.Agent != "" {
		a, err = selectOne(tx, "uuid = ?", l.Agent)
	}
	if a == nil || a.launch != "" || !a.Alive() {
		return a, err
	}
	a.Job = ""
	return nil, a.save(tx)
}

func startForJob(tx *store.Tx, l Launch) error {
	a := newAgent(tx, cmp.Or(l.Kind, Script), l.Checkout)
	a.Activity, a.dormant = l.activity(), l.Kind == ""
	a.Task = store.Text(text.Line(l.Task, promptTaskLimit))
	if l.Kind != "" && a.Task != "" {
		a.taskSource = fromPrompt
	}
	if l.StartedBy != You {
		a.StartedBy = store.Text(l.StartedBy)
	}
	a.runBy(l)
	if err := a.insert(tx); err != nil || a.dormant {
		return err
	}
	return a.emitStarted(tx)
}

func (a *Agent) runBy(l Launch) {
	a.Name, a.Job, a.launch, a.Shim, a.Command = l.Name, store.Text(l.Job), store.Text(l.Token), l.Shim, l.Command
}

func newAgent(tx *store.Tx, kind adapter.Kind, checkout git.Checkout) Agent {
	return Agent{
		UUID: uuid.NewString(), Kind: kind, Repo: store.Text(checkout.Repo), Checkout: store.Text(checkout.Root),
		StartTime: tx.Now, Activity: Idle, Lifecycle: Active, changed: Stamp(),
	}
}

func (a *Agent) emitStarted(tx *store.Tx) error {
	return tx.Emit(EventStarted, a.Subject(), store.Data{"kind": a.Kind, "checkout": a.Checkout, "fork": a.Fork, "forkOf": a.ForkOf})
}

// JobEnded ends a job's agent, and with it the claims.
func JobEnded(tx *store.Tx, job string) error {
	a, err := ofJob(tx, job)
	if a == nil || a.launch == "" {
		return err
	}
	return a.end(tx, JobOver)
}

// OfJob is the record of a job's agent, or nil for a job that never took part as one.
func OfJob(tx *store.Tx, job string) (*Record, error) {
	a, err := ofJob(tx, job)
	if a == nil || a.dormant {
		return nil, err
	}
	record, err := Describe(tx, *a)
	return &record, err
}

// OfJobs is OfJob for a list of jobs, by their uuids.
func OfJobs(tx *store.Tx, jobs []string) (map[string]*Record, error) {
	agents, err := selectAll(tx, "NOT dormant AND job <> '' AND job"+inList, store.JSON(jobs))
	if err != nil || len(agents) == 0 {
		return nil, err
	}
	records, err := describeAll(tx, agents)
	byJob := make(map[string]*Record, len(records))
	for i := range records {
		byJob[string(records[i].Job)] = &records[i]
	}
	return byJob, err
}

func ofJob(tx *store.Tx, job string) (*Agent, error) {
	return selectOne(tx, "job = ? AND job <> ''", job)
}

func ofLaunch(tx *store.Tx, token string) (*Agent, error) {
	if token == "" {
		return nil, nil
	}
	return selectOne(tx, "end_time IS NULL AND launch = ?", token)
}

// EnclosingJob is the uuid of the job that runs the agent or, by the value of LaunchVariable, in which it was started; "" for none.
func (a Agent) EnclosingJob(tx *store.Tx, token string) (string, error) {
	if a.RunByJob() {
		return string(a.Job), nil
	}
	outer, err := ofLaunch(tx, token)
	if outer == nil {
		return "", err
	}
	return string(outer.Job), err
}

// TakePart shows a plain job as an agent from now on. For any other caller it does nothing.
func TakePart(tx *store.Tx, a Agent) error {
	if !a.dormant {
		return nil
	}
	if woken, err := tx.Change("UPDATE agents SET dormant = 0, changed = ? WHERE uuid = ? AND dormant", Stamp(), a.UUID); !woken {
		return err
	}
	return a.emitStarted(tx)
}
