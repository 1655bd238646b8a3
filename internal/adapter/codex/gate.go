package codex

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"oarlock/internal/adapter"
)

// gateVariable carries a launch's gate to its hooks.
const gateVariable = "OARLOCK_CODEX_ALLOW"

// gate is what a launch below the level "shell" may run.
//
// Codex reads files through its shell, so it cannot do without one, and its sandbox limits what a
// program writes but not which program runs. The hook therefore denies the commands that do more than read or edit.
type gate struct {
	Level    adapter.Allow `json:"level"`
	Approved []string      `json:"approved,omitempty"` // simple commands, as written
	Oarlock  string        `json:"oarlock,omitempty"`  // set if the verbs are approved
}

// A gate's denial has the quoted command between these, and then the flag. Codex itself does not say what was denied.
const (
	forbidden  = "This job may not run "
	whichNeeds = ", which needs "
)

// inputLimit is how much of a refused call is kept.
const inputLimit = 2000

// Forbids implements adapter.Gatekeeper.
func (Adapter) Forbids(e adapter.Event, getenv adapter.Getenv) string {
	encoded := getenv(gateVariable)
	if e.Type != adapter.BeforeTool || e.Tool.Command == "" || encoded == "" {
		return ""
	}
	var g gate
	if json.Unmarshal([]byte(encoded), &g) != nil {
		return ""
	}
	needed := g.needs(e.Tool.Command)
	if needed == adapter.AllowRead || needed == g.Level {
		return ""
	}
	may := "read files (cat, rg, ls, git diff and the like)"
	if g.Level == adapter.AllowEdit {
		may += " and edit them with apply_patch"
	}
	if len(g.Approved) > 0 {
		may += ", and run its proof exactly as given"
	}
	return fmt.Sprintf("%s%q%s--allow %s. It may %s", forbidden, adapter.Keep(e.Tool.Command, inputLimit), whichNeeds, needed, may)
}

// needs is the lowest level that covers every part of a script.
func (g gate) needs(script string) adapter.Allow {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return adapter.AllowShell
	}
	needed := adapter.AllowRead
	for node := range syntax.Preorder(file) {
		level := adapter.AllowRead
		switch node := node.(type) {
		case *syntax.Redirect:
			if adapter.WritesFile(node) {
				level = adapter.AllowEdit
			}
		case *syntax.CallExpr:
			if !slices.Contains(g.Approved, script[node.Pos().Offset():node.End().Offset()]) {
				level = g.commandNeeds(wordsOf(node))
			}
		}
		if level == adapter.AllowShell {
			return level
		}
		if level == adapter.AllowEdit {
			needed = level
		}
	}
	return needed
}

func (g gate) commandNeeds(words []string) adapter.Allow {
	if len(words) == 0 {
		return adapter.AllowRead
	}
	if script, ok := innerScript(words); ok {
		return g.needs(script)
	}
	has := func(prefixes ...string) bool {
		return slices.ContainsFunc(words[1:], func(word string) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(word, prefix) })
		})
	}
	switch program := strings.TrimPrefix(strings.TrimPrefix(words[0], "/usr"), "/bin/"); {
	case program == "find" && has("-exec", "-ok"), program == "rg" && has("--pre=", "--hostname-bin"),
		program == "rg" && slices.Contains(words, "--pre"):
		return adapter.AllowShell
	case program == "find" && has("-delete", "-fprint", "-fls"), program == "sed" && has("-i", "--in-place"),
		program == "git" && gitReads(words[1:]) && has("--output"), edits(program):
		return adapter.AllowEdit
	case reads(program), program == "git" && gitReads(words[1:]), g.isVerb(words):
		return adapter.AllowRead
	default:
		return adapter.AllowShell
	}
}

func reads(program string) bool {
	switch program {
	case "cat", "head", "tail", "nl", "sed", "wc", "od", "grep", "egrep", "fgrep", "rg", "ls", "find", "tree", "stat", "file", "du",
		"sort", "uniq", "cut", "tr", "paste", "column", "comm", "diff", "cmp", "jq", "sha256sum",
		"cd", "pwd", "basename", "dirname", "realpath", "readlink", "which", "whoami", "uname", "date", "seq",
		"echo", "printf", "read", "set", "true", "false", "test", "[", ":", "sleep", "exit":
		return true
	default:
		return false
	}
}

func edits(program string) bool {
	return slices.Contains([]string{"apply_patch", "applypatch", "touch", "mkdir", "rmdir", "rm", "mv", "cp", "tee"}, program)
}

func gitReads(args []string) bool {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		switch {
		case args[0] == "-C" && len(args) > 1:
			args = args[2:]
		case args[0] == "--no-pager" || args[0] == "--no-optional-locks":
			args = args[1:]
		default:
			return false
		}
	}
	if len(args) == 0 {
		return false
	}
	switch args[0] {
	case "status", "diff", "log", "show", "blame", "grep", "shortlog", "describe",
		"ls-files", "ls-tree", "cat-file", "rev-parse", "rev-list", "merge-base", "check-ignore":
		return true
	case "branch":
		return len(args) == 1 || len(args) == 2 && slices.Contains([]string{"--show-current", "--list", "-a", "-r", "-v", "-vv"}, args[1])
	default:
		return false
	}
}

func (g gate) isVerb(words []string) bool {
	if g.Oarlock == "" || len(words) < 2 || words[0] != "oarlock" && words[0] != g.Oarlock {
		return false
	}
	flag := adapter.GuardedFlag(words[1])
	return slices.Contains(adapter.Verbs(), words[1]) && (flag == "" || adapter.FindFlag(words, flag) < 0)
}

// innerScript is what `bash -lc SCRIPT` runs.
func innerScript(words []string) (string, bool) {
	if len(words) != 3 || !slices.Contains([]string{"sh", "bash", "zsh"}, filepath.Base(words[0])) {
		return "", false
	}
	return words[2], words[1] == "-c" || words[1] == "-lc"
}

// wordsOf is a command's words without their quotes.
func wordsOf(call *syntax.CallExpr) []string {
	words := make([]string, len(call.Args))
	for i, word := range call.Args {
		words[i] = literal(word.Parts)
	}
	return words
}

// literal is a word's text, with "$" for each part that only the shell can know.
func literal(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(strings.NewReplacer(`\\`, `\`, `\`, ``).Replace(part.Value))
		case *syntax.SglQuoted:
			if part.Dollar {
				text.WriteString(strings.ReplaceAll(part.Value, `\n`, "\n"))
			} else {
				text.WriteString(part.Value)
			}
		case *syntax.DblQuoted:
			text.WriteString(literal(part.Parts))
		default:
			text.WriteByte('$')
		}
	}
	return text.String()
}
