package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"oarlock/internal/web"
)

func webCommand(app *App) *cobra.Command {
	var port int
	var noOpen, verbose bool
	cmd := &cobra.Command{
		Use:   "web",
		Short: "Open the dashboard in a browser",
		Long: `Serve the dashboard on 127.0.0.1 until Ctrl-C: what needs you, and the agents, jobs and runs of every repository.
Its address holds a token that is new at each start. Whoever has that address can act as you.`,
		Example: "  oarlock web\n  oarlock web --port 0 --no-open --json",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := app.store()
			if err != nil {
				return err
			}
			options := web.Options{Port: port, Repo: app.scope(false)}
			if verbose {
				options.Log = app.Err
			}
			server, err := web.Listen(s, options)
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			context.AfterFunc(ctx, stop) // a second Ctrl-C does not wait for an action to wind down
			if err := app.say(map[string]string{"url": server.URL}, "%s", server.URL); err != nil {
				return err
			}
			if !noOpen && server.OpenBrowser() != nil {
				app.remark("no browser could be opened from here; open that address yourself")
			}
			if isTerminal(app.Err) {
				app.remark("Ctrl-C ends the dashboard. Agents, jobs and runs continue.")
			}
			return server.Serve(ctx)
		},
	}
	cmd.Flags().IntVar(&port, "port", 7627, "listen on port `N`; 0 takes a free one")
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the address")
	cmd.Flags().BoolVar(&verbose, "verbose", false, "log each request with its time")
	return cmd
}
