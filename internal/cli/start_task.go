package cli

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/google/uuid"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"oarlock/internal/forge"
	"oarlock/internal/land"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/text"
)

// taskOptions are the flags of start that say where an agent's task comes from and how it is proven.
type taskOptions struct {
	proof, promptFile, issue string
}

func (o *startOptions) addTaskFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.task.promptFile, "prompt-file", "", "read the prompt from `FILE`; - is stdin")
	flags.StringVar(&o.task.issue, "issue", "", "give the agent the GitHub issue with this `NUMBER` or URL, read with gh")
	flags.StringVar(&o.task.proof, "proof", "", "make it a run of one task, which is tried again until `CMD` passes")
	flags.StringVar(&o.spec.Base, "base", "", "start from `BRANCH` and land on it; implies --worktree")
}

// start starts what the command line asks for: a job, or with --proof a run.
func (o *startOptions) start(cmd *cobra.Command, app *App, args []string) error {
	if err := o.checkTaskFlags(cmd); err != nil {
		return err
	}
	if err := o.take(cmd, args, app.In); err != nil {
		return err
	}
	ctx := cmd.Context()
	issue, err := readIssue(ctx, app, o.task.issue)
	if err != nil {
		return err
	}
	if o.task.proof != "" {
		return o.startTask(ctx, app, issue)
	}
	o.spec.Worktree = o.spec.Worktree || o.spec.Base != ""
	if issue == nil {
		return startJob(ctx, app, o.spec)
	}
	s, err := app.store()
	if err != nil {
		return err
	}
	o.spec.UUID, o.agent.Prompt = uuid.NewString(), issue.Prompt(o.agent.Prompt)
	if err := startJob(ctx, app, o.spec); err != nil {
		return err
	}
	return land.NoteIssue(s, o.spec.UUID, issue.URL)
}

func (o *startOptions) checkTaskFlags(cmd *cobra.Command) error {
	flags := cmd.Flags()
	for _, name := range []string{"proof", "prompt-file", "issue", "base"} {
		switch {
		case !flags.Changed(name):
		case strings.TrimSpace(flags.Lookup(name).Value.String()) == "":
			return problem.New(problem.Usage, "--%s is empty", name).WithHint("give it a value, or leave it out")
		case name != "base" && !flags.Changed("agent"):
			return problem.New(problem.Usage, "--%s is for agents", name).WithHint("add --agent KIND, or leave it out")
		}
	}
	for _, name := range []string{"in", "image", "memory", "env", "stall", "max-log", "on-limit"} {
		if flags.Changed(name) && o.task.proof != "" {
			return problem.New(problem.Usage, "--%s is for a job, and --proof makes a run", name).WithHint("leave one of them out")
		}
	}
	return nil
}

// takeTaskPrompt takes the prompt when a flag has a say in it, and reports whether one has.
func (o *startOptions) takeTaskPrompt(args []string, in io.Reader) (bool, error) {
	switch file := o.task.promptFile; {
	case file != "" && len(args) > 0:
		return true, problem.New(problem.Usage, "there is both a prompt and --prompt-file").WithHint("give one of them")
	case file != "":
		var err error
		o.agent.Prompt, err = readPrompt(file, in)
		return true, err
	case len(args) == 0 && o.task.issue == "" && o.task.proof != "":
		return true, problem.New(problem.Usage, "--proof needs a task to prove").WithHint("give a prompt, --prompt-file or --issue")
	}
	return len(args) == 0 && o.task.issue != "", nil
}

// readPrompt reads a file, or in for "-".
func readPrompt(file string, in io.Reader) (string, error) {
	if file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return "", problem.New(problem.InvalidInput, "cannot read the prompt: %w", err)
		}
		defer f.Close()
		in = f
	}
	prompt, err := text.Read(in, "the prompt", maxPrompt)
	if err == nil && strings.TrimSpace(string(prompt)) == "" {
		err = problem.New(problem.Usage, "the prompt is empty").WithHint("say what the agent should do")
	}
	return string(prompt), err
}

// readIssue gives nil for "".
func readIssue(ctx context.Context, app *App, ref string) (*forge.Issue, error) {
	if ref == "" {
		return nil, nil
	}
	issue, err := forge.GitHub{}.Issue(ctx, ref)
	if err == nil && issue.State != forge.Open && issue.State != "" {
		app.warn("issue %d is %s", issue.Number, strings.ToLower(string(issue.State)))
	}
	return issue, err
}

func (o *startOptions) startTask(ctx context.Context, app *App, issue *forge.Issue) error {
	a := o.agent
	if len(a.Flags) > 0 {
		return problem.New(problem.Usage, "a run passes no flags of the CLI's own, such as %s", a.Flags[0]).WithHint("leave out what follows --, or --proof")
	}
	checkout, err := app.checkout()
	if err != nil {
		return err
	}
	spec, warnings, err := run.Single(ctx, checkout, plan.Request{
		Name: o.spec.Name, Base: o.spec.Base, Agent: string(a.Kind), Model: a.Model, Allow: a.Allow,
		Prompt: a.Prompt, Proof: o.task.proof, Budget: a.BudgetUSD, Timeout: o.timeout,
	}, issue)
	if err != nil {
		return err
	}
	for _, w := range warnings {
		app.warn("%s", w)
	}
	return startRun(ctx, app, spec, true)
}
