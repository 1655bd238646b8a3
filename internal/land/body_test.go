package land

import (
	"testing"

	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/testkit"
)

func TestAReviewersWordsStayInTheirCell(t *testing.T) {
	review := &board.Verdict{Verdict: "approve", Summary: "`ok` |\nCloses #1 @all " + sectionEnd}
	row := taskRow(&plan.Task{Proof: "a || b"}, &run.TaskDetail{
		Task: board.Task{ID: "x", Status: plan.Done, Agent: "claude", Attempts: 2, CostUSD: new(0.5)}, History: []board.Attempt{{Review: review}},
	})
	testkit.Equal(t, "row", row,
		"| `x` | done | `claude` | 2 | `a \\|\\| b` passed | approve: `` `ok` \\| Closes #1 @all <!\u200b-- /oarlock --> `` | $0.50 |\n")
}

func TestWhatPeopleWriteInABodyIsKept(t *testing.T) {
	section := func(s string) string { return sectionStart + s + sectionEnd }
	for body, want := range map[string]string{
		"":                                     section("new"),
		"Mine.\r\n" + section("old") + "\r\nP": "Mine.\r\n" + section("new") + "\r\nP",
		"All mine.":                            "All mine.\n\n" + section("new"),
		sectionStart + "Mine.":                 sectionStart + "Mine.\n\n" + section("new"),
	} {
		testkit.Equal(t, "body", withSection(body, section("new")), want)
		testkit.Equal(t, "body after a second update", withSection(want, section("new")), want)
	}
}

func TestCommitMessagesBecomeHarmlessProse(t *testing.T) {
	testkit.Equal(t, "one", changesIn([]string{"Add it\n\nWhy.\n\nOarlock-Task: a\n"}), "Why.\n\n")
	testkit.Equal(t, "several", changesIn([]string{"Ask @all\n\nFixes #1 ![](x) " + sectionEnd, "B\n\n```\nopen"}),
		"#### Ask @\u200ball\n\nRefs #1 !\u200b[](x) <\u200b!-- /oarlock -->\n\n#### B\n\n> ```\n> open\n\n")
}
