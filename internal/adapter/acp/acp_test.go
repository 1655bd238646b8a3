package acp_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"oarlock/internal/adapter/acp"
	. "oarlock/internal/testkit"
	"oarlock/internal/text"
)

type world struct{ *World }

// newWorld has the untidy agent as kimi in config.yaml, and as the built-in copilot.
func newWorld(t *testing.T, turns ...string) world {
	t.Parallel()
	w := world{New(t)}
	w.Write("a.txt", "a\n")
	w.Commit("Start")
	for _, name := range []string{"kimi", "copilot"} {
		w.Script(name, "exec "+text.Shell(Must(os.Executable())(t), agentWord)+` "$@"`)
	}
	w.configure("agents: {kimi: {acp: [kimi, acp], allow: shell}}")
	w.turns(turns...)
	return w
}

func (w world) configure(content string) {
	w.Write(filepath.Join(w.Home, ".config", "oarlock", "config.yaml"), content)
}

func (w world) turns(turns ...string) {
	w.Write(filepath.Join(w.Home, "turns"), strings.Join(turns, "\n"))
}

func (w world) get(args ...string) gjson.Result {
	w.T.Helper()
	var document json.RawMessage
	w.JSON(&document, args...)
	return gjson.ParseBytes(document)
}

func (w world) await(name, status string) gjson.Result {
	w.T.Helper()
	record := w.get("wait", name, "--timeout", "1m")
	if record.Get("status").Str != status {
		w.T.Fatalf("want %s: %s", status, record.Raw)
	}
	return record
}

// heard lists a field of each request with that method.
func (w world) heard(method, path string) (values []string) {
	for _, value := range gjson.Get(w.Read(filepath.Join(w.Home, "heard")), fmt.Sprintf("..#(method==%q)#.params.%s", method, path)).Array() {
		values = append(values, value.Str)
	}
	return values
}

func (w world) prompts() []string { return w.heard("session/prompt", "prompt.0.text") }

func (w world) has(got string, wanted ...string) {
	w.T.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			w.T.Errorf("no %q in:\n%s", want, text.Cap(got, 3000))
		}
	}
}

func (w world) same(got, want any) {
	w.T.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.T.Errorf("got %v, want %v", got, want)
	}
}

func (w world) changed(branch string) string {
	return strings.Join(strings.Fields(w.Git("diff", "--name-only", "main", branch)), " ")
}

func TestAJobWorksInAWorktreeAndResumesItsConversation(t *testing.T) {
	w := newWorld(t, "say Let me see. | write b.txt | run touch c.txt | say Done — twice.", "chunk Half way. | hang", "say Finished. | leave")
	w.OK("start", "--name", "j", "--agent", "Kimi", "--model", "k2", "Add b")
	record := w.await("j", "succeeded")
	w.same(record.Get("finalText"), "Done — twice.")
	w.same(record.Get("warnings.#"), 0)
	w.same(w.changed("oarlock/j"), "b.txt c.txt")
	w.same(w.Exists("b.txt"), false)
	w.same(record.Get("tokens.input"), 100)
	w.same(w.heard("session/set_config_option", "value"), "[k2]")
	w.has(w.OK("logs", "j"), "Let me see.\n> edit: b.txt", "> execute: touch c.txt\nDone — twice.")

	w.configure("") // the job has its own definition
	w.Write(filepath.Join(w.Home, "heard"), "")
	w.OK("resume", "j", "--prompt", "More")
	Eventually(t, "its words", func() bool { return strings.Contains(w.OK("logs", "j"), "Half way.") })
	w.has(w.Run("send", "j", "Hello").Stderr, "j takes no mail")
	w.OK("stop", "j")
	w.await("j", "stopped")
	w.OK("resume", "j")
	w.same(w.await("j", "succeeded").Get("finalText"), "Finished.")
	session := record.Get("conversationId").Str
	w.same(w.heard("session/load", "sessionId"), []string{session, session})
	if log := w.OK("logs", "j"); strings.Contains(log, "History.") || strings.Contains(log, "Welcome.") {
		t.Errorf("the transcript has more than the turns:\n%s", text.Cap(log, 2000))
	}
}

func TestWithoutItsConversationAnAgentGetsTheFirstPromptAgain(t *testing.T) {
	for name, flags := range map[string][]string{"it is gone": nil, "none can be loaded": {"--", "--forgetful"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "run true | say One.", "run true | say Two.")
			w.OK(append([]string{"start", "--name", "j", "--agent", "kimi", "The first prompt"}, flags...)...)
			if session := w.await("j", "succeeded").Get("conversationId").Str; session != "" {
				OK(t, os.Remove(filepath.Join(w.Home, session)))
			}
			w.OK("resume", "j", "--prompt", "And more")
			w.await("j", "succeeded")
			w.has(w.prompts()[1], "The first prompt", "And more")
		})
	}
}

