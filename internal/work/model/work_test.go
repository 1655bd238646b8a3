package model

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// effect is what a move means for the lines that come and go while it runs.
type effect int

const (
	removes   effect = iota // an edit or rm: what goes was meant to go
	writes                  // another change to files, such as a rename
	commits                 // no file changes
	takes                   // a merge or a pick, which makes the other branch's change the work's own
	reverts                 // like takes, and the work's own lines that go were meant to go
	pops                    // like takes, from the work's stash
	follows                 // a rebase, a merge of the base or a soft reset: lines may come and go, and none has to
	continues               // like follows, and it commits
	leaves                  // HEAD moves to a commit that was there already, which removes nobody's lines
	stashes                 // like leaves, and what goes is in a stash
)

// view is a worktree at one moment.
type view struct {
	all       files
	visible   files  // those that are tracked or not ignored
	operation string // the git command that is in progress
	unmerged  bool
}

func (v view) halfway() bool    { return v.operation != "" || v.unmerged }
func (v view) unfinished() bool { return v.halfway() || v.visible.conflicted() }

// work is a job or a task, and the oracle's account of it. That comes from looking at its files
// around each move, never from commits' ancestry, which is how the product finds a change.
type work struct {
	tookMain bool
	*world
	stage    *stage
	name     string
	dir      string // its worktree; empty until it has begun
	live     bool
	now      view
	found    set // the lines that it began with
	branches []string

	mayRemove, mayAdd   set   // others' lines that it has removed, or brought from elsewhere, at any time
	mustRemove, mustAdd set   // those of them that no later move has put in doubt
	going, coming       set   // the same for the operation in progress, which may yet be aborted
	merging             set   // every line that the branch has had which is being merged
	onto                files // what the rebase in progress builds on

	saved, stashed set // its lines that have been in a commit or a seal; that are in a stash
	undone         set // lines that it has edited away

	touched, carried set // the spots that it has changed; that are in commits which it has rewritten
	crossed          set // the spots that differ between the commits that it has stood on
	unwound          set // the spots of the commits that a reset has turned into changes
	merged           bool
	committedMarkers bool
}

func newWork(w *world, s *stage, name string) *work {
	return &work{
		world: w, stage: s, name: name,
		mayRemove: set{}, mayAdd: set{}, mustRemove: set{}, mustAdd: set{}, going: set{}, coming: set{},
		saved: set{}, stashed: set{}, undone: set{}, touched: set{}, carried: set{}, crossed: set{}, unwound: set{},
	}
}

func (a *work) look() view {
	v := view{all: readFiles(a.dir), visible: files{}}
	for line := range strings.Lines(a.ask(a.dir, "ls-files", "--stage", "--others", "--exclude-standard")) {
		path := strings.TrimSuffix(line, "\n")
		if entry, name, tracked := strings.Cut(path, "\t"); tracked {
			path, v.unmerged = name, v.unmerged || !strings.HasSuffix(entry, " 0")
		}
		if content, ok := v.all[path]; ok {
			v.visible[path] = content
		}
	}
	gitDir := strings.TrimSpace(strings.TrimPrefix(a.Read(filepath.Join(a.dir, ".git")), "gitdir:"))
	for _, sign := range [][2]string{
		{"BISECT_LOG", "bisect"}, {"MERGE_HEAD", "merge"}, {"sequencer", "cherry-pick"}, {"CHERRY_PICK_HEAD", "cherry-pick"},
		{"REVERT_HEAD", "revert"}, {"rebase-merge", "rebase"}, {"rebase-apply", "rebase"},
	} {
		if a.In(a.dir).In(gitDir).Exists(sign[0]) {
			v.operation = sign[1]
		}
	}
	return v
}

// do has the work run a command, and reports whether that succeeded.
func (a *work) do(e effect, command string) bool {
	// Once the work has a main of its own, the oracle would take that for the person's.
	if a.tookMain && slices.Contains(strings.Fields(command), "main") {
		return false
	}
	before := a.persons()
	output, status := a.stage.run(a.name, command)
	a.note(a.name, command, firstLines(output, 3*min(status, 1)), status)
	if !maps.Equal(before, a.persons()) {
		a.fail(contained, "%s has changed the person's repository", command)
	}
	a.account(e)
	return status == 0
}

