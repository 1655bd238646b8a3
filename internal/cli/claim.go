package cli

import (
	"context"

	"github.com/spf13/cobra"

	"oarlock/internal/claim"
	"oarlock/internal/control"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

func claimCommand(app *App) *cobra.Command {
	var wait bool
	var timeout text.Duration
	cmd := &cobra.Command{
		Use:   "claim PATH...",
		Short: "Hold files, folders or globs until you release them",
		Long: `Hold files, folders or globs, so that no other agent can change them: all of them, or none and exit status 3.
An edit claims its file by itself; this is for work that is planned, or done by a script.
The claim lasts until "oarlock release" or the end of the agent or job that took it.`,
		Example: "  oarlock claim api/ 'docs/**/*.md'\n  oarlock claim --wait --timeout 10m go.mod",
		Args:    arguments(1, -1),
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			if timeout != 0 && !wait {
				return problem.New(problem.Usage, "--timeout needs --wait").WithHint("without --wait a held path is refused at once")
			}
			ctx, cancel := withTimeout(ctx, timeout)
			defer cancel()
			claimed, err := c.Claim(ctx, args, wait, func(held *claim.HeldError) { app.remark("waiting: %s", held) })
			if err != nil {
				return err
			}
			app.warnAll(claimed.Warnings)
			return app.say(claimed, "%s claimed %s; let go with: oarlock release", claimed.Name, text.Some(claimed.Paths, 10))
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until all of them are free, unless that would deadlock")
	cmd.Flags().Var(&timeout, "timeout", "with --wait, give up after this long")
	return cmd
}

func releaseCommand(app *App) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "release [PATH...]",
		Short: "Let go of claims",
		Long: `Let go of your claims on these paths and below them, or of all your claims. No file is changed.
Another's claim takes --force, which is for the person and for the agent that started the holder.`,
		Example: "  oarlock release api/limit.go\n  oarlock release --force api/\n  oarlock release --as maya",
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			return app.printResult(c.Release(ctx, args, force))
		}),
	}
	cmd.Flags().BoolVar(&force, "force", false, "release others' claims too")
	return cmd
}
