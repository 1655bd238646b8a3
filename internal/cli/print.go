package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"oarlock/internal/control"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

// print writes a command's one result: value with --json, else what human writes.
// Whatever that is, no escape in it reaches the terminal.
func (a *App) print(value any, human func(w io.Writer)) error {
	if a.JSON {
		return a.printJSON(value)
	}
	var out bytes.Buffer
	human(&out)
	_, err := io.WriteString(a.Out, text.Clean(out.String()))
	return err
}

// say is print for a result that reads as one sentence.
func (a *App) say(value any, format string, args ...any) error {
	return a.print(value, func(w io.Writer) { fmt.Fprintf(w, format+"\n", args...) })
}

// printEach prints a list of records, or a sentence for each, and fails if any has.
func (a *App) printEach(results []control.Result) error {
	records, messages, failed := make([]any, len(results)), make([]string, len(results)), false
	for i, r := range results {
		records[i], messages[i], failed = r.Record, r.Message, failed || r.Failed
	}
	return cmp.Or(a.say(records, "%s", strings.Join(messages, "\n")), failedIf(failed))
}

func (a *App) printJSON(value any) error {
	if err := work.Complete(context.Background(), a.opened, value); err != nil {
		return err
	}
	encoder := json.NewEncoder(a.Out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// remark writes a line that is no part of the result.
func (a *App) remark(format string, args ...any) {
	fmt.Fprintln(a.Err, text.Clean(fmt.Sprintf(format, args...)))
}

func (a *App) warn(format string, args ...any) { a.remark("warning: "+format, args...) }

// maxCell keeps one long value from pushing a table's other columns off the screen.
const maxCell = 100

// table is screen.table for a list, which is the same on any screen. An empty value shows as "-".
func table(w io.Writer, header []string, rows [][]string) {
	var all [][]cell
	if len(header) > 0 {
		all = append(all, cells(header, plain))
	}
	for _, words := range rows {
		row := cells(words, plain)
		for i := range row {
			row[i].text = cmp.Or(text.Line(row[i].text, maxCell), "-")
		}
		all = append(all, row)
	}
	for _, line := range (screen{}).table(all) {
		fmt.Fprintln(w, line)
	}
}

// fields writes a record as labels and values, given in pairs. It leaves out empty values.
func fields(w io.Writer, pairs ...string) {
	width := 0
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			width = max(width, len(pairs[i])+2)
		}
	}
	for i := 0; i < len(pairs); i += 2 {
		if value := strings.TrimRight(pairs[i+1], "\n"); value != "" {
			fmt.Fprintf(w, "%-*s%s\n", width, pairs[i], strings.ReplaceAll(value, "\n", "\n"+strings.Repeat(" ", width)))
		}
	}
}

// clock writes a time in the person's zone; "" for none.
func clock(t store.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

// elapsed is how long something took, or has taken so far.
func elapsed(start, end store.Time) string {
	switch {
	case start.IsZero():
		return ""
	case end.IsZero():
		return text.Span(time.Since(start.Time))
	}
	return text.Span(end.Sub(start.Time))
}

func (a *App) warnAll(warnings []string) {
	for _, warning := range warnings {
		a.warn("%s", warning)
	}
}
