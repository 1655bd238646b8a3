package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rivo/uniseg"
	"golang.org/x/term"

	"oarlock/internal/text"
)

// screen is the room that output has. A zero width or height is no limit.
type screen struct {
	width, height int
	color         bool
}

// screen measures the terminal now. In a pipe only $COLUMNS limits it.
func (a *App) screen() screen {
	var s screen
	if file, ok := a.Out.(*os.File); ok && isTerminal(file) {
		s.width, s.height, _ = term.GetSize(int(file.Fd())) // zeros if it does not say
		s.color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	} else if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil {
		s.width = max(columns, 0)
	}
	return s
}

// tone is the parameter of a terminal's colour escape. It only ever stresses what the words say.
type tone string

const (
	plain   tone = ""
	strong  tone = "1"
	faint   tone = "2"
	bad     tone = "31"
	good    tone = "32"
	warning tone = "33"
	active  tone = "36"
)

// toneOf suits the status of an agent, a job, a run or a task.
func toneOf[S ~string](status S) tone {
	switch status {
	case "failed", "lost", "interrupted":
		return bad
	case "succeeded", "done":
		return good
	case "waiting", "passed", "needs-input", "blocked":
		return warning
	case "running", "checking", "working":
		return active
	}
	return faint
}

// cell is one value of a row. Its text may be anyone's.
type cell struct {
	text string
	tone tone
}

func cells(words []string, t tone) (row []cell) {
	for _, word := range words {
		row = append(row, cell{word, t})
	}
	return row
}

// indented is the room that is left after an indent.
func (s screen) indented() screen {
	s.width = max(s.width-len(indent), min(s.width, 1))
	return s
}

// line fits one text to the screen.
func (s screen) line(words string, t tone) string {
	return s.paint(cut(text.Line(words, 10*maxCell), s.width), t)
}

// wrapped is line for a text of which no part can be spared. It breaks at a space where there is one.
func (s screen) wrapped(words string, t tone) (lines []string) {
	for words = text.Line(words, 10*maxCell); s.width > 2 && uniseg.StringWidth(words) > s.width; {
		line := strings.TrimSuffix(cut(words, s.width), "…")
		if space := strings.LastIndex(line, " "); space > 0 {
			line = line[:space]
		}
		if line == "" {
			break
		}
		lines, words = append(lines, s.paint(line, t)), strings.TrimPrefix(words[len(line):], " ")
	}
	return append(lines, s.line(words, t))
}

// table aligns rows, each on one line. Where they are too wide, the widest columns give way.
func (s screen) table(rows [][]cell) []string {
	const gap, narrowest = "  ", 6
	var widths []int
	for _, row := range rows {
		for i := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			row[i].text = text.Line(row[i].text, 2*maxCell)
			widths[i] = max(widths[i], uniseg.StringWidth(row[i].text))
		}
	}
	total := -len(gap)
	for _, width := range widths {
		if width > 0 {
			total += width + len(gap)
		}
	}
	for ; s.width > 0 && total > s.width && slices.Max(widths) > narrowest; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	lines := make([]string, len(rows))
	for r, row := range rows {
		var line strings.Builder
		start, written := 0, 0
		for i, c := range row {
			if widths[i] == 0 || s.width > 0 && start+widths[i] > s.width {
				continue
			}
			if words := cut(c.text, widths[i]); words != "" {
				line.WriteString(strings.Repeat(" ", start-written) + s.paint(words, c.tone))
				written = start + uniseg.StringWidth(words)
			}
			start += widths[i] + len(gap)
		}
		lines[r] = line.String()
	}
	return lines
}

func (s screen) paint(words string, t tone) string {
	if !s.color || t == plain {
		return words
	}
	return "\x1b[" + string(t) + "m" + words + "\x1b[0m"
}

// cut shortens words to a number of terminal columns, and marks the cut.
func cut(words string, width int) string {
	if width <= 0 || uniseg.StringWidth(words) <= width {
		return words
	}
	var kept strings.Builder
	for characters, used := uniseg.NewGraphemes(words), 1; characters.Next(); {
		used += characters.Width()
		if used > width {
			break
		}
		kept.WriteString(characters.Str())
	}
	return kept.String() + "…"
}

// redraw shows frame's lines in place until done is closed, and then once more. They go below what the terminal
// already shows, or else from its top. It changes no lasting mode of the terminal, so the program may die at any time.
func redraw(terminal io.Writer, fromTop bool, done <-chan struct{}, frame func() ([]string, error)) error {
	// With wrapping off, a line takes one row even where the terminal measures it otherwise.
	const wrapOff, wrapOn, eraseLine, eraseBelow, top, up = "\x1b[?7l", "\x1b[?7h", "\x1b[2K", "\x1b[J", "\x1b[H", "\x1b[A"
	back := ""
	for last := false; ; {
		lines, err := frame()
		if err != nil {
			return err
		}
		if fromTop {
			back = top
		}
		_, err = fmt.Fprint(terminal, wrapOff, "\r", back, eraseLine, strings.Join(lines, "\n"+eraseLine), "\n", eraseBelow, wrapOn)
		if err != nil || last {
			return err
		}
		back = strings.Repeat(up, max(len(lines), 1))
		select {
		case <-time.After(redrawEvery):
		case <-done:
			last = true
		}
	}
}

const redrawEvery = 500 * time.Millisecond
