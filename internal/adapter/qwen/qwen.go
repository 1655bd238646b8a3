// Package qwen adapts Qwen Code, through the Agent Client Protocol.
package qwen

import (
	"cmp"
	"path/filepath"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/acp"
)

// Adapter is Qwen Code.
func Adapter() acp.Agent {
	return acp.Agent{
		Facts: adapter.Traits{
			Kind: "qwen", Title: "Qwen Code", Program: "qwen", Install: "npm install -g @qwen-code/qwen-code",
			Steering: []string{".qwen", "qwen.md", "agents.md", ".mcp.json"},
		},
		Args: []string{"--acp"}, ModelFlag: "--model",
		Asks: true, AskArgs: []string{"--approval-mode=default"},
		Settings: []string{".qwen", ".mcp.json"},
		Dialect:  acp.Dialect{Tokens: "_meta.usage"},
		Login:    "run `qwen` and log in with /auth, or correct the API key",
		Owns:     []string{"QWEN_CODE", "QWEN_CODE_NO_RELAUNCH", "QWEN_CODE_SESSION_ID", "QWEN_CODE_PROJECT_DIR"},
		Needs:    []string{"QWEN_HOME", "QWEN_RUNTIME_DIR", "OPENAI_*"},
		Home: func(getenv adapter.Getenv) string {
			return filepath.Clean(cmp.Or(getenv("QWEN_HOME"), filepath.Join(getenv("HOME"), ".qwen")))
		},
	}
}
