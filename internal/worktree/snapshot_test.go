package worktree_test

import (
	"path/filepath"
	"strings"
	"testing"

	"oarlock/internal/git"
	. "oarlock/internal/testkit"
	"oarlock/internal/worktree"
)

func TestASnapshotHasWhatASealWouldAndLeavesTheIndexAlone(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Write(".gitignore", "built\n")
	spec := worktree.Spec{Repo: w.Checkout().Repo, Path: filepath.Join(w.State, "worktrees", "a"), Owner: "run", Commit: w.Commit("Ignore")}
	tree := Must(worktree.Create(t.Context(), w.Store(), spec))(t)
	w.Write("secret", "copied, and not ignored")
	OK(t, tree.Copy(w.Repo, []string{"secret"}))
	in := w.In(tree.Root)
	in.Sh("echo 1 > staged; git add staged secret; echo 2 > staged; echo 3 > 'new file'; rm README.md; touch built; git init -q nested")
	before := in.Git("status", "--porcelain")

	snapshot := Must(tree.Snapshot(t.Context(), worktree.Work{}))(t).Files
	Equal(t, "files", in.Git("ls-tree", "-r", "--name-only", snapshot), ".gitignore\nnew file\nstaged")
	Equal(t, "content", in.Git("show", snapshot+":staged"), "2")
	Equal(t, "status", in.Git("status", "--porcelain"), before)
}

func TestFilesToCopyComeFromAFolderOrACheckout(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Write(".worktreeinclude", "\ufeff.env\r\n")
	w.Write(".gitignore", ".env\n")
	commit := w.Commit("Include")
	w.Sh("git clone -q --bare . ../bare.git; mkdir -p ../folder/api; touch .env ../folder/api/.env ../folder/notes.md")
	bare := filepath.Join(w.Root, "bare.git")
	list := func(folder string, patterns []string) string {
		return strings.Join(Must(worktree.ToCopyFromFolder(t.Context(), git.Checkout{Root: folder, GitDir: bare, Repo: bare}, commit, patterns))(t), " ")
	}
	Equal(t, "by the commit's patterns", list(filepath.Join(w.Root, "folder"), nil), "api/.env")
	Equal(t, "by the plan's", list(filepath.Join(w.Root, "folder"), []string{"*.md"}), "notes.md")
	Equal(t, "of a checkout, only what it ignores", list(w.Repo, []string{"*.md", ".env"}), ".env")
}
