package secret

import "iter"

// Index finds marked secrets in a text, in one pass however many there are.
type Index struct {
	// Reach is the length of the longest.
	Reach int

	starts  [1 << startBits / 64]uint64 // a bit for each key of byStart, which is quicker to ask
	byStart map[uint32][]Mark
}

// NewIndex prepares to look for marks.
func NewIndex(marks []Mark) *Index {
	x := &Index{byStart: make(map[uint32][]Mark)}
	for _, m := range marks {
		x.starts[m.start/64] |= 1 << (m.start % 64)
		x.byStart[m.start], x.Reach = append(x.byStart[m.start], m), max(x.Reach, m.size)
	}
	return x
}

// Match is where a secret lies in a text. Its label, if it has one, begins at Found.
type Match struct{ Found, From, To int }

// Find gives the secrets that begin in a text from an offset on. They may overlap.
func (x *Index) Find(text []byte, from int) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		for at := from; at+minSize <= len(text); at++ {
			start := startOf(text[at:])
			if x.starts[start/64]&(1<<(start%64)) == 0 {
				continue
			}
			for _, m := range x.byStart[start] {
				end := at + m.size
				if end <= len(text) && digestOf(m.repo, text[at:end]) == m.digest && !yield(Match{at, at + m.label, end}) {
					return
				}
			}
		}
	}
}
