//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/testkit"
)

func withClaudeAndCodex(t *testing.T, test func(t *testing.T, w *World, cli mockmodel.CLI)) {
	t.Parallel()
	for _, cli := range []mockmodel.CLI{mockmodel.Claude, mockmodel.Codex} {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			test(t, NewWorld(t, cli), cli)
		})
	}
}

func TestKilledInAToolCallResumesWithItsHistory(t *testing.T) {
	withClaudeAndCodex(t, func(t *testing.T, w *World, cli mockmodel.CLI) {
		lane := w.Model.Script("KILL", mockmodel.Shell("echo first-$((6*7))"), mockmodel.Shell("touch calling; sleep 600"),
			mockmodel.Shell("touch resumed"), mockmodel.Say("finished"))
		started := w.Get("start", "--name", "maya", "--agent", cli, "--allow", "shell", "KILL me later")
		testkit.Eventually(t, "the tool call", func() bool { return w.Exists("calling") })
		if cli == mockmodel.Claude {
			w.awaitSaved("first-42")
		}
		w.sigkill(started.Get("pid").Int())
		killed := w.jobEnds("maya", "status", "failed", "exitCode", 137, "exitReason", "signal (SIGKILL)", "memoryExhausted", false)
		w.jobsLeftNothing()

		w.hasFields(w.Get("resume", "maya"), "mode", "conversation", "uuid", started.Get("uuid").Str)
		w.jobEnds("maya", "status", "succeeded", "finalText", "finished", "launches", 2, "conversationId", killed.Get("conversationId").Str)
		testkit.Contains(t, lane.Told(), "KILL me later", "first-42")
		testkit.Equal(t, "it may still run commands", w.Exists("resumed"), true)
		w.jobsLeftNothing()
	})
}

func TestUsageLimitParksTwoJobsUntilTheReset(t *testing.T) {
	withClaudeAndCodex(t, func(t *testing.T, w *World, cli mockmodel.CLI) {
		const resetsIn = 5 * time.Second
		bothAsked, lanes := make(chan struct{}), map[string]*mockmodel.Lane{}
		for _, name := range []string{"ONE", "TWO"} {
			lanes[name] = w.Model.Script(name, mockmodel.UsageLimit(resetsIn).After(bothAsked), mockmodel.Say("back"))
			w.OK("start", "--name", name, "--agent", cli, name+" works")
			w.AwaitRequests(lanes[name], 1)
		}
		close(bothAsked)
		for name, lane := range lanes {
			w.jobEnds(name, "status", "succeeded", "finalText", "back", "launches", 2, "history.0.exitReason", "usage-limit", "history.1.mode", "conversation")
			if waited := lane.Requests()[1].Time.Sub(lane.Requests()[0].Time); waited < resetsIn-time.Second { // a reset is in whole seconds
				t.Errorf("%s asked again after %s", name, waited)
			}
			testkit.Contains(t, lane.Told(), name+" works")
		}
	})
}

// claudeInTmux has a Claude Code whose first questions its user has answered.
// Codex is not run interactively, since it then asks GitHub for announcements whatever its settings say.
func claudeInTmux(t *testing.T) *World {
	t.Helper()
	t.Parallel()
	w := NewWorld(t, mockmodel.Claude)
	w.Link("tmux")
	w.Env = append(w.Env, "TERM=xterm-256color")
	w.Onboard(mockmodel.Claude)
	return w
}

// awaitSaved waits for Claude Code to put a text in its transcript, which it writes a moment late.
func (w *World) awaitSaved(text string) {
	w.T.Helper()
	testkit.Eventually(w.T, text+" in the transcript", func() bool {
		return w.Exec(w.Program("grep", "-rq", text, filepath.Join(w.Home, ".claude", "projects"))).Status == 0
	})
}

func TestInteractiveAgentRunsInTmuxAndComesBack(t *testing.T) {
	w := claudeInTmux(t)
	lane := w.Model.Script("TYPED", mockmodel.Say("first-answer"), mockmodel.Say("second-answer"))

	// Before its first prompt there is no conversation to continue with.
	w.hasFields(w.Get("start", "--name", "maya", "--agent", "claude"), "backend", "tmux")
	testkit.Eventually(t, "its first hook", func() bool { return w.Get("show", "maya").Get("agent.conversationId").Str != "" })
	w.OK("stop", "maya")
	w.hasFields(w.Get("resume", "maya"), "mode", "relaunch")

	_, keyboard, screen := w.attachTo("maya")
	w.awaitScreen(screen, "accept edits")
	fmt.Fprint(keyboard, "\x1b[200~TYPED by a person\x1b[201~")
	w.awaitScreen(screen, "TYPED")
	testkit.Eventually(t, "Enter to be taken", func() bool {
		fmt.Fprint(keyboard, "\r") // one that closely follows a paste is taken for part of it
		return len(lane.Requests()) > 0
	})
	w.awaitSaved("first-answer")
	w.sigkill(w.Get("show", "maya").Get("pid").Int())
	w.jobEnds("maya", "status", "failed", "exitCode", 137)
	w.jobsLeftNothing()

	w.hasFields(w.Get("resume", "maya", "--prompt", "and then?"), "mode", "conversation", "backend", "tmux")
	w.AwaitRequests(lane, 2)
	testkit.Contains(t, lane.Told(), "TYPED by a person", "and then?")
	w.hasFields(w.Get("stop", "maya"), "status", "stopped")
	w.jobsLeftNothing()
}

