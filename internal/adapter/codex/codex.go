// Package codex adapts OpenAI's Codex CLI.
package codex

import (
	"cmp"
	"path/filepath"
	"strings"

	"oarlock/internal/adapter"
)

const kind adapter.Kind = "codex"

// Adapter is Codex.
type Adapter struct{}

func (Adapter) Traits() adapter.Traits {
	return adapter.Traits{
		Kind: kind, Title: "Codex", Program: "codex", Install: "npm install -g @openai/codex", Sandboxed: true,
		Steering: []string{".codex", ".agents", "agents.md", "agents.override.md"}, CallerKeys: []string{"sessionId", "threadId"},
	}
}

func (Adapter) OwnsVariable(name string) bool {
	return adapter.Among(name, "CODEX_SESSION_ID", "CODEX_THREAD_ID", "CODEX_TOOL_CALL_ID", "CODEX_CI", "CODEX_VERSION",
		"CODEX_APPLY_PATCH_PRESERVE_LINE_ENDINGS", gateVariable, "CODEX_SANDBOX*", "CODEX_MANAGED_*")
}

func (Adapter) NeedsVariable(name string) bool {
	return name == "CODEX_HOME" || name == "CODEX_API_KEY" || name == "AZURE_OPENAI_API_KEY" || strings.HasPrefix(name, "OPENAI_")
}

func (Adapter) Account(getenv adapter.Getenv) string { return home(getenv) }

func home(getenv adapter.Getenv) string {
	return filepath.Clean(cmp.Or(getenv("CODEX_HOME"), filepath.Join(getenv("HOME"), ".codex")))
}

// WakeArgs implements adapter.Waker.
func (Adapter) WakeArgs(conversationID string) []string {
	return []string{"queue", "--thread=" + conversationID, "--message", adapter.WakeSentence}
}
