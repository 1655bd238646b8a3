//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/testkit"
)

// World is a scratch machine whose coding CLIs are the real ones, and talk to a mock model.
type World struct {
	*testkit.World
	Model *mockmodel.Server
}

// NewWorld makes a world with these CLIs on its PATH. The test fails if one of them tries another host.
func NewWorld(t testing.TB, clis ...mockmodel.CLI) *World {
	t.Helper()
	model := mockmodel.New()
	t.Cleanup(model.Close)
	w := &World{World: testkit.New(t), Model: model}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		w.Env = append(w.Env, name+"="+model.URL)
	}
	w.Env = append(w.Env, "NO_PROXY=127.0.0.1,localhost", "no_proxy=127.0.0.1,localhost", "SHELL=/bin/bash")
	if len(clis) > 0 {
		w.Link("node")
	}
	for _, cli := range clis {
		w.Link(cli)
		switch cli {
		case mockmodel.Copilot:
			w.configureCopilot()
		case mockmodel.Qwen:
			w.configureQwen()
		default:
			w.configure(cli)
		}
	}
	t.Cleanup(func() {
		if strays := model.Strays(); len(strays) > 0 {
			t.Errorf("a CLI tried to reach %v", strays)
		}
		if t.Failed() {
			w.logJobs()
		}
	})
	return w
}

// logJobs shows what a failed test's jobs did, before the world is removed.
func (w *World) logJobs() {
	for _, job := range gjson.Parse(w.Run("jobs", "--all", "--json").Stdout).Array() {
		if uuid := job.Get("uuid").Str; uuid != "" {
			w.T.Logf("%s\n%s", job.Get("@ugly").Raw, w.Run("logs", uuid, "--tail", "30").Stdout)
		}
	}
}

// Get runs oarlock with --json and returns its document, whatever its exit status. An error document fails the test.
func (w *World) Get(args ...string) gjson.Result {
	w.T.Helper()
	var document rawJSON
	w.JSON(&document, args...)
	return gjson.Parse(string(document))
}

type rawJSON string

func (r *rawJSON) UnmarshalJSON(data []byte) error {
	*r = rawJSON(data)
	return nil
}

// Finish waits for a job or a run, which must succeed, and returns its record.
func (w *World) Finish(name string) gjson.Result {
	w.T.Helper()
	record := w.Get("wait", name, "--timeout", "3m")
	if record.Get("status").Str != "succeeded" {
		w.T.Fatalf("%s did not succeed: %s", name, record.Raw)
	}
	return record
}

// AwaitRequests waits until a lane has taken n requests. By then the tools of its earlier turns have run.
func (w *World) AwaitRequests(lane *mockmodel.Lane, n int) {
	w.T.Helper()
	testkit.Eventually(w.T, "a request to the model", func() bool { return len(lane.Requests()) >= n })
}

// Session is a CLI that was started by hand, not as a job.
type Session struct {
	w   *World
	cmd *exec.Cmd
	log string
}

// ByHand starts a CLI headless as its user would, with leave to edit and to run commands. args follow its own.
func (w *World) ByHand(cli mockmodel.CLI, prompt string, args ...string) *Session {
	w.T.Helper()
	own := map[mockmodel.CLI][]string{
		mockmodel.Claude:   {"-p", "--output-format", "stream-json", "--verbose", "--allowedTools", "Bash", "--permission-mode", "acceptEdits"},
		mockmodel.Codex:    {"exec", "--json", "-s", "workspace-write"},
		mockmodel.Gemini:   {"-o", "stream-json", "--approval-mode", "auto_edit", "--allowed-tools", "run_shell_command"},
		mockmodel.OpenCode: {"run", "--format", "json"},
	}
	log := testkit.Must(os.CreateTemp(w.Root, cli+"-*.log"))(w.T)
	defer log.Close()
	s := &Session{w: w, cmd: w.Program(cli, append(own[cli], args...)...), log: log.Name()}
	s.cmd.Stdin, s.cmd.Stdout, s.cmd.Stderr = strings.NewReader(prompt), log, log
	testkit.OK(w.T, s.cmd.Start())
	w.T.Cleanup(func() {
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait()
		if w.T.Failed() {
			w.T.Logf("%s:\n%s", filepath.Base(s.log), s.Output())
		}
	})
	return s
}

// Output is what the CLI has printed so far.
func (s *Session) Output() string { return s.w.Read(s.log) }

// Wait waits for the CLI to end, and returns its exit status.
func (s *Session) Wait() int {
	_ = s.cmd.Wait()
	return s.cmd.ProcessState.ExitCode()
}
