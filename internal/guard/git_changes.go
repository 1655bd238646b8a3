package guard

import (
	"cmp"
	"slices"
	"strings"
)

func (g gitCall) stage() {
	o := parse(g.args, "chmod pathspec-from-file")
	paths := g.paths(o, o.operands)
	states := Unstaged | Untracked
	switch {
	case o.has("n", "dry-run", "refresh"):
		return
	case o.has("u", "update", "p", "patch", "renormalize"):
		states = Unstaged
	case len(paths) == 0 && !o.has("A", "all"):
		return
	case o.has("N", "intent-to-add"):
		states = Untracked
	case o.has("f", "force"):
		states |= Ignored
	}
	g.add(Effect{Kind: Stage, States: states, Specs: g.pathspec(paths)})
}

func (g gitCall) commit() {
	o := parse(g.args, "m F C c t S? u? message file author date reuse-message reedit-message fixup squash "+
		"template cleanup trailer pathspec-from-file")
	if o.has("dry-run", "short", "porcelain") {
		return
	}
	paths := g.paths(o, o.operands)
	if len(paths) > 0 || o.has("a", "all", "p", "patch") {
		g.add(Effect{Kind: Commit, States: tracked, Specs: g.pathspec(paths)})
	}
	if o.has("i", "include") || len(paths) == 0 && !o.has("o", "only") {
		g.add(Effect{Kind: Commit, States: Staged})
	}
	if o.has("amend") {
		g.rewind("HEAD^")
	}
	g.commits++
	g.add(Effect{Kind: MoveHead})
}

func (g gitCall) reset() {
	o := parse(g.args, "pathspec-from-file")
	rev, paths := g.splitRev(o)
	switch {
	case len(paths) > 0:
		g.add(Effect{Kind: Unstage, States: Staged, Specs: g.pathspec(paths)})
		return
	case o.has("hard"):
		g.discardAll(o)
	case o.has("merge"):
		g.add(Effect{Kind: Discard, States: Staged})
	case !o.has("soft"):
		g.add(Effect{Kind: Unstage, States: Staged})
	}
	if o.has("hard", "merge", "keep") {
		g.update(rev, Pathspec{})
	}
	g.rewind(rev)
	g.add(Effect{Kind: MoveHead})
}

// update notes that files take the content which they have in rev.
func (g gitCall) update(rev string, specs Pathspec) {
	if rev != "" && rev != "HEAD" && known(rev) {
		g.add(Effect{Kind: Update, Rev: "HEAD.." + rev, Specs: specs})
	}
}

func (g gitCall) restore() {
	o := parse(g.args, "s source pathspec-from-file")
	paths := g.paths(o, o.operands)
	source := o.value("s", "source")
	switch {
	case len(paths) == 0:
	case o.has("S", "staged") && !o.has("W", "worktree"):
		g.add(Effect{Kind: Unstage, States: Staged, Specs: g.pathspec(paths)})
	case o.has("S", "staged"):
		g.restoreFrom(cmp.Or(source, "HEAD"), paths)
	default:
		g.restoreFrom(source, paths)
	}
}

// restoreFrom overwrites files from a commit, or with no rev from the index.
func (g gitCall) restoreFrom(rev string, paths []string) {
	specs, states := g.pathspec(paths), tracked
	if rev == "" {
		states = Unstaged
	}
	g.add(Effect{Kind: Discard, States: states, Specs: specs})
	g.update(rev, specs)
}

func (g gitCall) clean() {
	o := parse(g.args, "e exclude")
	if o.has("n", "dry-run") || !o.has("f", "force", "i", "interactive") && isOn(cmp.Or(g.setting("clean.requireforce"), "true")) {
		return
	}
	states := Untracked
	if o.has("x") {
		states |= Ignored
	} else if o.has("X") {
		states = Ignored
	}
	specs := g.pathspec(orHere(o.operands))
	excluded := anyPart(o.all("e", "exclude"))
	specs.exclude = append(specs.exclude, func(path string) bool { return excluded(relativeTo(g.repo.Root(), path)) })
	g.add(Effect{Kind: Discard, States: states, Specs: specs, Shallow: !o.has("d") && len(o.operands) == 0})
	if len(o.all("f", "force")) < 2 || !o.has("d") && len(o.operands) == 0 {
		return
	}
	// Forced twice, it takes other checkouts with it.
	for _, path := range changed(g.repo, states, specs) {
		for _, repo := range checkoutsIn(g.Machine, path) {
			g.add(Effect{Kind: Delete, Path: repo.Root()})
		}
	}
}

