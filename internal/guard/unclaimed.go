package guard

import (
	"fmt"
	"maps"
	"slices"

	"oarlock/internal/text"
)

// unclaimed judges an effect on what is another's with no claim: a stash, a commit or a checkout.
func (j judge) unclaimed(e Effect) *Denial {
	switch e.Kind {
	case ApplyStash, DropStash:
		return j.personsStash(e)
	case Rewrite:
		return j.peersCommit(e)
	case Delete, Move:
		return j.checkoutInUse(e)
	}
	return nil
}

// personsStash lets an agent apply one that it names, since the person may have asked for that and the stash stays.
func (j judge) personsStash(e Effect) *Denial {
	if j.Stashes == nil || e.Repo.IsPrivate() || e.Kind == ApplyStash && !e.Unnamed && !e.Unsure {
		return nil
	}
	ids := e.stashIDs()
	if !known(e.Rev) {
		ids = e.Repo.Stashes()
	}
	for _, id := range ids {
		at := slices.Index(e.Repo.Stashes(), id)
		if _, recorded := j.Stashes[id]; recorded || at < 0 {
			continue
		}
		d := &Denial{
			Effect: e, reason: fmt.Sprintf("would take stash@{%d}, which you did not make and may be the person's", at),
			wayOn: "git stash makes no stash when no tracked file has changed; for new files, use: git stash push -u -- YOUR-FILES\n" +
				fmt.Sprintf("If you were asked to use that stash, leave it in the list: git stash apply 'stash@{%d}'", at),
		}
		if e.Unsure {
			d.reason += ", if your git stash finds nothing to save"
			d.wayOn = "Run git stash as a command of its own, and pop only if it has made a stash."
		}
		return d
	}
	return nil
}

func (j judge) peersCommit(e Effect) *Denial {
	if len(j.Commits) == 0 {
		return nil
	}
	for _, id := range e.Repo.Commits(e.Rev) {
		if maker, ok := j.Commits[id]; ok {
			return &Denial{
				Effect: e, Conflicts: []Conflict{{Owner: maker}}, reason: fmt.Sprintf("would rewrite commit %.8s, made by %s", id, maker.describe()),
				wayOn: "Add a new commit, undo one of your own with git revert, or take others' in with git merge or git pull --no-rebase.\n" +
					"Or ask: oarlock send " + text.Shell(maker.Name) + " TEXT",
			}
		}
	}
	return nil
}

func (j judge) checkoutInUse(e Effect) *Denial {
	if len(j.InUse) == 0 {
		return nil
	}
	for _, root := range slices.Sorted(maps.Keys(j.InUse)) {
		if !within(root, e.Path) && e.Path != root+"/.git" {
			continue
		}
		d := &Denial{
			Effect: e, reason: "would remove " + text.Line(root, 200) + ", a worktree of oarlock's",
			wayOn: "Remove only worktrees that you made, each by its path. oarlock gc removes oarlock's, once their work is safe.",
		}
		if user := j.InUse[root]; user.Name != "" {
			d.Conflicts, d.reason = []Conflict{{Owner: user}}, "would remove "+text.Line(root, 200)+", which is in use by "+user.describe()
			d.wayOn = "Remove only worktrees that you made, each by its path, or ask: oarlock send " + text.Shell(user.Name) + " TEXT"
		}
		return d
	}
	return nil
}
