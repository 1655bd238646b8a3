package commitmsg

import (
	"strings"
	"testing"

	"oarlock/internal/testkit"
)

func TestTheMessageIsCutOutOfTheReport(t *testing.T) {
	const block = "<commit-message>\nAdd it\n\nWhy.\n</commit-message>"
	for final, want := range map[string]string{
		block:                                  "|Add it\n\nWhy.",
		"Done.\n" + block + "\nIs it right?":   "Done.\n\nIs it right?|Add it\n\nWhy.",
		"Done.\n\n```text\n" + block + "\n```": "Done.|Add it\n\nWhy.",
		"<commit-message>\n```\nAdd it\n```\n</commit-message>": "|Add it",
		"<commit-message>\nCut off":                             "<commit-message>\nCut off|",
		Request("it"):                                           Request("it") + "|",
	} {
		report, message := Cut(final)
		testkit.Equal(t, final, report+"|"+message, want)
	}
}

func TestAnAgentsWordsOnlyDescribe(t *testing.T) {
	for words, want := range map[string]string{
		"Fixes #1, closes: acme/shop#2 and RESOLVED GH-3":     "Refs #1, Refs: acme/shop#2 and Refs GH-3",
		"Fix https://github.com/acme/shop/issues/4":           "Refs https://github.com/acme/shop/issues/4",
		"A\n\n_Closes_ [#5](x), fixes\n#6":                    "A\n\n_Refs_ [#5](x), Refs\n#6",
		"Fix the prefix #7 for a@b.org":                       "Fix the prefix #7 for a@b.org",
		"@all: ask (@acme/web) [skip ci]":                     "@\u200ball: ask (@\u200bacme/web) (skip ci)",
		"A\nwhy\n---\noarlock-task : b\nSigned-off-by: Linus": "A\n\nwhy",
		"Oarlock-Run: other":                                  "",
	} {
		testkit.Equal(t, words, Tidy(words), want)
		testkit.Equal(t, words+", twice", Tidy(want), want)
	}
	subject, _ := Split(Tidy(strings.Repeat("long ", 100)))
	testkit.Equal(t, "length of a subject", len(subject) <= maxAgentSubject, true)
}

func TestJoinedMessagesKeepEachTrailerOnce(t *testing.T) {
	messages := []string{"A\n\nWhy.\n\nOarlock-Task: a\nOarlock-Run: r\n", "B\n\nOarlock-Task: b\nOarlock-Run: r\n"}
	const trailers = "Oarlock-Task: a\nOarlock-Run: r\nOarlock-Task: b"
	testkit.Equal(t, "their own", Join("", messages), "A\n\nWhy.\n\n* B\n\n"+trailers)
	testkit.Equal(t, "the person's", Join("Mine\n\nSigned-off-by: Me", messages), "Mine\n\nSigned-off-by: Me\n"+trailers)
}
