// Package plan reads, checks and schedules plans. It is pure: callers bring the bytes and the facts.
package plan

import (
	"cmp"
	"strings"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/sandbox"
	"oarlock/internal/text"
)

const (
	MaxSize  text.Size = 4 << 20 // also with its aliases written out
	MaxTasks           = 10_000

	// maxExpanded bounds the copies that each and defaults make.
	maxExpanded text.Size = 64 << 20
)

// What a plan gets when it does not say.
const (
	DefaultConcurrency   = 4
	DefaultAgentAttempts = 3
	DefaultTimeout       = text.Duration(30 * time.Minute)
)

// Plan is a plan with nothing left to look up: defaults are applied, each is expanded and agents are resolved.
// It survives a trip through JSON. Tasks share slices, maps and agents, so treat all of it as read-only.
type Plan struct {
	Name        string `json:"name"`
	Path        string `json:"path,omitzero"`  // of the plan file in the repository, if it is there
	Base        string `json:"base,omitzero"`  // "" is the current branch
	After       string `json:"after,omitzero"` // the run whose verified tip this one starts from
	Concurrency int    `json:"concurrency"`
	// VerifyConcurrency is how many verifies may run at once. 0 stands for 1.
	VerifyConcurrency int     `json:"verifyConcurrency,omitzero"`
	Budget            float64 `json:"budget,omitzero"` // in USD; 0 is no limit
	// FileBudget is what the plan's file said, once a resume has given the run another.
	FileBudget *float64 `json:"fileBudget,omitzero"`
	Settings
	Tasks []Task `json:"tasks"`
	// Selected is the ids that Only has cut the plan down to.
	Selected []string `json:"selected,omitzero"`
	// Template is its defaults and agents as they were typed, for NewTasks.
	Template map[string]any `json:"template,omitzero"`
	// Version counts the changes that orders have made to a run's plan.
	Version int `json:"version,omitzero"`
}

// Settings is how a repository is prepared and checked. Plans and worktree jobs both have them.
type Settings struct {
	Copy        []string          `json:"copy,omitzero"` // nil leaves it to .worktreeinclude
	Setup       string            `json:"setup,omitzero"`
	SetupInputs []string          `json:"setupInputs,omitzero"` // nil: setup runs every time
	Cache       []string          `json:"cache,omitzero"`
	Format      string            `json:"format,omitzero"`
	Teardown    string            `json:"teardown,omitzero"`
	Verify      string            `json:"verify,omitzero"`
	Protect     []string          `json:"protect,omitzero"`
	Env         map[string]string `json:"env,omitzero"`     // not expanded: see Environment
	Locks       []string          `json:"locks,omitzero"`   // what verify holds
	Timeout     text.Duration     `json:"timeout"`          // for each of setup, format, verify and teardown
	Sandbox     *sandbox.Policy   `json:"sandbox,omitzero"` // nil for none
}

// FormatScript runs format, and once more if that fails: commit hooks and some formatters fail just because they have changed a file.
func (s *Settings) FormatScript() string {
	if s.Format == "" {
		return ""
	}
	once := "(eval '" + strings.ReplaceAll(s.Format, "'", `'\''`) + "')"
	return once + " || { echo 'oarlock: format has failed, and runs once more'; " + once + "; }"
}

// InCache gives a function that accepts the paths under cache, or nil if there are none.
func (s *Settings) InCache() func(path string) bool {
	if len(s.Cache) == 0 {
		return nil
	}
	return newMatcher(s.Cache).covers
}

// Task is one piece of work: either Run, or Agent with Prompt.
type Task struct {
	ID    string `json:"id"`
	Group string `json:"group,omitzero"` // the id of the task with each that this one came from
	Item  string `json:"item,omitzero"`
	Try   Try    `json:"try,omitzero"`
	// Needs holds ids of tasks, of groups and of rivals. Graph.Needs writes the last two out.
	Needs []string `json:"needs,omitzero"`

	Run    string `json:"run,omitzero"`
	Agent  *Agent `json:"agent,omitzero"`
	Prompt string `json:"prompt,omitzero"`

	Writes     []string      `json:"writes,omitzero"` // nil allows any path, and an empty list none
	Proof      string        `json:"proof,omitzero"`
	Review     *Agent        `json:"review,omitzero"`
	Attempts   int           `json:"attempts"`
	Timeout    text.Duration `json:"timeout,omitzero"` // for the work; 0 is no limit. See also CheckTimeout.
	MayBeEmpty bool          `json:"mayBeEmpty,omitzero"`
	Message    string        `json:"message,omitzero"`
	// PromptMessage stands in for a message from Prompt, where that holds more than a commit should.
	PromptMessage string            `json:"promptMessage,omitzero"`
	Env           map[string]string `json:"env,omitzero"`      // on top of the plan's: see Environment
	Teardown      string            `json:"teardown,omitzero"` // its own, or else the plan's
	Locks         []string          `json:"locks,omitzero"`
	// Added says that it is in no file, so a corrected plan does not remove it.
	Added bool `json:"added,omitzero"`
}

// Agent is a coding CLI and how to run it.
type Agent struct {
	Name     string        `json:"name"`
	Kind     adapter.Kind  `json:"kind"`
	Model    string        `json:"model,omitzero"`
	Allow    adapter.Allow `json:"allow"`             // always read for a reviewer
	Fallback *Agent        `json:"fallback,omitzero"` // which has no fallback of its own
	// Definition is nil for a built-in kind.
	Definition *adapter.Definition `json:"definition,omitzero"`
}

// CLI is what runs the agent. It fails only for a kind that another release of oarlock has put in the plan.
func (a *Agent) CLI() (adapter.Runner, error) { return kinds.Runner(a.Kind, a.Definition) }

// Allow is what an agent may do, for packages that know agents only through a plan.
type Allow = adapter.Allow

// CheckTimeout is the time that a task's proof has, and its review.
func (p *Plan) CheckTimeout(t *Task) time.Duration {
	return time.Duration(cmp.Or(t.Timeout, p.Timeout))
}

// Agents lists the authors, reviewers and fallbacks that the task may launch.
func (t *Task) Agents() []*Agent {
	var agents []*Agent
	for _, first := range []*Agent{t.Agent, t.Review, t.Try.Comparer} {
		for a := first; a != nil; a = a.Fallback {
			agents = append(agents, a)
		}
	}
	return agents
}
