package guard

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/text"
)

// gitCall is a git command in a known checkout.
type gitCall struct {
	call
	repo    Repo
	verb    string
	args    []string
	config  []string // from -c
	literal bool     // pathspecs have no wildcards
}

func (c call) git() result {
	o := parseLeading(c.words[1:], "C c git-dir work-tree namespace")
	if len(o.operands) == 0 || o.has("h", "help") {
		return unseen()
	}
	c.shell = c.subshell()
	for _, dir := range o.all("C") {
		c.dir = c.abs(dir)
	}
	g := gitCall{call: c, verb: o.operands[0], args: o.operands[1:], config: o.all("c"), literal: o.has("literal-pathspecs")}
	if len(g.args) > 0 && (g.args[0] == "-h" || g.args[0] == "--help") {
		return unseen()
	}
	g.noteNewCheckout()
	g.newRefs = g.newRefs || slices.Contains([]string{"fetch", "remote", "branch", "tag"}, g.verb)
	follow := gitVerb(g.verb)
	located := g.locate(o)
	g.noteChange(o, located)
	if !located {
		c.blind = c.blind || follow != nil && !known(c.dir)
		c.opaque = true
		return unseen()
	}
	switch line := g.verb + " " + strings.Join(g.args, " "); {
	case g.verb == "submodule":
		return g.submodule()
	case line == "branch --show-current", line == "rev-parse --abbrev-ref HEAD", line == "symbolic-ref --short HEAD":
		if !g.mayList() {
			return unseen()
		}
		return prints(cmp.Or(g.branch(), "HEAD") + "\n")
	}
	if follow == nil {
		return g.other()
	}
	before := len(g.effects)
	follow(g)
	g.opaque = g.opaque || len(g.effects) > before // git may run the repository's hooks
	return unseen()
}

// noteNewCheckout keeps what is later done in a new checkout from being taken for the one around it.
func (g gitCall) noteNewCheckout() {
	o := parse(g.args, "b B o c j branch origin config depth filter template initial-branch reference reason")
	var dir string
	switch {
	case g.verb == "init":
		dir = o.operand(0, ".")
	case g.verb == "clone":
		dir = o.operand(1, strings.TrimSuffix(filepath.Base(o.operand(0, "")), ".git"))
	case g.verb == "worktree" && o.operand(0, "") == "add":
		dir, g.addsTree = o.operand(1, ""), true
	}
	if dir != "" {
		g.alter(dir)
	}
	if path := g.abs(dir); dir != "" && known(path) && !g.exists(path+"/.git") {
		g.fresh = append(g.fresh, g.Real(path))
	}
}

// gh follows the commands of GitHub's CLI that are sure to change a branch.
func (c call) gh() result {
	c.opaque = true
	o := parse(c.words[1:], "R repo b branch")
	g := gitCall{call: c}
	g.shell = c.subshell()
	if o.operand(0, "") == "pr" && o.operand(1, "") == "merge" && !o.has("disable-auto", "h", "help") {
		c.act(Act{merges: true})
	}
	if (o.operand(0, "") == "co" || o.operand(0, "") == "pr" && o.operand(1, "") == "checkout") && g.locate(options{}) {
		g.add(Effect{Kind: Switch, Rev: unknown})
	}
	return unseen()
}

// locate finds the checkout. With a git directory or index of its own, a command is about something else.
func (g *gitCall) locate(o options) bool {
	setting := func(option, variable string) string {
		if o.has(option) {
			return o.value(option)
		}
		return g.vars[variable].Str
	}
	if !known(g.dir) || !g.isDir(g.dir) && !g.opaque || g.vars["GIT_INDEX_FILE"].Str != "" {
		return false
	}
	gitDir := setting("git-dir", "GIT_DIR")
	if gitDir != "" {
		gitDir = g.Real(g.abs(gitDir))
	}
	g.dir = g.Real(g.dir)
	if tree := setting("work-tree", "GIT_WORK_TREE"); tree != "" && !within(g.dir, g.Real(g.abs(tree))) {
		g.dir = g.Real(g.abs(tree))
	}
	if slices.ContainsFunc(g.fresh, func(dir string) bool { return within(g.dir, dir) }) {
		return false
	}
	g.repo = g.Repo(g.dir)
	return g.repo != nil && (gitDir == "" || gitDir == filepath.Join(g.repo.Root(), ".git"))
}

func gitVerb(verb string) func(gitCall) {
	switch verb {
	case "add", "stage":
		return gitCall.stage
	case "commit":
		return gitCall.commit
	case "stash":
		return gitCall.stash
	case "reset":
		return gitCall.reset
	case "restore":
		return gitCall.restore
	case "checkout", "switch":
		return gitCall.checkout
	case "clean":
		return gitCall.clean
	case "rm":
		return gitCall.rm
	case "mv":
		return gitCall.mv
	case "apply":
		return gitCall.apply
	case "merge", "pull", "rebase", "cherry-pick", "revert", "am":
		return gitCall.integrate
	case "worktree", "bisect", "branch", "symbolic-ref", "update-ref", "read-tree", "checkout-index", "update-index", "reflog":
		return gitCall.rare
	}
	return nil
}

