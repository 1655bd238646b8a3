// Package omit names what a piece of work has made and its change does not hold.
package omit

import (
	"fmt"
	"slices"

	"oarlock/internal/text"
)

// Why says why something that the work made is not in its change.
type Why string

// The reasons for a path.
const (
	Ignored     Why = "ignored"
	Placed      Why = "placed" // by oarlock or the setup
	Secret      Why = "secret" // it has the bytes of such a file, or a line of one with a secret
	Link        Why = "link"
	Unpublished Why = "unpublished" // a submodule's commit, which no remote has
	Refused     Why = "refused"     // by git
	NotKept     Why = "not-kept"    // beside one of the above: there is no rescue copy
	Squashed    Why = "squashed"    // it is what kept the work's own commits from landing
)

// The reasons for a commit.
const (
	Left      Why = "left"
	OnBranch  Why = "on-branch" // beside Left: gc drops its own ref to what a branch has
	Stashed   Why = "stashed"
	InModule  Why = "submodule"
	Elsewhere Why = "elsewhere" // the work began on it
	Stale     Why = "stale"     // HEAD was moved to it, and the files were not
)

// Omission is a path, or a commit by its ref, that the person may expect in a change and will not find there.
type Omission struct {
	Why  Why    `json:"why"`
	What string `json:"what"`
}

// List is those of one piece of work, over all its seals.
type List []Omission

// MaxEach bounds a List, for each reason. A sentence names fewer paths.
const (
	MaxEach  = 100
	maxNamed = 10
)

func (all List) of(why Why) (what []string) {
	for _, o := range all {
		if o.Why == why {
			what = append(what, o.What)
		}
	}
	return what
}

// Warnings has a sentence for each reason.
func (all List) Warnings() (warnings []string) {
	const copies = "; see the copies with: oarlock rescue ."
	for _, s := range []struct {
		why    Why
		format string
	}{
		{Ignored, "git ignores these files that it wrote, so they are not in its change: %s" + copies},
		{Placed, "it wrote to what was copied in or made by the setup, which is never in a change: %s" + copies},
		{Secret, "these have the bytes or a secret of a file that was copied in or made by the setup, and are left out of its change: %s" + copies},
		{Link, "these links lead into your checkout or oarlock's home, and are left out of its change: %s"},
		{Unpublished, "it moved these submodules to commits that no remote has, and that is left out of its change: %s"},
		{Refused, "git refuses these paths, so they are not in its change: %s" + copies},
		{NotKept, "these cannot be read or are past the limits of rescue copies, and go with the worktree: %s"},
		{Squashed, "its commits were joined into one, since they held a secret, an ignored file, a link or a conflict in: %s"},
		{Left, "it made commits and then left them, so they are not in its change; they are kept as: %s"},
		{OnBranch, "commits that it left are also on these branches: %s"},
		{Stashed, "what was stashed and not taken back is not in its change; it is kept as: %s"},
		{InModule, "what it committed in a submodule is not in its change; it is kept as: %s"},
		{Stale, "its files lacked the work of commits that it had reset HEAD to, and its change undoes none of that: %s"},
		{Elsewhere, "it continued from commits that its base lacks, which are not in its change: %s"},
	} {
		named := maxNamed
		if slices.Contains([]Why{Left, OnBranch, Stashed, InModule}, s.why) {
			named = MaxEach // nothing else lists them
		}
		if what := all.of(s.why); len(what) > 0 {
			warnings = append(warnings, fmt.Sprintf(s.format, text.Some(what, named)))
		}
	}
	return warnings
}
