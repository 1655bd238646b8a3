package model

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"oarlock/internal/testkit"
)

// machine is what all sequences share: a scratch home, the binary, and a repository to copy.
//
//	root ── v1 ── second ── third     main, origin/main
//	                 └── side~1 ── side
type machine struct {
	*testkit.World
	binary    string
	spots     set // what the commits after the root have changed
	mainMarks set // every line that main has had
}

// notes is the person's own file, where they have uncommitted and stashed lines. No work edits it.
const notes = "notes.md"

func newMachine(t *testing.T) *machine {
	w := testkit.New(t).With("GIT_EDITOR=true")
	m := &machine{World: w, binary: testkit.Binary(t), spots: set{}, mainMarks: set{}}
	if other := os.Getenv("OARLOCK_MODEL_BINARY"); other != "" {
		m.binary = filepath.Join(w.Bin, "oarlock")
		testkit.OK(t, os.Symlink(testkit.Must(filepath.Abs(other))(t), m.binary))
	}
	// A collection in the background would make a sequence's outcome depend on timing.
	config := filepath.Join(w.Home, ".config", "oarlock", "config.yaml")
	w.Write(config, w.Read(config)+"autoGC: false\n")
	w.Write(filepath.Join(w.Home, ".gitconfig"), w.Read(filepath.Join(w.Home, ".gitconfig"))+
		"[maintenance]\nauto = false\n[advice]\ndetachedHead = false\n")
	w.Write(filepath.Join(w.Root, "puppet.sh"), puppetScript)

	written := 0
	mark := func() string { written++; return fmt.Sprint("base-", written) }
	for _, path := range []string{"a.txt", "b.txt", "c.txt"} {
		content := mark() + "\n"
		for part := 1; part < 3; part++ {
			content += fmt.Sprintf("%s%d\n# of %s, %d\n%s\n", divider, part, path, part, mark())
		}
		w.Write(path, content)
	}
	w.Write(notes, mark()+"\n")
	w.Write(".gitignore", ".env\ncache/\n")
	w.Write(".worktreeinclude", ".env\n")
	w.Git("add", "-A")
	w.Git("commit", "-q", "--amend", "-m", "Root")
	m.mainMarks.add(readFiles(w.Repo).marks())

	commit := func(c choice, paths ...string) {
		before := readFiles(w.Repo)
		for _, path := range paths {
			content, _ := edited(path, before[path], c, mark())
			w.Write(path, content)
		}
		w.Commit(fmt.Sprint("Change ", paths))
		m.spots.add(changedSpots(before, readFiles(w.Repo)))
	}
	commit(choice{where: 1, how: insertLine}, "c.txt")
	w.Git("tag", "v1")
	commit(choice{}, "d.txt")
	w.Git("switch", "-qc", "side")
	commit(choice{where: 3, how: insertLine}, "c.txt")
	commit(choice{where: 0, how: replaceLine}, "a.txt", "b.txt", "d.txt")
	w.Git("switch", "-q", "main")
	commit(choice{where: 1, how: replaceLine}, "b.txt")
	m.mainMarks.add(readFiles(w.Repo).marks())

	w.Write(".env", copied[".env"])
	w.Sh(`git init -q --bare --template= ../origin.git
		git remote add origin ../origin.git
		git push -qu origin main
		git gc -q
		git -C ../origin.git gc -q`)
	return m
}
