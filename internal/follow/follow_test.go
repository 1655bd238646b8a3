// These tests drive the built program, which has no race detector, so a run with -race would only repeat them.
//go:build !race

package follow_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"oarlock/e2e/mockgithub"
	. "oarlock/internal/testkit"
)

type scene struct {
	*World
	github *mockgithub.Server
}

// newScene has GitHub, whose one check passes, and followers for which a minute is 100 ms.
func newScene(t *testing.T) scene {
	t.Helper()
	t.Parallel()
	w := New(t).UseStandIn()
	w.Env = append(w.Env, "OARLOCK_SPEEDUP=600")
	s := scene{w, mockgithub.Start(w)}
	s.github.SetCI(func(string) []mockgithub.Check { return []mockgithub.Check{{Name: "test", Result: mockgithub.Success}} })
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		t.Log(s.Run("status").Stdout)
		for _, job := range s.get("jobs").Get("#.uuid").Array() {
			t.Log(s.Run("logs", job.Str, "--tail", "20").Stdout)
		}
	})
	return s
}

func (s scene) get(args ...string) gjson.Result {
	return gjson.Parse(s.Run(append([]string{"--json"}, args...)...).Stdout)
}

// work makes the job fix, whose agent follows a script.
func (s scene) work(script string) {
	s.OK("start", "--agent", "claude", "--allow", "shell", "--name", "fix", "--worktree", script)
	s.OK("wait", "fix")
}

func (s scene) awaitQuiet(name string) {
	s.T.Helper()
	Eventually(s.T, name+" to wait for a review", func() bool {
		return s.get("status").Get(`pullRequests.#(name=="`+name+`").doing`).Str == "waits for a review"
	})
}

func (s scene) end(job string) string { return s.get("wait", job, "--timeout", "2m").Get("status").Str }

// needs has each as "name kind".
func (s scene) needs() string {
	var needs []string
	for _, n := range s.get("status").Get("needsYou").Array() {
		needs = append(needs, n.Get("name").Str+" "+n.Get("kind").Str)
	}
	return strings.Join(needs, ", ")
}

// crash kills a job's shim and its command, as a power cut would.
func (s scene) crash(name string) {
	j := s.get("show", name)
	for _, pid := range []string{"shimPid", "pid"} {
		OK(s.T, syscall.Kill(int(j.Get(pid).Int()), syscall.SIGKILL))
	}
	Equal(s.T, "status of "+name, s.end(name), "lost")
}

const eachRound = "@write fix.txt fixed\n@next\n@sh echo more >> fix.txt\n@say Done."

func TestAFollowerIsAJobThatEndsWhenItsPullRequestIsGreenAndApproved(t *testing.T) {
	s := newScene(t)
	s.Write(s.Home+"/.config/oarlock/config.yaml", "keepAwake: false\nmaxAgents: 1\nnotify: cat >> "+s.Root+"/notices\n")
	s.work(eachRound)
	Equal(t, "follower", s.get("land", "fix", "--pr", "--follow").Get("follower").Str, "fix-pr")
	Equal(t, "follower of a second landing", s.get("land", "fix", "--pr", "--follow", "--rounds", "3").Get("follower").Str, "fix-pr")
	s.awaitQuiet("fix")
	Contains(t, s.OK("status"), "Nothing needs you", mockgithub.Address+"/pull/1", "checks passing, round 0 of 3")
	Contains(t, s.OK("report"), "Under way (1)", "followed", "/pull/1, checks passing")
	Contains(t, s.Run("resume", "fix-pr", "--from-pr").Stderr, "follow the pull request of fix")
	Equal(t, "places taken in the fleet", s.get("status").Get("fleet.atWork").Int(), 0)

	s.crash("fix-pr")
	Equal(t, "needs after a crash", s.needs(), "fix-pr lost")
	Equal(t, "why gc leaves it", s.get("gc", "--older-than", "0s").Get(`kept.#(name=="fix").reason`).Str, "followed")
	s.OK("resume", "--interrupted", "--yes")
	Contains(t, s.Run("gc", "--discard", "fix", "--yes").Stderr, "oarlock stop fix-pr")
	Equal(t, "status after a stop", s.get("stop", "fix-pr").Get("status").Str, "stopped")
	s.github.StartThread(1, mockgithub.Maintainer, "fix.txt", 1, "Say more.")
	s.github.Comment(1, mockgithub.Maintainer, "And more.")
	s.github.Fail(mockgithub.Fault{Kind: mockgithub.ServerError, Times: 2})
	s.OK("resume", "fix-pr")
	Eventually(t, "the reply", func() bool { return len(s.github.Pull(1).Threads[0].Comments) == 2 })

	s.github.Review(1, mockgithub.Maintainer, mockgithub.Approved, "")
	Equal(t, "the follower's end", s.end("fix-pr"), "succeeded")
	Equal(t, "pushed file", s.Git("-C", s.github.Remote, "show", "oarlock/fix:fix.txt"), "fixed\nmore")
	Equal(t, "needs", s.needs(), "fix ready-to-merge")
	Equal(t, "need in the report", s.get("report").Get("work.#.need").Raw, `["ready-to-merge"]`)
	Equal(t, "state", s.github.Pull(1).State, "OPEN")
	Eventually(t, "the notice", func() bool { return strings.Contains(s.Read(s.Root+"/notices"), "fix: ready-to-merge") })
	s.OK("dismiss", "fix")
	Equal(t, "needs once dismissed", s.needs()+s.get("report").Get("work.0.need").Str, "")
	Equal(t, "pull requests once dismissed", s.get("status").Get("pullRequests.#").Int(), 0)
}

