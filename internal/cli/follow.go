package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"oarlock/internal/control"
	"oarlock/internal/follow"
	"oarlock/internal/intake"
	"oarlock/internal/text"
)

func followerCommand(app *App) *cobra.Command {
	return ownJobCommand(app, follow.Command, "Follow a pull request", (*control.Control).RunFollower)
}

func intakeCommand(app *App) *cobra.Command {
	return ownJobCommand(app, intake.Command, "Take labelled issues", (*control.Control).RunIntake)
}

// ownJobCommand is the hidden command of a job that runs oarlock itself. What it prints is the job's log.
func ownJobCommand(app *App, name, does string, run func(c *control.Control, ctx context.Context, job string, log func(string)) error) *cobra.Command {
	return &cobra.Command{
		Use:     name + " JOB",
		Short:   does + "; only oarlock itself starts this",
		Example: "  oarlock resume NAME",
		Hidden:  true,
		Args:    arguments(1, 1),
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			ctx, stop := untilSignal(ctx)
			defer stop()
			return run(c, ctx, args[0], func(line string) { fmt.Fprintln(app.Out, time.Now().Format(time.DateTime), text.Clean(line)) })
		}),
	}
}

// addFollowFlags adds --rounds and --merge, which need the flag with.
func addFollowFlags(flags *pflag.FlagSet, req *control.FollowRequest, with string) {
	optionalInt(flags, &req.Rounds, "rounds", fmt.Sprintf("with %s: answer checks and comments at most `N` times (default %d)", with, follow.DefaultRounds))
	flags.BoolVar(&req.Merge, "merge", false, "with "+with+": merge once all checks have passed, and no thread or request for changes is open")
}

// optionalInt leaves *target nil unless the flag is given.
func optionalInt(flags *pflag.FlagSet, target **int, name, usage string) {
	flags.Func(name, usage, func(value string) error {
		n, err := strconv.Atoi(value)
		if err != nil {
			return fmt.Errorf("%q is not a number", value)
		}
		*target = &n
		return nil
	})
}
