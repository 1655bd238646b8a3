// Package sandbox confines a command to its worktree: with bubblewrap on Linux, and with Seatbelt on macOS.
// A command sees nothing that this package does not name, so no list of secrets has to be complete.
package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// Policy is what a plan allows beyond the least. A nil policy means no sandbox.
type Policy struct {
	Read    []string `json:"read,omitzero"` // absolute, or from ~/
	Write   []string `json:"write,omitzero"`
	Env     []string `json:"env,omitzero"`
	Network bool     `json:"network,omitzero"`
}

// ForSetup has the network, from which a setup fetches what the other commands need.
func (p *Policy) ForSetup() *Policy {
	if p == nil {
		return nil
	}
	online := *p
	online.Network = true
	return &online
}

// Exceeds reports whether p allows anything that other does not name.
func (p *Policy) Exceeds(other *Policy) bool {
	if p == nil || other == nil {
		return other != nil
	}
	beyond := func(these, those []string) bool {
		return slices.ContainsFunc(these, func(item string) bool { return !slices.Contains(those, item) })
	}
	return p.Network && !other.Network || beyond(p.Write, other.Write) || beyond(p.Env, other.Env) || beyond(p.Read, slices.Concat(other.Read, other.Write))
}

// Unavailable is the problem of a machine that cannot enforce a sandbox.
const Unavailable problem.Code = "sandbox_unavailable"

const onMac = runtime.GOOS == "darwin"

// Mechanism names what confines a command on this system.
func Mechanism() string {
	if onMac {
		return "Seatbelt"
	}
	return "bubblewrap"
}

func findProgram() (string, error) {
	if onMac {
		return "/usr/bin/sandbox-exec", nil
	}
	program, err := exec.LookPath("bwrap")
	if err != nil {
		return "", problem.New(Unavailable, "the sandbox cannot be enforced here: there is no bwrap on PATH").
			WithHint("install bubblewrap, as with: apt install bubblewrap")
	}
	return program, nil
}

// works spares a controller the trial before each of its steps.
var works atomic.Bool

// Check tries an empty sandbox, and says why there can be none.
func Check(ctx context.Context) error {
	if works.Load() {
		return nil
	}
	program, err := findProgram()
	if err != nil {
		return err
	}
	trial := Box{Dir: "/", Mounts: systemView(nil).sorted()}
	args, hint := trial.bubblewrapArgs(isolation{network: true}), "let bwrap make user namespaces: see docs/sandbox.md"
	if onMac {
		args, hint = []string{"-p", trial.seatbeltProfile(nil)}, "run oarlock outside any other sandbox"
	}
	if out, err := exec.CommandContext(ctx, program, append(args, "/bin/sh", "-c", ":")...).CombinedOutput(); err != nil {
		return problem.New(Unavailable, "the sandbox cannot be enforced here: %s", cmp.Or(text.Line(string(out), 300), err.Error())).WithHint("%s", hint)
	}
	works.Store(true)
	return nil
}

// Request is a command to confine.
type Request struct {
	Policy
	Tree    git.Checkout // through its private git directory
	Dir     string
	Args    []string
	Env     []string // all that it would get without a sandbox
	Given   []string // the names in Env that the plan or oarlock has set
	Files   []string // what oarlock has written for it to read
	Hidden  []string // folders that it must not see, even among the system's
	Oarlock string
}

// Box is a command with all that it may see. It holds no secret, so it can be stored.
type Box struct {
	Program string       `json:"program"` // bwrap or sandbox-exec
	Oarlock string       `json:"oarlock"`
	Tree    git.Checkout `json:"tree"`
	Dir     string       `json:"dir"`
	Args    []string     `json:"args"`
	Home    string       `json:"home"`
	Mounts  []mount      `json:"mounts"`
	Named   []string     `json:"named"` // the variables that it gets beside the harmless ones
	Network bool         `json:"network"`
}

