package guard

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// noteChange notes each place that a git command changes in any way. o has git's own options.
func (g gitCall) noteChange(o options, located bool) {
	if g.verb == "config" && g.configFile() != "" {
		if g.changesRepository() {
			g.alter(g.configFile())
		}
		return
	}
	mayBeAlias := located && gitVerb(g.verb) == nil && g.verb != "submodule" && !slices.Contains(strings.Fields(harmlessVerbs), g.verb)
	if mayBeAlias || !g.changesRepository() {
		return
	}
	g.alter(".")
	for _, place := range []string{cmp.Or(o.value("git-dir"), g.vars["GIT_DIR"].Str), g.vars["GIT_COMMON_DIR"].Str, g.vars["GIT_INDEX_FILE"].Str} {
		if place != "" {
			g.alter(place)
		}
	}
	if g.verb == "push" && located {
		g.blind = g.blind || !known(strings.Join(g.args, ""))
		g.act(Act{push: &g, branch: g.onBranch[g.repo]})
	}
}

const configValued = "f t file blob type default comment value"

// configFile is the file that git config is told to use in place of the repository's, or "".
func (g gitCall) configFile() string {
	o := parse(g.args, configValued)
	switch {
	case o.has("system"):
		return cmp.Or(g.vars["GIT_CONFIG_SYSTEM"].Str, systemSettings)
	case o.has("global"):
		return cmp.Or(g.vars["GIT_CONFIG_GLOBAL"].Str, g.Get("HOME").String()+"/.gitconfig")
	}
	return o.value("f", "file")
}

// changesRepository is false for the commands, and the forms of them, that only read.
func (g gitCall) changesRepository() bool {
	o := parse(g.args, configValued+" contains no-contains merged no-merged points-at sort format ref")
	first := o.operand(0, "")
	among := func(words string) bool { return slices.Contains(strings.Fields(words), first) }
	switch g.verb {
	case "config":
		return !o.has("l", "list", "get", "get-all", "get-regexp", "get-urlmatch", "get-color", "get-colorbool") && !among("get list") &&
			(len(o.operands) > 1 || first == "edit" || o.has("e", "edit", "unset", "unset-all", "remove-section"))
	case "branch", "tag":
		o = parse(g.args, "contains no-contains merged no-merged points-at sort format")
		return o.has("u", "set-upstream-to", "unset-upstream", "edit-description") ||
			len(o.operands) > 0 && !o.has("l", "list", "contains", "no-contains", "merged", "no-merged", "points-at", "verify")
	case "stash", "worktree", "sparse-checkout", "bisect":
		return !among("list show log")
	case "remote", "notes", "submodule", "rerere", "lfs":
		return first != "" && !among("list show get-url status summary foreach diff ls-files env version")
	case "reflog":
		return among("expire delete drop")
	case "symbolic-ref":
		return len(o.operands) > 1 || o.has("d", "delete")
	case "apply":
		return o.has("apply") || !o.has("check", "stat", "numstat", "summary")
	case "add", "clean", "rm", "mv", "push", "prune":
		return !o.has("n", "dry-run")
	case "fetch", "gc", "repack", "maintenance":
		return !o.has("dry-run")
	}
	return !o.has("dry-run") && !slices.Contains(strings.Fields(harmlessVerbs), g.verb)
}

// push is where a git push goes.
type push struct {
	repo        Repo
	remote, url string
	folder      string   // the real path that url names, if it is one
	branches    []string // patterns of those that it changes there
}

// readPush takes the branch that the command has changed to, if it has.
func (g gitCall) readPush(branch string) push {
	o := parse(g.args, "o push-option repo receive-pack exec")
	branch = cmp.Or(branch, g.repo.Branch())
	fetchesFrom := g.setting("branch." + branch + ".remote")
	p := push{repo: g.repo, remote: o.operand(0, cmp.Or(o.value("repo"),
		g.setting("branch."+branch+".pushremote"), g.setting("remote.pushdefault"), fetchesFrom, "origin"))}
	p.url = cmp.Or(g.setting("remote."+p.remote+".pushurl"), g.setting("remote."+p.remote+".url"), p.remote)
	if folder := strings.TrimPrefix(p.url, "file://"); filepath.IsAbs(folder) {
		p.folder = g.Real(folder)
	} else if !strings.Contains(folder, ":") {
		p.folder = g.Real(g.repo.Root() + "/" + folder)
	}

	mode, refspecs := cmp.Or(g.setting("push.default"), "simple"), skip(o.operands, 1)
	followsUpstream := mode == "upstream" || mode == "tracking"
	switch configured := g.setting("remote." + p.remote + ".push"); {
	case o.has("all", "branches", "mirror") || isOn(g.setting("remote."+p.remote+".mirror")):
		refspecs = []string{":"}
	case len(refspecs) > 0 || o.has("tags"):
	case configured != "":
		refspecs = []string{configured}
	case mode == "matching":
		refspecs = []string{":"}
	case mode != "nothing":
		refspecs, followsUpstream = []string{branch}, followsUpstream || mode == "simple" && p.remote == fetchesFrom
	}
	for _, refspec := range refspecs {
		from, to, named := strings.Cut(strings.TrimPrefix(refspec, "+"), ":")
		switch {
		case named && from+to == "":
			to = "*"
		case named:
		case from == "HEAD" || from == "@":
			to = branch
		case followsUpstream && !o.has("d", "delete"):
			to = cmp.Or(g.setting("branch."+from+".merge"), from)
		default:
			to = from
		}
		p.branches = append(p.branches, strings.TrimPrefix(strings.TrimPrefix(to, "refs/"), "heads/"))
	}
	return p
}
