package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"oarlock/internal/doctor"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

func doctorCommand(app *App) *cobra.Command {
	var opts doctor.Options
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check git, the hooks and the store, and that the records agree with what is there",
		Long: `Check git, the store and each installed hook, list the faults that hooks have logged, and check the records
against git and the running processes. It exits 1 if something is wrong.

--fix repairs what is safe to repair. It starts no work, deletes no work and leaves your settings alone.
A corrupt store is set aside, never deleted.`,
		Example: `  oarlock doctor
  oarlock doctor --fix`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if opts.Home, err = store.DefaultHome(); err != nil {
				return err
			}
			if opts.Program, err = proc.Program(); err != nil {
				return err
			}
			opts.Checkout, _ = app.checkout() // outside a repository there is less to check
			report := doctor.Run(cmd.Context(), opts)
			if err := app.print(report, func(w io.Writer) { printFindings(w, report.Findings) }); err != nil || report.OK {
				return err
			}
			return errWorkFailed
		},
	}
	cmd.Flags().BoolVar(&opts.Fix, "fix", false, "repair what is safe to repair")
	return cmd
}

func printFindings(w io.Writer, findings []doctor.Finding) {
	for _, f := range findings {
		fmt.Fprintf(w, "%-8s %-11s %s\n", f.Level, f.Check, text.Line(f.Message, 2000))
		if f.Fix != "" {
			fmt.Fprintf(w, "%20s fix: %s\n", "", text.Line(string(f.Fix), 2000))
		}
	}
}
