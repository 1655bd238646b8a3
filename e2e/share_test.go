//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/testkit"
)

const heldContent = "the holder's work\n"

// startHolder starts a job that writes held.txt and then stays alive.
func startHolder(w *World, cli mockmodel.CLI) {
	w.T.Helper()
	w.Write("held.txt", "committed\n")
	w.Commit("Add a file")
	lane := w.Model.Script("HOLD", mockmodel.Read(w.Path("held.txt")), mockmodel.Write(w.Path("held.txt"), heldContent), mockmodel.Hang())
	w.OK("start", "--name", "holder", "--agent", cli, "HOLD the rate limiter")
	w.AwaitRequests(lane, 3)
}

// agentWith finds the live agent that holds a file.
func agentWith(w *World, claim string) gjson.Result {
	w.T.Helper()
	agents := w.Get("agents")
	found := agents.Get(fmt.Sprintf("#(claims.#(==%q))", claim))
	if !found.Exists() {
		w.T.Fatalf("nobody holds %s: %s", claim, agents.Raw)
	}
	return found
}

func timesTold(lane *mockmodel.Lane, words string) int { return strings.Count(lane.Told(), words) }

func TestAfterInitEachCLISharesTheCheckout(t *testing.T) {
	t.Parallel()
	for _, cli := range CLIs() {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			clis := []mockmodel.CLI{mockmodel.Claude}
			if cli != mockmodel.Claude {
				clis = append(clis, cli)
			}
			w := NewWorld(t, clis...)
			testkit.Equal(t, "set up", w.Get("init").Get("kinds|@ugly").Raw, `["`+strings.Join(clis, `","`)+`"]`)
			if cli == mockmodel.Codex {
				w.AcceptCodexHooks()
			}
			testkit.Equal(t, "left to do", w.Get("init").Get("notes|@ugly").Raw, "[]")
			startHolder(w, mockmodel.Claude)

			denied := []mockmodel.Turn{
				mockmodel.Write(w.Path("held.txt"), "overwritten\n"),
				mockmodel.Shell("git stash"),
			}
			if cli == mockmodel.Codex {
				denied = append(denied, mockmodel.Shell("apply_patch <<'EOF'\n*** Begin Patch\n*** Delete File: held.txt\n*** End Patch\nEOF"))
				// The payload's input has no workdir, but its cwd is that folder.
				denied = append(denied, mockmodel.Calls(mockmodel.ToolCall{
					Name: "exec_command", Input: map[string]any{"cmd": "rm ../held.txt", "workdir": ".codex", "login": false},
				}))
			}
			working, ending := make(chan struct{}), make(chan struct{})
			lane := w.Model.Script("WORK", mockmodel.Write(w.Path("own.txt"), "mine\n"), mockmodel.Read(w.Path("held.txt")).After(working))
			lane.Then(denied...)
			lane.Then(reply(cli, "holder", "may I have it?"), mockmodel.Say("Finished.").After(ending))
			session := w.ByHand(cli, "WORK on the docs")

			w.AwaitRequests(lane, 2)
			me := agentWith(w, "own.txt")
			name := me.Get("name").Str
			testkit.Equal(t, "kind", me.Get("kind").Str, cli)
			testkit.Equal(t, "task", me.Get("task").Str, "WORK on the docs")
			testkit.Contains(t, lane.Requests()[0].Text, "You are "+name, `- holder: working, task "HOLD the rate limiter", holds "held.txt"`)
			testkit.Equal(t, "told of MCP", timesTold(lane, "call the oarlock MCP tools") == 1, cli == mockmodel.Codex)

			w.OK("send", name, "mail in the middle")
			close(working)
			w.AwaitRequests(lane, 4+len(denied))
			testkit.Contains(t, lane.Requests()[2].Text, "mail in the middle")
			for i := range denied {
				before, after := lane.Requests()[2+i].Text, lane.Requests()[3+i].Text
				if strings.Count(after, "HOLD the rate limiter") <= strings.Count(before, "HOLD the rate limiter") {
					t.Errorf("call %d got no denial that names the holder's task:\n%s", i, after[max(0, len(after)-1500):])
				}
			}
			testkit.Contains(t, lane.Told(), `"held.txt" is held by holder`)
			testkit.Equal(t, "the held file", w.Read("held.txt"), heldContent)
			testkit.Contains(t, w.OK("inbox", "--as", "holder"), name, "may I have it?")

			w.OK("send", name, "mail at the end")
			close(ending)
			testkit.Equal(t, "exit", session.Wait(), 0)
			testkit.Equal(t, "briefings", timesTold(lane, "You are "+name), 1)
			testkit.Equal(t, "mail in the middle", timesTold(lane, "mail in the middle"), 1)
			testkit.Contains(t, lane.Told(), "mail at the end")
			testkit.Equal(t, "requests", len(lane.Requests()), 5+len(denied))
			testkit.Equal(t, "live agents", w.Get("agents").Get("#.name|@ugly").Raw, `["holder"]`)

			w.OK("deinit")
			testkit.Equal(t, "the plugin is left", w.Exists(".opencode/plugins"), false) // the rest of that folder is OpenCode's own
			testkit.Equal(t, "left behind", w.Git("status", "--porcelain", "--ignored", ":!.opencode"), " M held.txt\n?? own.txt")
		})
	}
}

// reply sends mail as that CLI's model would: Codex's shell is in a sandbox, so it takes MCP.
func reply(cli mockmodel.CLI, to, text string) mockmodel.Turn {
	if cli == mockmodel.Codex {
		return mockmodel.Calls(mockmodel.ToolCall{Namespace: "mcp__oarlock", Name: "send", Input: map[string]string{"to": to, "text": text}})
	}
	return mockmodel.Shell(fmt.Sprintf("oarlock send %s %q", to, text))
}

func TestAForkIsToldOfItsLiveParent(t *testing.T) {
	t.Parallel()
	for _, cli := range []mockmodel.CLI{mockmodel.Claude, mockmodel.Codex, mockmodel.OpenCode} {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			w := NewWorld(t, cli)
			w.OK("init", "--user")
			forkArgs := func(id string) []string { return []string{"--resume", id, "--fork-session"} }
			switch cli {
			case mockmodel.Codex:
				w.AcceptCodexHooks()
				forkArgs = func(id string) []string { return []string{"fork", id, "-"} }
			case mockmodel.OpenCode:
				forkArgs = func(id string) []string { return []string{"--session", id, "--fork"} }
			}
			startHolder(w, cli)
			parent := agentWith(w, "held.txt")

			lane := w.Model.Script("FORK", mockmodel.Read(w.Path("held.txt")), mockmodel.Write(w.Path("held.txt"), "overwritten\n"), mockmodel.Hang())
			w.ByHand(cli, "FORK and continue", forkArgs(parent.Get("conversationId").Str)...)
			w.AwaitRequests(lane, 3)

			fork := w.Get("agents").Get("#(fork==true)")
			testkit.Equal(t, "parent", fork.Get("forkOf").Str, "holder")
			testkit.Equal(t, "claims", fork.Get("claims|@ugly").Raw, "[]")
			testkit.Contains(t, lane.Requests()[0].Text,
				"You are holder.", "You are "+fork.Get("name").Str+".", "You are a fork of holder (your fork parent, live), which is still running")
			testkit.Contains(t, lane.Told(), `"held.txt" is held by holder`)
			testkit.Equal(t, "the held file", w.Read("held.txt"), heldContent)
		})
	}
}
