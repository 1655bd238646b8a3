//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"oarlock/internal/testkit"
)

// encrypted is an unlocked git-crypt repository, with one file under the default key and one under a named key.
func encrypted(t *testing.T) *testkit.World {
	t.Parallel()
	w := testkit.New(t)
	w.Link("git-crypt")
	w.Sh(`git-crypt init; git-crypt init -k team; git-crypt export-key ../key; git-crypt export-key -k team ../team-key
		printf '*.secret filter=git-crypt diff=git-crypt\n*.team filter=git-crypt-team diff=git-crypt-team\n' > .gitattributes
		printf 'one\n\n\ntwo\n' | tee "it's a.secret" > b.team`)
	w.Commit("Secrets")
	return w
}

// noPlaintext looks through every object of the repository, under a ref or not.
func noPlaintext(w *testkit.World) {
	w.T.Helper()
	testkit.Equal(w.T, "plaintext in an object", strings.Contains(w.Git("cat-file", "--batch-all-objects", "--batch"), "HUSH"), false)
}

// editBoth is a plan whose tasks a and b begin at one commit, and each replace a word in both files.
func editBoth(w *testkit.World, a, b string) string {
	w.Script("edit", `touch ~/began-$2; until [ -e ~/began-a ] && [ -e ~/began-b ]; do sleep 0.1; done; sed -i "s/$1/HUSH-$2/" *.secret *.team`)
	w.Write("../plan.yaml", "name: both\nconcurrency: 2\nverify: test $(wc -l < b.team) = 4\ntasks:\n"+
		"  - {id: a, run: edit "+a+" a}\n  - {id: b, run: edit "+b+" b}\n")
	return "../plan.yaml"
}

func TestTasksEditDifferentLinesOfAnEncryptedFile(t *testing.T) {
	w := encrypted(t)
	w.OK("run", editBoth(w, "one", "two"))
	w.Commit("Moved")
	w.OK("land", "both")
	testkit.Equal(t, "the files", w.Read("it's a.secret")+w.Read("b.team"), strings.Repeat("HUSH-a\n\n\nHUSH-b\n", 2))
	testkit.Equal(t, "changes", w.Git("status", "--porcelain"), "")
	noPlaintext(w)
	w.OK("gc", "--older-than", "0s")
	w.Sh("cmp ../key .git/git-crypt/keys/default; cmp ../team-key .git/git-crypt/keys/team")
}

func TestTasksConflictOnOneLineOfAnEncryptedFile(t *testing.T) {
	w := encrypted(t)
	r := w.Run("run", editBoth(w, "one", "one"))
	testkit.Equal(t, "exit status", r.Status, 1)
	testkit.Contains(t, r.Stdout+r.Stderr, "conflict", "b.team")
	noPlaintext(w)
}

func TestLockingInAWorktreeLeavesThePersonsKey(t *testing.T) {
	w := encrypted(t)
	w.OK("start", "--worktree", "--name", "locks", "--", "git-crypt lock --all")
	w.Run("wait", "locks")
	w.Sh("cmp ../key .git/git-crypt/keys/default")
}

func TestWorkIsNotSealedWhileItsRepositoryIsLocked(t *testing.T) {
	w := encrypted(t)
	w.Script("work", "echo HUSH > new.secret; touch ~/began; until [ -e ~/locked ]; do sleep 0.1; done")
	w.OK("start", "--worktree", "--name", "late", "--", "work")
	testkit.Eventually(t, "the job", func() bool { return w.Exists("../home/began") })
	w.Sh("git-crypt lock --all; touch ~/locked")
	w.Run("wait", "late")
	noPlaintext(w)

	w.Sh("git-crypt unlock ../key ../team-key")
	w.OK("resume", "late", "--", "true")
	w.OK("wait", "late")
	w.OK("land", "late")
	testkit.Equal(t, "the file", w.Read("new.secret"), "HUSH\n")
	noPlaintext(w)
}

func TestALockedRepositoryStaysEncrypted(t *testing.T) {
	w := encrypted(t)
	w.Sh("git-crypt lock --all")
	w.Write("../plan.yaml", "name: locked\nverify: grep -q GITCRYPT b.team\ntasks: [{id: a, run: touch plain}]\n")
	w.OK("run", "../plan.yaml")
	w.OK("land", "locked")
	testkit.Equal(t, "what landed", w.Git("diff", "--name-only", "HEAD~1"), "plain")
}
