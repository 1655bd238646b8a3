//go:build e2e

package e2e

import (
	"math"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/testkit"
)

// runPlan runs a plan named shop, which must succeed, and returns its record.
func (w *World) runPlan(yaml string) gjson.Result {
	w.T.Helper()
	file := filepath.Join(w.Root, "shop.yaml")
	w.Write(file, yaml)
	w.OK("run", "--detach", file)
	return w.Finish("shop")
}

func TestATwoTaskPlanRunsLandsAndReportsItsCost(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Claude)
	w.Model.Script("LIBRARY", mockmodel.Write("lib.txt", "a library\n"), mockmodel.Say("The library is in lib.txt."))
	guide := w.Model.Script("GUIDE", mockmodel.Read("lib.txt"), mockmodel.Write("guide.txt", "a guide\n"), mockmodel.Say("Finished."))
	r := w.runPlan(`
budget: 5
verify: test -s lib.txt
tasks:
  - {id: lib, agent: claude, prompt: LIBRARY please, writes: [lib.txt], proof: grep -q library lib.txt}
  - {id: guide, needs: [lib], agent: claude, prompt: GUIDE please}`)

	testkit.Contains(t, guide.Told(), "> The library is in lib.txt.", "a library")
	lib, all := r.Get("tasks.0.costUsd").Float(), r.Get("costUsd").Float()
	// Every answer of the mock costs the same: two for one task, and three for the other.
	if lib <= 0 || math.Abs(all-lib*5/2) > 1e-6 {
		t.Fatalf("the run cost %v, and its first task %v", all, lib)
	}
	testkit.Equal(t, "the checkout before land", w.Exists("lib.txt"), false)
	w.OK("land", "shop")
	testkit.Equal(t, "the checkout", w.Read("lib.txt")+w.Read("guide.txt"), "a library\na guide\n")
	testkit.Equal(t, "commits", w.Git("log", "--format=%s", "main"), "guide: GUIDE please\nlib: LIBRARY please\nStart")
}

func TestClaudeCodeFailsAProofAndFixesIt(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Claude)
	lane := w.Model.Script("",
		mockmodel.Write("greeting", "helo\n"), mockmodel.Say("My first try is in."),
		mockmodel.Read("greeting"), mockmodel.Write("greeting", "hello\n"), mockmodel.Say("Fixed."))
	r := w.runPlan(`
tasks:
  - {id: greet, agent: claude, prompt: Greet., proof: 'grep -q hello greeting || { echo "misspelt: $(cat greeting)"; exit 1; }'}`)

	testkit.Equal(t, "attempts", r.Get("tasks.0.attempts").Int(), 2)
	testkit.Contains(t, lane.Requests()[2].Text, "My first try is in.", "> misspelt: helo")
	testkit.Equal(t, "the file", w.Git("show", "oarlock/shop:greeting"), "hello")
	// The resumed conversation reports all five answers, of which two were counted before.
	first, all := w.Get("show", "shop/greet").Get("history.0.costUsd").Float(), r.Get("costUsd").Float()
	if first <= 0 || math.Abs(all-first*5/2) > 1e-6 {
		t.Fatalf("the run cost %v, and its first attempt %v", all, first)
	}
}

func TestCodexRejectsAChangeAndThenApprovesIt(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Claude, mockmodel.Codex)
	author := w.Model.ScriptFor(mockmodel.Claude, "",
		mockmodel.Write("limit.txt", "limit 0\n"), mockmodel.Say("Finished."),
		mockmodel.Read("limit.txt"), mockmodel.Write("limit.txt", "limit 10\n"), mockmodel.Say("Fixed."))
	finding := map[string]any{"file": "limit.txt", "line": 1, "message": "A limit of zero refuses everyone."}
	reviewer := w.Model.ScriptFor(mockmodel.Codex, "",
		mockmodel.Answer(map[string]any{"verdict": "reject", "summary": "The limit is wrong.", "findings": []any{finding}}),
		mockmodel.Write("from-reviewer.txt", "mine\n"),
		mockmodel.Answer(map[string]any{"verdict": "approve", "summary": "Good.", "findings": []any{}}))
	w.runPlan(`tasks: [{id: limit, agent: claude, review: codex, prompt: Set a limit.}]`)

	testkit.Equal(t, "verdicts", w.Get("show", "shop/limit").Get("history.#.review.verdict|@ugly").Raw, `["reject","approve"]`)
	testkit.Contains(t, author.Told(), "> limit.txt:1: A limit of zero refuses everyone.")
	testkit.Contains(t, reviewer.Requests()[0].Prompt, "> Set a limit.", "> +limit 0")
	testkit.Contains(t, reviewer.Told(), "> +limit 10")
	testkit.Equal(t, "files", w.Git("diff", "--name-only", "main", "oarlock/shop"), "limit.txt")
}

func TestALimitMovesATaskToItsFallback(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Claude, mockmodel.Codex)
	w.Model.ScriptFor(mockmodel.Claude, "", mockmodel.Write("half.txt", "half\n"), mockmodel.UsageLimit(3*time.Hour).Forever())
	second := w.Model.ScriptFor(mockmodel.Codex, "", mockmodel.Write("rest.txt", "rest\n"), mockmodel.Say("Finished."))
	r := w.runPlan(`
agents: {builder: {kind: claude, fallback: codex}}
tasks: [{id: both, agent: builder, attempts: 1, prompt: Write both halves., proof: cat half.txt rest.txt}]`)

	testkit.Equal(t, "the task", r.Get("tasks.0.[agent,attempts]|@ugly").Raw, `["codex",1]`)
	testkit.Contains(t, second.Told(), "Write both halves.", `- "half.txt"`)
	testkit.Contains(t, w.Git("log", "-1", "oarlock/shop"), "Oarlock-Agent: codex")
}

func TestARunOnATerminal(t *testing.T) {
	t.Parallel()
	w := NewWorld(t)
	w.Link("tmux")
	w.Write("../shop.yaml", `
tasks:
  - {id: slow, run: 'echo compiling the shop; until [ -e "$HOME/go" ]; do sleep 0.05; done; touch a'}
  - {id: after, needs: [slow], each: [`+w.Sh("seq -s, 200")+`], run: touch b}`)
	// A socket's path must be short, which a test's folder is not.
	tmux := func(args string) string { return w.Sh("cd ..; tmux -S socket " + args) }
	shows := func(part string) (screen string) {
		t.Helper()
		defer func() {
			if t.Failed() {
				t.Log(screen)
			}
		}()
		testkit.Eventually(t, part+" on the screen", func() bool {
			screen = tmux("capture-pane -p -S -100")
			return strings.Contains(screen, part)
		})
		return screen
	}
	tmux(`new-session -d -x 80 -y 24 -c "$PWD/repo" sh`)
	tmux(`send-keys 'oarlock run ../shop.yaml' Enter`)
	testkit.Contains(t, shows("compiling the shop"), "slow  ", "running", "182 pending", "0 of 201 done")
	tmux("send-keys C-c")
	testkit.Equal(t, "tables on the screen", strings.Count(shows("continue with: oarlock resume shop"), "ACTIVITY"), 1)

	tmux(`send-keys 'clear; oarlock resume shop/slow' Enter`)
	shows("compiling the shop")
	tmux("kill-server")
	w.Write("../home/go", "")
	testkit.Equal(t, "the task", w.Get("wait", "shop/slow").Get("status").Str, "done")
	w.OK("stop", "shop")
}
