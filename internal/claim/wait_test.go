//go:build !race

package claim_test

import (
	"strings"
	"testing"

	. "oarlock/internal/testkit"
)

func TestWaitingWakesAndRefusesADeadlock(t *testing.T) {
	t.Parallel()
	w := New(t)
	a, b, c := w.Agent(), w.Agent(), w.Agent()
	nameA, nameB, nameC := a.Name(), b.Name(), c.Name()
	a.Write("a.go", "a")
	b.Write("b.go", "b")
	Exits(t, c.Run("claim", "c/"), 0)
	wait := func(name, path string) func() error {
		cmd := w.Command("claim", "--wait", "--as", name, path)
		OK(t, cmd.Start())
		Eventually(t, "the wait to show", func() bool {
			waits := w.ShowAgent(name).WaitsFor
			return len(waits) == 1 && waits[0].Waiting
		})
		return cmd.Wait
	}
	Exits(t, b.Run("claim", "--wait", "--timeout", "100ms", "a.go"), 124, nameA)
	bGotIt, cGotIt := wait(nameB, "a.go"), wait(nameC, "b.go")
	Exits(t, a.Run("claim", "--wait", "c/x.go"), 3, "deadlock", strings.Join([]string{nameA, nameC, nameB, nameA}, " waits for "))
	heard := Passes(t, a.Shell("true"))
	Equal(t, "notices", strings.Count(heard, nameB+` is waiting for "a.go"`), 1)
	Silent(t, a.Shell("true"))

	w.Sh("git add a.go; git commit -qm a")
	OK(t, bGotIt())
	Equal(t, "claims", w.Holds(nameB), "a.go b.go")
	b.Kill()
	OK(t, cGotIt())
	Equal(t, "claims", w.Holds(nameC), "b.go c/")
	Equal(t, "waits", len(w.ShowAgent(nameC).WaitsFor), 0)
}

func TestBeingBlockedByAnIdleHolderShowsOnce(t *testing.T) {
	t.Parallel()
	w := New(t)
	a, b := w.Agent(), w.Agent()
	a.Write("a.go", "held")
	Denied(t, b.Write("a.go", "mine"))
	Equal(t, "idle", w.ShowAgent(b.Name()).WaitsFor[0].HolderIdle, false)
	a.Hook("Stop", nil)
	Denied(t, b.Write("a.go", "mine"), "which is idle")
	Equal(t, "idle", w.ShowAgent(b.Name()).WaitsFor[0].HolderIdle, true)
	Equal(t, "events", w.CountEvents("agent.blocked-by-idle"), 1)
	w.Commit("Free it")
	Equal(t, "waits", len(w.Agents()[1].WaitsFor), 0)
}

func TestAnAgentThatIsDoneOrHasEndedWaitsForNothing(t *testing.T) {
	w, a, b := pair(t)
	waiters := func() int { return len(w.ShowAgent(a.Name()).Waiters) }
	Denied(t, b.Write("a.go", "mine"))
	Exits(t, b.Run("doing", "--done"), 0)
	Equal(t, "waiters once it is done", waiters(), 0)
	Denied(t, b.Write("a.go", "mine"))
	b.Hook("Stop", nil)
	Equal(t, "waiters after it has asked again", waiters(), 1)
	b.Hook("SessionEnd", nil)
	b.Hook("SessionStart", Fields{"source": "resume"})
	Equal(t, "waiters after its end", waiters(), 0)
}
