//go:build e2e

package e2e

import (
	"path/filepath"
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
