//go:build e2e

package e2e

import (
	"testing"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/testkit"
)

type input = map[string]any

func TestAPlanWaitsForClaudeCodesBackgroundCommands(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Claude)
	const slow = "sh -c 'sleep 12'; echo half > "
	w.Model.Script("ASKED", mockmodel.Call("Bash", input{"command": slow + "a1", "run_in_background": true}),
		mockmodel.Say("Waiting."), mockmodel.Shell("cp a1 a2"), mockmodel.Say("Finished."))
	w.Model.Script("MOVED", mockmodel.Call("Bash", input{"command": slow + "m1", "timeout": 1000}),
		mockmodel.Say("Waiting."), mockmodel.Shell("cp m1 m2"), mockmodel.Say("Finished."))
	w.runPlan(`
concurrency: 2
agents: {worker: {kind: claude, allow: shell}}
tasks:
  - {id: asked, agent: worker, prompt: ASKED please, writes: [a1, a2]}
  - {id: moved, agent: worker, prompt: MOVED please, writes: [m1, m2]}`)
	testkit.Equal(t, "second halves", w.Git("show", "oarlock/shop:a2", "oarlock/shop:m2"), "half\nhalf")
}

func TestAnAgentHearsOfBackgroundWorkThatWasStopped(t *testing.T) {
	t.Parallel()
	const server, reminder = "sleep 600", "Whatever still ran has been stopped"
	for name, c := range map[string]struct {
		cli      mockmodel.CLI
		begin    mockmodel.Turn
		env      []string
		told     string
		launches int
	}{
		"a command of Claude Code": {
			cli: mockmodel.Claude, begin: mockmodel.Call("Bash", input{"command": server, "run_in_background": true, "timeout": 8000}),
			told: "background time limit", launches: 1,
		},
		"a subagent of Claude Code": {
			cli: mockmodel.Claude, begin: mockmodel.Call("Agent", input{"description": "help", "prompt": "HELP me", "run_in_background": true}),
			env: []string{"CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS=1000"}, told: reminder, launches: 2,
		},
		"a command of Codex": {
			cli: mockmodel.Codex, begin: mockmodel.Call("exec_command", input{"cmd": server, "login": false, "yield_time_ms": 500}),
			told: reminder, launches: 2,
		},
		"a subagent of Codex": {
			cli:   mockmodel.Codex,
			begin: mockmodel.Calls(mockmodel.ToolCall{Namespace: "multi_agent_v1", Name: "spawn_agent", Input: input{"message": "HELP me"}}),
			told:  reminder, launches: 2,
		},
		"a command of Gemini CLI": {
			cli: mockmodel.Gemini, begin: mockmodel.Call("run_shell_command", input{"command": server, "is_background": true}),
			told: reminder, launches: 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := NewWorld(t, c.cli)
			w.Env = append(w.Env, c.env...)
			lane := w.Model.Script("SERVE", c.begin, mockmodel.Say("waiting"), mockmodel.Say("finished"))
			w.Model.Script("HELP", mockmodel.Hang())
			w.OK("start", "--name", "maya", "--agent", c.cli, "--allow", "shell", "SERVE it")
			w.jobEnds("maya", "status", "succeeded", "finalText", "finished", "launches", c.launches)
			testkit.Contains(t, lane.Told(), c.told)
			w.jobsLeftNothing()
		})
	}
}
