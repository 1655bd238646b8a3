//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/google/uuid"

	"oarlock/internal/testkit"
)

const fleetPlan = `name: rate-limits
budget: 20
concurrency: 4
verify: sleep 0.3
agents: {builder: {kind: claude, model: sonnet, allow: shell}}
tasks:
  - id: bucket
    agent: builder
    prompt: |
      Add a token bucket that takes a capacity, a refill rate and a clock.
      @write limits/bucket.go package limits\n\n// Bucket lets a burst through, and then a steady rate.\ntype Bucket struct {\n  tokens, capacity float64\n}
      @cost 0.42
      @say I added the bucket.
      @next
      @write limits/bucket.go package limits\n\n// Bucket lets a burst through, and then a steady rate.\ntype Bucket struct {\n  tokens, capacity float64\n}\n\nfunc (b *Bucket) refill(n float64) {\n  b.tokens = min(b.tokens+n, b.capacity)\n}
      @write README.md # shop\n\nEach API key may make 100 requests a minute.
      @sh sleep 0.5
      @cost 0.31
      @say The bucket never refilled. It does now, up to its capacity.
    proof: "grep -q refill limits/bucket.go && echo 'ok  shop/limits' || { echo '--- FAIL: TestRefill'; exit 1; }"
  - {id: config, agent: builder, proof: sleep 0.4, prompt: "Read the limits from the settings.\n@write config/limits.go package config\n@cost 0.18"}
  - {id: client-retry, agent: builder, proof: sleep 3600, prompt: "Retry after a 429.\n@write client/retry.go package client\n@cost 0.56"}
  - {id: redis-store, needs: [bucket], agent: builder, proof: sleep 0.2, prompt: "Keep buckets in Redis.\n@write limits/redis.go package limits\n@cost 0.87"}
  - {id: middleware, needs: [bucket, config], agent: builder, prompt: "Limit each API key to 100 requests a minute.\n@sh oarlock doing 'Limit each API key to 100 requests a minute'; sleep 3600"}
  - {id: openapi, needs: [middleware], run: make openapi}
  - {id: load-test, needs: [middleware, redis-store], run: make load}
  - {id: changelog, needs: [openapi, load-test, client-retry], run: make changelog}
`

// busyFleet sets agents, jobs and runs to work until the test ends, and returns the name of an agent with forks and waiters.
func busyFleet(t *testing.T) (w *testkit.World, holder string) {
	w = testkit.New(t).UseStandIn()
	w.Git("clone", "-q", ".", "../shop")
	w = w.In("../shop")

	w.Write("../plan.yaml", fleetPlan)
	w.OK("run", "../plan.yaml", "--detach")
	w.Write("../docs.yaml", "name: api-docs\ntasks:\n- {id: reference, run: 'echo GET /orders > api.md'}\n- {id: index, run: 'echo See api.md >> README.md'}\n")
	w.OK("run", "../docs.yaml")

	w.Script("npm", `[ $2 = build ] || { echo 'GET /cart 200 12ms'; exec sleep 3600; }
seq 1 400 | sed 's/.*/compiled module &/'; echo 'FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory'; exit 134`)
	w.OK("start", "--name", "dev-server", "--", "npm", "run", "dev")
	w.OK("start", "--name", "build", "--", "npm", "run", "build")
	w.Run("wait", "build")

	a, b, c := w.Agent(), w.Agent(), w.Agent()
	holder = a.Name()
	a.Prompt("Move the checkout to the new payments API")
	a.Write("pay/checkout.go", "package pay\n")
	a.Write("pay/refund.go", "package pay\n")
	a.Hook("SubagentStart", testkit.Fields{"agent_id": "a41f09c2", "agent_type": "Explore"})
	a.Run("note", "Refunds older than 90 days need the v1 endpoint.")
	a.Run("ask", "you", "Should a declined card keep the cart, or empty it as it does now?")
	b.Prompt("Add gift cards to the cart")
	b.Write("cart/gift.go", "package cart\n")
	b.Write("pay/checkout.go", "package pay // gift\n")
	b.Run("send", holder, "I need one line in pay/checkout.go when you are done.")
	w.OK("send", holder, "Keep the old client until Friday.")
	c.Prompt("Upgrade Postgres to 17 and run the migrations")
	c.Write("db/0042_orders.sql", "-- orders\n")
	c.Hook("PermissionRequest", testkit.Fields{"tool_name": "Bash", "tool_input": testkit.Fields{"command": "psql -f db/0042_orders.sql"}})
	fork := w.SilentAgent(uuid.NewString(), "--fork-session", "-r", a.ConversationID)
	fork.Hook("SessionStart", testkit.Fields{"source": "fork"})
	fork.Prompt("Try the same with webhooks in place of polling")
	fork.Hook("Stop", testkit.Fields{"last_assistant_message": "Webhooks work, but need a public address in development."})

	testkit.Eventually(t, "the run to be half done", func() bool {
		return strings.Contains(w.OK("show", "rate-limits"), "3 of 8 done, 1 running, 1 checking")
	})
	// Last, since its usage limit would hold the run's tasks too.
	w.OK("start", "--name", "flaky-login", "--agent", "claude", "--allow", "shell", "--model", "opus", `Fix the flaky login test
@sh oarlock doing "Fix the flaky login test"
@say I will run the test a few times to see how it fails.
@sh seq 1 12 | sed 's/.*/run &: ok/'
@sh echo '--- FAIL: TestLogin: session expired 1s early'; exit 1
@say The test reads the clock twice. I will give it a fake one.
@write auth/login_test.go package auth
@cost 1.12
@limit 2h14m`)
	testkit.Eventually(t, "the limit", func() bool { return strings.Contains(w.OK("show", "flaky-login"), "usage-limit") })
	return w, holder
}

