package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"oarlock/internal/claim"
	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/problem"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

func jobCommands(app *App) []*cobra.Command {
	return []*cobra.Command{startCommand(app), jobsCommand(app), logsCommand(app), attachCommand(app)}
}

func (a *App) jobs() (*job.Jobs, error) {
	s, err := a.store()
	return job.New(s), err
}

// getJob reads a job, and notices its death.
func (a *App) getJob(ctx context.Context, uuid string) (*job.Jobs, *job.Job, error) {
	jobs, err := a.jobs()
	if err != nil {
		return nil, nil, err
	}
	j, err := jobs.Get(ctx, uuid)
	return jobs, j, err
}

// tableJobs is how many ended jobs a table shows unless asked.
const tableJobs = 20

func jobsCommand(app *App) *cobra.Command {
	var all bool
	var filter job.Filter
	cmd := &cobra.Command{
		Use:   "jobs",
		Short: "List the jobs",
		Long: `List the jobs of this repository, oldest first. The table shows the latest 20 that have ended,
and leaves out the ended jobs of plans, which "oarlock show RUN" accounts for. With --json nothing is left out.`,
		Example: "  oarlock jobs\n  oarlock jobs --running --all --json",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if filter.Limit < 0 {
				return problem.New(problem.Usage, "%d is not a number of jobs", filter.Limit).WithHint("give --limit 1 or more, or 0 for all")
			}
			jobs, err := app.jobs()
			if err != nil {
				return err
			}
			if filter.Repo, filter.Current = app.scope(all), !app.JSON; !app.JSON && !cmd.Flags().Changed("limit") {
				filter.Limit = tableJobs
			}
			list, err := jobs.List(cmd.Context(), filter)
			if err != nil {
				return err
			}
			return app.print(list, func(w io.Writer) { writeJobs(w, list) })
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "cover every repository")
	cmd.Flags().BoolVar(&filter.Live, "running", false, "only the jobs that run or wait")
	cmd.Flags().IntVar(&filter.Limit, "limit", 0, "of the jobs that have ended, only the latest `N`; 0 for all")
	return cmd
}

func writeJobs(w io.Writer, jobs []*job.Job) {
	if len(jobs) == 0 {
		fmt.Fprintln(w, "No jobs. Start one with: oarlock start -- CMD")
		return
	}
	rows := make([][]string, len(jobs))
	for i, j := range jobs {
		var kind string
		if j.Spec.Agent != nil {
			kind = string(j.Spec.Agent.Kind) + ": "
		}
		rows[i] = []string{j.Name, j.Summary(), elapsed(j.StartTime, j.EndTime), text.Dollars(j.Usage().CostUSD), text.Line(kind+j.What(), 60)}
	}
	table(w, []string{"NAME", "STATUS", "TIME", "COST", "COMMAND"}, rows)
}

func showJob(ctx context.Context, app *App, t target) error {
	jobs, j, err := app.getJob(ctx, t.UUID)
	if err == nil && j.Agent != nil && len(j.Agent.Claims) > 0 {
		// A file that it has committed is its claim no longer.
		if err = claim.RefreshFor(ctx, jobs.Store, j.Agent.UUID); err == nil {
			j, err = jobs.Get(ctx, t.UUID)
		}
	}
	if err == nil {
		err = work.Complete(ctx, jobs.Store, j)
	}
	if err != nil {
		return err
	}
	return app.print(j, func(w io.Writer) { writeJob(w, j) })
}

func writeJob(w io.Writer, j *job.Job) {
	r := j.Record()
	var command, cli, prompt, activity, question, claims string
	if a := j.Spec.Agent; a != nil {
		cli, prompt = strings.TrimSpace(text.Shell(r.Command...)+" "+a.Model)+", may "+string(a.Allow), a.Prompt
	} else {
		command = j.What()
	}
	if j.Status == job.Running {
		activity = j.Log().Activity()
	}
	var refusal string
	if j.Delivery != nil {
		refusal = string(j.Delivery.Problem)
	}
	if r.Agent != nil {
		question, claims = cmp.Or(j.Question, string(r.Agent.Question)), strings.Join(r.Agent.Claims, "\n")
	}
	fields(w,
		"job", j.Name, "uuid", j.UUID, "status", j.Summary(), "evidence", j.Evidence, "fix", j.Fix,
		"command", command, "agent", cli, "prompt", prompt, "conversation", j.ConversationID,
		"latest", activity, "asks", question, "claims", claims,
		"in", strings.TrimSpace(string(r.Backend)+" "+string(r.SessionName)), "directory", r.WorkingDirectory,
		"branch", string(r.Branch), "sealed as", string(r.Commit), "delivery", j.Delivery.Summary(), "not landed", refusal,
		"log", r.LogPath, "pid", livePID(j, r),
		"started", clock(j.StartTime), "ended", clock(j.EndTime), "time", elapsed(j.StartTime, j.EndTime),
		"launches", launchLines(j), "used", usageLine(j), "result", text.HeadTail(j.Last().Text, 4000),
		"refused", refusalLines(j), "warning", strings.Join(jobWarnings(j), "\n"), "go on with", j.NextStep())
}

