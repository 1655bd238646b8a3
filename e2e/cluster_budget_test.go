//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"oarlock/internal/testkit"
)

// limitedMachine has a Claude Code whose account is under a limit for its first launches.
func limitedMachine(c *Cluster, launches int, resetsIn string) *testkit.World {
	w := c.Machine(c.T)
	w.Script("claude", fmt.Sprintf(`echo launched >> "$HOME/launches"
test $(wc -l < "$HOME/launches") -gt %d && exec %[3]s "$@"
printf '@write begun.txt yes\n@limit %[2]s\n@next\n@write done.txt continued\n' | %[3]s "$@"`, launches, resetsIn, testkit.StandIn(c.T)))
	return w.World
}

func limitMovesTheTask(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	c.Worker(limitedMachine(c, 1, "12s"), "short", 1)
	c.Start("name: timer\ntasks: [{id: a, agent: claude, prompt: Continue., attempts: 1}]\n")
	run := c.Finish("timer")
	testkit.Equal(t, "its conversation continued", c.OnRemote("show", "oarlock/timer:done.txt"), "continued")
	testkit.Equal(t, "attempts", taskOf(run, "a").Get("attempts").Int(), 1)

	c = NewCluster(t, server)
	limited := limitedMachine(c, 100, "2h")
	c.Worker(limited, "limited", 1)
	c.Start("name: move\ntasks: [{id: a, agent: claude, prompt: '@write done.txt moved', attempts: 1}]\n")
	testkit.Eventually(t, "the run to wait", func() bool {
		run = c.Get("show", "move")
		return run.Get("status").Str == "waiting" && time.Until(taskOf(run, "a").Get("resumeAt").Time()) > time.Hour
	})
	testkit.Contains(t, payloads(c, run), "EVENT_TYPE_TIMER_STARTED")
	c.Worker(c.Machine(t).UseStandIn(), "free", 1)
	run = c.Finish("move")
	record(c, run, "usage-limit")
	testkit.Equal(t, "worker", taskOf(run, "a").Get("worker").Str, "free")
	testkit.Equal(t, "attempts", taskOf(run, "a").Get("attempts").Int(), 1)
	testkit.Equal(t, "the work", c.OnRemote("show", "oarlock/move:begun.txt", "oarlock/move:done.txt"), "yes\nmoved")

	// Both workers are up, and the limit holds only one of them.
	c.Start("name: around\ntasks:\n" + numbered(3, "  - {id: t#, agent: claude, prompt: '@write f# x'}\n"))
	testkit.Equal(t, "workers", c.Finish("around").Get("tasks.#.worker|@ugly").Raw, `["free","free","free"]`)
	testkit.Equal(t, "launches under the limit", limited.Read(filepath.Join(limited.Home, "launches")), "launched\n")
}

func budgetHoldsAcrossWorkers(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	first := c.Worker(c.Machine(t).UseStandIn(), "first", 1)
	// All three are offered while nothing is spent, so only a worker's question can stop the last.
	c.Start("name: costly\nbudget: 1\nagents: {spender: {kind: claude, allow: shell}}\ntasks:\n" + numbered(3, `  - id: t#
    agent: spender
    prompt: "@write f# x\n@cost 0.4\n@sh echo > $SHARED/on-$WORKER; until test -e $SHARED/go; do sleep 0.1; done"
`))
	c.AwaitNote("on-first")
	first.Signal(syscall.SIGTERM)
	first.Await("draining")
	c.Note("go")
	first.Wait()
	c.Worker(c.Machine(t).UseStandIn(), "second", 1)
	run := c.Get("wait", "costly")
	testkit.Equal(t, "status", run.Get("status").Str, "failed")
	testkit.Equal(t, "done on the second", len(run.Get(`tasks.#(worker=="second")#|#(status=="done")#`).Array()), 1)
	testkit.Equal(t, "done on the first", len(run.Get(`tasks.#(worker=="first")#|#(status=="done")#`).Array()), 1)
	testkit.Contains(t, run.Get(`tasks.#(status=="failed").reason`).Str, "budget: the run has spent")

	run = c.Get("resume", "costly", "--budget", "2")
	testkit.Equal(t, "with more money", run.Get("status").Str, "succeeded")
	mergedOnce(c, run)
}

func agentsShareTheBudget(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	for _, name := range []string{"first", "second"} {
		w := c.Machine(t)
		w.Script("claude", `echo "$OARLOCK_TASK $(echo "$@" | sed 's/.*--max-budget-usd //; s/ .*//')" >> $SHARED/caps; exec `+testkit.StandIn(t)+` "$@"`)
		c.Worker(w.World, name, 1)
	}
	// The dear one uses up its share when the other has been paid for, and its next turn is in the same conversation.
	c.Start(`name: shared
budget: 20
agents: {spender: {kind: claude, allow: shell}}
tasks:
  - id: cheap
    agent: spender
    prompt: "@write cheap x\n@sh until test -e $SHARED/dear; do sleep 0.1; done\n@cost 2"
  - id: dear
    agent: spender
    prompt: "@sh echo > $SHARED/dear; until test -e $SHARED/go; do sleep 0.1; done\n@cost 10\n@next\n@write dear continued\n@cost 3"
`)
	awaitTask(c.World, "shared/cheap", "done")
	c.Note("go")
	run := c.Finish("shared")
	caps := slices.Sorted(strings.SplitSeq(c.AwaitNote("caps"), "\n"))
	testkit.Equal(t, "caps", strings.Join(caps, ", "), "cheap 10, dear 10, dear 8")
	testkit.Equal(t, "cost", run.Get("costUsd").Float(), 15)
	testkit.Equal(t, "attempts", taskOf(run, "dear").Get("attempts").Int(), 1)
	testkit.Equal(t, "the work", c.OnRemote("show", "oarlock/shared:dear"), "continued")
}
