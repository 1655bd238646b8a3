// Package log reads a job's output: as bytes, as plain text, or as an agent's transcript. It also keeps a log
// under its cap, by punching a hole in its head, so that an offset always means the same byte.
package log

import (
	"slices"
	"strings"

	"oarlock/internal/adapter"
	"oarlock/internal/text"
)

// Log is a job's output, with what is needed to read it.
type Log struct {
	Path      string
	Launches  []int64               // the offset at which each began
	Ended     bool                  // no more output will come
	NewStream func() adapter.Stream // nil unless a headless agent writes it
}

// open also gives the file's bounds.
func (l Log) open() (f file, start, end int64, err error) {
	if f, err = open(l.Path); err != nil {
		return f, 0, 0, err
	}
	if start, end, err = f.bounds(); err != nil {
		_ = f.Close()
	}
	return f, start, end, err
}

// Page is a part of a job's output as entries. A command's lines are remarks.
type Page struct {
	Entries []adapter.Entry
	// From is where the page starts, and Next where the one after it does.
	From, Next int64
	// The log holds the bytes from Start to End. What was before Start has been dropped.
	Start, End int64
}

// Page reads the lines that start within size bytes of an offset. A negative offset counts from the end.
func (l Log) Page(from, size int64) (Page, error) {
	f, start, end, err := l.open()
	if err != nil {
		return Page{}, err
	}
	defer f.Close()
	p := Page{Entries: []adapter.Entry{}, Start: start, End: end}
	if from < 0 {
		from += p.End
	}
	p.From = min(max(from, p.Start), p.End)
	if p.Next, err = f.lineEnd(min(p.From+size, p.End), p.End); err != nil {
		return p, err
	}
	t := l.newTranscript(f, p.From)
	err = t.read(f, p.Next, l.Ended, func(entry adapter.Entry) error {
		p.Entries = append(p.Entries, entry)
		return nil
	})
	if err == nil && len(t.lines.partial) > 0 {
		p.Next, err = f.lastLines(p.From, p.Next, 1) // that line is still being written
	}
	return p, err
}

// Activity is the latest thing that the job did or printed, on one line; "" if there is none.
func (l Log) Activity() string {
	const window, length = 32 << 10, 200
	l.Ended = l.Ended || l.NewStream == nil // a command's prompt or progress bar has no newline yet
	page, _ := l.Page(-window, window)
	for _, e := range slices.Backward(page.Entries) {
		line := text.Line(e.Text, length)
		switch {
		case e.Type == adapter.ToolCall:
			return text.Line(e.Tool+": "+line, length)
		case line != "" && (e.Type == adapter.Said || e.Type == adapter.Remark):
			return line
		}
	}
	return ""
}

// Excerpt is the head and the tail of the output after an offset in at most limit bytes, as a person would read it.
func (l Log) Excerpt(from int64, limit int) (string, error) {
	f, start, end, err := l.open()
	if err != nil {
		return "", err
	}
	defer f.Close()
	from = max(from, start)
	window := int64(limit)
	if l.NewStream != nil {
		window = 8*window + maxLine // events are much longer than what they show
	}
	var out strings.Builder
	if end-from > 2*window {
		if err := l.newPrinter(f, from, &out, false).finish(from + window); err != nil {
			return "", err
		}
		out.WriteString("\n…\n")
		from = end - window
	}
	err = l.newPrinter(f, from, &out, false).finish(end)
	return text.HeadTail(out.String(), limit), err
}
