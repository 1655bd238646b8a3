package secret

import (
	"bytes"
	"cmp"
	"io"
	"math/bits"
	"slices"
	"strings"
)

const (
	maskText = "[masked]"
	// lookBehind is how much written text is kept, to see whether a token begins a word.
	lookBehind = 2
	bufferSize = 256 << 10
)

// span is where a secret lies. Its shape, which may begin with a label, starts at found.
type span struct{ found, from, to int }

// Masker writes a stream with its secrets replaced. It holds back enough to see one that straddles two
// writes, so neither its memory nor its output depends on the length of lines or of writes.
type Masker struct {
	secrets *Set
	out     io.Writer
	Count   int // of the secrets that it has replaced

	buffer  []byte
	written int // of the buffer
	lower   []byte
	masked  []byte
}

// Masker masks what is written to it on its way to out.
func (s *Set) Masker(out io.Writer) *Masker {
	return &Masker{secrets: s, out: out, buffer: make([]byte, 0, bufferSize+2*s.reach)}
}

// Masking returns a function that masks the secrets in a text. It is for one goroutine at a time.
func (s *Set) Masking() func(string) string {
	var out strings.Builder
	m := s.Masker(&out)
	return func(text string) string {
		out.Reset()
		// A Builder takes every write.
		_, _ = m.Write([]byte(text))
		_ = m.End()
		return out.String()
	}
}

func (m *Masker) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), cap(m.buffer)-len(m.buffer))
		m.buffer, rest = append(m.buffer, rest[:n]...), rest[n:]
		if len(m.buffer) == cap(m.buffer) {
			if err := m.flush(len(m.buffer) - m.secrets.reach); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

// End writes what is held back, and makes the Masker ready for another stream.
func (m *Masker) End() error {
	err := m.flush(len(m.buffer))
	m.buffer, m.written = m.buffer[:0], 0
	return err
}

// flush writes the buffer up to cut, or to the end of a secret that was found before cut.
func (m *Masker) flush(cut int) error {
	m.masked = m.masked[:0]
	at := m.written
	for _, s := range m.find() {
		if s.found >= cut && s.from >= at {
			continue
		}
		if s.from >= at {
			m.masked = append(append(m.masked, m.buffer[at:s.from]...), maskText...)
			m.Count++
		}
		at = max(at, s.to)
	}
	cut = max(cut, at)
	m.masked = append(m.masked, m.buffer[at:cut]...)

	m.written = min(cut, lookBehind)
	m.buffer = m.buffer[:copy(m.buffer, m.buffer[cut-m.written:])]
	_, err := m.out.Write(m.masked)
	return err
}

// find lists the secrets in the unwritten part of the buffer, in order. They may overlap.
func (m *Masker) find() []span {
	m.lower = append(m.lower[:0], m.buffer...)
	for i, c := range m.lower {
		if 'A' <= c && c <= 'Z' {
			m.lower[i] = c + ('a' - 'A')
		}
	}

	var spans []span
	resume := make([]int, len(m.secrets.shapes)) // where each shape's last match ended
	for at := m.written; at+1 < len(m.lower); at++ {
		for candidates := m.secrets.byPair[pairAt(m.lower, at)]; candidates != 0; candidates &= candidates - 1 {
			i := bits.TrailingZeros64(candidates)
			if at < resume[i] {
				continue
			}
			if s, ok := m.match(&m.secrets.shapes[i], at); ok {
				spans, resume[i] = append(spans, s), s.to
			}
		}
	}
	for value := range m.secrets.values.Find(m.buffer, m.written) {
		spans = append(spans, span{value.Found, value.From, value.To})
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Or(a.from-b.from, b.to-a.to) })
	return spans
}

func pairAt(text []byte, at int) uint16 { return uint16(text[at])<<8 | uint16(text[at+1]) }

func (m *Masker) match(s *shape, at int) (span, bool) {
	text := m.buffer
	if s.anyCase {
		text = m.lower
	}
	window := text[at:min(len(text), at+maxToken)]
	if !bytes.HasPrefix(window, s.start) || s.ownsWord && insideWord(text[:at]) || !s.pattern.Match(window) {
		return span{}, false
	}
	match := s.pattern.FindSubmatchIndex(window)
	secret := match[len(match)-2:]
	return span{at, at + secret[0], at + secret[1]}, true
}

// insideWord reports whether before ends in a word. The n of a quoted \n is none, nor is the m that ends a colour.
func insideWord(before []byte) bool {
	var last, previous byte
	if n := len(before); n > 1 {
		previous, last = before[n-2], before[n-1]
	} else if n == 1 {
		last = before[0]
	}
	isDigit := func(c byte) bool { return '0' <= c && c <= '9' }
	if previous == '\\' || last == 'm' && (isDigit(previous) || previous == '[') {
		return false
	}
	return isDigit(last) || 'a' <= last && last <= 'z' || 'A' <= last && last <= 'Z'
}
