package cli

import (
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"oarlock/internal/demo"
	"oarlock/internal/web"
)

func demoCommand(app *App) *cobra.Command {
	var opts demo.Options
	var withWeb, noOpen bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch scripted agents share a checkout, survive a kill, and revise and land a plan",
		Long: `Watch scripted agents share a checkout, survive a kill, and revise and land a plan. It needs only git, works in a temporary
repository and home, and leaves nothing behind. With --agent the plan goes to your real CLI, on your account.`,
		Example: "  oarlock demo\n  oarlock demo --web\n  oarlock demo --agent claude",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			// A closed terminal or pipe must not cut the clean-up short either.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			narration := app.Out
			if app.JSON {
				narration = io.Discard
			}
			if withWeb {
				opts.Web = func(server *web.Server) {
					_ = app.print(map[string]string{"url": server.URL}, func(io.Writer) {}) // the narration has it
					if !noOpen {
						_ = server.OpenBrowser() // failing that, the address is printed
					}
				}
			}
			steps, err := demo.Run(ctx, opts, narration)
			if err != nil || withWeb {
				return err
			}
			if ctx.Err() != nil {
				return errWorkFailed
			}
			return app.print(map[string]any{"scripted": opts.Agent == "", "steps": steps}, func(io.Writer) {})
		},
	}
	cmd.Flags().StringVar((*string)(&opts.Agent), "agent", "", "give the plan to your real CLI of this `KIND`")
	cmd.Flags().BoolVar(&withWeb, "web", false, "show it in the dashboard, until Ctrl-C")
	cmd.Flags().IntVar(&opts.Port, "port", 0, "with --web, listen on port `N` and not on a free one")
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "with --web, only print the address")
	return cmd
}
