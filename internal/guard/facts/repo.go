package facts

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/guard"
)

// Repo is a checkout as the guard asks about it; guard.Repo describes the methods.
type Repo struct {
	git.Checkout
	machine          *Machine
	lists            map[string][]string
	changes          []guard.Change
	tracked, configs []string
}

// Root is the top of the checkout.
func (r *Repo) Root() string { return r.Checkout.Root }

// Branch is the branch that is checked out.
func (r *Repo) Branch() string { return r.AskBranch(r.machine.ctx) }

// Halted reports an operation that waits to be continued.
func (r *Repo) Halted() bool {
	if r.HasReftable() && r.Resolve("CHERRY_PICK_HEAD")+r.Resolve("REVERT_HEAD") != "" {
		return true
	}
	return slices.ContainsFunc([]string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"},
		func(name string) bool {
			_, err := os.Lstat(filepath.Join(r.GitDir, name))
			return err == nil
		})
}

// ask runs git once for each question. Git fails on a name that means nothing, and that is an empty answer.
func (r *Repo) ask(args ...string) []string {
	key := strings.Join(args, "\x00")
	if _, ok := r.lists[key]; !ok {
		r.lists[key], _ = r.List(r.machine.ctx, args...)
		r.machine.fail(r.machine.ctx.Err())
	}
	return r.lists[key]
}

func (r *Repo) absolute(paths []string) []string {
	all := make([]string, len(paths))
	for i, path := range paths {
		all[i] = filepath.Join(r.Root(), path)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Changes is git status.
func (r *Repo) Changes() []guard.Change {
	if r.changes != nil {
		return r.changes
	}
	st, err := r.Status(r.machine.ctx, git.WithIgnored, "--ignore-submodules=dirty")
	r.machine.fail(err)
	states := map[string]guard.State{} // a file taken out of the index is listed twice
	for _, e := range st.Entries {
		states[filepath.Join(r.Root(), e.Path)] |= stateOf(e)
	}
	r.changes = make([]guard.Change, 0, len(states))
	for _, path := range slices.Sorted(maps.Keys(states)) {
		r.changes = append(r.changes, guard.Change{Path: path, State: states[path]})
	}
	return r.changes
}

func stateOf(e git.Entry) guard.State {
	switch {
	case e.Untracked:
		return guard.Untracked
	case e.Ignored:
		return guard.Ignored
	case e.Staged == 0:
		return guard.Unstaged
	case e.Unstaged == 0:
		return guard.Staged
	}
	return guard.Staged | guard.Unstaged
}

// Tracked lists the files in the index.
func (r *Repo) Tracked() []string {
	if r.tracked == nil {
		r.tracked = r.absolute(r.ask("ls-files", "-z"))
	}
	return r.tracked
}

// Resolve gives a commit's id.
func (r *Repo) Resolve(rev string) string {
	return strings.TrimSpace(strings.Join(r.ask("rev-parse", "--verify", "--quiet", "--end-of-options", rev+"^{commit}"), ""))
}

// OnRemote looks among the branches that have been fetched.
func (r *Repo) OnRemote(branch string) bool {
	return strings.Join(r.ask("for-each-ref", "--count=1", "refs/remotes/*/"+branch), "") != ""
}

// Differing lists the files that differ over a range.
func (r *Repo) Differing(revs string) []string {
	return r.absolute(r.ask("diff", "-z", "--name-only", "--no-renames", "--no-ext-diff", "--end-of-options", revs, "--"))
}

// Commits lists the newest commits of a range.
func (r *Repo) Commits(revs string) []string {
	return strings.Fields(strings.Join(r.ask("rev-list", "--max-count=10000", "--end-of-options", revs, "--"), ""))
}

// DefaultBranch is what a clone has noted of the remote.
func (r *Repo) DefaultBranch(remote string) string {
	refs := "refs/remotes/" + remote + "/"
	return strings.TrimPrefix(strings.TrimSpace(strings.Join(r.ask("symbolic-ref", "--quiet", refs+"HEAD"), "")), refs)
}

// Stashes lists the stashes' ids.
func (r *Repo) Stashes() []string {
	return strings.Fields(strings.Join(r.ask("rev-list", "--walk-reflogs", "refs/stash", "--"), ""))
}

// StashFiles lists what a stash changes, and its untracked files. A stash of named files also records all that was
// staged, a peer's changes too, so it leaves out what the index has just the same.
func (r *Repo) StashFiles(id string) []string {
	unlikeIndex := r.absolute(r.ask("diff", "--cached", "-z", "--name-only", "--no-renames", "--no-ext-diff", id, "--"))
	changes := slices.DeleteFunc(r.Differing(id+"^.."+id), func(path string) bool {
		_, differs := slices.BinarySearch(unlikeIndex, path)
		return !differs
	})
	return slices.Concat(changes, r.absolute(r.ask("ls-tree", "-r", "-z", "--name-only", id+"^3")))
}

// Worktrees reads where the linked worktrees are.
func (r *Repo) Worktrees() []string {
	var roots []string
	records := filepath.Join(r.Repo, "worktrees")
	if r.IsPrivate() {
		records = filepath.Join(r.GitDir, "worktrees")
	}
	entries, _ := os.ReadDir(records) // most repositories have none
	for _, entry := range entries {
		record := filepath.Join(records, entry.Name())
		pointer, ok := r.machine.ReadFile(filepath.Join(record, "gitdir"))
		if !ok {
			continue
		}
		if pointer = strings.TrimSpace(pointer); !filepath.IsAbs(pointer) {
			pointer = filepath.Join(record, pointer)
		}
		roots = append(roots, filepath.Dir(pointer))
	}
	return roots
}

// Config is the value that the user's own git would see.
func (r *Repo) Config(key string) string {
	if r.configs == nil {
		out, err := r.UserCommand(r.machine.ctx, "config", "--list", "-z").Text()
		r.machine.fail(err)
		r.configs = strings.Split(out, "\x00")
	}
	for _, entry := range slices.Backward(r.configs) {
		if entry == key {
			return "true"
		}
		if value, ok := strings.CutPrefix(entry, key+"\n"); ok {
			return value
		}
	}
	return ""
}
