package testkit

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"oarlock/internal/git"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// World is a scratch machine. Nothing of the real user's environment is in it, and every process
// that was started in it ends with the test.
type World struct {
	T     testing.TB
	Root  string // holds all the rest
	Home  string // $HOME
	State string // $OARLOCK_HOME
	Bin   string // first on PATH
	Repo  string // a checkout of main, with one commit that adds README.md
	Dir   string // where commands run; at first Repo
	Env   []string

	user *syscall.Credential // nil for this process's
}

// New makes a World. On its PATH are oarlock, git and the system's tools, and no coding CLI.
func New(t testing.TB) *World {
	t.Helper()
	w := newWorld(t, t.TempDir())
	w.Write("README.md", "# shop\n")
	w.Commit("Start")
	t.Cleanup(w.EndProcesses)
	return w
}

func newWorld(t testing.TB, dir string) *World {
	t.Helper()
	root := Must(filepath.EvalSymlinks(dir))(t)
	in := func(name string) string { return filepath.Join(root, name) }
	w := &World{T: t, Root: root, Home: in("home"), State: in("state"), Bin: in("bin"), Repo: in("repo"), Dir: in("repo")}
	for _, dir := range []string{w.Home, w.Bin, w.Repo, in("tmp")} {
		OK(t, os.MkdirAll(dir, 0o755))
	}
	w.Link("git")
	w.Env = []string{
		"PATH=" + strings.Join([]string{w.Bin, filepath.Dir(Binary(t)), "/usr/bin", "/bin", "/usr/sbin", "/sbin"}, ":"),
		"HOME=" + w.Home, "OARLOCK_HOME=" + w.State, "TMPDIR=" + in("tmp"), "GIT_CONFIG_NOSYSTEM=1", "LANG=C.UTF-8", "TZ=UTC",
		worldVariable + "=" + root,
	}
	if withRace {
		// A detached shim or controller has nobody to see its stderr or its exit status.
		w.Env = append(w.Env, "GORACE=atexit_sleep_ms=0 log_path="+in("race"))
	}
	w.Write(filepath.Join(w.Home, ".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
	w.Write(filepath.Join(w.Home, ".config", "oarlock", "config.yaml"), "keepAwake: false\nnotifications: false\n")
	w.Git("init", "-q", "--template=")
	for _, dir := range []string{"hooks", "info"} {
		OK(t, os.Mkdir(filepath.Join(w.Repo, ".git", dir), 0o755))
	}
	return w
}

// worldVariable marks the processes of a world. With that prefix it also reaches the tmux server.
const worldVariable = "OARLOCK_TEST_WORLD"

// Link puts a program of this machine on the world's PATH, and fails the test if there is none.
func (w *World) Link(program string) {
	w.T.Helper()
	OK(w.T, os.Symlink(Must(exec.LookPath(program))(w.T), filepath.Join(w.Bin, program)))
}

// UseStandIn puts the scripted stand-in on PATH as claude. Package standin describes its scripts.
func (w *World) UseStandIn() *World {
	w.T.Helper()
	OK(w.T, os.Symlink(StandIn(w.T), filepath.Join(w.Bin, "claude")))
	return w
}

// Script puts a shell script on PATH.
func (w *World) Script(name, body string) {
	w.T.Helper()
	// Written by a child: a file that this process has open for writing may be inherited by a
	// parallel test's fork, and then cannot be run.
	cmd := w.Program("sh", "-c", `rm -f "$0" && cat > "$0" && chmod +x "$0"`, filepath.Join(w.Bin, name))
	cmd.Stdin = strings.NewReader("#!/bin/sh\n" + body + "\n")
	w.succeed(cmd)
}

// In is the same world with commands running in dir.
func (w *World) In(dir string) *World {
	other := *w
	other.Dir = w.Path(dir)
	return &other
}

// With is the same world with more variables, each NAME=value.
func (w *World) With(env ...string) *World {
	other := *w
	other.Env = slices.Concat(w.Env, env)
	return &other
}

// Path makes a path absolute, from Dir.
func (w *World) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(w.Dir, path)
}

// Write writes a file and the folders above it.
func (w *World) Write(path, content string) {
	w.T.Helper()
	OK(w.T, os.MkdirAll(filepath.Dir(w.Path(path)), 0o755))
	OK(w.T, os.WriteFile(w.Path(path), []byte(content), 0o644))
}

// Read reads a file.
func (w *World) Read(path string) string {
	w.T.Helper()
	return string(Must(os.ReadFile(w.Path(path)))(w.T))
}

// Exists reports whether there is anything at path.
func (w *World) Exists(path string) bool {
	_, err := os.Lstat(w.Path(path))
	return err == nil
}

// Program prepares a command in the world. A bare name is looked up in Bin first.
func (w *World) Program(name string, args ...string) *exec.Cmd {
	if own := filepath.Join(w.Bin, name); !strings.Contains(name, "/") && w.Exists(own) {
		name = own
	}
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = w.Dir, slices.Clone(w.Env)
	if w.user != nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: w.user}
	}
	return cmd
}

