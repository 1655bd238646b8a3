package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"oarlock/internal/control"
	"oarlock/internal/delivery"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

func runsCommand(app *App) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "runs",
		Short:   "List the runs of plans",
		Example: "  oarlock runs\n  oarlock runs --all --json",
		Args:    arguments(0, 0),
		RunE: app.request(func(ctx context.Context, c *control.Control, _ []string) error {
			runs, err := run.List(c.Store, run.Filter{Repo: c.Scope(all)})
			if err != nil {
				return err
			}
			if len(runs) == 0 {
				return app.say(runs, "no runs; start one with: oarlock run PLAN")
			}
			if err := work.Complete(ctx, c.Store, runs); err != nil {
				return err
			}
			return app.print(runs, func(w io.Writer) { runTable(w, runs) })
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "list the runs of every repository")
	return cmd
}

func runTable(w io.Writer, runs []run.Run) {
	var rows [][]string
	for i := range runs {
		r := &runs[i]
		rows = append(rows, []string{r.Name, runStatus(r), taskCounts(r), runDelivery(r), text.Dollars(r.CostUSD), clock(r.StartTime), runTime(r), r.Branch})
	}
	table(w, []string{"NAME", "STATUS", "TASKS", "DELIVERY", "COST", "STARTED", "TIME", "BRANCH"}, rows)
}

// runDelivery writes "landed", "2 of 5 landed, 1 open" or "not landed", and "" for a run that has nothing to land.
func runDelivery(r *run.Run) string {
	counts, merged := map[delivery.State]int{}, 0
	for _, t := range r.Tasks {
		if t.Merged != "" && t.Status != plan.Dropped && t.Delivery != nil {
			counts[t.Delivery.State]++
			merged++
		}
	}
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		switch n := counts[state]; {
		case state == delivery.None && n == merged:
			return "not landed"
		case state == delivery.None:
		case n == merged:
			return string(state)
		default:
			parts = append(parts, fmt.Sprintf("%d of %d %s", n, merged, state))
		}
	}
	return strings.Join(parts, ", ")
}

func runStatus(r *run.Run) string {
	status := string(r.Status)
	if r.Reason != "" && r.Reason != store.Text(problem.Failed) {
		status += " (" + string(r.Reason) + ")"
	}
	if r.CleanupIncomplete {
		status += ", clean-up incomplete"
	}
	return status
}

// runTime is empty for an interrupted run, since nobody saw when it was cut off.
func runTime(r *run.Run) string {
	if r.Status == board.Interrupted {
		return ""
	}
	return elapsed(r.StartTime, r.EndTime)
}

// taskCounts writes "3 of 5 done, 1 failed, 1 blocked".
func taskCounts(r *run.Run) string {
	kept := slices.Clone(r.WithoutLosers())
	for i, t := range kept {
		if t.Step == store.Text(board.StepQueue) { // it has its slot in the run, and none of its agents is at work
			kept[i].Status = plan.Waiting
		}
	}
	others := statusCounts(kept, plan.Running, plan.Checking, plan.Passed, plan.Waiting, plan.Failed, plan.Blocked, plan.Stopped, plan.Skipped, plan.Dropped)
	if lost := len(r.Tasks) - len(kept); lost > 0 {
		others = append(others, text.Count(lost, "rival")+" dropped")
	}
	return strings.Join(append([]string{fmt.Sprintf("%d of %d done", r.Count(plan.Done), len(kept))}, others...), ", ")
}

// statusCounts writes "2 failed" for each of those statuses that a task has.
func statusCounts(tasks []board.Task, statuses ...plan.Status) []string {
	var counts []string
	for _, status := range statuses {
		if n := (&run.Run{Tasks: tasks}).Count(status); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, status))
		}
	}
	return counts
}

