package worktree

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/worktree/omit"
)

// keepCommits puts a ref on each commit of the work's that its change lacks, and names it.
// Otherwise only the tree's reflog would have it, and that goes with the tree.
func (r *reading) keepCommits(change Change) error {
	var bases []string
	if len(r.trail.left) > 0 || r.madeObjects || change.From != r.Last.From {
		for _, base := range r.Bases {
			if commit, _ := r.git.Commit(r.ctx, base); commit != "" { // it may be gone
				bases = append(bases, commit)
			}
		}
	}
	if change.From != r.Last.From && len(bases) > 0 {
		foot := cmp.Or(r.trail.copiedOnto[r.trail.foot], r.trail.foot)
		lacking, err := r.git.Lacking(r.ctx, append(slices.Clip(bases), r.Last.From), []string{foot})
		if err != nil {
			return err
		}
		if lacking[foot] {
			r.omit(omit.Elsewhere, foot[:12])
		}
	}
	if err := r.keepLeft(append(bases, r.head), change); err != nil {
		return err
	}
	if r.usedGit || r.madeObjects {
		if err := r.keepStashes(); err != nil {
			return err
		}
	}
	return r.keepSubmodules(r.git, r.tree.Repo)
}

func (r *reading) keep(why omit.Why, commit string) error {
	ref := git.LeftRef(r.tree.Owner, commit)
	r.omit(why, ref)
	return r.git.SetRef(r.ctx, ref, commit)
}

func (r *reading) keepLeft(safe []string, change Change) error {
	left, err := r.unvisited()
	if err != nil {
		return err
	}
	left = append(left, r.trail.left...)
	if r.leaveHead {
		safe = append(safe, change.To)
	} else if !slices.Contains(left, r.Last.To) && r.Last.To != r.Last.From && r.head != r.Last.To && !r.trail.amended {
		left = append(slices.Clip(left), r.Last.To) // the reflog may have expired
	}
	if len(left) == 0 {
		return nil
	}
	if r.unfinished != "" {
		safe = append(safe, r.inside.OperationCommits(r.ctx)...)
	}
	lacking, err := r.git.Lacking(r.ctx, safe, left)
	if err != nil {
		return err
	}
	for _, commit := range left {
		if !lacking[commit] {
			continue
		}
		if there, err := r.git.Commit(r.ctx, commit); err != nil || there == "" {
			continue // the person has pruned it
		}
		if livesOn, err := r.livesOn(commit); err != nil {
			return err
		} else if livesOn {
			continue
		}
		if err := r.keep(omit.Left, commit); err != nil {
			return err
		}
		branches, err := r.git.Run(r.ctx, "for-each-ref", "--format=%(refname:lstrip=2)", "--contains", commit, git.BranchRef(""))
		if err != nil {
			return err
		}
		for branch := range strings.FieldsSeq(branches) {
			if !strings.HasPrefix(branch, git.BranchPrefix) {
				r.omit(omit.OnBranch, branch)
			}
		}
	}
	return nil
}

// unvisited lists the work's private branches that HEAD has never been at, such as one that it made in a worktree of its own.
func (r *reading) unvisited() (tips []string, err error) {
	if !r.madeObjects {
		return nil, nil
	}
	branches, err := r.inside.Refs(r.ctx, git.BranchRef(""))
	persons := lent(r.inside)
	for _, branch := range branches {
		if branch.Commit != persons[branch.Name] && r.trail.feet[branch.Commit] == "" {
			tips = append(tips, branch.Commit)
		}
	}
	if err != nil || len(tips) == 0 {
		return nil, err
	}
	own, err := r.inside.Run(r.ctx, slices.Concat([]string{"rev-list"}, tips, []string{"--not", "--remotes"})...)
	if err != nil {
		return nil, err
	}
	lacking, err := r.git.Lacking(r.ctx, slices.Collect(maps.Values(persons)), tips)
	return slices.DeleteFunc(tips, func(tip string) bool { return !lacking[tip] || !strings.Contains(own, tip) }), err
}

// remade reports whether the work has later committed the same files again, as a squash does.
func (r *reading) remade(commit string) bool {
	tree, _ := r.git.TreeOf(r.ctx, commit)
	var later []string
	for _, made := range slices.Backward(r.trail.made) {
		if made == commit {
			break
		}
		later = append(later, made)
	}
	if len(later) == 0 {
		return false
	}
	trees, _ := r.git.Command(r.ctx, "log", "--no-walk", "--ignore-missing", "--no-show-signature", "--format=%T", "--stdin").Given(later, "\n").Text()
	return slices.Contains(strings.Fields(trees), tree)
}

