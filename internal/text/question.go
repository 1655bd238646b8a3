package text

import (
	"cmp"
	"slices"
	"strings"
)

const maxQuestion = 2000

// QuestionIn is the question that an agent's final text ends on, with any choices that it lists, or "".
func QuestionIn(report string) string {
	lines := strings.Split(strings.TrimSpace(report), "\n")
	// It may be followed by its choices, and by one more paragraph such as "Let me know."
	const paragraphs = 2
	seen := 0
	for i, line := range slices.Backward(lines) {
		line = strings.TrimSpace(line)
		switch {
		case strings.HasPrefix(line, "```"):
			return ""
		case asks(line) && (seen == 0 || isShort(lines[i+1:])):
			return Cap(strings.TrimSpace(strings.Join(lines[i:], "\n")), maxQuestion)
		case line == "" || isListed(line):
		default:
			seen++
			if seen >= paragraphs {
				return ""
			}
		}
	}
	return ""
}

// asks looks for a question mark that ends a sentence, unlike one in a URL or in code.
func asks(line string) bool {
	return slices.ContainsFunc(strings.Fields(line), func(word string) bool {
		return strings.HasSuffix(strings.TrimRight(word, "*_)\"'”»"), "?") && len(word) > 1 || strings.Contains(word, "？")
	}) || strings.HasSuffix(line, " ?")
}

func isListed(line string) bool {
	mark, _, _ := strings.Cut(line, " ")
	return mark == "-" || mark == "*" || mark == "•" || len(mark) <= len("(10)") && strings.ContainsAny(mark[max(0, len(mark)-1):], ".)")
}

// isShort tells a closing remark from the answer to a question that the agent has put to itself.
func isShort(lines []string) bool {
	const remark = 120
	return !slices.ContainsFunc(lines, func(line string) bool { return !isListed(strings.TrimSpace(line)) && len(line) > remark })
}

// Gist is the start of an agent's report on one line, without the headings and list marks of Markdown.
func Gist(report string, limit int) string {
	var lines []string
	for line := range strings.Lines(Cap(report, 4*limit)) {
		line = strings.TrimSpace(line)
		if !strings.HasPrefix(strings.TrimLeft(line, "#"), " ") && !strings.HasPrefix(line, "```") {
			lines = append(lines, strings.TrimPrefix(strings.ReplaceAll(line, "**", ""), "- "))
		}
	}
	return cmp.Or(Line(strings.Join(lines, " "), limit), Line(report, limit))
}
