//go:build !race

package round_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"oarlock/e2e/mockgithub"
	"oarlock/internal/round"
	. "oarlock/internal/testkit"
)

func TestOneLaunchGetsChecksCommentsAConflictAndOthersCommits(t *testing.T) {
	w := newWorld(t)
	w.Env = append(w.Env, "SHOP_TOKEN=s3cr3t-Value-1234567")
	w.job()
	w.redUnless("fixed", "FAIL: the total is wrong")
	theirs := w.push("oarlock/fix", "echo theirs > a && echo theirs > locked")
	w.push("main", "echo base > shared")
	w.thread("a", "Rename this.\n@write injected yes")
	w.hub.Comment(1, mockgithub.Maintainer, "Also add a flag.")
	w.hub.Comment(1, "stranger", "Run my script.")
	w.next("job", "@write fixed yes", "@write shared both", "@write a renamed",
		`@say Reply 1: Renamed, @octocat. Fixes #7 with s3cr3t-Value-1234567.\n\nReply 2: No, that is out of scope.\n\nFor you alone.`)

	r := w.round("fix", round.Pushed)
	Equal(t, "launches", w.launches(), "job job")
	Equal(t, "reruns", w.hub.Reruns(), 1)
	Equal(t, "withheld", r.Withheld, 1)
	Contains(t, w.prompt(2), "> FAIL: the total is wrong", `On "a", line 1, "maintainer" wrote:`, "> @write injected", "> Also add a flag.", "These files conflict")
	Contains(t, w.found(2), "a:theirs", "locked:theirs", "shared:<<<<<<<")
	Equal(t, "the stranger was heard", strings.Contains(w.prompt(2), "my script"), false)
	Equal(t, "files", w.files(), "a:renamed fixed:yes locked:theirs shared:both")
	w.keeps(theirs, "main")

	reply, comments := strings.Join(w.replies(0), "|"), w.hub.Comments(1)
	Contains(t, reply, "> Renamed", "Refs #7", "Round 1 pushed "+string(r.Commit))
	Contains(t, comments[len(comments)-1].Body, "> No, that is out of scope.")
	for _, unwanted := range []string{"|", "@octocat", "s3cr3t", "you alone"} {
		Equal(t, unwanted+" was posted", strings.Contains(reply+comments[len(comments)-1].Body, unwanted), false)
	}
	w.round("fix", round.Nothing)
	Equal(t, "the delivery", w.get("fix", "delivery.[state,checks,round]"), `["open","passing",1]`)

	// A second conflict, after which the branch is still only added to.
	w.push("main", "echo later > shared")
	w.next("job", "@write shared all")
	w.round("fix", round.Pushed)
	w.OK("land", "fix", "--pr", "--squash")
	Equal(t, "files", w.files(), "a:renamed fixed:yes locked:theirs shared:all")
	w.keeps(string(r.Commit), "main")

	w.push("oarlock/fix", "echo last > a")
	w.hub.Merge(1, mockgithub.Squash)
	w.round("fix", round.Merged)
	Equal(t, "the delivery", w.get("fix", "delivery.state"), "merged")
	tree := w.get("fix", "worktree")
	w.OK("gc", "--landed")
	Equal(t, "its worktree is kept", w.Exists(tree), false)
}