// livesOn reports whether the files or a later commit have all of a commit's work, or a rebase has made a copy of each of its commits.
func (r *reading) livesOn(commit string) (bool, error) {
	foot := cmp.Or(r.trail.feet[commit], r.Last.From)
	// Any files have the work of commits that come to nothing. What those are worth is in their history.
	changed, _ := r.git.Changed(r.ctx, foot, commit)
	if len(changed) > 0 && slices.Contains(r.trail.made, commit) && r.remade(commit) {
		return true, nil
	}
	has, err := r.git.Has(r.ctx, r.files, foot, commit)
	has = has && len(changed) > 0
	if err != nil || has || !slices.Contains(r.trail.rebased, commit) {
		return has, nil //nolint:nilerr // what cannot be compared, such as another history, is kept
	}
	originals, err := r.git.Log(r.ctx, commit, foot)
	if err != nil {
		return false, err
	}
	copies, err := r.git.Log(r.ctx, r.head, commit, r.trail.foot)
	for _, original := range originals {
		i := slices.IndexFunc(copies, func(c git.Commit) bool { return isCopyOf(c, original) })
		if i < 0 {
			return false, err
		}
		copies = slices.Delete(copies, i, i+1)
	}
	return err == nil, err
}

// keepStashes takes all of a private stash. From the repository's it takes what was put there from a commit and a branch that the tree has been on.
func (r *reading) keepStashes() error {
	listed, _ := r.inside.Run(r.ctx, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %ct %P%x00%s", "refs/stash", "--") // fails without one
	// A branch that the work was on only while it was contained is the person's here, with the person's stashes.
	own := []string{"(no branch)", r.tree.Branch}
	for _, move := range r.tree.Moves(r.ctx) {
		if strings.HasPrefix(move.Message, "checkout:") {
			own = append(own, move.Message[strings.LastIndexByte(move.Message, ' ')+1:])
		}
	}
	for line := range strings.Lines(listed) {
		ids, subject, _ := strings.Cut(line, "\x00")
		f := strings.Fields(ids)
		branch, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(subject, "WIP on "), "On "), ":")
		if len(f) < 3 {
			continue
		}
		made, _ := strconv.ParseInt(f[1], 10, 64)
		if !r.inside.IsPrivate() && (r.trail.feet[f[2]] == "" || !slices.Contains(own, branch) || made < r.tree.Began.Unix()) {
			continue
		}
		// One that was applied and not dropped has lost nothing. Untracked files are in a third parent.
		if has, _ := r.git.Has(r.ctx, r.files, f[2], f[0]); has && len(f) < 5 {
			continue
		}
		if err := r.keep(omit.Stashed, f[0]); err != nil {
			return err
		}
	}
	return nil
}

// keepSubmodules saves the commits that were made in the tree's clones of submodules. They go to the person's own clone,
// under the git directory users, or else to the repository itself.
func (r *reading) keepSubmodules(in git.Checkout, users string) error {
	all, err := submodules(r.ctx, in)
	if err != nil {
		return err
	}
	for _, sub := range all {
		inner, ok := git.At(filepath.Join(in.Root, sub.path))
		if !ok {
			continue
		}
		local := sub.usersCopy(users)
		home := git.Bare(local)
		if _, err := os.Stat(local); err != nil {
			home = git.Bare(r.tree.Repo)
		}
		if err := cmp.Or(r.keepSubmodule(inner, sub, home), r.keepSubmodules(inner, local)); err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) keepSubmodule(inner git.Checkout, sub submodule, home git.Checkout) error {
	listed, err := inner.Run(r.ctx, "rev-list", "--parents", "--all", "--reflog", "--not", "--remotes", "--tags", sub.commit)
	if err != nil {
		return err
	}
	// The clone has also been at the commits that earlier work in this tree needed.
	visited := inner.Moves(r.ctx)
	isParent := make(map[string]bool)
	for line := range strings.Lines(listed) {
		ids := strings.Fields(line)
		made := slices.ContainsFunc(visited, func(m git.Move) bool {
			return m.To == ids[0] && kindOf(m.Message) == builds && !strings.HasPrefix(m.Message, "clone")
		})
		if len(visited) > 0 && !made && len(ids) < 3 {
			continue
		}
		for _, parent := range ids[1:] {
			isParent[parent] = true
		}
		if isParent[ids[0]] {
			continue
		}
		ref := git.LeftRef(r.tree.Owner, ids[0])
		if _, err := inner.Run(r.ctx, "-c", "protocol.file.allow=always", "push", "--quiet", "--no-recurse-submodules", "--no-follow-tags", "--no-signed",
			"--receive-pack=git -c core.hooksPath=/dev/null -c receive.autogc=false receive-pack", "--", home.GitDir, ids[0]+":"+ref); err != nil {
			return err
		}
		r.omit(omit.InModule, ref+" in "+git.Folder(home.GitDir))
	}
	return nil
}