// Command prepares oarlock.
func (w *World) Command(args ...string) *exec.Cmd {
	if w.user != nil {
		return w.Program("oarlock", args...)
	}
	return w.Program(Binary(w.T), args...)
}

// DropRoot hands the world as it is now to a user with no privileges, if the tests run as root.
func (w *World) DropRoot() {
	w.T.Helper()
	const nobody = 65534
	if os.Getuid() != 0 {
		return
	}
	w.succeed(w.Program("cp", Binary(w.T), w.Bin))
	w.succeed(w.Program("chown", "-hR", "65534:65534", w.Root))
	OK(w.T, os.Chmod(filepath.Dir(w.Root), 0o755))
	w.user = &syscall.Credential{Uid: nobody, Gid: nobody}
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Exec runs a prepared command to its end.
func (w *World) Exec(cmd *exec.Cmd) Result {
	w.T.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Start()
	if err == nil {
		// A command that hangs fails its own test, and not all of them at the package's timeout.
		if _, isTest := w.T.(*testing.T); isTest {
			defer time.AfterFunc(4*time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
		}
		err = cmd.Wait()
	}
	if cmd.ProcessState == nil {
		w.T.Fatalf("%s: %v", cmd, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (w *World) succeed(cmd *exec.Cmd) string {
	w.T.Helper()
	r := w.Exec(cmd)
	if r.Status != 0 {
		w.T.Fatalf("%s: exit %d\n%s%s", cmd, r.Status, r.Stdout, r.Stderr)
	}
	return strings.TrimSuffix(r.Stdout, "\n")
}

// Run runs oarlock.
func (w *World) Run(args ...string) Result {
	w.T.Helper()
	return w.Exec(w.Command(args...))
}

// OK runs oarlock, which must succeed, and returns its output without the last newline.
func (w *World) OK(args ...string) string {
	w.T.Helper()
	return w.succeed(w.Command(args...))
}

// JSON runs oarlock with --json, reads its document into value and returns its exit status.
// An error document fails the test.
func (w *World) JSON(value any, args ...string) int {
	w.T.Helper()
	r := w.Run(append([]string{"--json"}, args...)...)
	var failure struct{ Error *struct{ Code string } }
	_ = json.Unmarshal([]byte(r.Stdout), &failure)
	if err := json.Unmarshal([]byte(r.Stdout), value); err != nil || failure.Error != nil {
		w.T.Fatalf("oarlock %q: exit %d, %v\n%s%s", args, r.Status, err, r.Stdout, r.Stderr)
	}
	return r.Status
}

// Git runs git, which must succeed, and returns its output without the last newline.
func (w *World) Git(args ...string) string {
	w.T.Helper()
	return w.succeed(w.Program("git", args...))
}

// Sh runs a shell script, which must succeed, and returns its output without the last newline.
func (w *World) Sh(script string) string {
	w.T.Helper()
	return w.succeed(w.Program("sh", "-ec", script))
}

// Commit commits everything and returns the commit.
func (w *World) Commit(message string) string {
	w.T.Helper()
	w.Git("add", "-A")
	w.Git("commit", "-q", "--allow-empty", "-m", message)
	return w.Git("rev-parse", "HEAD")
}

// Checkout is the checkout that holds Dir.
func (w *World) Checkout() git.Checkout {
	w.T.Helper()
	return Must(git.Find(w.Dir))(w.T)
}

// Store opens the world's store until the test ends.
func (w *World) Store() *store.Store {
	w.T.Helper()
	s := Must(store.Open(w.State))(w.T)
	w.T.Cleanup(func() { _ = s.Close() })
	return s
}

// Processes lists what was started in the world and still lives.
func (w *World) Processes() []proc.Info {
	w.T.Helper()
	return slices.DeleteFunc(Must(proc.List())(w.T), func(p proc.Info) bool {
		return p.Zombie || p.ID.PID == os.Getpid() || proc.Getenv(p.ID.PID, worldVariable) != w.Root
	})
}

// EndProcesses kills what was started in the world, and fails the test if any of it had a data race.
func (w *World) EndProcesses() {
	w.T.Helper()
	killed := []proc.ID{}
	Eventually(w.T, "the world's processes to end", func() bool {
		for _, p := range w.Processes() {
			_ = p.ID.Signal(syscall.SIGKILL)
			killed = append(killed, p.ID)
		}
		alive := len(killed)
		killed = slices.DeleteFunc(killed, proc.ID.Dead)
		return alive == 0
	})
	for _, report := range Must(filepath.Glob(filepath.Join(w.Root, "race.*")))(w.T) {
		w.T.Error(w.Read(report))
	}
}
