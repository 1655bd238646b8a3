package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
)

func openCommand(app *App) *cobra.Command {
	var closing bool
	cmd := &cobra.Command{
		Use:   "open NAME",
		Short: "Get a worktree with the work of a task or a job, to change it by hand",
		Long: `Print the path of a worktree with the work of a task (RUN/TASK) or of a worktree job that has ended, after its setup.
Your edits to a job are a part of its work at once. For a task, continue with: oarlock resume RUN/TASK --recheck.
The name of a run alone means its one failed task.

--close runs the teardown, seals any edits and removes the worktree, with its ignored files.`,
		Example: "  cd \"$(oarlock open rate-limits/limiter)\"\n  oarlock open rate-limits/limiter --close",
		Args:    arguments(1, 1),
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			if closing {
				return app.printResult(c.Close(ctx, args[0]))
			}
			opened, err := c.Open(ctx, args[0])
			if err != nil {
				return err
			}
			if len(opened.Conflicts) > 0 {
				app.remark("resolve the conflicts in: %s", strings.Join(opened.Conflicts, ", "))
			}
			switch {
			case !isTerminal(app.Err):
			case opened.Task == "":
				app.remark("what you edit there lands with it: oarlock land %s", args[0])
			default:
				app.remark("when it is fixed: oarlock resume %s/%s --recheck", strings.Split(args[0], "/")[0], opened.Task)
			}
			return app.say(opened, "%s", opened.Path)
		}),
	}
	cmd.Flags().BoolVar(&closing, "close", false, "remove the worktree; edits in it are kept in git")
	return cmd
}
