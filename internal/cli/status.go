package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"oarlock/internal/claim"
	"oarlock/internal/overview"
	"oarlock/internal/problem"
	"oarlock/internal/text"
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

func (a *App) overview(ctx context.Context, repo *string) (*overview.Overview, error) {
	s, err := a.store()
	if err != nil {
		return nil, err
	}
	return overview.Gather(ctx, s, repo)
}

func printStatus(ctx context.Context, app *App, repo *string) error {
	o, err := app.overview(ctx, repo)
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
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	live := isTerminal(app.Out) && !app.JSON
	if live {
		const enter, leave = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l" // the alternate screen, with no cursor
		_, _ = io.WriteString(app.Out, enter)
		defer fmt.Fprint(app.Out, leave)
	}
	var shown []byte
	err = s.Until(ctx, func() (bool, error) {
		o, err := watcher.Gather(ctx, repo)
		if err != nil {
			return false, err
		}
		if live {
			_, err = io.WriteString(app.Out, "\x1b[H\x1b[K"+strings.Join(statusLines(app.screen(), o, repo == nil), "\r\n\x1b[K")+"\x1b[J")
			return false, err
		}
		now, err := json.Marshal(o)
		if err != nil || bytes.Equal(now, shown) {
			return false, err
		}
		if shown = now; app.JSON {
			_, err = fmt.Fprintf(app.Out, "%s\n", now)
		} else {
			_, err = fmt.Fprint(app.Out, strings.Join(statusLines(app.screen(), o, repo == nil), "\n")+"\n\n")
		}
		return false, err
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func dismissCommand(app *App) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "dismiss NAME...",
		Short: "Take an agent, a job or a run off the list of what needs you",
		Long: `Take an agent, a job or a run off the list of what needs you. Nothing else about it changes,
and it comes back if it needs you again.`,
		Example: "  oarlock dismiss build\n  oarlock dismiss --all",
		RunE: func(cmd *cobra.Command, names []string) error {
			if all == (len(names) > 0) {
				return problem.New(problem.Usage, "give either names or --all").WithHint("see who needs you with: oarlock status")
			}
			dismissed, err := dismissNamed(cmd.Context(), app, names)
			if all {
				dismissed, err = dismissAll(cmd.Context(), app)
			}
			if err != nil {
				return err
			}
			if len(dismissed) == 0 {
				return app.say(map[string]any{"dismissed": dismissed}, "there was nothing to dismiss")
			}
			return app.say(map[string]any{"dismissed": dismissed}, "dismissed %s", text.Count(len(dismissed), "item"))
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "empty the list of this repository")
	return cmd
}

func dismissNamed(ctx context.Context, app *App, names []string) ([]overview.Need, error) {
	var targets []target
	for _, name := range names { // all first, so that a misspelt name dismisses nothing
		t, err := app.resolve(name)
		if err != nil {
			return nil, err
		}
		targets = append(targets, t)
	}
	dismissed := []overview.Need{}
	for _, t := range targets {
		o, err := app.overview(ctx, &t.Repo)
		if err == nil {
			err = overview.Dismiss(app.opened, t.Subject)
		}
		if err != nil {
			return nil, err
		}
		dismissed = append(dismissed, slices.DeleteFunc(o.NeedsYou, func(n overview.Need) bool { return !o.Concerns(n, t.Subject) })...)
	}
	return dismissed, nil
}

// dismissAll goes on until the list is empty, since older needs come up as newer ones go.
func dismissAll(ctx context.Context, app *App) ([]overview.Need, error) {
	dismissed, seen := []overview.Need{}, map[string]bool{}
	for {
		o, err := app.overview(ctx, app.scope(false))
		if err != nil {
			return nil, err
		}
		fresh := slices.DeleteFunc(o.NeedsYou, func(n overview.Need) bool { return seen[n.UUID] })
		for _, n := range fresh {
			if !seen[n.UUID] {
				seen[n.UUID], err = true, errors.Join(err, overview.Dismiss(app.opened, n.Subject()))
			}
		}
		if dismissed = append(dismissed, fresh...); len(fresh) == 0 || err != nil {
			return dismissed, err
		}
	}
}
