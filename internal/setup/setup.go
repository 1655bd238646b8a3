// Package setup puts oarlock's hooks into the coding CLIs' settings, takes them out again, and checks that they work.
package setup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/git"
	"oarlock/internal/problem"
)

// Options say whose settings to change.
type Options struct {
	Dir     string   // a folder in the repository
	User    bool     // the user's own settings, which cover every repository
	Kinds   []string // by default Init takes the CLIs on PATH, and Deinit all
	Program string   // this oarlock
}

// Report is what Init or Deinit did.
type Report struct {
	Scope   string         `json:"scope"` // "repository" or "user"
	Root    *string        `json:"root"`
	Program string         `json:"program"`
	Kinds   []adapter.Kind `json:"kinds"`
	Changes []Change       `json:"changes"`
	Notes   []string       `json:"notes"` // what is left for the user to know or do
}

// Init installs the hooks. If any file cannot take them, it changes none.
func Init(ctx context.Context, opts Options) (Report, error) {
	if err := refuseTemporary(opts.Program); err != nil {
		return Report{}, err
	}
	t, err := locate(opts)
	if err != nil {
		return Report{}, err
	}
	report := t.report()
	adapters, err := choose(opts.Kinds, installed())
	if err != nil {
		return report, err
	}
	if len(adapters) == 0 {
		adapters = kinds.All()[:1]
		traits := adapters[0].Traits()
		report.note("No coding CLI is on PATH, so %s was set up. Install it with `%s`, or choose others with --for.", traits.Title, traits.Install)
	}
	var untracked []string
	for _, a := range adapters {
		report.Kinds = append(report.Kinds, a.Traits().Kind)
		for _, file := range a.Files(t.site) {
			change, err := plan(file.Path, file.Add)
			if err != nil {
				return report, err
			}
			report.add(change, a, file)
			if file.Caveat != "" && change.Action != Unchanged {
				report.note("%s", file.Caveat)
			}
			if name, inside := t.relative(file.Path); inside && !t.tracks(ctx, name) {
				untracked = append(untracked, name)
			} else if inside && change.Action != Unchanged {
				report.note("git tracks %s, which now names this machine's oarlock: leave that change out of your commits.", name)
			}
		}
	}
	if err := t.apply(&report, untracked, exclude); err != nil {
		return report, err
	}
	if t.linked {
		report.note("This is a linked worktree, so the main checkout was set up. Only Claude Code reads those settings from here; for another CLI, add --user.")
	}
	for _, a := range adapters {
		if why := a.Untrusted(t.site); why != "" {
			report.note("%s.", why)
		}
	}
	return report, nil
}

// Deinit takes out what Init put in. A file that nobody changed meanwhile gets its former bytes again.
func Deinit(_ context.Context, opts Options) (Report, error) {
	t, err := locate(opts)
	if err != nil {
		return Report{}, err
	}
	report := t.report()
	adapters, err := choose(opts.Kinds, kinds.All())
	if err != nil {
		return report, err
	}
	var names []string
	for _, a := range adapters {
		files := a.Files(t.site)
		if littering, ok := a.(adapter.Littering); ok && opts.User {
			files = append(files, littering.Leftovers(t.site.Getenv)...)
		}
		for _, file := range files {
			change, err := plan(file.Path, t.ifOurs(file.Remove))
			if err != nil {
				return report, err
			}
			if name, inside := t.relative(file.Path); inside {
				names = append(names, name)
			}
			if change.Action != Unchanged {
				report.add(change, a, file)
				report.Kinds = slices.Compact(append(report.Kinds, a.Traits().Kind))
			}
		}
	}
	return report, t.apply(&report, names, unexclude)
}

func (r *Report) add(change Change, a adapter.Adapter, file adapter.SettingsFile) {
	change.Kind = new(a.Traits().Kind)
	change.What = cmp.Or(file.Contains, "hooks") + " for " + a.Traits().Title
	r.Changes = append(r.Changes, change)
}

func (r *Report) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func installed() []adapter.Adapter {
	return slices.DeleteFunc(kinds.All(), func(a adapter.Adapter) bool {
		_, err := exec.LookPath(a.Traits().Program)
		return err != nil
	})
}

