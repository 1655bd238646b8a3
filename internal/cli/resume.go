package cli

import (
	"context"
	"io"
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

func resumeCommand(app *App) *cobra.Command {
	req := control.ResumeRequest{Stdin: app.In}
	var all, interrupted, yes, detach bool
	var budget float64
	cmd := &cobra.Command{
		Use:   "resume [NAME] [-- CMD...]",
		Short: "Continue a job, an agent, a run or a task, or have a done task revised",
		Long: `Continue something that ended, under the same name and uuid and with your present environment.
An agent continues its conversation. A run keeps its finished tasks and gives the failed ones fresh attempts.
With --prompt, a task that is done is revised in its own conversation, and proven and verified again.
With --from-pr, the agent gets the failed checks, new comments and any conflict of the work's pull request. The result is verified and
pushed, and the comments are answered.`,
		Example: `  oarlock resume build
  oarlock resume maya --prompt "Also update the changelog"
  oarlock resume rate-limits/limiter --recheck
  oarlock resume rate-limits/limiter --prompt "Make the limit a setting"
  oarlock resume rate-limits --rebase
  oarlock resume rate-limits --from-pr
  oarlock resume --interrupted`,
	}
	cmd.RunE = app.request(func(ctx context.Context, c *control.Control, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 && !all && !interrupted {
			args, req.Command = args[:dash], args[dash:]
		}
		if cmd.Flags().Changed("budget") {
			req.Budget = &budget
		}
		if !all && !interrupted {
			if err := arguments(1, 1)(cmd, args); err != nil {
				return err
			}
			if req.FromPR {
				return resumeFromPR(ctx, app, c, args[0], req, detach)
			}
			return driveRun(ctx, app, c, detach, func() (control.Result, error) { return c.Resume(ctx, args[0], req) })
		}
		if err := arguments(0, 0)(cmd, args); err != nil {
			return err
		}
		if flag := firstGiven(cmd, "budget", "fresh", "on-limit", "plan", "timeout", "allow", "model", "rebase", "onto", "from-pr"); flag != "" {
			return problem.New(problem.Usage, "--%s changes one job or run, so it needs a name", flag).WithHint("use: oarlock resume NAME --%s", flag)
		}
		if all {
			return resumeAll(ctx, app, c)
		}
		return resumeInterrupted(ctx, app, c, yes)
	})
	flags := cmd.Flags()
	flags.StringVar(&req.Prompt, "prompt", "", "what to tell the agent")
	flags.StringVar((*string)(&req.Allow), "allow", "", "what the agent may do from now on: `LEVEL` is read, edit or shell")
	flags.StringVar(&req.Model, "model", "", "the agent's `MODEL` from now on")
	flags.BoolVar(&req.Rebase, "rebase", false, "put the work on its base as it is now, and have its agent fix what conflicts or fails there")
	flags.StringVar(&req.Onto, "onto", "", "with --rebase: the `BRANCH` to put it on, in place of its base")
	flags.BoolVar(&req.FromPR, "from-pr", false, "answer its pull request once: failed checks, comments, a conflict and others' commits")
	flags.BoolVar(&all, "all", false, "check every job that is on record as running; start no work")
	flags.BoolVar(&interrupted, "interrupted", false, "resume what a reboot or a crash cut off")
	flags.BoolVarP(&yes, "yes", "y", false, "with --interrupted: do not ask first")
	flags.StringVar(&req.PlanFile, "plan", "", "a run, live or ended: use this corrected plan `FILE` for the tasks that are not done")
	flags.BoolVar(&detach, "detach", false, "a run: return once its controller holds it")
	flags.BoolVar(&req.Recheck, "recheck", false, "a task: seal your edit in its opened worktree and continue from the proof, with no agent or reviewer")
	flags.BoolVar(&req.Skip, "skip", false, "a task: let the rest continue without it, or give up its revision")
	flags.BoolVar(&req.Fresh, "fresh", false, "an agent job: start a new conversation, from --prompt or its first prompt")
	flags.Float64Var(&budget, "budget", 0, "an agent job: what it may spend from now on, in `USD`; a run: its new total")
	flags.StringVar((*string)(&req.OnLimit), "on-limit", "", "an agent job: `WHAT` to do at a usage limit from now on, wait or fail")
	flags.Var((*text.Duration)(&req.Timeout), "timeout", "a job: its new timeout")
	cmd.MarkFlagsMutuallyExclusive("all", "interrupted", "prompt", "recheck", "skip")
	return cmd
}

func resumeFromPR(ctx context.Context, app *App, c *control.Control, name string, req control.ResumeRequest, detach bool) error {
	if detach {
		return problem.New(problem.Usage, "a round needs this command until it has pushed, so it cannot detach").WithHint("have a job do it: oarlock land %s --pr --follow", name)
	}
	req.Progress = func(line string) { app.remark("%s", line) }
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends this command
	return app.printResult(c.Resume(ctx, name, req))
}

func resumeAll(ctx context.Context, app *App, c *control.Control) error {
	surveyed, err := supervisor.New(c.Store).Survey(ctx)
	if err != nil {
		return err
	}
	if len(surveyed) == 0 {
		return app.say(surveyed, "No job is on record as running.")
	}
	var rows [][]string
	for _, s := range surveyed {
		rows = append(rows, []string{s.Name, s.Backend, string(s.Action), s.Message})
	}
	return app.print(surveyed, func(w io.Writer) { table(w, []string{"NAME", "IN", "ACTION", "STATE"}, rows) })
}

func resumeInterrupted(ctx context.Context, app *App, c *control.Control, yes bool) error {
	found, err := c.Interrupted(ctx)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return app.say([]any{}, "Nothing was interrupted.")
	}
	if !yes {
		var rows [][]string
		for _, cutOff := range found {
			rows = append(rows, []string{cutOff.Name, string(cutOff.Type), cutOff.Status, cutOff.Work})
		}
		table(app.Err, []string{"NAME", "TYPE", "STATUS", "WORK"}, rows)
	}
	if err := app.confirm(yes, "Resume what was interrupted?"); err != nil {
		return err
	}
	return app.printEach(c.Recover(ctx, found))
}
