// Package claude adapts Claude Code.
package claude

import (
	"cmp"
	"path/filepath"

	"oarlock/internal/adapter"
)

const kind adapter.Kind = "claude"

// Adapter is Claude Code.
type Adapter struct{}

func (Adapter) Traits() adapter.Traits {
	return adapter.Traits{
		Kind: kind, Title: "Claude Code", Program: "claude", Install: "npm install -g @anthropic-ai/claude-code",
		ReportsCost: true, EnforcesBudget: true, ChoosesID: true,
		Steering: []string{".claude", "claude.md", "claude.local.md", ".mcp.json"},
	}
}

// OwnsVariable implements adapter.Launcher. The user's own CLAUDE_CODE_* settings are not among them.
func (Adapter) OwnsVariable(name string) bool {
	return adapter.Among(name, "CLAUDECODE", "CLAUDE_PID", "CLAUDE_PROJECT_DIR", "CLAUDE_ENV_FILE", "CLAUDE_EFFORT", "AI_AGENT",
		"CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_EXECPATH", "CLAUDE_CODE_SSE_PORT",
		"CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_SESSION_ATTENDED", "CLAUDE_CODE_CHILD_*", "CLAUDE_CODE_MESSAGING_*")
}

func (Adapter) NeedsVariable(name string) bool {
	return adapter.Among(name, "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "AWS_PROFILE", "AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_*", "CLAUDE_CODE_USE_*")
}

func (Adapter) Account(getenv adapter.Getenv) string {
	return filepath.Clean(cmp.Or(getenv("CLAUDE_CONFIG_DIR"), filepath.Join(getenv("HOME"), ".claude")))
}
