package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
	"oarlock/internal/mail"
	"oarlock/internal/store"
)

func noteCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use:     "note TEXT",
		Short:   "Add to your journal, which outlives you and comes back after compaction",
		Example: `  oarlock note "The flaky test is a clock skew, not the cache"`,
		Args:    arguments(1, -1),
		RunE: func(_ *cobra.Command, args []string) error {
			author, words, err := app.writing(args)
			if err != nil {
				return err
			}
			note, err := mail.AddNote(app.opened, author, words)
			if err != nil {
				return err
			}
			return app.say(note, "saved note %d", note.ID)
		},
	}
}

func notesCommand(app *App) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "notes [NAME]",
		Short:   "Read an agent's journal",
		Long:    "Read an agent's journal. With no name an agent gets its own, and the person gets everyone's.",
		Example: "  oarlock notes maya",
		Args:    arguments(0, 1),
		RunE: app.request(func(_ context.Context, c *control.Control, args []string) error {
			notes, err := store.Get(c.Store, func(tx *store.Tx) ([]mail.Message, error) {
				return mail.Journal(tx, c.Caller, strings.Join(args, ""), c.Scope(all))
			})
			if err != nil {
				return err
			}
			return app.print(notes, func(w io.Writer) {
				if len(notes) == 0 {
					fmt.Fprintln(w, "No notes. An agent leaves one with: oarlock note TEXT")
				}
				for _, note := range notes {
					writeMessage(w, note)
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "cover every repository")
	return cmd
}

func assumeCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use:     "assume NAME",
		Short:   "Take over an ended agent's name, notes and unread mail",
		Example: "  oarlock assume maya",
		Args:    arguments(1, 1),
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			if err := mail.Assume(c.Store, c.Caller, args[0]); err != nil {
				return err
			}
			r, err := c.Agent(ctx, c.Caller.UUID)
			if err != nil {
				return err
			}
			return app.say(r, "%s is now %s, with its notes and unread mail", c.Caller.Name, r.Name)
		}),
	}
}
