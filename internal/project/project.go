// Package project reads a repository's own settings, and holds a change to them.
package project

import (
	"path/filepath"

	"oarlock/internal/adapter"
	"oarlock/internal/plan"
	"oarlock/internal/text"
)

// Load reads the .oarlock.yaml of the checkout at root. With no such file, or no root, it gives the defaults.
// With nil kinds, any kind of agent passes.
func Load(root string, kinds []adapter.Traits) (*plan.Config, error) {
	if root == "" {
		return plan.ParseConfig(plan.ConfigFile, nil, kinds)
	}
	data, err := text.ReadIfThere(filepath.Join(root, plan.ConfigFile), plan.ConfigFile, plan.MaxSize)
	if err != nil {
		return nil, err
	}
	return plan.ParseConfig(plan.ConfigFile, data, kinds)
}

// Rules are what a worktree job is held to: the settings of the person's checkout at root, never those that it leaves in its own.
func Rules(root, name string) (*plan.Plan, error) {
	config, err := Load(root, nil)
	if err != nil {
		return nil, err
	}
	return &plan.Plan{Name: name, Settings: config.Settings}, nil
}
