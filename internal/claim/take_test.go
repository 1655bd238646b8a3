//go:build !race

package claim_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"oarlock/internal/store"
	. "oarlock/internal/testkit"
)

func TestOfSixteenAgentsThatRaceForAFileOneWins(t *testing.T) {
	t.Parallel()
	w := New(t)
	var all []*Agent
	var names []string
	for range 16 {
		a := w.Agent()
		all, names = append(all, a), append(names, a.Name())
	}
	for round := range 100 {
		answers := HookAll(t, all, func(int) Fields { return EditCall(w.Path("one.go"), fmt.Sprint(round)) })
		var winners []int
		for i, r := range answers {
			if r.Denied == "" {
				winners = append(winners, i)
			}
		}
		Equal(t, "winners", len(winners), 1)
		for i, r := range answers {
			if i != winners[0] {
				Denied(t, r, "held by "+names[winners[0]]+".")
			}
		}
		// The winner's edit fails, so the next round races for a claim that has lapsed.
		Silent(t, all[winners[0]].Hook("PostToolUseFailure", EditCall(w.Path("one.go"), fmt.Sprint(round))))
		if round%10 != 0 {
			w.OK("release", "--as", names[winners[0]])
		}
	}
}

func TestAnySpellingOfAHeldFileIsDenied(t *testing.T) {
	t.Parallel()
	w := New(t)
	a, b := w.Agent(), w.Agent()
	name := a.Name()
	Silent(t, a.Write("src/deep/a.go", "held"))
	Silent(t, a.Hook("PreToolUse", EditCall(w.Path("src/unborn/new.go"), "pending")))
	for link, target := range map[string]string{
		"link.go": "src/deep/a.go", "short": "src/deep", "dangling.go": "src/unborn/new.go", "../outside": w.Repo, "loop": "loop",
	} {
		OK(t, os.Symlink(target, w.Path(link)))
	}
	for _, path := range []string{
		"src/deep/a.go", "./src/./deep/a.go", "src//deep///a.go", "src/deep/../deep/a.go", "../repo/src/deep/a.go", "link.go",
		"short/a.go", "short/../deep/a.go", "../outside/src/deep/a.go", "dangling.go", "short/../unborn/new.go", "none/../link.go",
	} {
		Denied(t, b.Write(path, "mine"), name)
		Denied(t, b.Hook("PreToolUse", EditCall(path, "relative")), name)
	}
	Denied(t, b.Write("src/deep/a.go", strings.Repeat("x", 1<<20)), name)
	Equal(t, "the file", w.Read("src/deep/a.go"), "held")

	Silent(t, b.Hook("PreToolUse", EditCall(w.Path("loop/a.go"), "1")))
	Silent(t, b.Hook("PreToolUse", EditCall(strings.Repeat("too/long/", 1<<17), "2")))
	Silent(t, a.Write("../notes.txt", "outside any repository"))
	Silent(t, b.Write("../notes.txt", "so it is not claimed"))
}

func TestAClaimOutlastsAFailedEditAndALongCall(t *testing.T) {
	t.Parallel()
	w := New(t)
	a, b := w.Agent(), w.Agent()
	a.Write("a.go", "changed")
	a.Hook("PreToolUse", EditCall(w.Path("a.go"), "second"))
	a.Hook("PostToolUseFailure", EditCall(w.Path("a.go"), "second"))
	a.Hook("PreToolUse", EditCall(w.Path("README.md"), "slow"))
	OK(t, w.Store().Write(func(tx *store.Tx) error {
		return tx.Do("UPDATE claims SET time = time - 3600000; UPDATE agents SET start_time = start_time - 3600000")
	}))
	Denied(t, b.Write("a.go", "mine"), a.Name())
	Denied(t, b.Write("README.md", "mine"), a.Name())

	OK(t, a.Process.Signal(syscall.SIGSTOP))
	Denied(t, b.Write("a.go", "mine"), a.Name())
	name := a.Name()
	a.Kill()
	Contains(t, Passes(t, b.Write("a.go", "mine")), "uncommitted changes", name, "has ended")
	Silent(t, b.Write("README.md", "it never changed this one"))
}

