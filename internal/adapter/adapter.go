// Package adapter is the one interface behind which everything particular to a coding CLI lives.
// Its subpackages implement it, and package kinds lists them.
package adapter

import (
	"slices"
	"strings"
)

// Kind names a coding CLI: claude, codex, gemini or opencode.
type Kind string

// Adapter is one coding CLI.
type Adapter interface {
	Traits() Traits
	Hooks
	Launcher
	Installer
}

// Traits are the fixed facts about a CLI.
type Traits struct {
	Kind    Kind
	Title   string // as its makers write it: "Claude Code"
	Program string // looked up on PATH
	Install string // the command that installs it

	ReportsCost    bool // its stream gives a cost in dollars
	EnforcesBudget bool
	ChoosesID      bool // Launch.ConversationID may name a new conversation
	Sandboxed      bool // its shell cannot write to the store, so it takes the tools of `oarlock mcp`
}

// Getenv reads one variable of some environment.
type Getenv func(name string) string

// Among reports whether a variable's name is one of those listed. A closing * stands for any ending.
func Among(name string, listed ...string) bool {
	return slices.ContainsFunc(listed, func(want string) bool {
		prefix, open := strings.CutSuffix(want, "*")
		return name == want || open && strings.HasPrefix(name, prefix)
	})
}
