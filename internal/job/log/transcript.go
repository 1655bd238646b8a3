package log

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/text"
)

// transcript turns an agent's log into entries, from any offset.
type transcript struct {
	log    Log
	lines  lineReader
	stream adapter.Stream
}

// newTranscript starts at the first whole line at or after from.
func (l Log) newTranscript(f file, from int64) *transcript {
	t := &transcript{log: l, lines: lineReader{offset: from}}
	t.restart()
	before := []byte{'\n'}
	if from > 0 && !slices.Contains(l.Launches, from) {
		_, _ = f.ReadAt(before, from-1) // past the end there is no line to skip
	}
	t.lines.skipping = before[0] != '\n'
	return t
}

// restart forgets the launch before, since a stream reads only one.
func (t *transcript) restart() {
	if t.log.NewStream != nil {
		t.stream = t.log.NewStream()
	}
}

// read visits the entries of the lines before to. With whole, a last line needs no newline.
func (t *transcript) read(f file, to int64, whole bool, visit func(adapter.Entry) error) error {
	feed := func(line []byte) error {
		if !takes(t.stream, line) {
			return nil
		}
		entries := []adapter.Entry{{Type: adapter.Remark}}
		if t.stream == nil {
			entries[0].Text = plainText(line)
		} else {
			entries = t.stream.Feed(line, time.Now())
		}
		for _, entry := range entries {
			if err := visit(entry); err != nil {
				return err
			}
		}
		return nil
	}
	for _, launch := range t.log.Launches {
		if launch <= t.lines.offset || launch > to {
			continue
		}
		// The launch before it may have been killed inside a line.
		if err := t.lines.read(f, launch, feed); err != nil {
			return err
		}
		if err := t.lines.flush(feed); err != nil {
			return err
		}
		t.restart()
	}
	if err := t.lines.read(f, to, feed); err != nil || !whole {
		return err
	}
	return t.lines.flush(feed)
}

// takes reports whether a line means something to the stream, which may be nil.
func takes(s adapter.Stream, line []byte) bool {
	_, prose := s.(adapter.Prose)
	return prose || len(line) > 0
}

// resultLines is how much of a tool's result a transcript shows. The log has it all.
const resultLines = 10

// writeEntry writes one entry for a person to read. Its text is not made safe yet.
func writeEntry(w io.Writer, e adapter.Entry) error {
	body := strings.TrimRight(e.Text, "\r\n")
	switch e.Type {
	case adapter.Said:
	case adapter.ToolCall:
		body = "> " + e.Tool + ": " + strings.ReplaceAll(body, "\n", "\n> ")
	case adapter.ToolResult:
		body = indent(body, "  | ")
	case adapter.ToolError:
		body = indent(body, "  ! ")
	default:
		body = "* " + text.Cap(body, 4000)
	}
	if body == "" && !e.Break {
		return nil
	}
	_, err := io.WriteString(w, body+"\n")
	return err
}

func indent(result, margin string) string {
	if result == "" {
		return ""
	}
	lines := strings.SplitN(result, "\n", resultLines+1)
	if len(lines) > resultLines {
		lines[resultLines] = fmt.Sprintf("… %s more", text.Count(strings.Count(lines[resultLines], "\n")+1, "line"))
	}
	for i, line := range lines {
		lines[i] = margin + text.Cap(line, 1000)
	}
	return strings.Join(lines, "\n")
}
