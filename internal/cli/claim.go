package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"oarlock/internal/agent"
	"oarlock/internal/claim"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// claimant is what claim and release both start from.
type claimant struct {
	store   *store.Store
	caller  agent.Agent
	targets []claim.Target
}

func (a *App) claimant(paths []string) (c claimant, err error) {
	for _, path := range paths {
		target, err := claim.Parse(path)
		if err != nil {
			return c, err
		}
		c.targets = append(c.targets, target)
	}
	if c.store, err = a.store(); err == nil {
		c.caller, err = a.caller()
	}
	return c, err
}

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
		RunE: func(cmd *cobra.Command, args []string) error {
			if timeout != 0 && !wait {
				return problem.New(problem.Usage, "--timeout needs --wait").WithHint("without --wait a held path is refused at once")
			}
			ctx, cancel := withTimeout(cmd.Context(), timeout)
			defer cancel()
			return takeClaims(ctx, app, args, wait)
		},
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until all of them are free, unless that would deadlock")
	cmd.Flags().Var(&timeout, "timeout", "with --wait, give up after this long")
	return cmd
}

func takeClaims(ctx context.Context, app *App, paths []string, wait bool) error {
	c, err := app.claimant(paths)
	if err != nil {
		return err
	}
	var notes []string
	if wait {
		notes, err = claim.Wait(ctx, c.store, c.caller, c.targets, func(held *claim.HeldError) { app.remark("waiting: %s", held) })
	} else {
		notes, err = claim.Take(ctx, c.store, c.caller, c.targets)
	}
	if err != nil {
		return err
	}
	claimed := make([]string, len(c.targets))
	for i, t := range c.targets {
		claimed[i] = t.String()
	}
	for _, note := range notes {
		app.warn("%s", note)
	}
	result := map[string]any{"name": c.caller.Name, "claimed": claimed, "warnings": append([]string{}, notes...)}
	return app.say(result, "%s claimed %s; let go with: oarlock release", c.caller.Name, text.Some(claimed, 10))
}

func releaseCommand(app *App) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "release [PATH...]",
		Short: "Let go of claims",
		Long: `Let go of your claims on these paths and below them, or of all your claims. No file is changed.
Another's claim takes --force, which is for the person and for the agent that started the holder.`,
		Example: "  oarlock release api/limit.go\n  oarlock release --force api/\n  oarlock release --as maya",
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := app.claimant(args)
			if err != nil {
				return err
			}
			released, err := claim.Release(cmd.Context(), c.store, c.caller, c.targets, force)
			if err != nil {
				return err
			}
			return printReleased(app, c.caller, released)
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "release others' claims too")
	return cmd
}

func printReleased(app *App, caller agent.Agent, released []claim.Holding) error {
	paths := make([]string, len(released))
	for i, h := range released {
		paths[i] = h.String()
	}
	return app.print(map[string]any{"name": caller.Name, "released": paths}, func(w io.Writer) {
		if len(released) == 0 {
			fmt.Fprintf(w, "%s held nothing to release\n", caller.Name)
		}
		for _, h := range released {
			fmt.Fprintf(w, "released %s, held by %s\n", text.Line(h.String(), 300), h.Holder.Name)
		}
	})
}
