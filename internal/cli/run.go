package cli

import (
	"context"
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
The exit status is 0 only if every task is done.`,
		Example: "  oarlock run plan.yaml\n  oarlock run plan.yaml --detach --name nightly\n  oarlock run plan.yaml --only limiter,docs",
		Args:    arguments(1, 1),
	}
	cmd.RunE = app.request(func(ctx context.Context, c *control.Control, args []string) (err error) {
		if cmd.Flags().Changed("only") && len(req.Only) == 0 {
			return problem.New(problem.Usage, "--only names no task").WithHint("leave it out to run the whole plan")
		}
		req.PlanFile = args[0]
		if req.Cluster, err = app.chosenCluster(ctx); err != nil {
			return err
		}
		return driveRun(ctx, app, c, detach, func() (control.Result, error) { return c.Run(ctx, req) })
	})
	cmd.Flags().StringVar(&req.Name, "name", "", "the run's `NAME`, in place of the plan's")
	cmd.Flags().StringSliceVar(&req.Only, "only", nil, "run only the tasks with these `IDS`, and what they need")
	cmd.Flags().BoolVarP(&detach, "detach", "d", false, "return once the controller holds the run")
	return cmd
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
