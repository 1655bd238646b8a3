package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"oarlock/internal/problem"
	"oarlock/internal/proc"
)

// Error is a git command that failed.
type Error struct {
	Verb   string
	Status int // -1 if it did not exit by itself
	Stderr string
	cause  error
}

func (e *Error) Error() string {
	return fmt.Sprintf("git %s: %s", e.Verb, cmp.Or(e.Stderr, e.cause.Error()))
}

// Unwrap gives ENOSPC for a full disk, so that callers treat git's writes like their own.
func (e *Error) Unwrap() error {
	if strings.Contains(e.Stderr, "No space left on device") || strings.Contains(e.Stderr, "Out of diskspace") {
		return syscall.ENOSPC
	}
	return e.cause
}

// Exited reports whether err is git exiting with that status, which many commands use for "no".
func Exited(err error, status int) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Status == status
}

// Cmd is a git command that is not started yet. Its Stdin and Env may be changed.
type Cmd struct {
	*exec.Cmd
	// Warnings is what git has written to stderr, once Bytes has returned.
	Warnings string

	verb string
}

// Command prepares git for this checkout. It never prompts, signs or runs a hook, reads pathspecs
// literally, and syncs the objects and refs that it writes.
func (c Checkout) Command(ctx context.Context, args ...string) *Cmd {
	cmd := c.UserCommand(ctx, args...)
	cmd.Args = slices.Insert(cmd.Args, 1,
		"--no-optional-locks", "--literal-pathspecs", "--no-replace-objects",
		"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.ignoreStat=false",
		// A recent git also takes hooks from its settings. These are the ones that oarlock's commands would fire.
		"-c", "hook.reference-transaction.enabled=false", "-c", "hook.post-index-change.enabled=false",
		"-c", "hook.post-checkout.enabled=false", "-c", "hook.post-merge.enabled=false", "-c", "hook.pre-push.enabled=false",
		"-c", "commit.gpgSign=false", "-c", "tag.gpgSign=false",
		"-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "reftable.lockTimeout=30000", // one lock for all refs
		"-c", "core.safecrlf=false", "-c", "core.fsync=committed", "-c", "color.ui=false")
	cmd.Env = append(cmd.Env, "GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=true", "LC_ALL=C")
	// Outside the terminal's session nothing can prompt, and Ctrl-C cannot cut a write in half.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// UserCommand prepares git with the user's own hooks, signing and credentials.
// It is only for what the user asked to have done in their name, such as a push.
func (c Checkout) UserCommand(ctx context.Context, args ...string) *Cmd {
	location := []string{"--git-dir=" + c.GitDir}
	if c.Root != "" {
		location = append(location, "--work-tree="+c.Root)
	}
	cmd := exec.CommandContext(ctx, "git", append(location, args...)...)
	cmd.Dir = cmp.Or(c.Root, c.GitDir)
	cmd.Env = WithoutLocation(os.Environ())
	if c.index != "" {
		cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+c.index)
	}
	if c.lock != nil {
		cmd.ExtraFiles = []*os.File{c.lock}
	}
	// On TERM git removes its lock files; on KILL it would leave them.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	return &Cmd{Cmd: cmd, verb: verb(args)}
}

// verb is the subcommand, after any options of git's own.
func verb(args []string) string {
	for i := 0; i < len(args); i++ {
		if args[i] == "-c" {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			return args[i]
		}
	}
	return ""
}

// Bytes runs the command and returns its output, also when it fails.
func (c *Cmd) Bytes() ([]byte, error) {
	var stdout, stderr bytes.Buffer
	c.Stderr = &stderr
	if c.Stdout == nil {
		c.Stdout = &stdout
	}
	err := proc.Run(c.Cmd)
	c.Warnings = stderr.String()
	switch {
	case err == nil:
		return stdout.Bytes(), nil
	case errors.Is(err, exec.ErrNotFound):
		return nil, problem.New(problem.Failed, "git is not on PATH").WithHint("install git %s or later", MinVersion)
	}
	// Go blames the program for a folder that it could not enter.
	if _, missing := os.Stat(c.Dir); c.Process == nil && c.Dir != "" && errors.Is(missing, fs.ErrNotExist) {
		return nil, problem.New(problem.Failed, "%s is gone", c.Dir).WithHint("if it was moved or renamed, put it back and try again")
	}
	return stdout.Bytes(), &Error{Verb: c.verb, Status: c.ProcessState.ExitCode(), Stderr: strings.TrimSpace(stderr.String()), cause: err}
}

// Text is Bytes without the last newline.
func (c *Cmd) Text() (string, error) {
	out, err := c.Bytes()
	return strings.TrimSuffix(string(out), "\n"), err
}

// Run runs git and returns its output without the last newline.
func (c Checkout) Run(ctx context.Context, args ...string) (string, error) {
	return c.Command(ctx, args...).Text()
}

// List runs a git command that was given -z, and returns its entries.
func (c Checkout) List(ctx context.Context, args ...string) ([]string, error) {
	return c.Command(ctx, args...).List()
}

// Given has the command read items, each followed by end.
func (c *Cmd) Given(items []string, end string) *Cmd {
	if len(items) > 0 {
		c.Stdin = strings.NewReader(strings.Join(items, end) + end)
	}
	return c
}

// List returns the entries of a command that was given -z.
func (c *Cmd) List() ([]string, error) {
	out, err := c.Bytes()
	if err != nil || len(out) == 0 {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"), nil
}

// MinVersion is the first git whose merge-tree merges without a work tree.
const MinVersion = "2.38"

// WithoutLocation returns env without the variables that would point git at another repository,
// index or object store, or change how it reads a path.
func WithoutLocation(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		switch name {
		case "GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX",
			"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE",
			"GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_CONFIG", "GIT_EXTERNAL_DIFF",
			"GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS":
			return true
		}
		return false
	})
}
