//go:build !e2e

package mockgithub

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"oarlock/internal/proc"
	"oarlock/internal/testkit"
	"oarlock/internal/text"
)

var builtGH = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(testkit.ModuleRoot(), ".build")
	// Packages are tested side by side. One builds, and the others find the program up to date.
	lock, err := proc.WaitLock(context.Background(), filepath.Join(dir, "gh.lock"))
	if err != nil {
		return "", err
	}
	defer lock.Unlock()
	program := filepath.Join(dir, "gh")
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-buildvcs=false", "-o", program, "./e2e/mockgithub/gh")
	cmd.Dir, cmd.Env = testkit.ModuleRoot(), append(startEnv, "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return program, nil
})

// startEnv has Go and its caches, also once a test has taken on its world's environment.
var startEnv = os.Environ()

func installGH(w *testkit.World, server string) {
	w.T.Helper()
	w.Script("gh", "exec "+text.Shell(testkit.Must(builtGH())(w.T), server+standInPath)+` "$@"`)
}
