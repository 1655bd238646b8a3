//go:build !race

package run_test

import (
	"testing"

	"oarlock/internal/plan"
	"oarlock/internal/run/board"
	"oarlock/internal/testkit"
)

func TestATaskThatGoesToAnOlderBranchUndoesNoOtherTask(t *testing.T) {
	w := newWorld(t)
	w.run(board.Succeeded, `
tasks:
  - {id: first, run: echo 1 > first}
  - {id: strays, needs: [first], run: 'git switch -qc mine main; echo 2 > second', writes: [second]}
  - {id: amends, needs: [strays], run: 'echo 3 > third; git add third; git commit -q --amend -m Mine', writes: [third]}`)
	testkit.Equal(t, "files", w.files(), "README.md first second third")
	testkit.Equal(t, "commits", w.Git("rev-list", "--count", "main..oarlock/p"), "3")
	testkit.Equal(t, "the task's branch", w.Git("branch", "--list", "mine"), "")
}

func TestACommitThatATaskSwitchesAwayFromIsKept(t *testing.T) {
	w := newWorld(t)
	r := w.run(board.Succeeded, `tasks: [{id: a, run: 'touch one; git add one; git commit -qm One; git switch -q --detach main; touch two'}]`)
	testkit.Equal(t, "files", w.files(), "README.md two")
	testkit.Equal(t, "what is kept", w.Git("for-each-ref", "--format=%(subject)", "refs/oarlock/"+r.UUID+"/left"), "One")
}

func TestATaskMayWreckItsWorktree(t *testing.T) {
	w := newWorld(t)
	r := w.run(board.Failed, `
concurrency: 1
tasks:
  - {id: pointer, run: 'rm .git; touch a', proof: git status}
  - {id: sparse, run: git sparse-checkout set --no-cone /a}
  - {id: index, run: 'true', proof: 'echo junk > "$(git rev-parse --git-dir)/index"'}
  - {id: next, run: cp README.md copy}
  - {id: all, run: 'rm -r "$PWD"'}
  - {id: last, run: touch last}`)
	testkit.Equal(t, "a worktree that is gone", r.task("all", plan.Failed, 1, "the worktree was deleted").Worktree, "")
	testkit.Equal(t, "files", w.files(), "README.md a copy last")
	w.leftNothing()
}

func TestAFileThatGitWouldNormaliseIsNoTasksChange(t *testing.T) {
	w := newWorld(t)
	w.Write("dos.txt", "a\r\n")
	w.Commit("Add a file with CRLF")
	w.Sh(`echo '*.txt text' > .gitattributes; git add .gitattributes; git commit -qm Normalise`)
	w.run(board.Succeeded, `tasks: [{id: a, run: 'touch dos.txt new', writes: [new]}]`)
	testkit.Equal(t, "the change", w.Git("diff", "--name-only", "main", "oarlock/p"), "new")
}

func TestASparseCheckoutIsNamedAndLosesNoFile(t *testing.T) {
	w := newWorld(t)
	w.Write("in/f", "")
	w.Write("out/f", "")
	w.Commit("Add folders")
	w.Git("sparse-checkout", "set", "in")
	testkit.Contains(t, w.Run("run", w.plan(`tasks: [{id: a, run: 'test ! -e out && mkdir new && touch new/f'}]`)).Stderr,
		"setup: git sparse-checkout disable")
	testkit.Equal(t, "files", w.files(), "README.md in/f new/f out/f")
	w.run(board.Succeeded, `
setup: git sparse-checkout disable
tasks: [{id: a, run: cp out/f g}]`)
	testkit.Equal(t, "the person's checkout has widened", w.Exists("out"), false)
}

func TestNoSettingOfGitHidesAChange(t *testing.T) {
	w := newWorld(t)
	for _, setting := range []string{"core.ignoreStat", "core.splitIndex", "core.untrackedCache"} {
		w.Git("config", setting, "true")
	}
	w.Git("config", "status.showUntrackedFiles", "no")
	w.Git("config", "i18n.commitEncoding", "latin1")
	w.run(board.Succeeded, `
tasks:
  - {id: a, run: echo a > f}
  - {id: b, needs: [a], run: echo b >> f, message: Café}`)
	testkit.Equal(t, "the message", w.Git("log", "-1", "--encoding=UTF-8", "--format=%s", "oarlock/p"), "Café")
	testkit.Equal(t, "the file", w.merged("f"), "a\nb")
}