func TestAHandStartedAgentThatDiedComesBackInTmux(t *testing.T) {
	w := claudeInTmux(t)
	w.OK("init", "--for", "claude")
	lane := w.Model.Script("HAND", mockmodel.Shell("echo first-$((6*7))"), mockmodel.Shell("touch calling; sleep 600"), mockmodel.Say("back"))
	session := w.ByHand(mockmodel.Claude, "HAND started")
	testkit.Eventually(t, "the tool call", func() bool { return w.Exists("calling") })
	w.awaitSaved("first-42")
	before := w.Get("agents").Get("0")
	name := before.Get("name").Str
	testkit.Equal(t, "exit status of a resume while it lives", w.Run("resume", name).Status, 3)
	w.sigkill(before.Get("pid").Int())
	session.Wait()

	w.hasFields(w.Get("resume", strings.ToUpper(name), "--prompt", "continue"), "mode", "conversation", "backend", "tmux", "name", name)
	w.AwaitRequests(lane, 3)
	testkit.Contains(t, lane.Told(), "HAND started", "first-42", "continue")
	w.hasFields(w.Get("agents"), "#", 1, "0.uuid", before.Get("uuid").Str, "0.name", name, "0.conversationId", before.Get("conversationId").Str)
	w.hasFields(w.Get("stop", name), "status", "stopped", "allow", "edit")
}

func TestOpenCodeRunsInTmuxAndComesBack(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.OpenCode)
	w.Link("tmux")
	w.Env = append(w.Env, "TERM=xterm")
	lane := w.Model.Script("TYPED", mockmodel.Write(w.Path("own.txt"), "mine\n"), mockmodel.Say("first-answer"), mockmodel.Shell("touch asked"))
	w.hasFields(w.Get("start", "--name", "maya", "--agent", "opencode"), "backend", "tmux")
	_, keyboard, screen := w.attachTo("maya")
	w.awaitScreen(screen, "Ask anything")
	fmt.Fprint(keyboard, "\x1b[200~TYPED by a person\x1b[201~")
	w.awaitScreen(screen, "TYPED")
	testkit.Eventually(t, "Enter to be taken", func() bool {
		fmt.Fprint(keyboard, "\r")
		return len(lane.Requests()) > 0
	})
	w.awaitScreen(screen, "first-answer")
	testkit.Contains(t, lane.Told(), "You are maya.")
	w.hasFields(w.Get("agents"), "#", 1, "0.name", "maya", "0.claims.0", "own.txt")
	w.OK("stop", "maya")

	w.hasFields(w.Get("resume", "maya", "--prompt", "and then?"), "mode", "conversation", "backend", "tmux")
	_, _, screen = w.attachTo("maya")
	w.awaitScreen(screen, "Permission required")
	testkit.Contains(t, lane.Told(), "TYPED by a person", "and then?")
	testkit.Equal(t, "the command ran", w.Exists("asked"), false)
	w.hasFields(w.Get("stop", "maya"), "status", "stopped", "warnings.#", 0)
	w.jobsLeftNothing()
}

func TestARevivedAgentGetsNoMoreThanItHad(t *testing.T) {
	w := claudeInTmux(t)
	w.OK("init")
	testkit.Equal(t, "exit", w.ByHand(mockmodel.Claude, "HAND started", "--permission-mode", "default").Wait(), 0)
	name := w.Get("agents", "--ended").Get("0.name").Str

	w.Model.Script("AGAIN", mockmodel.Write(w.Path("new.txt"), "x\n"))
	testkit.Contains(t, w.Run("resume", name, "--prompt", "AGAIN please").Stderr, "asks you before it edits")
	testkit.Eventually(t, "the question", func() bool { return w.Get("agents").Get("0.activity").Str == "needs-input" })
	testkit.Equal(t, "the file is there", w.Exists("new.txt"), false)
	w.hasFields(w.Get("stop", name), "status", "stopped", "allow", "ask")
}
