package adapter

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"oarlock/internal/cost"
)

// Launcher runs a CLI as a job.
type Launcher interface {
	// Command builds a launch, or refuses one that the CLI could not run or enforce as asked.
	// It checks what it can (folder trust, say) and changes nothing.
	Command(Launch) (Command, error)
	// NewStream returns a reader for the output of one headless launch.
	NewStream() Stream
	// OwnsVariable reports whether the CLI sets that variable for its children, so a job must not inherit it.
	OwnsVariable(name string) bool
	// NeedsVariable reports whether a launch is likely to fail or change account without that variable.
	NeedsVariable(name string) bool
	// Account is the CLI's config directory, which stands for the account that a usage limit belongs to.
	Account(Getenv) string
}

// Allow is how much an agent job may do.
type Allow string

const (
	AllowRead  Allow = "read"
	AllowEdit  Allow = "edit"
	AllowShell Allow = "shell"
	// AllowAsk leaves each edit and command to the person. It is for a revived agent whose permissions are not known.
	AllowAsk Allow = "ask"
)

// Exceeds reports that the level lets an agent do, unasked, what another does not.
func (a Allow) Exceeds(other Allow) bool {
	levels := []Allow{AllowRead, AllowEdit, AllowShell}
	return max(slices.Index(levels, a), 0) > max(slices.Index(levels, other), 0)
}

// Launch is one start of a CLI.
type Launch struct {
	Oarlock     string // the program that hooks call; "" for no hooks, as in a container
	Scratch     string // a private folder outside the checkout, where Command.Files go
	Dir         string
	Worktrees   string // if it runs in a worktree of oarlock's, their folder; until that is made, Dir is the user's checkout
	Getenv      Getenv
	Interactive bool
	Prompt      string

	ConversationID string
	Resume         bool // continue ConversationID rather than start it

	Model     string
	Allow     Allow
	BudgetUSD float64  // what this launch may spend; 0 for no limit
	Approve   []string // shell commands to approve exactly: a task's proof
	NoVerbs   bool     // approve none of oarlock's own commands, as for a reviewer
	Schema    string   // a JSON Schema for the final answer
	Flags     []string // the CLI's own flags, from the user

	// Disposable says that whatever it changes is thrown away, as a reviewer's changes are.
	Disposable bool
	// Judged says that a run decides whether it has done its task.
	Judged bool
}

// Command is how to start a Launch.
type Command struct {
	Program string   // in place of Traits.Program
	Args    []string // without the program
	Env     []string // NAME=value, to add
	Stdin   string

	// Prepare makes these first.
	Dirs  []string
	Files map[string]string // content by absolute path
	Links map[string]string // a symlink's target by its absolute path
}

// Stream follows a launch's output, in which stdout and stderr are mixed.
type Stream interface {
	// Feed takes one line, without its newline, and returns what a reader should see of it.
	// Of a very long line it is given only the start.
	Feed(line []byte, now time.Time) []Entry
	// Progress is what the lines so far have shown. It is cheap.
	Progress() Progress
	// Outcome judges the launch from its lines and its exit code.
	Outcome(exitCode int, now time.Time) Outcome
}

// Prose is a Stream of plain text. No other is fed empty lines.
type Prose interface {
	Stream
	Prose()
}

// Progress is the state of a running launch.
type Progress struct {
	ConversationID string
	// CostUSD and Tokens are nil until reported. With Cumulative they include the conversation's earlier launches.
	CostUSD    *float64
	Tokens     *Tokens
	Cumulative bool
	Busy       bool // a tool call or a background subagent is open
	Finished   bool // the CLI has given its closing event and has started nothing since
	// Waiting says that the CLI stays for work in the background, and gives the agent a turn when that ends.
	Waiting bool
}

// Tokens counts what a model read and wrote.
type Tokens struct {
	Input  int64 `json:"input"`
	Output int64 `json:"output"`
	Cached int64 `json:"cached,omitempty"` // of Input, where the CLI gives no cost
}