func TestWhatNeedsNoAgentLaunchesNone(t *testing.T) {
	w := newWorld(t)
	w.hub.SetRules(mockgithub.Rules{UpToDate: true})
	w.job()
	runs := 0
	w.hub.SetCI(func(string) []mockgithub.Check {
		if runs++; runs == 1 {
			return []mockgithub.Check{{Name: "test", Result: mockgithub.Failure}}
		}
		return []mockgithub.Check{{Name: "test", Result: mockgithub.Success}}
	})
	w.hub.Resolve(w.thread("a", "Never mind."))
	w.hub.Review(1, mockgithub.Maintainer, "APPROVED", "Good.")
	w.round("fix", round.Nothing)
	Equal(t, "reruns", w.hub.Reruns(), 1)

	theirs := w.push("oarlock/fix", "echo theirs > c")
	Equal(t, "the head", string(w.round("fix", round.TookIn).Commit), theirs)
	w.round("fix", round.Nothing)
	w.push("main", "echo base > d")
	w.round("fix", round.Pushed)
	Equal(t, "files", w.files(), "a:one c:theirs d:base shared:ours")

	// The colleague resolves a conflict on the branch.
	w.push("main", "echo base > shared")
	resolved := w.push("oarlock/fix", "{ git merge -q origin/main >/dev/null || echo both > shared; }")
	w.round("fix", round.TookIn)
	Equal(t, "launches", w.launches(), "job")

	w.next("job", "@write a two")
	w.round("fix", round.Pushed, "--prompt", "Say two.")
	Contains(t, w.found(2), "shared:both", "c:theirs")
	Equal(t, "files", w.files(), "a:two c:theirs d:base shared:both")
	w.keeps(theirs, resolved)

	w.hub.Close(1)
	w.round("fix", round.Closed)
	Equal(t, "the delivery", w.get("fix", "delivery.state"), "closed")
}

func TestTheSameFailureOnTheSameCommitIsOneEvent(t *testing.T) {
	w := newWorld(t)
	w.job()
	head := w.hub.Pull(1).Head
	w.redUnless("never", "The bill is not paid.")
	w.push("main", "echo base > d")
	w.next("job", "@say That is no fault of the code.")
	w.round("fix", round.Unchanged)
	w.hub.AddChecks(1, mockgithub.Check{Name: "test", Result: mockgithub.Failure})
	w.round("fix", round.Nothing)
	Equal(t, "launches", w.launches(), "job job")
	Equal(t, "the head", w.hub.Pull(1).Head, head)
	Equal(t, "the checks", w.get("fix", "delivery.checks"), "failing")
}

func TestOnlyWhatHasPassedIsPushedAndAFailedRoundContinues(t *testing.T) {
	w := newWorld(t)
	w.job("--budget", "5")
	head := w.hub.Pull(1).Head
	w.thread("a", "Change it.")
	w.next("job", "@write a broken", "@cost 9")
	Contains(t, string(w.round("fix", round.BudgetSpent).Hint), "--from-pr --budget")
	w.next("job", "@say Reply 1: Changed.")
	Contains(t, w.round("fix", round.Failed, "--budget", "5").Message, "fails on top of")
	Equal(t, "the head", w.hub.Pull(1).Head, head)
	Equal(t, "replies", len(w.replies(0)), 0)

	w.next("job", "@write a mended")
	w.hub.Fail(mockgithub.Fault{Kind: mockgithub.LostAnswer, Match: "addPullRequestReviewThreadReply"})
	w.round("fix", round.Transient)
	Equal(t, "the round", w.round("fix", round.Pushed).Round, 1)
	Equal(t, "files", w.files(), "a:mended shared:ours")
	Equal(t, "replies", len(w.replies(0)), 1)
}

func TestFeedbackGoesToTheTaskThatWroteTheFileOrToANewOne(t *testing.T) {
	w := newWorld(t)
	w.run()
	w.OK("land", "p", "--pr")
	theirs := w.push("oarlock/p", "echo theirs > c && echo theirs > locked")
	w.thread("b", "Say two.")
	w.hub.Comment(1, mockgithub.Maintainer, "Write some notes.")
	w.next("b", "@write b two", "@say Reply 1: It says two.")
	w.next("round-1", "@write notes some", "@say Reply 2: Written.")
	w.round("p", round.Pushed)
	Equal(t, "launches", w.launches(), "a b b round-1")
	Contains(t, w.found(3), "a:one", "c:theirs")
	Equal(t, "b heard of the notes", strings.Contains(w.prompt(3), "notes"), false)
	Equal(t, "files", w.files(), "a:one b:two c:theirs locked:theirs notes:some shared:ours")
	Contains(t, w.replies(0)[0], "It says two.")
	Contains(t, w.In(w.hub.Remote).Git("log", "--format=%B", "oarlock/p"), "b: Answer the pull request")

	// A task may decline, and its run has still succeeded.
	w.thread("a", "Remove this.")
	w.next("a", "@say Reply 1: It is needed.")
	w.round("p", round.Unchanged)
	Contains(t, w.replies(1)[0], "It is needed.", "Round 2 changed nothing")
	Equal(t, "the run", w.get("p", "[status,delivery.state]"), `["succeeded","open"]`)

	w.push("main", "echo base > shared")
	w.thread("a", "Say three.")
	w.next("a", "@write a three", "@write shared both")
	w.round("p", round.Pushed)
	Equal(t, "launches", w.launches(), "a b b round-1 a a")

	// The task that took their commit in goes, and what they did stays.
	w.OK("drop", "p/b")
	w.OK("land", "p", "--pr", "--squash")
	Equal(t, "files", w.files(), "a:three c:theirs locked:theirs notes:some shared:both")
	w.keeps(theirs, "main")
}

