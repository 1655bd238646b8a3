package cli

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/problem"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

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
			s, err := app.store()
			if err != nil {
				return err
			}
			filter.Repo, filter.Current = app.scope(all), !app.JSON
			if !app.JSON && !cmd.Flags().Changed("limit") {
				filter.Limit = tableJobs
			}
			list, err := supervisor.New(s).List(cmd.Context(), filter)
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

func writeJob(w io.Writer, j *job.Job) {
	r := j.Record()
	var command, cli, prompt, activity, question, claims string
	if a := j.Spec.Agent; a != nil {
		cli, prompt = strings.TrimSpace(text.Shell(r.Command...)+" "+a.Model)+", may "+string(a.Allow), a.Prompt
		if a.Definition != nil { // its command does not say which agent it is, and a model after it would read as an argument
			cli, command = strings.TrimSpace(string(a.Kind)+" "+a.Model)+", may "+string(a.Allow), text.Shell(r.Command...)
		}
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
		"refused", refusalLines(j), "warning", strings.Join(jobWarnings(j), "\n"), "continue with", j.NextStep().String())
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

// refusalLines lists the calls that an agent was refused. A plan spells the flag that would allow one as a key.
func refusalLines(j *job.Job) string {
	var lines strings.Builder
	for _, r := range j.Last().Refusals {
		needs := r.Flag
		if level, ok := strings.CutPrefix(needs, "--allow "); ok && j.Spec.Owner.Run != "" {
			needs = "allow: " + level
		}
		fmt.Fprintf(&lines, "%s: %s (needs %s)\n", r.Tool, text.Line(r.Input, maxCell), needs)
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
	if j.Status == job.Failed && j.Reason != reason.Unsealed && j.Reason != reason.Format && (j.Spec.Agent == nil || j.Last().Setup || j.HasTerminal() && j.Reason == "") ||
		j.Status == job.Succeeded && j.Spec.Purpose != "" {
		output, _ := j.Output(8 << 10) // the log is named by `show`
		lastLines = text.LastLines(output, 5)
	}
	if own := work.OfJob(j); own != nil && !own.Empty() && !own.Unfinished {
		made = fmt.Sprintf("on %s; see it with: oarlock diff %[2]s, take it with: oarlock land %[2]s", own.Branch, j.Name)
	}
	fields(w, "  evidence", j.Evidence, "  fix", j.Fix, "  last lines", lastLines, "  time", elapsed(j.StartTime, j.EndTime), "  used", usageLine(j),
		"  result", text.HeadTail(j.Last().Text, 4000), "  refused", refusalLines(j), "  work", made,
		"  warning", strings.Join(jobWarnings(j), "\n"), "  continue with", j.NextStep().String())
}
