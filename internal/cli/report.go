package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rivo/uniseg"
	"github.com/spf13/cobra"

	"oarlock/internal/control"
	"oarlock/internal/delivery"
	"oarlock/internal/git"
	"oarlock/internal/overview"
	"oarlock/internal/plan"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

func reportCommand(app *App) *cobra.Command {
	since := text.Duration(control.ReportSpan)
	var all, markdown bool
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Tell what was done, what it cost and what needs a decision",
		Long: `List each job and each task of the last 24 hours with its size, its cost, the start of its agent's report and its
warnings. What needs a decision comes first, and the totals last. A cost that the coding CLI did not report is "$?".`,
		Example: "  oarlock report\n  oarlock report --since 7d --all --markdown",
		Args:    arguments(0, 0),
		RunE: app.request(func(ctx context.Context, c *control.Control, _ []string) error {
			r, err := c.Report(ctx, time.Duration(since), all)
			switch {
			case err != nil:
				return err
			case len(r.Work) == 0:
				return app.say(r, "Nothing was done in the last %s. Look further back with: oarlock report --since D", since)
			case app.JSON || markdown:
				return app.print(r, func(w io.Writer) { writeMarkdown(w, r) })
			}
			_, err = fmt.Fprintln(app.Out, strings.Join(reportLines(app.screen(), r), "\n"))
			return err
		}),
	}
	cmd.Flags().Var(&since, "since", "how far back to look")
	cmd.Flags().BoolVar(&all, "all", false, "cover every repository")
	cmd.Flags().BoolVar(&markdown, "markdown", false, "write Markdown, to paste into a message")
	return cmd
}

// group is the pieces under one heading of a report.
type group struct {
	title, counted string
	tone           tone
	pieces         []overview.Piece
}

func groupsOf(r *overview.Report) []group {
	groups := []group{
		{title: "Needs a decision", counted: "to decide", tone: bad}, {title: "Ready to land", counted: "ready to land", tone: good},
		{title: "Under way", counted: "under way", tone: active}, {title: "Nothing to decide", tone: faint},
	}
	for _, p := range r.Work {
		i := 3
		switch {
		case overview.Kind(p.Need) == overview.ReadyToLand:
			i = 1
		case p.Need != "":
			i = 0
		case p.UnderWay():
			i = 2
		}
		groups[i].pieces = append(groups[i].pieces, p)
	}
	return slices.DeleteFunc(groups, func(s group) bool { return len(s.pieces) == 0 })
}

// reportLines gives each agent's words a line of their own if the screen has room for that, and else a column.
func reportLines(sc screen, r *overview.Report) []string {
	const wide = 140
	if sc.width > 0 && sc.width < wide {
		if lines := layOutReport(sc, r, true); sc.height == 0 || len(lines) < sc.height {
			return lines
		}
	}
	return layOutReport(sc, r, false)
}

