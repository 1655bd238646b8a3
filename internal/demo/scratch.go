package demo

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"oarlock/internal/git"
	"oarlock/internal/proc"
	"oarlock/internal/standin"
	"oarlock/internal/text"
)

//go:embed shop
var shop embed.FS

// marker is the variable by which the demo knows its own processes.
const marker = "OARLOCK_DEMO"

// scratch is a temporary repository, home and store.
type scratch struct {
	root, repo string
	// scripted has the stand-in as claude, and nothing of the user's settings. real has the user's CLIs and their logins.
	scripted, real []string
}

func newScratch() (*scratch, error) {
	root, err := os.MkdirTemp("", "oarlock-demo-")
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, err
	}
	s := &scratch{root: root, repo: filepath.Join(root, "shop")}
	own := []string{marker + "=" + root, "OARLOCK_HOME=" + s.path("state"), "PATH=" + s.path("bin") + ":" + os.Getenv("PATH")}
	s.real = append(git.WithoutLocation(os.Environ()), own...)
	s.scripted = slices.Concat(own, []string{
		"PATH=" + s.path("scripted") + ":" + s.path("bin") + ":" + os.Getenv("PATH"), "HOME=" + s.path("home"), "TMPDIR=" + root, "GIT_CONFIG_NOSYSTEM=1",
	})
	return s, nil
}

func (s *scratch) path(elem ...string) string {
	return filepath.Join(append([]string{s.root}, elem...)...)
}

func (s *scratch) build(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// A copy, since init refuses the binary that `go run` builds.
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	files, _ := fs.Sub(shop, "shop") // it is embedded
	err = errors.Join(
		os.CopyFS(s.repo, files), os.Mkdir(s.path("bin"), 0o700), os.Mkdir(s.path("scripted"), 0o700),
		os.MkdirAll(s.path("home", ".config", "oarlock"), 0o700),
		os.WriteFile(s.path("home", ".config", "oarlock", "config.yaml"), []byte("keepAwake: false\nnotifications: false\nautoGC: false\n"), 0o600),
		os.WriteFile(s.path("bin", "oarlock"), program, 0o700), os.Symlink(s.path("bin", "oarlock"), s.path("scripted", standin.Program)))
	if err != nil {
		return err
	}
	_, err = output(s.command(ctx, s.scripted, "sh", "-ec", `git init -q -b main
git config user.name "oarlock demo"; git config user.email demo@localhost; git config commit.gpgSign false
git add -A; git commit -q -m "Open the shop"`))
	return err
}

// command runs outside the terminal's process group: on Ctrl-C the demo ends its processes itself, in order.
func (s *scratch) command(ctx context.Context, env []string, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.repo, env, &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func (s *scratch) oarlock(ctx context.Context, env []string, args ...string) *exec.Cmd {
	return s.command(ctx, env, s.path("bin", "oarlock"), args...)
}

// output is a command's stdout. Its error tells all that the command printed.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", text.Line(filepath.Base(cmd.Path)+" "+text.Shell(cmd.Args[1:]...), 80), err, out, &stderr)
	}
	return strings.TrimRight(string(out), "\n"), err
}

// read runs a command for its JSON.
func (s *scratch) read(ctx context.Context, value any, args ...string) error {
	out, err := output(s.oarlock(ctx, s.scripted, append([]string{"--json"}, args...)...))
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(out), value)
}

// until asks again and again, for at most a minute.
func until(ctx context.Context, what string, done func() bool) error {
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting for %s", what)
		}
	}
	return nil
}

// processes lists what the demo started and is alive.
func (s *scratch) processes() []proc.Info {
	all, _ := proc.List() // with no list there is nothing to end
	return slices.DeleteFunc(all, func(p proc.Info) bool { return p.Zombie || proc.Getenv(p.ID.PID, marker) != s.root })
}

// remove ends the demo's processes and removes its files.
func (s *scratch) remove() error {
	var killed []proc.ID
	err := until(context.Background(), "the demo's processes to end", func() bool {
		for _, p := range s.processes() {
			_ = p.ID.Signal(syscall.SIGKILL) // it may have just ended
			killed = append(killed, p.ID)
		}
		alive := len(killed)
		killed = slices.DeleteFunc(killed, proc.ID.Dead)
		return alive == 0
	})
	return errors.Join(err, os.RemoveAll(s.root))
}
