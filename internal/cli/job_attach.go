package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
	"oarlock/internal/job"
	"oarlock/internal/job/log"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/problem"
)

func attachCommand(app *App) *cobra.Command {
	var taking bool
	cmd := &cobra.Command{
		Use:   "attach NAME",
		Short: "Put your terminal on a job that runs in tmux, or take over a headless agent",
		Long: `Put your terminal on a job that runs in tmux. Ctrl-b d leaves it running.
For a job that has no terminal, this follows its output. With --json it only prints the job's record.

--take-over stops the headless agent of a job or a task, and opens its conversation here, in a worktree with its work.
When you leave the coding CLI, you choose: the work is sealed and checked, the agent continues headless, or it stays stopped.`,
		Example: "  oarlock start --agent claude --name maya && oarlock attach maya\n  oarlock attach rate-limits/limiter --take-over",
		Args:    arguments(1, 1),
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			if taking {
				return takeOver(ctx, app, c, args[0])
			}
			return attach(ctx, app, c, args[0])
		}),
	}
	cmd.Flags().BoolVar(&taking, "take-over", false, "stop its headless agent, and continue the conversation yourself")
	return cmd
}

func takeOver(ctx context.Context, app *App, c *control.Control, name string) error {
	if !app.canAsk() {
		return problem.New(problem.Usage, "taking over needs a terminal, and no --json").WithHint("follow it with: oarlock logs -f %s", name)
	}
	s, err := c.TakeOver(ctx, name)
	if err != nil {
		return err
	}
	if s == nil {
		return attach(ctx, app, c, name)
	}
	app.remark("%s is yours, in %s; leave the coding CLI when you are done", s.Name, s.Command.Dir)
	if err := app.lendTerminal(s.Command); err != nil {
		app.warn("the coding CLI failed: %v", err)
	}
	s.Release()
	for {
		app.remark("\nWhat now for %s?", s.Name)
		switch app.askKey("finished: seal and check it", "hand back to the agent", "quit") {
		case 'f':
			result, err := c.Finish(ctx, s)
			if j, ok := result.Record.(*job.Job); ok {
				return cmp.Or(app.print(j, func(w io.Writer) { writeJobEnd(w, j) }), failedIf(result.Failed))
			}
			return app.printResult(result, err)
		case 'h':
			if remark, ok := app.askLine("Tell it anything more, or just press Enter: "); ok {
				return app.printResult(c.HandBack(ctx, s, remark))
			}
		default:
			return app.printResult(c.Leave(ctx, s))
		}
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
	if j, failure := supervisor.New(c.Store).Get(ctx, j.UUID); failure == nil && j.Status.Ended() {
		writeJobEnd(app.Out, j)
		return nil
	}
	if err != nil {
		return fmt.Errorf("attach to %s: %w", j.Name, err)
	}
	return nil
}
