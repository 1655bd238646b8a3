package text_test

import (
	"testing"

	"oarlock/internal/text"
)

func TestAQuestionIsWhatAReportEndsOn(t *testing.T) {
	for report, want := range map[string]string{
		"I have read it.\n\nThe old table or the new one?":  "The old table or the new one?",
		"Which one?\n1. old\n2. new\n\nLet me know.":        "Which one?\n1. old\n2. new\n\nLet me know.",
		"**Shall I drop v1?**\r\n":                          "**Shall I drop v1?**",
		"See https://example.com/?q=1":                      "",
		"Why did it fail?\n\nThe clock.\n\nIt is fixed.":    "",
		"It now reads:\n```\nif ready? then\nvalid?\n```\n": "",
		"": "",
	} {
		if got := text.QuestionIn(report); got != want {
			t.Errorf("%q ends on %q, want %q", report, got, want)
		}
	}
}
