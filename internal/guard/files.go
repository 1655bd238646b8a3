package guard

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// fileProgram covers the programs that write files.
func fileProgram(name string) func(call) result {
	// outputs takes the options that have a value, and those of them that name a file to write.
	outputs := func(valued string, names ...string) func(call) result {
		return func(c call) result {
			c.opaque = true // it may choose a file's name by itself
			c.writeAll(Write, slices.DeleteFunc(parse(c.words[1:], valued).all(names...), func(s string) bool { return s == "-" }))
			return unseen()
		}
	}
	switch name {
	case "rm", "unlink", "trash", "rimraf":
		return call.rm
	case "mv", "cp", "install", "ln", "rsync", "ditto":
		return call.copy
	case "mkdir":
		return call.mkdir
	case "tee", "sponge":
		return call.tee
	case "sed":
		return call.sed
	case "perl", "ruby":
		return call.perl
	case "truncate", "shred", "dos2unix", "unix2dos":
		return call.overwrite
	case "touch":
		return call.touch
	case "chmod":
		return call.chmod
	case "dd":
		return call.dd
	case "gzip", "bzip2", "xz":
		return call.compress
	case "tar", "bsdtar":
		return call.tar
	case "curl":
		return outputs("o H d X u A e F m w output header data request", "o", "output")
	case "wget":
		return outputs("O output-document", "O", "output-document")
	case "patch":
		return call.patch
	case "apply_patch", "applypatch":
		return call.applyPatch
	case "find":
		return call.find
	case "git":
		return call.git
	case "gh":
		return call.gh
	case "oarlock":
		return call.oarlock
	}
	return nil
}

// target resolves a word that names something to change. A symlink at its end is the target itself, unless followed.
func (c call) target(word string, follow bool) (string, bool) {
	path := c.abs(word)
	if !known(path) {
		c.blind = true
		return "", false
	}
	if word == "" || within(path, "/dev") && !within(path, "/dev/shm") || c.steps > maxSteps {
		return "", false
	}
	dir, base := filepath.Split(path)
	if follow || base == "" || base == "." || base == ".." || !c.isLink(path) {
		return c.Real(path), true
	}
	return filepath.Join(c.Real(dir), base), true
}