// NewBox works out what a command may see.
func NewBox(r Request) (*Box, error) {
	if !r.Tree.IsPrivate() {
		return nil, problem.New(Unavailable, "the sandbox cannot be enforced in %s, which is no whole worktree of oarlock's", r.Dir)
	}
	b := &Box{Oarlock: r.Oarlock, Tree: r.Tree, Dir: r.Dir, Args: r.Args, Named: slices.Concat(r.Given, r.Policy.Env), Network: r.Network}
	var err error
	if b.Program, err = findProgram(); err != nil {
		return nil, err
	}
	v, err := viewOf(r)
	if err != nil {
		return nil, err
	}
	b.Home, b.Mounts = v.home, v.sorted()
	return b, nil
}

// scratch is the folder of one start of a box. The command sees only some of what is in it.
type scratch string

func (s scratch) home() string   { return filepath.Join(string(s), "home") }
func (s scratch) tmp() string    { return filepath.Join(string(s), "tmp") }
func (s scratch) git() string    { return filepath.Join(string(s), "git") }
func (s scratch) signal() string { return filepath.Join(string(s), "signal") }
func (s scratch) record() string { return filepath.Join(string(s), "loan.json") }

// Command prepares a start, with dir for its files, and gives what to run in the command's place.
// Finish and Remove must follow once its processes are gone.
func (b *Box) Command(ctx context.Context, dir string, env []string) (args, confined []string, err error) {
	return b.command(ctx, scratch(dir), env, isolation{network: !b.Network})
}

func (b Box) command(ctx context.Context, s scratch, env []string, apart isolation) (args, confined []string, err error) {
	// Git is asked while the files are made, which takes as long.
	tree := b.Tree
	settings := sync.OnceValues(func() (gitSettings, error) { return readGitSettings(ctx, tree) })
	go settings() //nolint:errcheck // the next call has it
	if err := errors.Join(removeAll(string(s)), os.MkdirAll(s.home(), 0o700), os.Mkdir(s.tmp(), 0o700), os.WriteFile(s.signal(), nil, 0o600)); err != nil {
		return nil, nil, err
	}
	b.Mounts = slices.DeleteFunc(slices.Clone(b.Mounts), mount.useless)
	if onMac {
		if err := b.fillHome(s, settings); err != nil {
			return nil, nil, err
		}
		return b.seatbeltCommand(ctx, s, env)
	}
	l, mounts, err := lend(ctx, b.Tree, s, settings)
	if err == nil {
		err = errors.Join(writeJSON(s.record(), l), b.fillHome(s, settings))
	}
	if err != nil {
		return nil, nil, err
	}
	own := []mount{{Path: "/tmp", From: s.tmp(), Kind: writable}, {Path: b.Home, From: s.home(), Kind: writable}, {Path: signalFile, From: s.signal(), Kind: writable}}
	b.Mounts = slices.DeleteFunc(b.Mounts, func(m mount) bool { return m.Path == b.Home && m.Kind == hidden })
	b.Mounts = inOrder(slices.Concat(own, b.Mounts, mounts))
	args = slices.Concat([]string{b.Program}, b.bubblewrapArgs(apart), []string{b.Oarlock, Word, insideWord}, b.Args)
	return args, append(b.environment(env), "HOME="+b.Home, "TMPDIR=/tmp"), nil
}

// Finish takes over what the command has done with git. It may be repeated.
func Finish(ctx context.Context, dir string) error {
	s := scratch(dir)
	var l loan
	err := readJSON(s.record(), &l)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = l.takeBack(ctx, s)
	}
	return errors.Join(err, os.Remove(s.record()))
}

// Remove takes the folder of a start that is finished. What it cannot remove goes with the job.
func Remove(dir string) { _ = removeAll(dir) }

func writeJSON(file string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(file, encoded, 0o600)
}

func readJSON(file string, value any) error {
	encoded, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, value)
}

// removeAll also takes folders that were made read-only, as Go's modules are.
func removeAll(dir string) error {
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