func TestASubmoduleThatThePersonDoesWithoutStopsNoRun(t *testing.T) {
	w := newWorld(t)
	w.Sh(`git config -f .gitmodules submodule.private.path private; git config -f .gitmodules submodule.private.url "$OUT/missing"
		mkdir private; git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),private"`)
	w.Commit("Add a submodule")
	w.run(board.Succeeded, `tasks: [{id: a, run: touch a}, {id: b, needs: [a], run: touch b}]`)
	testkit.Equal(t, "files", w.files(), ".gitmodules README.md a b private")
}

func TestARunOutlivesTheWorktreeThatItBeganIn(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitignore", ".env\n")
	w.Commit("Ignore")
	w.Git("worktree", "add", "-qb", "feature", "../linked")
	w.In("../linked").Run("run", w.plan(`
copy: [.env]
tasks: [{id: a, run: tr a-z A-Z < .env > a}]`))
	w.Git("worktree", "remove", "../linked")
	w.Write(".env", "main's\n")
	w.do(board.Succeeded, "resume", "p")
	testkit.Equal(t, "the copy", w.merged("a"), "MAIN'S")
}

func TestARepositoryThatHasMovedIsNamed(t *testing.T) {
	w := newWorld(t)
	w.run(board.Failed, `tasks: [{id: a, run: exit 1}]`)
	w.Sh("mv ../repo ../moved")
	testkit.Contains(t, w.In("../moved").Run("resume", "p").Stdout, w.Repo+"/.git is gone", "put it back")
}

func TestWhatSetupLeavesIsNobodysChange(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	r := w.run(board.Failed, `
concurrency: 1
setup: echo lock >> README.md; echo same > made
tasks:
  - {id: narrow, run: touch a, writes: [a], proof: test -e made}
  - {id: idle, agent: claude, prompt: think, attempts: 1}
  - {id: again, run: echo same > made}`)
	r.task("idle", plan.Failed, 1, "changed nothing")
	w.Write(w.OK("open", "p/idle")+"/mine", "")
	w.do(board.Succeeded, "resume", "p/idle", "--recheck")
	testkit.Equal(t, "the change", w.Git("diff", "--name-only", "main", "oarlock/p"), "a\nmade\nmine")
}

func TestMergesFollowTheAttributesAndSealsIgnoreSafeCRLF(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitattributes", "LOG merge=union\n")
	w.Write("LOG", "")
	w.Commit("Add a log")
	w.Sh("git config core.autocrlf true; git config core.safecrlf true")
	w.run(board.Succeeded, `tasks: [{id: a, run: 'await b; echo a >> LOG'}, {id: b, run: 'touch "$OUT/b"; echo b >> LOG'}]`)
	testkit.Contains(t, w.merged("LOG"), "a", "b")
}

func TestCopiedLinksStayLinksWithinTheWorktree(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitignore", "deps\n.env\n")
	w.Write("src/f", "old\n")
	w.Commit("Ignore")
	w.Sh(`mkdir -p deps/bin; echo tool > deps/tool; ln -s ../tool deps/bin/tool; ln -s ../src deps/own; ln -s "$PWD/src" deps/users
		echo secret > ../secret; ln -s ../secret .env`)
	w.run(board.Succeeded, `
copy: [deps, .env]
tasks: [{id: a, run: 'echo new > src/f; test -L deps/bin/tool -a ! -L .env -a ! -e deps/users && cat deps/bin/tool deps/own/f .env > a'}]`)
	testkit.Equal(t, "what the task read", w.merged("a"), "tool\nnew\nsecret")
}

func TestEachIsExpandedOverTheVerifiedTipOfTheRunBefore(t *testing.T) {
	w := newWorld(t)
	w.run(board.Succeeded, `tasks: [{id: a, run: mkdir pkg && touch pkg/x}]`)
	w.Git("branch", "-f", "oarlock/p", "main")
	w.run(board.Succeeded, `
after: P
tasks: [{id: b, each: pkg/*, run: 'echo b > "$OARLOCK_ITEM"'}]`).task("b-x", plan.Done, 1)
}

func TestAReusedSubmoduleKeepsOnlyTheCache(t *testing.T) {
	w := newWorld(t)
	w.Sh(`git init -q ../lib; cd ../lib; echo '*.o' > .gitignore; git add .; git commit -qm Ignore
		cd ../repo; git -c protocol.file.allow=always submodule -q add ../lib lib`)
	w.Commit("Add a submodule")
	w.run(board.Succeeded, `
cache: [lib/kept.o]
tasks:
  - {id: a, run: touch lib/kept.o lib/left.o}
  - {id: b, needs: [a], run: ls lib > b}`)
	testkit.Equal(t, "what the next task found", w.merged("b"), "kept.o")
}
