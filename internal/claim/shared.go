package claim

import (
	"oarlock/internal/plan"
	"oarlock/internal/project"
)

// Shared reports whether agents may edit a file at the same time. It reads the checkout's settings, so ask it only
// about a conflict. Its answer counts beside an error too.
func Shared(file Target) (bool, error) {
	config, err := project.Load(file.Root, nil)
	if err != nil || config.Shared == nil {
		return isLockFile(file.Path), err
	}
	return plan.Match(config.Shared, file.Path), nil
}
