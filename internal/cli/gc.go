package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"oarlock/internal/config"
	"oarlock/internal/control"
	"oarlock/internal/gc"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

func gcCommand(app *App) *cobra.Command {
	var (
		opts        gc.Options
		olderThan   text.Duration
		discard     []string
		yes, landed bool
	)
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Remove what finished jobs and runs have left behind, and never their unlanded work",
		Long: `Remove the logs, worktrees, containers and records of finished jobs and runs, in every repository: all that is
older than --older-than, and then more, oldest first, until --min-free is free.

A worktree is sealed first. Work that has not landed keeps its refs and its record, and gc says where it is.
What is alive, interrupted or kept stays. It exits 1 if something could not be released.`,
		Example: `  oarlock gc --dry-run
  oarlock gc --older-than 7d --min-free 10GiB
  oarlock gc --landed                    # the worktrees and branches of what has landed, now
  oarlock gc --discard old-experiment    # give up one job or run, with its unlanded work`,
		Args: arguments(0, 0),
	}
	cmd.RunE = app.request(func(ctx context.Context, c *control.Control, _ []string) error {
		if cmd.Flags().Changed("discard") {
			return runDiscard(ctx, app, c, discard, yes)
		}
		if landed {
			report, err := gc.CollectLanded(ctx, c.Store, opts.DryRun)
			if err != nil {
				return err
			}
			return printCollection(app, report)
		}
		settings, err := config.Load()
		if err != nil {
			return err
		}
		if !cmd.Flags().Changed("min-free") {
			opts.MinFree = settings.MinFree
		}
		if !cmd.Flags().Changed("older-than") {
			olderThan = settings.OlderThan
		}
		opts.OlderThan = time.Duration(olderThan)
		report, err := gc.Collect(ctx, c.Store, opts)
		if err != nil {
			return err
		}
		if !app.JSON && text.Size(report.Free) < opts.MinFree {
			defer app.warn("that is less than %s, and gc has nothing more that it may take", opts.MinFree)
		}
		return printCollection(app, report)
	})
	flags := cmd.Flags()
	flags.BoolVar(&opts.DryRun, "dry-run", false, "list what would go, and remove nothing")
	flags.Var(&opts.MinFree, "min-free", "remove until this much space is free (default 2GiB, or minFree in the settings)")
	flags.Var(&olderThan, "older-than", "remove what ended longer ago than this (default 30d, or olderThan in the settings)")
	flags.BoolVar(&opts.Auto, "auto", false, "take only what gc takes when it runs by itself")
	flags.StringArrayVar(&discard, "discard", nil, "remove the job or run `NAME`, even with work that has not landed; may be repeated")
	flags.BoolVar(&landed, "landed", false, "take only the worktrees and branches of landed work, however recent")
	flags.BoolVarP(&yes, "yes", "y", false, "discard without asking")
	for _, other := range []string{"dry-run", "min-free", "older-than", "auto"} {
		cmd.MarkFlagsMutuallyExclusive("discard", other)
	}
	for _, other := range []string{"discard", "min-free", "older-than", "auto"} {
		cmd.MarkFlagsMutuallyExclusive("landed", other)
	}
	return cmd
}

func runDiscard(ctx context.Context, app *App, c *control.Control, names []string, yes bool) error {
	d, err := c.Discarding(ctx, names...)
	if err != nil {
		return err
	}
	if err := confirmDiscard(app, d, yes, "Remove "+strings.Join(names, " and ")+" for good?"); err != nil {
		return err
	}
	report, err := d.Do(ctx)
	if err != nil {
		return err
	}
	return cmp.Or(printCollection(app, report), failedIf(len(report.Kept) > 0))
}

func confirmDiscard(app *App, d *gc.Discard, yes bool, question string) error {
	if len(d.Losses) > 0 {
		app.remark("This would be lost:")
	}
	for _, loss := range d.Losses {
		app.remark("  %s: %s", text.Line(loss.Name, maxCell), text.Line(string(loss.Detail), 1000))
	}
	return app.confirm(yes, question)
}

func printCollection(app *App, report gc.Report) error {
	return cmp.Or(app.print(report, func(w io.Writer) { describeCollection(w, report) }), failedIf(report.Failed()))
}

