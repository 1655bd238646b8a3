package gemini

import (
	"path/filepath"

	"oarlock/internal/adapter"
)

// hookCommand is quiet because Gemini CLI denies the call when a hook fails with a message, as one whose program is gone would.
func hookCommand(oarlock string) string { return adapter.Quietly + adapter.HookCommand(oarlock, kind) }

func hookSettings(oarlock string) adapter.HookSettings {
	groups := adapter.SameHook(hookCommand(oarlock), int(adapter.HookTimeout.Milliseconds()),
		"SessionStart", "SessionEnd", "BeforeAgent", "AfterAgent", "BeforeTool", "AfterTool", "Notification")
	return adapter.HookSettings{Kind: kind, Oarlock: oarlock, Groups: groups, Comments: true}
}

// Files implements adapter.Installer. Gemini CLI's shell can reach the store, so it needs no MCP server.
func (Adapter) Files(site adapter.Site) []adapter.SettingsFile {
	file := hookSettings(site.Oarlock).File(filepath.Join(userDir(site.Getenv), settingsName))
	if site.Root != "" {
		file.Path = filepath.Join(site.Root, ".gemini", settingsName)
		file.Caveat = "Gemini CLI is guarded only when started in the repository's top folder; `oarlock init --user --for gemini` covers every folder."
	}
	return []adapter.SettingsFile{file}
}

func (Adapter) Probe(dir string) []byte {
	return []byte(adapter.JSON(map[string]string{"hook_event_name": "BeforeAgent", "prompt": "probe", "session_id": "probe", "cwd": dir}))
}

func (Adapter) HooksOff(site adapter.Site) string {
	s, err := readSettings(site.Getenv, site.Root)
	if err != nil {
		return err.Error()
	}
	return s.hooksOff(site.Oarlock)
}

func (Adapter) Untrusted(site adapter.Site) string {
	s, err := readSettings(site.Getenv, site.Root)
	if err != nil {
		return err.Error()
	}
	if why := s.hooksOff(site.Oarlock); why != "" {
		return why
	}
	if site.Root == "" {
		return ""
	}
	trusted, err := s.trusts(site.Root)
	switch {
	case err != nil:
		return err.Error()
	case !trusted:
		return "Gemini CLI skips hooks until you have trusted the folder: start `gemini` there once and accept"
	default:
		return ""
	}
}
