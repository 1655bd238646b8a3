// These tests drive the built program, which has no race detector, so a run with -race would only repeat them.
//go:build !race

package land_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"oarlock/internal/doctor"
	"oarlock/internal/land"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	. "oarlock/internal/testkit"
	"oarlock/internal/work"
)

// finish runs a plan of one task that adds the file NAME.txt.
func finish(w *World, name, verify string) *run.Run {
	w.T.Helper()
	w.Write("../plan.yaml", fmt.Sprintf("name: %s\nverify: %q\ntasks: [{id: a, run: touch %[1]s.txt}]\n", name, verify))
	var started struct{ UUID string }
	Equal(w.T, "exit of the run", w.JSON(&started, "run", "../plan.yaml"), 0)
	return Must(run.Get(w.Store(), started.UUID))(w.T)
}

func landed(w *World, r *run.Run) bool {
	w.T.Helper()
	return Must(work.OfRun(r).Standing(w.T.Context(), w.Store()))(w.T).Delivery.State.Arrived()
}

func nothingIsLeft(w *World) {
	w.T.Helper()
	Equal(w.T, "worktrees", strings.Count(w.Git("worktree", "list", "--porcelain"), "worktree "), 1)
	Equal(w.T, "changes", w.Git("status", "--porcelain"), "")
	Eventually(w.T, "all processes to end", func() bool { return len(w.Processes()) == 0 })
	OK(w.T, doctor.Verify(w.T.Context(), w.Store()))
}

func TestALandingThatIsKilledAtAnyStepContinues(t *testing.T) {
	for _, c := range []struct {
		point string
		push  bool
	}{
		{point: "land.built"}, {point: "worktree.recorded"}, {point: "run.job-recorded"}, {point: "run.job-started"},
		{point: "worktree.removed"}, {point: "land.verified"}, {point: "land.move-recorded"},
		{point: "land.moved"}, {point: "land.push-recorded", push: true}, {point: "land.pushed", push: true},
	} {
		t.Run(c.point, func(t *testing.T) {
			t.Parallel()
			w := New(t)
			r := finish(w, "one", `echo >> "$HOME/verified"`)
			w.Commit("Moved")
			args, branch := []string{"land", "one"}, "main"
			if c.push {
				w.Sh("git clone -q --bare . ../remote.git && git -C ../remote.git branch -qD oarlock/one && git remote add origin ../remote.git")
				args, branch = append(args, "--push"), "origin/oarlock/one"
			}
			Equal(t, "exit of the killed landing", w.With("OARLOCK_FAILPOINT="+c.point+":1").Run(args...).Status, -1)
			Equal(t, "landed after the kill", landed(w, r), c.point == "land.moved")

			w.OK(args...)
			Equal(t, "history", w.Git("log", "--format=%s", branch), "a: touch one.txt\nMoved\nStart")
			Equal(t, "runs of verify, with the run's own", len(w.Read("../home/verified")), 2)
			Equal(t, "landed", landed(w, r), !c.push)
			nothingIsLeft(w)
		})
	}
}

// slowVerify hangs once, if the file hang is there.
const slowVerify = `if rm "$HOME/hang"; then sleep 600; fi`

func TestAStoppedOrOutdatedVerifyIsEnded(t *testing.T) {
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			w := New(t)
			finish(w, "one", slowVerify)
			w.Commit("Moved")
			w.Write("../home/hang", "")
			cmd := w.Command("land", "one")
			OK(t, cmd.Start())
			Eventually(t, "verify", func() bool { return !w.Exists("../home/hang") })
			OK(t, cmd.Process.Signal(signal))
			if cmd.Wait() == nil || w.Exists("one.txt") {
				t.Fatal("it landed unverified")
			}
			if signal == syscall.SIGINT {
				nothingIsLeft(w)
			}
			w.Commit("Moved again")
			w.OK("land", "one")
			Equal(t, "history", w.Git("log", "--format=%s"), "a: touch one.txt\nMoved again\nMoved\nStart")
			nothingIsLeft(w)
		})
	}
}

func TestLandingsOnOneBaseTakeTurns(t *testing.T) {
	t.Parallel()
	w := New(t)
	names := []string{"one", "two", "three", "four"}
	for _, name := range names {
		finish(w, name, "true")
	}
	var all sync.WaitGroup
	for _, name := range names {
		all.Go(func() {
			if r := w.Run("land", name); r.Status != 0 || strings.Contains(r.Stderr, "moved meanwhile") {
				t.Errorf("land %s: exit %d\n%s", name, r.Status, r.Stderr)
			}
		})
	}
	all.Wait()
	Equal(t, "files", w.Git("ls-files", "*.txt"), "four.txt\none.txt\nthree.txt\ntwo.txt")
	nothingIsLeft(w)
}

func TestAMergeByHandCountsAsLanded(t *testing.T) {
	t.Parallel()
	w := New(t)
	onBranch := finish(w, "one", "true")
	w.Git("switch", "-q", "--detach")
	detached := finish(w, "two", "true")
	w.Git("switch", "-q", "main")
	for _, r := range []*run.Run{onBranch, detached} {
		Equal(t, r.Name+" before its merge", landed(w, r), false)
		w.Git("merge", "-q", "--no-edit", r.Branch)
		Equal(t, r.Name+" after its merge", landed(w, r), true)
	}
}

