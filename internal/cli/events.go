package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

type eventsOptions struct {
	follow, all  bool
	names, types []string
	since, until string
}

func eventsCommand(app *App) *cobra.Command {
	var opts eventsOptions
	cmd := &cobra.Command{
		Use:     "events [NAME...]",
		Short:   "List what has happened, oldest first",
		Long:    "List what has happened, oldest first. With --json each event is one line.",
		Example: "  oarlock events --follow\n  oarlock events maya --type claim --since 2h --json",
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			opts.names = append(opts.names, args...)
			return listEvents(ctx, app, c, opts)
		}),
	}
	flags := cmd.Flags()
	flags.BoolVarP(&opts.follow, "follow", "f", false, "keep printing new events")
	flags.BoolVar(&opts.all, "all", false, "cover every repository")
	flags.StringSliceVar(&opts.names, "name", nil, "only those about this agent, job or run")
	flags.StringSliceVar(&opts.types, "type", nil, "only this type (job.ended), or all of a noun's (job)")
	flags.StringVar(&opts.since, "since", "", "only from this `TIME` on: 2h, 2026-01-31 or RFC 3339")
	flags.StringVar(&opts.until, "until", "", "only before this `TIME`")
	return cmd
}

func (opts eventsOptions) filter(ctx context.Context, c *control.Control) (filter store.EventFilter, err error) {
	filter = store.EventFilter{Repo: c.Scope(opts.all || len(opts.names) > 0), Types: opts.types}
	for _, name := range opts.names {
		t, err := c.Resolve(ctx, name)
		if err != nil {
			return filter, err
		}
		// A job and the agent that it runs share a name.
		if agent, err := c.Resolve(ctx, t.Name, store.Agent); err == nil && t.Type == store.Job && agent.Repo == t.Repo {
			filter.UUIDs = append(filter.UUIDs, agent.UUID)
		}
		filter.UUIDs = append(filter.UUIDs, t.UUID)
	}
	if filter.Since, err = parseTime(opts.since); err != nil {
		return filter, err
	}
	filter.Until, err = parseTime(opts.until)
	return filter, err
}

// parseTime reads a moment, or a duration before now.
func parseTime(s string) (store.Time, error) {
	if s == "" {
		return store.Time{}, nil
	}
	var ago text.Duration
	if ago.Set(s) == nil {
		return store.At(time.Now().Add(-time.Duration(ago))), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if t, err := time.ParseInLocation(layout, s, time.Local); err == nil {
			return store.At(t), nil
		}
	}
	return store.Time{}, problem.New(problem.Usage, "%q is not a time", s).WithHint("write 2h, 2026-01-31 or 2026-01-31T09:00:00Z")
}

func listEvents(ctx context.Context, app *App, c *control.Control, opts eventsOptions) error {
	filter, err := opts.filter(ctx, c)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(app.Out)
	return c.Store.Until(ctx, func() (bool, error) {
		err := c.Store.EachEvent(filter, func(event store.Event) (err error) {
			filter.After = event.ID
			if app.JSON {
				return json.NewEncoder(out).Encode(event)
			}
			_, err = fmt.Fprintf(out, "%s  %-20s %-14s %s\n", clock(event.Time), event.Type,
				text.Line(string(event.Name), maxCell), text.Line(string(event.Data), 3*maxCell))
			return err
		})
		return !opts.follow, cmp.Or(err, out.Flush())
	})
}
