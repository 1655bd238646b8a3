package text

import (
	"errors"
	"strings"
)

// Head is a writer that keeps the start of a stream.
type Head struct {
	// FailWhenFull has Write fail once it drops something, which ends a program whose output is no longer wanted.
	FailWhenFull bool

	kept  []byte
	limit int
	cut   bool
}

// NewHead keeps at most limit bytes.
func NewHead(limit int) *Head { return &Head{limit: limit} }

func (h *Head) Write(p []byte) (int, error) {
	n := min(len(p), h.limit-len(h.kept))
	h.kept = append(h.kept, p[:n]...)
	h.cut = h.cut || n < len(p)
	if h.cut && h.FailWhenFull {
		return n, errors.New("no more is kept")
	}
	return len(p), nil
}

// Kept is the start as it was written, and whether there was more.
func (h *Head) Kept() (start string, cut bool) { return string(h.kept), h.cut }

// String says if there was more, within the limit.
func (h *Head) String() string {
	const mark = "\n[the rest is cut off]"
	if !h.cut {
		return string(h.kept)
	}
	return strings.ToValidUTF8(string(h.kept[:max(0, h.limit-len(mark))]), "") + mark
}

// Tail is a writer that keeps the last Limit bytes of a stream.
type Tail struct {
	Limit int

	kept []byte
	cut  bool
}

func (t *Tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if len(t.kept) > t.Limit {
		t.kept, t.cut = t.kept[len(t.kept)-t.Limit:], true
	}
	return len(p), nil
}

// String starts at a whole line, if there is one.
func (t *Tail) String() string {
	if _, rest, _ := strings.Cut(string(t.kept), "\n"); t.cut && rest != "" {
		return rest
	}
	return string(t.kept)
}
