package plan

import (
	"slices"
	"strings"
)

// Wildcards among the characters of a path element.
const (
	anyRun  rune = -1 // * and, to be safe, a class in brackets
	anyRune rune = -2 // ?
)

// outline is a glob without braces, in lower case and taken apart, to be compared with another.
type outline struct {
	elements [][]rune // nil stands for **
	// unlikely marks the reading of a name such as README.md as a folder. Were that taken at face value,
	// README.md would overlap **/*.go.
	unlikely bool
}

func outlines(glob string) []outline {
	var list []outline
	for _, alternative := range alternatives(fold(glob)) {
		stem, isFolder := strings.CutSuffix(alternative, "/")
		var elements [][]rune
		for element := range strings.SplitSeq(stem, "/") {
			if element == "**" {
				elements = append(elements, nil)
			} else {
				elements = append(elements, symbols(element))
			}
		}
		last := stem[strings.LastIndexByte(stem, '/')+1:]
		if !isFolder {
			list = append(list, outline{elements: elements})
		}
		if isFolder || endsInName(stem) || strings.HasSuffix(last, "]") {
			unlikely := !isFolder && strings.LastIndexByte(last, '.') > 0
			list = append(list, outline{elements: append(slices.Clip(elements), nil), unlikely: unlikely})
		}
	}
	return list
}

// symbols reads one element of a glob.
func symbols(element string) []rune {
	list := []rune{}
	escaped, inClass := false, false
	for _, c := range element {
		switch {
		case escaped:
			escaped = false
			if !inClass {
				list = append(list, c)
			}
		case c == '\\':
			escaped = true
		case inClass:
			inClass = c != ']'
		case c == '*' || c == '[':
			list, inClass = append(list, anyRun), c == '['
		case c == '?':
			list = append(list, anyRune)
		default:
			list = append(list, c)
		}
	}
	return list
}

// anyOverlap reports whether some path could be covered by both lists.
func anyOverlap(as, bs []outline) bool {
	for _, a := range as {
		for _, b := range bs {
			if !a.doubts(b) && !b.doubts(a) && meet(a.elements, b.elements, isAnyDepth, elementsMeet) {
				return true
			}
		}
	}
	return false
}

// doubts reports whether other could reach the unlikely folder only through a **.
func (o outline) doubts(other outline) bool {
	return o.unlikely && slices.ContainsFunc(other.elements[:min(len(other.elements), len(o.elements)-1)], isAnyDepth)
}

func isAnyDepth(element []rune) bool { return element == nil }

func elementsMeet(a, b []rune) bool {
	return meet(a, b,
		func(c rune) bool { return c == anyRun },
		func(c, d rune) bool { return c == d || c == anyRune || d == anyRune })
}

// meet reports whether some sequence matches both patterns, in which a star stands for any run of items.
// It serves for the elements of a path and for the characters of an element.
func meet[T any](a, b []T, isStar func(T) bool, agree func(T, T) bool) bool {
	for len(a) > 0 && len(b) > 0 && !isStar(a[0]) && !isStar(b[0]) {
		if !agree(a[0], b[0]) {
			return false
		}
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && !isStar(a[len(a)-1]) && !isStar(b[len(b)-1]) {
		if !agree(a[len(a)-1], b[len(b)-1]) {
			return false
		}
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	if slices.ContainsFunc(b, isStar) {
		if slices.ContainsFunc(a, isStar) {
			return true // the ends agree, and each one's star takes the other's middle
		}
		a, b = b, a
	}

	// Only a may have stars. On a mismatch, its latest star takes one more item of b.
	i, j, star, taken := 0, 0, -1, 0
	for j < len(b) {
		switch {
		case i < len(a) && isStar(a[i]):
			star, taken = i, j
			i++
		case i < len(a) && agree(a[i], b[j]):
			i, j = i+1, j+1
		case star >= 0:
			taken++
			i, j = star+1, taken
		default:
			return false
		}
	}
	return !slices.ContainsFunc(a[i:], func(item T) bool { return !isStar(item) })
}

// Overlap reports whether some path could be covered by both globs.
func Overlap(a, b string) bool { return anyOverlap(outlines(a), outlines(b)) }
