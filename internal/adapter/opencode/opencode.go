// Package opencode adapts OpenCode, whose hooks are a JavaScript plugin: see plugin.js.
package opencode

import (
	"cmp"
	"path/filepath"
	"strings"

	"oarlock/internal/adapter"
)

const kind adapter.Kind = "opencode"

// Adapter is OpenCode.
type Adapter struct{}

func (Adapter) Traits() adapter.Traits {
	return adapter.Traits{
		Kind: kind, Title: "OpenCode", Program: "opencode", Install: "npm install -g opencode-ai",
		ReportsCost: true, Steering: []string{".opencode", "opencode.json", "opencode.jsonc", "agents.md"},
	}
}

func (Adapter) OwnsVariable(name string) bool {
	return name == "OPENCODE" || name == "OPENCODE_PID" || strings.HasPrefix(name, "OARLOCK_OPENCODE_")
}

// NeedsVariable implements adapter.Launcher. OpenCode takes the key of any provider from the environment.
func (Adapter) NeedsVariable(name string) bool {
	return name == "AWS_PROFILE" || name == "XDG_DATA_HOME" || strings.HasPrefix(name, "OPENCODE_CONFIG") || strings.HasSuffix(name, "_API_KEY")
}

func (Adapter) Account(getenv adapter.Getenv) string { return userDir(getenv) }

func userDir(getenv adapter.Getenv) string {
	return filepath.Join(cmp.Or(getenv("XDG_CONFIG_HOME"), filepath.Join(getenv("HOME"), ".config")), "opencode")
}
