//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"oarlock/internal/testkit"
)

func taskWaitsForAWorkerWithAllItNeeds(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	half := c.Worker(c.Machine(t).UseStandIn(), "half", 2)
	file := filepath.Join(c.Root, "plan.yaml")
	c.Write(file, `name: needs
agents: {writer: {kind: claude, fallback: codex}}
tasks:
  - {id: one, agent: claude, prompt: '@write one x'}
  - {id: both, agent: writer, prompt: '@write both x'}
`)
	testkit.Contains(t, c.Run("run", file, "--detach", "--cluster", server.Address).Stderr, "no worker with claude and codex is free")
	const why = "waits for a free worker with claude and codex; worker half has no codex on its PATH"
	testkit.Eventually(t, "the reason", func() bool { return c.Get("show", "needs/both").Get("reason").Str == why })
	testkit.Contains(t, c.OK("show", "needs"), "waits for a free worker")
	half.Await("this worker has no codex on its PATH")
	awaitTask(c.World, "needs/one", "done")

	whole := c.Machine(t).UseStandIn()
	whole.Script("codex", "exit 1")
	c.Worker(whole, "whole", 1)
	run := c.Finish("needs")
	mergedOnce(c, run)
	testkit.Equal(t, "workers", run.Get("tasks.#.worker|@ugly").Raw, `["half","whole"]`)
}

func definedAgentsReachWorkers(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	machine := c.Machine(t)
	c.Worker(machine.World, "w1", 2)
	const first = `name: own
agents:
  bot: {command: 'bot PRIVATE "$OARLOCK_PROMPT_FILE"', allow: shell}
  critic: {command: critic, allow: shell}
  hidden: {command: 'cd . && no-such-cli', allow: shell}
tasks:
  - {id: written, agent: bot, review: critic, prompt: Write., proof: test -s written}
  - {id: lost, agent: hidden, prompt: Write., attempts: 1}
`
	c.Start(first)
	testkit.Eventually(t, "the reason", func() bool {
		return c.Get("show", "own/written").Get("reason").Str == "waits for a free worker with bot and critic; worker w1 has no bot or critic on its PATH"
	})
	// An edit brings a set of needs that the run did not begin with.
	file := filepath.Join(c.Root, "more.yaml")
	c.Write(file, first+"  - {id: rivals, agent: bot, tries: 2, prompt: Write., proof: 'true', needs: written}\n")
	c.OK("resume", "own", "--plan", file, "--detach")
	machine.Script("bot", `echo $$ >> written`)
	machine.Script("critic", `echo '{"verdict": "approve", "summary": "Good.", "findings": []}'`)
	run := c.Get("wait", "own", "--timeout", "3m")
	testkit.Equal(t, "done", run.Get(`tasks.#(status=="done")#|#`).Int(), 2)
	testkit.Contains(t, taskOf(run, "lost").Get("reason").Str, "no-such-cli", "not found")
	testkit.Equal(t, "Temporal has an agent's arguments", strings.Contains(payloads(c, run), "PRIVATE"), false)
}
