package cli

import (
	"context"
	"strings"

	"oarlock/internal/control"

	"github.com/spf13/cobra"
)

func openCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use:   "open RUN/TASK",
		Short: "Get a worktree with a task's work, to fix it by hand",
		Long: `Make a worktree at a task's latest seal, run the plan's setup in it, and print its path.
Edit there, then continue with: oarlock resume RUN/TASK --recheck. Nothing resets or removes the worktree under you.
The name of a run alone means its one failed task.`,
		Example: "  cd \"$(oarlock open rate-limits/limiter)\"",
		Args:    arguments(1, 1),
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			opened, err := c.Open(ctx, args[0])
			if err != nil {
				return err
			}
			if len(opened.Conflicts) > 0 {
				app.remark("resolve the conflicts in: %s", strings.Join(opened.Conflicts, ", "))
			}
			if isTerminal(app.Err) {
				app.remark("when it is fixed: oarlock resume %s/%s --recheck", strings.Split(args[0], "/")[0], opened.Task)
			}
			return app.say(opened, "%s", opened.Path)
		}),
	}
}
