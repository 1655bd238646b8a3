//go:build e2e

package e2e

import (
	"testing"

	"oarlock/internal/testkit"
)

func TestGCRemovesContainersAndSnapshots(t *testing.T) {
	w := podmanWorld(t)
	w.startInContainer("boxed", "--worktree", "--", "echo work > work.txt")
	w.jobEnds("boxed", "status", "succeeded")
	w.hasFields(w.Get("resume", "boxed", "--", "cat work.txt"), "mode", "docker-snapshot")
	w.jobEnds("boxed", "status", "succeeded")
	const left = "podman ps -aq; podman images -a --format '{{.Repository}}:{{.Tag}}'"

	w.OK("doctor")
	w.OK("gc", "--older-than", "0s")
	testkit.Equal(t, "what podman has", w.Sh(left), Image)

	// Its work has not landed, so it can still continue, in a new container.
	w.OK("resume", "boxed")
	w.jobEnds("boxed", "status", "succeeded")
	testkit.Contains(t, w.OK("logs", "boxed"), "work")
	w.OK("deinit", "--purge", "--yes")
	testkit.Equal(t, "what podman has", w.Sh(left), Image)
}
