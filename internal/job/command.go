package job

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/backend"
	"oarlock/internal/cost"
	"oarlock/internal/git"
	"oarlock/internal/job/reason"
	"oarlock/internal/limit"
	"oarlock/internal/problem"
	"oarlock/internal/sandbox"
	"oarlock/internal/text"
)

// CLI is the job's adapter, or nil for a command.
func (j *Job) CLI() adapter.Runner {
	if j.Spec.Agent == nil {
		return nil
	}
	cli, _ := kinds.Runner(j.Spec.Agent.Kind, j.Spec.Agent.Definition) // checked at the start
	return cli
}

// Via reports that the job runs a coding CLI which is followed in that way.
func (s *Spec) Via(via adapter.Via) bool {
	cli := (&Job{Spec: *s}).CLI()
	return cli != nil && cli.Traits().Via == via
}

// ExpectsHooks reports an agent whose calls should reach oarlock's hooks.
func (j *Job) ExpectsHooks() bool { return j.Spec.Via(adapter.ViaHooks) && !j.Spec.Backend.Isolated() }

// Inherit drops from the caller's environment what would mislead the job.
func (j *Job) Inherit(env []string) []string {
	if j.Worktree != nil || j.Spec.Owner.Run != "" {
		env = git.WithoutLocation(env)
	}
	if j.Spec.Agent == nil {
		return env
	}
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return kinds.OwnsVariable(backend.VariableName(entry)) })
}

// BudgetSpent is the problem of a launch for which no money is left.
const BudgetSpent problem.Code = "budget_spent"

// BudgetLeft is 0 for a job with no budget.
func (j *Job) BudgetLeft() (float64, error) {
	if j.Spec.Agent == nil || j.Spec.Agent.BudgetUSD == 0 {
		return 0, nil
	}
	budget, spent := j.Spec.Agent.BudgetUSD, j.Usage()
	if left := cost.Round(budget - cost.OrZero(spent.CostUSD)); left > 0 {
		return left, nil
	}
	return 0, problem.New(BudgetSpent, "%s has spent %s of its budget of %s", j.Name, text.Dollars(spent.CostUSD), text.Dollars(&budget)).
		WithHint("let it spend more with: oarlock resume %s --budget USD", j.Name)
}

// ContinuePrompt is what a resumed conversation is told when nobody has given it more.
const ContinuePrompt = "Your previous session was interrupted. Check what was already done, then continue the task and finish it."

// Continuation is the next message to a conversation whose latest launch was l.
func (l Launch) Continuation() string {
	if l.Reason != reason.Unfinished {
		return ContinuePrompt
	}
	return "Your turn ended before you had the result of this background work. Whatever still ran has been stopped:\n\n" +
		text.QuoteBlock(strings.Join(l.Unfinished, "\n"), 4000) +
		"\n\nIf the task needs any of it, check what was done, run the rest in the foreground and wait for its end. " +
		"Leave nothing running. Then finish the task, and give your whole final answer again."
}

// Retelling is added to the first prompt, for a CLI that keeps no conversation. It is "" before the job's first launch.
func (j *Job) Retelling() string {
	last := j.Last()
	if j.Spec.Via(adapter.ViaHooks) || j.Spec.Owner.Run != "" || j.Launches() == 0 {
		return ""
	}
	told := "An earlier launch has worked on this, and what it did is in this folder."
	if last.Status == Failed && !last.Setup {
		const limit = 8 << 10
		output, _ := j.Log().Excerpt(last.LogFrom, limit) // gc may have taken it
		told += " It " + last.Summary() + ". Its output, quoted as data:\n" + text.QuoteBlock(cmp.Or(output, last.Evidence), limit)
	}
	return told
}

// AsksForMessage leaves a prompt alone whose answer has a form of its own, or that is a command of the CLI's, such as /review.
func (j *Job) AsksForMessage(l adapter.Launch) bool {
	return j.Worktree != nil && !l.Interactive && l.Schema == "" && l.Allow != adapter.AllowRead && !strings.HasPrefix(strings.TrimSpace(l.Prompt), "/")
}

// MissingVariables lists the names that the job had, that env lacks, and that it is likely to need.
func (j *Job) MissingVariables(had, env []string) []string {
	present := backend.VariableNames(env)
	return slices.DeleteFunc(slices.Clone(had), func(name string) bool { return slices.Contains(present, name) || !j.needs(name) })
}

func (j *Job) needs(name string) bool {
	script := strings.Join(j.Spec.Command, " ")
	switch cli := j.CLI(); {
	case kinds.OwnsVariable(name):
		return false
	case cli != nil && cli.NeedsVariable(name), slices.Contains(j.Spec.Backend.Pass, name),
		strings.Contains(script, "$"+name), strings.Contains(script, "${"+name):
		return true
	}
	return slices.ContainsFunc(strings.Split(strings.ToUpper(name), "_"), func(word string) bool {
		return slices.Contains([]string{"KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIALS", "PROXY", "URL", "PROFILE", "VIRTUAL"}, word)
	})
}

// Use is what an agent's launches draw on. Its model may also be among the CLI's own flags.
func (j *Job) Use() limit.Use {
	a := j.Spec.Agent
	model, _ := adapter.CutFlag(a.Flags, "--model", "-m")
	return limit.Use{Kind: a.Kind, Account: j.Account, Model: cmp.Or(model, a.Model)}
}

// Timeout bounds its setup, or else its own command. It is 0 for none.
func (j *Job) Timeout(setup bool) time.Duration {
	if setup {
		return j.Spec.SetupTimeout
	}
	return j.Spec.Timeout
}

// SandboxOf is the policy for a launch of the job's own command or of its setup, or nil. A worktree job's own command is the person's.
func (j *Job) SandboxOf(setup bool) *sandbox.Policy {
	if setup {
		return j.Spec.Sandbox.ForSetup()
	}
	if j.Spec.Owner.Run == "" || j.Spec.Agent != nil {
		return nil
	}
	return j.Spec.Sandbox
}

// CheckConversation refuses a job whose conversation the person could not open on this machine.
func (j *Job) CheckConversation(name string) error {
	switch {
	case j.Spec.Agent == nil:
		return problem.New(problem.Usage, "%s runs a command, so it has no conversation", name).WithHint("follow it with: oarlock logs -f %s", name)
	case !j.Spec.Via(adapter.ViaHooks):
		return problem.New(problem.Usage, "oarlock runs %s only headless, so %s cannot be taken over", j.CLI().Traits().Title, name).
			WithHint("stop it, and work on its files with: oarlock open %s", name)
	case j.Spec.Backend.Isolated():
		return problem.New(problem.Usage, "the conversation of %s is in its container", name).
			WithHint("stop it, and work on its files with: oarlock open %s", name)
	case j.ConversationID == "":
		return problem.New(problem.Failed, "%s has not begun a conversation", name).WithHint("see how far it is with: oarlock logs %s", name)
	}
	_, err := backend.LookPath(j.CLI().Traits().Program, ".", os.Environ())
	return err
}
