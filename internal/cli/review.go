package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"
	"github.com/spf13/cobra"

	"oarlock/internal/control"
	"oarlock/internal/git"
	"oarlock/internal/land"
	"oarlock/internal/overview"
	"oarlock/internal/problem"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

func reviewCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use:   "review [NAME...]",
		Short: "Go through the work that waits to land, and land, revise or drop each piece",
		Long: `Show each job and task that waits to land: its agent's report, its warnings, and its diff through git's pager.
Then one key decides: l lands it, p opens a pull request, r sends it back with a remark, d drops it, o opens a shell
in its worktree, v shows it again, n goes to the next and q leaves. Whatever you have not decided comes up next time.

Only what you were shown lands. The name of a run means its tasks. Rivals that wait for your pick come first, side by
side, and a rival's number picks it.`,
		Example: "  oarlock review\n  oarlock review rate-limits fix-login",
		RunE: app.request(func(ctx context.Context, c *control.Control, names []string) error {
			if !app.canAsk() {
				return problem.New(problem.Usage, "review needs a terminal, and no --json").WithHint("see the same work with: oarlock report")
			}
			if err := c.CheckPerson("review work"); err != nil {
				return err
			}
			return (&review{App: app, control: c, tally: map[string]int{}}).run(ctx, names)
		}),
	}
}

// review is one sitting. It keeps no record of its own: each decision changes the work at once.
type review struct {
	*App
	control *control.Control
	tally   map[string]int // by what became of the pieces
}

func (r *review) run(ctx context.Context, names []string) error {
	all, err := r.control.Pieces(ctx, names...)
	if err != nil {
		return err
	}
	waiting := slices.DeleteFunc(slices.Clone(all), func(p overview.Piece) bool { return !p.WaitsToLand() })
	stuck := len(slices.DeleteFunc(slices.Clone(all), func(p overview.Piece) bool { return p.Need == "" || overview.Kind(p.Need) == overview.Pick })) - len(waiting)
	picks := picksAmong(all)
	total := len(picks) + len(waiting)
	if total == 0 {
		fmt.Fprintln(r.Out, "Nothing waits to land.")
	}
	for i, quit := 0, false; i < total && !quit; i++ {
		if position := fmt.Sprintf("%d of %d", i+1, total); i < len(picks) {
			quit = r.choose(ctx, picks[i], position)
		} else {
			quit = r.decide(ctx, waiting[i-len(picks)].Handle, position)
		}
	}
	// A task that was passed over may have landed with one that needs it.
	if now, err := r.control.Pieces(ctx, names...); err == nil {
		left := len(picksAmong(now))
		left += len(slices.DeleteFunc(now, func(p overview.Piece) bool { return !p.WaitsToLand() }))
		r.tally["settled meanwhile"] += max(0, total-r.decided()-left)
	}
	r.sumUp(total)
	if stuck > 0 {
		fmt.Fprintf(r.Out, "Failed or stuck: %d. See why with: oarlock report\n", stuck)
	}
	return nil
}

func (r *review) decided() (n int) {
	for _, count := range r.tally {
		n += count
	}
	return n
}

func (r *review) sumUp(all int) {
	var parts []string
	for _, outcome := range []string{"picked", "landed", "pushed", "sent back", "being checked", "dropped", "settled meanwhile"} {
		if n := r.tally[outcome]; n > 0 {
			parts, all = append(parts, fmt.Sprintf("%d %s", n, outcome)), all-n
		}
	}
	if all > 0 {
		parts = append(parts, fmt.Sprintf("%d left", all))
	}
	if len(parts) > 0 {
		fmt.Fprintf(r.Out, "\n%s.\n", strings.Join(parts, ", "))
	}
	if all+r.tally["picked"]+r.tally["sent back"]+r.tally["being checked"] > 0 {
		fmt.Fprintln(r.Out, "Continue later with: oarlock review")
	}
}

// decide stays with one piece until the person has dealt with it. A refusal is told, and the question asked again.
func (r *review) decide(ctx context.Context, name, position string) (quit bool) {
	var p overview.Piece
	var shown *work.Diff
	for {
		if shown == nil {
			// An earlier decision may have landed or changed it.
			found, err := r.control.Pieces(ctx, name)
			if err == nil && !found[0].WaitsToLand() {
				r.remark("\n%s no longer waits: %s", name, stateOf(found[0]))
				r.tally["settled meanwhile"]++
				return false
			}
			if err == nil {
				p = found[0]
				shown, err = r.show(ctx, p, position)
			}
			if err != nil {
				r.refused(err)
				return false
			}
		}
		fmt.Fprintln(r.Out, r.screen().line(headline(p, shown, position), strong))
		var outcome string
		var err error
		switch key := r.askKey("land", "pull request", "revise", "drop", "open", "view", "next", "quit"); key {
		case 'l', 'p':
			outcome, err = r.land(ctx, p, land.Options{Shown: shown.To, PR: key == 'p'})
			if problem.Is(err, land.Changed) {
				shown = nil
			}
		case 'r':
			outcome, err = r.revise(ctx, p)
		case 'd':
			outcome, err = r.drop(ctx, p)
		case 'o':
			outcome, err = r.open(ctx, p)
			shown = nil
		case 'v':
			shown = nil
		default:
			return key == 'q'
		}
		if err != nil {
			r.refused(err)
		} else if outcome != "" {
			r.tally[outcome]++
			return false
		}
	}
}

func (r *review) refused(err error) { r.remark("oarlock: %s", problem.Of(err).Sentence()) }

