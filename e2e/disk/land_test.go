//go:build e2e && linux

package disk

import (
	"os"
	"syscall"
	"testing"

	"oarlock/internal/testkit"
)

// mount puts a disk of 8 MiB at a new folder.
func mount(w *testkit.World, dir string) {
	testkit.OK(w.T, os.MkdirAll(w.Path(dir), 0o755))
	testkit.OK(w.T, syscall.Mount("tmpfs", w.Path(dir), "tmpfs", 0, "size=8m"))
	w.T.Cleanup(func() { testkit.OK(w.T, syscall.Unmount(w.Path(dir), syscall.MNT_DETACH)) })
}

// bigWork is a job that needs 2 MiB for a file between two small ones.
func bigWork(w *testkit.World) {
	w.Sh("mkdir -p sub; echo old | tee a.txt big.bin sub/z.txt")
	w.Commit("Files")
	w.OK("start", "--worktree", "--name", "big", "--", "echo new | tee a.txt sub/z.txt added.txt; head -c 2M /dev/urandom > big.bin")
	w.OK("wait", "big")
	w.Write("README.md", "mine\n")
}

func refusedWhole(w *testkit.World, words ...string) {
	w.T.Helper()
	testkit.Contains(w.T, w.Run("--json", "land", "big").Stdout, words...)
	testkit.Equal(w.T, "changes", w.Git("--no-optional-locks", "status", "--porcelain"), " M README.md")
}

func landsWhole(w *testkit.World) {
	w.T.Helper()
	w.OK("land", "big")
	testkit.Equal(w.T, "changes", w.Git("status", "--porcelain"), " M README.md")
	testkit.Equal(w.T, "files", w.Sh("cat a.txt sub/z.txt README.md; wc -c < big.bin"), "new\nnew\nmine\n2097152")
}

func TestLandingOnAFullDiskLeavesTheCheckoutAsItWas(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	for _, checkout := range []string{
		"git clone -q . ../small/shop",
		"git switch -q --detach; git worktree add -q ../small/shop main", // its git directory is on another disk
	} {
		w := testkit.New(t)
		mount(w, "../small")
		w.Sh(checkout)
		w = w.In("../small/shop")
		bigWork(w)
		for _, free := range []string{"0", "8K", "1M"} {
			w.Sh("cat /dev/zero >> ../ballast 2>/dev/null || truncate -s -" + free + " ../ballast")
			refusedWhole(w, "disk_pressure_unrecoverable")
		}
		w.Sh("rm ../ballast")
		landsWhole(w)
	}
}

func TestLandingInAReadOnlyFolderLeavesTheCheckoutAsItWas(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	w := testkit.New(t)
	mount(w, "sub")
	bigWork(w)
	w.Sh("mount -o remount,ro sub")
	refusedWhole(w, "read-only file system", "the checkout is as it was;")
	w.Sh("mount -o remount,rw sub")
	landsWhole(w)
}
