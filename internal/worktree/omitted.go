package worktree

import (
	"slices"

	"oarlock/internal/worktree/omit"
)

func (r *reading) omit(why omit.Why, what string) {
	r.omitted = append(r.omitted, omit.Omission{Why: why, What: what})
}

// omissions joins this seal's to the earlier ones, but for the files that the change has gained since.
func (r *reading) omissions() (all omit.List) {
	inChange, seen, count := make(map[string]bool), make(map[omit.Omission]bool), make(map[omit.Why]int)
	for _, c := range r.changes {
		inChange[c.Path] = !c.Deleted()
	}
	earlier := slices.DeleteFunc(slices.Clone(r.Omitted), func(o omit.Omission) bool { return inChange[o.What] && o.Why != omit.Squashed })
	for _, o := range slices.Concat(earlier, r.omitted) {
		if !seen[o] && count[o.Why] < omit.MaxEach {
			all, seen[o] = append(all, o), true
			count[o.Why]++
		}
	}
	return all
}