func (g gitCall) rm() {
	o := parse(g.args, "pathspec-from-file")
	paths := g.paths(o, o.operands)
	if o.has("n", "dry-run") || len(paths) == 0 {
		return
	}
	kind := Delete
	if o.has("cached") {
		kind = Amend
	}
	for _, path := range selected(g.repo.Tracked(), g.pathspec(paths)) {
		g.add(Effect{Kind: kind, Path: path})
	}
}

func (g gitCall) mv() {
	if o := parse(g.args, ""); !o.has("n", "dry-run") {
		g.transfer(o, true)
	}
}

// rare follows plumbing, and the commands of which only one form touches files.
func (g gitCall) rare() {
	o := parse(g.args, "b B prefix")
	first, all := o.operand(0, ""), g.pathspec(orHere(o.operands))
	switch {
	case g.verb == "worktree" && (first == "remove" || first == "move"):
		if !known(o.operand(1, "")) && g.listed == nil && !g.addsTree {
			g.removeAnyWorktree(g.repo)
		}
		g.remove(Delete, g.worktreeNamed(o.operand(1, "")), true)
	case g.verb == "worktree" && first == "list":
		g.listed = g.repo
	case g.verb == "worktree":
		g.opaque = true
	case g.verb == "bisect" && slices.Contains([]string{"good", "bad", "old", "new", "skip", "run", "reset"}, first),
		g.verb == "bisect" && first == "start" && len(o.operands) > 2:
		g.add(Effect{Kind: Switch, Rev: unknown})
	case g.verb == "symbolic-ref" && first == "HEAD" && len(o.operands) == 2:
		g.switchTo(strings.TrimPrefix(o.operands[1], "refs/heads/"))
	case g.verb == "branch" && len(o.operands) == 1 && len(o.values) == 0 && known(first) && g.repo.Resolve(first) == "":
		g.branches = append(g.branches, first)
	case g.verb == "update-ref" && o.has("d") && first == "refs/stash",
		g.verb == "reflog" && first == "expire" && o.has("all") && slices.Contains([]string{"now", "all"}, o.value("expire")):
		g.add(Effect{Kind: DropStash})
	case g.verb == "update-ref" && (first == "HEAD" || first == "refs/heads/"+g.branch()):
		g.rewind(o.operand(1, ""))
		g.add(Effect{Kind: MoveHead})
	case g.verb == "update-ref", g.verb == "branch" && o.has("m", "M", "move"):
		g.add(Effect{Kind: MoveHead})
	case g.verb == "read-tree" && o.has("u") && o.has("reset"):
		g.restoreFrom(cmp.Or(first, "HEAD"), nil)
	case g.verb == "read-tree" && !o.has("n", "dry-run", "prefix"):
		g.add(Effect{Kind: Unstage, States: Staged})
	case g.verb == "checkout-index" && o.has("f", "force") && !o.has("prefix") && (first != "" || o.has("a", "all")):
		g.add(Effect{Kind: Discard, States: Unstaged, Specs: all})
	case g.verb == "update-index" && first != "" && (len(o.values) == 0 || o.has("add", "remove")):
		g.add(Effect{Kind: Stage, States: Unstaged | Untracked, Specs: all})
	}
}

// worktreeNamed reads a word as git does: the end of one worktree's path, or else a path.
func (g gitCall) worktreeNamed(word string) string {
	roots := slices.DeleteFunc(g.repo.Worktrees(), func(root string) bool { return !strings.HasSuffix(root, "/"+word) })
	if len(roots) == 1 {
		return roots[0]
	}
	return word
}

// removeAnyWorktree is for a worktree whose name only running the command would show.
func (c call) removeAnyWorktree(repo Repo) {
	for _, root := range repo.Worktrees() {
		c.add(Effect{Kind: Delete, Path: c.Real(root)})
	}
}
