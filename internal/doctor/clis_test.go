package doctor_test

import (
	"os"
	"strings"
	"testing"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	. "oarlock/internal/testkit"
)

func TestTheTestedVersionsAreThosePinned(t *testing.T) {
	pins := string(Must(os.ReadFile("../../.ci/install"))(t))
	for _, cli := range kinds.All() {
		if versioned, ok := cli.(adapter.Versioned); ok {
			Contains(t, pins, strings.TrimPrefix(cli.Traits().Install, "npm install -g ")+"@"+versioned.TestedVersion())
		}
	}
}

func TestEachCLIsVersionAndSwitchIsNamed(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Script("claude", `echo "2.1.1000 (Claude Code)"`)
	w.Script("codex", `echo "codex-cli 0.99.0"`)
	w.Script("opencode", "exit 1")
	Contains(t, w.OK("doctor"), "Claude Code 2.1.1000 is newer than", "Codex 0.99.0; this oarlock was tested with", "OpenCode does not say its version")

	w.Write(".claude/settings.json", `{"disableAllHooks": true}`)
	w.Write(w.Home+"/.codex/config.toml", "features.hooks = false")
	w.Env = append(w.Env, "OPENCODE_PURE=1")
	found := w.Run("doctor")
	Equal(t, "exit", found.Status, 1)
	Contains(t, found.Stdout, "disableAllHooks", "features.hooks", "OPENCODE_PURE")
}

func TestADefinedAgentsProgramIsLookedForAndNotRun(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Script("kimi", "touch "+w.Path("ran"))
	w.Write(".oarlock.yaml", "agents: {k: {acp: [kimi, acp], allow: shell}, a: {command: absent --yes, allow: shell}}")
	Contains(t, w.OK("doctor"), "the agent k runs "+w.Bin+"/kimi", "the agent a runs absent, which is not installed")
	Equal(t, "ran", w.Exists("ran"), false)
}