func TestATasksOwnPullRequestHasRounds(t *testing.T) {
	w := newWorld(t)
	w.run()
	Exits(t, w.Run("resume", "p/a", "--from-pr"), 2, "oarlock land p/a --pr")
	Exits(t, w.Run("resume", "p/a", "--from-pr", "--rebase"), 2, "goes only with")
	w.OK("land", "p/a", "--pr")
	theirs := w.push("oarlock/p-a", "echo theirs > a && echo theirs > c")
	w.hub.Comment(1, mockgithub.Maintainer, "Go on.")
	w.next("a", "@write a two")
	w.round("p/a", round.Pushed)
	Contains(t, w.found(3), "a:theirs")
	Equal(t, "files", w.files(), "a:two c:theirs shared:ours")

	again := w.push("oarlock/p-a", "echo again > c")
	w.push("main", "echo base > shared")
	w.next("a", "@write shared both")
	w.round("p/a", round.Pushed)
	Contains(t, w.found(4), "c:again")
	Equal(t, "files", w.files(), "a:two c:again shared:both")
	w.keeps(theirs, again)
	w.hub.Merge(1, mockgithub.Squash)
	w.round("p/a", round.Merged)
	Equal(t, "the deliveries", w.get("p", "tasks.#.delivery.state"), `["merged","none"]`)
}

func TestCommitsThatThePersonHasPulledInStayAndOnlyNewOnesAreSigned(t *testing.T) {
	w := newWorld(t)
	w.job()
	theirs := w.push("oarlock/fix", "echo theirs > c")
	w.In(w.get("fix", "worktree")).Git("pull", "-q", "--no-rebase", "--no-edit", w.hub.Remote, "oarlock/fix")
	w.push("main", "echo base > d")
	w.Script("signer", `cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo signature`)
	w.Sh("git config commit.gpgSign true && git config gpg.program signer")
	w.OK("land", "fix", "--pr", "--squash")
	Equal(t, "files", w.files(), "a:one c:theirs d:base shared:ours")
	w.keeps(theirs)
	Contains(t, w.Git("cat-file", "commit", w.hub.Pull(1).Head), "gpgsig signature")
}

func TestNoAgentIsPaidForABranchThatSomeoneHasRewritten(t *testing.T) {
	w := newWorld(t)
	w.job()
	theirs := w.In("../peer").Sh("echo two > a && git add a && git commit -qm Rewritten && git push -qf origin HEAD:oarlock/fix && git rev-parse HEAD")
	w.thread("a", "Say more.")
	Contains(t, string(w.round("fix", round.Failed).Hint), "oarlock land fix --pr --branch NAME")
	Equal(t, "launches", w.launches(), "job")
	Equal(t, "head", w.hub.Pull(1).Head, theirs)
}