func (c call) isLink(path string) bool {
	info, err := c.Lstat(path)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

// write returns the file's real path, or "" if word names none.
func (c call) write(kind Kind, word string) string {
	path, ok := c.target(word, true)
	if !ok || c.isDir(path) {
		return ""
	}
	c.add(Effect{Kind: kind, Path: path})
	return path
}

func (c call) writeAll(kind Kind, operands []string) {
	for _, word := range operands {
		if path, ok := c.target(word, true); ok && !c.isDir(path) {
			c.add(Effect{Kind: kind, Path: path, Operand: word})
		}
	}
}

func (c call) remove(kind Kind, word string, recursive bool) {
	if recursive && c.listed != nil && !known(word) {
		c.removeAnyWorktree(c.listed)
	}
	if path, ok := c.target(word, false); ok && (recursive || c.isLink(path) || !c.isDir(path)) {
		c.add(Effect{Kind: kind, Path: path, Operand: word})
		// Without its git directory nothing tells a checkout's changes from the rest.
		if repo := c.Repo(path); repo != nil && path == filepath.Join(repo.Root(), ".git") {
			c.add(Effect{Kind: Discard, Repo: repo, States: tracked | Untracked})
		}
	}
}

// oarlock knows that what follows a claim --wait finds those paths free. Its own commands respect claims.
func (c call) oarlock() result {
	if o := parse(c.words[1:], "timeout as"); o.operand(0, "") == "claim" && o.has("wait") && !o.has("timeout") {
		for _, word := range o.operands[1:] {
			if known(c.abs(word)) {
				c.awaited = append(c.awaited, c.Real(c.abs(word)))
			}
		}
	}
	return unseen()
}

// walk visits all that lies under dir but folders, with its path from there.
func (c call) walk(dir, from string, visit func(rel string)) {
	entries, _ := c.readDir(filepath.Join(dir, from))
	for _, entry := range entries {
		if rel := filepath.Join(from, entry.Name()); !entry.IsDir() {
			visit(rel)
		} else if entry.Name() != ".git" {
			c.walk(dir, rel, visit)
		}
	}
}

func (c call) rm() result {
	o := parse(c.words[1:], "")
	for _, word := range o.operands {
		c.remove(Delete, word, o.has("r", "R", "recursive") || c.name() == "trash" || c.name() == "rimraf")
	}
	return result{}
}

func (c call) mkdir() result {
	for _, word := range parse(c.words[1:], "m mode").operands {
		if !c.exists(c.abs(word)) {
			c.alter(word)
		}
		for dir := filepath.Clean(c.abs(word)); len(dir) < 4096 && !c.made[dir]; dir = filepath.Dir(dir) {
			c.made[dir] = true
		}
	}
	return result{}
}

func (c call) tee() result {
	o := parse(c.words[1:], "")
	kind := Write
	if o.has("a", "append") {
		kind = Amend
	}
	c.writeAll(kind, o.operands)
	return prints(c.in.text)
}

func (c call) sed() result {
	args := slices.Clone(c.words[1:])
	if i := slices.IndexFunc(args, func(arg string) bool { return arg == "-i" || arg == "-I" }); i >= 0 && i+1 < len(args) && (args[i+1] == "" || args[i+1] == ".bak") {
		args = slices.Delete(args, i+1, i+2) // BSD's sed takes the suffix as a word of its own
	}
	o := parse(args, "e f l i? I? expression file line-length")
	if !o.has("i", "I", "in-place") {
		return c.substitute(o)
	}
	if !o.has("e", "f", "expression", "file") {
		o.operands = skip(o.operands, 1)
	}
	c.writeAll(Write, o.operands)
	return result{}
}

func (c call) perl() result {
	o := parseLeading(c.words[1:], "e E I r i? M? m? F? x? C?")
	if !o.has("i") {
		c.opaque = true
		return unseen()
	}
	if !o.has("e", "E") {
		o.operands = skip(o.operands, 1)
	}
	c.writeAll(Write, o.operands)
	return result{}
}

func (c call) overwrite() result {
	c.writeAll(Write, parse(c.words[1:], "s r n size reference iterations").operands)
	return result{}
}

// touch changes nothing that git sees in a file that exists.
func (c call) touch() result {
	if o := parse(c.words[1:], "d r t date reference"); !o.has("c", "no-create") {
		c.writeAll(Amend, slices.DeleteFunc(o.operands, func(word string) bool { return c.exists(c.abs(word)) }))
	}
	return result{}
}

// chmod counts only where it may change the one bit that git keeps.
func (c call) chmod() result {
	args := slices.DeleteFunc(slices.Clone(c.words[1:]), func(arg string) bool {
		return strings.HasPrefix(arg, "-") && arg != "-x"
	})
	if len(args) < 2 {
		return result{}
	}
	mode := args[0]
	octal := len(mode) >= 3 && strings.Trim(mode, "01234567") == ""
	executable := !strings.Contains(mode, "-")
	if octal {
		executable = mode[len(mode)-3]&1 == 1
	} else if !strings.Contains(mode, "x") {
		return result{}
	}
	c.writeAll(Amend, slices.DeleteFunc(args[1:], func(word string) bool {
		info, err := c.Stat(c.abs(word))
		return err == nil && (info.Mode()&0o100 != 0) == executable
	}))
	return result{}
}

func (c call) dd() result {
	for _, arg := range c.words[1:] {
		if word, ok := strings.CutPrefix(arg, "of="); ok {
			c.write(Write, word)
		}
	}
	return unseen()
}

func (c call) compress() result {
	o := parse(c.words[1:], "S T suffix")
	if !o.has("c", "k", "l", "t", "stdout", "keep", "list", "test") {
		for _, word := range o.operands {
			c.remove(Move, word, o.has("r", "recursive"))
		}
	}
	return unseen()
}

// tar knows the archive that it writes, and not the files that it extracts.
func (c call) tar() result {
	const valued = "f C T X b I file directory files-from exclude-from exclude"
	args := c.words[1:]
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") { // in the old style, the letters' values follow them in order
		var dashed []string
		rest := args[1:]
		for _, letter := range args[0] {
			dashed = append(dashed, "-"+string(letter))
			if strings.ContainsRune("fCTXbI", letter) && len(rest) > 0 {
				dashed, rest = append(dashed, rest[0]), rest[1:]
			}
		}
		args = slices.Concat(dashed, rest)
	}
	o := parse(args, valued)
	switch archive := o.value("f", "file"); {
	case o.has("x", "extract", "get") && !o.has("O", "to-stdout"):
		c.opaque = true
		c.alter(cmp.Or(o.value("C", "directory"), "."))
	case archive == "" || archive == "-":
	case o.has("c", "create", "delete"):
		c.write(Write, archive)
	case o.has("r", "u", "A", "append", "update"):
		c.write(Amend, archive)
	}
	if o.has("remove-files") {
		c.opaque = true
		for _, word := range o.operands {
			if !filepath.IsAbs(word) {
				word = filepath.Join(o.value("C", "directory"), word)
			}
			c.remove(Move, word, true)
		}
	}
	return unseen()
}
