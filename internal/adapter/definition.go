package adapter

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"oarlock/internal/problem"
)

// Definition is a CLI that the user has described under agents. It has one of its fields, and travels with each plan and job that uses it.
type Definition struct {
	ACP     []string `json:"acp,omitzero"`     // a program and its arguments
	Command string   `json:"command,omitzero"` // a script for sh -c
}

// Installed is the program that a machine must have for it. It is "" if only a launch can tell.
func (d *Definition) Installed() string {
	program := programOf(d.Command)
	if len(d.ACP) > 0 {
		program = d.ACP[0]
	}
	if strings.Contains(program, "/") && !filepath.IsAbs(program) { // it comes with the worktree
		return ""
	}
	return program
}

// programOf is what a script runs, if that is one simple command which does not choose its own PATH.
func programOf(script string) string {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil || len(file.Stmts) != 1 {
		return ""
	}
	call, ok := file.Stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || slices.ContainsFunc(call.Assigns, func(a *syntax.Assign) bool { return a.Name.Value == "PATH" }) {
		return ""
	}
	for _, word := range call.Args {
		switch name := word.Lit(); {
		case name == "exec" || name == "command":
		case slices.Contains([]string{".", ":", "source", "eval", "exit"}, name) || strings.HasPrefix(name, "-") || strings.ContainsAny(name, `~*?[\`):
			return ""
		default:
			return name
		}
	}
	return ""
}

// Via is how oarlock follows a CLI.
type Via string

const (
	ViaHooks   Via = ""        // its own stream, and hooks that see each call
	ViaACP     Via = "acp"     // the Agent Client Protocol
	ViaCommand Via = "command" // its output and its exit code
)

// Guarded reports that hooks see the CLI's edits. Any other CLI works only in a worktree, and only headless.
func (t Traits) Guarded() bool { return t.Via == ViaHooks }

// CheckUnguarded refuses what no CLI without hooks can do. asks says that it is known to ask before it acts.
func (t Traits) CheckUnguarded(l Launch, asks bool) (Allow, error) {
	level, err := l.Level()
	switch {
	case err != nil:
		return "", err
	case l.Interactive:
		return "", problem.New(problem.Usage, "oarlock runs %s only headless", t.Title).WithHint("give it a prompt")
	case l.BudgetUSD > 0:
		return "", problem.New(problem.Usage, "%s reports no cost that a budget could bind", t.Title).WithHint("leave out --budget, and bound the job with --timeout")
	case !asks && level != AllowShell && !l.Disposable:
		return "", problem.New(problem.Usage, "%s is not known to ask before it acts, so it cannot be held to --allow %s", t.Title, level).
			WithHint("use --allow shell, or another agent")
	}
	return level, nil
}
