package gemini

import (
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"oarlock/internal/adapter"
	"oarlock/internal/text"
)

// rule is one rule of Gemini CLI's policy engine. Of those that match a call, the highest priority wins.
type rule struct {
	Tools             any    `toml:"toolName"`               // a list, or the one name that a rule with a Command must have
	Command           string `toml:"commandRegex,omitempty"` // matched from the start of the command's JSON
	Decision          string `toml:"decision"`
	Priority          int    `toml:"priority"`
	AllowRedirection  bool   `toml:"allowRedirection,omitempty"`
	AllowSubstitution bool   `toml:"allowCommandSubstitution,omitempty"`
}

// Grants have the lowest priorities, so that the user's own rules overrule them.
const (
	general   = 0
	verb      = 1
	exact     = 2
	forbidden = 999
)

// policy grants a level through rules, not an approval mode: auto_edit would also let any approved command redirect into any file.
func policy(l adapter.Launch, level adapter.Allow) (string, error) {
	edits, shell := []string{"write_file", "replace"}, shellTool
	var rules []rule
	switch level {
	case adapter.AllowRead:
		rules = append(rules, rule{Tools: edits, Decision: "deny", Priority: forbidden})
	case adapter.AllowAsk:
		rules = append(rules, rule{Tools: edits, Decision: "ask_user", Priority: general})
	default:
		rules = append(rules, rule{Tools: edits, Decision: "allow", Priority: general})
	}
	if level == adapter.AllowShell {
		rules = append(rules, rule{Tools: shell, Decision: "allow", Priority: general, AllowRedirection: true, AllowSubstitution: true})
	} else {
		// Gemini CLI then runs the commands that it knows to be harmless, and refuses the rest if nobody is there.
		rules = append(rules, rule{Tools: shell, Decision: "ask_user", Priority: general})
		rules = append(rules, verbRules(l)...)
	}
	if !l.Interactive {
		// Headless, leaving plan mode approves every tool.
		rules = append(rules, rule{Tools: []string{"enter_plan_mode", "exit_plan_mode"}, Decision: "deny", Priority: forbidden})
	}
	for _, script := range l.Approve {
		for _, command := range append(adapter.SimpleCommands(script), strings.TrimSpace(script)) {
			rules = append(rules, rule{
				Tools: shell, Command: literal(command) + `"`, Decision: "allow", Priority: exact, AllowRedirection: true, AllowSubstitution: true,
			})
		}
	}
	encoded, err := toml.Marshal(map[string][]rule{"rule": rules})
	return string(encoded), err
}

// verbRules approve oarlock's verbs. Patterns are RE2, which has no "not", so a stronger rule takes back a guarded flag.
func verbRules(l adapter.Launch) (rules []rule) {
	if l.Oarlock == "" || l.NoVerbs {
		return nil
	}
	program := "(?:oarlock|" + literal(text.Shell(l.Oarlock)) + ") "
	for _, name := range adapter.Verbs() {
		pattern := program + name + `[ "]`
		rules = append(rules, rule{Tools: shellTool, Command: pattern, Decision: "allow", Priority: verb})
		if flag := adapter.GuardedFlag(name); flag != "" {
			// A NUL ends each argument of the call.
			rules = append(rules, rule{Tools: shellTool, Command: pattern + `[^\x00]*` + flag, Decision: "ask_user", Priority: exact})
		}
	}
	return rules
}

// literal is a pattern for a text as it stands in a JSON string.
func literal(command string) string {
	encoded := adapter.JSON(command)
	return regexp.QuoteMeta(encoded[1 : len(encoded)-1])
}
