package guard

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Loss is an uncommitted version of a file that a command would destroy.
type Loss struct {
	Path string
	Repo Repo
	// Object names the version for git, if it is in the index or a stash rather than in the file.
	Object string
}

// Losses lists what the effects would destroy and git could not give back, changes to tracked files first.
// It leaves out what is in ignored folders, which is built rather than written, unless a file there is named or claimed.
func Losses(effects []Effect, m Machine, claims []Claim) []Loss {
	var losses []Loss
	var staged []Effect // an untracked file that the command stages is one that a reset then deletes
	var moved []Effect  // what is deleted later may be these, under their new names
	for _, e := range effects {
		if e.Specs.unsure {
			e.Specs = Pathspec{}
		}
		if e.Kind == Delete || e.Kind == Discard {
			for _, move := range moved {
				losses = append(losses, pathLosses(move, m, claims)...)
			}
			moved = nil
		}
		switch e.Kind {
		case Move:
			moved = append(moved, e)
		case Switch:
			if known(e.Rev) {
				losses = append(losses, overwritten(Effect{Repo: e.Repo, Rev: "HEAD.." + e.Rev})...)
			}
		case Write, Delete:
			losses = append(losses, pathLosses(e, m, claims)...)
		case Stage:
			staged = append(staged, e)
		case Commit:
			staged = nil
		case Discard, Unstage:
			losses = append(losses, discarded(e, staged, claims)...)
		case Update:
			losses = append(losses, overwritten(e)...)
		case DropStash:
			if !slices.ContainsFunc(effects, func(pop Effect) bool { return pop.Kind == ApplyStash && pop.Rev == e.Rev }) {
				losses = append(losses, dropped(e)...)
			}
		}
	}
	seen := map[Loss]bool{}
	losses = slices.DeleteFunc(losses, func(loss Loss) bool {
		repeated := seen[loss]
		seen[loss] = true
		return repeated || loss.Object == "" && !isFile(m, loss.Path)
	})
	rank := func(loss Loss) int { return int(stateOf(loss.Repo, loss.Path) &^ tracked) }
	slices.SortStableFunc(losses, func(a, b Loss) int { return rank(a) - rank(b) })
	return losses
}

func pathLosses(e Effect, m Machine, claims []Claim) []Loss {
	repo := checkoutOf(m, e.Path)
	info, err := m.Lstat(e.Path)
	switch {
	case err != nil:
		return nil
	case info.IsDir():
		under := Pathspec{include: []func(string) bool{func(path string) bool { return within(path, e.Path) }}}
		repos := checkoutsIn(m, e.Path)
		if repo != nil {
			repos = append(repos, repo)
		}
		var losses []Loss
		for _, repo := range repos {
			losses = append(losses, discarded(Effect{Kind: Delete, Repo: repo, Specs: under, States: tracked | Untracked | Ignored}, nil, claims)...)
		}
		return losses
	case repo != nil && info.Size() > 0 && stateOf(repo, e.Path) != 0:
		return []Loss{{Path: e.Path, Repo: repo}}
	}
	return nil
}

// checkoutsIn finds the submodules, worktrees and clones in a folder, of whose changes the checkout around them
// knows nothing. It looks at the nearest folders only, since what is deleted is often huge.
func checkoutsIn(m Machine, top string) []Repo {
	const maxFolders = 500
	var repos []Repo
	folders := []string{top}
	for i := 0; i < min(len(folders), maxFolders); i++ {
		entries, _ := m.ReadDir(folders[i])
		for _, entry := range entries {
			switch {
			case entry.Name() == ".git":
				if repo := m.Repo(folders[i]); repo != nil {
					repos = append(repos, repo)
				}
			case entry.IsDir() && entry.Name() != "node_modules":
				folders = append(folders, filepath.Join(folders[i], entry.Name()))
			}
		}
	}
	return repos
}

// checkoutOf is nil for what is in no checkout, or is git's own.
func checkoutOf(m Machine, path string) Repo {
	if strings.Contains(path+"/", "/.git/") {
		return nil
	}
	return m.Repo(path)
}

func discarded(e Effect, staged []Effect, claims []Claim) []Loss {
	var losses []Loss
	for _, change := range e.Repo.Changes() {
		path, state := change.Path, change.State
		if slices.ContainsFunc(staged, func(s Effect) bool { return s.States&state != 0 && s.Specs.Match(path) }) {
			state |= Staged
		}
		if state&e.States == 0 || !e.reaches(path) {
			continue
		}
		if change.State == tracked && e.States&Staged != 0 && e.Kind != Delete {
			losses = append(losses, Loss{Path: path, Repo: e.Repo, Object: ":0:" + relativeTo(e.Repo.Root(), path)})
		}
		if e.Kind != Unstage {
			losses = append(losses, Loss{Path: path, Repo: e.Repo})
		}
	}
	for _, c := range claims {
		if e.States&Ignored != 0 && e.reaches(c.Path) && stateOf(e.Repo, c.Path) == Ignored {
			losses = append(losses, Loss{Path: c.Path, Repo: e.Repo})
		}
	}
	return losses
}

// overwritten lists the untracked and ignored files that are in the way of a commit's.
func overwritten(e Effect) []Loss {
	var losses []Loss
	for _, path := range selected(e.Repo.Differing(e.Rev), e.Specs) {
		if stateOf(e.Repo, path)&^tracked != 0 {
			losses = append(losses, Loss{Path: path, Repo: e.Repo})
		}
	}
	return losses
}

func dropped(e Effect) []Loss {
	var losses []Loss
	for _, id := range e.stashIDs() {
		for _, path := range e.Repo.StashFiles(id) {
			for _, commit := range []string{id, id + "^3"} { // the third parent has the untracked files
				losses = append(losses, Loss{Path: path, Repo: e.Repo, Object: commit + ":" + relativeTo(e.Repo.Root(), path)})
			}
		}
	}
	return losses
}

// Written lists the files in checkouts that the effects visibly change, for the caller to claim.
// Of what is removed only tracked files count, since nothing is left of the others.
func Written(effects []Effect, m Machine) []string {
	files := map[string]bool{}
	for _, e := range effects {
		if e.Kind == ApplyStash && !e.Unsure {
			for _, id := range e.stashIDs() {
				for _, path := range e.Repo.StashFiles(id) {
					files[path] = true
				}
			}
		}
		if e.Kind == Update && len(e.Specs.include) > 0 { // files taken from another commit, and left uncommitted
			for _, path := range selected(e.Repo.Differing(e.Rev), e.Specs) {
				files[path] = true
			}
		}
		if !e.Kind.onPath() {
			continue
		}
		repo := checkoutOf(m, e.Path)
		if repo == nil {
			continue
		}
		if e.Kind == Write || e.Kind == Amend {
			files[e.Path] = true
			continue
		}
		delete(files, e.Path)
		if _, err := m.Lstat(e.Path); err != nil {
			continue
		}
		if _, ok := slices.BinarySearch(repo.Tracked(), e.Path); ok {
			files[e.Path] = true
		} else if e.Path != repo.Root() {
			for _, path := range trackedUnder(repo, e.Path) {
				files[path] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(files))
}