func TestAnEditIsPendingUntilItsResultOrItsOwnTurnEnds(t *testing.T) {
	t.Parallel()
	w := New(t)
	a, b := w.Agent(), w.Agent()
	name := a.Name()
	a.Hook("PreToolUse", EditCall(w.Path("main.go"), "1"))
	a.Hook("SubagentStart", Fields{"agent_id": "s1", "agent_type": "Explore"})
	Silent(t, a.Hook("PreToolUse", EditCall(w.Path("sub.go"), "2", "agent_id", "s1")))
	Silent(t, a.Hook("PreToolUse", EditCall(w.Path("sub.go"), "3", "agent_id", "s2")))
	Silent(t, a.Hook("PreToolUse", EditCall(w.Path("main.go"), "4", "agent_id", "s2")))
	a.Hook("PostToolUseFailure", EditCall(w.Path("main.go"), "4", "agent_id", "s2"))
	Equal(t, "subagents", fmt.Sprint(w.ShowAgent(name).Subagents), "[{s1 Explore} {s2 }]")
	Equal(t, "claims", w.Holds(name), "main.go sub.go")

	a.Hook("Stop", nil)
	Equal(t, "after the main agent's turn", w.Holds(name), "sub.go")
	a.Hook("SubagentStop", Fields{"agent_id": "s1"})
	Denied(t, b.Write("sub.go", "mine"), name)
	a.Hook("SubagentStop", Fields{"agent_id": "s2"})
	Silent(t, b.Write("sub.go", "mine"))

	a.Hook("PreToolUse", EditCall(w.Path("interrupted.go"), "5"))
	a.Prompt("never mind")
	Silent(t, b.Write("interrupted.go", "mine"))
}

func TestWhatCountsAsAChange(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Write(".gitignore", "*.env\nbuild/\n")
	for _, file := range []string{"deleted", "staged", "reverted", "moved"} {
		w.Write(file, "old")
	}
	w.Commit("More")
	a := w.Agent()
	for _, file := range []string{"x.env", "build/out/x", "deleted", "staged", "reverted", "moved", "new dir/[é]*.go", "-rf"} {
		Silent(t, a.Write(file, "new"))
	}
	a.Hook("PreToolUse", EditCall(w.Path("build/never"), "1"))
	a.Hook("Stop", nil)
	w.Sh("rm deleted; git add staged; git checkout reverted; git mv moved elsewhere")
	Equal(t, "claims", w.Holds(a.Name()), "-rf build/out/x deleted moved new dir/[é]*.go staged x.env")
}

func TestAPatchClaimsAllOrNone(t *testing.T) {
	t.Parallel()
	w := New(t)
	a := w.Agent()
	a.Write("b.go", "held")
	patch := Fields{"tool_name": "apply_patch", "tool_use_id": "1", "tool_input": Fields{
		"command": "*** Begin Patch\n*** Add File: a.go\n+a\n*** Add File: b.go\n+b\n*** End Patch",
	}}
	Exits(t, w.Hook("codex", w.Payload("c", "PreToolUse", patch)), 0, `"deny"`, a.Name())
	Silent(t, a.Write("a.go", "still free"))
}

func TestAnotherWorktreeAndASharedFileWarnOnce(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Git("worktree", "add", "-q", "../other")
	a, b, far := w.Agent(), w.Agent(), w.In("../other").Agent()
	name := a.Name()
	for _, file := range []string{"a.go", "web/yarn.lock", "CHANGES.md"} {
		a.Write(file, "held")
	}
	Contains(t, Passes(t, far.Write("a.go", "mine")), "another worktree", name)
	Silent(t, far.Write("a.go", "again"))
	Contains(t, Passes(t, b.Write("web/yarn.lock", "mine")), "shared file", name)
	Silent(t, b.Write("web/yarn.lock", "again"))
	Silent(t, a.Write("web/yarn.lock", "again"))
	Equal(t, "the second editor's claims", w.Holds(b.Name()), "")
	Denied(t, b.Write("CHANGES.md", "mine"), name)

	w.Write(".oarlock.yaml", "\ufeffshared:\r\n  - '*.md'\r\n")
	Contains(t, Passes(t, b.Write("CHANGES.md", "mine")), "shared file")
	Denied(t, b.Write("web/yarn.lock", "no longer shared"), name)
	w.Write(".oarlock.yaml", "shared: [")
	Denied(t, b.Write("CHANGES.md", "mine"), name, "settings cannot be read", ".oarlock.yaml")
}

func TestAClaimIsFreeAfterACommitOrAKillAndKeptUnderSIGSTOP(t *testing.T) {
	w, a, b := pair(t)
	name := a.Name()
	Denied(t, a.Write("b.go", "mine"), b.Name())
	Passes(t, b.Shell("git commit -qm b b.go"))
	Silent(t, a.Write("b.go", "mine"))

	OK(t, a.Process.Signal(syscall.SIGSTOP))
	Denied(t, b.Write("a.go", "mine"), name)
	Denied(t, b.Shell("git checkout a.go"), name)
	a.Kill()
	Contains(t, Passes(t, b.Shell("echo mine >> a.go")), "uncommitted changes", name)
	Equal(t, "claims", w.Holds(b.Name()), "a.go")
}

// pair is a checkout in which a has changed a.go and b has changed b.go.
func pair(t *testing.T) (w *World, a, b *Agent) {
	t.Helper()
	t.Parallel()
	w = New(t)
	for _, file := range []string{"a.go", "b.go", "notes.txt"} {
		w.Write(file, "old\n")
	}
	w.Commit("Add files")
	a, b = w.Agent(), w.Agent()
	a.Prompt("add rate limits")
	Passes(t, a.Write("a.go", "a's work\n"))
	Passes(t, b.Write("b.go", "b's work\n"))
	return w, a, b
}
