//go:build !race

package agent_test

import (
	"strings"
	"testing"

	"oarlock/internal/agent"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	. "oarlock/internal/testkit"
)

func TestAnInteractiveJobIsIdleUntilItsFirstPrompt(t *testing.T) {
	t.Parallel()
	w := New(t)
	s, self := w.Store(), Must(proc.Self())(t)
	launch := func(token string, unprompted bool) {
		OK(t, s.Write(func(tx *store.Tx) error {
			return agent.Launched(tx, agent.Launch{Job: "job", Name: "chat", Token: token, Kind: "claude", Checkout: w.Checkout(), Shim: self, Unprompted: unprompted})
		}))
	}
	hook := func(event string) {
		cmd := w.Command("hook", "claude")
		cmd.Env, cmd.Stdin = append(cmd.Env, agent.LaunchVariable+"=first"), strings.NewReader(w.Payload("conversation", event, nil))
		w.Exec(cmd)
	}
	is := func(when, want string) {
		t.Helper()
		Equal(t, when, w.ShowAgent("chat").Activity, want)
	}
	launch("first", true)
	hook("SessionStart")
	is("at its start", "idle")
	hook("UserPromptSubmit")
	launch("first", true)
	is("after a prompt", "working")
	launch("second", true)
	is("resumed with no prompt", "idle")
	launch("third", false)
	is("resumed with a prompt", "working")
}

func TestATasksAgentGoesByRunSlashTask(t *testing.T) {
	t.Parallel()
	w := New(t).UseStandIn()
	w.Write("../plan.yaml", `name: shop
agents: {coder: {kind: claude, allow: shell}}
tasks:
  - {id: cart, agent: coder, prompt: "@sh oarlock note 'halfway'; sleep 600"}
  - {id: later, needs: [cart], run: "true"}
`)
	w.OK("run", "--detach", "../plan.yaml")
	Eventually(t, "the task's note", func() bool { return strings.Contains(w.Run("notes", "shop/cart").Stdout, "halfway") })
	w.OK("send", "shop/cart", "mind the tax")
	w.OK("ask", "SHOP/Cart,you", "which tax?")
	Contains(t, w.OK("inbox", "--as", "shop/cart"), "mind the tax", "which tax?")
	Exits(t, w.Run("send", "shop/later", "hello"), 2, "no agent", "oarlock show shop")
	Exits(t, w.Run("send", "shpo/cart", "hello"), 2, "did you mean shop?")
	w.OK("stop", "shop")
}
