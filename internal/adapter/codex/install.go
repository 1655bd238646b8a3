package codex

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"oarlock/internal/adapter"
)

func hookEvents() []string {
	return []string{
		"SessionStart", "SessionEnd", "UserPromptSubmit", "PreToolUse", "PostToolUse",
		"PermissionRequest", "Stop", "Interrupt", "SubagentStart", "SubagentStop",
	}
}

// timeout is in seconds. Codex gives the hooks of an exit at most 3, and warns at each start about any that ask for more.
func timeout(event string) int {
	if event == "SessionEnd" || event == "Interrupt" {
		return 3
	}
	return int(adapter.HookTimeout.Seconds())
}

func hookSettings(oarlock string) adapter.HookSettings {
	groups := map[string]adapter.HookGroup{}
	for _, event := range hookEvents() {
		groups[event] = adapter.SameHook(adapter.HookCommand(oarlock, kind), timeout(event), event)[event]
	}
	return adapter.HookSettings{Kind: kind, Oarlock: oarlock, Groups: groups}
}

func settingsDir(site adapter.Site) string {
	if site.Root == "" {
		return home(site.Getenv)
	}
	return filepath.Join(site.Root, ".codex")
}

func (Adapter) Files(site adapter.Site) []adapter.SettingsFile {
	dir := settingsDir(site)
	return []adapter.SettingsFile{
		hookSettings(site.Oarlock).File(filepath.Join(dir, "hooks.json")),
		{
			Path:     filepath.Join(dir, "config.toml"),
			Contains: "MCP server",
			Add:      func(content []byte) ([]byte, error) { return addServer(content, site.Oarlock) },
			Remove:   removeServer,
			Commands: func([]byte) ([]string, error) { return nil, nil },
		},
	}
}

func (Adapter) Probe(dir string) []byte { return adapter.StandardProbe(dir) }

// HooksOff implements adapter.Switchable. The first file that sets features.hooks decides.
func (Adapter) HooksOff(site adapter.Site) string {
	const requirements = "/etc/codex/requirements.toml"
	if readConfig(requirements).ManagedHooksOnly {
		return "Codex runs none of oarlock's hooks while allow_managed_hooks_only is set; ask the administrator of " + requirements
	}
	user := filepath.Join(home(site.Getenv), "config.toml")
	paths := []string{requirements, user, "/etc/codex/config.toml"}
	if readConfig(user).trusts(site.Root) {
		paths = slices.Insert(paths, 1, filepath.Join(settingsDir(site), "config.toml"))
	}
	for _, path := range paths {
		switch readConfig(path).Features["hooks"] {
		case false:
			return "Codex runs no hooks while features.hooks is false; remove it from " + path
		case true:
			return ""
		}
	}
	return ""
}

func (a Adapter) Untrusted(site adapter.Site) string {
	path := filepath.Join(home(site.Getenv), "config.toml")
	content, _ := os.ReadFile(path) // without it nothing is trusted
	user, err := parseConfig(content)
	if err != nil {
		return fmt.Sprintf("Codex cannot read %s: %v", path, err)
	}
	if why := a.HooksOff(site); why != "" {
		return why
	}
	file := filepath.Join(settingsDir(site), "hooks.json")
	content, _ = os.ReadFile(file)
	if bytes.HasPrefix(content, []byte("\ufeff")) {
		return "Codex skips " + file + ", which starts with a byte order mark: save it as plain UTF-8"
	}
	if site.Root != "" && !user.trusts(site.Root) {
		return "Codex skips hooks until you have trusted the folder and the hooks: start `codex` there once and accept both"
	}
	installed, _ := hookSettings(site.Oarlock).Installed(content) // whoever runs the hooks reports a broken file
	for _, hook := range installed {
		state, known := user.Hooks.State[trustKey(file, hook)]
		if !known {
			state = user.Hooks.State[trustKey(realPath(file), hook)]
		}
		if state.TrustedHash != trustHash(hook) || state.Enabled != nil && !*state.Enabled {
			return "Codex skips hooks until you have trusted them: start `codex` once and accept them, or review them with /hooks"
		}
	}
	return ""
}

func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func trustKey(file string, hook adapter.InstalledHook) string {
	return fmt.Sprintf("%s:%s:%d:%d", file, snakeCase(hook.Event), hook.Group, hook.Index)
}

// trustHash is how Codex identifies a hook that has no matcher. It is not documented, so the e2e tests watch it.
func trustHash(hook adapter.InstalledHook) string {
	identity := adapter.JSON(map[string]any{
		"event_name": snakeCase(hook.Event),
		"hooks":      []any{map[string]any{"async": false, "command": hook.Command, "timeout": timeout(hook.Event), "type": "command"}},
	})
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(identity)))
}

func snakeCase(name string) string {
	var snake strings.Builder
	for i, r := range name {
		if i > 0 && unicode.IsUpper(r) {
			snake.WriteByte('_')
		}
		snake.WriteRune(unicode.ToLower(r))
	}
	return snake.String()
}
