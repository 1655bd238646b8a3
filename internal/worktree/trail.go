package worktree

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"oarlock/internal/git"
)

// trail is what the reflog says of the work. A commit's foot is the one that was there before the work,
// and that its files are a change to. A commit that was there before is its own foot.
type trail struct {
	foot string            // of HEAD
	feet map[string]string // of each commit that HEAD has been at
	// others are commits whose files may have stayed when HEAD moved: the reflog does not tell reset --soft from --hard.
	others []string
	// carried are pairs of feet, whose files a switch or a rebase may have joined after such a reset.
	carried [][2]string
	// replaying are the commits from before the work that a rebase has yet to copy. copiedOnto has, for each copy, where it did so.
	replaying  []git.Commit
	copiedOnto map[string]string
	// left are the work's commits that HEAD has gone away from, and rebased those among them that a rebase has copied.
	left, rebased []string
	made          []string // the commits that the work has written itself
	amended       bool
	amendsSeal    bool // HEAD comes of an amend of the last seal
	onlyCommits   bool
}

// moveKind is what a move of HEAD does to the files.
type moveKind int

const (
	builds   moveKind = iota // they stay a change to the same commit: a commit, a merge, a pick
	switches                 // they follow HEAD
	resets                   // they may follow HEAD
	rebases                  // they follow HEAD, and what they had is then applied again
	aborts                   // they go back to where an operation began
)

func kindOf(message string) moveKind {
	action, rest, _ := strings.Cut(message, ":")
	switch {
	case action == "checkout" || action == "branch":
		return switches
	case action == "reset":
		return resets
	case strings.HasSuffix(action, "(start)") || action == "rebase" && strings.HasPrefix(rest, " checkout "):
		return rebases
	case strings.HasSuffix(action, "(abort)") || strings.HasSuffix(action, "--abort"):
		return aborts
	}
	return builds
}

func (r *reading) follow(moves []git.Move) (t *trail, err error) {
	t = &trail{feet: map[string]string{r.Last.From: r.Last.From}, onlyCommits: true}
	t.copiedOnto = make(map[string]string)
	maps.Copy(t.feet, r.tree.Feet)
	t.feet[r.Last.To] = r.Last.From
	at := r.tree.Base
	if t.foot, err = r.footOf(t, at); err != nil {
		return nil, err
	}
	for _, move := range moves {
		if move.To == at {
			continue
		}
		if err := r.take(t, at, move); err != nil {
			return nil, err
		}
		at = move.To
	}
	return t, nil
}

func (r *reading) take(t *trail, at string, move git.Move) error {
	kind := kindOf(move.Message)
	if kind == builds {
		if at == t.foot && r.isReplayed(t, at, move.To) {
			t.copiedOnto[move.To] = cmp.Or(t.copiedOnto[at], at)
			t.foot, t.feet[move.To] = move.To, move.To
			return nil
		}
		t.replaying = nil
		t.amendsSeal = t.amendsSeal || at == r.Last.To && strings.HasPrefix(move.Message, "commit (amend)")
		t.build(move, r.Last)
		return nil
	}
	foot, err := r.footOf(t, move.To)
	if err != nil {
		return err
	}
	t.replaying = nil
	if kind == rebases && foot != t.foot {
		t.replaying, _ = r.git.Log(r.ctx, t.foot, foot) // git may have pruned one, and then the copies count as the work's
	}
	t.jump(kind, at, foot)
	return nil
}

// isReplayed reports that a commit is an exact copy, on top of parent, of one that was there before the work.
func (r *reading) isReplayed(t *trail, parent, commit string) bool {
	if len(t.replaying) == 0 {
		return false
	}
	made, _ := r.git.Log(r.ctx, commit, parent)
	if len(made) != 1 {
		return false
	}
	return slices.ContainsFunc(t.replaying, func(original git.Commit) bool {
		if !isCopyOf(made[0], original) || len(original.Parents) != 1 {
			return false
		}
		merged, err := r.git.Apply(r.ctx, original.Parents[0], original.ID, parent)
		return err == nil && merged.Clean && merged.Tree == made[0].Tree
	})
}

func isCopyOf(c, original git.Commit) bool {
	return c.AuthorDate == original.AuthorDate && c.Message == original.Message
}

// footOf is for a commit that HEAD has jumped to. One that is in the last seal's own history is the work's.
func (r *reading) footOf(t *trail, commit string) (string, error) {
	if foot := t.feet[commit]; foot != "" {
		return foot, nil
	}
	t.feet[commit] = commit
	if r.Last.From == r.Last.To {
		return commit, nil
	}
	// Git may have pruned a commit that only an old entry names, and then it is in no history.
	if sealed, _ := r.git.Contains(r.ctx, r.Last.To, commit); !sealed {
		return commit, nil
	}
	own, err := r.git.Contains(r.ctx, commit, r.Last.From)
	if own {
		t.feet[commit] = r.Last.From
	}
	return t.feet[commit], err
}

func (t *trail) build(move git.Move, last Change) {
	action, what, _ := strings.Cut(move.Message, ": ")
	switch {
	case move.To == last.To:
		t.foot, t.others, t.carried, t.amended, t.amendsSeal = last.From, nil, nil, false, false
	case action == "revert":
		// Git reverts only files that are as HEAD has them, so what they lack after this is meant.
		t.others = nil
	case action == "commit (amend)":
		t.amended = true
	}
	if t.feet[move.To] == "" {
		t.feet[move.To] = t.foot
	}
	if !strings.HasPrefix(strings.ToLower(what), "fast-forward") && action != "" {
		t.made = append(t.made, move.To)
	}
	t.onlyCommits = t.onlyCommits && (action == "commit" || action == "commit (amend)" || move.Message == sealMove)
}

func (t *trail) jump(kind moveKind, from, foot string) {
	if t.feet[from] != from && kind != aborts && !slices.Contains(t.left, from) {
		t.left = append(t.left, from)
	}
	if kind == rebases {
		t.rebased = append(t.rebased, from)
	}
	// What a reset has left uncommitted goes along to the next commit.
	for _, other := range t.others {
		if foot != t.foot && kind != resets {
			t.carried = append(t.carried, [2]string{other, foot})
		}
	}
	if foot != t.foot && kind == resets {
		t.others = append(t.others, t.foot)
	}
	t.foot, t.onlyCommits, t.amendsSeal = foot, false, false
}