func describeCollection(w io.Writer, report gc.Report) {
	removed, kept, is := "removed", "kept", "is"
	if report.DryRun {
		removed, kept, is = "would remove", "would keep", "would be"
	}
	var freed int64
	var rows [][]string
	for _, r := range report.Removed {
		why := string(r.Reason)
		if r.RecordKept {
			why += "; its record stays"
		}
		rows, freed = append(rows, []string{removed, string(r.Type), r.Name, units.BytesSize(float64(r.Bytes)), why}), freed+r.Bytes
	}
	table(w, nil, rows)
	if report.DryRun {
		describeNext(w, report.Kept)
	}
	if report.Events+report.Messages > 0 {
		fmt.Fprintf(w, "%s %s and %s\n", removed, text.Count(report.Events, "old event"), text.Count(report.Messages, "old message"))
	}
	plain := map[gc.Reason][]string{}
	for _, k := range report.Kept {
		if k.Reason == gc.EnoughFree && report.DryRun {
			continue
		}
		if k.Detail == "" {
			plain[k.Reason] = append(plain[k.Reason], k.Name)
		} else {
			fmt.Fprintf(w, "%s %s %s (%s): %s\n", kept, k.Type, text.Line(k.Name, 1000), k.Reason, text.Line(string(k.Detail), 1000))
		}
	}
	for _, why := range slices.Sorted(maps.Keys(plain)) {
		fmt.Fprintf(w, "%s (%s): %s\n", kept, why, text.Some(plain[why], 10))
	}
	for _, r := range report.Unreleased {
		fmt.Fprintf(w, "cleanupIncomplete: the %s %s: %s\n", r.Kind, r.Name, strings.TrimSpace(string(r.Failure)))
	}
	total := units.BytesSize(float64(freed)) + " in all"
	if len(report.Removed)+report.Events+report.Messages == 0 {
		total = "nothing"
	}
	fmt.Fprintf(w, "%s %s; %s %s free\n", removed, total, units.BytesSize(float64(report.Free)), is)
}

// describeNext lists the candidates that a collection would stop short of.
func describeNext(w io.Writer, kept []gc.Left) {
	var rows [][]string
	for _, k := range kept {
		if k.Reason == gc.EnoughFree {
			rows = append(rows, []string{"  " + string(k.Type), k.Name})
		}
	}
	if len(rows) > 0 {
		fmt.Fprintln(w, "would stop here, with enough space free; next would come:")
		table(w, nil, rows)
	}
}

func keepCommand(app *App) *cobra.Command {
	var undo, all bool
	cmd := &cobra.Command{
		Use:   "keep [NAME]",
		Short: "Make gc leave a job, a run or an agent alone",
		Example: `  oarlock keep nightly
  oarlock keep nightly --undo
  oarlock keep                  # list what is kept`,
		Args: arguments(0, 1),
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			switch {
			case len(args) == 0 && undo:
				return problem.New(problem.Usage, "--undo needs a name").WithHint("see what is kept with: oarlock keep")
			case len(args) == 0:
				return listKeeps(app, c.Store, all)
			}
			target, err := c.Resolve(ctx, args[0])
			if err != nil {
				return err
			}
			k, err := gc.Keep(c.Store, target.Subject, !undo)
			if err != nil {
				return err
			}
			if undo {
				return app.say(k, "gc may take the %s %s", k.Type, k.Name)
			}
			return app.say(k, "gc will leave the %s %[2]s, until: oarlock keep %[2]s --undo", k.Type, k.Name)
		}),
	}
	cmd.Flags().BoolVar(&undo, "undo", false, "let gc take it again")
	cmd.Flags().BoolVar(&all, "all", false, "list what is kept in every repository")
	return cmd
}

func listKeeps(app *App, s *store.Store, all bool) error {
	keeps, err := gc.Keeps(s, app.scope(all))
	if err != nil {
		return err
	}
	if len(keeps) == 0 {
		return app.say(keeps, "nothing is kept; keep something with: oarlock keep NAME")
	}
	return app.print(keeps, func(w io.Writer) {
		rows := make([][]string, len(keeps))
		for i, k := range keeps {
			rows[i] = []string{k.Name, string(k.Type), k.UUID}
		}
		table(w, []string{"NAME", "TYPE", "UUID"}, rows)
	})
}
