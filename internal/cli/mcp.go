package cli

import (
	"github.com/spf13/cobra"

	"oarlock/internal/mcp"
)

func mcpCommand(app *App) *cobra.Command {
	var opts mcp.Options
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the agents' commands as MCP tools, on stdin and stdout",
		Long: `Serve agents, doing, claim, release, send, inbox, ask, answer, note and notes as MCP tools, on stdin and stdout.
This is how an agent in a sandbox reaches the store; "oarlock init" and agent jobs register it where it is needed.

The server runs outside any sandbox, so the tools that start and stop work are off unless you give --jobs.`,
		Example: "  oarlock mcp\n  claude mcp add oarlock -- oarlock mcp --jobs",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := app.store()
			if err != nil {
				return err
			}
			opts.Checkout, _ = app.checkout() // a tool that needs one says so
			opts.As = app.As
			return mcp.Serve(cmd.Context(), s, opts, app.In, app.Out)
		},
	}
	cmd.Flags().BoolVar(&opts.Jobs, "jobs", false, "also offer the tools that start, watch and stop jobs and runs")
	return cmd
}
