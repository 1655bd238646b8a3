package supervisor_test

import (
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"oarlock/internal/job"
	"oarlock/internal/testkit"
)

// install puts a version of a program in a folder of its own, links it from PATH and deletes the others, as Homebrew does.
func (w world) install(name, version, file string) string {
	w.t.Helper()
	cellar := filepath.Join(w.Root, "cellar", name)
	installed := filepath.Join(cellar, version, name)
	result := w.Exec(w.Program("sh", "-ec", `old=$(ls -d "$1"/* 2>/dev/null || true); mkdir -p "${2%/*}"; cp "$3" "$2"; ln -sf "$2" "$4"; rm -rf "$old"`,
		"sh", cellar, installed, file, filepath.Join(w.Bin, name)))
	testkit.Equal(w.t, "installing: "+result.Stderr, result.Status, 0)
	return installed
}

func (w world) runDetached(command, plan string) {
	w.t.Helper()
	w.Write(filepath.Join(w.Root, "p.yaml"), plan)
	w.With("PATH=" + w.Bin + ":/usr/bin:/bin").Sh(command + " run --detach ../p.yaml")
	testkit.Eventually(w.t, "the first task", func() bool { return w.Exists("../began") })
}

const awaitUpgrade = "touch $HOME/../began; until [ -e $HOME/../go ]; do sleep 0.05; done"

func TestALiveRunContinuesAfterAnUpgrade(t *testing.T) {
	w := newWorld(t)
	w.UseStandIn()
	w.install("oarlock", "1", testkit.Binary(t))
	w.Write(filepath.Join(w.Home, ".config/oarlock/config.yaml"), "keepAwake: false\nnotify: touch $HOME/notified\n")
	w.runDetached("oarlock", `
tasks:
  - id: a
    agent: claude
    prompt: |
      @sh `+awaitUpgrade+`
      @write a.txt one
      @sh oarlock agents --json > $HOME/agents
  - {id: b, needs: [a], run: touch b.txt}`)
	w.install("oarlock", "2", testkit.Binary(t))
	w.Write("../go", "")
	w.OK("wait", "p")
	testkit.Equal(t, "files", w.Git("diff", "--name-only", "main", "oarlock/p"), "a.txt\nb.txt")
	testkit.Equal(t, "what the live agent's hook claimed", gjson.Get(w.Read(filepath.Join(w.Home, "agents")), "0.claims.0").Str, "a.txt")
	testkit.Eventually(t, "the notification", func() bool { return w.Exists(filepath.Join(w.Home, "notified")) })
}

func TestARunFromADeletedFolderContinuesOnceTheNewLinkIsThere(t *testing.T) {
	w := newWorld(t)
	old := w.install("oarlock", "1", testkit.Binary(t))
	w.runDetached(old, "tasks: [{id: a, run: '"+awaitUpgrade+"; touch a.txt'}, {id: b, needs: [a], run: touch b.txt}]")
	w.Sh("rm -r " + filepath.Dir(old) + " " + filepath.Join(w.Bin, "oarlock"))
	w.Write("../go", "")
	testkit.Eventually(t, "the second task's turn", func() bool {
		var b struct{ Status string }
		w.JSON(&b, "show", "p/b")
		return b.Status != "pending"
	})
	w.install("oarlock", "2", testkit.Binary(t))
	w.OK("wait", "p")
}

func TestAnAgentResumesAfterItsCLIWasUpgraded(t *testing.T) {
	w := newWorld(t)
	w.Script("wrapper", "exec "+testkit.StandIn(t)+` "$@"`)
	old := w.install("claude", "1", filepath.Join(w.Bin, "wrapper"))
	spec := w.spec(claude("@say first\n@next\n@say second"))
	spec.Env = w.With("PATH=" + filepath.Dir(old) + ":/usr/bin:/bin").Env
	j := w.ends(testkit.Must(w.jobs.Start(t.Context(), spec))(t), job.Succeeded, "")
	testkit.Equal(t, "program", j.Program, old)
	w.install("claude", "2", filepath.Join(w.Bin, "wrapper"))
	w.OK("resume", j.Name)
	testkit.Equal(t, "final text", w.ends(j, job.Succeeded, "").Last().Text, "second")
}
