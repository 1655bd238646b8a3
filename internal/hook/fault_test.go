//go:build !race

package hook_test

import (
	"context"
	"strings"
	"testing"

	"oarlock/internal/proc"
	"oarlock/internal/store"
	. "oarlock/internal/testkit"
)

func unguarded(w *World, r Result, cause string) {
	w.T.Helper()
	if r.Status != 0 || strings.Contains(r.Stdout, "deny") || strings.Contains(r.Stdout, "allow") {
		w.T.Fatalf("a fault must decide nothing: %+v", r)
	}
	Contains(w.T, r.Stderr, "unguarded", cause)
	faults := Must(store.Faults(w.State))(w.T)
	Contains(w.T, faults[len(faults)-1].Message, cause)
}

func TestBadPayloadsAreLoggedAndDenyNothing(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Agent().Write("a.go", "held")
	huge := strings.Replace(w.Payload("b", "PreToolUse", EditCall(w.Path("a.go"), "1")), `"x"`, `"`+strings.Repeat("x", 64<<20)+`"`, 1)
	for _, c := range []struct{ kind, payload, cause string }{
		{"claude", "", "empty"},
		{"claude", `{"session_id": "b", "hook_ev`, "not valid JSON"},
		{"codex", "\x00\xff", "not valid JSON"},
		{"claude", strings.Repeat("[", 1<<20), "not valid JSON"},
		{"claude", "null", "not a JSON object"},
		{"claude", `{"hook_event_name": "PreToolUse", "session_id": 7}`, "no session_id"},
		{"claude", huge, "larger than the limit of 64MiB"},
		{"claude", w.Payload(strings.Repeat("b", 1<<20), "SessionStart", nil), "id longer than"},
		{"clade", "{}", "not a coding CLI"},
	} {
		unguarded(w, w.Hook(c.kind, c.payload), c.cause)
	}
	unguarded(w, w.Run("hook"), "names no coding CLI")
	Exits(t, w.Run("hook", "--help"), 0, "oarlock hook claude")
}

func TestACorruptStoreDeniesNothingAndSaysSo(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Write(store.File(w.State), strings.Repeat("not a database ", 1000))
	r := w.Hook("claude", w.Payload("b", "PreToolUse", EditCall(w.Path("a.go"), "1")))
	unguarded(w, r, "corrupt")
	Contains(t, r.Stdout, `"systemMessage":"oarlock: this call is unguarded`, `"additionalContext":"oarlock: This call is unguarded`)
}

func TestAStoreThatStaysBusyIsDecidedFromARead(t *testing.T) {
	t.Parallel()
	w := New(t)
	a, known, free, newcomer := w.Agent(), w.Agent(), w.Agent(), w.SilentAgent("new")
	sweeper, writer := w.Agent(), w.Agent()
	a.Write("a.go", "held")
	w.Write("README.md", "the person's")
	name := a.Name()
	lock := Must(proc.WaitLock(context.Background(), w.Store().Path("write.lock")))(t)
	defer lock.Unlock()
	answers := HookAll(t, []*Agent{known, newcomer, free, sweeper, writer}, func(i int) Fields {
		held := EditCall(w.Path("a.go"), "1")
		return []Fields{held, held, EditCall(w.Path("b.go"), "1"), ShellCall("git add -A", "1"), ShellCall("echo x > README.md", "1")}[i]
	})
	Denied(t, answers[0], name)
	Denied(t, answers[1], name)
	Passes(t, answers[2])
	Denied(t, answers[3], name)
	Contains(t, Passes(t, answers[4]), "has no rescue copy")
	Equal(t, "faults", len(Must(store.Faults(w.State))(t)), 0)

	lock.Unlock()
	w.Write("b.go", "written")
	Passes(t, free.Hook("PostToolUse", EditCall(w.Path("b.go"), "1")))
	Equal(t, "the claim that the result made up for", w.Holds(free.Name()), "b.go")
}
