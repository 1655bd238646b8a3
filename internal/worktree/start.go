package worktree

import (
	"fmt"
	"slices"

	"oarlock/internal/worktree/omit"
)

// fromRef is where someone says what the files are a change to, when that cannot be told. Each worktree has its own.
const fromRef = "refs/worktree/oarlock-from"

// findStart finds the commit that the work really began at. Measured from any other, its files would
// undo what that one has and they never had.
func (r *reading) findStart() (err error) {
	r.from = r.trail.foot
	if r.head == r.Last.To && r.status.Head != "" && len(r.trail.others) == 0 {
		return nil
	}
	candidates, unrelated, err := r.candidates()
	if err != nil {
		return err
	}
	for i := range candidates {
		if candidates[i], err = r.withBases(candidates[i]); err != nil {
			return err
		}
	}
	r.from = candidates[0]
	sure := true
	switch {
	case r.unfinished != "":
	case unrelated:
		sure, err = r.hasEveryFile()
	case slices.ContainsFunc(candidates, func(c string) bool { return c != r.from }):
		sure, err = r.chooseNearest(candidates)
	}
	if err != nil || sure {
		return err
	}
	if said, err := r.inside.Commit(r.ctx, fromRef); said != "" || err != nil {
		r.from = said
		has, _ := r.git.Contains(r.ctx, said, candidates[0]) // if git cannot tell, one commit is the safe way
		r.stale = !has
		return err
	}
	r.unfinished = fmt.Sprintf("it has moved HEAD away from %.12s, and its files lack some of that commit's work, so it is unclear whether that is meant; "+
		"make the files what they should be, and name the commit that they are a change to with `git update-ref %s COMMIT`", r.Last.From, fromRef)
	return nil
}

// candidates lists the commits that the files may be a change to, starting with the one that HEAD stands on.
// unrelated says that HEAD has begun a history of its own.
func (r *reading) candidates() (all []string, unrelated bool, err error) {
	t := r.trail
	shared := ""
	if r.status.Head != "" {
		if shared, err = r.git.MergeBase(r.ctx, r.head, t.foot); err != nil {
			return nil, false, err
		}
	}
	// An amend replaces the foot and keeps its files. Anything else that has taken it out of HEAD's history was not logged.
	if shared != "" && shared != t.foot && !t.amended {
		all = append(all, shared)
	}
	all = append(append(all, t.foot), t.others...)
	for _, feet := range t.carried {
		joined, err := r.join(feet[0], feet[1])
		if err != nil {
			return nil, false, err
		}
		if joined != "" {
			all = append(all, joined)
		}
	}
	return all, shared == "" && (!t.amended || r.status.Head == ""), nil
}

// join gives a commit with the work of two, or "" if they do not merge.
func (r *reading) join(a, b string) (string, error) {
	switch shared, err := r.git.MergeBase(r.ctx, a, b); {
	case err != nil || shared == "":
		return "", err
	case shared == a:
		return b, nil
	case shared == b:
		return a, nil
	}
	merged, err := r.git.Merge(r.ctx, a, b)
	if err != nil || !merged.Clean {
		return "", err
	}
	return r.git.WriteOwn(r.ctx, merged.Tree, "What the work began on", a, b)
}

// withBases adds to a start what HEAD has merged from the branches that the work is meant for.
func (r *reading) withBases(start string) (string, error) {
	for _, base := range r.Bases {
		// A base may be gone, and then there is nothing to add.
		taken, _ := r.git.MergeBase(r.ctx, base, r.head)
		hasLanded := taken == r.Last.To && taken != r.Last.From || slices.Contains(r.trail.made, taken)
		// Each commit that HEAD has jumped to is a candidate in its own right.
		if taken == "" || taken == start || hasLanded || taken == r.trail.foot {
			continue
		}
		joined, err := r.join(start, taken)
		if err != nil {
			return "", err
		}
		if stoodOn, err := r.git.Contains(r.ctx, r.trail.foot, taken); err != nil {
			return "", err
		} else if joined != "" && !stoodOn {
			start = joined
		}
	}
	return start, nil
}

func (r *reading) hasEveryFile() (bool, error) {
	changes, err := r.git.Changes(r.ctx, r.from, r.files)
	for _, c := range changes {
		if c.Deleted() {
			return false, err
		}
	}
	return true, err
}

// chooseNearest takes the candidate from which no file is farther than from another. It is sure only if there is one.
func (r *reading) chooseNearest(candidates []string) (sure bool, err error) {
	distances := make([]map[string]int, len(candidates))
	for i, candidate := range candidates {
		if distances[i], err = r.distances(candidate); err != nil {
			return false, err
		}
	}
	nearest := slices.IndexFunc(distances, func(own map[string]int) bool {
		return !slices.ContainsFunc(distances, func(other map[string]int) bool { return isNearerSomewhere(other, own) })
	})
	if nearest <= 0 {
		return nearest == 0, nil
	}
	// Files that are just those from before HEAD's latest commits may have been made so on purpose.
	if len(distances[nearest]) == 0 {
		if behindHead, err := r.git.Contains(r.ctx, candidates[0], candidates[nearest]); err != nil || behindHead {
			return false, err
		}
	}
	if has, err := r.git.Contains(r.ctx, candidates[nearest], candidates[0]); err != nil {
		return false, err
	} else if !has {
		r.stale = true
		r.omit(omit.Stale, candidates[0][:12])
	}
	r.from = candidates[nearest]
	return true, nil
}

// distances counts, for each file that differs from a commit, its changed lines and one more.
func (r *reading) distances(commit string) (map[string]int, error) {
	stats, err := r.git.Stats(r.ctx, commit, r.files, "--no-renames")
	distances := make(map[string]int, len(stats))
	for _, s := range stats {
		distances[s.Path] = 1
		if s.Added != nil {
			distances[s.Path] += *s.Added + *s.Deleted
		}
	}
	return distances, err
}

func isNearerSomewhere(a, b map[string]int) bool {
	for path, distance := range b {
		if a[path] < distance {
			return true
		}
	}
	return false
}
