package claude

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"oarlock/internal/adapter"
)

// source is one place that Claude Code takes settings from.
type source struct {
	gjson.Result
	where   string
	managed bool
}

// sources lists them, the strongest first. flag is the value of --settings.
func sources(site adapter.Site, flag string) []source {
	var all []source
	add := func(path string, managed bool) {
		content, _ := os.ReadFile(path) // a file that cannot be read sets nothing
		all = append(all, source{gjson.ParseBytes(content), path, managed})
	}
	managed := "/etc/claude-code"
	if runtime.GOOS == "darwin" {
		managed = "/Library/Application Support/ClaudeCode"
	}
	parts, _ := filepath.Glob(filepath.Join(managed, "managed-settings.d", "*.json"))
	for _, path := range slices.Backward(parts) {
		add(path, true)
	}
	add(filepath.Join(managed, "managed-settings.json"), true)
	if isInline(flag) {
		all = append(all, source{Result: gjson.Parse(flag), where: "--settings"})
	} else if flag != "" {
		add(adapter.Absolute(site.Root, flag), false)
	}
	if site.Root != "" {
		add(filepath.Join(site.Root, ".claude", "settings.local.json"), false)
		add(filepath.Join(site.Root, ".claude", "settings.json"), false)
	}
	add(filepath.Join(Adapter{}.Account(site.Getenv), "settings.json"), false)
	return all
}

func isInline(settings string) bool { return strings.HasPrefix(strings.TrimSpace(settings), "{") }

func launchSources(l adapter.Launch) []source {
	flag, _ := adapter.CutFlag(l.Flags, "--settings")
	return sources(l.Site(), flag)
}

// lookup finds a setting in the strongest source that has it.
func lookup(all []source, key string) (value gjson.Result, where string) {
	for _, s := range all {
		if value := s.Get(key); value.Exists() {
			return value, s.where
		}
	}
	return value, ""
}

func (Adapter) HooksOff(site adapter.Site) string { return hooksOff(site.Getenv, sources(site, "")) }

func hooksOff(getenv adapter.Getenv, all []source) string {
	const off = "Claude Code runs none of oarlock's hooks while "
	for _, name := range []string{"CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SIMPLE"} {
		if slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(getenv(name)))) {
			return off + name + " is set; unset it"
		}
	}
	if disabled, where := lookup(all, "disableAllHooks"); disabled.Bool() {
		return off + "disableAllHooks is set; remove it from " + where
	}
	managed := slices.DeleteFunc(slices.Clone(all), func(s source) bool { return !s.managed })
	for _, key := range []string{"allowManagedHooksOnly", "strictPluginOnlyCustomization"} {
		if value, where := lookup(managed, key); value.Bool() || value.Get(`#(=="hooks")`).Exists() {
			return off + key + " is set; ask the administrator of " + where
		}
	}
	return ""
}

// Explain implements adapter.Explainer. Claude Code does not say which rule has refused a call.
func (Adapter) Explain(l adapter.Launch, r adapter.Refusal) string {
	all := launchSources(l)
	for _, list := range []string{"deny", "ask"} {
		for _, s := range all {
			for _, rule := range s.Get("permissions." + list).Array() {
				if covers(rule.Str, r) {
					return adapter.OwnRule(rule.Str, s.where)
				}
			}
		}
	}
	return r.Flag
}

// covers comes near enough to Claude Code's own matching to tell which rule has refused a call.
func covers(rule string, r adapter.Refusal) bool {
	tool, pattern, narrowed := strings.Cut(strings.TrimSuffix(rule, ")"), "(")
	switch {
	case tool != r.Tool && (tool != "Edit" || !editsFiles(r.Tool)):
		return false
	case !narrowed:
		return true
	case classOfTool(tool) == adapter.Runs:
		if prefix, ok := strings.CutSuffix(pattern, ":*"); ok {
			pattern = prefix + " *"
		}
		return adapter.MatchesWildcard(pattern, append(adapter.SimpleCommands(r.Input), r.Input)...)
	}
	for _, start := range []string{"domain:", "~/", "./", "/", "/", "**/"} {
		pattern = strings.TrimPrefix(pattern, start)
	}
	return adapter.MatchesWildcard("*/"+pattern, r.Input) || adapter.MatchesWildcard("*/"+pattern+"/*", r.Input)
}
