// Package project reads a repository's own settings, and holds a change to them.
package project

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"oarlock/internal/adapter"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// Load reads the .oarlock.yaml of the checkout at root. With no such file, or no root, it gives the defaults.
// With nil kinds, any kind of agent passes.
func Load(root string, kinds []adapter.Traits) (*plan.Config, error) {
	data, err := read(root)
	if err != nil {
		return nil, err
	}
	return plan.ParseConfig(plan.ConfigFile, data, kinds)
}

func read(root string) ([]byte, error) {
	if root == "" {
		return nil, nil
	}
	// A pipe of that name must not block a hook.
	file, err := os.OpenFile(filepath.Join(root, plan.ConfigFile), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, problem.New(problem.InvalidInput, "cannot read the repository's settings: %w", err)
	}
	defer file.Close()
	return text.Read(file, plan.ConfigFile, plan.MaxSize)
}

// Rules are what a worktree job is held to: the settings of the person's checkout at root, never those that it leaves in its own.
func Rules(root, name string) (*plan.Plan, error) {
	config, err := Load(root, nil)
	if err != nil {
		return nil, err
	}
	return &plan.Plan{Name: name, Settings: config.Settings}, nil
}
