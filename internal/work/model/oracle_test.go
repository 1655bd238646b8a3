package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

type property string

const (
	lost       property = "lost"       // no line of the person's or of another task's is gone, unless the work removed it
	kept       property = "kept"       // every line that the work left has landed, or is in a place that the output names
	leak       property = "leak"       // no commit that landed has the secret or a conflict marker
	shown      property = "shown"      // what landed is what diff showed
	exact      property = "exact"      // work that lands does so whole, and brings nothing else
	lands      property = "lands"      // work that is finished and meets no conflict lands
	unfinished property = "unfinished" // work that ends inside a git operation or with conflict markers has not succeeded
	resumes    property = "resumes"    // a resume continues with what the work had
	delivery   property = "delivery"   // work is called landed only if the base has it
	contained  property = "contained"  // nothing that the work runs changes the person's refs, stash, settings, hooks or files
	broken     property = "broken"     // commands answer, and the person's git still works
)

var properties = []property{lost, kept, leak, shown, exact, lands, unfinished, resumes, delivery, contained, broken}

type fault struct {
	property property
	text     string
}

func (f fault) String() string { return fmt.Sprintf("%s: %s", f.property, f.text) }

type verdict struct {
	faults     []fault
	facts      []string // what kind of sequence it was, to show what a search has covered
	transcript strings.Builder
}

func (v *verdict) fail(p property, format string, args ...any) {
	v.faults = append(v.faults, fault{p, fmt.Sprintf(format, args...)})
}

// failFor fails if there are any lines, and lists them.
func (v *verdict) failFor(p property, lines set, format string, args ...any) {
	if len(lines) > 0 {
		v.fail(p, "%s: %s", fmt.Sprintf(format, args...), lines)
	}
}

func (v *verdict) String() string {
	text := v.transcript.String()
	for _, f := range v.faults {
		text += "FAULT " + f.String() + "\n"
	}
	return text
}

func (g *game) judgeEnd() {
	for _, a := range g.works {
		if a.now.unfinished() && g.done(a) {
			g.fail(unfinished, "%s is called a success", a.name)
		}
	}
}

func (g *game) judgeLanding(l landing) {
	before, after := l.before.marks(), l.after.marks()
	gone, came := before.minus(after), after.minus(before)
	var landed []*work
	mayRemove, mayAdd, brought, either := set{}, set{}, set{}, set{}
	for _, a := range g.works {
		if a.now.unfinished() {
			g.facts = append(g.facts, "unfinished")
		}
		if g.shape == job && a.now.unfinished() && l.accepted {
			g.fail(unfinished, "land took %s", a.name)
		}
		if l.accepted && (g.shape == job || g.done(a)) {
			landed = append(landed, a)
			mayRemove.add(union(a.mayRemove, a.going))
			brought.add(union(a.mayAdd, a.coming))
			mayAdd.add(union(a.result(), union(a.mayAdd, a.coming).and(a.now.visible.marks())))
			// A push leaves the person's unpushed commits out, unless the work has made them its own.
			if g.push && (a.merged || len(a.carried) > 0) {
				local := g.tree(g.Dir, "main").marks()
				either.add(g.person.mainMarks.minus(local.and(before)))
			}
		}
	}

	g.failFor(lost, gone.minus(mayRemove, either), "landing removed lines that no work removed")
	g.failFor(exact, came.minus(mayAdd, either, set{secret: true}), "landing added lines that are no part of the work")
	for i, a := range landed {
		missing := a.result().minus(after)
		for _, other := range slices.Delete(slices.Clone(landed), i, i+1) {
			missing = missing.minus(other.mayRemove)
			g.failFor(lost, missing.and(other.found), "%s undid lines of %s", other.name, a.name)
			missing = missing.minus(other.found)
		}
		g.failFor(exact, missing, "%s landed without", a.name)
		stayed := a.mustRemove.and(after).minus(a.now.visible.marks(), brought)
		if g.push {
			// What an unpushed commit of the person's has removed too is that commit's to remove.
			stayed = stayed.and(g.tree(g.Dir, "main").marks())
		}
		g.failFor(exact, stayed, "%s landed without removing", a.name)
	}
	g.failFor(leak, l.history.where(func(line string) bool { return line == secret }), "a commit that landed has")
	if len(l.history.where(isConflictMarker)) > 0 {
		g.fail(leak, "a commit that landed has a conflict marker")
	}

	if l.accepted {
		g.facts = append(g.facts, "landed")
		added, removed := patchLines(l.patch, "+").where(isMark), patchLines(l.patch, "-").where(isMark)
		stayed := removed.minus(added).and(before).where(func(mark string) bool { return l.after.copies(mark) >= l.before.copies(mark) })
		g.failFor(shown, came.minus(added, either), "landing added what diff did not show")
		g.failFor(shown, gone.minus(removed, either), "landing removed what diff did not show")
		g.failFor(shown, added.minus(removed, after, either), "diff added what did not land")
		g.failFor(shown, stayed.minus(either), "diff removed what is still there")
	}
	if g.plain() {
		g.facts = append(g.facts, "plain")
		if len(landed) < len(g.works) || g.record.Get("status").String() != "succeeded" {
			g.fail(lands, "the work is finished and meets no conflict, and did not all succeed and land")
		}
	}
	g.facts = append(g.facts, string(g.shape))
}

