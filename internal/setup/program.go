package setup

import (
	"crypto/sha256"
	"path/filepath"
	"strings"

	"oarlock/internal/problem"
)

// refuseTemporary refuses a program that `go run` built, in its work folder or in its cache.
func refuseTemporary(program string) error {
	folder := filepath.Base(filepath.Dir(program))
	inWork := folder == "exe" && strings.Contains(program, "/go-build")
	inCache := strings.HasSuffix(folder, "-d") && len(folder) == 2*sha256.Size+len("-d")
	if inWork || inCache {
		return problem.New(problem.Usage, "this oarlock was built by `go run` and will vanish, which would leave hooks that guard nothing").
			WithHint("install it with `go install ./cmd/oarlock`, and run `oarlock init`")
	}
	return nil
}