func headline(p overview.Piece, d *work.Diff, position string) string {
	facts := []string{p.Name + " (" + position + ")", sizeOf(d.Files)}
	if cost := pieceCost(p); cost != "" {
		facts = append(facts, cost)
	}
	if n := len(p.Warnings) + len(d.Warnings); n > 0 {
		facts = append(facts, text.Count(n, "warning"))
	}
	return strings.Join(facts, "  ")
}

func (r *review) show(ctx context.Context, p overview.Piece, position string) (*work.Diff, error) {
	d, err := r.control.Diff(ctx, p.Handle)
	if err != nil {
		return nil, err
	}
	var head, patch, painted strings.Builder
	if err := d.Patch(ctx, &patch, false); err != nil {
		return nil, err
	}
	if err := showPatch(&painted, patch.String()); err != nil {
		return nil, err
	}
	sc := r.screen()
	fmt.Fprintf(&head, "\n%s\n", sc.line("── "+headline(p, d, position), strong))
	const narrowest, margin = 20, len("  | ")
	report := wordwrap.WrapString(strings.TrimSpace(string(p.Report)), uint(max(cmp.Or(sc.width, 80)-margin, narrowest)))
	for line := range strings.Lines(report) {
		fmt.Fprintf(&head, "  | %s\n", text.Clean(strings.TrimRight(line, "\r\n")))
	}
	if rank := rankOf(p.Try); rank != "" {
		fmt.Fprintln(&head, strings.Join(sc.wrapped("ranked "+rank, plain), "\n"))
	}
	for _, w := range slices.Concat(p.Warnings, d.Warnings) {
		fmt.Fprintln(&head, sc.paint("warning: "+text.Clean(w), warning))
	}
	if p.Reason != "" {
		fmt.Fprintln(&head, sc.paint("not landed: "+text.Clean(string(p.Reason)), bad))
	}
	if len(d.Files) > 1 {
		var files strings.Builder
		describeFiles(&files, d.Files)
		head.WriteString(files.String())
	}
	fmt.Fprintln(r.Out, head.String())
	// A diff that fills the screen would push the report off it, so the pager then has the report too.
	content, pager := painted.String(), pagerOf(ctx, git.Bare(p.Owner.Repo))
	if sc.height > 0 && strings.Count(head.String()+content, "\n")+3 > sc.height && pager != "" {
		content = head.String() + "\n" + content
	}
	r.page(ctx, pager, content)
	return d, nil
}

func (r *review) land(ctx context.Context, p overview.Piece, opts land.Options) (outcome string, err error) {
	opts.Progress = func(line string) { r.remark("%s", line) }
	landing, stop := untilSignal(ctx)
	err = r.printResult(r.control.Land(landing, p.Handle, opts))
	stop()
	switch {
	case problem.Is(err, land.Protected) && !opts.AllowProtected:
		r.remark("%s\nLand it all the same?", problem.Of(err).Message)
		if opts.AllowProtected = r.askKey("yes", "no") == 'y'; !opts.AllowProtected {
			return "", nil
		}
		return r.land(ctx, p, opts)
	case !opts.PR && p.Agent != "" && (problem.Is(err, land.Conflict) || problem.Is(err, land.VerifyFailed)):
		r.refused(err)
		r.remark("Send it back to its agent, on the base as it is now?")
		if r.askKey("yes", "no") != 'y' {
			return "", nil
		}
		return r.sendBack(ctx, p, control.ResumeRequest{Rebase: true})
	case opts.PR:
		return "pushed", err
	}
	return "landed", err
}

func (r *review) revise(ctx context.Context, p overview.Piece) (outcome string, err error) {
	if p.Agent == "" {
		return "", problem.New(problem.Usage, "%s runs a command, which takes no remark", p.Name).WithHint("open it and change it yourself, or drop it")
	}
	remark, ok := r.askLine("What should change? ")
	if !ok || remark == "" {
		return "", nil
	}
	return r.sendBack(ctx, p, control.ResumeRequest{Prompt: remark})
}

func (r *review) sendBack(ctx context.Context, p overview.Piece, req control.ResumeRequest) (outcome string, err error) {
	if _, err := r.control.Resume(ctx, p.Handle, req); err != nil {
		return "", err
	}
	r.remark("%s is back with its agent", p.Name)
	return "sent back", nil
}

func (r *review) drop(ctx context.Context, p overview.Piece) (outcome string, err error) {
	results, err := r.control.Drop(ctx, []string{p.Handle}, false)
	if err != nil {
		return "", err
	}
	r.remark("%s", results[0].Message)
	return "dropped", nil
}

func (r *review) open(ctx context.Context, p overview.Piece) (outcome string, err error) {
	opened, err := r.control.Open(ctx, p.Handle)
	if err != nil {
		return "", err
	}
	r.remark("a shell in %s; exit it to return here", opened.Path)
	shell := exec.CommandContext(ctx, cmp.Or(os.Getenv("SHELL"), "sh"))
	shell.Dir = opened.Path
	shell.Env = git.WithoutLocation(shell.Environ())
	if err := r.lendTerminal(shell); shell.ProcessState == nil { // its status is only that of the last command
		return "", err
	}
	if p.Task == "" {
		return "", nil // a job's edits are in its diff
	}
	if !work.HasEdits(ctx, r.control.Store, opened.Path) {
		_, err := r.control.Close(ctx, p.Handle)
		return "", err
	}
	if _, err := r.control.Resume(ctx, p.Handle, control.ResumeRequest{Recheck: true}); err != nil {
		return "", err
	}
	r.remark("your edits to %s are being checked", p.Name)
	return "being checked", nil
}
