package worktree_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"oarlock/internal/git"
	"oarlock/internal/store"
	. "oarlock/internal/testkit"
	"oarlock/internal/worktree"
)

const sealRef = "refs/oarlock/test/seal"

type fixture struct {
	*World
	t     *testing.T
	store *store.Store
}

func setUp(t *testing.T) fixture {
	t.Parallel()
	w := New(t)
	w.Write(".gitignore", ".env\nsecret\nbuild/\nnode_modules/\n")
	w.Write("src/a.go", "package a\n")
	w.Commit("More")
	return fixture{w, t, w.Store()}
}

func (f fixture) spec(name string) worktree.Spec {
	return worktree.Spec{Repo: f.Checkout().Repo, Path: f.store.Path("worktrees", name), Owner: "owner", Commit: f.Git("rev-parse", "HEAD")}
}

func (f fixture) create() (*worktree.Tree, *World) {
	tree := Must(worktree.Create(f.t.Context(), f.store, f.spec("one")))(f.t)
	return tree, f.In(tree.Root)
}

func (f fixture) seal(tree *worktree.Tree) (worktree.Seal, error) {
	return tree.Seal(f.t.Context(), worktree.SealOptions{Ref: sealRef, Message: "Seal"})
}

func (f fixture) sealed() string {
	return f.Git("diff", "--name-status", "--no-renames", "main", sealRef)
}

func TestSealHoldsEveryKindOfChange(t *testing.T) {
	f := setUp(t)
	tree, in := f.create()
	in.Sh(`echo committed > c; git add c; git commit -qm own
		git update-index --assume-unchanged README.md; echo hidden >> README.md
		rm -r src; echo file > src; echo new > ':(x) -odd name'; mkdir build; echo x > build/out
		touch "$(git rev-parse --git-dir)/index.lock"; echo broken > .git`)
	Must(f.seal(tree))(t)
	Equal(t, "sealed", f.sealed(), "A\t:(x) -odd name\nM\tREADME.md\nA\tc\nA\tsrc\nD\tsrc/a.go")

	OK(t, tree.Release(t.Context()))
	Equal(t, "worktrees", strings.Count(f.Git("worktree", "list"), "\n"), 0)
	Equal(t, "left", len(Must(os.ReadDir(f.store.Path("worktrees")))(t)), 0)
	Equal(t, "records", len(Must(store.Get(f.store, (*store.Tx).AllResources))(t)), 0)
}

func TestSealMovesOnlyItsOwnBranch(t *testing.T) {
	f := setUp(t)
	spec := f.spec("one")
	spec.Branch = "oarlock/job"
	tree := Must(worktree.Create(t.Context(), f.store, spec))(t)
	Equal(t, "an empty seal", Must(f.seal(tree))(t).To, spec.Commit)

	in := f.In(tree.Root)
	in.Write("first", "")
	first := in.Commit("On the branch")
	in.Sh("git switch -qc theirs main; echo x > second")
	seal := Must(f.seal(tree))(t)
	Equal(t, "the other branch", f.Git("rev-parse", "theirs"), spec.Commit)
	Equal(t, "its branch", f.Git("rev-parse", "oarlock/job"), seal.To)
	Equal(t, "what it left", f.Git("rev-parse", git.LeftRef("owner", first)), first)
}

func TestCopiedFilesAreNeverSealed(t *testing.T) {
	f := setUp(t)
	f.Sh(`echo KEY=1 > .env; chmod 640 .env; echo s > secret; echo n > notes.txt
		printf '\357\273\277# mine\r\n.env\r\nnotes.txt\r\n' > .worktreeinclude`)
	files := Must(worktree.ToCopy(t.Context(), f.Checkout(), nil))(t)
	Equal(t, "to copy", strings.Join(files, ","), ".env")

	tree, in := f.create()
	OK(t, tree.Copy(f.Repo, files))
	Equal(t, "mode", Must(os.Stat(in.Path(".env")))(t).Mode(), 0o640)
	in.Sh(": > .gitignore; git add -A; git commit -qm all")
	Must(f.seal(Must(worktree.Find(f.store, tree.Root))(t)))(t)
	Equal(t, "sealed", f.sealed(), "M\t.gitignore")
}

