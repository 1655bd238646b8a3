package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"oarlock/internal/agent"
	"oarlock/internal/control"
	"oarlock/internal/job"
	"oarlock/internal/run"
)

func showCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use:     "show NAME",
		Short:   "Print the record of an agent, a job, a run or a task",
		Example: "  oarlock show build\n  oarlock show rate-limits/limiter --json",
		Args:    arguments(1, 1),
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			record, err := c.Show(ctx, args[0])
			if err != nil {
				return err
			}
			return app.print(record, func(w io.Writer) {
				switch r := record.(type) {
				case agent.Record:
					describeAgent(w, r)
				case *job.Job:
					writeJob(w, r)
				case *run.TaskDetail:
					describeTask(w, r)
				case *run.Run:
					describeRun(w, c.Store, r)
					describeTrouble(w, c.Store, r)
				}
			})
		}),
	}
}
