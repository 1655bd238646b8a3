package worktree

import (
	"slices"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/worktree/omit"
)

// commitOnHead keeps the commits that the work has made, and adds one for whatever is not committed.
// Commits that cannot land as they are become one.
func (r *reading) commitOnHead(message string) (string, error) {
	if r.head != r.Last.To && r.head != r.from || r.from != r.trail.foot {
		floor, commits, err := r.ownCommits()
		if err != nil {
			return "", err
		}
		if sound, err := r.isSound(floor, commits); err != nil {
			return "", err
		} else if !sound {
			return r.squash(floor, commits, message)
		}
	}
	if committed, err := r.git.TreeOf(r.ctx, r.head); err != nil || committed == r.files {
		return r.head, err
	}
	return r.write(git.Commit{Parents: []string{r.head}, Message: message})
}

// ownCommits lists those since the last seal, which may have landed, or else since the start.
func (r *reading) ownCommits() (floor string, commits []git.Commit, err error) {
	floor = r.floor()
	if kept, err := r.git.Contains(r.ctx, r.head, floor); err != nil {
		return "", nil, err
	} else if !kept && !r.amendsWhatHasLanded() {
		floor = r.from
	}
	commits, err = r.git.Log(r.ctx, r.head, floor, r.trail.foot)
	return floor, commits, err
}

// ownWords joins what keep gives of the messages of the commits that the work has made.
func (r *reading) ownWords(keep func(message string) string) (string, error) {
	if keep == nil || r.head == r.Last.To || r.head == r.from {
		return "", nil
	}
	_, commits, err := r.ownCommits()
	var kept []string
	for _, c := range commits {
		if words := keep(c.Message); words != "" && len(c.Parents) == 1 && !slices.Contains(kept, words) {
			kept = append(kept, words)
		}
	}
	return strings.Join(kept, "\n\n"), err
}

// amendsWhatHasLanded reports that HEAD replaces the last seal, which a base has by now. The change must then go on top of that.
func (r *reading) amendsWhatHasLanded() bool {
	return r.trail.amendsSeal && r.Last.To != r.Last.From && slices.ContainsFunc(r.Bases, func(base string) bool {
		has, _ := r.git.Has(r.ctx, base, r.Last.From, r.Last.To) // it may be gone
		hasAmend, _ := r.git.Contains(r.ctx, base, r.head)
		return has && !hasAmend
	})
}

// isSound reports whether HEAD's commits lead back to the floor, undo none that they stand on, and hold nothing that the files may not.
func (r *reading) isSound(floor string, commits []git.Commit) (bool, error) {
	if leadsBack, err := r.git.Contains(r.ctx, r.head, floor); err != nil || !leadsBack || r.stale {
		return false, err
	}
	if len(commits) == 0 {
		return true, nil
	}
	written, err := r.git.ChangesOf(r.ctx, commits)
	if err != nil {
		return false, err
	}
	var ids []string
	for _, c := range commits {
		ids = append(ids, c.ID)
	}
	leaking, err := r.withSecretLines(written, ids...)
	if err != nil {
		return false, err
	}
	sound := true
	for _, c := range written {
		why, err := r.forbids(c, false)
		if err != nil {
			return false, err
		}
		if why != "" || slices.Contains(leaking, c.Path) {
			sound = false
			r.omit(omit.Squashed, c.Path)
		}
	}
	if !sound {
		return false, nil
	}
	marked, err := r.markedOnTheWay(floor)
	for _, path := range marked {
		r.omit(omit.Squashed, path)
	}
	return len(marked) == 0, err
}

// markedOnTheWay lists the files from which a commit, or the seal, takes conflict markers that an earlier commit has added.
func (r *reading) markedOnTheWay(floor string) ([]string, error) {
	touched, err := r.git.List(r.ctx, "log", "-z", "--format=", "--name-only", "--no-renames", "--no-show-signature", "--no-textconv", "--diff-merges=first-parent",
		"-G"+conflictMarker, r.head, "--not", floor, "--")
	if err != nil || len(touched) == 0 {
		return nil, err
	}
	meant, err := r.git.Gained(r.ctx, floor, r.files, conflictMarker)
	return slices.DeleteFunc(touched, func(path string) bool { return path == "" || slices.Contains(meant, path) }), err
}

func (r *reading) squash(floor string, commits []git.Commit, message string) (string, error) {
	if before, err := r.git.TreeOf(r.ctx, floor); err != nil || before == r.files {
		return floor, err
	}
	if len(commits) > 0 {
		message = git.Messages(commits)
	}
	return r.write(git.Commit{Parents: []string{floor}, Message: message})
}
