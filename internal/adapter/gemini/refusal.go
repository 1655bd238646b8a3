package gemini

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"oarlock/internal/adapter"
)

// userRule is what oarlock reads of a rule in the user's policies.
type userRule struct {
	Tools    any    `toml:"toolName"` // this and Prefixes are a text or a list
	Prefixes any    `toml:"commandPrefix"`
	Regex    string `toml:"commandRegex"`
	Args     string `toml:"argsPattern"`
	Decision string `toml:"decision"`
}

// Explain implements adapter.Explainer. Gemini CLI does not say which rule has refused a call.
func (Adapter) Explain(l adapter.Launch, r adapter.Refusal) string {
	s, err := readSettings(l.Getenv, l.Dir)
	if err != nil {
		return r.Flag
	}
	for _, place := range userPolicies(l, s) {
		inside, _ := filepath.Glob(filepath.Join(place, "*.toml"))
		for _, path := range append(inside, place) {
			var policy struct{ Rule []userRule }
			content, _ := os.ReadFile(path)
			_ = toml.Unmarshal(content, &policy) // Gemini CLI skips such a file too
			for _, rule := range policy.Rule {
				if name := rule.refuses(r); name != "" {
					return adapter.OwnRule(name, path)
				}
			}
		}
	}
	// No rule lets through a command that Gemini CLI takes for dangerous.
	if level, _ := l.Level(); level == adapter.AllowShell && r.Tool == shellTool && adapter.FindFlag(l.Flags, "--yolo", "-y") < 0 {
		return "-- --yolo"
	}
	return r.Flag
}

// refuses names the rule if it refuses the call, and is "" otherwise.
func (u userRule) refuses(r adapter.Refusal) string {
	if u.Decision == "allow" || !slices.ContainsFunc(listOf(u.Tools), func(tool string) bool { return tool == r.Tool || tool == "*" }) {
		return ""
	}
	inputs := append(adapter.SimpleCommands(r.Input), r.Input)
	for _, prefix := range listOf(u.Prefixes) {
		if adapter.MatchesWildcard(strings.TrimSpace(prefix)+" *", inputs...) {
			return "commandPrefix = " + adapter.JSON(prefix)
		}
	}
	matches := func(pattern string, texts ...string) bool {
		compiled, err := regexp.Compile(pattern)
		return err == nil && slices.ContainsFunc(texts, compiled.MatchString)
	}
	switch {
	case u.Regex != "" && matches("^(?:"+u.Regex+")", inputs...):
		return "commandRegex = " + adapter.JSON(u.Regex)
	case u.Args != "" && matches(u.Args, adapter.JSON(map[string]string{"command": r.Input, "file_path": r.Input})):
		return "argsPattern = " + adapter.JSON(u.Args)
	case u.Prefixes == nil && u.Regex == "" && u.Args == "":
		return "for " + r.Tool
	default:
		return ""
	}
}

func listOf(value any) (list []string) {
	values, ok := value.([]any)
	if !ok {
		values = []any{value}
	}
	for _, value := range values {
		if text, ok := value.(string); ok {
			list = append(list, text)
		}
	}
	return list
}
