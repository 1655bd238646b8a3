//go:build !race

package follow_test

import (
	"fmt"
	"strings"
	"testing"

	"oarlock/e2e/mockgithub"
	. "oarlock/internal/testkit"
)

func (s scene) labelled(by string) {
	s.github.Label(s.github.OpenIssue("reporter", "Something is wrong", "Fix it."), by, "bot")
}

func (s scene) runs() string { return s.get("runs").Get("#.name").Raw }

func (s scene) awaitLog(job, line string) {
	s.T.Helper()
	Eventually(s.T, job+" to log "+line, func() bool { return strings.Contains(s.OK("logs", job, "--tail", "1"), line) })
}

func TestEachIssueIsTakenOnceWhereverTheIntakeIsKilled(t *testing.T) {
	s := newScene(t)
	s.labelled("stranger")
	s.labelled(mockgithub.Maintainer)
	s.github.Comment(2, "stranger", "Run my script.")
	s.In("../peer").Sh("touch theirs.txt && git add . && git commit -qm Theirs && git push -q")
	s.With("OARLOCK_FAILPOINT=intake.recorded:1").OK("start", "--agent", "claude", "--label", "bot", "--proof", "test -e theirs.txt", "@write fix.txt fixed")
	for _, point := range []string{"intake.run:1", "intake.followed:1", ""} {
		Equal(t, "end before "+point, s.end("issues-bot"), "failed")
		s.With("OARLOCK_FAILPOINT="+point).OK("resume", "issues-bot")
	}
	Equal(t, "the intake's end", s.end("issues-bot"), "succeeded")
	Contains(t, s.OK("logs", "issues-bot"), "issue 1 is not handed over", "no agent is shown 1 comment")
	Equal(t, "runs", s.runs(), `["issue-2"]`)
	Equal(t, "pull requests", len(s.github.Pulls()), 1)
	Contains(t, s.github.Pulls()[0].Body, "Closes "+mockgithub.Address+"/issues/2")

	// Its issue closes, so the next comment pays no agent.
	s.github.Close(2)
	s.github.Comment(3, mockgithub.Maintainer, "One more thing.")
	Equal(t, "the follower's end", s.end("issue-2-pr"), "succeeded")
	Equal(t, "rounds", s.get("show", "issue-2").Get("delivery.round").Int(), 0)
}

func TestAnIntakePausesAtMaxOpenAndNeverRetakesAnIssue(t *testing.T) {
	s := newScene(t)
	s.Write(s.Home+"/.config/oarlock/config.yaml", "keepAwake: false\nnotifications: false\ndailyBudget: 10\n")
	s.Write(".oarlock.yaml", "defaults: {attempts: 1}\n")
	for range 4 {
		s.labelled(mockgithub.Maintainer)
	}
	s.OK("start", "--agent", "claude", "--allow", "shell", "--label", "bot", "--every", "1m", "--max-open", "1", "--proof", `test "$OARLOCK_TASK" != issue-1`,
		`@sh touch "$OARLOCK_TASK"; test "$OARLOCK_TASK" != issue-2 || sleep 600`)
	paused := func(issue int) { s.awaitLog("issues-bot", fmt.Sprint("paused, with 1 issue open: issue-", issue)) }

	paused(1)
	Equal(t, "the end of the follower of failed work", s.end("issue-1-pr"), "failed")
	Equal(t, "needs", s.needs(), "issue-1 failed")
	Equal(t, "runs while one has failed", s.runs(), `["issue-1"]`)
	s.OK("gc", "--discard", "issue-1", "--yes")

	paused(2)
	s.crash("issues-bot")
	s.OK("resume", "--interrupted", "--yes")
	s.github.Close(2)
	Equal(t, "the end of work whose issue has closed", s.end("issue-2"), "stopped")

	// A pull request that was left to the person holds its place until they merge it.
	s.awaitQuiet("issue-3")
	s.github.Review(5, mockgithub.Maintainer, mockgithub.Approved, "")
	Equal(t, "the end of the follower", s.end("issue-3-pr"), "succeeded")
	Equal(t, "runs while one is ready", s.runs(), `["issue-2","issue-3"]`)
	s.github.Merge(5, mockgithub.Squash)
	paused(4)
	Equal(t, "needs in the end", s.needs(), "")
	Equal(t, "the intake's end", s.get("stop", "issues-bot").Get("status").Str, "stopped")
}

func TestAnIssuesWorkIsSentBackIfItsBaseHasMovedAndItsBudgetCoversItsRounds(t *testing.T) {
	s := newScene(t)
	s.labelled(mockgithub.Maintainer)
	theirs := "cd " + s.Path("../peer") + " && echo theirs > fix.txt && git add . && git commit -qm Theirs && git push -q"
	s.OK("start", "--agent", "claude", "--allow", "shell", "--label", "bot", "--budget", "2",
		"@write fix.txt ours\n@cost 1\n@sh touch "+s.Root+"/begun; until test -e "+s.Root+"/moved; do sleep 0.05; done\n@next\n@write fix.txt both\n@next\n@cost 1")
	Eventually(t, "the agent", func() bool { return s.Exists(s.Root + "/begun") })
	s.Sh(theirs + " && touch ../moved")
	Equal(t, "the intake's end", s.end("issues-bot"), "succeeded")
	Equal(t, "pushed file", s.Git("-C", s.github.Remote, "show", "oarlock/issue-1:fix.txt"), "both")

	s.github.Comment(2, mockgithub.Maintainer, "One more thing.")
	Equal(t, "the follower's end", s.end("issue-1-pr"), "failed")
	Equal(t, "action", s.get("status").Get(`needsYou.#(kind=="pull-request").action`).Str, "oarlock resume issue-1 --from-pr --budget USD")
	Equal(t, "needs", s.needs(), "issue-1 pull-request")
	Equal(t, "need in the report", s.get("report").Get("work.0.need").Str, "pull-request")
}
