package mcp

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"oarlock/internal/agent"
	"oarlock/internal/claim"
	"oarlock/internal/problem"
)

func (s *server) addAgentTools() {
	addTool(s, "agents", reads, "List the agents in this repository with their tasks and the files that they hold. The field you is your own name.", s.agents)
	addTool(s, "doing", records, "Say what you are working on, that you are blocked, or that you are done.", s.doing)
	addTool(s, "claim", records, "Hold files, folders or globs so that no other agent changes them: all or none. An edit claims its file by itself.", s.claim)
	addTool(s, "release", records, "Let go of your claims on some paths, or of all of them. No file is changed.", s.release)
}

func (s *server) agents(ctx context.Context, caller agent.Agent, _ struct{}) (any, error) {
	if err := claim.Refresh(ctx, s.store, scope(caller)); err != nil {
		return nil, err
	}
	records, err := agent.List(s.store, agent.Filter{Repo: scope(caller)})
	if err != nil {
		return nil, err
	}
	elsewhere, err := agent.Elsewhere(s.store, scope(caller))
	return result{"you": caller.Name, "agents": append(records, elsewhere...)}, err
}

type doingInput struct {
	Text    string `json:"text,omitempty" jsonschema:"your task, in a line"`
	Blocked string `json:"blocked,omitempty" jsonschema:"why you cannot go on"`
	Done    bool   `json:"done,omitempty" jsonschema:"the task is finished"`
}

func (s *server) doing(_ context.Context, caller agent.Agent, in doingInput) (any, error) {
	if err := agent.Doing(s.store, caller, agent.Statement{Task: in.Text, Blocked: in.Blocked, Done: in.Done}); err != nil {
		return nil, err
	}
	return agent.Show(s.store, caller.UUID)
}

type claimInput struct {
	Paths []string `json:"paths" jsonschema:"files, folders or globs: absolute, or from the top of your checkout"`
	waiting
}

func (s *server) claim(ctx context.Context, caller agent.Agent, in claimInput) (any, error) {
	if len(in.Paths) == 0 {
		return nil, problem.New(problem.Usage, "give at least one path")
	}
	targets, err := s.targets(caller, in.Paths)
	if err != nil {
		return nil, err
	}
	var warnings []string
	if in.Wait {
		ctx, cancel := within(ctx, in.TimeoutSeconds)
		defer cancel()
		warnings, err = claim.Wait(ctx, s.store, caller, targets, func(*claim.HeldError) {})
	} else {
		warnings, err = claim.Take(ctx, s.store, caller, targets)
	}
	return result{"name": caller.Name, "claimed": written(targets), "warnings": append([]string{}, warnings...)}, err
}

type releaseInput struct {
	Paths []string `json:"paths,omitempty" jsonschema:"absolute, or from the top of your checkout; leave out for all"`
}

func (s *server) release(ctx context.Context, caller agent.Agent, in releaseInput) (any, error) {
	targets, err := s.targets(caller, in.Paths)
	if err != nil {
		return nil, err
	}
	released, err := claim.Release(ctx, s.store, caller, targets, false)
	return result{"name": caller.Name, "released": written(released)}, err
}

func (s *server) targets(caller agent.Agent, paths []string) (targets []claim.Target, err error) {
	for _, path := range paths {
		if top := s.top(caller); top != "" && path != "" && !filepath.IsAbs(path) {
			path = top + "/" + path
		}
		target, err := claim.Parse(path)
		if err != nil {
			return nil, err
		}
		targets = append(targets, target)
	}
	return targets, nil
}

// top is the caller's checkout, which need not be where the server was started.
func (s *server) top(caller agent.Agent) string {
	return cmp.Or(string(caller.Checkout), s.opts.Checkout.Root)
}

func written[T fmt.Stringer](items []T) []string {
	all := make([]string, len(items))
	for i, item := range items {
		all[i] = item.String()
	}
	return all
}