func describeRun(w io.Writer, s *store.Store, r *run.Run) {
	controller := ""
	if r.ControllerPID != nil {
		controller = "pid " + strconv.Itoa(*r.ControllerPID)
	}
	var verifying []string
	for _, v := range r.Queue.Verifying {
		verifying = append(verifying, v.Subject())
	}
	fields(w, "run", r.Name, "uuid", r.UUID, "status", runStatus(r), "tasks", taskCounts(r), "branch", r.Branch, "base", r.Base,
		"controller", controller, "cluster", string(r.ClusterAddress), "out of date", string(r.ClusterTrouble),
		"cost", runCost(r), "started", clock(r.StartTime), "time", runTime(r), "of that", r.TimeDivided(),
		"verifying", strings.Join(verifying, "\n"), "to be merged", text.Some(r.Queue.Waiting, 20))
	var rows [][]string
	latest, _ := run.LatestWork(s, r.UUID) // the table is of use without the reports
	for _, t := range r.Tasks {
		note := cmp.Or(taskNote(t), text.Gist(string(latest[t.ID].Report), maxCell))
		if t.Delivery != nil && t.Delivery.State != delivery.None && t.Status == plan.Done {
			note = strings.TrimSuffix(string(t.Delivery.State)+": "+note, ": ")
		}
		rows = append(rows, taskRow(t, note))
	}
	fmt.Fprintln(w)
	table(w, taskColumns("NOTE"), rows)
}

// rankOf is what the reviewer has said of a rival, or "". Its reasons may name the others by their labels.
func rankOf(try *board.Try) string {
	if try == nil || try.Rank == nil {
		return ""
	}
	return fmt.Sprintf("%s, as change %s: %s", humanize.Ordinal(*try.Rank), try.Label, text.Line(string(try.Why), 1000))
}

// runCost writes "$1.20 of $20.00", or "" if there is neither a cost nor a budget.
func runCost(r *run.Run) string {
	if r.BudgetUSD == nil {
		return text.KnownDollars(r.CostUSD)
	}
	if r.CostUSD == nil {
		return "budget " + text.Dollars(r.BudgetUSD)
	}
	return text.Dollars(r.CostUSD) + " of " + text.Dollars(r.BudgetUSD)
}

func describeTask(w io.Writer, t *run.TaskDetail) {
	fields(w, "task", t.Run+"/"+t.ID, "status", string(t.Status), "step", string(t.Step), "reason", string(t.Reason),
		"resumes", clock(t.ResumeAt), "agent", string(t.Agent), "worker", string(t.Worker), "cost", text.KnownDollars(t.CostUSD), "seal", string(t.Commit),
		"merged as", string(t.Merged), "worktree", string(t.Worktree), "delivery", t.Delivery.Summary(),
		"ranked", rankOf(t.Try), "warning", strings.Join(t.Warnings, "\n"), "report", string(t.Report))
	for _, a := range t.History {
		fmt.Fprintf(w, "\nattempt %d\n", a.Number)
		var rows [][]string
		for _, j := range a.Jobs {
			rows = append(rows, []string{
				string(j.Step), cmp.Or(string(j.Status), "started"), elapsed(j.StartTime, j.EndTime), text.Dollars(j.CostUSD), "oarlock logs " + j.UUID[:8],
			})
		}
		table(w, nil, rows)
		if a.Review != nil && a.Failure == nil {
			fmt.Fprintf(w, "review: %s: %s\n", a.Review.Verdict, text.Line(a.Review.Summary, 500))
		}
		for _, f := range []*board.Failure{a.Failure, a.TeardownFailure} {
			if f != nil {
				fmt.Fprintln(w, f.Reason)
				lastLines(w, f.Output)
			}
		}
	}
}

// lastLines writes the end of a command's output, set off from oarlock's own words.
func lastLines(w io.Writer, output string) {
	if strings.TrimSpace(output) == "" {
		return
	}
	for line := range strings.SplitSeq(text.LastLines(output, 10), "\n") {
		fmt.Fprintf(w, "  | %s\n", text.Cap(line, 300))
	}
}