func TestRequestsAreAnsweredByTheLevel(t *testing.T) {
	for level, want := range map[string]string{"read": "", "edit": "b.txt", "shell": ".mcp.json b.txt c.txt"} {
		t.Run(level, func(t *testing.T) {
			w := newWorld(t)
			outside := filepath.Join(w.Root, "outside.txt")
			OK(t, os.Symlink(outside, w.Path("link")))
			w.Commit("Link")
			w.turns("write b.txt | run touch c.txt | write .mcp.json | write link | peek "+w.Path("mine.txt")+" | chunk Info: Operation cancelled", "say Done.")
			w.OK("start", "--name", "j", "--agent", "copilot", "--allow", level, "Work")
			record := w.await("j", "succeeded")
			w.same(w.changed("oarlock/j"), want)
			w.same(w.Exists(outside), level == "shell")
			w.same(w.Exists("mine.txt"), false)
			w.same(record.Get("finalText"), "Done.")
			w.has(w.prompts()[1], "not allowed")
			w.has(w.OK("wait", "j"), map[string]string{"read": "b.txt (needs --allow edit)", "edit": "touch c.txt (needs --allow shell)", "shell": "its own worktree"}[level])
		})
	}
}

func TestALaunchFailsWithItsCause(t *testing.T) {
	for name, c := range map[string]struct{ turns, want string }{
		"an empty turn":       {"think Hm. | chunk  ", "without a word or a deed"},
		"silence after work":  {"run true\n", "without a word or a deed"},
		"silence":             {"say So. | hang", "printed nothing for"},
		"an error as words":   {"say So. | chunk Error: the model is gone", "the model is gone"},
		"an error":            {"error Incorrect API key provided", "copilot login"},
		"a cut":               {"say So | stop max_tokens", "max_tokens"},
		"no stop reason":      {"say So | stop", "no stopReason"},
		"an exit":             {"say So | exit out of cheese", "out of cheese"},
		"endless refusals":    {strings.Repeat("write b.txt\n", 12), "keeps stopping"},
		"an unasked edit":     {"sneak b.txt | say Done.", "without asking"},
		"half a message":      {`raw {"jsonrpc":"2.0","meth | say Done.`, `garbled message, which is not JSON-RPC as the protocol has it: {\"jsonrpc`},
		"words for a message": {"raw rate limit exceeded | say Done.", "garbled"},
		"an empty update":     {`raw {"method":"session/update","params":7} | say Done.`, "garbled"},
		"no end of a message": {"endless", "larger than the limit of 8"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.turns)
			args := []string{"start", "--name", "j", "--agent", "copilot", "--allow", "read", "Work"}
			switch name {
			case "silence":
				args = append(args, "--stall", "1s")
			case "silence after work":
				args = append(args, "--allow", "shell")
			}
			w.OK(args...)
			record := w.await("j", "failed")
			w.has(record.Raw, c.want)
			w.same(record.Get("launches"), 1)
		})
	}
}

func TestWordsAloneAreNoSuccessWhereWorkWasAskedFor(t *testing.T) {
	w := newWorld(t, "say The model is away.", "say It sorts a list.")
	w.OK("start", "--name", "work", "--agent", "kimi", "Fix it")
	record := w.await("work", "failed")
	w.has(record.Raw, "did nothing")
	w.same(record.Get("finalText"), "The model is away.")
	w.OK("start", "--name", "question", "--agent", "copilot", "--allow", "read", "What does it do?")
	w.await("question", "succeeded")
}

func TestTheClientsMemoryIsBounded(t *testing.T) {
	if os.Getenv("OARLOCK_TEST_RACE") != "" {
		t.Skip("the race detector multiplies memory")
	}
	w := newWorld(t, "flood | endless")
	cmd := w.Command(acp.Word, "kimi")
	cmd.Stdin = strings.NewReader(`{"prompt": "Work", "allow": "shell"}`)
	w.has(text.LastLines(strings.TrimSpace(w.Exec(cmd).Stdout), 1), "larger than the limit")
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss // the agent's counts too
	if runtime.GOOS == "linux" {
		peak <<= 10
	}
	t.Logf("peak: %d MiB", peak>>20)
	if peak > 96<<20 {
		t.Errorf("it took %d MiB", peak>>20)
	}
}

