package model

import (
	"maps"
	"path/filepath"
	"strings"
)

// person is what the person has done, as far as the oracle needs it.
type person struct {
	onSide, started      bool
	spots                set // changed by any commit on main or side
	unpushedSpots        set // changed on main since the last push
	lateSpots            set // changed on main since the work began
	mainMarks            set // every line that main has had
	uncommitted, stashed set
}

func newPerson(m *machine) person {
	return person{
		spots: maps.Clone(m.spots), unpushedSpots: set{}, lateSpots: set{},
		mainMarks: maps.Clone(m.mainMarks), uncommitted: set{}, stashed: set{},
	}
}

type personMove struct {
	name   string
	weight int
	play   func(*world, choice)
}

var personMoves = []personMove{
	{"person-commit", 7, personCommits},
	{"person-push", 1, func(w *world, _ choice) {
		w.git("push", "-q", "origin", "main")
		clear(w.person.unpushedSpots)
	}},
	{"person-switch", 2, func(w *world, _ choice) {
		// The work takes the branch that is checked out at its start as its base.
		if w.person.started {
			w.person.onSide = !w.person.onSide
			w.git("switch", "-q", map[bool]string{false: "main", true: "side"}[w.person.onSide])
		}
	}},
	{"person-edit", 1, personTakesNote},
	{"person-stash", 1, func(w *world, c choice) {
		personTakesNote(w, c)
		w.git("stash", "-q")
		w.person.stashed.add(w.person.uncommitted)
		clear(w.person.uncommitted)
	}},
	{"person-prune", 1, func(w *world, _ choice) { w.git("gc", "-q", "--prune=now") }},
}

func personMoveNamed(name string) *personMove {
	for i, m := range personMoves {
		if m.name == name {
			return &personMoves[i]
		}
	}
	return nil
}

func personCommits(w *world, c choice) {
	before, mark := readFiles(w.Dir), w.mark("person")
	path := pick(c.what, append(before.editable(), mark+".txt")...)
	content, command := edited(path, before[path], c, mark)
	w.Write(path, content)
	w.note("person", command, "", 0)
	w.git("add", path)
	w.git("commit", "-qm", mark)

	p, spots := &w.person, changedSpots(before, readFiles(w.Dir))
	p.spots.add(spots)
	if p.onSide {
		return
	}
	p.unpushedSpots.add(spots)
	p.mainMarks[mark] = true
	if p.started {
		p.lateSpots.add(spots)
	}
}

func personTakesNote(w *world, _ choice) {
	mark := w.mark("person")
	w.Write(notes, w.Read(notes)+mark+"\n")
	w.note("person", "echo "+mark+" >> "+notes, "", 0)
	w.person.uncommitted[mark] = true
}

// persons is the person's files, and those in which git has their refs, stash, settings and hooks.
func (w *world) persons() files {
	all := readFiles(w.Dir)
	for _, name := range []string{"config", "HEAD", "index", "packed-refs", "logs/refs/stash", "refs", "hooks", "info"} {
		for path, content := range readFiles(filepath.Join(w.Dir, ".git", name)) {
			if !strings.Contains(path, "oarlock/") {
				all[name+":"+path] = content
			}
		}
	}
	return all
}
