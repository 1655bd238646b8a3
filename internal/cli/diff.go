package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

func diffCommand(app *App) *cobra.Command {
	var stat bool
	cmd := &cobra.Command{
		Use:   "diff NAME",
		Short: "Show what a run, a task or a worktree job changed",
		Long: `Show what a run has merged, or what one of its tasks (RUN/TASK) or a worktree job changed, whether or not it passed.
It is what land would take: for a worktree that is in use or has been edited, its files as they are now.
In a pipe the output is a patch for git apply.`,
		Example: "  oarlock diff rate-limits\n  oarlock diff rate-limits/limiter --stat\n  oarlock diff fix-login | less",
		Args:    arguments(1, 1),
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			return showDiff(ctx, app, c, args[0], stat)
		}),
	}
	cmd.Flags().BoolVar(&stat, "stat", false, "list the files and their changed lines, without the patch")
	return cmd
}

func showDiff(ctx context.Context, app *App, c *control.Control, name string, stat bool) error {
	change, err := c.Diff(ctx, name)
	if err != nil {
		return err
	}
	app.warnAll(change.Warnings)
	switch {
	case len(change.Files) == 0 && len(change.Warnings) > 0 && !app.JSON:
		return nil
	case len(change.Files) == 0 && !app.JSON:
		app.remark("%s has no changes", change.Name)
		return nil
	case stat:
		return app.print(change, func(w io.Writer) { describeFiles(w, change.Files) })
	case !app.JSON && !isTerminal(app.Out):
		return change.Patch(ctx, app.Out, true)
	}
	var patch strings.Builder
	if err := change.Patch(ctx, &patch, false); err != nil {
		return err
	}
	if !app.JSON {
		return showPatch(app.Out, patch.String())
	}
	return app.printJSON(work.Patched{Diff: change, Patch: patch.String()})
}

func describeFiles(w io.Writer, files []work.File) {
	var rows [][]string
	for _, f := range files {
		lines, path := "binary", f.Path
		if f.Added != nil {
			lines = fmt.Sprintf("+%d -%d", *f.Added, *f.Deleted)
		}
		if f.OldPath != "" {
			path = string(f.OldPath) + " -> " + path
		}
		rows = append(rows, []string{lines, path})
	}
	table(w, nil, rows)
	fmt.Fprintln(w, sizeOf(files))
}

// sizeOf writes "2 files, +10 -3".
func sizeOf(files []work.File) string {
	added, deleted := work.Lines(files)
	return fmt.Sprintf("%s, +%d -%d", text.Count(len(files), "file"), added, deleted)
}

// showPatch writes a patch for a terminal, where the only escapes are its own colours.
func showPatch(out io.Writer, patch string) error {
	colours := map[byte]string{'+': "32", '-': "31", '@': "36", 'd': "1"}
	if os.Getenv("NO_COLOR") != "" {
		colours = nil
	}
	w := bufio.NewWriter(out)
	for line := range strings.Lines(patch) {
		shown := text.Clean(strings.TrimRight(line, "\r\n"))
		if colour := colours[line[0]]; colour != "" {
			shown = "\x1b[" + colour + "m" + shown + "\x1b[m"
		}
		fmt.Fprintln(w, shown)
	}
	return w.Flush()
}
