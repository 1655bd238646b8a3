package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"oarlock/internal/land"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

func landCommands(app *App) []*cobra.Command {
	return []*cobra.Command{draftCommand(app), diffCommand(app), landCommand(app)}
}

func landCommand(app *App) *cobra.Command {
	var opts land.Options
	cmd := &cobra.Command{
		Use:   "land NAME",
		Short: "Take the work of a run or a worktree job to its base, or to a pull request",
		Long: `Fast-forward the base to the work of a run or a worktree job. If the base has moved, the work is replayed on it
and verified first. Commits are signed if git is set to sign. No uncommitted, ignored or claimed file is overwritten.

With --pr or --push the local base stays as it is: the work goes on top of the remote's base, to a branch of its own.
A second call updates that branch and its pull request, and never overwrites what someone else pushed.`,
		Example: "  oarlock land rate-limits\n  oarlock land rate-limits --pr --draft\n  oarlock land rate-limits --push --branch feature/limits",
		Args:    arguments(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return landWork(cmd.Context(), app, args[0], opts) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&opts.Partial, "partial", false, "land what there is of a run or a job that did not succeed")
	flags.BoolVar(&opts.AllowProtected, "allow-protected", false, "land it although it changes protected files")
	flags.StringVar(&opts.Onto, "onto", "", "land on `BRANCH` in place of the base")
	flags.BoolVar(&opts.PR, "pr", false, "push, and open or update a pull request with gh")
	flags.BoolVar(&opts.Draft, "draft", false, "open the pull request as a draft")
	flags.BoolVar(&opts.Push, "push", false, "stop after the push, for other forges")
	flags.StringVar(&opts.Branch, "branch", "", "the remote's `BRANCH` to push to (default oarlock/NAME)")
	flags.StringVar(&opts.Remote, "remote", "", "the `REMOTE` to fetch from and push to (default: the base's)")
	return cmd
}

func landWork(ctx context.Context, app *App, name string, opts land.Options) error {
	t, err := app.resolve(name, store.Run, store.Job)
	if err != nil {
		return err
	}
	if t.Task != "" {
		return problem.New(problem.Usage, "a task lands with its run").WithHint("run: oarlock land %s", t.Name)
	}
	s, err := app.store()
	if err != nil {
		return err
	}
	caller, err := app.caller()
	if err != nil {
		return err
	}
	opts.By, opts.Progress = caller.UUID, func(line string) { app.remark("%s", line) }
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	result, err := land.Land(ctx, s, t.Subject, opts)
	if err != nil {
		return err
	}
	for _, warning := range result.Warnings {
		app.warn("%s", warning)
	}
	return app.print(result, func(w io.Writer) { describeLanding(w, result) })
}

func describeLanding(w io.Writer, r *land.Result) {
	facts := []string{text.Count(r.Commits, "commit")}
	for _, fact := range []struct {
		holds bool
		text  string
	}{
		{r.Replayed, "replayed"}, {r.Verified, "verified"}, {r.Replayed && !r.Verified, "with no verify to run"}, {r.Signed, "signed"},
	} {
		if fact.holds {
			facts = append(facts, fact.text)
		}
	}
	switch what := strings.Join(facts, ", "); {
	case r.Empty:
		fmt.Fprintf(w, "%s changed nothing, so there is nothing to land\n", r.Name)
	case r.Already && r.How == work.Merged && r.Remote != "":
		fmt.Fprintf(w, "%s is already merged into the remote's %s\n", r.Name, r.Base)
	case r.Already && r.How == work.Merged:
		fmt.Fprintf(w, "%s has already landed on %s\n", r.Name, r.Base)
	case r.Already:
		fmt.Fprintf(w, "%s/%s is up to date, at %.12s\n", r.Remote, r.Branch, r.Commit)
	case r.How == work.Merged:
		fmt.Fprintf(w, "landed %s on %s, now at %.12s: %s\n", r.Name, r.Base, r.Commit, what)
	default:
		fmt.Fprintf(w, "pushed %s to %s/%s, now at %.12s: %s\n", r.Name, r.Remote, r.Branch, r.Commit, what)
	}
	if r.Opened {
		fmt.Fprintf(w, "opened %s\n", r.URL)
	} else if r.URL != "" {
		fmt.Fprintf(w, "its pull request is %s\n", r.URL)
	}
}
