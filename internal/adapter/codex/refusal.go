package codex

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"oarlock/internal/adapter"
	"oarlock/internal/text"
)

// What would allow a call that the sandbox has stopped.
const (
	needsNetwork   = "network_access = true under [sandbox_workspace_write] in Codex's config.toml"
	addDir         = "-- --add-dir "
	needsNoSandbox = "-- --sandbox danger-full-access"
)

// refusalIn reads an error of Codex's tool router, for a call that was never run. Its Flag is "" for any other error.
func refusalIn(message string) adapter.Refusal {
	if _, after, gated := strings.Cut(message, "hook: "+forbidden); gated {
		quoted, _ := strconv.QuotedPrefix(after)
		command, _ := strconv.Unquote(quoted)
		flag, _, _ := strings.Cut(strings.TrimPrefix(after[len(quoted):], whichNeeds), ".")
		return adapter.Refusal{Tool: "shell", Input: command, Flag: flag}
	}
	switch {
	case strings.HasPrefix(message, "patch rejected: writing is blocked by read-only"):
		return adapter.Refusal{Tool: "apply_patch", Input: "a patch", Flag: "--allow edit"}
	case strings.HasPrefix(message, "patch rejected: writing outside"):
		return adapter.Refusal{Tool: "apply_patch", Input: "a patch outside the working directory", Flag: addDir + "DIR"}
	case strings.HasPrefix(message, "approval policy is Never"):
		return adapter.Refusal{Tool: "shell", Input: "a command outside the sandbox", Flag: needsNoSandbox}
	}
	m := regexp.MustCompile("^exec_command failed: .*?`(.*)` rejected: (.*?)[\\\\\")} ]*$").FindStringSubmatch(message)
	if m == nil {
		return adapter.Refusal{}
	}
	return adapter.Refusal{Tool: "shell", Input: asWritten(m[1]), Flag: adapter.OwnRule("("+m[2]+")", "Codex's .rules files")}
}

// asWritten takes off the shell that Codex puts around a command.
func asWritten(command string) string {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil || len(file.Stmts) != 1 {
		return command
	}
	if call, ok := file.Stmts[0].Cmd.(*syntax.CallExpr); ok {
		if script, ok := innerScript(wordsOf(call)); ok {
			return script
		}
	}
	return command
}

// sandboxDenial is what would have let a failed command work, if its output shows that the sandbox stopped it.
// Codex does not mark such a command, which sees only an error of the system's.
func sandboxDenial(output string) string {
	const tail = 64 << 10
	for line := range strings.Lines(output[max(0, len(output)-tail):]) {
		lower := strings.ToLower(line)
		has := func(words ...string) bool {
			return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(lower, word) })
		}
		denied := has("operation not permitted", "eperm")
		switch {
		case denied && has("socket", "listen", "bind", "connect", "dial "),
			has("could not resolve host", "couldn't connect to server", "temporary failure in name resolution", "eai_again"):
			return needsNetwork
		case has("read-only file system"), denied && has("/"):
			return addDir + deniedFolder(line)
		case denied && strings.Contains(output, "socket"): // as in a traceback
			return needsNetwork
		}
	}
	return ""
}

// deniedFolder is the folder of the last path in an error message.
func deniedFolder(line string) string {
	paths := regexp.MustCompile(`[^\s'"‘’:]*/[^\s'"‘’:]+`).FindAllString(line, -1)
	if len(paths) == 0 {
		return "DIR"
	}
	path := paths[len(paths)-1]
	if before, _, ok := strings.Cut(path, ".git/"); ok {
		return text.Shell(before + ".git")
	}
	return text.Shell(filepath.Dir(path))
}

// Explain implements adapter.Explainer. A command can fail in the same words where the sandbox is not to blame.
func (Adapter) Explain(l adapter.Launch, r adapter.Refusal) string {
	if r.Flag != needsNetwork && !strings.HasPrefix(r.Flag, addDir) {
		return r.Flag
	}
	mode, _ := adapter.CutFlag(l.Flags, "-s", "--sandbox")
	level, _ := l.Level()
	switch {
	case mode == "danger-full-access", adapter.FindFlag(l.Flags, "--dangerously-bypass-approvals-and-sandbox", "--yolo") >= 0:
		return ""
	case level == adapter.AllowRead && mode == "": // neither setting opens a read-only sandbox
		return "--allow shell"
	case r.Flag == needsNetwork && readConfig(filepath.Join(home(l.Getenv), "config.toml")).Sandbox.NetworkAccess:
		return ""
	}
	return r.Flag
}

// sandboxFailure says why bubblewrap could not start for a command that has failed, or is "".
func sandboxFailure(command, output string) string {
	first, _, _ := strings.Cut(output, "\n")
	if !strings.HasPrefix(first, "bwrap: ") || strings.Contains(command, "bwrap") {
		return ""
	}
	return "Codex can run no command, since its sandbox cannot start: " + adapter.Keep(first, 500)
}
