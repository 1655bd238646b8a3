//go:build !race

package mail_test

import (
	"fmt"
	"strings"
	"testing"

	"oarlock/internal/agent"
	"oarlock/internal/store"
	. "oarlock/internal/testkit"
)

func TestMailToAMisspeltNameIsRefused(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.UseStandIn().OK("start", "--name", "maple", "--agent", "claude", "@sh sleep 600")
	Exits(t, w.Run("send", "mapel", "hello"), 2, "maple")
	var maple struct {
		Agent struct {
			Name   string
			Unread int
		}
	}
	w.JSON(&maple, "show", "maple")
	Equal(t, "unread messages", fmt.Sprint(maple.Agent), "{maple 0}")
}

func TestMailWaitsAtADialogAndArrivesOnceInOrder(t *testing.T) {
	t.Parallel()
	w := New(t)
	a := w.Agent()
	name := a.Name()
	a.Hook("PermissionRequest", ShellCall("npm publish", "1"))
	for _, words := range []string{"apple", "banana", "cherry"} {
		w.OK("send", name, words)
	}
	Silent(t, a.Hook("Notification", Fields{"notification_type": "permission_prompt"}))
	Equal(t, "unread at the dialog", w.ShowAgent(name).Unread, 3)

	heard := Passes(t, a.Hook("PostToolUse", ShellCall("npm publish", "1")))
	for _, words := range []string{"apple", "banana", "cherry"} {
		Equal(t, "times that "+words+" is left to hear", strings.Count(heard, words), 1)
		_, heard, _ = strings.Cut(heard, words)
	}
	Equal(t, "unread afterwards", w.ShowAgent(name).Unread, 0)
	Silent(t, a.Shell("ls"))
}

func TestAnAgentWhoseTurnContinuesForMailIsNotIdle(t *testing.T) {
	t.Parallel()
	w := New(t)
	a := w.Agent()
	name := a.Name()
	a.Prompt("go")
	w.OK("send", name, "one more thing")
	Contains(t, a.Hook("Stop", nil).Raw, `"block"`, "one more thing")
	Equal(t, "its activity", w.ShowAgent(name).Activity, "working")
	Silent(t, a.Hook("Stop", nil))
	Equal(t, "its activity at the end", w.ShowAgent(name).Activity, "idle")
}

func TestMailWaitsWhenMuchNewsWouldPushItOutOfTheModelsSight(t *testing.T) {
	t.Parallel()
	w := New(t)
	a := w.Agent()
	me := w.ShowAgent(a.Name())
	for i := range 4 {
		OK(t, w.Store().Write(func(tx *store.Tx) error { return agent.Tell(tx, me.UUID, strings.Repeat(fmt.Sprint(i), 1900)) }))
	}
	words := strings.Repeat("m", 3000)
	w.OK("send", me.Name, words)
	Equal(t, "mail beside the news", strings.Contains(Passes(t, a.Prompt("go")), words), false)
	Contains(t, Passes(t, a.Shell("ls")), words)
}
