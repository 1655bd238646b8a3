package work_test

import (
	"testing"

	. "oarlock/internal/testkit"
)

func TestAChangeIsMeasuredFromWhereTheWorkBegan(t *testing.T) {
	t.Parallel()
	const fix = "-30 +fix"
	for name, c := range map[string]struct{ script, lands string }{
		"a branch from the remote":        {"git checkout -qb fix origin/main; edit 30 fix; save Fix", fix},
		"a tag, and nothing committed":    {"git checkout -q old; edit 30 fix", fix},
		"a hard reset":                    {"git reset -q --hard old; edit 30 fix; save Fix", fix},
		"a soft reset":                    {"git reset -q --soft old; edit 1 fix; save Fix", "-mine +fix"},
		"a mixed reset":                   {"git reset -q old; edit 30 fix", fix},
		"a mixed reset and then a switch": {"person 'git switch -qc up old; echo up > up.txt; save Up; git switch -q main'; git reset -q old; git switch -q up; edit 30 fix", fix},
		"an amend that deletes":           {"git rm -q mine.txt; git commit -q --amend -m Other", "-mine"},
		"a revert":                        {"git reset -q --hard old; git reset -q --hard main; git revert --no-edit HEAD", "-mine +1 -mine"},
		"a squash onto a base that went":  {"edit 30 fix; save Fix; person 'echo later > later.txt; save Later'; git reset -q --soft main; git commit -qm Squash", fix},
		"a rebase onto the remote": {
			"person 'git switch -qc up old; edit 15 up; save Up; git push -q origin up:main; git switch -q main'; edit 30 fix; save Fix; git rebase -q origin/main", fix,
		},
		"a rebase that replays the line that it edits":  {"person 'git switch -qc theirs old; echo up > up.txt; save Up; git switch -q main'; edit 1 fix; save Fix; git rebase -q theirs", "-mine +fix"},
		"a reset that drops what a rebase has replayed": {"person 'git switch -qc theirs old; echo up > up.txt; save Up; git switch -q main'; git rebase -q theirs; git reset -q --hard HEAD~1; edit 30 fix", fix},
		"a branch of the person's":                      {"person 'git switch -qc theirs; edit 15 theirs; save Theirs; git switch -q main'; git checkout -q theirs; edit 30 fix; save Fix", fix},
		"a merge of another branch":                     {"person 'git switch -qc theirs; edit 15 theirs; save Theirs; git switch -q main'; git merge -q theirs", "-15 +theirs"},
		"a reflog that has expired":                     {"git checkout -q old; edit 30 fix; save Fix; git reflog expire --expire=now --all", fix},
		"an orphan with all its files":                  {"git checkout -q --orphan fresh; edit 30 fix; save Fix", fix},
		"a bisect that has ended":                       {"git bisect start HEAD old~1; git bisect reset; edit 30 fix", fix},
	} {
		t.Run(name, func(t *testing.T) {
			forBoth(t, func(t *testing.T, w world) {
				r := w.do(c.script)
				Equal(t, "status: "+r.Reason+r.warnings(), r.Status, "succeeded")
				Equal(t, "what landed", w.land(), c.lands)
			})
		})
	}
}

func TestWhatAJobMergesFromItsBaseIsNotItsChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	w.do("edit 30 fix; save Fix; person 'edit 15 later; save Later'; git merge -q --no-edit main; person 'git revert --no-edit HEAD'")
	Equal(t, "what landed", w.land(), "-30 +fix")
}

func TestATaskThatBranchesFromTheBaseKeepsAnotherTasksEditToItsFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, true)
	w.Write("../w.yaml", `tasks: [{id: one, run: edit 2 one}, {id: two, needs: [one], run: 'git checkout -qb fix main; edit 30 two'}]`)
	w.OK("run", "../w.yaml")
	Equal(t, "what landed", w.land(), "-2 +one -30 +two")
}

func TestFilesThatAreHalfOfOneCommitAndHalfOfAnotherWaitForAWord(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		r := w.do("git reset -q old; git checkout -q list.txt; edit 30 fix")
		Equal(t, "status", r.Status, "failed")
		Contains(t, w.needs(), "unclear whether that is meant", "git update-ref refs/worktree/oarlock-from COMMIT")
		Equal(t, "status", w.again("git update-ref refs/worktree/oarlock-from main").Status, "succeeded")
		Equal(t, "what landed", w.land(), "-mine +1 -30 +fix")
	})
}

func TestCommitsThatTheWorkLeavesAreKeptAndNamed(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"by a reset":         "echo precious > left.txt; save Left; git reset -q --hard main",
		"on a branch":        "git switch -qc side; echo precious > left.txt; save Left; git switch -q --detach main; git branch -qD side",
		"in a stash":         "echo precious > left.txt; git stash -qu",
		"by a rebase's skip": "git switch -qc other; edit 9 other; save Other; git switch -q --detach main; edit 9 precious; save Left; git rebase other || git rebase --skip",
	} {
		t.Run(name, func(t *testing.T) {
			forBoth(t, func(t *testing.T, w world) {
				r := w.do(script + "; edit 30 fix")
				Contains(t, w.land(), "-30 +fix")
				w.Sh("git stash clear")
				w.collect()
				Contains(t, w.kept(r.warnings()), "+precious")
			})
		})
	}
}

func TestAnEarlierSealThatAResumedJobResetsIsKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	w.do("echo precious > first.txt")
	r := w.again("git reset -q --hard main; git reflog expire --expire=now --all; edit 30 fix")
	Equal(t, "what landed", w.land(), "-30 +fix")
	w.collect()
	Contains(t, w.kept(r.warnings()), "+precious")
}

func TestRewritingItsOwnCommitsLeavesNothingBehind(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		r := w.do("edit 29 a; save A; edit 30 b; save B; git reset -q --soft HEAD~2; git commit -qm Both; edit 30 c; git commit -qa --amend -m Both")
		Equal(t, "warnings", r.warnings(), "")
		Equal(t, "what landed", w.land(), "-29 -30 +a +c")
		w.collect()
		Equal(t, "refs", w.Git("for-each-ref", "refs/oarlock", "refs/heads/oarlock"), "")
	})
}

func TestACommitOnABranchOfASubmoduleOutlivesTheWorktree(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.Sh(`git init -q ../lib; git -C ../lib commit -q --allow-empty -m Lib; git -c protocol.file.allow=always submodule -q add ../lib lib; save Lib`)
		r := w.do("cd lib; at=$(git rev-parse HEAD); git switch -qc fix; echo precious > f; save Precious; git checkout -q $at; cd ..; edit 30 fix")
		Equal(t, "what landed", w.land(), "-30 +fix")
		w.collect()
		Contains(t, world{World: w.In("lib")}.kept(r.warnings()), "+precious")
	})
}
