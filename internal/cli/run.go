package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
	"oarlock/internal/problem"
	"oarlock/internal/run"
)

func runCommand(app *App) *cobra.Command {
	req := control.RunRequest{Stdin: app.In}
	var detach bool
	cmd := &cobra.Command{
		Use:   "run PLAN",
		Short: "Run a plan's tasks in worktrees, and merge those that pass",
		Long: `Run a plan's tasks in worktrees, and merge those that pass onto the branch oarlock/NAME.
Your checkout is not touched. PLAN may be - for standard input.

The run has a controller of its own, which this command follows: Ctrl-C stops the run, a closed terminal does not.
The exit status is 0 only if every task is done.

With --fetch it starts from the remote's base as it is now: the plan's base, or else the remote's default branch.
With --pr what has passed then becomes a pull request, which is a draft if a task has failed. Together they suit cron.`,
		Example: "  oarlock run plan.yaml\n  oarlock run plan.yaml --detach --name nightly\n  oarlock run plan.yaml --only limiter,docs\n  oarlock run nightly.yaml --fetch --pr",
		Args:    arguments(1, 1),
	}
	cmd.RunE = app.request(func(ctx context.Context, c *control.Control, args []string) (err error) {
		if cmd.Flags().Changed("only") && len(req.Only) == 0 {
			return problem.New(problem.Usage, "--only names no task").WithHint("leave it out to run the whole plan")
		}
		if req.PR && detach {
			return problem.New(problem.Usage, "--pr waits for the run's end, and --detach does not").WithHint("leave one out; a run that has ended takes: oarlock land NAME --pr")
		}
		req.PlanFile = args[0]
		if req.Cluster, err = app.chosenCluster(ctx); err != nil {
			return err
		}
		result, err := awaitRun(ctx, app, c, detach, func() (control.Result, error) { return c.Run(ctx, req) })
		if err != nil || !req.PR {
			return app.printResult(result, err)
		}
		return proposeRun(ctx, app, c, result.Record.(*run.Run))
	})
	cmd.Flags().StringVar(&req.Name, "name", "", "the run's `NAME`, in place of the plan's")
	cmd.Flags().StringSliceVar(&req.Only, "only", nil, "run only the tasks with these `IDS`, and what they need")
	cmd.Flags().BoolVar(&req.Fetch, "fetch", false, "start from the remote's base as it is now")
	cmd.Flags().BoolVar(&req.PR, "pr", false, "at the end, push what has passed and open a pull request with gh")
	cmd.Flags().BoolVarP(&detach, "detach", "d", false, "return once the controller holds the run")
	return cmd
}

// proposeRun tells of a run's end after its landing, so that the account has that too.
func proposeRun(ctx context.Context, app *App, c *control.Control, r *run.Run) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	result, err := c.Propose(ctx, r, func(line string) { app.remark("%s", line) })
	if err != nil && app.JSON {
		return err
	}
	r.Delivery = nil // it is out of date
	printing := app.print(r, func(w io.Writer) {
		describeEnd(w, c.Store, r)
		if err == nil {
			fmt.Fprintln(w, result.Message)
		}
	})
	return cmp.Or(err, printing, failedIf(result.Failed))
}

func controllerCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use:     run.ControllerCommand + " UUID EPOCH",
		Short:   "Drive a run; only oarlock itself starts this",
		Example: "  oarlock resume NAME",
		Hidden:  true,
		Args:    arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			epoch, err := strconv.ParseInt(args[1], 10, 64)
			if err != nil {
				return err
			}
			s, err := app.store()
			if err != nil {
				return err
			}
			return run.Control(cmd.Context(), s, args[0], epoch)
		},
	}
}
