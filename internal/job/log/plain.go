package log

import (
	"bytes"
	"io"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"oarlock/internal/text"
)

// escapeState is where in a terminal's escape sequence the output stands.
type escapeState int

const (
	inText        escapeState = iota
	afterReturn               // a carriage return, which is a line's end unless one follows
	inEscape                  // after ESC
	inControl                 // ESC [ … up to a letter
	inEscapedText             // ESC ] … up to BEL or ESC
)

// plainWriter drops escape sequences, and makes what is left safe for a terminal.
type plainWriter struct {
	out   io.Writer
	state escapeState
}

// newPlainWriter returns a writer that must be closed. Its writes may end anywhere, inside a character too.
func newPlainWriter(out io.Writer) io.WriteCloser {
	return transform.NewWriter(&plainWriter{out: out}, runes.ReplaceIllFormed())
}

func plainText(output []byte) string {
	var plain bytes.Buffer
	_, _ = (&plainWriter{out: &plain}).Write(output)
	return plain.String()
}

func (w *plainWriter) Write(p []byte) (int, error) {
	kept := make([]byte, 0, len(p)+1)
	for _, c := range p {
		kept = w.step(kept, c)
	}
	_, err := io.WriteString(w.out, text.Clean(string(kept)))
	return len(p), err
}

func (w *plainWriter) step(kept []byte, c byte) []byte {
	const escape, bell, shiftIn = 0x1b, 0x07, 0x0f
	state := w.state
	w.state = inText
	switch {
	case c == shiftIn: // part of a terminal's reset
		w.state = state
	case c == escape:
		w.state = inEscape
	case c == '\n': // also ends a sequence that was never closed
		return append(kept, c)
	case c == '\r':
		w.state = afterReturn
	case state == afterReturn:
		return append(kept, '\n', c)
	case state == inText:
		return append(kept, c)
	case state == inEscape && c == '[':
		w.state = inControl
	case state == inEscape && bytes.IndexByte([]byte("]PX^_"), c) >= 0:
		w.state = inEscapedText
	case state == inEscape && c < '0', state == inControl && c < '@', state == inEscapedText && c != bell:
		w.state = state
	}
	return kept
}
