package guard

import (
	"path/filepath"
	"slices"
	"strings"
)

// copy follows the programs that take sources and then a destination.
func (c call) copy() result {
	switch c.name() {
	case "rsync":
		c.rsync()
	case "ditto":
		c.ditto()
	case "install":
		if o := parse(c.words[1:], "t m o g S target-directory mode owner group"); !o.has("d", "directory") {
			c.transfer(o, false)
		}
	default:
		c.transfer(parse(c.words[1:], "t S target-directory suffix"), c.name() == "mv")
	}
	return result{}
}

func (c call) transfer(o options, move bool) {
	sources, dest := o.operands, o.value("t", "target-directory")
	if dest == "" {
		if len(sources) < 2 {
			return
		}
		sources, dest = sources[:len(sources)-1], sources[len(sources)-1]
	}
	link := c.name() == "ln"
	into := c.isDir(c.abs(dest)) && !o.has("T", "no-target-directory") || len(sources) > 1
	keeps := o.has("n", "no-clobber") && !link || link && !o.has("f", "force")
	for _, source := range sources {
		to := dest
		if into {
			to += "/" + filepath.Base(source)
		}
		if keeps && c.exists(c.abs(to)) {
			continue
		}
		if move {
			c.remove(Move, source, true)
		}
		switch {
		case link || !c.isDir(c.abs(source)):
			c.replace(to, c.name() == "cp")
		case move || o.has("r", "R", "a", "recursive", "archive"):
			c.copyTree(source, to, func(rel string) bool { return keeps && c.exists(c.abs(to+"/"+rel)) })
		}
	}
}

func (c call) replace(word string, follow bool) {
	if path, ok := c.target(word, follow); ok && (c.isLink(path) || !c.isDir(path)) {
		c.add(Effect{Kind: Write, Path: path})
	}
}

func (c call) copyTree(source, dest string, spared func(rel string) bool) {
	root, ok := c.target(dest, true)
	if !ok {
		return
	}
	c.made[root], c.written[root] = true, unknown
	// A folder copied out of every checkout, as for a backup, is not worth walking.
	if c.Repo(root) == nil {
		return
	}
	if c.exists(c.abs(source+"/.git")) && !c.exists(root) {
		c.fresh = append(c.fresh, root)
	}
	c.walk(c.Real(c.abs(source)), "", func(rel string) {
		if !spared(rel) {
			c.add(Effect{Kind: Write, Path: filepath.Join(root, rel)})
		}
	})
}

// ditto merges what is in each folder into the destination.
func (c call) ditto() {
	o := parse(c.words[1:], "arch bom")
	if len(o.operands) < 2 {
		return
	}
	dest := o.operands[len(o.operands)-1]
	for _, source := range o.operands[:len(o.operands)-1] {
		switch {
		case o.has("x"):
			c.opaque = true
			c.alter(dest)
		case o.has("c"):
			c.write(Write, dest)
		case c.isDir(c.abs(source)):
			c.copyTree(source, dest, func(string) bool { return false })
		case c.isDir(c.abs(dest)):
			c.replace(dest+"/"+filepath.Base(source), false)
		default:
			c.replace(dest, false)
		}
	}
}

func (c call) rsync() {
	o := parse(c.words[1:], "e f exclude include filter exclude-from files-from rsh")
	remote := func(word string) bool { return strings.Contains(word, ":") }
	if len(o.operands) < 2 || slices.ContainsFunc(o.operands, remote) ||
		o.has("n", "dry-run", "f", "filter", "include", "exclude-from", "files-from", "ignore-existing") {
		c.opaque = true
		return
	}
	excluded := anyPart(o.all("exclude"))
	dest := o.operands[len(o.operands)-1]
	for _, source := range o.operands[:len(o.operands)-1] {
		to := dest + "/" + filepath.Base(source)
		if !c.isDir(c.abs(source)) {
			if !c.isDir(c.abs(dest)) && !strings.HasSuffix(dest, "/") {
				to = dest
			}
			c.replace(to, false)
			continue
		}
		if strings.HasSuffix(source, "/") {
			to = dest
		}
		c.copyTree(source, to, excluded)
		if root, ok := c.target(to, true); ok && o.has("delete") {
			c.walk(root, "", func(rel string) {
				if !excluded(rel) && !c.exists(c.abs(source+"/"+rel)) {
					c.add(Effect{Kind: Delete, Path: filepath.Join(root, rel)})
				}
			})
		}
	}
}

// anyPart matches a relative path that a glob names, whole or by one of its folders or its name.
func anyPart(globs []string) func(rel string) bool {
	var matchers []func(string) bool
	for _, glob := range globs {
		matchers = append(matchers, wildcard(strings.Trim(glob, "/"), 0))
	}
	return func(rel string) bool {
		for ; rel != "." && rel != "/"; rel = filepath.Dir(rel) {
			for _, match := range matchers {
				if match(rel) || match(filepath.Base(rel)) {
					return true
				}
			}
		}
		return false
	}
}
