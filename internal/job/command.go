package job

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/backend"
	"oarlock/internal/commitmsg"
	"oarlock/internal/cost"
	"oarlock/internal/git"
	"oarlock/internal/job/reason"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// continuePrompt is what a resumed conversation is told when nobody has given it more.
const continuePrompt = "Your previous session was interrupted. Check what was already done, then continue the task and finish it."

// continuation is the next message to a conversation whose latest launch was l.
func (l Launch) continuation() string {
	if l.Reason != reason.Unfinished {
		return continuePrompt
	}
	return "Your turn ended before you had the result of this background work. Whatever still ran has been stopped:\n\n" +
		text.QuoteBlock(strings.Join(l.Unfinished, "\n"), 4000) +
		"\n\nIf the task needs any of it, check what was done, run the rest in the foreground and wait for its end. " +
		"Leave nothing running. Then finish the task, and give your whole final answer again."
}

// cli is the job's adapter, or nil for a command.
func (j *Job) cli() adapter.Adapter {
	if j.Spec.Agent == nil {
		return nil
	}
	cli, _ := kinds.Find(string(j.Spec.Agent.Kind)) // checked at the start
	return cli
}

// prepare fills in what the launch that is due runs, and writes the files that it needs.
func (js *Jobs) prepare(j *Job, l *backend.Launch, env []string) error {
	env = j.inherit(env)
	l.Args, l.Added, l.Mounts = j.Spec.Command, j.variables(), []string{j.Spec.Dir}
	if j.Worktree != nil {
		l.Mounts = []string{j.Worktree.Path}
	}
	if j.setupDue() {
		l.Args, l.Dir = []string{j.Spec.Setup}, j.Worktree.Path
		l.Program, l.Terminal, l.Previous = "", false, backend.Handle{}
	}
	l.Args = argv(l.Args)
	if j.Spec.Agent != nil && !j.setupDue() {
		if err := js.prepareAgent(j, l, slices.Concat(env, l.Added)); err != nil {
			return err
		}
	}
	l.Added = append(l.Added, backend.LaunchVariable+"="+l.ID)
	l.Env = slices.Concat(env, l.Added)
	l.Env = append(l.Env, l.LocalVariables(j.Spec.Agent != nil)...)
	return nil
}

// argv takes a lone word for a script.
func argv(command []string) []string {
	if len(command) == 1 {
		return []string{"sh", "-c", command[0]}
	}
	return command
}

// inherit drops from the caller's environment what would mislead the job.
func (j *Job) inherit(env []string) []string {
	if j.Worktree != nil || j.Spec.Owner.Run != "" {
		env = git.WithoutLocation(env)
	}
	if j.Spec.Agent == nil {
		return env
	}
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return kinds.OwnsVariable(backend.VariableName(entry)) })
}

// cliFolder holds the files that a CLI is given. A container gets one apart from the job's log and locks.
func (js *Jobs) cliFolder(j *Job) string {
	if j.Spec.Backend.Isolated() {
		return js.path(j.UUID, "cli")
	}
	return js.Folder(j.UUID)
}

func (js *Jobs) agentLaunch(j *Job, env []string) (l adapter.Launch, err error) {
	a := j.Spec.Agent
	l = adapter.Launch{
		Scratch: js.cliFolder(j), Dir: j.Dir(), Getenv: backend.Getenv(env), Interactive: a.Interactive,
		ConversationID: j.ConversationID, Resume: j.ConversationID != "",
		Model: a.Model, Allow: a.Allow, Approve: a.Approve, NoVerbs: a.NoVerbs, Schema: a.Schema, Flags: a.Flags,
	}
	if j.Spec.Worktree || j.Spec.Owner.Run != "" {
		l.Worktrees = js.Store.Path("worktrees")
	}
	if !l.Resume && j.cli().Traits().ChoosesID {
		l.ConversationID = uuid.NewString()
	}
	if l.BudgetUSD, err = j.budgetLeft(); err != nil || j.Spec.Backend.Isolated() {
		return l, err
	}
	l.Oarlock, err = js.program()
	return l, err
}

// BudgetSpent is the problem of a launch for which no money is left.
const BudgetSpent problem.Code = "budget_spent"

// budgetLeft is 0 for a job with no budget.
func (j *Job) budgetLeft() (float64, error) {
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

func (js *Jobs) prepareAgent(j *Job, l *backend.Launch, env []string) error {
	launch, err := js.agentLaunch(j, env)
	if err != nil {
		return err
	}
	in, err := store.Get(js.Store, func(tx *store.Tx) (inputs, error) { return readInputs(tx, j.UUID) })
	if err != nil {
		return err
	}
	launch.Prompt = in.promptFor(launch, j.Last())
	if j.asksForMessage(launch) {
		launch.Prompt = strings.TrimSpace(launch.Prompt) + "\n\n" + commitmsg.Request("what you leave uncommitted in this turn") + "\n"
	}
	js.approveConfined(j, &launch)
	command, err := j.cli().Command(launch)
	if err != nil {
		return err
	}
	l.Args, l.Added = append([]string{j.cli().Traits().Program}, command.Args...), append(l.Added, command.Env...)
	if j.Spec.Backend.Isolated() {
		// The caller's uid has no home in most images, and a CLI keeps its conversation there.
		home := filepath.Join(launch.Scratch, "home")
		command.Dirs, l.Mounts, l.Added = append(command.Dirs, home), append(l.Mounts, launch.Scratch), append(l.Added, "HOME="+home)
	}
	if err := command.Prepare(); err != nil {
		return err
	}
	if command.Stdin == "" {
		return nil
	}
	l.Stdin = js.path(j.UUID, "stdin")
	return os.WriteFile(l.Stdin, []byte(command.Stdin), 0o600)
}

// asksForMessage leaves a prompt alone whose answer has a form of its own, or that is a command of the CLI's, such as /review.
func (j *Job) asksForMessage(l adapter.Launch) bool {
	return j.Worktree != nil && !l.Interactive && l.Schema == "" && l.Allow != adapter.AllowRead && !strings.HasPrefix(strings.TrimSpace(l.Prompt), "/")
}

func (in inputs) promptFor(l adapter.Launch, last Launch) string {
	switch {
	case l.Resume && l.Interactive:
		return in.Pending
	case l.Resume:
		return cmp.Or(in.Pending, last.continuation())
	case in.Pending == "" || in.Pending == in.Prompt:
		return in.Prompt
	}
	return strings.TrimSpace(in.Prompt + "\n\n" + in.Pending)
}

// missingVariables lists the names that the job had, that env lacks, and that it is likely to need.
func (j *Job) missingVariables(had, env []string) []string {
	present := backend.VariableNames(env)
	return slices.DeleteFunc(slices.Clone(had), func(name string) bool { return slices.Contains(present, name) || !j.needs(name) })
}

func (j *Job) needs(name string) bool {
	script := strings.Join(j.Spec.Command, " ")
	switch cli := j.cli(); {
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
