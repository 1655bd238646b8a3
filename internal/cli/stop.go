package cli

import (
	"context"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
)

func stopCommand(app *App) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "stop NAME...",
		Short: "Stop jobs, runs or agents",
		Long: `Stop jobs, runs, tasks or agents. Their processes get TERM, 5 seconds of grace and then KILL.
Their work is kept, and "oarlock resume" continues it. With --json it prints one record for one name, else a list.`,
		Example: "  oarlock stop build\n  oarlock stop --all",
		Args: func(cmd *cobra.Command, args []string) error {
			if all {
				return arguments(0, 0)(cmd, args)
			}
			return arguments(1, -1)(cmd, args)
		},
		RunE: app.request(func(ctx context.Context, c *control.Control, names []string) error {
			if len(names) == 1 {
				return app.printResult(c.Stop(ctx, names[0]))
			}
			stop := c.StopAll
			if !all {
				stop = func(ctx context.Context) ([]control.Result, error) { return c.StopEach(ctx, names...) }
			}
			results, err := stop(ctx)
			if err != nil {
				return err
			}
			if len(results) == 0 {
				return app.say([]any{}, "No job or run is at work here.")
			}
			return app.printEach(results)
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "stop all of this repository's jobs and runs, the queued ones too")
	return cmd
}
