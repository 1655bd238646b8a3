package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"oarlock/internal/claim"
	"oarlock/internal/overview"
	"oarlock/internal/store"
)

func statusCommand(app *App) *cobra.Command {
	var all, watch bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "See who needs you, then the agents, jobs, runs and usage limits",
		Long: `See who needs you, each with the command that deals with it, then the agents, jobs, runs and usage limits.
A bare "oarlock" does the same. On a terminal it fits one screen; a pipe gets every row.
With --watch and --json it prints one line of JSON for each change.`,
		Example: "  oarlock status\n  oarlock status --watch --all",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if watch {
				return watchStatus(cmd.Context(), app, app.scope(all))
			}
			return printStatus(cmd.Context(), app, app.scope(all))
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "cover every repository")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep it up to date until Ctrl-C")
	return cmd
}

func printStatus(ctx context.Context, app *App, repo *string) error {
	s, err := app.store()
	if err != nil {
		return err
	}
	o, err := overview.Gather(ctx, s, repo)
	if err != nil {
		return err
	}
	if app.JSON {
		return app.printJSON(o)
	}
	_, err = fmt.Fprintln(app.Out, strings.Join(statusLines(app.screen(), o, repo == nil), "\n"))
	return err
}

func watchStatus(ctx context.Context, app *App, repo *string) error {
	s, err := app.store()
	if err != nil {
		return err
	}
	if err := claim.Refresh(ctx, s, repo); err != nil { // from here on the watcher does, in the background
		return err
	}
	watcher := overview.NewWatcher(s)
	ctx, stop := untilSignal(ctx)
	defer stop()
	if isTerminal(app.Out) && !app.JSON {
		const enter, leave = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l" // the alternate screen, with no cursor
		fmt.Fprint(app.Out, enter)
		defer fmt.Fprint(app.Out, leave)
		err = redraw(app.Out, true, ctx.Done(), func() ([]string, error) {
			o, err := watcher.Gather(ctx, repo)
			if err != nil {
				return nil, err
			}
			return statusLines(app.screen(), o, repo == nil), nil
		})
	} else {
		err = printChanges(ctx, app, s, watcher, repo)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// printChanges is the watch of a pipe, which gets the whole status whenever it differs.
func printChanges(ctx context.Context, app *App, s *store.Store, watcher *overview.Watcher, repo *string) error {
	var shown []byte
	return s.Until(ctx, func() (bool, error) {
		o, err := watcher.Gather(ctx, repo)
		if err != nil {
			return false, err
		}
		now, err := json.Marshal(o)
		if err != nil || bytes.Equal(now, shown) {
			return false, err
		}
		shown = now
		if !app.JSON {
			now = []byte(strings.Join(statusLines(app.screen(), o, repo == nil), "\n") + "\n")
		}
		_, err = fmt.Fprintf(app.Out, "%s\n", now)
		return false, err
	})
}
