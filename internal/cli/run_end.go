package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"oarlock/internal/delivery"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

// describeEnd is the closing account of a run.
func describeEnd(w io.Writer, s *store.Store, r *run.Run) {
	summary := fmt.Sprintf("run %s %s: %s", r.Name, runStatus(r), taskCounts(r))
	for _, figure := range []string{runTime(r), text.KnownDollars(r.CostUSD)} {
		if figure != "" {
			summary += ", " + figure
		}
	}
	fmt.Fprintln(w, summary)
	describeTrouble(w, s, r)
}

// maxAccounts bounds the failed tasks that are told in full.
const maxAccounts = 20

// describeTrouble says what went wrong in a run, and how to continue.
func describeTrouble(w io.Writer, s *store.Store, r *run.Run) {
	describeUnlaunched(w, r, board.StepLogin, "then: oarlock resume "+r.Name)
	describeUnlaunched(w, r, board.StepBudget, "give it a larger total with: oarlock resume "+r.Name+" --budget USD")
	describeRivals(w, r)
	told, excused := 0, r.Excused()
	for _, t := range r.Tasks {
		if t.Status == plan.Failed && !excused(t) && !t.FailedAt(board.StepLogin) && !t.FailedAt(board.StepBudget) {
			told++
			if told <= maxAccounts {
				describeFailure(w, s, r, t)
			}
		}
		if t.TeardownFailure != "" {
			fmt.Fprintf(w, "\nwarning: task %s: %s\n", t.ID, t.TeardownFailure)
		}
	}
	if told > maxAccounts {
		fmt.Fprintf(w, "\nand %s; see each with: oarlock show %s/TASK\n", text.Count(told-maxAccounts, "more failed task"), r.Name)
	}
	for _, warning := range r.Warnings[:min(len(r.Warnings), maxAccounts)] {
		fmt.Fprintf(w, "\nwarning: %s\n", warning)
	}
	if more := len(r.Warnings) - maxAccounts; more > 0 {
		fmt.Fprintf(w, "\nand %s; see them with: oarlock show %s --json\n", text.Count(more, "more warning"), r.Name)
	}
	if r.CleanupIncomplete {
		fmt.Fprintln(w, "\na worktree of the run could not be removed; try again with: oarlock gc")
	}
	switch {
	case r.Halt != nil:
		fmt.Fprintf(w, "\n%s: %s\n", r.Halt.Code, r.Halt.Message)
		lastLines(w, string(r.Halt.Output))
		fmt.Fprintln(w, r.Halt.Hint)
	case r.Status == board.Interrupted:
		fmt.Fprintf(w, "\nits controller died (see %s); continue with: oarlock resume %s\n", run.LogPath(s, r.UUID), r.Name)
	case r.Status == board.Stopped && r.Count(plan.Stopped) == 0 && len(r.Picks()) > 0: // the pick continues it
	case r.Status == board.Stopped:
		fmt.Fprintf(w, "\ncontinue with: oarlock resume %s\n", r.Name)
	case r.Status == board.Failed:
		fmt.Fprintf(w, "\ngive every failed task fresh attempts with: oarlock resume %s [--plan FILE]\n", r.Name)
	}
	offerLanding(w, s, r)
}

func offerLanding(w io.Writer, s *store.Store, r *run.Run) {
	if r.Status != board.Succeeded && (r.Status != board.Failed || r.Halt != nil) {
		return
	}
	standing, _ := work.OfRun(r).Standing(context.Background(), s) // if that cannot be told, land will say why
	switch {
	case r.Status == board.Failed && standing.Waits():
		fmt.Fprintf(w, "or take what has passed with: oarlock land %s --partial\n", r.Name)
	case r.Status == board.Failed:
	case standing.Empty:
		fmt.Fprintln(w, "\nno task changed anything, so there is nothing to land")
	case standing.Delivery.State == delivery.Landed:
		fmt.Fprintln(w, "\nits work has landed")
	case standing.Refusal != nil:
		fmt.Fprintf(w, "\nits landing was refused: %s\n%s\n", standing.Refusal.Message, standing.Refusal.Hint)
	case standing.Delivery.State != delivery.None && standing.Delivery.State != "":
		fmt.Fprintf(w, "\nits work is %s\n", standing.Delivery.Summary())
	default:
		fmt.Fprintf(w, "\nsee the change with: oarlock diff %[1]s, and take it with: oarlock land %[1]s\n", r.Name)
	}
}

// describeUnlaunched tells once of a cause that is not the tasks' own.
func describeUnlaunched(w io.Writer, r *run.Run, step board.Step, next string) {
	byReason := make(map[store.Text][]string)
	for _, t := range r.Tasks {
		if t.FailedAt(step) {
			byReason[t.Reason] = append(byReason[t.Reason], r.Name+"/"+t.ID)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		fmt.Fprintf(w, "\n%s failed: %s\n  %s\n", text.Some(byReason[reason], 5), reason, next)
	}
}

func describeFailure(w io.Writer, s *store.Store, r *run.Run, t board.Task) {
	name := r.Name + "/" + t.ID
	if t.FailedAt(board.StepQuestion) {
		fmt.Fprintf(w, "\n%s changed nothing, and asks a %s\n", name, t.Reason)
		fields(w, "  answer it", "oarlock resume "+name+" --prompt ANSWER", "  leave it out", "oarlock resume "+name+" --skip")
		return
	}
	fmt.Fprintf(w, "\n%s failed: %s\n", name, t.Reason)
	var log, hint, refused string
	if detail, err := run.GetTask(s, r, t.ID); err == nil && detail.Latest() != nil && detail.Latest().Failure != nil {
		failure := detail.Latest().Failure
		if !strings.HasSuffix(failure.Reason, failure.Output) {
			lastLines(w, failure.Output)
		}
		if failure.Job != "" {
			log = "oarlock logs " + string(failure.Job[:8])
		}
	}
	if t.Agent != "" {
		hint = ` [--prompt "a hint"]`
		if j, err := supervisor.New(s).Get(context.Background(), string(t.Job)); err == nil {
			refused = refusalLines(j)
		}
	}
	fields(w, "  refused", refused, "  whole log", log, "  worktree", string(t.Worktree), "  try again", "oarlock resume "+name+hint,
		"  fix by hand", fmt.Sprintf("oarlock open %[1]s, then: oarlock resume %[1]s --recheck", name),
		"  leave it out", "oarlock resume "+name+" --skip")
}

// describeRivals gives the reviewer's reasons, and the choices that wait for the person.
func describeRivals(w io.Writer, r *run.Run) {
	ranked := slices.DeleteFunc(slices.Clone(r.Tasks), func(t board.Task) bool { return rankOf(t.Try) == "" })
	for i, t := range ranked[:min(len(ranked), maxAccounts)] {
		if i == 0 || t.Try.Of != ranked[i-1].Try.Of {
			fmt.Fprintf(w, "\nthe reviewer has ranked the rivals for %s:\n", t.Try.Of)
		}
		fmt.Fprintf(w, "  %s  %s\n", t.ID, rankOf(t.Try))
	}
	picks := r.Picks()
	for _, passed := range picks[:min(len(picks), maxAccounts)] {
		var commands []string
		for _, t := range passed {
			commands = append(commands, "oarlock pick "+r.Name+"/"+t.ID)
		}
		name := r.Name + "/" + passed[0].Try.Of
		fmt.Fprintf(w, "\n%s waits for your pick\n", name)
		fields(w, "  compare", "oarlock review "+name, "  choose", strings.Join(commands, "\n"))
	}
}
