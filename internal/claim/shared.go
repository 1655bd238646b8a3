package claim

import (
	"os"
	"path/filepath"

	"oarlock/internal/plan"
	"oarlock/internal/text"
)

// Shared reports whether agents may edit a file at the same time. It reads the checkout's settings, so ask it only
// about a conflict. Its answer counts beside an error too.
func Shared(file Target) (bool, error) {
	globs, err := sharedGlobs(filepath.Join(file.Root, plan.ConfigFile))
	if globs == nil {
		return isLockFile(file.Path), err
	}
	return plan.Match(globs, file.Path), nil
}

// sharedGlobs is nil if the settings do not say.
func sharedGlobs(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, nil // the file is optional
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := text.Read(file, plan.ConfigFile, 4<<20)
	if err != nil {
		return nil, err
	}
	config, err := plan.ParseConfig(plan.ConfigFile, content, nil)
	if err != nil {
		return nil, err
	}
	return config.Shared, nil
}
