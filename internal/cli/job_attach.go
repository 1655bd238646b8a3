package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
	"oarlock/internal/job"
	"oarlock/internal/job/log"
	"oarlock/internal/problem"
)

func attachCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use:   "attach NAME",
		Short: "Put your terminal on a job that runs in tmux",
		Long: `Put your terminal on a job that runs in tmux. Ctrl-b d leaves it running.
For a job that has no terminal, this follows its output. With --json it only prints the job's record.`,
		Example: "  oarlock start --agent claude --name maya && oarlock attach maya",
		Args:    arguments(1, 1),
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			return attach(ctx, app, c, args[0])
		}),
	}
}

func attach(ctx context.Context, app *App, c *control.Control, name string) error {
	j, client, err := c.Attach(ctx, name)
	switch {
	case err != nil:
		return err
	case app.JSON:
		return app.printJSON(j)
	case client == nil:
		app.remark("%s has no terminal, so this follows its output; Ctrl-C leaves it running", j.Name)
		err = printLogs(ctx, app, c, j.UUID, logsOptions{PrintOptions: log.PrintOptions{Follow: true, Tail: -1}})
	case !isTerminal(app.In):
		return problem.New(problem.Usage, "there is no terminal to attach to %s", j.Name).WithHint("follow it with: oarlock logs -f %s", j.Name)
	default:
		client.Stdin, client.Stdout, client.Stderr = app.In, app.Out, app.Err
		err = client.Run()
	}
	if j, failure := job.New(c.Store).Get(ctx, j.UUID); failure == nil && j.Status.Ended() {
		writeJobEnd(app.Out, j)
		return nil
	}
	if err != nil {
		return fmt.Errorf("attach to %s: %w", j.Name, err)
	}
	return nil
}
