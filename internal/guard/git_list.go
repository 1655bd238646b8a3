package guard

import (
	"slices"
	"strings"
)

// list works out what the git commands print that name files.
func (g gitCall) list() result {
	o := parse(g.args, grepValued+" output")
	switch {
	case g.verb == "rev-parse" && slices.Equal(g.args, []string{"--show-toplevel"}):
		return prints(g.repo.Root() + "\n")
	case g.verb == "archive" && o.has("o"):
		g.write(Write, parse(g.args, "o").value("o"))
	case g.verb == "bundle" && o.operand(0, "") == "create" && o.operand(1, "-") != "-":
		g.write(Write, o.operands[1])
	case o.has("output"):
		g.write(Write, o.value("output"))
	case g.verb == "ls-files" && g.mayList():
		o = parse(g.args, "x X exclude exclude-from")
		return listing(relative(g.dir, g.lsFiles(o)), o.has("z"))
	case g.verb == "diff" && o.has("name-only") && g.mayList():
		return g.diffNames(o)
	case g.verb == "diff" && g.mayList():
		return g.diffHeads(o)
	case g.verb == "status" && o.has("s", "short", "porcelain") && g.mayList():
		return g.shortStatus(parse(g.args, "u?"))
	case g.verb == "grep" && o.has("l", "name-only", "files-with-matches") && g.mayList():
		if re, paths := g.grepPattern(o); re != nil {
			return listing(g.matchingFiles(re, relative(g.dir, g.lsFiles(options{operands: paths}))), o.has("z"))
		}
	}
	return unseen()
}

func (g gitCall) lsFiles(o options) []string {
	specs := g.pathspec(orHere(o.operands))
	var states State
	if o.has("m", "modified") {
		states |= Unstaged
	}
	if o.has("o", "others") {
		states |= Untracked
	}
	switch {
	case o.has("d", "deleted", "i", "ignored", "s", "stage", "u", "unmerged"):
		return []string{unknown}
	case states == 0:
		return selected(g.repo.Tracked(), specs)
	case o.has("c", "cached"):
		return append(selected(g.repo.Tracked(), specs), changed(g.repo, states, specs)...)
	}
	return changed(g.repo, states, specs)
}

func (g gitCall) diffNames(o options) result {
	rev, paths := g.splitRev(o)
	states := Unstaged
	switch {
	case rev != "" && rev != "HEAD" || o.has("diff-filter") && !keepsModified(o.value("diff-filter")):
		return unseen()
	case o.has("cached", "staged"):
		states = Staged
	case rev == "HEAD":
		states = tracked
	}
	return listing(relative(g.repo.Root(), changed(g.repo, states, g.pathspec(paths))), o.has("z"))
}

// keepsModified reads a --diff-filter, in which capitals select and small letters leave out.
func keepsModified(filter string) bool {
	return strings.Contains(filter, "M") || filter == strings.ToLower(filter) && !strings.Contains(filter, "m")
}

// diffHeads is as much of a patch as applying it asks for. The rest stays unknown.
func (g gitCall) diffHeads(o options) result {
	names := g.diffNames(o).out
	if !known(names) {
		return unseen()
	}
	var heads strings.Builder
	for _, name := range records(names) {
		heads.WriteString("--- a/" + name + "\n+++ b/" + name + "\n" + unknown + "\n")
	}
	return prints(heads.String())
}

func (g gitCall) shortStatus(o options) result {
	var lines []string
	specs, from := g.pathspec(o.operands), g.dir
	if o.has("porcelain") {
		from = g.repo.Root()
	}
	for _, change := range g.repo.Changes() {
		code := map[State]string{Unstaged: " M ", Staged: "M  ", tracked: "MM ", Untracked: "?? "}[change.State]
		hidden := change.State == Untracked && o.value("u", "untracked-files") == "no"
		if code != "" && !hidden && specs.Match(change.Path) {
			lines = append(lines, code+relativeTo(from, change.Path))
		}
	}
	return listing(lines, false)
}
