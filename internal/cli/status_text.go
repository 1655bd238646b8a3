package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oarlock/internal/agent"
	"oarlock/internal/delivery"
	"oarlock/internal/fleet"
	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/limit"
	"oarlock/internal/overview"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// section is one list of the status, its most important row first.
type section struct {
	title, tally string
	more         string // the command that lists the rest
	rows         [][]cell
	below        map[int][]string // the lines under a row
}

// heading says as much as fits, and always how many rows are left out.
func (part section) heading(s screen, shown int) string {
	heading := part.title + part.tally
	if hidden := len(part.rows) - shown; hidden > 0 {
		more := fmt.Sprintf("; %d more", hidden)
		for _, heading = range []string{heading + more + " with: " + part.more, heading + more, part.title + more} {
			if len(heading) <= s.width {
				break
			}
		}
	}
	return s.line(heading, strong)
}

// statusLines draws the overview. withRepos adds the repository to each row.
func statusLines(s screen, o *overview.Overview, withRepos bool) []string {
	v := statusView{screen: s.indented(), withRepos: withRepos}
	agents := slices.DeleteFunc(slices.Clone(o.Agents), func(a agent.Record) bool { return o.Queued(string(a.Job)) })
	jobs := slices.DeleteFunc(slices.Clone(o.Jobs), func(j *job.Job) bool { return o.Queued(j.UUID) || o.Follows(j.UUID) })
	sections := slices.DeleteFunc([]section{v.needs(o.NeedsYou), v.agents(agents), v.jobs(jobs), v.runs(o.Runs), v.pullRequests(o.PullRequests), v.queue(o.Fleet), v.limits(o.Limits)},
		func(part section) bool { return len(part.rows) == 0 })
	if len(sections) == 0 {
		return []string{
			s.line("Nothing is at work here.", strong),
			indent + v.line("oarlock init: guard the agents that you start in this repository", plain),
			indent + v.line(`oarlock start --agent claude "PROMPT": run one in the background`, plain),
			indent + v.line("oarlock demo: see what oarlock does; oarlock --help: every command", plain),
		}
	}
	var lines []string
	if len(o.NeedsYou) == 0 {
		lines = []string{s.line("Nothing needs you.", good)}
	}
	// Each section has a heading and a gap. The first gap, where there is none, makes room for the shell's prompt.
	shown := shareRows(sections, s.height, 2*len(sections)+2*len(lines))
	for i, part := range sections {
		if len(lines) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, part.heading(s, shown[i]))
		for row, line := range v.table(part.rows[:shown[i]]) {
			lines = append(append(lines, indent+line), part.below[row]...)
		}
	}
	return lines
}

const (
	indent = "  "
	narrow = 60 // columns, below which an agent's kind and files give way to its task
)

// shareRows says how many rows of each section fit a screen. What needs the person comes first, and the others take turns.
func shareRows(sections []section, height, used int) []int {
	shown := make([]int, len(sections))
	grow := func(i int) bool {
		lines := 1 + len(sections[i].below[shown[i]])
		if shown[i] == len(sections[i].rows) || height > 0 && used+lines > height {
			return false
		}
		shown[i], used = shown[i]+1, used+lines
		return true
	}
	for grown := sections[0].below != nil; grown; {
		grown = grow(0)
	}
	for grown := true; grown; {
		grown = false
		for i := range sections {
			grown = grow(i) || grown
		}
	}
	return shown
}

type statusView struct {
	screen
	withRepos bool
}

func (v statusView) repo(repo string) cell {
	if !v.withRepos || repo == "" {
		return cell{}
	}
	return cell{filepath.Base(git.Folder(repo)), faint}
}

// needs gives each action the lines that it takes, since a command that is cut short is of no use.
func (v statusView) needs(needs []overview.Need) section {
	var rows [][]cell
	for _, n := range needs {
		t := warning
		switch n.Kind {
		case overview.Failed, overview.Lost, overview.Interrupted, overview.Unsealed, overview.LandRefused, overview.PullRequestStuck:
			t = bad
		case overview.ReadyToLand, overview.ReadyToMerge:
			t = good
		default:
		}
		name := n.Name
		if v.width > 0 {
			name = cut(name, max(v.width/4, 12)) // one long name must not crowd out what the others need
		}
		rows = append(rows, []cell{{name, strong}, v.repo(string(n.Repo)), {string(n.Kind), t}, {elapsed(n.Since, store.Time{}), faint}, {n.Text, plain}})
	}
	part := section{title: fmt.Sprintf("Needs you (%d)", len(needs)), more: "oarlock status | less", rows: rows, below: map[int][]string{}}
	for i, n := range needs {
		for _, line := range v.indented().wrapped("→ "+n.Action, active) {
			part.below[i] = append(part.below[i], indent+indent+line)
		}
	}
	return part
}

