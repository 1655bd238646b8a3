package guard

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

func (g gitCall) stash() {
	verb, args := "push", g.args
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		verb, args = args[0], args[1:]
	}
	o := parse(args, "m message pathspec-from-file")
	switch verb {
	case "push":
		g.pushStash(o, g.paths(o, o.operands))
	case "save":
		g.pushStash(o, nil)
	case "pop", "apply", "drop":
		g.useStash(o.operand(0, ""), verb != "drop", verb != "apply")
	case "branch":
		g.useStash(o.operand(1, "0"), true, true)
		g.add(Effect{Kind: Switch, Rev: stashRev(o.operand(1, "0")) + "^"})
	case "clear":
		for range g.stashed {
			g.useOwnStash(0, false, true)
		}
		g.add(Effect{Kind: DropStash})
	}
}

func (g gitCall) pushStash(o options, paths []string) {
	states := tracked
	switch {
	case o.has("S", "staged"):
		states = Staged
	case o.has("a", "all"):
		states |= Untracked | Ignored
	case o.has("u", "include-untracked"):
		states |= Untracked
	}
	stash := Effect{Kind: Stash, States: states, Specs: g.pathspec(paths)}
	// With nothing to save git makes no stash, and a pop or drop that follows takes someone else's.
	saves := g.surelySaves(stash)
	if saves || g.opaque || len(g.effects) > 0 || stash.Specs.unsure {
		made := stash
		made.Unsure = !saves
		g.stashed = slices.Insert(g.stashed, 0, made)
	}
	g.add(stash)
}

// surelySaves reports that there will be changes to stash, after what the command has done so far.
func (g gitCall) surelySaves(stash Effect) bool {
	saves := len(changed(g.repo, stash.States, stash.Specs)) > 0
	if !g.spend(&g.entries, len(g.effects), maxEntries) {
		return false
	}
	for _, e := range g.effects {
		switch {
		case e.Kind.onPath() && within(e.Path, g.repo.Root()) && stash.Specs.Match(e.Path):
			_, isTracked := slices.BinarySearch(g.repo.Tracked(), e.Path)
			saves = saves || isTracked || stash.States&Untracked != 0
		case e.Repo != g.repo:
		case e.Kind == Stage:
			saves = saves || len(selected(changed(g.repo, e.States, e.Specs), stash.Specs)) > 0
		case e.Kind == Commit, e.Kind == Discard, e.Kind == Stash && len(g.stashed) > 0:
			saves = false
		}
	}
	return saves
}

// useStash takes "" for the newest.
func (g gitCall) useStash(word string, applies, drops bool) {
	e := Effect{Rev: stashRev(cmp.Or(word, "0")), Unnamed: word == ""}
	if n, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(e.Rev, "stash@{"), "}")); err == nil && n >= 0 {
		own := len(g.stashed)
		e.Rev = stashRev(strconv.Itoa(max(0, n-own))) // its place before the command
		if n < own {
			e.Unsure = g.stashed[n].Unsure
			g.useOwnStash(n, applies, drops)
			if !e.Unsure {
				return
			}
		}
	}
	if applies {
		e.Kind = ApplyStash
		g.add(e)
	}
	if drops {
		e.Kind = DropStash
		g.add(e)
	}
}

// useOwnStash is for a stash that the command has made, and which was judged then.
func (g gitCall) useOwnStash(n int, applies, drops bool) {
	if !applies {
		g.add(Effect{Kind: Discard, States: g.stashed[n].States, Specs: g.stashed[n].Specs})
	}
	if drops {
		g.stashed = slices.Delete(g.stashed, n, n+1)
	}
}

func stashRev(word string) string {
	if _, err := strconv.Atoi(word); err == nil && len(word) < 7 {
		return "stash@{" + word + "}"
	}
	return cmp.Or(word, unknown)
}
