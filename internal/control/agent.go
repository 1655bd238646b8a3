package control

import (
	"context"
	"fmt"
	"strings"

	"oarlock/internal/agent"
	"oarlock/internal/claim"
)

// Agent gives an agent's record, without the claims on files that it has committed since.
func (c *Control) Agent(ctx context.Context, uuid string) (agent.Record, error) {
	if err := claim.RefreshFor(ctx, c.Store, uuid); err != nil {
		return agent.Record{}, err
	}
	return agent.Show(c.Store, uuid)
}

// Agents lists the agents of this machine, and then those that others have published.
func (c *Control) Agents(ctx context.Context, filter agent.Filter) ([]agent.Record, error) {
	if err := claim.Refresh(ctx, c.Store, filter.Repo); err != nil {
		return nil, err
	}
	records, err := agent.List(c.Store, filter)
	if err != nil {
		return nil, err
	}
	elsewhere, err := agent.Elsewhere(c.Store, filter.Repo)
	return append(records, elsewhere...), err
}

// Doing records what the caller says of its task.
func (c *Control) Doing(ctx context.Context, says agent.Statement) (Result, error) {
	if err := agent.Doing(c.Store, c.Caller, says); err != nil {
		return Result{}, err
	}
	r, err := c.Agent(ctx, c.Caller.UUID)
	return Result{Record: r, Message: strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", r.Name, r.Lifecycle, r.Task), ": ")}, err
}
