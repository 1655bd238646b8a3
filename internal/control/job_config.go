package control

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"oarlock/internal/job"
	"oarlock/internal/plan"
	"oarlock/internal/project"
	"oarlock/internal/run"
)

// applySettings gives a worktree job what .oarlock.yaml says of worktrees and of its agent.
func (c *Control) applySettings(spec *job.Spec) error {
	if err := c.needCheckout(); err != nil {
		return err
	}
	config, err := project.Load(c.Checkout.Root, run.KnownKinds())
	if err != nil {
		return err
	}
	spec.Copy, spec.Vars = config.Copy, config.Environment(nil)
	spec.Setup, spec.Format, spec.SetupTimeout = config.Setup, config.FormatScript(), time.Duration(config.Timeout)
	if (config.Setup != "" || config.Format != "") && config.Sandbox != nil {
		spec.Sandbox, spec.Checkout = config.Sandbox, c.Checkout.Root
	}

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