func TestWhatCannotBeHeldIsRefused(t *testing.T) {
	w := newWorld(t)
	w.Write(".oarlock.yaml", "agents: {aider: {command: 'true', allow: shell}}")
	for line, want := range map[string]string{
		"--agent kimi --allow edit Work":               "not known to ask",
		"--agent aider --allow read --proof true Work": "not known to ask",
		"--agent copilot --budget 1 Work":              "leave out --budget",
		"--agent aider --budget 1 --proof true Work":   "leave out --budget",
		"--agent aider Work -- --fast":                 "no place for --fast",
		"--agent kimo Work":                            "did you mean kimi?",
		"--agent qwen Work":                            "npm install -g @qwen-code/qwen-code",
	} {
		result := w.Run(append([]string{"start"}, strings.Fields(line)...)...)
		w.has(result.Stderr, want)
	}
	w.has(w.Run("draft", "--agent", "kimi", "Work").Stderr, "only read")
	w.has(w.Run("init", "--for", "qwen").Stderr, "no hooks for Qwen Code")
	for agents, want := range map[string]string{
		"{a: {acp: [a]}}":                              `config.yaml:1:10: the agent "a" is not known to ask`,
		"{a: {command: a, allow: edit}}":               "allow: shell",
		"{a: {acp: [a], allow: shell}, b: {kind: a}}":  `the agent "b" is not known to ask`,
		"{a: {acp: [a], command: a, allow: shell}}":    "both acp and command",
		"{a: {acp: [], allow: shell}}":                 "acp is empty",
		"{a: {acp: kimi acp, allow: shell}}":           "as a list",
		"{a: {acp: [kimi acp], allow: shell}}":         "with commas",
		"{a: {acp: [~/bin/kimi], allow: shell}}":       "in place of ~",
		"{a: {acp: [./kimi], allow: shell}}":           "cannot run ./kimi",
		"{a: {command: absent --yes, allow: shell}}":   "no absent on PATH",
		"{claude: {command: claude -p, allow: shell}}": "built-in kind",
		"[a]": "agents must be a mapping",
	} {
		w.configure("agents: " + agents)
		w.has(w.Run("start", "--agent", "a", "Work").Stderr, want)
	}
	w.same(w.get("jobs", "--all").Get("#"), 0)
}

func TestATaskIsProvenReviewedAndRevised(t *testing.T) {
	w := newWorld(t, "write b.txt | run test -f c.txt | run touch d.txt | say One.", "write c.txt | say Two.", "write e.txt | say Three.")
	w.Write("../plan.yaml", `
agents:
  judge:
    allow: shell
    command: |
      echo spoiled > a.txt; git commit -qam Spoil; touch stray.txt; echo 'if (x) {'
      echo '{"verdict": "approve", "summary": "fine", "findings": []}'
tasks:
  - {id: t, agent: copilot, prompt: Work, proof: test -f c.txt, review: judge}
  - {id: u, needs: t, run: test ! -e stray.txt && grep -qx a a.txt}
`)
	w.OK("run", "../plan.yaml", "--detach")
	w.await("plan", "succeeded")
	w.same(w.changed("oarlock/plan"), "b.txt c.txt")
	w.OK("resume", "plan/t", "--prompt", "Add e", "--detach")
	w.await("plan", "succeeded")
	w.same(w.changed("oarlock/plan"), "b.txt c.txt e.txt")
	w.same(len(w.heard("session/new", "cwd")), 1)
	w.has(w.prompts()[2], "Add e")
}

func TestACommandGetsTheFirstPromptAndTheFailure(t *testing.T) {
	w := newWorld(t, "error You have hit your usage limit", `run touch stray.txt | say {"verdict": "approve", "summary": "fine", "findings": []}`)
	w.configure(`
agents:
  kimi: {acp: [kimi], allow: shell, fallback: aider}
  judge: {acp: [kimi], allow: shell}
  aider:
    allow: shell
    model: small
    command: |
      grep -q 'no cheese' "$OARLOCK_PROMPT_FILE" || { echo 'connection refused: no cheese'; exit 3; }
      cp "$OARLOCK_PROMPT_FILE" "$OARLOCK_MODEL.txt"; echo Copied.
`)
	w.Write("../plan.yaml", "{budget: 1, tasks: [{id: t, agent: kimi, prompt: The first prompt, review: judge}]}")
	w.has(w.Run("run", "../plan.yaml", "--detach").Stderr, "aider reports no cost")
	w.await("plan", "succeeded")
	w.same(w.changed("oarlock/plan"), "small.txt")
	w.has(w.Git("show", "oarlock/plan:small.txt"), "The first prompt", "exited with 3")

	w.OK("start", "--name", "j", "--agent", "aider", "The job's prompt")
	w.same(w.await("j", "failed").Get("exitCode"), 3)
	w.OK("resume", "j", "--prompt", "Try again")
	w.same(w.await("j", "succeeded").Get("finalText"), "Copied.")
	w.has(w.Git("show", "oarlock/j:small.txt"), "The job's prompt", "Try again", "exit 3")
}