func layOutReport(sc screen, r *overview.Report, roomy bool) (lines []string) {
	inner, repos := sc.indented(), coversSeveralRepos(r)
	for _, s := range groupsOf(r) {
		lines = append(lines, sc.line(fmt.Sprintf("%s (%d)", s.title, len(s.pieces)), strong))
		pieces := mergeAlike(s.pieces)
		rows := make([][]cell, len(pieces))
		for i, p := range pieces {
			rows[i] = []cell{{nameOf(p, repos), plain}, {stateOf(p), s.tone}, {pieceSize(p), plain}, {pieceCost(p), plain}}
			if s.tone == good {
				rows[i][1].text = "" // the heading says it
			}
		}
		table, bare, column := inner.table(rows), screen{width: inner.width}.table(rows), 0
		for _, row := range bare {
			column = max(column, uniseg.StringWidth(row)+len(indent))
		}
		for i, p := range pieces {
			row, below := table[i], inner.indented()
			var more []string
			// The agent's words take the room that the columns leave, and never narrow them.
			switch gist, room := gistOf(p), (screen{width: inner.width - column, color: sc.color}); {
			case gist == "":
			case roomy || p.Need != "" && p.Reason != "" || sc.width > 0 && room.width < leastGist:
				more = append(more, below.line(gist, plain))
			default:
				row += strings.Repeat(" ", column-uniseg.StringWidth(bare[i])) + room.line(gist, plain)
			}
			for _, w := range remarksOn(p) {
				more = append(more, below.line(w, warning))
			}
			if p.Next != nil && s.tone == bad {
				more = append(more, below.wrapped(p.Next.String(), active)...)
			}
			lines = append(lines, indent+row)
			for _, line := range more {
				lines = append(lines, indent+indent+line)
			}
		}
	}
	lines = append(lines, sc.wrapped(totalsOf(r), strong)...)
	if len(picksAmong(r.Work)) > 0 {
		lines = append(lines, sc.wrapped("See rivals side by side with: oarlock review", active)...)
	}
	if slices.ContainsFunc(r.Work, overview.Piece.WaitsToLand) {
		lines = append(lines, sc.wrapped("Land, revise or drop each with: oarlock review", active)...)
	}
	return lines
}

const (
	longestGist = 160
	leastGist   = 20
	mostRemarks = 3
)

// mergeAlike makes one line of the tasks of a run that have done nothing, and all for the same reason.
func mergeAlike(pieces []overview.Piece) (merged []overview.Piece) {
	type likeness struct{ run, status, reason, next string }
	first, others := map[likeness]int{}, map[int]int{}
	for _, p := range pieces {
		key := likeness{p.Owner.UUID, p.Status, string(p.Reason), p.Next.String()}
		if p.Task != "" && p.Agent == "" && len(p.Files) == 0 && len(p.Warnings) == 0 && p.Status != string(plan.Done) && !plan.Status(p.Status).Active() {
			if i, seen := first[key]; seen {
				others[i]++
				continue
			}
			first[key] = len(merged)
		}
		merged = append(merged, p)
	}
	for i, n := range others {
		merged[i].Name += fmt.Sprintf(" and %d more", n)
	}
	return merged
}

func coversSeveralRepos(r *overview.Report) bool {
	return slices.ContainsFunc(r.Work, func(p overview.Piece) bool { return p.Repo != r.Work[0].Repo })
}

func nameOf(p overview.Piece, withRepo bool) string {
	if withRepo && p.Repo != "" {
		return filepath.Base(git.Folder(string(p.Repo))) + ": " + p.Name
	}
	return p.Name
}

// stateOf is the one word that says most of a piece.
func stateOf(p overview.Piece) string {
	switch kind := overview.Kind(p.Need); {
	case kind == overview.Question:
		return "asks"
	case kind == overview.LandRefused:
		return "not landed"
	case kind == overview.ReadyToMerge:
		return "ready to merge"
	case kind == overview.PullRequestStuck:
		return "stuck"
	case p.Followed && p.Delivery != nil && p.Delivery.State == delivery.Open:
		return "followed"
	case kind == overview.Unsealed:
		return string(kind)
	case kind == "" && !p.UnderWay() && p.Delivery != nil && p.Delivery.State != delivery.None:
		return string(p.Delivery.State)
	}
	return p.Status
}

func pieceSize(p overview.Piece) string {
	switch {
	case p.Files == nil:
		return ""
	case len(p.Files) == 0:
		return "no change"
	}
	return sizeOf(p.Files)
}

func pieceCost(p overview.Piece) string {
	if p.CostPartial {
		return text.Dollars(p.CostUSD) + "+?"
	}
	if p.CostUnknown() {
		return "$?"
	}
	return text.KnownDollars(p.CostUSD)
}

