package work_test

import (
	"testing"

	"oarlock/internal/delivery"
	. "oarlock/internal/testkit"
)

// onBranch runs a script as the person, on the work's branch.
func (w world) onBranch(script string) {
	w.T.Helper()
	if w.asTask {
		w.Sh("git switch -q oarlock/w; " + script + "; git switch -q main")
	} else {
		w.In(w.show().Worktree).Sh(script)
	}
}

func TestWhatThePersonCommitsOnTheBranchLandsVerified(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.Write(".oarlock.yaml", "verify: test ! -e broken\n")
		w.do("edit 30 fix; edit 20 wrong")
		w.onBranch("edit 20 20; touch broken; git add list.txt broken; git commit -qm Undo")
		code, _ := w.refusal("land", "w")
		Equal(t, "land", code, "verify_failed")
		w.onBranch("git rm -q broken; git commit -qm Fix")
		Equal(t, "what landed", w.land(), "-30 +fix")
	})
}

func TestABranchThatWasMovedUnderItsWorktreeIsNotUndone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	tree := w.do("edit 30 fix").Worktree
	w.Sh("git switch -q --ignore-other-worktrees oarlock/w; edit 20 more; save More; git switch -q main")
	w.In(tree).Sh("edit 10 edit")
	Equal(t, "what landed", w.land(), "-10 +edit -20 +more -30 +fix")
}

func TestAnEditInAnEndedJobsWorktreeLands(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	w.In(w.do("edit 30 fix").Worktree).Sh("edit 20 mine")
	Equal(t, "what landed", w.land(), "-20 +mine -30 +fix")
}

func TestARefusedLandingSaysWhyUntilOneSucceeds(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.do("edit 30 fix")
		w.Sh("edit 30 other; save Other")
		w.Run("land", "w")
		Contains(t, w.needs(), "land-refused: w conflicts with main", "list.txt", "git ")
		Contains(t, string(w.show().Delivery.Problem), "conflicts")
		w.Git("reset", "-q", "--hard", "HEAD~1")
		w.land()
		Equal(t, "delivery", w.show().Delivery, delivery.Record{State: delivery.Landed, Checks: delivery.NoChecks})
		Equal(t, "needs", w.needs(), "")
	})
}

func TestWorkIsLandedOnlyWhileItsBaseHasIt(t *testing.T) {
	t.Parallel()
	for name, undo := range map[string]func(world){
		"a reset":      func(w world) { w.Git("reset", "-q", "--hard", "HEAD~1") },
		"more commits": func(w world) { w.onBranch("edit 20 more; git commit -qam More") },
	} {
		t.Run(name, func(t *testing.T) {
			forBoth(t, func(t *testing.T, w world) {
				w.do("edit 30 fix")
				w.land()
				Equal(t, "needs", w.needs(), "")
				undo(w)
				Equal(t, "delivery", w.show().Delivery.State, delivery.None)
				Contains(t, w.needs(), "ready-to-land")
				w.collect()
				w.land()
				Contains(t, w.Read("list.txt"), "fix")
			})
		})
	}
}

func TestWorkStaysLandedWhenItsBaseIsRebased(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.do("edit 30 fix")
		w.land()
		w.Sh("git switch -qc up old; edit 15 up; save Up; git switch -q main; git rebase -q up; edit 30 later; save Later")
		Equal(t, "delivery", w.show().Delivery.State, delivery.Landed)
	})
}

func TestPushedWorkIsNotLanded(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.do("edit 30 fix")
		w.OK("land", "w", "--push", "--branch", "x")
		Equal(t, "delivery", w.show().Delivery, delivery.Record{State: delivery.Pushed, Remote: "origin", Branch: "x", Checks: delivery.NoChecks})
		Contains(t, w.OK("show", "w"), "pushed to origin/x")
		Equal(t, "needs", w.needs(), "")
		w.collect()
		w.OK("resume", "w")
		w.wait()

		w.Sh("git switch -q --detach origin/main; git merge -q --squash origin/x; git commit -qm Squash; git push -q origin HEAD:main; git switch -q main")
		Equal(t, "after a squash merge", w.show().Delivery.State, delivery.Landed)
		w.collect()
		Equal(t, "show", w.Run("show", "w").Status, 2)
	})
}

func TestEachTaskHasItsOwnDelivery(t *testing.T) {
	t.Parallel()
	w := newWorld(t, true)
	w.Write("../w.yaml", `tasks: [{id: a, run: edit 10 a}, {id: b, needs: [a], run: 'test -e `+w.Root+`/go && edit 20 b'}]`)
	w.Run("run", "../w.yaml")
	w.Sh("edit 30 later; save Later; touch ../go")
	w.land("--partial")
	w.OK("resume", "w")
	r := w.show()
	Equal(t, "the run, a and b", [3]delivery.State{r.Delivery.State, r.Tasks[0].Delivery.State, r.Tasks[1].Delivery.State},
		[3]delivery.State{delivery.None, delivery.Landed, delivery.None})
	w.JSON(&r, "show", "w/a")
	Equal(t, "a alone", r.Delivery.State, delivery.Landed)
}

func TestWorkWhoseBranchIsPutBackOntoItsBaseHasNotLanded(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.do("edit 30 precious")
		w.Sh("edit 15 later; save Later")
		w.onBranch("git reset -q --hard main")
		Equal(t, "delivery", w.show().Delivery.State, delivery.None)
		w.collect()
		Contains(t, w.Git("log", "--patch", "--glob=refs/oarlock/*"), "+precious")
	})
}

func TestWhatWorkDoesToItsOwnLandedChangeLands(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, lands string }{
		"a removal": {"git rm -q b; git commit -qm Less", "-b"},
		"an amend":  {"echo aa > a; git commit -qa --amend -m Better", "-a +aa"},
	} {
		for moves, early := range map[string]bool{" after a replay": true, " after a fast-forward": false} {
			t.Run(name+moves, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, false)
				w.do("echo a > a; echo b > b; save Both")
				if early {
					w.Sh("edit 15 early; save Early")
				}
				w.land()
				w.Sh("edit 20 later; save Later")
				Equal(t, "delivery", w.again(c.script).Delivery.State, delivery.None)
				Equal(t, "what landed", w.land(), c.lands)
			})
		}
	}
}

func TestARemovalOnTheBranchOfLandedWorkLands(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.do("echo a > a; echo b > b")
		w.Sh("edit 15 early; save Early")
		w.land()
		w.onBranch("git rm -q b; git commit -qm Less")
		Equal(t, "delivery", w.show().Delivery.State, delivery.None)
		Equal(t, "what landed", w.land(), "-b")
	})
}

func TestWorkIsNotPushedOnceItsBranchIsDeleted(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.do("edit 30 fix")
		w.OK("land", "w", "--push", "--branch", "x")
		w.Git("push", "-q", "origin", ":x")
		Contains(t, w.needs(), "ready-to-land")
	})
}
