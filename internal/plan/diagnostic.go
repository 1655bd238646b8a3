package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/problem"
	"oarlock/internal/text"
	"oarlock/internal/value"
)

const (
	maxDiagnostics = 100 // of each severity
	maxQuoted      = 200 // bytes of the user's text in one place of a message
)

// Position is a place in a file. Line and Column start at 1, and are 0 for what came from the command line.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

// Diagnostic is one error or warning.
type Diagnostic struct {
	Position
	Message string     `json:"message"`
	Hint    value.Text `json:"hint"`
}

func (d Diagnostic) String() string {
	s := d.Message
	if d.Line > 0 {
		s = fmt.Sprintf("%s:%d:%d: %s", d.File, d.Line, d.Column, s)
	}
	if d.Hint != "" {
		s += "; " + string(d.Hint)
	}
	return text.Clean(s)
}

// InvalidError lists all that is wrong with a plan or a repository's settings, in the order of the files.
type InvalidError struct {
	Errors []Diagnostic
	More   int // how many errors are left out
}

func (e *InvalidError) Error() string {
	lines := make([]string, 0, len(e.Errors)+2)
	if len(e.Errors) > 1 {
		lines = append(lines, text.Count(len(e.Errors)+e.More, "error")+":")
	}
	for _, d := range e.Errors {
		lines = append(lines, d.String())
	}
	if e.More > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", e.More))
	}
	return strings.Join(lines, "\n")
}

// Problem makes the error exit with status 2.
func (e *InvalidError) Problem() *problem.Error {
	return problem.New(problem.InvalidInput, "%w", e)
}

// findings collects diagnostics of one severity. An alias or a default can repeat one many times; it counts once.
type findings struct {
	list []*Diagnostic
	seen map[Diagnostic]bool
}

// add returns the new diagnostic, or nil if it will not be shown.
func (f *findings) add(at Position, format string, args []any) *Diagnostic {
	for i, arg := range args {
		if s, ok := arg.(string); ok {
			args[i] = text.Cap(s, maxQuoted)
		}
	}
	d := Diagnostic{Position: at, Message: fmt.Sprintf(format, args...)}
	if f.seen[d] {
		return nil
	}
	if f.seen == nil {
		f.seen = make(map[Diagnostic]bool)
	}
	f.seen[d] = true
	if len(f.list) == maxDiagnostics {
		return nil
	}
	f.list = append(f.list, &d)
	return &d
}

func (f *findings) sorted() []Diagnostic {
	list := make([]Diagnostic, len(f.list))
	for i, d := range f.list {
		list[i] = *d
	}
	slices.SortStableFunc(list, func(a, b Diagnostic) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return list
}

// hint gives the next step, unless d has one or is nil.
func (d *Diagnostic) hint(format string, args ...any) {
	if d != nil && d.Hint == "" {
		d.Hint = value.Text(fmt.Sprintf(format, args...))
	}
}

// suggest hints at the choice nearest to word, if one is near.
func (d *Diagnostic) suggest(word string, choices []string) *Diagnostic {
	if d == nil || len(word) > maxQuoted {
		return d
	}
	if near := text.Suggest(word, choices); near != "" {
		d.hint("did you mean %q?", near)
	}
	return d
}

// reader turns documents into a plan, and continues past errors so that the user sees them all at once.
type reader struct {
	errors, warnings findings
}

func (r *reader) fail(n *node, format string, args ...any) *Diagnostic {
	return r.errors.add(n.Position, format, args)
}

func (r *reader) warn(n *node, format string, args ...any) *Diagnostic {
	return r.warnings.add(n.Position, format, args)
}

func (r *reader) err() error {
	if len(r.errors.list) == 0 {
		return nil
	}
	return &InvalidError{Errors: r.errors.sorted(), More: len(r.errors.seen) - len(r.errors.list)}
}
