package run

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"oarlock/internal/job"
	"oarlock/internal/plan"
	"oarlock/internal/project"
)

// ApplyConfig gives a worktree job what the .oarlock.yaml in root says of worktrees and of its agent.
func ApplyConfig(root string, spec *job.Spec) error {
	config, err := project.Load(root, KnownKinds())
	if err != nil {
		return err
	}
	spec.Copy, spec.Vars = config.Copy, config.Environment(nil)
	spec.Setup, spec.SetupTimeout = config.Setup, time.Duration(config.Timeout)

	// A lease lasts until gc takes the worktree, so only a job that has a use for one gets it.
	leased := config.Environment(nil, "OARLOCK_PORT=${OARLOCK_PORT}", "OARLOCK_SLOT=${OARLOCK_SLOT}")
	if !slices.Equal(leased[:len(spec.Vars)], spec.Vars) || strings.Contains(config.Setup, "OARLOCK_PORT") || strings.Contains(config.Setup, "OARLOCK_SLOT") {
		spec.Vars, spec.LowestSlot = leased, plan.DefaultConcurrency
	}

	if a := spec.Agent; a != nil {
		if named := config.Agent(string(a.Kind)); named != nil {
			a.Kind, a.Model, a.Allow = named.Kind, cmp.Or(a.Model, named.Model), cmp.Or(a.Allow, named.Allow)
		}
	}
	return nil
}
