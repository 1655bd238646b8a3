// Package copilot adapts GitHub's Copilot CLI, through the Agent Client Protocol.
package copilot

import (
	"cmp"
	"path/filepath"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/acp"
)

// Adapter is Copilot CLI.
func Adapter() acp.Agent {
	settings := []string{".copilot", ".mcp.json", ".github/copilot", ".github/hooks", ".github/extensions", ".github/mcp.json", ".github/lsp.json"}
	return acp.Agent{
		Facts: adapter.Traits{
			Kind: "copilot", Title: "Copilot CLI", Program: "copilot", Install: "npm install -g @github/copilot",
			Steering: append([]string{"agents.md", ".github/copilot-instructions.md", ".github/instructions", ".github/agents", ".github/skills"}, settings...),
		},
		Args: []string{"--acp"}, ModelFlag: "--model",
		Asks: true, AskEnv: []string{"COPILOT_ALLOW_ALL=false"},
		Settings: append(settings, ".claude"), // it runs Claude Code's hooks too
		Dialect:  acp.Dialect{Errors: []string{"Error: "}, Notices: []string{"Info: ", "Warning: "}},
		Login:    "run `copilot login`, or correct the API key",
		Owns:     []string{"COPILOT_CLI", "COPILOT_CLI_RESOLVED_DIST_DIR", "COPILOT_CLI_BINARY_VERSION", "COPILOT_AGENT_SESSION_ID"},
		Needs:    []string{"COPILOT_HOME", "COPILOT_MODEL", "COPILOT_OFFLINE", "COPILOT_PROVIDER_*", "GH_HOST"},
		Home: func(getenv adapter.Getenv) string {
			return filepath.Clean(cmp.Or(getenv("COPILOT_HOME"), filepath.Join(getenv("HOME"), ".copilot")))
		},
	}
}
