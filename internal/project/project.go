// Package project reads a repository's own settings, and holds a change to them.
package project

import (
	"path/filepath"

	"oarlock/internal/adapter"
	"oarlock/internal/config"
	"oarlock/internal/plan"
	"oarlock/internal/text"
)

// Load reads the .oarlock.yaml of the checkout at root. With no such file, or no root, it gives the defaults.
// The agents of the user's config.yaml lie under its own. With nil kinds those are not read, and any kind of agent passes.
func Load(root string, kinds []adapter.Traits) (_ *plan.Config, err error) {
	var data []byte
	if root != "" {
		if data, err = text.ReadIfThere(filepath.Join(root, plan.ConfigFile), plan.ConfigFile, plan.MaxSize); err != nil {
			return nil, err
		}
	}
	user := plan.Personal{File: config.Path()}
	if kinds != nil {
		user.Data, _ = config.Read() // a file that cannot be read holds the queue of agents, which says why
	}
	return plan.ParseConfigOver(user, plan.ConfigFile, data, kinds)
}

// Rules are what a worktree job is held to: the settings of the person's checkout at root, never those that it leaves in its own.
func Rules(root, name string) (*plan.Plan, error) {
	own, err := Load(root, nil)
	if err != nil {
		return nil, err
	}
	return &plan.Plan{Name: name, Settings: own.Settings}, nil
}
