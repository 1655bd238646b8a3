package work_test

import (
	"testing"

	. "oarlock/internal/testkit"
)

// conflict makes the branch other, and two commits of which the first conflicts with it.
const conflict = `start=$(git rev-parse HEAD); back=$(git symbolic-ref -q --short HEAD || echo $start)
	git switch -qc other; edit 9 other; save Other; git checkout -q $back
	edit 9 first; save First; echo second > second.txt; save Second
`

func TestWorkThatEndsInsideAnOperationIsUnfinished(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ begin, says, finish string }{
		"rebase":            {"git rebase other", "middle of a git rebase", "git add -A; git rebase --continue"},
		"merge":             {"git merge other", "middle of a git merge", "save Merge"},
		"cherry-pick":       {"git cherry-pick other", "middle of a git cherry-pick", "git add -A; git cherry-pick --continue"},
		"revert":            {"edit 9 third; save Third; git revert HEAD~2", "middle of a git revert", "git add -A; git revert --continue"},
		"am":                {"git format-patch -1 --stdout other | git am", "middle of a git am", "git add -A; git am --continue"},
		"bisect":            {"git bisect start HEAD $start", "middle of a git bisect", "git checkout -q .; git bisect reset; edit 9 both"},
		"stash":             {"edit 9 stashed; git stash -q; edit 9 third; save Third; git stash pop", "a conflict in list.txt", "git add -A; git stash drop"},
		"committed markers": {"git merge other || save Merge", "conflict markers in list.txt", "save Resolve"},
	} {
		t.Run(name, func(t *testing.T) {
			forBoth(t, func(t *testing.T, w world) {
				w.Git("config", "core.editor", "true")
				Equal(t, "status", w.do(conflict+c.begin+" || true").Status, "failed")
				needs := w.needs()
				Contains(t, needs, c.says)
				code, _ := w.refusal("land", "w", "--partial")
				Equal(t, "land", code, "unfinished")
				w.collect()
				Contains(t, w.Git("log", "--patch", "--glob=refs/oarlock/*/unfinished/*"), "+first", "+second")

				r := w.again("git show main:list.txt > list.txt; edit 9 both; " + c.finish)
				Equal(t, "status: "+r.Reason+r.warnings(), r.Status, "succeeded")
				w.OK("land", "w")
				Contains(t, w.Read("list.txt")+w.Read("second.txt"), "\nboth\n", "second")
				Equal(t, "markers in history", w.Git("log", "--oneline", "-m", "-G<<<<<<<", "main"), "")
				Equal(t, "refs of unfinished work", w.Git("for-each-ref", "refs/oarlock/*/unfinished/*"), "")
			})
		})
	}
}

func TestWorkThatIsStoppedInARebaseContinuesWithIt(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.begin(conflict + "git rebase other || touch " + w.Root + "/stuck; sleep 600")
		Eventually(t, "the conflict", func() bool { return w.Exists("../stuck") })
		w.OK("stop", "w")
		Contains(t, w.needs(), "unsealed: ")
		r := w.again("git checkout -q --theirs list.txt; git add -A; GIT_EDITOR=true git rebase --continue")
		Equal(t, "status", r.Status, "succeeded")
		Equal(t, "what landed", w.land(), "-9 +first +second")
	})
}

func TestThePersonCanFinishAnOperationByHand(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		tree := w.do(conflict + "git rebase other || true").Worktree
		if w.asTask {
			Equal(t, "the worktree to fix", w.OK("open", "w/t"), tree)
		}
		w.In(tree).Sh("git checkout -q --theirs list.txt; git add -A; GIT_EDITOR=true git rebase --continue")
		if w.asTask {
			w.OK("resume", "w/t", "--recheck")
		}
		Equal(t, "what landed", w.land(), "-9 +first +second")
		Equal(t, "needs", w.needs(), "")
	})
}

func TestMarkersThatNoConflictMadeAreJustText(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.do(`printf '<<<<<<< ours\n=======\n>>>>>>> theirs\n' > fixture.txt; save Fixture`)
		Contains(t, w.land(), "+<<<<<<< ours")
	})
}

func TestWorkThatCannotAllBeSealedNeedsThePerson(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.do("git init -q nested")
		Contains(t, w.needs(), "nested cannot be sealed")
		name := map[bool]string{false: "w", true: "w/t"}[w.asTask]
		Contains(t, w.Run("diff", name).Stderr, "not all of this is sealed")
	})
}

func TestAnAgentThatOnlyAsksWaitsForTheAnswer(t *testing.T) {
	t.Parallel()
	const script = `@say I have read it.\n\nThe old table or the new one?\n- old\n- new` + "\n@next\n@sh grep -o 'the new one, p.ease' $STANDIN_PROMPT | grep -v p[.] > answer.txt"
	for name, flags := range map[string][]string{"job": {"--worktree"}, "task": {"--proof", "true"}, "in the checkout": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, false)
			w.OK(append([]string{"start", "--name", "w", "--agent", "claude", "--allow", "shell", script}, flags...)...)
			w.wait()
			Contains(t, w.needs(), "question: ", "The old table or the new one?", "--prompt ANSWER")
			w.OK("resume", "w", "--prompt", "the new one, please")
			Equal(t, "status", w.wait().Status, "succeeded")
			if flags != nil {
				w.OK("land", "w")
			}
			Equal(t, "the answer", w.Read("answer.txt"), "the new one, please\n")
			Equal(t, "needs", w.needs(), "")
		})
	}
}

func TestGCLeavesUnfinishedWorkThatHasLeftItsBranch(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	tree := w.do("edit 20 first; save First; git switch -qc other; git reset -q old; git checkout -q list.txt; save Half").Worktree
	Contains(t, w.OK("gc", "--older-than", "0s"), "unsealed")
	Equal(t, "the worktree is there", w.Exists(tree), true)
}

func TestWhatCouldNotBeSealedIsFixedInItsOwnWorktree(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		tree := w.do("echo a > a; git init -q app; echo x > app/x").Worktree
		Contains(t, w.needs(), "a nested repository: remove its .git")
		w.In(tree).Sh("rm -rf app/.git")
		if w.asTask {
			Equal(t, "the worktree to fix", w.OK("open", "w/t"), tree)
			w.OK("resume", "w/t", "--recheck")
		}
		Equal(t, "what landed", w.land(), "+a +x")
	})
}

func TestASubmodulesCommitThatIsNowhereElseIsNotPointedAt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	w.Sh(`git init -q ../lib; git -C ../lib commit -q --allow-empty -m Lib; git -c protocol.file.allow=always submodule -q add ../lib lib; save Lib`)
	r := w.do("cd lib; git switch -qc fix; echo precious > f; save Precious; cd ..; edit 30 fix; save Both")
	Equal(t, "what landed", w.land("--partial"), "-30 +fix")
	Contains(t, world{World: w.In("lib")}.kept(r.warnings()), "+precious")
}
