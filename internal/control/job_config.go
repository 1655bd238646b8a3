package control

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/job"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/project"
	"oarlock/internal/run"
	"oarlock/internal/text"
)

// applySettings gives a worktree job what .oarlock.yaml says of worktrees.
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
	return nil
}

// resolveAgent puts what agents says of a name in its place. A CLI whose edits cannot be guarded gets a worktree.
func (c *Control) resolveAgent(spec *job.Spec) error {
	a, root := spec.Agent, c.Checkout.Root
	if _, err := kinds.Find(string(a.Kind)); err == nil && !spec.Worktree {
		root = "" // a repository does not decide what such a kind may do in the person's checkout
	}
	config, err := project.Load(root, run.KnownKinds())
	if err != nil {
		return err
	}
	name := strings.TrimSpace(string(a.Kind))
	named := config.Agent(name)
	if named == nil {
		unknown, known := problem.New(problem.Usage, "%q is not a coding CLI that oarlock knows", a.Kind), strings.Join(config.AgentNames(), ", ")
		if near := text.Suggest(strings.ToLower(name), config.AgentNames()); near != "" {
			return unknown.WithHint("did you mean %s? The kinds are %s", near, known)
		}
		return unknown.WithHint("use one of %s, or describe it under agents in config.yaml", known)
	}
	a.Kind, a.Definition, a.Model, a.Allow = named.Kind, named.Definition, cmp.Or(a.Model, named.Model), cmp.Or(a.Allow, named.Allow)
	spec.Worktree = spec.Worktree || !spec.Via(adapter.ViaHooks)
	return nil
}
