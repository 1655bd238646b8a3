package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
	"oarlock/internal/land"
)

func landCommand(app *App) *cobra.Command {
	var opts control.LandRequest
	var bodyFile string
	var paragraphs []string
	cmd := &cobra.Command{
		Use:   "land NAME...",
		Short: "Take the work of a run, a task or a worktree job to its base, or to a pull request",
		Long: `Fast-forward the base to the work of a run or a worktree job. If the base has moved, the work is replayed on it
and verified first. Commits are signed if git is set to sign. No uncommitted, ignored or claimed file is overwritten.

RUN/TASK lands that task and the tasks that it needs, and the rest can land later. Several names land in turn, and one
that is refused does not stop the others.

With --pr or --push the local base stays as it is: the work goes on top of the remote's base, to a branch of its own.
A second call updates that branch and its pull request, and never overwrites what someone else pushed.

With --follow a job then answers the pull request's failed checks, review comments and conflicts, as resume --from-pr does,
until it is merged or closed or needs you.`,
		Example: "  oarlock land rate-limits\n  oarlock land nightly/api nightly/docs\n  oarlock land rate-limits -m \"Limit requests\"\n  oarlock land rate-limits --pr --draft\n  oarlock land rate-limits --pr --follow --merge\n  oarlock land rate-limits --push --branch feature/limits",
		Args:    arguments(1, -1),
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			opts.Progress = func(line string) { app.remark("%s", line) }
			opts.Message = strings.Join(paragraphs, "\n\n")
			if bodyFile != "" {
				var err error
				if opts.Body, err = readText(bodyFile, app.In, "the body", land.MaxBody); err != nil {
					return err
				}
			}
			ctx, stop := untilSignal(ctx)
			defer stop()
			if len(args) > 1 {
				return app.landAll(ctx, c, args, opts)
			}
			return app.printResult(c.LandAndFollow(ctx, args[0], opts))
		}),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&opts.Partial, "partial", false, "land what there is of a run or a job that did not succeed")
	flags.BoolVar(&opts.AllowProtected, "allow-protected", false, "land it although it changes protected files")
	flags.StringVar(&opts.Onto, "onto", "", "land on `BRANCH` in place of the base")
	flags.BoolVar(&opts.Squash, "squash", false, "land it as one commit")
	flags.StringArrayVarP(&paragraphs, "message", "m", nil, "land it as one commit with this `MESSAGE`; each further -m is a paragraph")
	flags.BoolVar(&opts.PR, "pr", false, "push, and open or update a pull request with gh")
	flags.BoolVar(&opts.Follow, "follow", false, "start a job that answers the pull request's checks and comments")
	addFollowFlags(flags, &opts.FollowRequest, "--follow")
	flags.BoolVar(&opts.Draft, "draft", false, "open the pull request as a draft")
	flags.StringVar(&opts.Title, "title", "", "the pull request's `TITLE` (default: from the commits)")
	flags.StringVar(&bodyFile, "body-file", "", "a `FILE` that describes the pull request, or - for stdin (default: the commits' messages)")
	flags.BoolVar(&opts.Push, "push", false, "stop after the push, for other forges")
	flags.StringVar(&opts.Branch, "branch", "", "the remote's `BRANCH` to push to (default oarlock/NAME, or oarlock/RUN-TASK)")
	flags.StringVar(&opts.Remote, "remote", "", "the `REMOTE` to fetch from and push to (default: the base's)")
	return cmd
}

// landAll prints each landing as it ends, or with --json all as a list.
func (a *App) landAll(ctx context.Context, c *control.Control, names []string, opts control.LandRequest) error {
	var records []any
	var failed bool
	err := c.LandAll(ctx, names, opts, func(result control.Result) {
		records, failed = append(records, result.Record), failed || result.Failed
		switch {
		case a.JSON:
		case result.Failed:
			a.remark("oarlock: %s", result.Message)
		default:
			_ = a.printResult(result, nil) // a closed pipe is no reason to leave the rest
		}
	})
	if err == nil && a.JSON {
		err = a.printJSON(records)
	}
	return cmp.Or(err, failedIf(failed))
}
