package cli

import (
	"context"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
)

func pickCommand(app *App) *cobra.Command {
	var detach bool
	cmd := &cobra.Command{
		Use:   "pick RUN/ID-N",
		Short: "Choose which of a task's rivals is merged",
		Long: `Choose one of the rivals that tries has made of a task. It must have passed. It is verified and merged, the others are
dropped, and the run continues. See them side by side first with: oarlock review RUN/ID

To change a choice, drop the winner and pick another that had passed.`,
		Example: `  oarlock pick nightly/cache-2
  oarlock drop nightly/cache-2 && oarlock pick nightly/cache-1`,
		Args: arguments(1, 1),
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			return driveRun(ctx, app, c, detach, func() (control.Result, error) { return c.Pick(ctx, args[0]) })
		}),
	}
	cmd.Flags().BoolVar(&detach, "detach", false, "return once the run has taken the choice, and do not follow it")
	return cmd
}