func TestResetKeepsOnlyIgnoredCache(t *testing.T) {
	f := setUp(t)
	tree, in := f.create()
	in.Sh(`git switch -qc theirs; git update-index --skip-worktree README.md; echo x >> README.md
		mkdir -p node_modules/x build/keep build/drop cache; touch node_modules/x/y build/keep/a build/drop/b cache/c secret; rm .git`)
	f.Write("next", "")
	next := f.Commit("Next")
	OK(t, tree.Reset(t.Context(), next, func(path string) bool {
		return path == "node_modules" || path == "build/keep" || path == "cache"
	}))
	Equal(t, "files", in.Sh("find . -type f | LC_ALL=C sort | xargs"),
		"./.git ./.gitignore ./README.md ./build/keep/a ./next ./node_modules/x/y ./src/a.go")
	Equal(t, "README", in.Read("README.md"), "# shop\n")
	Equal(t, "HEAD", in.Git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD"), next+"\nHEAD")

	OK(t, tree.Reset(t.Context(), next, nil))
	Equal(t, "left", in.Git("status", "--porcelain", "--ignored"), "")
}

func TestWhatCannotBeSealedKeepsItsTree(t *testing.T) {
	for name, change := range map[string]string{
		"edited submodule":    "echo x >> lib/f",
		"committed submodule": "cd lib; echo x >> f; git commit -qam x; cd ..; git commit -qam bump",
		"nested repository":   "git init -q lib2",
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			f.Sh(`git init -q ../lib; cd ../lib; echo lib > f; git add f; git commit -qm lib; cd ../repo
				git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm sub; rm -rf ../lib`)
			config := f.Read(".git/config")
			tree, in := f.create()
			Equal(t, "the submodule", in.Read("lib/f"), "lib\n")
			Equal(t, "the user's config", f.Read(".git/config"), config)

			in.Sh("echo y > other; " + change)
			_, err := f.seal(tree)
			if unsealed, ok := errors.AsType[*worktree.UnsealedError](err); !ok || !strings.HasPrefix(unsealed.Paths[0], "lib") {
				t.Fatalf("got %v", err)
			}
			Contains(t, f.sealed(), "A\tother")
			tree = Must(worktree.Find(f.store, tree.Root))(t)
			if tree.Release(t.Context()) == nil || tree.Reset(t.Context(), tree.Base, nil) == nil || !in.Exists("other") {
				t.Fatal("the tree was not kept")
			}

			in.Sh("rm -rf lib2; git reset -q --hard main; git -C lib reset -q --hard $(git rev-parse main:lib)")
			Must(f.seal(tree))(t)
			OK(t, tree.Release(t.Context()))
		})
	}
}

func TestFailedReleaseStaysOnRecord(t *testing.T) {
	f := setUp(t)
	tree, in := f.create()
	f.Git("worktree", "lock", tree.Root)
	if tree.Release(t.Context()) == nil || !in.Exists("README.md") {
		t.Fatal("a locked worktree was removed")
	}
	Contains(t, string(Must(store.Get(f.store, (*store.Tx).Unreleased))(t)[0].Failure), "git worktree unlock")
	f.Git("worktree", "unlock", tree.Root)
	OK(t, tree.Release(t.Context()))
	Equal(t, "unreleased", len(Must(store.Get(f.store, (*store.Tx).Unreleased))(t)), 0)
}

func TestCreateAgain(t *testing.T) {
	f := setUp(t)
	tree, in := f.create()
	in.Write("work", "")
	f.create()
	Equal(t, "a whole tree keeps its work", in.Exists("work"), true)

	// As after a kill before the second record.
	tree.GitDir = ""
	OK(t, f.store.Write(func(tx *store.Tx) error { return tx.Own(tree.Resource()) }))
	OK(t, os.Remove(in.Path("README.md")))
	f.create()
	Equal(t, "a half-made tree is made anew", in.Exists("README.md"), true)
	Equal(t, "entries", len(Must(os.ReadDir(f.Path(".git/worktrees")))(t)), 1)
}

func TestManyAtOnceBesideAConfigLock(t *testing.T) {
	f := setUp(t)
	f.Write(".git/config.lock", "")
	var all errgroup.Group
	for i := range 20 {
		spec := f.spec(fmt.Sprint(i))
		all.Go(func() error {
			tree, err := worktree.Create(t.Context(), f.store, spec)
			if err != nil {
				return err
			}
			return tree.Release(t.Context())
		})
	}
	OK(t, all.Wait())
	Equal(t, "the foreign lock", f.Exists(".git/config.lock"), true)
}

func TestAFolderThatCannotBeReadKeepsItsTree(t *testing.T) {
	f := setUp(t)
	tree, in := f.create()
	in.Sh("mkdir closed build; touch closed/work; chmod 0 closed build")
	defer in.Sh("chmod 700 closed build")
	if _, err := os.ReadDir(in.Path("closed")); err == nil {
		t.Skip("root can read any folder")
	}
	_, err := f.seal(tree)
	Contains(t, fmt.Sprint(err), "closed cannot be sealed")
	Equal(t, "what is not ignored", strings.Join(tree.Unsealed, " "), "closed")
}
