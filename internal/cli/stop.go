package cli

import (
	"context"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
)

func stopCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use:   "stop NAME",
		Short: "Stop a job, a run or an agent",
		Long: `Stop a job, a run or an agent. Its processes get TERM, 5 seconds of grace and then KILL.
Its work is kept, and "oarlock resume" continues it.`,
		Example: "  oarlock stop build",
		Args:    arguments(1, 1),
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			return app.printResult(c.Stop(ctx, args[0]))
		}),
	}
}