// With $OARLOCK_SCREENSHOTS set to a folder, this saves a picture of each page there.
func TestEveryPageOfABusyFleetFitsADesktopAndAPhone(t *testing.T) {
	t.Parallel()
	w, holder := busyFleet(t)
	b := browse(t, w.Dashboard())
	pages := []string{
		"/", "/agents", "/agents/" + holder, "/jobs", "/jobs/build", "/jobs/flaky-login",
		"/runs", "/runs/rate-limits", "/runs/rate-limits/tasks/bucket", "/runs/api-docs/diff",
	}
	for _, path := range pages {
		b.open(path)
		b.checkFit(path)
	}
}

func (b *tab) checkFit(path string) {
	b.t.Helper()
	for _, screen := range []struct {
		name, scheme string
		width        int64
	}{{"desktop", "light", 1280}, {"dark", "dark", 1280}, {"phone", "light", 375}} {
		b.do(chromedp.EmulateViewport(screen.width, 800))
		testkit.Must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		}))(b.t)
		what := path + " on a " + screen.name + " screen"
		testkit.Equal(b.t, what+" scrolls sideways", b.eval("document.documentElement.scrollWidth > innerWidth"), "false")
		testkit.Equal(b.t, what+" is dark", b.eval("parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128"), fmt.Sprint(screen.scheme == "dark"))
		if folder := os.Getenv("OARLOCK_SCREENSHOTS"); folder != "" {
			file := filepath.Join(folder, screen.name+strings.ReplaceAll(path, "/", "-")+".png")
			testkit.OK(b.t, os.WriteFile(file, ask(b, chromedp.FullScreenshot(100)), 0o644))
		}
	}
}

const reviewPlan = `name: refunds
concurrency: 1
verify: while test -e "$HOME/hold"; do sleep 0.1; done
agents: {builder: {kind: claude, allow: shell}}
tasks:
  - id: partial-refunds
    agent: builder
    prompt: |
      Let a refund cover part of an order.
      @sh cp "$HOME/refund.go" pay/refund.go; rm pay/legacy.go; seq 6000 > deps.lock
      @cost 0.64
      @say A refund now takes an amount, and is refused above what is left of the order. I removed the legacy client, which nothing called. I was not sure whether the 90 days should count from the order or from its delivery; please check.
  - {id: docs, agent: builder, prompt: "Describe refunds.\n@write docs/refunds.md # Refunds\\n\\nAn order can be refunded in parts.\n@cost 0.08\n@say Added one page."}
`

const refund = `package pay

import "errors"

// Refund gives back the whole of an order.
func Refund(order *Order) error {
	if order.Age() > 30*day {
		return errors.New("too old to refund")
	}
	order.Refunded = order.Total
	return order.Save()
}
`

func TestReviewingAndTheMergeQueueFitADesktopAndAPhone(t *testing.T) {
	t.Parallel()
	w := testkit.New(t).UseStandIn()
	w.Write("pay/refund.go", refund)
	w.Write("pay/legacy.go", "package pay\n\nconst endpoint = \"/v1\"\n")
	w.Commit("Refunds")
	w.Git("remote", "add", "origin", w.Path("../origin.git"))
	w.Write(w.Home+"/refund.go", strings.NewReplacer("the whole", "a part", "*Order)", "*Order, cents int64)", "30", "90",
		"\torder.Refunded = order.Total", "\tif cents > order.Total-order.Refunded {\n\t\treturn errors.New(\"more than is left\")\n\t}\n\torder.Refunded += cents").Replace(refund))
	w.Write("../plan.yaml", reviewPlan)
	w.OK("run", "../plan.yaml")
	b := browse(t, w.Dashboard())
	b.open("/runs/refunds/diff")
	b.comment("pay/refund.go", 7, "Count the 90 days from delivery.")
	b.eval("scrollTo(0, 0)")
	b.checkFit("/runs/refunds/diff")
	b.open("/runs/refunds/tasks/partial-refunds/diff")
	b.checkFit("/runs/refunds/tasks/partial-refunds/diff")

	w.Write(w.Home+"/hold", "")
	w.Write("../queue.yaml", `name: translations
verify: test ! -e de || while test -e "$HOME/hold"; do sleep 0.1; done
concurrency: 4
tasks:
- {id: de, run: 'echo > de'}
- {id: more, each: [packages-storefront-fr-messages-index, packages-storefront-es-messages-index], run: 'until test -e "$HOME/go"; do sleep 0.1; done; echo > "$OARLOCK_TASK"'}
`)
	w.OK("run", "../queue.yaml", "--detach")
	b.open("/runs/translations")
	b.see("#queue", "Verifying de")
	w.Write(w.Home+"/go", "")
	b.until("document.querySelectorAll('.node.checking').length == 3")
	b.checkFit("/runs/translations")
}
