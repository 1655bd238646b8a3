// Package kinds lists the coding CLIs that oarlock knows.
package kinds

import (
	"slices"
	"strings"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/claude"
	"oarlock/internal/adapter/codex"
	"oarlock/internal/adapter/gemini"
	"oarlock/internal/adapter/opencode"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// All returns every adapter. The first is the default.
func All() []adapter.Adapter {
	return []adapter.Adapter{
		claude.Adapter{},
		codex.Adapter{},
		gemini.Adapter{},
		opencode.Adapter{},
	}
}

// Names lists the kinds.
func Names() []string {
	var names []string
	for _, a := range All() {
		names = append(names, string(a.Traits().Kind))
	}
	return names
}

// Find returns the adapter of a kind, written in any letter case.
func Find(kind string) (adapter.Adapter, error) {
	word := strings.ToLower(strings.TrimSpace(kind))
	for _, a := range All() {
		if string(a.Traits().Kind) == word {
			return a, nil
		}
	}
	err := problem.New(problem.Usage, "%q is not a coding CLI that oarlock knows", kind)
	known := strings.Join(Names(), ", ")
	if near := text.Suggest(word, Names()); near != "" {
		return nil, err.WithHint("did you mean %s? The kinds are %s", near, known)
	}
	return nil, err.WithHint("use one of %s", known)
}

// OwnsVariable reports whether some coding CLI sets the variable for its own children.
func OwnsVariable(name string) bool {
	return slices.ContainsFunc(All(), func(cli adapter.Adapter) bool { return cli.OwnsVariable(name) })
}