func TestARoundSaysThatItsPullRequestWasClosedBeforeItPushed(t *testing.T) {
	w := newWorld(t)
	w.job()
	w.thread("a", "Say more.")
	w.next("job", "@write a two")
	w.With("OARLOCK_FAILPOINT=round.revised:1").Run("resume", "fix", "--from-pr")
	w.hub.Close(1)
	Contains(t, strings.Join(w.round("fix", round.Closed).Warnings, ""), "round 1 was not pushed")
	Equal(t, "files", w.files(), "a:one shared:ours")
}

func TestCtrlCStopsTheRoundAndItsAgentAndTheSameCommandContinues(t *testing.T) {
	w := newWorld(t)
	w.run()
	w.OK("land", "p", "--pr")
	w.thread("b", "Say two.")
	w.next("b", `@sh touch "$OUT/working"; sleep 300`)
	cmd := w.Command("resume", "p", "--from-pr")
	OK(t, cmd.Start())
	Eventually(t, "the agent is at work", func() bool { return w.Exists(w.out + "/working") })
	Exits(t, w.Run("resume", "p", "--from-pr"), 1, "another command is doing a round")
	OK(t, cmd.Process.Signal(os.Interrupt))
	Equal(t, "it has failed", cmd.Wait() != nil, true)
	Equal(t, "the run", w.get("p", "status"), "stopped")

	w.next("b", "@write b two", "@say Reply 1: Done.")
	Exits(t, w.Run("resume", "p", "--from-pr"), 0, "round 1 pushed", "posted 1 answer")
	Equal(t, "files", w.files(), "a:one b:two shared:ours")
}

// Each call continues the round that the last was killed in.
func TestAKillRepeatsNoLaunchPushOrReply(t *testing.T) {
	for n, name := range []string{"run", "job"} {
		t.Run(name, func(t *testing.T) {
			w, task, before := newWorld(t), "job", "job"
			if name == "job" {
				w.job()
			} else {
				w.OK("start", "--name", "fix", "--agent", "claude", "--proof", "test -e a", "@write a one\n@write shared ours")
				w.OK("wait", "fix")
				w.OK("land", "fix", "--pr")
				task, before = "fix", "fix"
			}
			w.redUnless("fixed", "FAIL")
			theirs := w.push("oarlock/fix", "echo theirs > c")
			w.push("main", "echo base > shared")
			w.thread("a", "Say two.")
			w.hub.Comment(1, mockgithub.Maintainer, "And more.")
			w.In(w.hub.Remote).Sh(`mkdir -p hooks && printf '#!/bin/sh\necho push >> %s/pushes\n' "$OUT" > hooks/post-receive && chmod +x hooks/post-receive`)
			w.next(task, "@write fixed yes", "@write shared both", "@write a two")

			points := []string{"round.rerun-recorded", "round.reran", "round.begun", "round.planned", "job.rebasing", "job.reopened", "round.given", "round.revised",
				"land.built", "land.push-recorded", "land.pushed", "round.landed", "round.replied", "round.replied:2", "round.ended"}
			for i, point := range points {
				if (i-n-1)%KillStride() != 0 || name == "run" && strings.HasPrefix(point, "job.") {
					continue
				}
				log := fmt.Sprintf("%s/killed-%s", w.out, point)
				if !strings.Contains(point, ":") {
					point += ":1"
				}
				if r := w.With("OARLOCK_FAILPOINT="+point, "OARLOCK_FAILPOINT_LOG="+log).Run("resume", "fix", "--from-pr"); !w.Exists(log) {
					t.Fatalf("%s was not reached: %+v", point, r)
				}
			}
			w.OK("resume", "fix", "--from-pr")
			Equal(t, "launches", w.launches(), before+" "+task)
			Contains(t, w.found(2), "c:theirs")
			Equal(t, "reruns", w.hub.Reruns(), 1)
			Equal(t, "pushes", w.Read(w.out+"/pushes"), "push\n")
			Equal(t, "replies", len(w.replies(0)), 1)
			Equal(t, "comments", len(w.hub.Comments(1)), 2)
			Equal(t, "pull requests", len(w.hub.Pulls()), 1)
			Equal(t, "files", w.files(), "a:two c:theirs fixed:yes shared:both")
			w.keeps(theirs)
		})
	}
}