// Outcome is how a launch ended.
type Outcome struct {
	Success  bool
	Text     string   // the final text
	Answer   string   // the JSON answer to Launch.Schema, not validated; "" if there was none
	Failure  *Failure // nil on success, or when the CLI did not say
	Refusals []Refusal
	// Unfinished describes the commands and subagents that the agent began, and had no result of by its last turn.
	Unfinished []string
}

// FailureClass says what to do about a CLI's error.
type FailureClass string

const (
	UsageLimit     FailureClass = "usage"    // wait for the reset
	RateLimit      FailureClass = "rate"     // back off
	Overload       FailureClass = "overload" // back off
	Auth           FailureClass = "auth"     // needs a person
	Credit         FailureClass = "credit"   // needs a person
	ContextFull    FailureClass = "context"  // start a fresh conversation
	OverBudget     FailureClass = "budget"
	NoConversation FailureClass = "no-conversation" // there is nothing to resume
	OtherFailure   FailureClass = "other"
)

// Failure is an error that the CLI itself reported.
type Failure struct {
	Class   FailureClass
	Message string
	ResetAt time.Time // of a usage limit, with no margin; zero if the CLI named none. It may have just passed.
	Model   string    // set if a usage limit applies only to this model
	Fix     string    // what a person must do
	TryOnce bool      // an auth failure that one more launch often clears
}

// Refusal is a tool call that the CLI's permission system turned down.
type Refusal struct {
	Tool  string `json:"tool"`
	Input string `json:"input"`
	Flag  string `json:"flag"` // what would allow it: "--allow shell"
}

// EntryType is a kind of transcript entry.
type EntryType string

const (
	Said       EntryType = "said"
	ToolCall   EntryType = "call"
	ToolResult EntryType = "result"
	ToolError  EntryType = "error"
	Remark     EntryType = "remark" // from the CLI: a retry, an error, the closing line, a line that is not JSON
)

// Entry is one step of a readable transcript. Text is raw: whoever shows it makes it safe.
type Entry struct {
	Type EntryType
	Tool string
	Text string
	// Break makes an entry with no text an empty line.
	Break bool
}

// Prepare makes the folders, files and links that a command needs. It may be called again for a later launch.
func (c Command) Prepare() error {
	for _, dir := range c.Dirs {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	for path, content := range c.Files {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	for path, target := range c.Links {
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			continue // an earlier launch made it, and may need what it holds
		}
		if err := renameio.Symlink(target, path); err != nil {
			return err
		}
	}
	return nil
}

// Usage is what an agent has used. Each is nil if the CLI did not say.
type Usage struct {
	CostUSD *float64 `json:"costUsd,omitempty"`
	Tokens  *Tokens  `json:"tokens,omitempty"`
}

// Plus adds two amounts.
func (u Usage) Plus(v Usage) Usage {
	u.CostUSD = cost.Sum(u.CostUSD, v.CostUSD)
	if v.Tokens != nil {
		sum := *v.Tokens
		if u.Tokens != nil {
			sum.Input, sum.Output, sum.Cached = sum.Input+u.Tokens.Input, sum.Output+u.Tokens.Output, sum.Cached+u.Tokens.Cached
		}
		u.Tokens = &sum
	}
	return u
}

// Since takes an earlier report of the same conversation out of a cumulative one.
// A report that has gone down counts from zero: the CLI forgot a launch that was killed.
func (u Usage) Since(earlier Usage) Usage {
	if u.CostUSD != nil && *u.CostUSD >= cost.OrZero(earlier.CostUSD) {
		u.CostUSD = new(cost.Round(*u.CostUSD - cost.OrZero(earlier.CostUSD)))
	}
	if now, then := u.Tokens, earlier.Tokens; now != nil && then != nil && now.Input >= then.Input && now.Output >= then.Output {
		u.Tokens = &Tokens{Input: now.Input - then.Input, Output: now.Output - then.Output, Cached: max(0, now.Cached-then.Cached)}
	}
	return u
}
