// Package kinds lists the coding CLIs that oarlock knows.
package kinds

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/acp"
	"oarlock/internal/adapter/claude"
	"oarlock/internal/adapter/codex"
	"oarlock/internal/adapter/command"
	"oarlock/internal/adapter/copilot"
	"oarlock/internal/adapter/gemini"
	"oarlock/internal/adapter/opencode"
	"oarlock/internal/adapter/qwen"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// All returns every adapter that has hooks. The first is the default.
func All() []adapter.Adapter {
	return []adapter.Adapter{
		claude.Adapter{},
		codex.Adapter{},
		gemini.Adapter{},
		opencode.Adapter{},
	}
}

// Runners returns every built-in kind that a job can run: those of All, and then those without hooks.
func Runners() []adapter.Runner { return slices.Clone(runners()) }

var runners = sync.OnceValue(func() (list []adapter.Runner) {
	for _, a := range All() {
		list = append(list, a)
	}
	return append(list, copilot.Adapter(), qwen.Adapter())
})

// Names lists the kinds that have hooks.
func Names() []string { return names(All()) }

// RunnerNames lists every built-in kind.
func RunnerNames() []string { return names(runners()) }

func names[T adapter.Runner](list []T) (names []string) {
	for _, a := range list {
		names = append(names, string(a.Traits().Kind))
	}
	return names
}

// Find returns the adapter of a kind that has hooks, written in any letter case.
func Find(kind string) (adapter.Adapter, error) {
	a, err := find(All(), kind)
	if err == nil {
		return a, nil
	}
	if other, missing := find(runners(), kind); missing == nil {
		return nil, problem.New(problem.Usage, "oarlock has no hooks for %s, which works only as a job or a task", other.Traits().Title).
			WithHint("use one of %s", strings.Join(Names(), ", "))
	}
	return nil, err
}

// Runner returns what runs an agent: its definition, or without one the built-in kind.
func Runner(kind adapter.Kind, d *adapter.Definition) (adapter.Runner, error) {
	switch {
	case d == nil:
		return find(runners(), string(kind))
	case len(d.ACP) > 0:
		defined := acp.Defined(kind, d.ACP)
		for _, cli := range runners() {
			if known, ok := cli.(acp.Agent); ok && known.Facts.Program == filepath.Base(d.ACP[0]) {
				defined.Dialect = known.Dialect
			}
		}
		return defined, nil
	}
	return command.Agent{Kind: kind, Script: d.Command}, nil
}

func find[T adapter.Runner](list []T, kind string) (none T, _ error) {
	word := strings.ToLower(strings.TrimSpace(kind))
	for _, a := range list {
		if string(a.Traits().Kind) == word {
			return a, nil
		}
	}
	err := problem.New(problem.Usage, "%q is not a coding CLI that oarlock knows", kind)
	known := strings.Join(names(list), ", ")
	if near := text.Suggest(word, names(list)); near != "" {
		return none, err.WithHint("did you mean %s? The kinds are %s", near, known)
	}
	return none, err.WithHint("use one of %s", known)
}

// OwnsVariable reports whether some coding CLI sets the variable for its own children.
func OwnsVariable(name string) bool {
	return slices.ContainsFunc(runners(), func(cli adapter.Runner) bool { return cli.OwnsVariable(name) })
}

var steering = sync.OnceValue(func() (paths []string) {
	for _, cli := range runners() {
		paths = append(paths, cli.Traits().Steering...)
	}
	return paths
})

// Steers reports whether a path holds settings or instructions that some coding CLI would obey.
func Steers(path string) bool { return adapter.PathHas(path, steering()...) }
