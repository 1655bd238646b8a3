package project

import (
	"context"
	"fmt"
	"slices"

	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/text"
)

// Change is the difference between two commits, with what it is held to.
type Change struct {
	Repo     git.Checkout
	From, To string
	Rules    *plan.Plan
	Task     plan.Task // zero for a job, which may write any file that is not protected
	// Exempt lists the paths that the person has changed. The rules bind agents and commands, not them.
	Exempt []string
}

// Judgement is what the rules say of a change.
type Judgement struct {
	Changed    []string
	Violations plan.Violations
	// Warnings tell of what may make a check pass without the work being right.
	Warnings []string
}

// maxNamed is how many files a warning names.
const maxNamed = 5

// Judge applies writes and protect, the same for jobs and tasks.
func Judge(ctx context.Context, c Change) (Judgement, error) {
	changes, err := c.Repo.Changes(ctx, c.From, c.To)
	if err != nil {
		return Judgement{}, err
	}
	j := Judgement{Changed: git.Paths(changes)}
	changes = slices.DeleteFunc(changes, func(change git.Change) bool { return slices.Contains(c.Exempt, change.Path) })
	verify, proof := plan.ReadCommand(c.Rules.Verify), plan.ReadCommand(c.Task.Proof)

	tracked := slices.DeleteFunc(slices.Clone(changes), git.Change.Added)
	among := func(files []string) []string {
		return slices.DeleteFunc(git.Paths(tracked), func(path string) bool { return !slices.Contains(files, path) })
	}
	j.Violations = c.Rules.Protecting(among(verify.Executes)).Judge(&c.Task, git.Paths(changes))

	deleted, err := c.deletedTests(ctx, tracked)
	if err != nil {
		return j, err
	}
	commands, err := c.changedTestCommands(ctx, tracked, slices.Concat(verify.Words, proof.Words))
	for _, w := range []struct {
		format string
		files  []string
	}{
		{"it deletes tests: %s", deleted},
		{"it changes how tests are run, in %s", commands},
		{"it changes what its proof names: %s", among(proof.Names)},
		{"it changes what verify names: %s", among(verify.Names)},
	} {
		if len(w.files) > 0 {
			j.Warnings = append(j.Warnings, fmt.Sprintf(w.format, text.Some(w.files, maxNamed)))
		}
	}
	return j, err
}
