//go:build e2e

package e2e

import (
	"path/filepath"
	"testing"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/testkit"
)

func TestEachCLIHearsInATaskThatItsNewFileIsIgnored(t *testing.T) {
	t.Parallel()
	for _, cli := range CLIs() {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			w := NewWorld(t, cli)
			w.Write(".gitignore", "cache/\n")
			w.Commit("Ignore the cache")
			lane := w.Model.Script("CACHE", mockmodel.Write("src/cache/lru.py", "pass\n"), mockmodel.Say("Written."))
			plan := filepath.Join(w.Root, "plan.yaml")
			w.Write(plan, "name: lru\ntasks: [{id: write, agent: "+cli+", prompt: CACHE things, attempts: 1, mayBeEmpty: true}]")
			w.OK("run", plan, "--detach")
			w.Finish("lru")
			testkit.Contains(t, lane.Told(), "git ignores the new file", "line 1 of", "git add -f")
		})
	}
}
