package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"oarlock/internal/adapter"
	"oarlock/internal/claim"
	"oarlock/internal/problem"
	"oarlock/internal/rescue"
	"oarlock/internal/text"
)

func rescueCommand(app *App) *cobra.Command {
	var restore bool
	var id int64
	cmd := &cobra.Command{
		Use:   "rescue PATH",
		Short: "List the saved copies of a file, or bring one back",
		Long: `List the saved copies of a file, or of the files in a folder, newest first.
A copy is saved after each edit by an agent, and before an agent overwrites or discards anyone's uncommitted changes.
--restore brings back the newest copy that differs from the file, and first saves what it replaces.`,
		Example: "  oarlock rescue .\n  oarlock rescue --restore api/limit.go\n  oarlock rescue --restore --copy 41 api/limit.go",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := os.Getwd()
			path := claim.Real(adapter.Absolute(dir, args[0]))
			switch {
			case err != nil:
				return err
			case args[0] == "":
				return problem.New(problem.InvalidInput, "the path is empty").WithHint("see every copy here with: oarlock rescue .")
			case cmd.Flags().Changed("copy") && (!restore || id < 1):
				return problem.New(problem.Usage, "--copy needs --restore, and an ID from the list").WithHint("see the IDs with: oarlock rescue PATH")
			case restore:
				return restoreCopy(app, path, args[0], id)
			}
			return listCopies(app, path, args[0], claim.Real(dir))
		},
	}
	cmd.Flags().BoolVar(&restore, "restore", false, "write a copy back to the file")
	cmd.Flags().Int64Var(&id, "copy", 0, "with --restore, the `ID` of the copy")
	return cmd
}

// listedCopy is a copy as scripts read it.
type listedCopy struct {
	rescue.Copy
	Saved   bool    `json:"saved"`
	Current bool    `json:"current"` // the file has this content now
	File    *string `json:"file"`    // where the content can be read
}

// maxCopiesShown is for people; --json lists all.
const maxCopiesShown = 50

func listCopies(app *App, path, typed, dir string) error {
	s, err := app.store()
	if err != nil {
		return err
	}
	copies, err := rescue.List(s, path)
	if err != nil {
		return err
	}
	listed, present := make([]listedCopy, len(copies)), map[string]string{}
	for i, c := range copies {
		if _, ok := present[c.Path]; !ok {
			present[c.Path] = string(rescue.Present(c.Path))
		}
		listed[i] = listedCopy{Copy: c, Saved: c.Saved()}
		if c.Saved() {
			listed[i].Current, listed[i].File = present[c.Path] == string(c.Sum), new(c.File(s))
		}
	}
	return app.print(listed, func(w io.Writer) {
		if len(listed) == 0 {
			fmt.Fprintf(w, "there is no rescue copy of %s\n", text.Line(typed, 300))
			return
		}
		if len(present) > 1 { // of a folder, each file's newest
			seen := map[string]bool{}
			listed = slices.DeleteFunc(listed, func(c listedCopy) (older bool) {
				older, seen[c.Path] = seen[c.Path], true
				return older
			})
		}
		var rows [][]string
		for _, c := range listed[:min(len(listed), maxCopiesShown)] {
			rows = append(rows, c.row(dir))
		}
		table(w, []string{"ID", "FILE", "TIME", "SIZE", "SAVED", "NOTE"}, rows)
		if more := len(listed) - len(rows); more > 0 {
			fmt.Fprintf(w, "and %d more; see them with --json\n", more)
		}
		fmt.Fprintln(w, "bring one back with: oarlock rescue --restore [--copy ID] FILE")
	})
}

func (c listedCopy) row(dir string) []string {
	file, _ := filepath.Rel(dir, c.Path) // both are absolute
	when := map[rescue.Reason]string{
		rescue.Edited: "after an edit by %s", rescue.Found: "as found, held by %s", rescue.Discarded: "before %s discarded it",
		rescue.Overwritten: "as changed while %s ran a command",
		rescue.LeftOut:     "left out of the change of %s",
		rescue.Replaced:    "before a restore by %s", rescue.Restored: "after a restore by %s",
	}
	note := ""
	if c.Current {
		note = "same as the file"
	} else if !c.Saved {
		note = "not saved: over " + text.Size(rescue.MaxFile).String()
	}
	return []string{strconv.FormatInt(c.ID, 10), file, clock(c.Time), text.Size(c.Size).String(), fmt.Sprintf(when[c.Reason], c.Agent), note}
}

func restoreCopy(app *App, path, typed string, id int64) error {
	c, err := app.control()
	if err != nil {
		return err
	}
	done, err := claim.Restore(c.Store, c.Caller, path, id)
	if err != nil {
		return err
	}
	name := text.Line(typed, 300)
	switch {
	case !done.Changed:
		return app.say(done, "%s is the same as copy %d already; choose another with --copy ID", name, done.Copy.ID)
	case done.Replaced == nil:
		return app.say(done, "restored %s from copy %d of %s", name, done.Copy.ID, clock(done.Copy.Time))
	}
	return app.say(done, "restored %s from copy %d of %s; to undo that: oarlock rescue --restore --copy %d %s",
		name, done.Copy.ID, clock(done.Copy.Time), done.Replaced.ID, text.Shell(name))
}