func (g gitCall) add(e Effect) {
	e.Repo = g.repo
	g.call.add(e)
}

// branch is the one that is checked out by this point of the command.
func (g gitCall) branch() string {
	if branch, changed := g.onBranch[g.repo]; changed {
		return branch
	}
	return g.repo.Branch()
}

// setting is the configuration's value for a key in lower case.
func (g gitCall) setting(key string) string {
	for _, pair := range slices.Backward(g.config) {
		if name, value, assigned := strings.Cut(pair, "="); strings.EqualFold(name, key) {
			if !assigned {
				return "true"
			}
			return value
		}
	}
	return g.repo.Config(key)
}

func isOn(value string) bool {
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(value))
}

// harmlessVerbs are git's own commands that change no file in a checkout. No alias can take one of these names,
// so they need no look at the configuration.
const harmlessVerbs = ` annotate archive blame bundle cat-file check-attr check-ignore check-mailmap check-ref-format cherry
 clone commit-tree config count-objects describe diff diff-files diff-index diff-tree difftool fetch for-each-ref format-patch
 fsck gc grep hash-object help init interpret-trailers log ls-files ls-remote ls-tree maintenance merge-base merge-tree
 mktree name-rev notes patch-id prune push range-diff remote repack rerere rev-list rev-parse shortlog show show-branch
 show-ref status tag var verify-commit verify-pack verify-tag version whatchanged write-tree `

// other follows an alias, or works out a listing.
func (g gitCall) other() result {
	if slices.Contains(strings.Fields(harmlessVerbs), g.verb) {
		g.opaque = g.opaque || g.verb == "clone" || g.verb == "init"
		return g.list()
	}
	alias := g.setting("alias." + strings.ToLower(g.verb))
	if alias == "" {
		if g.changesRepository() {
			g.alter(".")
		}
		g.opaque = true
		return unseen()
	}
	script, isScript := strings.CutPrefix(alias, "!")
	if isScript {
		g.dir = g.repo.Root()
	} else {
		script = "git " + alias
	}
	return g.script(script+" "+text.Shell(g.args...), g.in)
}

// splitRev reads "[REV] [--] [PATH…]". Without the dashes, the first word is a path only if git would take it for one.
func (g gitCall) splitRev(o options) (rev string, paths []string) {
	switch {
	case len(o.operands) == 0 || o.dashes == 0:
		return "", g.paths(o, o.operands)
	case o.dashes < 0 && g.isPath(o.operands[0]):
		return "", o.operands
	}
	return o.operands[0], g.paths(o, o.operands[1:])
}

func (g gitCall) isPath(word string) bool {
	if !known(word) {
		g.blind = true
		return false
	}
	if word == "." || strings.HasPrefix(word, ":") {
		return true
	}
	if word == "HEAD" || g.repo.Resolve(word) != "" {
		return false
	}
	return g.exists(g.abs(word)) || len(selected(g.repo.Tracked(), g.pathspec([]string{word}))) > 0 || g.isMistypedFile(word)
}

// isMistypedFile is for a word that names neither a commit nor a file now. Git would fail, unless a ref gets that name first.
func (g gitCall) isMistypedFile(word string) bool {
	return filepath.Ext(word) != "" && !strings.Contains(strings.ReplaceAll(word, "../", ""), "..") &&
		!g.opaque && !g.newRefs && !g.repo.OnRemote(word)
}

func orHere(paths []string) []string {
	if len(paths) == 0 {
		return []string{"."}
	}
	return paths
}

func selected(paths []string, specs Pathspec) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !specs.Match(path) })
}

func changed(repo Repo, states State, specs Pathspec) []string {
	var paths []string
	for _, change := range repo.Changes() {
		if change.State&states != 0 && specs.Match(change.Path) {
			paths = append(paths, change.Path)
		}
	}
	return paths
}

// stateOf is 0 for a file with no uncommitted change.
func stateOf(repo Repo, path string) State {
	changes := repo.Changes()
	for ; len(path) > len(repo.Root()); path = filepath.Dir(path) {
		if i, ok := slices.BinarySearchFunc(changes, path, func(c Change, path string) int { return strings.Compare(c.Path, path) }); ok {
			return changes[i].State
		}
	}
	return 0
}

func relativeTo(dir, path string) string {
	if rel, err := filepath.Rel(dir, path); err == nil {
		return rel
	}
	return path
}

func relative(dir string, paths []string) []string {
	rels := make([]string, len(paths))
	for i, path := range paths {
		rels[i] = relativeTo(dir, path)
	}
	return rels
}