func deliveries(w *World) string {
	w.T.Helper()
	type delivered struct{ Delivery struct{ State string } }
	var r struct {
		delivered
		Tasks []delivered
	}
	w.JSON(&r, "show", "night")
	states := r.Delivery.State + ":"
	for _, t := range r.Tasks {
		states += " " + t.Delivery.State
	}
	return states
}

func threeTasks(w *World) {
	w.Write("../plan.yaml", `{name: night, concurrency: 1, verify: 'ls *.txt | xargs >> "$HOME/verified"',
  tasks: [{id: a, run: echo a > a.txt}, {id: b, run: echo b > b.txt}, {id: c, run: echo c > c.txt}]}`)
	w.OK("run", "../plan.yaml")
}

func TestATasksLandingThatIsKilledAtAnyStepLandsNothingTwice(t *testing.T) {
	for _, point := range []string{"land.built", "run.job-started", "land.verified", "land.move-recorded", "land.swapped", "land.moved"} {
		t.Run(point, func(t *testing.T) {
			t.Parallel()
			w := New(t)
			threeTasks(w)
			Equal(t, "exit of the killed landing", w.With("OARLOCK_FAILPOINT="+point+":1").Run("land", "night/b").Status, -1)
			if point == "land.moved" {
				Equal(t, "deliveries after the kill", deliveries(w), "none: none landed none")
				Contains(t, w.Read("../home/verified"), "\nb.txt\n")
			} else {
				Equal(t, "deliveries after the kill", deliveries(w), "none: none none none")
			}
			w.OK("land", "night/c")
			w.OK("land", "night")
			Equal(t, "commits", w.Git("rev-list", "--count", "main"), "4")
			Equal(t, "deliveries", deliveries(w), "landed: landed landed landed")
			nothingIsLeft(w)
		})
	}
}

func TestPushedTasksAreKeptUntilTheirBranchesAreMerged(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Sh("git clone -q --bare . ../remote.git && git remote add origin ../remote.git && git clone -q ../remote.git ../peer")
	threeTasks(w)
	w.OK("land", "night/b", "--push")
	Equal(t, "pushed files", w.Git("diff", "--name-only", "main", "origin/oarlock/night-b"), "b.txt")
	Equal(t, "deliveries", deliveries(w), "none: none pushed none")
	Contains(t, w.OK("land", "night/b", "--push"), "up to date")
	w.OK("land", "night/a", "night/c", "--push")
	w.OK("gc", "--older-than", "0s")
	Equal(t, "deliveries after gc", deliveries(w), "pushed: pushed pushed pushed")

	const squash = "(cd ../peer && git fetch -q && git merge -q --squash origin/oarlock/night-%s && git commit -qm Squashed && git push -q) && git fetch -q"
	w.Sh(fmt.Sprintf(squash, "b"))
	Equal(t, "deliveries after a squash", deliveries(w), "pushed: pushed landed pushed")
	w.Sh("cd ../peer && echo edited > b.txt && git commit -qam Edit && git push -q")
	w.OK("land", "night", "--push")
	Equal(t, "files of the rest", w.Git("diff", "--name-only", "origin/main", "origin/oarlock/night"), "a.txt\nc.txt")

	w.Sh(fmt.Sprintf(squash, "a") + " && " + fmt.Sprintf(squash, "c"))
	Equal(t, "deliveries at the end", deliveries(w), "landed: landed landed landed")
	w.OK("gc", "--older-than", "0s")
	Equal(t, "exit of show after gc", w.Run("show", "night").Status, 2)
}

func TestWorkThatHasChangedSinceItWasShownDoesNotLand(t *testing.T) {
	t.Parallel()
	w := New(t)
	r := finish(w, "one", "true")
	for _, task := range []string{"", "a"} {
		_, err := land.Land(t.Context(), w.Store(), r.Subject(), land.Options{Task: task, Shown: r.BaseCommit})
		Equal(t, "refused as changed", problem.Is(err, land.Changed), true)
	}
	Must(land.Land(t.Context(), w.Store(), r.Subject(), land.Options{Task: "a", Shown: w.Git("rev-parse", r.Tip+"^{tree}")}))(t)
	Equal(t, "landed", landed(w, r), true)
}

func TestAPullRequestIsMergedOnlyOnceTheRemoteHasIt(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Sh("git init -q --bare ../origin && git remote add origin ../origin && git push -qu origin main")
	w.Script("gh", `case "$*" in *create*) cat >/dev/null; echo https://github.com/acme/shop/pull/7 ;; *) echo '[]' ;; esac`)
	threeTasks(w)
	w.OK("land", "night/b", "--pr")
	w.OK("land", "night")
	Equal(t, "landed here", deliveries(w), "landed: landed landed landed")
	w.Git("push", "-q")
	Equal(t, "on the remote", deliveries(w), "landed: landed merged landed")
}
