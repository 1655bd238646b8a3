// Package commitmsg words commit messages, and keeps an agent's from doing more than describing a change. It is pure.
package commitmsg

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"oarlock/internal/text"
)

const (
	// MaxSubject is the length of a first line that oarlock makes itself.
	MaxSubject = 72
	// An agent's is cut only if it is far longer, since half a subject says less than a long one.
	maxAgentSubject = 120
	maxAgentBody    = 8 << 10
)

const (
	blockStart = "<commit-message>"
	blockEnd   = "</commit-message>"
)

// Request asks an agent to end with a message. what names the change. No line of it starts a block, so an echo of it is none.
func Request(what string) string {
	return "If you have changed files, close your final answer with a commit message for " + what + ", between a line " + blockStart + " and a line " + blockEnd +
		": a short subject in this repository's style, an empty line, and why. Leave doubts and questions out of it, and add no trailers."
}

// Cut takes the message that Request asks for out of an agent's final text. It is "" if there is none.
func Cut(final string) (report, message string) {
	start := strings.LastIndex("\n"+final, "\n"+blockStart)
	if start < 0 {
		return final, ""
	}
	message, after, closed := strings.Cut(final[start+len(blockStart):], blockEnd)
	if !closed {
		return final, ""
	}
	before, after := strings.TrimSpace(final[:start]), strings.TrimSpace(after)
	// Some models put the block in a code fence, or a fence in the block.
	if last := strings.LastIndex(before, "\n") + 1; strings.HasPrefix(before[last:], "```") && strings.HasPrefix(after, "```") {
		before, after = strings.TrimSpace(before[:last]), strings.TrimSpace(after[len("```"):])
	}
	message = strings.TrimSpace(message)
	if inner, fenced := strings.CutSuffix(message, "```"); fenced && strings.HasPrefix(message, "```") {
		_, message, _ = strings.Cut(inner, "\n")
	}
	return strings.TrimSpace(before + "\n\n" + after), strings.TrimSpace(message)
}

// FromPrompt makes a message of a prompt: its first line, and the start of what that does not say.
func FromPrompt(prompt string) string {
	prompt = strings.TrimSpace(strings.ReplaceAll(prompt, "\r\n", "\n"))
	first, body, _ := strings.Cut(prompt, "\n")
	first = strings.TrimSpace(strings.TrimLeft(first, "#"))
	if len(first) > MaxSubject {
		body = prompt
	}
	return strings.TrimSpace(text.Line(first, MaxSubject) + "\n\n" + text.Clean(text.Cap(strings.TrimSpace(body), 2000)))
}

type patterns struct{ closing, mention, skipsChecks, ownTrailer, trailer, divider *regexp.Regexp }

var compiled = sync.OnceValue(func() patterns {
	return patterns{
		// The keywords are GitHub's and GitLab's.
		closing: regexp.MustCompile(`(?i)(^|[^a-z0-9])(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?)` +
			`([\s\p{Z}:*_~\[(<\\]*(?:issues?\s+)?(?:[\w./-]*#\d|gh-\d|https?://\S+/(?:issues|pull|work_items)/\d))`),
		mention:     regexp.MustCompile(`(^|[^A-Za-z0-9])@([A-Za-z0-9])`),
		skipsChecks: regexp.MustCompile(`(?i)\[((?:skip|no)[ _-](?:ci|actions)|(?:ci|actions)[ _-]skip)\]`),
		ownTrailer:  regexp.MustCompile(`(?i)^\s*(oarlock-[\w-]+|skip-checks)\s*:`),
		trailer:     regexp.MustCompile(`(?i)^\s*([\w-]+-by|change-id)\s*:`),
		// Git takes what follows for a patch, and would look for the trailers above it.
		divider: regexp.MustCompile(`^(---(\s|$)|. -+ >8 -+)`),
	}
})

// Defuse makes a text mention nobody, close no issue and skip no checks on a forge. "Fixes #12" becomes "Refs #12",
// and a space of no width follows the @ of a name.
func Defuse(s string) string {
	p := compiled()
	s = p.closing.ReplaceAllString(s, "${1}Refs$2")
	return p.skipsChecks.ReplaceAllString(p.mention.ReplaceAllString(s, "$1@\u200b$2"), "($1)")
}

// Reworded is the message of a commit that an agent has made and that lands as it is. It loses the trailers that only
// oarlock writes, but for those in keep.
func Reworded(message string, keep ...string) string {
	return Defuse(without(message, func(line string) bool { return compiled().ownTrailer.MatchString(line) && !slices.Contains(keep, line) }))
}

// Tidy makes a message of an agent's words, for oarlock to put its own trailers under. It is "" if they say nothing.
func Tidy(words string) string {
	words = without(text.Clean(words), func(line string) bool { return isTrailer(line) || compiled().divider.MatchString(line) })
	subject, body, _ := strings.Cut(strings.TrimSpace(words), "\n")
	if len(subject) > maxAgentSubject {
		body = words
	}
	return Defuse(strings.TrimSpace(text.Line(subject, maxAgentSubject) + "\n\n" + text.Cap(strings.TrimSpace(body), maxAgentBody)))
}

func isTrailer(line string) bool {
	return compiled().ownTrailer.MatchString(line) || compiled().trailer.MatchString(line)
}

func without(s string, drop func(line string) bool) string {
	return strings.Join(slices.DeleteFunc(strings.Split(s, "\n"), drop), "\n")
}

// Split gives a message's first line, and the rest without its trailers.
func Split(message string) (subject, body string) {
	subject, body, _ = strings.Cut(strings.TrimSpace(message), "\n")
	return subject, strings.TrimSpace(without(body, isTrailer))
}

// Join is the message of one commit that stands for several. It has all of their trailers, under words if there are any,
// and else under their own.
func Join(words string, messages []string) string {
	var paragraphs, trailers []string
	for i, message := range messages {
		subject, body := Split(message)
		if i > 0 {
			subject = "* " + subject
		}
		paragraphs = append(paragraphs, strings.TrimSpace(subject+"\n\n"+body))
	}
	if words = strings.TrimSpace(words); words != "" {
		subject, body := Split(words)
		paragraphs, messages = []string{strings.TrimSpace(subject + "\n\n" + body)}, append([]string{words}, messages...)
	}
	for _, message := range messages {
		for _, line := range strings.Split(message, "\n")[1:] {
			if isTrailer(line) && !slices.Contains(trailers, line) {
				trailers = append(trailers, line)
			}
		}
	}
	return strings.TrimSpace(strings.Join(append(paragraphs, strings.Join(trailers, "\n")), "\n\n"))
}