func firstLines(text string, n int) string {
	lines := strings.Split(text, "\n")
	return strings.Join(lines[:min(n, len(lines))], "\n")
}

// account looks at what a move has done.
func (a *work) account(e effect) {
	before, now := a.now, a.look()
	a.now = now
	gone, came := before.visible.marks().minus(now.visible.marks()), now.visible.marks().minus(before.visible.marks())
	erased := before.all.marks().minus(now.all.marks())

	switch e {
	case removes, writes:
		a.mayRemove.add(gone)
		a.mayAdd.add(came)
		// A renamed or untracked file can outlast a checkout, and its lines with it.
		a.mayAdd.add(union(now.visible.without(before.visible).marks(), now.all.without(now.visible).marks()))
	case takes, reverts, pops, follows, continues:
		a.going.add(gone)
		a.coming.add(came)
	}
	switch e {
	case removes:
		a.mustRemove.add(gone)
		a.undone.add(gone) // an untracked file counts only while it is on disk
	case takes:
		a.mustAdd.add(came.minus(a.person.mainMarks))
	case writes, commits:
	default:
		clear(a.mustRemove)
		clear(a.mustAdd)
		a.crossed.add(changedSpots(before.visible, now.visible))
	}
	switch e {
	case removes, writes, reverts:
		a.undone.add(erased)
		fallthrough
	case takes, pops:
		a.touched.add(changedSpots(before.visible, now.visible))
	case stashes:
		a.stashed.add(erased.by(a.name))
	case commits, continues:
		head := a.tree(a.dir, "HEAD")
		a.saved.add(head.marks().by(a.name))
		a.committedMarkers = a.committedMarkers || head.conflicted()
	}
	a.keepResult()
}

// rewrote says that the work has made the commits since onto its own, whoever wrote them.
func (a *work) rewrote(onto files) {
	a.onto = onto
	a.keepResult()
}

// keepResult keeps, once an operation is over, what has come of it. An aborted one leaves nothing.
func (a *work) keepResult() {
	if a.now.halfway() {
		return
	}
	marks := a.now.visible.marks()
	if a.onto != nil {
		a.going.add(a.onto.marks())
		a.coming.add(marks.minus(a.onto.marks()))
		a.carried.add(changedSpots(a.onto, a.now.visible))
	}
	if len(a.coming.and(marks)) > 0 {
		a.going.add(a.merging)
	}
	a.mayRemove.add(a.going.minus(marks))
	a.mayAdd.add(a.coming.and(marks))
	a.going, a.coming, a.merging, a.onto = set{}, set{}, nil, nil
}

// arrive is the start of the work's command, for the first time or after a resume.
func (a *work) arrive(dir string) {
	before, resumed := a.now, a.dir != ""
	a.dir, a.live = dir, true
	a.now = a.look()
	if !resumed {
		a.found = a.now.visible.marks()
		return
	}
	a.crossed.add(changedSpots(before.visible, a.now.visible))
	a.failFor(resumes, before.visible.marks().by(a.name).minus(a.now.all.marks()), "%s was resumed without", a.name)
	if before.unfinished() && (before.operation != a.now.operation || before.unmerged != a.now.unmerged || changed(before.all.without(copied), a.now.all.without(copied))) {
		a.fail(resumes, "%s was unfinished, and was not resumed in its worktree as it left it", a.name)
	}
	// Ignored files that a resume has not brought back were not discarded by the work.
	a.saved.add(before.all.marks().by(a.name).minus(a.now.all.marks()))
}

// ended is the end of the work's command, when oarlock seals what is finished.
func (a *work) ended() {
	a.live = false
	if !a.now.unfinished() {
		a.saved.add(a.now.visible.marks().by(a.name))
	}
}

// result is the lines that must land if the work does.
func (a *work) result() set {
	marks := a.now.visible.marks()
	return union(marks.by(a.name), marks.and(a.mustAdd)).minus(set{secret: true})
}

// left is the lines that must land or be kept.
func (a *work) left() set {
	left := union(a.now.all.marks().by(a.name), union(a.saved, a.stashed).minus(a.undone))
	if a.now.visible.without(copied).marks()[secret] {
		left[secret] = true
	}
	return left
}
