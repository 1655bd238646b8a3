package claude

import (
	"path/filepath"
	"time"

	"oarlock/internal/adapter"
)

// rewakeTimeout is how long an idle agent can still be woken.
const rewakeTimeout = 7 * 24 * time.Hour

func hookSettings(oarlock string, rewake bool) adapter.HookSettings {
	command := adapter.HookCommand(oarlock, kind)
	groups := adapter.SameHook(command, int(adapter.HookTimeout.Seconds()),
		"SessionStart", "SessionEnd", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure",
		"PermissionRequest", "Notification", "Stop", "StopFailure", "SubagentStart", "SubagentStop")
	if rewake {
		groups["Stop"] = adapter.HookGroup{Hooks: append(groups["Stop"].Hooks, adapter.Hook{
			Type: "command", Command: command + " " + adapter.RewakeFlag, Timeout: int(rewakeTimeout.Seconds()), AsyncRewake: true,
		})}
	}
	return adapter.HookSettings{Kind: kind, Oarlock: oarlock, Groups: groups}
}

// Files implements adapter.Installer. Of a repository's two settings files, only the local one is
// read from a subfolder and from a linked worktree.
func (a Adapter) Files(site adapter.Site) []adapter.SettingsFile {
	path := filepath.Join(site.Root, ".claude", "settings.local.json")
	if site.Root == "" {
		path = filepath.Join(a.Account(site.Getenv), "settings.json")
	}
	return []adapter.SettingsFile{withSandbox(hookSettings(site.Oarlock, true).File(path), site)}
}

func (Adapter) Probe(dir string) []byte { return adapter.StandardProbe(dir) }

// Untrusted implements adapter.Installer. Claude Code asks for no consent, but a setting can switch every hook off.
func (a Adapter) Untrusted(site adapter.Site) string { return a.HooksOff(site) }
