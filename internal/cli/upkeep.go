package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"oarlock/internal/gc"
	"oarlock/internal/setup"
	"oarlock/internal/text"
)

// retain lets gc run now and then, after the commands that people use daily. Those that agents use are left out,
// since a sandbox may keep gc from what it has to release.
func retain(app *App, cmd *cobra.Command) {
	if app.opened != nil && slices.Contains([]string{"oarlock", "status", "start", "run", "land"}, cmd.Name()) {
		gc.NowAndThen(app.opened)
	}
}

// purge is `deinit --purge`. deinit takes the hooks out, once the person has agreed.
func purge(cmd *cobra.Command, app *App, yes bool, deinit func() (setup.Report, error)) error {
	checkout, err := app.checkout()
	if err != nil {
		return err
	}
	c, err := app.control()
	if err == nil {
		err = c.CheckPerson("discard work")
	}
	if err != nil {
		return err
	}
	d, err := gc.Purging(cmd.Context(), c.Store, checkout.Repo)
	if err != nil {
		return err
	}
	question := fmt.Sprintf("Remove oarlock's hooks, notes, mail and rescue copies for this repository, and %s with all logs, worktrees and branches?",
		text.Count(d.Count, "job or run record"))
	if err := confirmDiscard(app, d, yes, question); err != nil {
		return err
	}
	var result struct {
		setup.Report
		Lost   []gc.Left `json:"lost"`
		Purged gc.Report `json:"purged"`
	}
	if result.Report, err = deinit(); err != nil {
		return err
	}
	result.Lost = d.Losses
	if result.Purged, err = d.Do(cmd.Context()); err != nil {
		return err
	}
	err = app.print(result, func(w io.Writer) {
		printSetup(w, result.Report)
		describeCollection(w, result.Purged)
	})
	return cmp.Or(err, failedIf(len(result.Purged.Kept) > 0 || result.Purged.CleanupIncomplete))
}
