package cli

import (
	"context"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
)

func dismissCommand(app *App) *cobra.Command {
	var req control.DismissRequest
	cmd := &cobra.Command{
		Use:   "dismiss NAME...",
		Short: "Take an agent, a job or a run off the list of what needs you",
		Long: `Take an agent, a job or a run off the list of what needs you. Nothing else about it changes,
and it comes back if it needs you again.`,
		Example: "  oarlock dismiss build\n  oarlock dismiss maya --kind idle-holder\n  oarlock dismiss --all\n  oarlock dismiss --undo",
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			req.Names = args
			return app.printResult(c.Dismiss(ctx, req))
		}),
	}
	cmd.Flags().BoolVar(&req.All, "all", false, "empty the list of this repository")
	cmd.Flags().StringVar(&req.Key, "kind", "", "only the needs of this `KIND`, as status shows it")
	cmd.Flags().BoolVar(&req.Undo, "undo", false, "put back what the last dismiss took; with names or --all, all that they have had dismissed")
	return cmd
}
