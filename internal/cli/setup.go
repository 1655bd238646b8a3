package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"oarlock/internal/adapter/kinds"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/setup"
)

func initCommand(app *App) *cobra.Command {
	var opts setup.Options
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Add oarlock's hooks to the coding CLIs that you start yourself",
		Long: `Add oarlock's hooks to the coding CLIs that you start yourself. Jobs need no init.

Your other settings stay as they are, and new files are kept out of git. deinit undoes it.`,
		Example: `  oarlock init                     # the CLIs on PATH, in this repository
  oarlock init --user --for codex  # Codex, in every repository`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := runSetup(cmd, opts, setup.Init)
			if err != nil {
				return err
			}
			return app.print(report, func(w io.Writer) {
				printSetup(w, report)
				if slices.ContainsFunc(report.Changes, func(c setup.Change) bool { return c.Action != setup.Unchanged }) {
					fmt.Fprintln(w, "Restart any agent that is already running. `oarlock doctor` checks the hooks.")
				} else {
					fmt.Fprintln(w, "Already set up; nothing was changed.")
				}
			})
		},
	}
	setupFlags(cmd, &opts, "those on PATH")
	return cmd
}

func deinitCommand(app *App) *cobra.Command {
	var opts setup.Options
	var purging, yes bool
	cmd := &cobra.Command{
		Use:   "deinit",
		Short: "Take oarlock's hooks out of the coding CLIs' settings",
		Example: `  oarlock deinit
  oarlock deinit --user
  oarlock deinit --purge    # also remove all that oarlock has made for this repository`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if purging {
				return purge(cmd, app, yes, func() (setup.Report, error) { return runSetup(cmd, opts, setup.Deinit) })
			}
			report, err := runSetup(cmd, opts, setup.Deinit)
			if err != nil {
				return err
			}
			return app.print(report, func(w io.Writer) {
				printSetup(w, report)
				if len(report.Changes) == 0 {
					fmt.Fprintf(w, "The %s's settings have no hooks of oarlock's; nothing was changed.\n", report.Scope)
				}
			})
		},
	}
	setupFlags(cmd, &opts, "all")
	cmd.Flags().BoolVar(&purging, "purge", false, "list unlanded work, ask, and then remove the repository's records, logs, worktrees and refs")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "purge without asking")
	cmd.MarkFlagsMutuallyExclusive("purge", "user")
	cmd.MarkFlagsMutuallyExclusive("purge", "for")
	return cmd
}

func setupFlags(cmd *cobra.Command, opts *setup.Options, defaultKinds string) {
	cmd.Flags().BoolVar(&opts.User, "user", false, "change your own settings, which cover every repository")
	cmd.Flags().StringSliceVar(&opts.Kinds, "for", nil,
		fmt.Sprintf("only these `KINDS`, of %s (default: %s)", strings.Join(kinds.Names(), ","), defaultKinds))
	_ = cmd.RegisterFlagCompletionFunc("for", cobra.FixedCompletions(kinds.Names(), cobra.ShellCompDirectiveNoFileComp))
}

func runSetup(cmd *cobra.Command, opts setup.Options, do func(context.Context, setup.Options) (setup.Report, error)) (setup.Report, error) {
	if cmd.Flags().Changed("for") && len(opts.Kinds) == 0 {
		return setup.Report{}, problem.New(problem.Usage, "--for names no CLI").WithHint("use any of %s", strings.Join(kinds.Names(), ", "))
	}
	program, err := proc.Program()
	if err != nil {
		return setup.Report{}, err
	}
	opts.Dir, opts.Program = ".", program
	return do(cmd.Context(), opts)
}

func printSetup(w io.Writer, report setup.Report) {
	for _, change := range report.Changes {
		path := change.Path
		if report.Root != nil {
			path = strings.TrimPrefix(path, *report.Root+"/")
		}
		fmt.Fprintf(w, "%-9s  %s: %s\n", change.Action, path, change.What)
	}
	for _, note := range report.Notes {
		fmt.Fprintln(w, note)
	}
}
