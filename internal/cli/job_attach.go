package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"oarlock/internal/job/log"
	"oarlock/internal/problem"
	"oarlock/internal/store"
)

func attachCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use:   "attach NAME",
		Short: "Put your terminal on a job that runs in tmux",
		Long: `Put your terminal on a job that runs in tmux. Ctrl-b d leaves it running.
For a job that has no terminal, this follows its output. With --json it only prints the job's record.`,
		Example: "  oarlock start --agent claude --name maya && oarlock attach maya",
		Args:    arguments(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return attach(cmd.Context(), app, args[0]) },
	}
}

func attach(ctx context.Context, app *App, name string) error {
	t, err := app.resolve(name)
	switch {
	case err != nil:
		return err
	case t.Type == store.Agent:
		return problem.New(problem.Usage, "%s was started by hand, so oarlock does not have its terminal", t.Name).
			WithHint("see where it runs with: oarlock show %s", t.Name)
	case t.Type == store.Run:
		if t.UUID, err = taskJob(app, t); err != nil {
			return err
		}
	}
	jobs, j, err := app.getJob(ctx, t.UUID)
	if err != nil {
		return err
	}
	client, err := jobs.Attach(ctx, j)
	switch {
	case err != nil:
		return err
	case app.JSON:
		return app.printJSON(j)
	case client == nil:
		app.remark("%s has no terminal, so this follows its output; Ctrl-C leaves it running", j.Name)
		err = printLogs(ctx, app, j.UUID, logsOptions{PrintOptions: log.PrintOptions{Follow: true, Tail: -1}})
	case !isTerminal(app.In):
		return problem.New(problem.Usage, "there is no terminal to attach to %s", j.Name).WithHint("follow it with: oarlock logs -f %s", j.Name)
	default:
		client.Stdin, client.Stdout, client.Stderr = app.In, app.Out, app.Err
		err = client.Run()
	}
	if j, failure := jobs.Get(ctx, j.UUID); failure == nil && j.Status.Ended() {
		writeJobEnd(app.Out, j)
		return nil
	}
	if err != nil {
		return fmt.Errorf("attach to %s: %w", j.Name, err)
	}
	return nil
}
