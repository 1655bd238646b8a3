package adapter

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"oarlock/internal/problem"
)

// Verbs are the commands of oarlock's own that an agent job may run unasked, but not with a GuardedFlag.
func Verbs() []string {
	return []string{"agents", "doing", "claim", "release", "send", "inbox", "ask", "answer", "note", "notes"}
}

// GuardedFlag is the flag that makes a verb act on another agent, or "" if it has none.
func GuardedFlag(verb string) string {
	switch verb {
	case "claim", "release":
		return "--force"
	case "send", "ask", "answer":
		return "--wake"
	default:
		return ""
	}
}

// Level is the launch's Allow, checked. The default is edit.
func (l Launch) Level() (Allow, error) {
	switch level := Allow(strings.ToLower(string(l.Allow))); {
	case level == "":
		return AllowEdit, nil
	case level == AllowRead, level == AllowEdit, level == AllowShell, level == AllowAsk && l.Interactive:
		return level, nil
	default:
		return "", problem.New(problem.Usage, "%q is not a level for --allow", l.Allow).WithHint("use read, edit or shell")
	}
}

// SimpleCommands lists the commands in a script as they are written. The CLIs judge each part of
// `a && b | c` alone, so approving a script means approving these.
func SimpleCommands(script string) []string {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	var commands []string
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok {
			commands = append(commands, script[call.Pos().Offset():call.End().Offset()])
		}
	}
	return commands
}

// FindFlag returns the place of the first of a CLI's flags with one of these names, as "--name" or "--name=value", or -1.
func FindFlag(flags []string, names ...string) int {
	return slices.IndexFunc(flags, func(flag string) bool {
		given, _, _ := strings.Cut(flag, "=")
		return slices.Contains(names, given)
	})
}

// CutFlag takes the first flag with one of these names out of a list, with its value if it has one.
func CutFlag(flags []string, names ...string) (value string, rest []string) {
	at := FindFlag(flags, names...)
	if at < 0 {
		return "", flags
	}
	end := at + 1
	_, value, joined := strings.Cut(flags[at], "=")
	if !joined && end < len(flags) && !strings.HasPrefix(flags[end], "-") {
		value = flags[end]
		end++
	}
	return value, append(flags[:at:at], flags[end:]...)
}

// WritesFile reports whether a redirection writes to a file, not to a device or another descriptor.
func WritesFile(r *syntax.Redirect) bool {
	writers := []syntax.RedirOperator{syntax.RdrOut, syntax.AppOut, syntax.RdrClob, syntax.RdrInOut, syntax.RdrAll, syntax.AppAll}
	return slices.Contains(writers, r.Op) && !strings.HasPrefix(r.Word.Lit(), "/dev/")
}
