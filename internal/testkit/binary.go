// Package testkit gives a test a world of its own: the real binary, a scratch home and a git repository.
package testkit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"oarlock/internal/proc"
	"oarlock/internal/standin"
)

// ModuleRoot is the top of the source tree.
func ModuleRoot() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Dir(filepath.Dir(filepath.Dir(file)))
}

// withRace asks for a binary with the race detector, which starts many times slower.
var withRace = os.Getenv("OARLOCK_TEST_RACE") != ""

// KillStride is how many failpoints lie between two that a test kills at. Each kill takes a run of its own, so only CI tries them all.
func KillStride() int {
	if os.Getenv("OARLOCK_TEST_EVERY_KILL") != "" {
		return 1
	}
	return 5
}

var built = sync.OnceValues(func() (string, error) {
	dir, cgo := filepath.Join(ModuleRoot(), ".build"), "CGO_ENABLED=0"
	if withRace {
		dir, cgo = filepath.Join(dir, "race"), "CGO_ENABLED=1"
	}
	if err := errors.Join(os.MkdirAll(filepath.Join(dir, "standin"), 0o755), noteSources()); err != nil {
		return "", err
	}
	// Packages are tested side by side. One builds, and the others find the binary up to date.
	lock, err := proc.WaitLock(context.Background(), filepath.Join(dir, "lock"))
	if err != nil {
		return "", err
	}
	defer lock.Unlock()
	binary := filepath.Join(dir, "bin", "oarlock")
	cmd := exec.Command("go", "build", "-tags=failpoints", "-ldflags=-s -w", fmt.Sprint("-race=", withRace), "-o", binary, "./cmd/oarlock")
	cmd.Dir, cmd.Env = ModuleRoot(), append(os.Environ(), cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	if err := os.Symlink("../bin/oarlock", filepath.Join(dir, "standin", standin.Program)); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return binary, nil
})

// noteSources looks at every source file, so that go test's cache knows that the result depends on them.
func noteSources() error {
	return filepath.WalkDir(ModuleRoot(), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != ModuleRoot() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata"):
			return filepath.SkipDir
		}
		_, err = os.Stat(path)
		return err
	})
}

// Binary is oarlock, built from this tree with failpoints.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := built()
	if err != nil {
		t.Fatalf("build oarlock: %v", err)
	}
	return binary
}

// StandIn is the scripted stand-in for Claude Code.
func StandIn(t testing.TB) string {
	t.Helper()
	return filepath.Join(Binary(t), "..", "..", "standin", standin.Program)
}
