//go:build !race

package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"oarlock/internal/proc"
	"oarlock/internal/standin"
	. "oarlock/internal/testkit"
	"oarlock/internal/text"
)

func TestAnyHookRegistersAnAgent(t *testing.T) {
	t.Parallel()
	w := New(t)
	a := w.SilentAgent("one")
	Silent(t, a.Hook("SessionEnd", nil))
	Equal(t, "agents", len(w.Agents("--ended")), 0)
	Contains(t, Passes(t, a.Write("a.go", "x")), "You are "+a.Name())
	r := w.ShowAgent(a.Name())
	Equal(t, "the record", fmt.Sprint(r.Kind, r.PID, r.Activity, r.Claims), fmt.Sprint("claude", a.Process.Pid, "working", []string{"a.go"}))
}

func TestNameAndClaimsThroughCompactionClearAndResume(t *testing.T) {
	t.Parallel()
	w := New(t)
	a := w.Agent()
	name := a.Name()
	a.Prompt("first task")
	a.Write("a.go", "x")
	Contains(t, Passes(t, a.Hook("SessionStart", Fields{"source": "compact"})), "You are "+name)
	a.Hook("SessionEnd", Fields{"reason": "clear"})
	Equal(t, "claims between two conversations", w.Holds(name), "a.go")
	Contains(t, Passes(t, a.Hook("SessionStart", Fields{"source": "clear", "session_id": "second"})), "You are "+name)
	a.Prompt("second task")
	r := w.ShowAgent(name)
	Equal(t, "after /clear", fmt.Sprint(r.ConversationID, r.Claims, r.Task), "second[a.go]second task")

	a.Kill()
	back := w.SilentAgent("second")
	Contains(t, Passes(t, back.Hook("SessionStart", Fields{"source": "resume"})), "You are "+name)
	r = w.ShowAgent(name)
	Equal(t, "after a resume", fmt.Sprint(r.Live, r.Fork, r.PID, r.Claims), fmt.Sprint(true, false, back.Process.Pid, []string{}))

	back.Hook("SessionEnd", Fields{"reason": "prompt_input_exit"})
	Silent(t, back.Hook("Stop", nil))
	Equal(t, "live agents", len(w.Agents()), 0)
	Equal(t, "all agents", len(w.Agents("--ended")), 1)
}

func TestAHookInstalledTwiceActsOnce(t *testing.T) {
	t.Parallel()
	w := New(t)
	peer, a := w.Agent(), w.SilentAgent("twice")
	twice := func(event string, f Fields) string {
		t.Helper()
		hook := "printf %s " + text.Shell(w.Payload("twice", event, f)) + " | oarlock hook claude"
		return a.Do(standin.Request{Unhooked: hook + " & " + hook + "; wait"}).Stdout
	}
	Equal(t, "briefings", strings.Count(twice("SessionStart", Fields{"source": "startup"}), "You are"), 1)
	peer.Prompt("news")
	Equal(t, "news", strings.Count(twice("UserPromptSubmit", Fields{"prompt": "work"}), "news"), 1)
	Equal(t, "output", twice("PreToolUse", EditCall(w.Path("a.go"), "1")), "")
	twice("PostToolUseFailure", EditCall(w.Path("a.go"), "1"))
	Equal(t, "claims after the failure", w.Holds(a.Name()), "")
	Equal(t, "briefings", strings.Count(twice("SessionStart", Fields{"source": "compact"}), "You are"), 1)
	twice("Stop", nil)
	twice("SessionEnd", nil)
	for event, want := range map[string]int{"agent.started": 2, "agent.doing": 2, "claim.taken": 1, "agent.idle": 1, "agent.ended": 1} {
		Equal(t, event, w.CountEvents(event), want)
	}
}

func TestOneProcessWithSeveralConversations(t *testing.T) {
	t.Parallel()
	w := New(t)
	daemon := w.SilentAgent("first")
	daemon.Hook("SessionStart", Fields{"source": "startup"})
	daemon.Write("a.go", "held")
	daemon.Hook("SessionStart", Fields{"source": "startup", "session_id": "second"})
	both := w.Agents()
	Denied(t, daemon.Write("a.go", "mine"), both[0].Name)
	Exits(t, daemon.Run("doing", "known by its variable"), 0, both[1].Name)

	Exits(t, w.Run("stop", both[0].Name), 0, "no signal")
	Passes(t, daemon.Write("a.go", "mine"))
	process := Must(proc.Identify(daemon.Process.Pid))(t)
	Exits(t, w.Run("stop", both[1].Name), 0, "stopped")
	Equal(t, "the process of its last conversation", process.State(), proc.Dead)
	Exits(t, w.Run("stop", both[1].Name), 0, "already ended")
}

func TestHooksRunFromAnotherAgentsShellAreNotThatAgent(t *testing.T) {
	t.Parallel()
	w := New(t)
	outer := w.Agent()
	w.Write("../start.json", w.Payload("inner", "SessionStart", nil))
	Contains(t, outer.Do(standin.Request{Unhooked: "oarlock hook claude < ../start.json"}).Stdout, "You are")
	inner := w.Agents()[1]
	Equal(t, "fork", inner.Fork, false)
	r := outer.Do(standin.Request{Unhooked: "env -u CLAUDE_CODE_SESSION_ID oarlock doing 'by ancestry'"})
	Contains(t, r.Stdout, outer.Name())
	Exits(t, w.Run("stop", inner.Name), 0, "no signal")
	Equal(t, "the outer agent", w.ShowAgent(outer.Name()).Live, true)
}

func TestAnAgentControlsWhatItStarted(t *testing.T) {
	t.Parallel()
	w := New(t).UseStandIn()
	outer := w.Agent()
	w.OK("init", "--for", "claude")
	w.Write("../prompt", "@write a.go x\n@sh oarlock doing inner\n@sh touch ../ready; sleep 600")
	outer.Do(standin.Request{Unhooked: "claude -p < ../prompt > /dev/null 2>&1 &  until [ -e ../ready ]; do sleep 0.02; done"})
	inner := w.Agents()[1]
	Equal(t, "the inner agent", inner.Task+" "+inner.StartedBy, "inner "+w.ShowAgent(outer.Name()).UUID)
	Exits(t, outer.Run("release", "--force", "a.go"), 0, "released a.go")
	Exits(t, outer.Run("stop", inner.Name), 0, "stopped")
}
