package demo_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"oarlock/internal/proc"
	. "oarlock/internal/testkit"
)

func leftNothing(t *testing.T, w *World) {
	t.Helper()
	Equal(t, "temporary files", len(Must(os.ReadDir(filepath.Join(w.Root, "tmp")))(t)), 0)
	Equal(t, "the user's store was made", w.Exists(w.State), false)
	for _, p := range Must(proc.List())(t) {
		if !p.Zombie && strings.HasPrefix(proc.Getenv(p.ID.PID, "OARLOCK_DEMO"), w.Root) {
			t.Errorf("process %d is left", p.ID.PID)
		}
	}
}

func TestDemoTellsItsStoryOnAScreenAndLeavesNothing(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Write(filepath.Join(w.Home, ".gitconfig"), "[commit]\ngpgSign = true\n[gpg]\nprogram = false\n")
	w.Script("claude", "touch "+w.Path("real-cli-ran"))
	out := w.With("GIT_DIR=" + w.Path(".git")).OK("demo")
	Contains(t, out, "scripted", `"stock.txt" is held by`, `"git stash" would stash`, "signal (SIGKILL)", "launch 2 of the same conversation",
		"in parallel with discount", "its proof failed", "tax is revised", "landed till on main", "10.80")
	if lines := strings.Count(out, "\n"); lines > 40 {
		t.Errorf("it takes %d lines:\n%s", lines, out)
	}
	Equal(t, "the user's checkout", w.Git("status", "--short"), "")
	leftNothing(t, w)
}

func TestDemoRefusesAMissingCLI(t *testing.T) {
	t.Parallel()
	w := New(t)
	r := w.Run("demo", "--agent", "codex")
	Equal(t, "exit status", r.Status, 2)
	Contains(t, r.Stderr, "codex is not on PATH")
	leftNothing(t, w)
}

func TestDemoInTheDashboardEndsCleanlyInTheMiddleOfItsRun(t *testing.T) {
	t.Parallel()
	w := New(t)
	cmd := w.Command("demo", "--web", "--no-open", "--json")
	out := Must(cmd.StdoutPipe())(t)
	OK(t, cmd.Start())
	var address struct{ URL string }
	OK(t, json.NewDecoder(out).Decode(&address))
	get := func(url string) string {
		response, err := http.Get(url)
		OK(t, err)
		defer response.Body.Close()
		return string(Must(io.ReadAll(response.Body))(t))
	}
	site, token, _ := strings.Cut(address.URL, "/?")
	Eventually(t, "a question, a failed job and a run", func() bool {
		return gjson.Get(get(site+"/api/status?"+token), "[needsYou.0.kind,needsYou.1.name,runs.0.name]").Raw == `["question","labels","till"]`
	})
	OK(t, cmd.Process.Signal(os.Interrupt))
	OK(t, cmd.Wait())
	leftNothing(t, w)
}
