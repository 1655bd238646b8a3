package cli

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

func waitCommand(app *App) *cobra.Command {
	var timeout text.Duration
	cmd := &cobra.Command{
		Use:   "wait NAME...",
		Short: "Wait until jobs or runs end",
		Long: `Wait until jobs or runs end, and print their records: one record for one name, else a list.
The exit status is 0 only if all of them succeeded, and 124 if the timeout passes first.`,
		Example: "  oarlock wait build lint --timeout 10m",
		Args:    arguments(1, -1),
		RunE: app.request(func(ctx context.Context, c *control.Control, names []string) error {
			ctx, cancel := withTimeout(ctx, timeout)
			defer cancel()
			results, err := c.Wait(ctx, names...)
			if err != nil {
				return err
			}
			if len(results) == 1 {
				return app.printResult(results[0], nil)
			}
			var records []any
			for _, result := range results {
				records = append(records, result.Record)
			}
			return cmp.Or(app.print(records, func(w io.Writer) {
				for _, result := range results {
					app.describeResult(w, result)
				}
			}), failedIf(slices.ContainsFunc(results, func(r control.Result) bool { return r.Failed })))
		}),
	}
	cmd.Flags().Var(&timeout, "timeout", "give up after this long; the work continues")
	return cmd
}

// withTimeout ends ctx after a --timeout, with the problem that exits 124 as its cause. Zero is no timeout.
func withTimeout(ctx context.Context, timeout text.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, time.Duration(timeout),
		problem.New(problem.Timeout, "still waiting after %s", timeout).WithHint("nothing was stopped; wait again, or see: oarlock status"))
}
