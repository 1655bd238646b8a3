package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
	"oarlock/internal/draft"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/sandbox"
	"oarlock/internal/text"
)

type draftOptions struct {
	draft.Options
	issue   string
	timeout text.Duration
}

func draftCommand(app *App) *cobra.Command {
	opts := draftOptions{timeout: plan.DefaultTimeout}
	cmd := &cobra.Command{
		Use:   "draft GOAL",
		Short: "Have a read-only agent write a plan",
		Long: `Have a read-only agent study the repository and write a plan for a goal; - reads the goal from stdin.
Errors in the plan go back to the agent up to three times. The plan is saved and its graph shown. It is never run.`,
		Example: "  oarlock draft \"Add rate limits to the API\"\n  oarlock draft --issue 12 --agent codex -o limits.yaml",
		Args:    arguments(0, 1),
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			return draftPlan(ctx, app, c, args, opts)
		}),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&opts.File, "output", "o", "", "save the plan as `FILE` (default: its name, with .yaml)")
	flags.StringVar(&opts.issue, "issue", "", "give the agent the GitHub issue with this `NUMBER` or URL, read with gh")
	flags.StringVar((*string)(&opts.Kind), "agent", "", "the coding CLI `KIND` (default: the first that is installed)")
	flags.StringVar(&opts.Model, "model", "", "the agent's `MODEL`")
	flags.Float64Var(&opts.BudgetUSD, "budget", 0, "the most that the agent may spend, in `USD`")
	flags.Var(&opts.timeout, "timeout", "the time for each of its answers")
	return cmd
}

func draftPlan(ctx context.Context, app *App, c *control.Control, args []string, opts draftOptions) (err error) {
	if opts.Checkout, err = app.checkout(); err != nil {
		return err
	}
	if opts.Goal, err = draftGoal(ctx, app, c, strings.Join(args, ""), opts.issue); err != nil {
		return err
	}
	opts.StartedBy, opts.CallerJob, opts.Timeout = c.Caller.UUID, string(c.Caller.Job), time.Duration(opts.timeout)
	opts.Progress = func(line string) { app.remark("%s", line) }
	ctx, stop := untilSignal(ctx)
	defer stop()
	result, err := draft.Draft(ctx, c.Store, opts.Options)
	if err != nil {
		return err
	}
	for _, w := range result.Warnings {
		w.File = result.Path
		app.warn("%s", w)
	}
	return app.print(result, func(w io.Writer) { describeDraft(w, result) })
}

func draftGoal(ctx context.Context, app *App, c *control.Control, goal, issueRef string) (_ string, err error) {
	if goal == "-" {
		if goal, err = readPrompt(goal, app.In); err != nil {
			return "", err
		}
	}
	switch issue, err := c.Issue(ctx, issueRef); {
	case err != nil:
		return "", err
	case issue != nil:
		return issue.Prompt(goal), nil
	case strings.TrimSpace(goal) == "":
		return "", problem.New(problem.Usage, "there is no goal to plan for").WithHint(`give one in quotes, as in: oarlock draft "Add rate limits"`)
	}
	return goal, nil
}

func describeDraft(w io.Writer, r *draft.Result) {
	p := r.Plan
	fmt.Fprintf(w, "%s\n", r.Graph)
	commands := []string{p.Setup, p.Format, p.Verify, p.Teardown}
	for _, t := range p.Tasks {
		commands = append(commands, t.Run, t.Proof, t.Teardown)
	}
	commands = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(commands))), func(c string) bool { return c == "" })
	if len(commands) > 0 {
		rights := "with your rights"
		if p.Sandbox != nil && !p.Sandbox.Exceeds(&sandbox.Policy{}) {
			rights = "in the sandbox"
		}
		fmt.Fprintf(w, "its commands would run %s:\n  %s\n\n", rights, strings.ReplaceAll(strings.Join(commands, "\n"), "\n", "\n  "))
	}
	summary := text.Count(len(p.Tasks), "task")
	if r.CostUSD != nil {
		summary += ", drafted for " + text.Dollars(r.CostUSD)
	}
	fmt.Fprintf(w, "saved %s: %s\nread it, and then run it with: %s\n", r.Path, summary, text.Shell("oarlock", "run", r.Path))
}
