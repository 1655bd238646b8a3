package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
	"oarlock/internal/presence"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

func presenceCommand(app *App) *cobra.Command {
	var remote string
	var every text.Duration
	cmd := &cobra.Command{
		Use:   "presence",
		Short: "Show this machine's agents to other machines, and fetch theirs",
		Long: `Publish this machine's agents under refs/oarlock/presence/ on the git remote, and fetch the other machines'.
It publishes the host's name and each agent's name, kind, activity and paths, and its task only if "doing" set it.
Agents of other machines show in "agents" and in briefings. Their claims warn, and never deny.`,
		Example: "  oarlock presence\n  oarlock presence --every 1m",
		Args:    arguments(0, 0),
	}
	cmd.RunE = app.request(func(ctx context.Context, c *control.Control, _ []string) error {
		if cmd.Flags().Changed("every") && every == 0 {
			return problem.New(problem.Usage, "--every needs a length of time above 0").WithHint("try --every 1m")
		}
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		if err := exchangePresence(ctx, app, c, remote); err != nil || every == 0 {
			return err
		}
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(time.Duration(every)):
			}
			if err := exchangePresence(ctx, app, c, remote); err != nil && ctx.Err() == nil {
				app.warn("%s", err) // a laptop is offline now and then
			}
		}
	})
	cmd.Flags().StringVar(&remote, "remote", "", "the git remote's `NAME` (default origin, or the only one)")
	cmd.Flags().Var(&every, "every", "do it again after this long, until Ctrl-C")
	return cmd
}

func exchangePresence(ctx context.Context, app *App, c *control.Control, remote string) error {
	checkout, err := app.checkout()
	if err != nil {
		return err
	}
	r, err := presence.Exchange(ctx, c.Store, checkout, remote)
	if err != nil {
		return err
	}
	app.warnAll(r.Warnings)
	return app.print(r, func(w io.Writer) {
		fmt.Fprintf(w, "published %s of %s to %s, and found %s\n", text.Count(r.Published, "agent"), r.Machine, r.Remote, text.Count(len(r.Machines), "other machine"))
		var rows [][]string
		for _, m := range r.Machines {
			rows = append(rows, []string{m.Name, strconv.Itoa(len(m.Agents)), elapsed(m.Time, store.Time{})})
		}
		if len(rows) > 0 {
			table(w, []string{"MACHINE", "AGENTS", "AGE"}, rows)
		}
	})
}
