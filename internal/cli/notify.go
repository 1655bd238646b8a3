package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"oarlock/internal/notify"
)

func notifyCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use:     notify.Command + " EVENT",
		Short:   "Notify the person of an event; only oarlock itself starts this",
		Example: "  oarlock events --type need.notified",
		Hidden:  true,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := strconv.ParseInt(args[0], 10, 64)
			if err != nil {
				return err
			}
			s, err := app.store()
			if err != nil {
				return err
			}
			return notify.Deliver(cmd.Context(), s, id)
		},
	}
}
