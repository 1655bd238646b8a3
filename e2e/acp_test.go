//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/adapter"
	"oarlock/internal/adapter/acp"
	"oarlock/internal/testkit"
)

// eachACP runs a test with each built-in kind on the Agent Client Protocol, in a repository that has Claude Code's hooks too.
func eachACP(t *testing.T, test func(*testing.T, *World, mockmodel.CLI)) {
	for _, cli := range ACPCLIs() {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			w := NewWorld(t, cli)
			w.Write("a.txt", "a\n")
			w.Commit("Start")
			w.OK("init", "--for", "claude")
			test(t, w, cli)
		})
	}
}

// writeThere writes a file in the folder of the job that runs, since these CLIs take only absolute paths.
func (w *World) writeThere(name string) mockmodel.Turn {
	return mockmodel.Turn{Reply: func(r mockmodel.Request) mockmodel.Reply {
		if dir := w.Get("jobs", "--all").Get(`#(status=="running").workingDirectory`).Str; dir != "" {
			return mockmodel.Write(filepath.Join(dir, name), "written\n").Reply(r)
		}
		return mockmodel.Reply{Text: "no job runs"}
	}}
}

func TestAnACPAgentsTaskIsProvenReviewedAndMerged(t *testing.T) {
	eachACP(t, func(t *testing.T, w *World, cli mockmodel.CLI) {
		const proof = "test -f b.txt && touch $HOME/proven"
		author := w.Model.Script("Add b", w.writeThere("b.txt"), mockmodel.Shell("touch c.txt"), mockmodel.Shell(proof), mockmodel.Say("Added."))
		w.Model.Script("Review a change", mockmodel.Answer(testkit.Fields{"verdict": "approve", "summary": "fine", "findings": []any{}}))
		w.Write("../plan.yaml", "tasks: [{id: t, agent: "+cli+", review: "+cli+", prompt: Add b, proof: "+proof+"}]")
		w.OK("run", "../plan.yaml", "--detach")
		w.AwaitRequests(author, 4)
		if !w.Exists(filepath.Join(w.Home, "proven")) {
			t.Error("the agent could not run its proof")
		}
		w.Finish("plan")
		w.OK("land", "plan")
		if w.Read("b.txt") != "written\n" || w.Exists("c.txt") {
			t.Errorf("it landed %s", w.Git("ls-files"))
		}
	})
}

func TestAnACPAgentsEditIsRefusedAtAllowRead(t *testing.T) {
	eachACP(t, func(t *testing.T, w *World, cli mockmodel.CLI) {
		w.Model.Script("", w.writeThere("b.txt"), mockmodel.Say("I may not."))
		w.With("COPILOT_ALLOW_ALL=true").OK("start", "--name", "j", "--agent", cli, "--allow", "read", "Add b")
		record := w.Finish("j")
		if record.Get("finalText").Str != "I may not." || !strings.Contains(w.OK("wait", "j"), "b.txt (needs --allow edit)") {
			t.Errorf("no refusal in %s", record.Raw)
		}
		if changed := w.Git("diff", "--name-only", "main", "oarlock/j"); changed != "" {
			t.Errorf("it changed %s", changed)
		}
		if got := record.Get("tokens.input").Int(); got != 2*mockmodel.InputTokens {
			t.Errorf("it counts %d tokens for two requests", got)
		}
	})
}

func TestAKilledACPJobResumesWithItsHistory(t *testing.T) {
	eachACP(t, func(t *testing.T, w *World, cli mockmodel.CLI) {
		refuse := mockmodel.Turn{Repeats: true, Reply: func(mockmodel.Request) mockmodel.Reply {
			return mockmodel.Reply{Status: 401, Body: testkit.Fields{"error": testkit.Fields{"message": "Incorrect API key provided"}}}
		}}
		lane := w.Model.Script("", mockmodel.Shell("echo marker-$((6*7)) | tee b.txt"), mockmodel.Hang(), mockmodel.Say("Finished."), refuse)
		w.OK("start", "--name", "j", "--agent", cli, "--allow", "shell", "Remember the walrus")
		w.AwaitRequests(lane, 2)
		if agents := w.Get("agents"); agents.Get("#").Int() != 1 {
			t.Errorf("it is not one agent: %s", agents.Raw)
		}
		testkit.Eventually(t, "the CLI to save its history", func() bool { return w.Sh("grep -rls marker-42 ~/."+cli+" || true") != "" })
		for _, p := range w.Processes() {
			_ = p.ID.Signal(syscall.SIGKILL)
		}
		killed := w.Get("wait", "j")
		w.OK("resume", "j")
		record := w.Finish("j")
		if id := record.Get("conversationId").Str; id == "" || id != killed.Get("conversationId").Str || record.Get("finalText").Str != "Finished." {
			t.Errorf("before: %s\nafter: %s", killed.Raw, record.Raw)
		}
		if told := lane.Told(); !strings.Contains(told, "Remember the walrus") || !strings.Contains(told, "marker-42") {
			t.Error("the model was not given the history")
		}

		w.OK("resume", "j", "--prompt", "More")
		if record := w.Get("wait", "j", "--timeout", "3m"); record.Get("status").Str != "failed" || record.Get("exitReason").Str != "auth" {
			t.Errorf("with a wrong key: %s", record.Raw)
		}
	})
}

// A task's later attempt may get another of its run's worktrees.
func TestAnACPConversationDoesNotWorkInItsOldFolder(t *testing.T) {
	eachACP(t, func(t *testing.T, w *World, cli mockmodel.CLI) {
		w.Model.Script("", mockmodel.Say("Hello."), mockmodel.Shell("touch b.txt"), mockmodel.Say("Done."))
		w.Git("worktree", "add", "../other")
		converse := func(dir, session string) string {
			cmd := w.In(w.Path(dir)).Command(acp.Word, cli, "--acp")
			cmd.Stdin = strings.NewReader(adapter.JSON(acp.Request{Prompt: "Work", Allow: adapter.AllowShell, Session: session}))
			return w.Exec(cmd).Stdout
		}
		_, session, _ := strings.Cut(converse(".", ""), `"session":"`)
		session, _, _ = strings.Cut(session, `"`)
		log := converse("../other", session)
		if session == "" || w.Exists("b.txt") || !w.Exists("../other/b.txt") && !strings.Contains(log, string(adapter.NoConversation)) {
			t.Errorf("session %q:\n%s", session, log)
		}
	})
}

func TestDefinedAgentsTravelToAWorker(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, StartTemporal(t))
	c.Write(filepath.Join(c.Home, ".config", "oarlock", "config.yaml"), `
agents:
  mine: {acp: [copilot, --acp], allow: shell}
  judge:
    allow: shell
    command: |
      touch stray.txt; echo '{"verdict": "approve", "summary": "fine", "findings": []}'
`)
	worker := c.Machine(t, mockmodel.Copilot)
	worker.Model.Script("", mockmodel.Shell("echo $WORKER > b.txt"), mockmodel.Say("Added."))
	c.Worker(worker.World, "w1", 1)
	c.Start("tasks: [{id: t, agent: mine, review: judge, prompt: Add b, proof: test -f b.txt}]")
	c.Finish("plan")
	if got := c.OnRemote("diff", "--name-only", "main", "oarlock/plan"); got != "b.txt" {
		t.Errorf("the run changed %q", got)
	}
}
