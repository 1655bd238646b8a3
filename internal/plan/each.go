package plan

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const itemMark = "${item}"

// expand adds an entry's task, or one for each of its items. It returns false once a limit is passed.
func (b *builder) expand(e taskEntry) bool {
	each, needs := e.fields["each"], e.fields["needs"].list()
	items := b.items(each)
	if len(items) == 0 {
		return b.addRivals(e.at, e, e.task, needs)
	}

	marks := 0
	for _, s := range slices.Concat([]string{e.task.Prompt, e.task.Message}, e.task.Writes, e.task.Locks) {
		marks += strings.Count(s, itemMark)
	}
	b.size -= e.size
	taken := make(map[string]int)
	for _, item := range items {
		if !b.grow(each, e.size+(marks+1)*len(item)) {
			return false
		}
		t := e.task
		t.Group, t.Item = e.task.ID, item
		t.ID = b.itemID(each, t.Group, item, taken)
		t.Prompt = strings.ReplaceAll(t.Prompt, itemMark, item)
		t.Message = strings.ReplaceAll(t.Message, itemMark, item)
		t.Locks = fill(t.Locks, fold(item))
		t.Writes = b.fillGlobs(e.fields["writes"].list(), t.Writes, item)
		if !b.addRivals(each, e, t, needs) {
			return false
		}
	}
	return true
}

func fill(list []string, item string) []string {
	filled := slices.Clone(list)
	for i, s := range filled {
		filled[i] = strings.ReplaceAll(s, itemMark, item)
	}
	return filled
}

// fillGlobs fills in an item so that it matches only itself.
func (b *builder) fillGlobs(at []*node, globs []string, item string) []string {
	filled := fill(globs, escapeGlob(item))
	for i, glob := range filled {
		if glob == globs[i] {
			continue
		}
		clean, fault := cleanGlob(glob)
		if fault != "" {
			b.fail(at[i], "the glob %q %s", glob, fault)
		}
		filled[i] = clean
	}
	return filled
}

// itemID is ID-ITEM, with a number after it if that is taken.
func (b *builder) itemID(at *node, group, item string, taken map[string]int) string {
	stem := group + "-" + cmp.Or(Slug(path.Base(item)), "item")
	for {
		taken[fold(stem)]++
		id := stem
		if n := taken[fold(stem)]; n > 1 {
			id = fmt.Sprintf("%s-%d", stem, n)
		}
		if b.ids[fold(id)] == nil {
			b.ids[fold(id)] = at
			return id
		}
	}
}

// items is a list as typed, or what a glob matches.
func (b *builder) items(each *node) []string {
	switch {
	case each == nil:
		return nil
	case each.kind == textNode:
		return b.matches(each)
	case len(each.items) == 0:
		b.fail(each, "each has no items")
	}
	var items []string
	seen := make(map[string]bool)
	for _, n := range each.items {
		if seen[n.text] {
			b.fail(n, "each has the item %q twice", n.text)
		}
		seen[n.text] = true
		items = append(items, n.text)
	}
	return items
}

func (b *builder) matches(each *node) []string {
	glob, ok := b.checkGlob(each)
	if !ok {
		return nil
	}
	if b.tree == nil {
		b.tree = &tree{}
		if b.opts.Files != nil {
			b.tree = newTree(b.opts.Files(b.plan.Base, b.plan.After))
		}
	}
	if b.tree.err != nil {
		b.fail(each, "each cannot list the repository's files: %v", b.tree.err)
		return nil
	}
	items := b.tree.match(glob)
	if len(items) == 0 {
		b.fail(each, "each: %q matches nothing in the commit that the run starts from", each.text).
			hint("only committed files count, from the repository's root; write plain items as a list, as in [a, b]")
	}
	return items
}

// tree is the files and folders of a commit, in order.
type tree struct {
	paths   []string
	folders map[string]bool
	err     error
}

func newTree(files []string, err error) *tree {
	t := &tree{paths: slices.Clone(files), folders: make(map[string]bool), err: err}
	for _, file := range files {
		for dir := path.Dir(file); dir != "." && !t.folders[dir]; dir = path.Dir(dir) {
			t.folders[dir] = true
			t.paths = append(t.paths, dir)
		}
	}
	slices.Sort(t.paths)
	return t
}

// match gives only folders for a glob that ends in a slash, and only files for one that ends in **.
func (t *tree) match(glob string) []string {
	glob, onlyFolders := strings.CutSuffix(glob, "/")
	onlyFiles := !onlyFolders && path.Base(glob) == "**"

	prefix := glob
	if i := strings.IndexAny(glob, globSymbols); i >= 0 {
		prefix = glob[:i]
	}
	first, _ := slices.BinarySearch(t.paths, prefix)
	var matches []string
	for _, p := range t.paths[first:] {
		if !strings.HasPrefix(p, prefix) {
			break
		}
		unwanted := onlyFolders && !t.folders[p] || onlyFiles && t.folders[p]
		if !unwanted && doublestar.MatchUnvalidated(glob, p) {
			matches = append(matches, p)
		}
	}
	return matches
}

// checkItemMarks finds ${item} where nothing will fill it in.
func (b *builder) checkItemMarks(f fields) {
	if f.has("each") {
		for _, key := range []string{"run", "proof", "teardown"} {
			if strings.Contains(f[key].value(), itemMark) {
				b.warn(f[key], "${item} is not filled into commands, where a file's name could become shell code").
					hint(`write "$OARLOCK_ITEM"`)
			}
		}
		return
	}
	for _, n := range f["writes"].list() {
		if strings.Contains(n.text, itemMark) {
			b.fail(n, "${item} has no value in a task without each")
		}
	}
}