func (v statusView) agents(agents []agent.Record) section {
	order := []agent.Activity{agent.NeedsInput, agent.Working, agent.Idle}
	agents = slices.SortedStableFunc(slices.Values(agents), func(a, b agent.Record) int {
		return slices.Index(order, a.Activity) - slices.Index(order, b.Activity)
	})
	var rows [][]cell
	for _, a := range agents {
		kind, claims := cell{string(a.Kind), faint}, cell{text.Some(a.Claims, 2), faint}
		if v.width > 0 && v.width < narrow {
			kind, claims = cell{}, cell{}
		}
		rows = append(rows, []cell{{a.Name, strong}, v.repo(string(a.Repo)), kind, {agentState(a), toneOf(a.Activity)}, {string(a.Task), plain}, claims})
	}
	return section{title: "Agents", tally: tally(agents, func(a agent.Record) agent.Activity { return a.Activity }), more: "oarlock agents", rows: rows}
}

func (v statusView) jobs(jobs []*job.Job) section {
	jobs = liveFirst(jobs, func(j *job.Job) store.Time { return j.EndTime })
	var rows [][]cell
	for _, j := range jobs {
		status := j.Summary()
		if j.CleanupIncomplete {
			status += ", clean-up incomplete"
		}
		rows = append(rows, []cell{
			{j.Name, strong}, v.repo(j.Repo), {status, toneOf(j.Status)}, {elapsed(j.StartTime, j.EndTime), faint},
			{text.KnownDollars(j.Usage().CostUSD), plain}, {j.What(), plain},
		})
	}
	return section{title: "Jobs", tally: tally(jobs, func(j *job.Job) job.Status { return j.Status }), more: "oarlock jobs", rows: rows}
}

func (v statusView) runs(runs []run.Run) section {
	runs = liveFirst(runs, func(r run.Run) store.Time { return r.EndTime })
	var rows [][]cell
	for i := range runs {
		r := &runs[i]
		rows = append(rows, []cell{
			{r.Name, strong}, v.repo(r.Site.Checkout.Repo), {runStatus(r), toneOf(r.Status)}, {runTime(r), faint},
			{text.KnownDollars(r.CostUSD), plain}, {taskCounts(r), plain},
		})
	}
	return section{title: "Runs", tally: tally(runs, func(r run.Run) board.Status { return r.Status }), more: "oarlock runs", rows: rows}
}

func (v statusView) pullRequests(all []overview.PullRequest) section {
	part := section{title: "Pull requests", more: "oarlock status | less"}
	for _, p := range all {
		checks := map[delivery.Checks]tone{delivery.Passing: good, delivery.Failing: bad, delivery.Pending: active}
		part.rows = append(part.rows, []cell{{p.Name, strong}, v.repo(string(p.Repo)), {string(p.URL), plain}, {p.Progress(), checks[p.Checks]}, {p.Doing, faint}})
	}
	return part
}

func (v statusView) queue(f fleet.Record) section {
	part := section{title: "Queue", more: "oarlock status | less"}
	if summary := f.Summary(); summary != "" {
		part.tally = " (" + summary + ")"
	}
	for _, w := range f.Queue {
		waits := "waits for " + w.WaitsFor.Phrase()
		if w.WaitsFor == fleet.Budget && !f.BudgetReturns.IsZero() {
			waits += " until " + clock(f.BudgetReturns)
		}
		part.rows = append(part.rows, []cell{{w.Ordinal(), faint}, {w.Name, strong}, v.repo(string(w.Repo)), {waits, warning}, {elapsed(w.Since, store.Time{}), faint}})
	}
	return part
}

func (v statusView) limits(limits []limit.Limit) section {
	var rows [][]cell
	for _, h := range limits {
		rows = append(rows, []cell{
			{string(h.Kind) + " " + string(h.Model), strong},
			{fmt.Sprintf("until %s (in %s)", clock(h.Until), text.Span(time.Until(h.Until.Time))), warning}, {h.Account, faint},
		})
	}
	return section{title: "Usage limits", more: "oarlock status | less", rows: rows}
}

// liveFirst orders what has not ended before what has, and that by the latest end.
func liveFirst[T any](items []T, end func(T) store.Time) []T {
	future := time.Now().Add(time.Hour)
	return slices.SortedStableFunc(slices.Values(items), func(a, b T) int {
		return cmp.Or(end(b).Time, future).Compare(cmp.Or(end(a).Time, future))
	})
}

// tally writes " (3 working, 1 idle)".
func tally[T any, S ~string](items []T, status func(T) S) string {
	counts := map[S]int{}
	var order []S
	for _, item := range items {
		if counts[status(item)] == 0 {
			order = append(order, status(item))
		}
		counts[status(item)]++
	}
	parts := make([]string, len(order))
	for i, s := range order {
		parts[i] = fmt.Sprintf("%d %s", counts[s], s)
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
