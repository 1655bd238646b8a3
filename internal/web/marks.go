package web

import (
	"fmt"
	"html/template"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// span is a stretch of one line of a diff.
type span struct {
	Text    string
	Changed bool // the line's counterpart lacks it
	Omitted int  // characters that are left out in its place
}

// markChanges pairs the lines that were removed with those that took their place, and marks what differs in each pair.
func markChanges(removed, added []diffLine) {
	const lookAhead = 8
	next := 0
	for i := range removed {
		match, best := -1, 0
		for j := next; j < min(next+lookAhead, len(added)); j++ {
			if score := likeness(removed[i].text, added[j].text); score > best {
				match, best = j, score
			}
		}
		if len(removed) == len(added) {
			match = i
		}
		if match >= 0 {
			removed[i].Spans, added[match].Spans = compare(removed[i].text, added[match].text)
			next = match + 1
		}
	}
}

// likeness is the length of the start and the end that two lines share, or 0 if that is too little to pair them.
func likeness(a, b string) int {
	x, y := []byte(strings.TrimSpace(a)), []byte(strings.TrimSpace(b))
	start := commonPrefix(x, y)
	shared := start + commonSuffix(x[start:], y[start:])
	if 3*shared < min(len(x), len(y)) {
		return 0
	}
	return shared
}

func commonPrefix[T comparable](a, b []T) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix[T comparable](a, b []T) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

// compare marks the words that only one of two lines has. It marks none if the lines have little in common.
func compare(before, after string) (removed, added []span) {
	const mostCells = 40_000 // bounds the time for a long line, whose whole middle is then marked
	a, b := splitWords(before), splitWords(after)
	start := commonPrefix(a, b)
	end := commonSuffix(a[start:], b[start:])
	onlyA, onlyB := make([]bool, len(a)), make([]bool, len(b))
	n, m := len(a)-start-end, len(b)-start-end
	copy(onlyA[start:], slices.Repeat([]bool{true}, n))
	copy(onlyB[start:], slices.Repeat([]bool{true}, m))
	if n*m <= mostCells {
		unmarkCommon(a[start:start+n], b[start:start+m], onlyA[start:], onlyB[start:])
	}
	kept := 0
	for i, word := range a {
		kept += oneIf(!onlyA[i]) * len(strings.TrimSpace(word))
	}
	if 4*kept < min(len(strings.TrimSpace(before)), len(strings.TrimSpace(after))) {
		return nil, nil
	}
	return joinWords(before, a, onlyA), joinWords(after, b, onlyB)
}

// unmarkCommon clears the marks of the longest sequence of words that a and b share.
func unmarkCommon(a, b []string, onlyA, onlyB []bool) {
	width := len(b) + 1
	longest := make([]int32, (len(a)+1)*width) // of a[i:] and b[j:]
	for i := len(a) - 1; i >= 0; i-- {
		for j := len(b) - 1; j >= 0; j-- {
			longest[i*width+j] = max(longest[(i+1)*width+j], longest[i*width+j+1])
			if a[i] == b[j] {
				longest[i*width+j] = longest[(i+1)*width+j+1] + 1
			}
		}
	}
	for i, j := 0, 0; i < len(a) && j < len(b); {
		switch {
		case a[i] == b[j]:
			onlyA[i], onlyB[j] = false, false
			i, j = i+1, j+1
		case longest[(i+1)*width+j] >= longest[i*width+j+1]:
			i++
		default:
			j++
		}
	}
}

// splitWords cuts a line into words and single other characters. A very long word is cut too, so that a mark is near its change.
func splitWords(line string) (words []string) {
	const longest = 64
	inWord := func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	start, last := 0, ' '
	for i, r := range line {
		if i > 0 && (!inWord(r) || !inWord(last) || i-start >= longest) {
			words, start = append(words, line[start:i]), i
		}
		last = r
	}
	if line != "" {
		words = append(words, line[start:])
	}
	return words
}

// joinWords makes one span of neighbours that are alike. A lone space between two changes belongs to them.
func joinWords(line string, words []string, changed []bool) (spans []span) {
	start, at := 0, 0
	for i, word := range words {
		if word == " " && i > 0 && i+1 < len(words) && changed[i-1] && changed[i+1] {
			changed[i] = true
		}
	}
	for i, word := range words {
		if at += len(word); i+1 == len(words) || changed[i+1] != changed[i] {
			spans, start = append(spans, span{Text: line[start:at], Changed: changed[i]}), at
		}
	}
	return spans
}

// shorten leaves out the middle of each long span, and reports whether there was one. What has changed gets more room.
func shorten(spans []span) (short []span, cut bool) {
	for _, s := range spans {
		keep := 200
		if s.Changed || len(spans) == 1 {
			keep = 1000
		}
		if len(s.Text) <= 3*keep {
			short = append(short, s)
			continue
		}
		head, tail := strings.ToValidUTF8(s.Text[:keep], ""), strings.ToValidUTF8(s.Text[len(s.Text)-keep:], "")
		omitted := utf8.RuneCountInString(s.Text) - utf8.RuneCountInString(head+tail)
		short, cut = append(short, span{Text: head, Changed: s.Changed}, span{Omitted: omitted}, span{Text: tail, Changed: s.Changed}), true
	}
	return short, cut
}

// visible escapes code, and names the characters that would not show or would reorder it, so that two lines which differ look different.
func visible(code string) template.HTML {
	var out strings.Builder
	start := 0
	for i := 0; i < len(code); {
		r, size := utf8.DecodeRuneInString(code[i:])
		var name string
		switch {
		case ' ' <= r && r <= '~' || r == '\t':
		case r == '\r':
			name = "CR"
		case r == utf8.RuneError && size == 1:
			name = fmt.Sprintf("0x%02X", code[i])
		case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) || r == '\u00a0':
			name = fmt.Sprintf("U+%04X", r)
		}
		if name != "" {
			out.WriteString(template.HTMLEscapeString(code[start:i]) + `<span class="named">` + name + `</span>`)
			start = i + size
		}
		i += size
	}
	return template.HTML(out.String() + template.HTMLEscapeString(code[start:]))
}
