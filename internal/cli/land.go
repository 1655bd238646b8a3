package cli

import (
	"context"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
	"oarlock/internal/land"
)

func landCommand(app *App) *cobra.Command {
	var opts land.Options
	cmd := &cobra.Command{
		Use:   "land NAME",
		Short: "Take the work of a run or a worktree job to its base, or to a pull request",
		Long: `Fast-forward the base to the work of a run or a worktree job. If the base has moved, the work is replayed on it
and verified first. Commits are signed if git is set to sign. No uncommitted, ignored or claimed file is overwritten.

With --pr or --push the local base stays as it is: the work goes on top of the remote's base, to a branch of its own.
A second call updates that branch and its pull request, and never overwrites what someone else pushed.`,
		Example: "  oarlock land rate-limits\n  oarlock land rate-limits --pr --draft\n  oarlock land rate-limits --push --branch feature/limits",
		Args:    arguments(1, 1),
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			opts.Progress = func(line string) { app.remark("%s", line) }
			ctx, stop := untilSignal(ctx)
			defer stop()
			return app.printResult(c.Land(ctx, args[0], opts))
		}),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&opts.Partial, "partial", false, "land what there is of a run or a job that did not succeed")
	flags.BoolVar(&opts.AllowProtected, "allow-protected", false, "land it although it changes protected files")
	flags.StringVar(&opts.Onto, "onto", "", "land on `BRANCH` in place of the base")
	flags.BoolVar(&opts.PR, "pr", false, "push, and open or update a pull request with gh")
	flags.BoolVar(&opts.Draft, "draft", false, "open the pull request as a draft")
	flags.BoolVar(&opts.Push, "push", false, "stop after the push, for other forges")
	flags.StringVar(&opts.Branch, "branch", "", "the remote's `BRANCH` to push to (default oarlock/NAME)")
	flags.StringVar(&opts.Remote, "remote", "", "the `REMOTE` to fetch from and push to (default: the base's)")
	return cmd
}
