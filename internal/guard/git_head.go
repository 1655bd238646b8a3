package guard

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// checkout follows git checkout and git switch.
func (g gitCall) checkout() {
	o := parse(g.args, "b B c C create force-create orphan conflict pathspec-from-file")
	creates := o.has("b", "B", "c", "C", "create", "force-create", "orphan")
	rev := o.operand(0, "")
	if g.verb == "checkout" && !creates {
		var paths []string
		if rev, paths = g.splitRev(o); len(paths) > 0 || o.has("p", "patch") {
			g.restoreFrom(rev, paths)
			return
		}
		if !known(rev) { // it may be a list of files
			g.restoreFrom("", []string{rev})
		}
	}
	if o.has("f", "force", "discard-changes") {
		g.discardAll(o)
		g.update(rev, Pathspec{})
	}
	name := o.value("b", "B", "c", "C", "create", "force-create", "orphan")
	if o.has("B", "C", "force-create") && name == g.branch() {
		g.rewind(rev)
	}
	if o.has("t", "track") && name == "" {
		_, name, _ = strings.Cut(rev, "/")
	}
	if name = cmp.Or(name, rev); name != "" && name != "HEAD" {
		defer func() { g.onBranch[g.repo] = name }()
	}
	switch {
	case g.verb == "switch" && o.has("orphan"):
		g.add(Effect{Kind: Switch, Rev: unknown})
	case rev == "", slices.Contains(g.branches, rev), creates && known(rev) && g.repo.Resolve(rev) == g.repo.Resolve("HEAD"):
		g.add(Effect{Kind: MoveHead}) // a new name for the same commit
	default:
		g.switchTo(rev)
	}
}

func (g gitCall) switchTo(rev string) {
	if rev == "-" {
		rev = "@{-1}"
	}
	if rev != "HEAD" && rev != g.repo.Branch() {
		g.add(Effect{Kind: Switch, Rev: rev})
	}
}

// integrate follows the commands that bring commits in. Git itself stops them short of uncommitted changes,
// unless they stash those first or are aborted.
func (g gitCall) integrate() {
	o := parse(g.args, "m s X F x S? onto exec message strategy strategy-option file mainline depth")
	defer g.add(Effect{Kind: MoveHead})
	if o.has("abort", "skip", "continue", "quit") {
		g.resume(o)
		return
	}
	if g.autostashes(o) {
		g.add(Effect{Kind: Stash, States: tracked})
	}
	switch g.verb {
	case "pull":
		if g.pullRebases(o) && !o.has("ff-only") {
			upstream := "@{upstream}"
			if len(o.operands) == 2 {
				upstream = strings.Join(o.operands, "/")
			}
			g.rewind(upstream)
		}
	case "rebase":
		g.replay(o)
		if len(o.operands) > 1 {
			g.switchTo(o.operands[1])
		}
		g.bringIn("HEAD..." + cmp.Or(o.value("onto"), o.operand(0, "@{upstream}")))
	case "merge":
		for _, rev := range o.operands {
			g.bringIn("HEAD..." + rev)
		}
	case "cherry-pick", "revert":
		for _, rev := range o.operands {
			if !strings.Contains(rev, "..") {
				rev += "^.." + rev
			}
			g.bringIn(rev)
		}
	}
}

func (g gitCall) bringIn(revs string) {
	if known(revs) {
		g.add(Effect{Kind: Update, Rev: revs})
	}
}

func (g gitCall) resume(o options) {
	switch {
	case !g.repo.Halted() || o.has("quit"):
	case o.has("continue"):
		g.add(Effect{Kind: Commit, States: Staged})
	case g.verb == "rebase":
		g.add(Effect{Kind: Discard, States: tracked})
	default:
		g.add(Effect{Kind: Discard, States: Staged})
	}
}

func (g gitCall) autostashes(o options) bool {
	if o.has("autostash", "no-autostash") {
		return !o.has("no-autostash")
	}
	switch g.verb {
	case "merge", "rebase":
		return isOn(g.setting(g.verb + ".autostash"))
	case "pull":
		if setting := g.setting("pull.autostash"); setting != "" {
			return isOn(setting)
		}
		if g.pullRebases(o) {
			return isOn(g.setting("rebase.autostash"))
		}
		return isOn(g.setting("merge.autostash"))
	}
	return false
}

func (g gitCall) pullRebases(o options) bool {
	return o.has("r", "rebase") && o.value("rebase") != "false" || !o.has("no-rebase", "rebase") && isOn(g.setting("pull.rebase"))
}

// replay notes the commits that a rebase makes anew. A plain one onto what the branch has already changes none.
func (g gitCall) replay(o options) {
	upstream := o.operand(0, "@{upstream}")
	switch {
	case o.has("root"):
		g.add(Effect{Kind: Rewrite, Rev: o.operand(0, "HEAD")})
	case !known(upstream + o.operand(1, "")):
	case len(o.operands) > 1:
		g.add(Effect{Kind: Rewrite, Rev: upstream + ".." + o.operands[1]})
	case len(o.values) > 0 || g.newRefs || len(g.repo.Commits("HEAD.."+upstream)) > 0:
		g.rewind(upstream)
	}
}

// rewind notes that the branch loses the commits which rev does not have. Those that the command has made come first.
func (g gitCall) rewind(rev string) {
	if rev == "" || !known(rev) || slices.ContainsFunc(g.effects, func(e Effect) bool { return e.Kind == Switch }) {
		return
	}
	if back, ok := stepsBack(rev); ok {
		back, g.commits = back-g.commits, max(0, g.commits-back)
		if back <= 0 {
			return
		}
		if back == 1 { // which a first commit has no parent for
			g.add(Effect{Kind: Rewrite, Rev: "HEAD^!"})
			return
		}
		rev = "HEAD~" + strconv.Itoa(back)
	}
	g.add(Effect{Kind: Rewrite, Rev: rev + "..HEAD"})
}

// stepsBack reads HEAD, HEAD^^ and HEAD~2.
func stepsBack(rev string) (int, bool) {
	steps, ok := strings.CutPrefix(strings.Replace(rev, "@", "HEAD", 1), "HEAD")
	if n, err := strconv.Atoi(strings.TrimPrefix(steps, "~")); err == nil {
		return n, ok && steps[0] == '~' && n >= 0
	}
	return len(steps), ok && strings.Trim(steps, "^~") == ""
}