func choose(names []string, otherwise []adapter.Adapter) ([]adapter.Adapter, error) {
	if len(names) == 0 {
		return otherwise, nil
	}
	var chosen []adapter.Adapter
	for _, name := range names {
		a, err := kinds.Find(name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(chosen, func(b adapter.Adapter) bool { return b.Traits().Kind == a.Traits().Kind }) {
			chosen = append(chosen, a)
		}
	}
	return chosen, nil
}

// target is a site with the checkout that it is in, which is the zero value for the user's settings.
type target struct {
	site     adapter.Site
	checkout git.Checkout
	linked   bool // the caller is in another worktree of it
}

func locate(opts Options) (target, error) {
	t := target{site: adapter.Site{Oarlock: opts.Program, Getenv: os.Getenv}}
	if opts.User {
		if os.Getenv("HOME") == "" {
			return t, problem.New(problem.Usage, "HOME is not set, so there are no user settings to change").WithHint("set HOME")
		}
		return t, nil
	}
	checkout, err := git.Find(opts.Dir)
	if errors.Is(err, git.ErrNoRepository) {
		return t, problem.Of(err).WithHint("change to a checkout, or add --user to cover every repository")
	}
	if err != nil {
		return t, err
	}
	if main, ok := git.At(git.Folder(checkout.Repo)); ok && main.Repo == checkout.Repo {
		checkout, t.linked = main, main != checkout
	}
	t.checkout, t.site.Root = checkout, checkout.Root
	return t, nil
}

func (t target) report() Report {
	r := Report{Scope: "user", Program: t.site.Oarlock, Kinds: []adapter.Kind{}, Changes: []Change{}, Notes: []string{}}
	if t.site.Root != "" {
		r.Scope, r.Root = "repository", new(t.site.Root)
	}
	return r
}

func (t target) relative(path string) (name string, inside bool) {
	if t.site.Root == "" {
		return "", false
	}
	name, err := filepath.Rel(t.site.Root, path)
	return name, err == nil && filepath.IsLocal(name)
}

func (t target) tracks(ctx context.Context, name string) bool {
	listed, err := t.checkout.List(ctx, "ls-files", "-z", "--", name)
	return err == nil && len(listed) > 0
}

// ifOurs leaves alone a file that never names oarlock, however broken it is.
func (t target) ifOurs(edit editor) editor {
	return func(content []byte) ([]byte, error) {
		if !t.mentioned(content) {
			return content, nil
		}
		return edit(content)
	}
}

func (t target) mentioned(content []byte) bool {
	return bytes.Contains(content, []byte("oarlock")) || bytes.Contains(content, []byte(t.site.Oarlock))
}

// apply plans the change to git's exclude file, and then makes every change.
func (t target) apply(report *Report, names []string, edit func(content []byte, names []string) []byte) error {
	if len(names) > 0 {
		path := filepath.Join(t.checkout.Repo, "info", "exclude")
		change, err := plan(path, func(content []byte) ([]byte, error) { return edit(content, names), nil })
		if err != nil {
			return err
		}
		if change.Action != Unchanged {
			change.What = "the lines that keep those files out of git"
			report.Changes = append(report.Changes, change)
		}
	}
	for _, change := range report.Changes {
		if err := change.apply(cmp.Or(t.site.Root, os.Getenv("HOME"))); err != nil {
			return problem.New(problem.Failed, "cannot write %s: %w", change.Path, err).
				WithHint("make it and its folder writable, and run the command again")
		}
	}
	return nil
}

// refuseTemporary refuses a program that `go run` built, in its work folder or in its cache.
func refuseTemporary(program string) error {
	folder := filepath.Base(filepath.Dir(program))
	inWork := folder == "exe" && strings.Contains(program, "/go-build")
	inCache := strings.HasSuffix(folder, "-d") && len(folder) == 2*sha256.Size+len("-d")
	if inWork || inCache {
		return problem.New(problem.Usage, "this oarlock was built by `go run` and will vanish, which would leave hooks that guard nothing").
			WithHint("install it with `go install ./cmd/oarlock`, and run `oarlock init`")
	}
	return nil
}