func TestACommandIsToldAllThatEachResumeHasAdded(t *testing.T) {
	w := newWorld(t)
	w.configure(`agents: {aider: {command: 'head -n 5 "$OARLOCK_PROMPT_FILE"; echo "$*"', model: small, allow: shell}}`)
	w.OK("start", "--name", "j", "--agent", "aider", "One", "--", "--fast")
	w.has(w.await("j", "succeeded").Get("finalText").Str, "--fast")
	w.has(w.OK("show", "j"), "aider small, may shell", "sh -c")
	resume := func(flags ...string) string {
		w.OK(append([]string{"resume", "j"}, flags...)...)
		return w.await("j", "succeeded").Get("finalText").Str
	}
	resume("--prompt", "Two")
	w.has(resume("--prompt", "Three"), "One\n\nTwo\n\nThree")
	w.has(resume("--fresh", "--prompt", "Four"), "Four\n\nAn earlier launch")
}

func TestACommandsEmptyLinesAreKept(t *testing.T) {
	w := newWorld(t)
	w.configure(`
agents:
  aider: {command: 'touch b.txt; printf "<commit-message>\nAdd b\n\nOne.\n\nTwo.\n</commit-message>\n"', allow: shell}
  spent: {command: 'printf "You have hit your usage limit\n\n\n\nBye\n"; exit 1', allow: shell}
`)
	w.OK("start", "--name", "j", "--agent", "aider", "Work")
	w.await("j", "succeeded")
	w.has(w.Git("log", "-1", "--format=%B", "oarlock/j"), "Add b\n\nOne.\n\nTwo.")
	w.has(w.OK("logs", "j"), "One.\n\nTwo.")

	w.OK("start", "--name", "k", "--agent", "spent", "--on-limit", "fail", "Work")
	w.has(w.await("k", "failed").Raw, "usage-limit")
}

func TestAReviewersMissingProgramIsFoundBeforeAnyWork(t *testing.T) {
	w := newWorld(t)
	const rest = `
agents: {judge: {command: judge --yes, allow: shell}}
tasks: [{id: t, run: touch b.txt, review: judge}]
`
	w.Write("../plan.yaml", rest)
	w.has(w.Run("run", "../plan.yaml").Stderr, "no judge on PATH")
	w.same(w.get("jobs", "--all").Get("#"), 0)

	w.Script("later", `echo '{"verdict": "approve", "summary": "fine", "findings": []}'`)
	w.Write("../plan.yaml", "setup: "+text.Shell("cp", filepath.Join(w.Bin, "later"), filepath.Join(w.Bin, "judge"))+rest)
	w.OK("run", "../plan.yaml", "--detach")
	w.await("plan", "succeeded")
}

func TestDefinedAgentsAreRivals(t *testing.T) {
	w := newWorld(t, "write b.txt | say Done.", `say {"ranking": [{"label": "A", "reason": "short"}, {"label": "B", "reason": "long"}]}`)
	w.Write(".oarlock.yaml", "agents: {aider: {command: echo other > b.txt, allow: shell}}")
	w.OK("start", "--name", "r", "--tries", "kimi,aider", "--pick", "review", "Add b")
	w.await("r", "succeeded")
	w.same(w.changed("oarlock/r"), "b.txt")
	w.has(w.Run("resume", "r", "--budget", "1").Stderr, "leave out --budget")
	w.has(w.prompts()[1], "+other", "+written")
}

func TestAKilledAgentsJobNamesTheSignal(t *testing.T) {
	w := newWorld(t, "run kill -9 $PPID")
	w.OK("start", "--name", "j", "--agent", "kimi", "Work")
	w.same(w.await("j", "failed").Get("exitReason"), "signal (SIGKILL)")
}

func TestABuiltInKindDraftsAPlan(t *testing.T) {
	w := newWorld(t, "say {name: chores, tasks: [{id: a, run: make}]}")
	w.OK("draft", "--agent", "copilot", "Work")
	w.has(w.Read("chores.yaml"), "run: make")
	w.has(w.OK("status"), "Nothing needs you")
}
