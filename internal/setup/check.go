package setup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/git"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// State is how well an installed hook works.
type State string

const (
	Working   State = "working"
	Broken    State = "broken"    // it cannot run, or is not oarlock
	Untrusted State = "untrusted" // it runs, but the CLI would skip it
	Outdated  State = "outdated"  // it runs, but Init would change it: it calls another oarlock, or misses an event
)

// Finding is the state of one CLI's hooks in one settings file.
type Finding struct {
	Kind    adapter.Kind
	Path    string
	State   State
	Problem string // "" when it works
	Fix     string // "" when Problem says it
}

// Check runs every hook that is installed for the repository around dir, if there is one, and for the user.
// It changes nothing. A CLI that is not set up has no finding.
func Check(ctx context.Context, dir, program string) []Finding {
	findings := []Finding{}
	for _, user := range []bool{false, true} {
		t, err := locate(Options{Dir: dir, User: user, Program: program})
		if err != nil {
			continue // no repository, or no home
		}
		for _, a := range kinds.All() {
			for _, file := range a.Files(t.site) {
				if finding, installed := t.check(ctx, a, file); installed {
					findings = append(findings, finding)
				}
			}
		}
	}
	return findings
}

func (t target) check(ctx context.Context, a adapter.Adapter, file adapter.SettingsFile) (f Finding, installed bool) {
	content, err := read(file.Path)
	if err != nil || !t.mentioned(content) {
		return f, false
	}
	f = Finding{Kind: a.Traits().Kind, Path: file.Path, State: Broken}
	commands, err := file.Commands(content)
	if err != nil {
		f.Problem, f.Fix = err.Error(), "fix the file"
		return f, true
	}
	if len(commands) == 0 {
		return f, false
	}
	f.Fix = "oarlock init --for " + string(f.Kind)
	if t.site.Root == "" {
		f.Fix += " --user"
	}
	for _, command := range commands {
		if err := probe(ctx, a, command); err != nil {
			f.Problem = fmt.Sprintf("`%s` %v", text.Line(command, 300), err)
			return f, true
		}
	}
	if why := a.Untrusted(t.site); why != "" {
		f.State, f.Problem, f.Fix = Untrusted, why, ""
	} else if fresh, err := file.Add(bytes.Clone(content)); err != nil || !bytes.Equal(fresh, content) {
		f.State, f.Problem = Outdated, "the hooks are not those that this oarlock installs"
	} else {
		f.State, f.Fix = Working, ""
	}
	return f, true
}

// probe starts a conversation with the hook, in a repository and a home made for that.
// Only oarlock both makes a store there and answers with a briefing.
func probe(ctx context.Context, a adapter.Adapter, command string) error {
	// A repository may bring settings with it, and checking them must not run its scripts.
	if len(adapter.SimpleCommands(command)) != 1 {
		return errors.New("is not one plain command, so it was not run")
	}
	scratch, err := os.MkdirTemp("", "hook-check-")
	if err != nil {
		return fmt.Errorf("could not be tried: %w", err)
	}
	defer os.RemoveAll(scratch)
	home := filepath.Join(scratch, "home")
	env := slices.DeleteFunc(git.WithoutLocation(os.Environ()), func(entry string) bool { return strings.HasPrefix(entry, "OARLOCK_") })
	env = append(env, "OARLOCK_HOME="+home)

	ctx, cancel := context.WithTimeout(ctx, adapter.HookTimeout)
	defer cancel()
	if _, err := (git.Checkout{Root: scratch, GitDir: filepath.Join(scratch, ".git")}).Run(ctx, "init", "--quiet", "--template="); err != nil {
		return fmt.Errorf("could not be tried: %w", err)
	}
	var stderr bytes.Buffer
	hook := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	hook.Dir, hook.Env, hook.WaitDelay = scratch, env, time.Second
	hook.Stdin, hook.Stderr = bytes.NewReader(a.Probe(scratch)), &stderr
	answer, err := hook.Output()
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("did not answer within %s", adapter.HookTimeout)
	case err != nil:
		return fmt.Errorf("failed (%w): %s", err, text.Line(stderr.String(), 300))
	}
	if _, err := os.Stat(store.File(home)); err != nil || !bytes.Contains(answer, []byte("oarlock")) {
		return errors.New("exits 0 but does not answer as oarlock, so it guards nothing")
	}
	return nil
}
