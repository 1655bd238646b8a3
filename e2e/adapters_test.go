//go:build e2e

package e2e

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/testkit"
)

func TestAJobIsGuardedAndResumesAndMeetsALimit(t *testing.T) {
	t.Parallel()
	for _, cli := range []mockmodel.CLI{mockmodel.Gemini, mockmodel.OpenCode} {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			w := NewWorld(t, cli)
			w.OK("init") // so the job has each hook twice
			holder := w.Agent()
			holder.Write("held.txt", heldContent)
			mailed := make(chan struct{})
			helper := w.Model.Script("HELP",
				mockmodel.Write(w.Path("held.txt"), "overwritten\n").After(mailed), mockmodel.Write(w.Path("own.txt"), "mine\n"))
			lane := w.Model.Script("FIRST",
				mockmodel.Delegate("HELP me"), mockmodel.Read(w.Path("own.txt")), mockmodel.Shell("touch started; sleep 600"))
			w.OK("start", "--name", "job", "--agent", cli, "--allow", "shell", "FIRST prompt")
			w.AwaitRequests(helper, 1)
			w.OK("send", "job", "mail for the main agent")
			close(mailed)
			testkit.Eventually(t, "the tool call", func() bool { return w.Exists("started") })
			testkit.Contains(t, helper.Told(), `"held.txt" is held by `+holder.Name())
			testkit.Equal(t, "mail to the subagent", timesTold(helper, "mail for the main agent"), 0)
			testkit.Equal(t, "mail to the main agent", timesTold(lane, "mail for the main agent"), 1)
			testkit.Equal(t, "briefings", timesTold(lane, "You are job."), 1)
			testkit.Equal(t, "holder", agentWith(w, "own.txt").Get("name").Str, "job")

			w.OK("stop", "job")
			holder.Kill()
			testkit.Eventually(t, "every process to end", func() bool { return len(w.Processes()) == 0 })
			conversation := w.Get("show", "job").Get("conversationId").Str

			w.OK("send", "job", "mail for the morning")
			lane = w.Model.Script("SECOND", mockmodel.Shell("expr 40 + 1302"), mockmodel.UsageLimit(2*time.Hour).Forever())
			testkit.Equal(t, "mode", w.Get("resume", "job", "--prompt", "SECOND prompt").Get("mode").Str, "conversation")
			testkit.Eventually(t, "the launch to end", func() bool { return w.Get("show", "job").Get("status").Str != "running" })
			testkit.Contains(t, lane.Told(), "FIRST prompt", "own.txt", "mail for the morning", "1342")

			job := w.Get("show", "job")
			testkit.Equal(t, "status", job.Get("status").Str+": "+job.Get("exitReason").Str, "waiting: usage-limit")
			testkit.Equal(t, "conversation", job.Get("conversationId").Str, conversation)
			testkit.Equal(t, "hours to wait", job.Get("resumeAt").Time().Sub(lane.Requests()[1].Time).Round(10*time.Minute), 2*time.Hour)
			testkit.Equal(t, "warnings", job.Get("warnings|@ugly").Raw, "[]")
		})
	}
}

func TestAWorktreeJobSaysSoIfNoHookFired(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Codex)
	w.OK("start", "--name", "deaf", "--worktree", "--agent", "codex", "--allow", "shell", "Say hello.", "--", "--disable", "hooks")
	testkit.Contains(t, w.Finish("deaf").Get("warnings").Raw, "no hook of oarlock's", "fired in Codex")
	testkit.Contains(t, w.OK("show", "deaf"), "not guarded")
}

func TestAJobWithoutHooksDoesNotActInASharedCheckout(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Claude)
	start := []string{"start", "--name", "deaf", "--agent", "claude", "--allow", "shell", "Delete it."}
	env := w.Env
	w.Env = append(slices.Clip(env), "CLAUDE_CODE_SAFE_MODE=1")
	testkit.Contains(t, w.Run(start...).Stderr, "would not be guarded", "CLAUDE_CODE_SAFE_MODE")
	testkit.Contains(t, w.Run("doctor").Stdout, "CLAUDE_CODE_SAFE_MODE is set", "Claude Code 2.")

	// A wrapper switches them off where oarlock cannot see it.
	w.Env = env
	w.Script("claude", `CLAUDE_CODE_SAFE_MODE=1 exec `+testkit.Must(exec.LookPath("claude"))(t)+` "$@"`)
	w.Model.Script("", mockmodel.Hang())
	w.OK(start...)
	testkit.Contains(t, w.jobEnds("deaf", "status", "failed").Raw, "no hook of oarlock's fired")
}

func TestCodexIsGuardedUnderTheUsersOwnProfile(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Codex)
	w.Write(filepath.Join(w.Home, ".codex", "work.config.toml"), `developer_instructions = "from-the-profile"`)
	lane := w.Model.Script("")
	w.OK("start", "--name", "job", "--agent", "codex", "Say hello.", "--", "--profile", "work")
	w.Finish("job")
	testkit.Contains(t, lane.Told(), "from-the-profile", "You are job.")
}

func TestALimitOnOneModelHoldsNoOther(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Claude)
	w.Model.Script("LIMITED", mockmodel.Turn{Reply: func(r mockmodel.Request) mockmodel.Reply {
		reply := mockmodel.UsageLimit(48 * time.Hour).Reply(r)
		reply.Header["anthropic-ratelimit-unified-representative-claim"] = "seven_day_overage_included"
		return reply
	}})
	w.OK("start", "--name", "first", "--agent", "claude", "--model", "fable", "LIMITED work")
	testkit.Eventually(t, "the wait", func() bool { return w.Get("show", "first").Get("status").Str == "waiting" })
	w.hasFields(w.Get("start", "--name", "same", "--agent", "claude", "--model", "fable", "More."), "status", "waiting")
	w.hasFields(w.Get("start", "--name", "other", "--agent", "claude", "More."), "status", "running")
	w.Finish("other")
}

func TestAnUntrustedGeminiFolderIsReportedWithAFixThatWorks(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Gemini)
	trust := filepath.Join(w.Home, ".gemini", "trustedFolders.json")
	w.Write(trust, "{}")
	start := []string{"start", "--name", "job", "--agent", "gemini", "--worktree", "Say hello."}
	refusal := w.Run(start...)
	testkit.Equal(t, "exit", refusal.Status, 2)
	entry := `"` + filepath.Join(w.State, "worktrees") + `": "TRUST_FOLDER"`
	testkit.Contains(t, refusal.Stderr, "does not trust", entry+" to "+trust)
	testkit.Equal(t, "jobs", w.Get("jobs").Get("#").Int(), 0)

	w.Write(trust, "{"+entry+"}")
	w.OK(start...)
	testkit.Equal(t, "warnings", w.Finish("job").Get("warnings|@ugly").Raw, "[]")
}