// gistOf is why a piece is stuck, or else the start of what its agent said.
func gistOf(p overview.Piece) string {
	if p.Reason != "" && (p.Need != "" || p.UnderWay() || p.Report == "" || p.Try != nil) {
		return text.Line(string(p.Reason), 2*longestGist)
	}
	return text.Gist(string(p.Report), longestGist)
}

// remarksOn has a piece's warnings, and a question at the end of its report, which the start would not show.
func remarksOn(p overview.Piece) (remarks []string) {
	if p.Delivery != nil && p.Delivery.State == delivery.Open && p.Delivery.URL != "" {
		remarks = append(remarks, p.Delivery.Summary())
	}
	if rank := rankOf(p.Try); rank != "" {
		remarks = append(remarks, "ranked "+rank)
	}
	if question := text.QuestionIn(string(p.Report)); question != "" && p.WaitsToLand() && question != string(p.Report) {
		remarks = append(remarks, "it asks: "+question)
	}
	for _, w := range p.Warnings[:min(len(p.Warnings), mostRemarks)] {
		remarks = append(remarks, "warning: "+w)
	}
	if more := len(p.Warnings) - mostRemarks; more > 0 {
		remarks = append(remarks, fmt.Sprintf("and %s: oarlock show %s", text.Count(more, "more warning"), p.Handle))
	}
	return remarks
}

// totalsOf writes "Since Mon 18:00: 15 pieces, 2 to decide, 12 ready to land, 1 landed; +310 -42; $4.20".
func totalsOf(r *overview.Report) string {
	counts := []string{text.Count(len(r.Work), "piece")}
	var added, deleted int
	for _, s := range groupsOf(r) {
		if s.counted != "" {
			counts = append(counts, fmt.Sprintf("%d %s", len(s.pieces), s.counted))
		}
	}
	var landed, dropped int
	for _, p := range r.Work {
		if p.Delivery != nil && p.Delivery.State == delivery.Dropped {
			dropped++
			continue
		}
		a, d := work.Lines(p.Files)
		added, deleted = added+a, deleted+d
		if p.Delivery != nil && p.Delivery.State.Arrived() {
			landed++
		}
	}
	if landed > 0 {
		counts = append(counts, fmt.Sprintf("%d landed", landed))
	}
	if dropped > 0 {
		counts = append(counts, fmt.Sprintf("%d dropped", dropped))
	}
	totals := []string{strings.Join(counts, ", ")}
	if added+deleted > 0 {
		totals = append(totals, fmt.Sprintf("+%d -%d", added, deleted))
	}
	switch {
	case r.CostUSD != nil && r.UnknownCosts > 0:
		totals = append(totals, fmt.Sprintf("%s, and %d of unknown cost", text.Dollars(r.CostUSD), r.UnknownCosts))
	case r.CostUSD != nil:
		totals = append(totals, text.Dollars(r.CostUSD))
	case r.UnknownCosts > 0:
		totals = append(totals, "cost unknown")
	}
	return "Since " + r.Since.Local().Format("Jan 2 15:04") + ": " + strings.Join(totals, "; ")
}

func writeMarkdown(w io.Writer, r *overview.Report) {
	// In a code span, what an agent wrote is no link, image, HTML or mention.
	quote := func(words string) string { return "`" + strings.ReplaceAll(text.Line(words, 500), "`", "'") + "`" }
	repos := coversSeveralRepos(r)
	for _, s := range groupsOf(r) {
		fmt.Fprintf(w, "## %s\n\n", s.title)
		for _, p := range mergeAlike(s.pieces) {
			facts := slices.DeleteFunc([]string{stateOf(p), pieceSize(p), pieceCost(p)}, func(fact string) bool { return fact == "" })
			fmt.Fprintf(w, "- %s: %s\n", quote(nameOf(p, repos)), strings.Join(facts, ", "))
			for _, line := range append([]string{gistOf(p)}, remarksOn(p)...) {
				if line != "" {
					fmt.Fprintf(w, "  - %s\n", quote(line))
				}
			}
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w, totalsOf(r))
}
