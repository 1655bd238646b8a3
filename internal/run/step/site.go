package step

import (
	"fmt"

	"oarlock/internal/git"
	"oarlock/internal/run/board"
)

// Site is what a step must know of its run. A worker puts its own clone in Checkout.
type Site struct {
	UUID     string       `json:"uuid"`
	Name     string       `json:"name"`
	Checkout git.Checkout `json:"checkout"` // where the run was started, and the files under copy come from
	// Author and Committer are read once, since an agent can change the repository's settings.
	Author    git.Identity `json:"author"`
	Committer git.Identity `json:"committer"`
	Origin    Origin       `json:"origin,omitzero"`
}

// Repo addresses the repository without any work tree, which may be gone by now.
func (s Site) Repo() git.Checkout { return git.Bare(s.Checkout.Repo) }

// Branch is the name of the run's branch.
func (s Site) Branch() string { return git.BranchPrefix + s.Name }

// Refs is the start of every ref that keeps the run's commits.
func (s Site) Refs() string { return git.RefsOf(s.UUID) }

// SealRef keeps an attempt's work. A later seal of the same attempt descends from an earlier one.
func (s Site) SealRef(task string, attempt int) string {
	return fmt.Sprintf("%stasks/%s/%d", s.Refs(), task, attempt)
}

// Origin is what a run came from, beside its plan.
type Origin struct {
	// After is the run that it follows, and AfterStatus how that had ended.
	After       string       `json:"after,omitzero"`
	AfterStatus board.Status `json:"afterStatus,omitzero"`
	// ChainStart is the commit that the first run of its chain started from.
	ChainStart string `json:"chainStart,omitzero"`
	// Issue is the address of the issue that its pull request closes.
	Issue string `json:"issue,omitzero"`
	// StartedBy is the uuid of the agent that has started it, if any has.
	StartedBy string `json:"startedBy,omitzero"`
	// Single says that it is one task from the command line.
	Single bool `json:"single,omitzero"`
}