func TestAFollowerGivesUpWhenItsRoundsAreSpentOrARoundChangesNothing(t *testing.T) {
	s := newScene(t)
	s.work("@write fix.txt fixed\n@next\n@write fix.txt better\n@next\n@say It is right as it is.")
	s.OK("land", "fix", "--pr", "--follow", "--rounds", "1")
	s.github.Comment(1, mockgithub.Maintainer, "Do better.")
	Eventually(t, "the first round", func() bool { return len(s.github.Pull(1).Comments) == 2 })
	s.github.Comment(1, mockgithub.Maintainer, "Better still.")
	Equal(t, "the follower's end", s.end("fix-pr"), "failed")
	Equal(t, "needs", s.needs(), "fix pull-request")
	Equal(t, "action", s.get("status").Get("needsYou.0.action").Str, "oarlock resume fix-pr")
	Equal(t, "launches", s.get("show", "fix").Get("launches").Int(), 2)

	// It is killed just after the round, and must still tell of it.
	s.With("OARLOCK_FAILPOINT=follow.answered:1").OK("resume", "fix-pr")
	Equal(t, "the end of the killed one", s.end("fix-pr"), "failed")
	Equal(t, "needs after the kill", s.needs(), "fix-pr failed")
	s.OK("resume", "fix-pr")
	Equal(t, "the follower's second end", s.end("fix-pr"), "failed")
	Equal(t, "needs after a round that changed nothing", s.needs(), "fix pull-request")
	Equal(t, "launches in all", s.get("show", "fix").Get("launches").Int(), 3)
}

func TestAFollowerPushesARevisionAndMergesOnceNoThreadIsOpen(t *testing.T) {
	s := newScene(t)
	s.work(eachRound)
	s.OK("land", "fix", "--pr")
	thread := s.github.StartThread(1, "stranger", "fix.txt", 1, "Wait.")
	s.OK("land", "fix", "--pr", "--follow", "--merge")
	s.awaitQuiet("fix")
	s.OK("resume", "fix", "--prompt", "@write fix.txt revised")
	Eventually(t, "the push", func() bool { return s.Git("-C", s.github.Remote, "show", "oarlock/fix:fix.txt") == "revised" })

	s.github.Fail(mockgithub.Fault{Kind: mockgithub.LostAnswer, Match: "mergePullRequest"})
	s.github.Resolve(thread)
	Equal(t, "the follower's end", s.end("fix-pr"), "succeeded")
	Equal(t, "merged file", s.Git("-C", s.github.Remote, "show", "main:fix.txt"), "revised")
	Equal(t, "delivery", s.get("show", "fix").Get("delivery.state").Str, "merged")
	Equal(t, "needs", s.needs(), "")
	Contains(t, s.get("gc", "--landed").Get("removed.#.name").Raw, "fix")
}

func TestStatusSaysWhyAFollowerHasFailed(t *testing.T) {
	s := newScene(t)
	s.work(eachRound)
	s.OK("land", "fix", "--pr", "--follow")
	s.OK("stop", "fix-pr")
	s.With("GH_TOKEN=", "GH_ENTERPRISE_TOKEN=").OK("resume", "fix-pr")
	Equal(t, "the follower's end", s.end("fix-pr"), "failed")
	Contains(t, s.OK("status"), "gh auth login", "oarlock resume fix-pr")
}

func TestWhatCannotBeFollowedOrTakenIsRefused(t *testing.T) {
	s := newScene(t)
	take := "start --agent claude --label bot "
	for line, want := range map[string]string{
		"land fix --follow":                 "add --pr",
		"land fix --pr --merge":             "add --pr --follow",
		"land fix --pr --follow --rounds 0": "--rounds 1 or more",
		"start --label bot":                 "add --agent",
		"start --agent claude --merge Go":   "add --label",
		take + "--every 10m":                "dailyBudget",
		take + "--every 1s":                 "rate limit",
		take + "--every 0s":                 "--every is 0",
		take + "--max-open 0":               "--max-open 1 or more",
		take + "--issue 1":                  "neither --issue",
		take + "--base nowhere":             "has no branch",
		"follower 1234":                     "only oarlock itself",
	} {
		r := s.Run(strings.Fields(line)...)
		Contains(t, fmt.Sprintf("%s: exit %d: %s", line, r.Status, r.Stderr), "exit 2", want)
	}
	Equal(t, "jobs", s.get("jobs").Get("#").Int(), 0)
}

