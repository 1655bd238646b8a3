package run

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/project"
	"oarlock/internal/realpath"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// PlanLoader gathers what the pure parser needs: the file, the repository's settings and its files.
type PlanLoader struct {
	Checkout git.Checkout // zero outside any repository
	Stdin    io.Reader    // read for the file "-"
	// Store, if set, is opened to find the run that a plan comes after.
	Store func() (*store.Store, error)
	// From, if set, is the commit over which each is expanded, in place of the one that a new run would start from.
	From string
	// Others are tasks of a run that the plan may need.
	Others []plan.Task

	fetch func(base, after string) (commit string, err error)
}

// Load reads and checks a plan file. Besides the plan come warnings.
func (l PlanLoader) Load(ctx context.Context, file string) (*plan.Plan, []plan.Diagnostic, error) {
	name, source := "stdin", l.Stdin
	if file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return nil, nil, problem.New(problem.InvalidInput, "cannot read the plan: %w", err).
				WithHint("give the path of a plan file, or - for standard input")
		}
		defer f.Close()
		name, source = file, f
	}
	data, err := text.Read(source, name, plan.MaxSize)
	if err != nil {
		return nil, nil, err
	}
	opts, err := l.Options(ctx)
	if err != nil {
		return nil, nil, err
	}
	opts.File = name
	if file != "-" {
		opts.Path = l.pathInRepository(file)
	}
	return plan.Parse(data, opts)
}

// Options is for a plan that is in no file, with plan.Parse or plan.Single.
func (l PlanLoader) Options(ctx context.Context) (plan.Options, error) {
	config, err := project.Load(l.Checkout.Root, KnownKinds())
	return plan.Options{
		Config: config,
		Others: l.Others,
		Kinds:  KnownKinds(),
		Files:  func(base, after string) ([]string, error) { return l.files(ctx, base, after) },
	}, err
}

// KnownKinds describes the coding CLIs that a plan may name.
func KnownKinds() []adapter.Traits {
	var traits []adapter.Traits
	for _, a := range kinds.Runners() {
		traits = append(traits, a.Traits())
	}
	return traits
}

// pathInRepository is the name by which git knows the file, or "".
func (l PlanLoader) pathInRepository(file string) string {
	abs, err := filepath.Abs(file)
	if err == nil {
		abs, err = realpath.Of(abs)
	}
	if err != nil || l.Checkout.Root == "" {
		return ""
	}
	rel, err := filepath.Rel(l.Checkout.Root, abs)
	if err != nil || !filepath.IsLocal(rel) {
		return ""
	}
	return rel
}

func (l PlanLoader) files(ctx context.Context, base, after string) ([]string, error) {
	if l.Checkout.Repo == "" {
		return nil, git.ErrNoRepository
	}
	commit, err := l.start(ctx, base, after)
	if err != nil {
		return nil, err
	}
	return l.Checkout.List(ctx, "ls-tree", "-r", "-z", "--name-only", "--full-tree", commit)
}

func (l PlanLoader) start(ctx context.Context, base, after string) (string, error) {
	if l.fetch != nil {
		return l.fetch(base, after)
	}
	spec := Spec{Plan: &plan.Plan{Base: base, After: after}, Checkout: l.Checkout, From: l.From}
	if after != "" && l.From == "" && l.Store != nil {
		// A chain of plans can be checked before its first run has ended, and then the base has to do.
		if st, err := l.Store(); err == nil {
			_ = spec.follow(ctx, st)
		}
	}
	if spec.From != "" {
		return spec.From, nil
	}
	_, commit, err := findBase(ctx, l.Checkout, cmp.Or(spec.Base, base))
	return commit, err
}
