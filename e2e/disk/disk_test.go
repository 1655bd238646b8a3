//go:build e2e && linux

package disk

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"oarlock/internal/store"
	"oarlock/internal/testkit"
)

// inOwnMounts runs the test again in a mount namespace of its own, and reports whether this is that run.
// Its mounts are seen by nothing else, and end with it.
func inOwnMounts(t *testing.T) bool {
	t.Helper()
	const marker = "E2E_OWN_MOUNTS"
	if os.Getenv(marker) != "" {
		return true
	}
	t.Parallel()
	testkit.Binary(t)
	args := []string{"--mount", testkit.Must(os.Executable())(t), "-test.run=^" + t.Name() + "$", "-test.v"}
	if os.Getuid() != 0 {
		args = append([]string{"--map-root-user"}, args...)
	}
	cmd := exec.Command("unshare", args...)
	cmd.Env = append(os.Environ(), marker+"=1")
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

// smallDisk is a world whose home is on a disk of 24 MiB.
type smallDisk struct {
	*testkit.World
	ballast string
}

func newSmallDisk(t *testing.T) smallDisk {
	w := testkit.New(t)
	testkit.OK(t, os.Mkdir(w.State, 0o700))
	testkit.OK(t, syscall.Mount("tmpfs", w.State, "tmpfs", 0, "size=24m"))
	t.Cleanup(func() { testkit.OK(t, syscall.Unmount(w.State, syscall.MNT_DETACH)) })
	return smallDisk{w, filepath.Join(w.State, "ballast")}
}

// fill is a script that takes all the space that is left.
func (d smallDisk) fill() string { return "cat /dev/zero >> " + d.ballast + " 2>/dev/null || true" }

func (d smallDisk) expect(status int, args ...string) gjson.Result {
	d.T.Helper()
	r := d.Run(append([]string{"--json"}, args...)...)
	if r.Status != status {
		d.T.Fatalf("oarlock %q: %+v", args, r)
	}
	return gjson.Parse(r.Stdout)
}

// logged runs a job that logs so many MiB, and returns its log.
func (d smallDisk) logged(name string, mib, status int) string {
	d.OK("start", "--name", name, "--", fmt.Sprintf("yes | head -c %dM; exit %d", mib, status))
	return d.expect(status, "wait", name).Get("logPath").Str
}

// hungryPlan's second task fills the disk, once, and then needs 2 MiB.
func (d smallDisk) hungryPlan() string {
	plan := filepath.Join(d.Home, "plan.yaml")
	d.Write(plan, fmt.Sprintf(`name: hungry
tasks:
  - {id: first, run: "echo ran >> $HOME/first.count; echo one > one.txt"}
  - id: second
    needs: [first]
    run: |
      if mkdir $HOME/filled 2>/dev/null; then echo early > early.txt; %s; fi
      head -c 2M /dev/zero > big.bin
`, d.fill()))
	return plan
}

func (d smallDisk) checkWhole(record gjson.Result) {
	d.T.Helper()
	testkit.Equal(d.T, "status", record.Get("status").Str, "succeeded")
	testkit.Equal(d.T, "attempts", record.Get("tasks.#.attempts").Raw, "[1,1]")
	testkit.Equal(d.T, "size", d.Git("cat-file", "-s", "oarlock/hungry:big.bin"), "2097152")
	testkit.Equal(d.T, "files", d.Git("show", "oarlock/hungry:one.txt", "oarlock/hungry:early.txt"), "one\nearly")
	testkit.Equal(d.T, "the finished task", d.Read(filepath.Join(d.Home, "first.count")), "ran\n")
}

func TestARunContinuesAfterGCFreesJustEnough(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	d := newSmallDisk(t)
	d.Sh("echo minFree: 4MiB >> $HOME/.config/oarlock/config.yaml")
	worked := func(name string, mib, status int) (worktree string) {
		d.OK("start", "--worktree", "--name", name, "--", fmt.Sprintf("yes | head -c %dM > made.txt; exit %d", mib, status))
		return d.expect(status, "wait", name).Get("worktree").Str
	}
	failed, oldest, newest := worked("failed", 1, 1), worked("oldest", 7, 0), worked("newest", 5, 0)

	d.checkWhole(d.expect(0, "run", d.hungryPlan()))
	testkit.Equal(t, "worktrees left", fmt.Sprint(d.Exists(failed), d.Exists(oldest), d.Exists(newest)), "true false true")
	d.expect(0, "doctor")
}

func TestADryRunSaysWhereGCWillStop(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	d := newSmallDisk(t)
	for _, name := range []string{"a", "b", "c", "d"} {
		d.logged(name, 4, 0)
	}
	for _, dry := range []string{"--dry-run=true", "--dry-run=false"} {
		testkit.Equal(t, dry, d.expect(0, "gc", "--min-free", "12MiB", dry).Get("[removed.#.name,kept.#.name]").Raw, `[["a","b"],["c","d"]]`)
	}
}

func TestARunStopsOnAFullDiskAndResumesWhole(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	d := newSmallDisk(t)
	record := d.expect(1, "run", d.hungryPlan())
	testkit.Equal(t, "reason", record.Get("reason").Str, "disk_pressure_unrecoverable")
	testkit.Contains(t, record.Get("halt.hint").Str, "oarlock resume hungry")

	// The gc that a person runs to make room leaves the run that waits for it.
	testkit.Equal(t, "kept", d.expect(0, "gc").Get(`kept.#(name=="hungry").reason`).Str, "interrupted")
	testkit.OK(t, os.Remove(d.ballast))
	d.checkWhole(d.expect(0, "resume", "hungry"))
	d.expect(0, "doctor")
}

func TestTheReserveLetsAShimAndGCWork(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	d := newSmallDisk(t)
	d.OK("start", "--name", "flood", "--", "yes")
	record := d.expect(1, "wait", "flood")
	testkit.Equal(t, "its end", record.Get("[status,exitReason]").Raw, `["failed","disk-full"]`)

	// As after a reboot, SQLite has to make its index anew, and cannot even read.
	testkit.Eventually(t, "the shim's exit", func() bool { return len(d.Processes()) == 0 })
	testkit.OK(t, os.Remove(store.File(d.State)+"-shm"))
	d.Sh(d.fill())
	d.expect(0, "jobs")
	d.Sh(d.fill())
	testkit.Equal(t, "a write", d.expect(1, "note", strings.Repeat("long ", 10_000)).Get("error.code").Str, "disk_pressure_unrecoverable")
	a := d.Agent()
	hooked := a.Write("edited.txt", "text")
	testkit.Equal(t, "a hook", fmt.Sprint(hooked.Status, hooked.Denied, d.Exists("edited.txt")), "0true")
	a.Kill()
	testkit.Equal(t, "removed", d.expect(0, "gc").Get("removed.#.name").Raw, `["flood"]`)
	testkit.Equal(t, "the reserve", len(testkit.Must(filepath.Glob(d.State+"/reserve.*"))(t)), 4)
	d.expect(0, "note", "there is room again")
}

func TestAMountKeepsAWorktreeUntilALaterGC(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	d := newSmallDisk(t)
	d.Write(".gitignore", "mounted/\n")
	d.Write("plan.yaml", `name: mounting
tasks:
  - {id: a, run: "touch a; mkdir mounted; mount -t tmpfs none mounted; echo theirs > mounted/file; echo -n $PWD/mounted > $HOME/where"}
`)
	d.Commit("Plan")
	testkit.Equal(t, "the run", d.expect(0, "run", "plan.yaml").Get("[status,cleanupIncomplete]").Raw, `["succeeded",true]`)
	mounted := d.Read(filepath.Join(d.Home, "where"))
	testkit.Contains(t, d.OK("status"), "mounting")
	testkit.Contains(t, d.expect(1, "doctor").Raw, "something is mounted")
	testkit.Equal(t, "gc", d.expect(1, "gc").Get("cleanupIncomplete").Bool(), true)
	testkit.Equal(t, "the mount's file", d.Read(mounted+"/file"), "theirs\n")

	testkit.OK(t, syscall.Unmount(mounted, 0))
	testkit.Equal(t, "gc", d.expect(0, "gc", "--min-free", "0").Get("cleanupIncomplete").Bool(), false)
	testkit.Equal(t, "the run", d.expect(0, "show", "mounting").Get("[status,cleanupIncomplete]").Raw, `["succeeded",false]`)
	testkit.Equal(t, "the worktree is left", d.Exists(filepath.Dir(mounted)), false)
}
