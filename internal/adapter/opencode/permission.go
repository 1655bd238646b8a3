package opencode

import (
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"oarlock/internal/adapter"
	"oarlock/internal/text"
)

const (
	permissionVariable = "OPENCODE_PERMISSION"
	gateVariable       = "OARLOCK_OPENCODE_GATE"
)

// permissions takes away what a level below "shell" does not cover, since OpenCode allows everything by default.
// The last rule that matches wins, so their order is kept.
func permissions(l adapter.Launch, level adapter.Allow) (string, error) {
	d, err := adapter.ParseDocument([]byte(cmp.Or(inherited(l, permissionVariable), "{}")), false)
	if err != nil {
		return "", err
	}
	refuse := "deny"
	if l.Interactive {
		refuse = "ask"
	}
	errs := []error{d.Set(map[string]string{"*": refuse}, "bash")}
	shell := func(pattern, action string) { errs = append(errs, d.Set(action, "bash", pattern)) }
	// OpenCode has tools to read and search files, but none for their history.
	for _, command := range []string{"status", "diff", "log", "show", "blame", "ls-files", "rev-parse"} {
		shell("git "+command+" *", "allow")
	}
	shell("git *--output*", refuse)
	if l.Oarlock != "" && !l.NoVerbs {
		for _, program := range []string{"oarlock", literal(text.Shell(l.Oarlock))} {
			for _, verb := range adapter.Verbs() {
				shell(program+" "+verb+" *", "allow")
				if flag := adapter.GuardedFlag(verb); flag != "" {
					shell(program+" "+verb+" *"+flag+"*", refuse)
				}
			}
		}
	}
	for _, script := range l.Approve {
		for _, command := range statements(script) {
			shell(literal(command), "allow")
		}
	}
	if level == adapter.AllowAsk {
		errs = append(errs, d.Set("ask", "edit"))
	}
	if level == adapter.AllowRead {
		errs = append(errs, d.Set("deny", "edit"))
	}
	return string(d.Bytes()), cmp.Or(errs...)
}

// isLevelPattern knows the patterns that permissions refuses.
func isLevelPattern(pattern string) bool {
	return pattern == "*" || pattern == "git *--output*" || slices.ContainsFunc(adapter.Verbs(), func(verb string) bool {
		return strings.HasSuffix(pattern, " "+verb+" *"+adapter.GuardedFlag(verb)+"*")
	})
}

// literal comes as near as a pattern can to one command: "*" has no escape, and "?" stands for one character.
func literal(command string) string { return strings.ReplaceAll(command, "*", "?") }

// statements lists the parts of a script that OpenCode judges: each command, with its redirections or without.
func statements(script string) []string {
	commands := adapter.SimpleCommands(script)
	for stmt := range redirected(script) {
		commands = append(commands, strings.TrimRight(script[stmt.Pos().Offset():stmt.End().Offset()], "; &"))
	}
	return commands
}

func redirected(script string) iter.Seq[*syntax.Stmt] {
	return func(yield func(*syntax.Stmt) bool) {
		file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
		if err != nil {
			return
		}
		for node := range syntax.Preorder(file) {
			if stmt, ok := node.(*syntax.Stmt); ok && len(stmt.Redirs) > 0 && !yield(stmt) {
				return
			}
		}
	}
}

// gate tells a headless launch's hook what OpenCode's rules cannot express.
type gate struct {
	Level    adapter.Allow `json:"level"`
	Approved []string      `json:"approved"` // scripts
}

// The denials of a gate, which the stream knows again.
const (
	editForbidden     = "This job may not edit files, which needs --allow edit."
	redirectForbidden = "This job may not redirect a command's output into a file, which needs --allow shell."
)

// Forbids implements adapter.Gatekeeper. OpenCode's rules miss two things: an agent's own settings
// may allow edits again, and a pattern that allows a command allows it to redirect into any file.
func (Adapter) Forbids(e adapter.Event, getenv adapter.Getenv) string {
	var g gate
	if e.Type != adapter.BeforeTool || json.Unmarshal([]byte(getenv(gateVariable)), &g) != nil {
		return ""
	}
	if g.Level == adapter.AllowRead && len(e.Tool.Paths) > 0 {
		return editForbidden
	}
	if slices.Contains(g.Approved, strings.TrimSpace(e.Tool.Command)) {
		return ""
	}
	for stmt := range redirected(e.Tool.Command) {
		if slices.ContainsFunc(stmt.Redirs, adapter.WritesFile) {
			return redirectForbidden
		}
	}
	return ""
}
