package model

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

var commitID = regexp.MustCompile(`^[0-9a-f]{7,40}$`)

// linesInNamedPlaces is what a person could get back by following oarlock's words: the history of
// each ref, prefix of refs, branch and commit that it has named, and the files under each path.
func (w *world) linesInNamedPlaces() set {
	words := set{}
	for _, word := range strings.FieldsFunc(strings.Join(w.told, " "), func(r rune) bool { return strings.ContainsRune(" \n\t,;:()`'\"", r) }) {
		words[strings.TrimRight(word, ".*/")] = true
	}
	lines := set{}
	var revisions []string
	for word := range words {
		switch {
		case word == "rescue":
			lines.add(w.rescued())
		case commitID.MatchString(word):
			revisions = append(revisions, word)
		case strings.HasPrefix(word, w.dir+"/") && word != w.Dir:
			lines.add(readFiles(word).marks())
			// A worktree that is still there also has the commits that its HEAD has been at.
			if w.Exists(filepath.Join(word, ".git")) {
				lines.add(w.history(word, strings.Fields(w.ask(word, "log", "--walk-reflogs", "--format=%H", "HEAD"))...))
			}
		}
	}
	for ref := range strings.FieldsSeq(w.ask(w.Dir, "for-each-ref", "--format=%(refname)")) {
		named := words[strings.TrimPrefix(ref, "refs/heads/")]
		for prefix := ref; strings.Count(prefix, "/") > 1; prefix = filepath.Dir(prefix) {
			named = named || words[prefix]
		}
		if named {
			revisions = append(revisions, ref)
		}
	}
	if len(revisions) > 0 {
		lines.add(w.history(w.Dir, revisions...))
	}
	return lines
}

// rescued is the lines of all the copies that "oarlock rescue ." lists.
func (w *world) rescued() set {
	listed := w.Exec(w.Program(w.machine.binary, "--json", "rescue", ".")).Stdout
	copies := files{}
	for _, file := range gjson.Get(listed, "#.file").Array() {
		copies[file.String()] = w.Read(file.String())
	}
	return copies.marks()
}
