// These tests drive the built program, which has no race detector, so a run with -race would only repeat them.
//go:build !race

package land_test

import (
	"strings"
	"testing"

	. "oarlock/internal/testkit"
)

// reshaped has a job, work, that changes files in every way. The filter of m.slow runs $HOME/trap, once.
func reshaped(t *testing.T) *World {
	t.Parallel()
	w := New(t)
	w.Script("smudge", `if mv "$HOME/trap" "$HOME/sprung" 2>/dev/null; then . "$HOME/sprung"; fi; cat`)
	w.Sh(`git config filter.slow.smudge smudge; git config filter.slow.clean cat; git config filter.slow.required true
		echo '*.slow filter=slow' > .gitattributes
		mkdir gone to-file; echo old | tee a.txt m.slow z.txt gone/file to-file/file to-folder tool mine.txt`)
	w.Commit("Files")
	w.OK("start", "--worktree", "--name", "work", "--", `rm -r gone to-file to-folder; mkdir -p to-folder added/deep; chmod +x tool; ln -s a.txt link
		seq 3 | tee a.txt m.slow z.txt to-file to-folder/file added/deep/file`)
	w.OK("wait", "work")
	w.Sh("echo staged > mine.txt; git add mine.txt; echo unstaged >> mine.txt; mkdir added")
	return w
}

// state is all that a person can see of the checkout.
func state(w *World) string {
	return w.Sh(`git status --porcelain --branch; git rev-parse HEAD; ls -d .git/*lock* 2>/dev/null || true
		find . -name .git -prune -o -print | sort; find . -name .git -prune -o -type f -exec cksum {} + | sort`)
}

func hasLanded(w *World) {
	w.T.Helper()
	Equal(w.T, "changes", w.Git("status", "--porcelain"), "MM mine.txt")
	Equal(w.T, "files", w.Sh("cat link m.slow z.txt to-file to-folder/file added/deep/file"), strings.Repeat("1\n2\n3\n", 5)+"1\n2\n3")
	Equal(w.T, "the person's file", w.Read("mine.txt"), "staged\nunstaged\n")
	Equal(w.T, "left over", w.Sh("ls -d gone .git/*lock* 2>/dev/null || true"), "")
}

func TestAFailedLandingLeavesTheCheckoutAsItWas(t *testing.T) {
	for name, c := range map[string]struct{ fault, fix, cause string }{
		"a filter fails":    {fault: "echo 'exit 1' > ~/trap", cause: "smudge filter slow failed"},
		"git is killed":     {fault: `echo 'kill -9 $PPID' > ~/trap`, cause: "killed"},
		"the index is busy": {fault: "touch .git/index.lock", fix: "rm .git/index.lock", cause: "index.lock exists"},
		"the ref is locked": {fault: "touch .git/refs/heads/main.lock", fix: "rm .git/refs/heads/main.lock", cause: "main.lock"},
		"a file is in the way": {
			fault: "echo x > .git/info/exclude; touch to-file/x", fix: "rm to-file/x", cause: "to-file/x is in the way",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := reshaped(t)
			w.Sh(c.fault)
			before := state(w)
			Contains(t, w.Run("land", "work").Stderr, c.cause, "the checkout is as it was;")
			Equal(t, "the checkout", state(w), before)
			w.Sh(c.fix)
			w.OK("land", "work")
			hasLanded(w)
		})
	}
}

func TestAFileThatIsCutShortNeverReachesTheCheckout(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.OK("start", "--worktree", "--name", "work", "--", "head -c 9000000 /dev/zero > README.md; touch A.txt")
	w.OK("wait", "work")
	before := state(w)
	Contains(t, w.Sh("ulimit -f 8000; ! oarlock land work 2>&1"), "the checkout is as it was;")
	Equal(t, "the checkout", state(w), before)
	w.OK("land", "work")
	Equal(t, "size", len(w.Read("README.md")), 9000000)
}

func TestTheNextLandingFinishesOneThatWasKilled(t *testing.T) {
	for _, points := range []string{"staged:1", "swapped:2", "swapped:9", "indexed:1", "indexed:1 put-back:5", "moved:1"} {
		t.Run(points, func(t *testing.T) {
			w := reshaped(t)
			for point := range strings.FieldsSeq(points) {
				Equal(t, "exit of the killed landing", w.With("OARLOCK_FAILPOINT=land."+point).Run("land", "work").Status, -1)
			}
			w.OK("land", "work")
			hasLanded(w)
		})
	}
}

// killedLate leaves all the new files and the index in place, and the base where it was.
func killedLate(t *testing.T) *World {
	w := reshaped(t)
	Equal(t, "exit of the killed landing", w.With("OARLOCK_FAILPOINT=land.indexed:1").Run("land", "work").Status, -1)
	w.Sh("rm .git/index.lock") // as git advises
	return w
}

func TestAKilledLandingIsFinishedAfterTheBaseAndTheWorkHaveMoved(t *testing.T) {
	w := killedLate(t)
	w.Sh("echo later >> README.md; git commit -qm Later README.md")
	w.OK("resume", "work", "--", "echo more > more.txt; git checkout -q main -- tool")
	w.OK("wait", "work")
	w.OK("land", "work")
	hasLanded(w)
	w.Sh("test -f more.txt; test ! -x tool; grep -q later README.md")
}

func TestOtherWorkLandsAfterAKilledLanding(t *testing.T) {
	w := killedLate(t)
	w.OK("start", "--worktree", "--name", "other", "--", "echo other > a.txt")
	w.OK("wait", "other")
	w.OK("land", "other")
	Equal(t, "changes", w.Git("status", "--porcelain"), "MM mine.txt")
	Equal(t, "files", w.Sh("cat a.txt z.txt gone/file"), "other\nold\nold")
}

func TestEditsAfterAKilledLandingStay(t *testing.T) {
	w := killedLate(t)
	w.Sh("seq 2 > a.txt; rm z.txt; echo mine | tee gone/file > added/deep/file")
	Contains(t, w.Run("land", "work").Stderr, "an earlier landing was cut off", "would overwrite what is not committed")
	Equal(t, "changes", w.Git("status", "--porcelain"), " M a.txt\n M gone/file\nMM mine.txt\n D z.txt\n?? added/")
	Equal(t, "edits", w.Sh("cat a.txt gone/file added/deep/file"), "1\n2\nmine\nmine")
}

func TestAnEditDuringALandingStays(t *testing.T) {
	w := reshaped(t)
	w.Write("../home/trap", "echo mine > z.txt")
	Contains(t, w.Run("land", "work").Stderr, "z.txt: it was changed during the landing")
	Equal(t, "changes", w.Git("status", "--porcelain"), "MM mine.txt\n M z.txt")
	Equal(t, "the edit", w.Read("z.txt"), "mine\n")
}

func TestASwitchOfBranchesDuringALandingKeepsItsFiles(t *testing.T) {
	w := reshaped(t)
	w.Write("../home/trap", "env -u GIT_INDEX_FILE git switch -q -c topic")
	w.OK("land", "work")
	Equal(t, "changes", w.Git("status", "--porcelain", "--branch"), "## topic\nMM mine.txt")
	Equal(t, "the base", w.Git("show", "main:a.txt"), "1\n2\n3")
}
