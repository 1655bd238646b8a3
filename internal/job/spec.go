package job

import (
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/backend"
	"oarlock/internal/proc"
	"oarlock/internal/sandbox"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/value"
)

// Spec is what to run. All of it is stored but Env.
type Spec struct {
	// UUID may be chosen by the caller. Start with the uuid of a job that exists starts no second one.
	UUID string `json:"-"`
	Name string `json:"-"` // made up if empty
	Repo string `json:"-"` // git.Checkout.Repo; "" outside any repository
	Dir  string `json:"dir"`

	// Either Command or Agent. A lone argument is a script for sh -c.
	Command value.Words `json:"command,omitempty"`
	Agent   *AgentSpec  `json:"agent,omitempty"`

	// Purpose is set for a job that runs oarlock itself, and stands for its command in a list.
	Purpose string `json:"purpose,omitempty"`

	Env  []string `json:"-"`              // the whole environment, as NAME=value; nil for this process's
	Vars []string `json:"vars,omitempty"` // added to Env

	Backend  backend.Options `json:"backend"`
	Worktree bool            `json:"worktree,omitempty"` // run on a branch and in a worktree of its own
	Base     string          `json:"base,omitempty"`     // what that branch starts from, in place of HEAD
	// Copy holds gitignore-style patterns of ignored files for that worktree; nil for those in .worktreeinclude.
	Copy []string `json:"copy"`
	// LowestSlot, unless it is 0, leases ports and a slot for that worktree, which fill in ${OARLOCK_PORT} and ${OARLOCK_SLOT} in Vars.
	LowestSlot int `json:"lowestSlot,omitempty"`
	// Setup is a script that prepares that worktree, in a launch of its own before the first.
	Setup        string        `json:"setup,omitempty"`
	SetupTimeout time.Duration `json:"setupTimeout,omitempty"`
	// Format is a script that runs there before the seal of work that has succeeded, as a job of its own, with that timeout too.
	Format string `json:"format,omitempty"`
	// Sandbox confines those two, a step's command, and the proof that a step's agent may run.
	// Checkout is the person's, which it hides as it does the repository's main one.
	Sandbox  *sandbox.Policy `json:"sandbox,omitempty"`
	Checkout string          `json:"checkout,omitempty"`

	// Timeout bounds the time that the command runs after a start or a resume. Waits and sleep do not count.
	Timeout time.Duration `json:"timeout,omitempty"`
	Stall   time.Duration `json:"stall,omitempty"`
	MaxLog  text.Size     `json:"maxLog,omitempty"` // DefaultMaxLog if 0

	Owner     Owner  `json:"owner,omitzero"`
	StartedBy string `json:"startedBy,omitempty"` // an agent's uuid, or agent.You
	Turn      Turn   `json:"turn,omitzero"`
}

// Turn lets the jobs of a task use one place in the fleet, one after the other.
type Turn struct {
	Key     string     `json:"key"`
	Arrived store.Time `json:"arrived,omitzero"` // in place of now
	Starter string     `json:"starter,omitzero"` // the agent that has started the run
	// Keeper has the place when this job has ended, until the next takes it or fleet.Release is called.
	Keeper proc.ID `json:"keeper,omitzero"`
}

// AgentStall is the silence, outside a tool call, after which a CLI counts as hung where nobody has set another.
const AgentStall = 30 * time.Minute

// DefaultMaxLog is how much of its output a job keeps.
const DefaultMaxLog text.Size = 1 << 30

// Owner is the task that a job works for. It is zero for a job that stands alone.
type Owner struct {
	Run  string `json:"run"` // the uuid
	Task string `json:"task"`
}

// AgentSpec is a coding CLI to run.
type AgentSpec struct {
	Kind adapter.Kind `json:"kind"`
	// Definition is nil for a built-in kind. The job keeps it, whatever becomes of the file that it came from.
	Definition *adapter.Definition `json:"definition,omitempty"`
	// Prompt is kept apart from the rest, so a Job's Spec has only its start. Jobs.Prompt gives it whole.
	Prompt      string `json:"prompt,omitempty"`
	Interactive bool   `json:"interactive,omitempty"`
	// Conversation is one that the first launch continues, in place of starting its own.
	Conversation string `json:"conversation,omitempty"`
	// Revives is the uuid of the ended agent that had that conversation, if the job brings one back.
	Revives string `json:"revives,omitempty"`
	// Continues is the uuid of an ended job whose conversation this one takes over, if it has one.
	// What that job spent is not counted again.
	Continues string `json:"continues,omitempty"`

	Model     string        `json:"model,omitempty"`
	Allow     adapter.Allow `json:"allow,omitempty"`
	BudgetUSD float64       `json:"budgetUsd,omitempty"` // for all of the job's launches; 0 for no limit
	OnLimit   OnLimit       `json:"onLimit,omitempty"`
	Approve   []string      `json:"approve,omitempty"`
	NoVerbs   bool          `json:"noVerbs,omitempty"`
	Schema    string        `json:"schema,omitempty"`
	Flags     []string      `json:"flags,omitempty"`
	// Disposable is as in adapter.Launch.
	Disposable bool `json:"disposable,omitempty"`
}

// OnLimit is what an agent job does about a usage limit or an overload. The default is to wait. The limit is stored either way.
type OnLimit string

const (
	WaitOnLimit OnLimit = "wait"
	FailOnLimit OnLimit = "fail"
)

// ResumeSpec is what changes when a job continues. Its zero value changes nothing.
type ResumeSpec struct {
	// Key makes a resume safe to repeat: with the key of the job's last resume, Resume starts no second launch.
	Key string

	Prompt    string
	Fresh     bool    // start a new conversation; with no Prompt, from the job's first
	BudgetUSD float64 // what the job may spend from now on
	OnLimit   OnLimit
	Allow     adapter.Allow
	Model     string
	Rebase    *NewBase // for a job with a worktree
	// ObeyLimit waits for a usage limit that is on record. Otherwise the job tries now.
	ObeyLimit bool

	Command []string
	Env     []string // nil for this process's
	Vars    []string // in place of the job's, unless nil
	Timeout time.Duration
}
