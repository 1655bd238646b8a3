package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
)

func dropCommand(app *App) *cobra.Command {
	var undo bool
	cmd := &cobra.Command{
		Use:   "drop NAME...",
		Short: "Take a task, a run or a worktree job out of what will land",
		Long: `Take work out of what will land. For a task, the run's branch is built again without it, and moves only once what remains
has passed verify. The work stays under a ref until gc takes it by age.`,
		Example: `  oarlock drop nightly/rename
  oarlock drop nightly/rename --undo`,
		Args: arguments(1, -1),
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			results, err := c.Drop(ctx, args, undo)
			records, messages := make([]any, len(results)), make([]string, len(results))
			for i, result := range results {
				records[i], messages[i] = result.Record, result.Message
			}
			if err != nil && (app.JSON || len(results) == 0) {
				for _, message := range messages {
					app.remark("%s", message)
				}
				return err
			}
			var record any = records
			if len(args) == 1 {
				record = records[0]
			}
			return cmp.Or(app.say(record, "%s", strings.Join(messages, "\n")), err)
		}),
	}
	cmd.Flags().BoolVar(&undo, "undo", false, "bring dropped work back")
	return cmd
}