func TestTheDashboardShowsAndResumesAFollower(t *testing.T) {
	s := newScene(t)
	s.OK("start", "--name", "fix", "--worktree", "--", "touch fix.txt")
	s.OK("wait", "fix")
	d := s.Dashboard()
	ask := func(method, path string) string {
		request := Must(http.NewRequest(method, d.Origin+path, strings.NewReader("confirmed=yes")))(t)
		request.Header = http.Header{"Authorization": {"Bearer " + d.Token}, "Origin": {d.Origin}, "Content-Type": {"application/x-www-form-urlencoded"}}
		answer, err := http.DefaultClient.Do(request)
		OK(t, err)
		defer answer.Body.Close()
		return string(Must(io.ReadAll(answer.Body))(t))
	}
	Contains(t, ask("GET", "/jobs/fix/diff"), "Open and follow")
	Contains(t, ask("POST", "/jobs/fix/land?pr&follow"), "the job fix-pr follows it")
	s.awaitQuiet("fix")
	Equal(t, "pull requests", gjson.Get(ask("GET", "/api/status"), "pullRequests|@ugly").Raw, s.get("status").Get("pullRequests|@ugly").Raw)
	Contains(t, ask("GET", "/"), `href="`+mockgithub.Address+`/pull/1"`, "passing", "0 of 5")

	// A command has no agent to answer with.
	s.github.Comment(1, mockgithub.Maintainer, "Why?")
	Equal(t, "the follower's end", s.end("fix-pr"), "failed")
	resume := "/jobs/" + s.get("show", "fix-pr").Get("uuid").Str + "/resume"
	Contains(t, ask("GET", "/"), "has a pull request that is stuck", resume)
	s.github.Close(1)
	ask("POST", resume)
	Equal(t, "the end of the resumed one", s.end("fix-pr"), "succeeded")
	Equal(t, "delivery", s.get("show", "fix").Get("delivery.state").Str, "closed")
}

func TestAnAgentMayFollowItsOwnWorkThroughMCPButNotMergeIt(t *testing.T) {
	s := newScene(t)
	maya := s.Agent()
	maya.Run("start", "--name", "fix", "--worktree", "--", "touch fix.txt")
	s.OK("wait", "fix")
	Contains(t, maya.Run("land", "fix", "--pr", "--follow", "--merge").Stderr, "only the person")
	Contains(t, maya.Run("start", "--agent", "claude", "--label", "bot").Stderr, "only the person")
	session := Must(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: s.Command("mcp", "--jobs")}, nil))(t)
	defer session.Close()
	call := func(tool string, arguments map[string]any) string {
		params := &sdk.CallToolParams{Name: tool, Arguments: arguments, Meta: sdk.Meta{"sessionId": maya.ConversationID}}
		return Must(session.CallTool(t.Context(), params))(t).Content[0].(*sdk.TextContent).Text
	}
	Contains(t, call("land", map[string]any{"name": "fix", "pr": true, "follow": true, "merge": true}), "only the person")
	Equal(t, "follower", gjson.Get(call("land", map[string]any{"name": "fix", "pr": true, "follow": true, "rounds": 2}), "follower").Str, "fix-pr")
	s.awaitQuiet("fix")
	Equal(t, "last round", s.get("status").Get("pullRequests.0.lastRound").Int(), 2)
	Equal(t, "status after a stop", gjson.Get(call("stop", map[string]any{"name": "fix-pr"}), "status").Str, "stopped")
	Equal(t, "a round by hand", gjson.Get(call("resume", map[string]any{"name": "fix", "fromPr": true}), "outcome").Str, "nothing")
}

func TestEachTaskOfARunCanHaveItsOwnFollower(t *testing.T) {
	s := newScene(t)
	s.Write("../plan.yaml", "{name: night, tasks: [{id: api, run: touch api}, {id: web, run: touch web}, {id: rest, run: touch rest}]}")
	s.OK("run", "../plan.yaml")
	s.github.SetRules(mockgithub.Rules{Approval: true})
	Equal(t, "followers", s.get("land", "night/API", "night/web", "--pr", "--follow", "--merge").Get("#.follower").Raw, `["night-api-pr","night-web-pr"]`)
	s.awaitQuiet("night/api")
	s.github.Review(1, mockgithub.Maintainer, mockgithub.Approved, "")
	Equal(t, "the end of the approved one's", s.end("night-api-pr"), "succeeded")
	Equal(t, "deliveries", s.get("show", "night").Get("tasks.#.delivery.state").Raw, `["merged","open","none"]`)
	Equal(t, "followed", s.get("report").Get("work.#(followed==true)#.name").Raw, `["night/web"]`)
	s.OK("drop", "night/web")
	Equal(t, "the end of the dropped one's", s.end("night-web-pr"), "succeeded")
	Equal(t, "state of the dropped one", s.github.Pull(2).State, "OPEN")
}
