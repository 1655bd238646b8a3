// Package adapter is the one interface behind which everything particular to a coding CLI lives.
// Its subpackages implement it, and package kinds lists them.
package adapter

import (
	"slices"
	"strings"
)

// Kind names a coding CLI: a built-in one, or the agent that has its Definition.
type Kind string

// Runner is one coding CLI, as far as a job needs it.
type Runner interface {
	Traits() Traits
	Launcher
}

// Adapter is a coding CLI that has hooks too.
type Adapter interface {
	Runner
	Hooks
	Installer
}

// Traits are the fixed facts about a CLI.
type Traits struct {
	Kind    Kind
	Title   string // as its makers write it: "Claude Code"
	Program string // looked up on PATH
	Install string // the command that installs it; "" if that is not known
	Via     Via

	// Steering lists the files and folders whose settings or instructions it obeys, as PathHas takes them.
	Steering []string
	// CallerKeys are those under which its MCP calls name their conversation, in _meta.
	CallerKeys []string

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

// PathHas reports whether a path is or lies in one of those listed, in any folder and any letter case. They are in lower case.
func PathHas(path string, listed ...string) bool {
	path = "/" + strings.ToLower(path) + "/"
	return slices.ContainsFunc(listed, func(name string) bool { return strings.Contains(path, "/"+name+"/") })
}

// Installer puts oarlock's hooks into a CLI's settings. It works on bytes; package setup reads and writes the files.
type Installer interface {
	// Files lists the settings files that carry oarlock's hooks at a site.
	Files(Site) []SettingsFile
	// Probe is a payload with which doctor can run an installed hook and change nothing.
	Probe(dir string) []byte
	// Untrusted explains why the CLI would skip the hooks installed at a site, and the fix; "" if it would not.
	Untrusted(Site) string
}

// Littering is an Installer whose jobs leave files among the user's settings.
type Littering interface {
	// Leftovers lists those files. They have only a Remove.
	Leftovers(Getenv) []SettingsFile
}

// Site is where hooks are installed.
type Site struct {
	Root    string // the repository's main checkout; "" for the user's own settings
	Oarlock string // the program that hooks call
	Getenv  Getenv
}

// SettingsFile is one file and how to change it. Content is nil for a file that does not exist.
type SettingsFile struct {
	Path string
	// Contains names what oarlock puts in it, if that is not hooks.
	Contains string
	// Caveat is what its user must know when the file is written, if anything.
	Caveat string
	// Add returns the content with exactly one copy of oarlock's hooks.
	Add func(content []byte) ([]byte, error)
	// Remove returns the content without them, or nil if nothing else is in it.
	Remove func(content []byte) ([]byte, error)
	// Commands returns the shell commands of oarlock's hooks in it.
	Commands func(content []byte) ([]string, error)
}
