package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"oarlock/internal/problem"
)

// Main runs one command line and returns its exit status.
func Main(args []string, in io.Reader, out, errOut io.Writer) int {
	app := &App{In: in, Out: out, Err: errOut}
	root := newRoot(app)
	root.SetArgs(shieldProse(root, args))
	var started bool
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), checkFlagGroups(cmd))
		if err != nil {
			return err
		}
		started = true
		return app.joinCluster(cmd)
	}
	cmd, err := root.ExecuteContextC(context.Background())
	if err != nil && !started {
		// Parsing stopped at the mistake, perhaps before it came to --json.
		own := args
		if dash := slices.Index(args, "--"); dash >= 0 {
			own = args[:dash]
		}
		app.JSON = app.JSON || slices.Contains(own, "--json")
		if problem.Is(err, problem.Unknown) {
			err = problem.New(problem.Usage, "%w", err).WithHint("see: %s --help", cmd.CommandPath())
		}
	}
	retain(app, cmd)
	return app.report(err)
}

// Root is the command tree, for generating its reference.
func Root() *cobra.Command { return newRoot(&App{}) }

func newRoot(app *App) *cobra.Command {
	root := &cobra.Command{
		Use:   "oarlock",
		Short: "Run many coding agents on one repository, safely and unattended",
		Example: `  oarlock start --agent claude --worktree "Fix the flaky login test"   # one chore, in the evening
  oarlock run chores.yaml --detach   # many, each merged only when proven
  oarlock report                     # in the morning: what was done, and what it cost
  oarlock review                     # land, revise or drop each piece
  oarlock init                       # guard the agents that you start yourself`,
		Args:          unknownCommand,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(app.In)
	root.SetOut(app.Out)
	root.SetErr(app.Err)
	root.PersistentFlags().BoolVar(&app.JSON, "json", false, "print one JSON document")
	root.PersistentFlags().StringVar(&app.As, "as", "", "act as the agent `NAME` (the person only)")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Every day", startCommand(app), runCommand(app), statusCommand(app), reportCommand(app), reviewCommand(app), landCommand(app))
	group("See", showCommand(app), logsCommand(app), diffCommand(app), jobsCommand(app), runsCommand(app), eventsCommand(app), webCommand(app), notifyCommand(app))
	group("Steer", waitCommand(app), stopCommand(app), resumeCommand(app), attachCommand(app), openCommand(app), pickCommand(app), dropCommand(app),
		dismissCommand(app), followerCommand(app), intakeCommand(app))
	group("Plans", validateCommand(app), draftCommand(app), workerCommand(app), controllerCommand(app))
	group("Agents in one checkout", agentsCommand(app), doingCommand(app), claimCommand(app), releaseCommand(app), rescueCommand(app), hookCommand(),
		sendCommand(app), inboxCommand(app), askCommand(app), answerCommand(app), noteCommand(app), notesCommand(app), assumeCommand(app),
		presenceCommand(app), mcpCommand(app))
	group("Set up", initCommand(app), deinitCommand(app), doctorCommand(app), demoCommand(app), versionCommand(app))
	group("Upkeep", gcCommand(app), keepCommand(app), packCommand(app))
	addClusterFlags(app, root)
	root.SetHelpCommandGroupID("Set up")
	addCompletion(app, root)
	completeNames(app, root)
	root.RunE = func(cmd *cobra.Command, _ []string) error { return printStatus(cmd.Context(), app, app.scope(false)) }
	return root
}

// unknownCommand refuses a word where a subcommand belongs.
func unknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	err := problem.New(problem.Usage, "%q is not a command of %s", args[0], cmd.CommandPath())
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return err.WithHint("did you mean %s?", strings.Join(near, " or "))
	}
	return err.WithHint("see: %s --help", cmd.CommandPath())
}

// needsSubcommand is the RunE of a command that only groups others.
func needsSubcommand(app *App) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		if app.JSON {
			return problem.New(problem.Usage, "%s needs a subcommand", cmd.CommandPath()).WithHint("see: %s --help", cmd.CommandPath())
		}
		return cmd.Help()
	}
}

// arguments accepts between least and most arguments; a negative most sets no limit.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return problem.New(problem.Usage, "an argument is missing").WithHint("usage: %s", cmd.UseLine())
		case most >= 0 && len(args) > most:
			return problem.New(problem.Usage, "%q is one argument too many", args[most]).WithHint("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// exitStatus ends a command that has printed its result, when that result is no success.
type exitStatus int

// errWorkFailed is the exit of a command whose printed record says that the work failed.
const errWorkFailed = exitStatus(1)

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// report prints err and chooses the exit status.
func (a *App) report(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	p := problem.Of(err)
	if a.JSON {
		_ = a.printJSON(problem.Reply{Error: p})
	} else {
		a.remark("oarlock: %s", p.Sentence())
	}
	return p.Code.ExitStatus()
}