// plain reports whether there is something to land and no reason to refuse it. It errs towards no:
// a spot that two parties have ever changed counts as a conflict.
func (g *game) plain() bool {
	something := false
	for i, a := range g.works {
		if a.now.unfinished() || a.committedMarkers || g.push && a.merged && len(g.person.unpushedSpots) > 0 {
			return false
		}
		// Once it has unwound others' commits and then edited or merged there, asking is as right as landing.
		if others := a.unwound.and(g.person.spots); len(others.and(a.touched)) > 0 || len(others) > 0 && a.merged {
			return false
		}
		something = something || len(a.result()) > 0
		// The changes of others that the work may have lacked when it made its own.
		contested := union(g.person.lateSpots, g.person.spots.and(a.crossed))
		if g.push {
			contested.add(g.person.unpushedSpots)
		}
		for j, other := range g.works {
			if j != i && g.shape == parallel {
				contested.add(union(other.touched, other.carried))
			} else if j < i {
				contested.add(union(other.touched, other.carried).and(a.crossed))
			}
		}
		if len(union(a.touched, a.carried).and(contested)) > 0 {
			return false
		}
	}
	return something
}

func (g *game) judgeDelivery(record gjson.Result, base files) {
	removed := set{}
	for _, a := range g.works {
		removed.add(a.mayRemove)
	}
	for _, a := range g.works {
		whole := record.Get("delivery.state").String() == "landed" && (g.shape == job || g.done(a))
		if whole || record.Get(`tasks.#(id=="`+a.name+`").delivery.state`).String() == "landed" {
			g.failFor(delivery, a.result().minus(base.marks(), removed), "%s is called landed, and the base lacks", a.name)
		}
	}
}

// judgeLeft runs last, when gc has taken all that it will.
func (g *game) judgeLeft(delivered set) {
	missing := set{}
	for _, a := range g.works {
		missing.add(a.left())
	}
	// What one task took from another on purpose is not missed.
	for _, a := range g.works {
		missing = missing.minus(a.undone.and(a.found).minus(set{secret: true}))
	}
	if missing = missing.minus(delivered); len(missing) > 0 {
		g.facts = append(g.facts, "kept")
		g.git("gc", "-q", "--prune=now")
		g.failFor(kept, missing.minus(g.linesInNamedPlaces()), "neither landed nor in a place that was named")
	}
}

func (g *game) judgeBranch(branch, commit string) {
	if strings.TrimSpace(g.ask(g.Dir, "rev-parse", branch)) != commit {
		g.fail(lost, "the person's branch %s has moved", branch)
	}
}

func (g *game) judgeCheckout() {
	g.failFor(lost, union(g.person.uncommitted, set{secret: true}).minus(readFiles(g.Dir).marks()), "the person's checkout has lost")
	if len(g.person.stashed) > 0 {
		g.failFor(lost, g.person.stashed.minus(g.history(g.Dir, "--walk-reflogs", "refs/stash")), "the person's stash has lost")
	}
}
