package guard

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/text"
)

// Bounds is where the agent of a task or a worktree job must stay.
type Bounds struct {
	Worktree string
	Base     string // the branch that its work is meant for; "" if that is not known
	// Outside reports a real path in the person's checkout or repository, or in another worktree.
	Outside func(path string) bool
	// Checkout is the person's. A folder that holds it is outside too, to what removes that folder.
	Checkout string
}

// Act is a change that touches no claim: to a folder or repository as a whole, or to a remote.
type Act struct {
	words  []string
	path   string   // what it changes, in a way that the guard does not follow
	push   *gitCall // a git push
	branch string   // the one that is checked out for that
	merges bool     // a pull request
}

func (c call) act(a Act) {
	if c.spend(&c.steps, 1, maxSteps) {
		a.words = c.words
		c.beyond = append(c.beyond, a)
	}
}

// alter notes a change in or to the folder or file that word names.
func (c call) alter(word string) {
	if path := c.abs(word); known(path) {
		c.act(Act{path: path})
	}
}

// Judge returns nil if a command stays within the bounds.
func (b Bounds) Judge(r Reading, m Machine) *Denial {
	for _, e := range r.Effects {
		path := e.Path
		if path == "" && e.Repo != nil {
			path = e.Repo.Root()
		}
		if (e.Kind == Delete || e.Kind == Move) && within(b.Checkout, path) {
			path = b.Checkout
		}
		if reason, wayOn := b.Forbids(path, m); reason != "" {
			return &Denial{Effect: e, reason: reason, wayOn: wayOn}
		}
	}
	for _, a := range r.Beyond {
		if reason, wayOn := b.forbidsAct(a, m); reason != "" {
			return &Denial{Effect: Effect{Words: a.words}, reason: reason, wayOn: wayOn}
		}
	}
	return nil
}

// Forbids says what is wrong with a change to a real path, and what to do in its place. The reason is "" if nothing is.
func (b Bounds) Forbids(path string, m Machine) (reason, wayOn string) {
	switch {
	case path == "":
	case isPersonsSettings(path, m):
		return "would change the person's git settings", "Run git config in your worktree with no --global or --system, or use: git -c NAME=VALUE"
	case b.Outside(path):
		return "would change " + text.Line(path, 200) + ", which is outside your worktree",
			"You may read there. Make your changes in " + b.Worktree + ": that is your change, and whoever started you lands it."
	}
	return "", ""
}

func isPersonsSettings(path string, m Machine) bool {
	env := func(name string) string {
		value, _ := m.LookupEnv(name)
		return value
	}
	files := []string{
		env("GIT_CONFIG_GLOBAL"), env("HOME") + "/.gitconfig", cmp.Or(env("XDG_CONFIG_HOME"), env("HOME")+"/.config") + "/git/config", systemSettings,
	}
	return slices.ContainsFunc(files, func(file string) bool { return filepath.IsAbs(file) && m.Real(file) == path })
}

const systemSettings = "/etc/gitconfig"

func (b Bounds) forbidsAct(a Act, m Machine) (reason, wayOn string) {
	const leave = "Leave your work in your worktree: whoever started you checks it and lands it."
	switch {
	case a.merges:
		return "would merge into the base", leave
	case a.push == nil:
		return b.Forbids(m.Real(a.path), m)
	}
	p := a.push.readPush(a.branch)
	if p.folder != "" && b.Outside(p.folder) {
		return "would push into the person's repository", leave
	}
	if own := m.Repo(b.Worktree); p.repo != own && (own == nil || p.url == "" || p.url != own.Config("remote.origin.url")) {
		return "", "" // another repository has another base
	}
	for _, base := range b.bases(p) {
		if slices.ContainsFunc(p.branches, func(glob string) bool { return wildcard(glob, 0)(base) }) {
			return "would push to " + text.Line(base, 100) + ", which work reaches only by landing",
				leave + " If you were asked to push, name a branch of your own: git push " + text.Shell(p.remote) + " HEAD:refs/heads/NAME"
		}
	}
	return "", ""
}

// bases is the base as the remote names it, and the remote's default branch.
func (b Bounds) bases(p push) []string {
	base := b.Base
	for _, prefix := range []string{"refs/heads/", "refs/remotes/", p.remote + "/", "origin/"} {
		base = strings.TrimPrefix(base, prefix)
	}
	bases := []string{base}
	if base == "" {
		bases = []string{"main", "master"}
	}
	if branch := p.repo.DefaultBranch(p.remote); branch != "" {
		bases = append(bases, branch)
	}
	return bases
}
