// Package text keeps other people's text harmless and short, and reads what people write.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// Clean makes s safe for a terminal. Lines and tabs stay; any other control character, and any
// that reorders text, shows as U+FFFD.
func Clean(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case ' ' <= r && r <= '~' || r == '\n' || r == '\t':
			return r
		case r == '\r':
			return -1
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return utf8.RuneError
		}
		return r
	}, s)
}

// Line is s cleaned, on one line and at most limit bytes long.
func Line(s string, limit int) string {
	var line strings.Builder
	for word := range strings.FieldsSeq(s) {
		if line.Len() > limit {
			break
		}
		if line.Len() > 0 {
			line.WriteByte(' ')
		}
		line.WriteString(Clean(Cap(word, limit+utf8.UTFMax+len(ellipsis))))
	}
	return Cap(line.String(), limit)
}

const ellipsis = "…"

// Cap cuts s to at most limit bytes, between characters, and marks the cut.
func Cap(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	if limit < len(ellipsis) {
		return ""
	}
	return strings.ToValidUTF8(s[:limit-len(ellipsis)], "") + ellipsis
}

// Shorten cuts the middle out of a name that has more than so many letters, since those of a group differ at the end.
func Shorten(name string, limit int) string {
	letters := []rune(name)
	if len(letters) <= limit {
		return name
	}
	head := limit / 3
	return string(letters[:head]) + ellipsis + string(letters[len(letters)-(limit-head-1):])
}

// HeadTail cuts the middle out of s so that it is at most limit bytes long, and says so in its place.
func HeadTail(s string, limit int) string {
	const mark = "\n[… cut here; the log has it all …]\n"
	if len(s) <= limit || limit < len(mark) {
		return Cap(s, limit)
	}
	half := (limit - len(mark)) / 2
	return strings.ToValidUTF8(s[:half], "") + mark + strings.ToValidUTF8(s[len(s)-half:], "")
}

// Quote gives a model a short text as one quoted line, which the text cannot close.
func Quote(s string, limit int) string {
	return strconv.Quote(Line(s, limit))
}

// QuoteBlock gives a model a longer text with "> " before each line, so no line can pass for an instruction.
// The limit counts the text without those marks.
func QuoteBlock(s string, limit int) string {
	s = Clean(HeadTail(strings.TrimRight(s, "\r\n"), limit))
	return "> " + strings.NewReplacer("\n", "\n> ", "\u2028", "\n> ", "\u2029", "\n> ").Replace(s)
}

// LastLines is the last n lines of s.
func LastLines(s string, n int) string {
	lines := strings.Split(strings.TrimRight(s, "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

// Count writes "1 task" or "2 tasks".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Some joins the first n items with commas, and counts the rest.
func Some(items []string, n int) string {
	if len(items) <= n {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:n], ", "), len(items)-n)
}

// Paragraphs builds a prompt.
type Paragraphs []string

// Add formats one more.
func (p *Paragraphs) Add(format string, args ...any) { *p = append(*p, fmt.Sprintf(format, args...)) }

func (p Paragraphs) String() string { return strings.Join(p, "\n\n") + "\n" }

// Shell writes words as a command line that any shell reads back as exactly those words.
func Shell(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		var err error
		if quoted[i], err = syntax.Quote(word, syntax.LangPOSIX); err != nil {
			// POSIX has no escape for a control character, but single quotes keep one as it is.
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