func livePID(j *job.Job, r job.Record) string {
	if j.Status != job.Running || r.PID == nil {
		return ""
	}
	return strconv.Itoa(*r.PID)
}

func launchLines(j *job.Job) string {
	if len(j.History) < 2 {
		return ""
	}
	var lines strings.Builder
	for i, l := range j.History {
		var setup string
		if l.Setup {
			setup = "(setup) "
		}
		fmt.Fprintf(&lines, "%d. %s  %s%s\n", i+1, clock(l.StartTime), setup, l.Summary())
	}
	return lines.String()
}

func usageLine(j *job.Job) string {
	var parts []string
	usage := j.Usage()
	if usage.CostUSD != nil {
		parts = append(parts, text.Dollars(usage.CostUSD))
	}
	if usage.Tokens != nil {
		parts = append(parts, fmt.Sprintf("%d tokens in, %d out", usage.Tokens.Input, usage.Tokens.Output))
	}
	return strings.Join(parts, ", ")
}

func refusalLines(j *job.Job) string {
	var lines strings.Builder
	for _, r := range j.Last().Refusals {
		fmt.Fprintf(&lines, "%s: %s (needs %s)\n", r.Tool, text.Line(r.Input, maxCell), r.Flag)
	}
	return lines.String()
}

func jobWarnings(j *job.Job) []string {
	if j.CleanupIncomplete {
		return append(j.Warnings(), "its clean-up is incomplete; try again with: oarlock gc")
	}
	return j.Warnings()
}

// writeJobEnd tells someone who waited how a job ended and what to do next.
func writeJobEnd(w io.Writer, j *job.Job) {
	fmt.Fprintf(w, "%s %s\n", j.Name, j.Summary())
	var lastLines, made string
	if j.Status == job.Failed && j.Reason != reason.Unsealed && (j.Spec.Agent == nil || j.Last().Setup || j.HasTerminal() && j.Reason == "") {
		output, _ := j.Output(8 << 10) // the log is named by `show`
		lastLines = text.LastLines(output, 5)
	}
	if own := work.OfJob(j); own != nil && !own.Empty() && !own.Unfinished {
		made = fmt.Sprintf("on %s; see it with: oarlock diff %[2]s, take it with: oarlock land %[2]s", own.Branch, j.Name)
	}
	fields(w, "  evidence", j.Evidence, "  fix", j.Fix, "  last lines", lastLines, "  time", elapsed(j.StartTime, j.EndTime), "  used", usageLine(j),
		"  result", text.HeadTail(j.Last().Text, 4000), "  refused", refusalLines(j), "  work", made,
		"  warning", strings.Join(jobWarnings(j), "\n"), "  go on with", j.NextStep())
}

func waitForJob(ctx context.Context, app *App, t target) (ended, error) {
	jobs, err := app.jobs()
	if err != nil {
		return ended{}, err
	}
	j, err := jobs.Wait(ctx, t.UUID)
	if err != nil {
		return ended{}, err
	}
	return ended{record: j, succeeded: j.Status == job.Succeeded, describe: func(w io.Writer) { writeJobEnd(w, j) }}, nil
}

func stopJob(ctx context.Context, app *App, t target) error {
	jobs, j, err := app.getJob(ctx, t.UUID)
	if err != nil {
		return err
	}
	caller, err := app.caller()
	if err != nil {
		return err
	}
	if err := j.CheckControl(caller, "stop"); err != nil {
		return err
	}
	wasOver := j.Status.Ended()
	if j, err = jobs.Stop(ctx, t.UUID); err != nil {
		return err
	}
	err = app.print(j, func(w io.Writer) {
		if wasOver {
			fmt.Fprintf(w, "%s had already ended: %s\n", j.Name, j.Summary())
			return
		}
		writeJobEnd(w, j)
	})
	if !wasOver && j.CleanupIncomplete {
		return cmp.Or[error](err, errWorkFailed) // some of its processes may be left
	}
	return err
}
