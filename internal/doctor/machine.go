package doctor

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"oarlock/internal/config"
	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/project"
	"oarlock/internal/rescue"
	"oarlock/internal/run"
	"oarlock/internal/sandbox"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

func checkGit(ctx context.Context) Finding {
	install := "install git " + git.MinVersion + " or later"
	out, err := exec.CommandContext(ctx, "git", "version").Output()
	if err != nil {
		return Git.finds(Problem, "git cannot be run: %v", err).fix("%s", install)
	}
	var have, need [2]int
	_, _ = fmt.Sscanf(string(out), "git version %d.%d", &have[0], &have[1])
	_, _ = fmt.Sscanf(git.MinVersion, "%d.%d", &need[0], &need[1])
	version := text.Line(string(out), 100)
	if slices.Compare(have[:], need[:]) < 0 {
		return Git.finds(Problem, "%s is too old", version).fix("%s", install)
	}
	return Git.finds(OK, "%s", version)
}

func checkSettings(checkout git.Checkout) (findings []Finding) {
	if _, err := config.Load(); err != nil {
		findings = append(findings, Settings.failed(err))
	}
	if _, err := project.Load(checkout.Root, run.KnownKinds()); err != nil {
		findings = append(findings, Settings.failed(err))
	}
	return findings
}

// checkSandbox finds a problem only where the repository asks for a sandbox.
func checkSandbox(ctx context.Context, checkout git.Checkout) Finding {
	err := sandbox.Check(ctx)
	if err == nil {
		return Sandbox.finds(OK, "%s works here", sandbox.Mechanism())
	}
	f := Sandbox.failed(err)
	if settings, err := project.Load(checkout.Root, nil); err != nil || settings.Sandbox == nil {
		f.Level, f.Message = OK, "only a plan that asks for it needs it, but "+f.Message
	}
	return f
}

// checkStore returns the store only if it is sound.
func checkStore(home string) (*store.Store, Finding) {
	s, err := store.Open(home)
	if err == nil {
		if err = s.Check(); err == nil {
			return s, Store.finds(OK, "%s is sound", store.File(s.Home))
		}
		_ = s.Close()
	}
	switch {
	case store.IsFull(err):
		return nil, Store.finds(Problem, "the store cannot be read, since the disk is full: %v", err).fix("free a few MiB, and then run: oarlock gc")
	case !problem.Is(err, store.Corrupt):
		return nil, Store.failed(err)
	}
	return nil, Store.failed(err).repairedBy(func(context.Context) (string, error) {
		aside, err := store.SetAside(home)
		if aside == "" {
			return "another process has replaced it", err
		}
		return "it is now " + aside + ", and logs, worktrees and refs stay where they were", rescue.SetAside(home, aside+".rescue")
	})
}

func checkHome(s *store.Store) (findings []Finding) {
	if info, err := os.Stat(s.Home); err == nil && info.Mode().Perm()&0o077 != 0 {
		findings = append(findings, Store.finds(Warning, "other users can look into %s, which holds prompts and logs", s.Home).
			repairedBy(func(context.Context) (string, error) { return "it is now private", os.Chmod(s.Home, 0o700) }))
	}
	settings, _ := config.Load() // a broken file is a finding of its own
	whole := s.FillReserve()
	switch free, err := store.FreeSpace(s.Home); {
	case err != nil:
		return append(findings, Disk.failed(err))
	case !whole:
		return append(findings, Disk.finds(Problem, "only %s is free, and the reserve for a full disk is spent", free).fix("oarlock gc"))
	case free < settings.MinFree:
		return append(findings, Disk.finds(Warning, "only %s is free, less than %s", free, settings.MinFree).fix("oarlock gc"))
	default:
		return append(findings, Disk.finds(OK, "%s is free", free))
	}
}
