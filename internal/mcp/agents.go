package mcp

import (
	"context"
	"path/filepath"

	"oarlock/internal/agent"
	"oarlock/internal/claim"
	"oarlock/internal/control"
)

func (s *server) addAgentTools() {
	addTool(s, "agents", reads, "List the agents in this repository with their tasks and the files that they hold. The field you is your own name.", listAgents)
	addTool(s, "doing", records, "Say what you are working on, that you are blocked, or that you are done.", doing)
	addTool(s, "claim", records, "Hold files, folders or globs so that no other agent changes them: all or none. An edit claims its file by itself.", takeClaims)
	addTool(s, "release", records, "Let go of your claims on some paths, or of all of them. No file is changed.", release)
}

func listAgents(ctx context.Context, c *control.Control, _ struct{}) (any, error) {
	records, err := c.Agents(ctx, agent.Filter{Repo: c.Scope(false)})
	return result{"you": c.Caller.Name, "agents": records}, err
}

type doingInput struct {
	Text    string `json:"text,omitempty" jsonschema:"your task, in a line"`
	Blocked string `json:"blocked,omitempty" jsonschema:"why you cannot continue"`
	Done    bool   `json:"done,omitempty" jsonschema:"the task is finished"`
}

func doing(ctx context.Context, c *control.Control, in doingInput) (any, error) {
	return record(c.Doing(ctx, agent.Statement{Task: in.Text, Blocked: in.Blocked, Done: in.Done}))
}

type claimInput struct {
	Paths []string `json:"paths" jsonschema:"files, folders or globs: absolute, or from the top of your checkout"`
	waiting
}

func takeClaims(ctx context.Context, c *control.Control, in claimInput) (any, error) {
	if in.Wait {
		var cancel context.CancelFunc
		ctx, cancel = within(ctx, in.TimeoutSeconds)
		defer cancel()
	}
	return c.Claim(ctx, fromTop(c, in.Paths...), in.Wait, func(*claim.HeldError) {})
}

type releaseInput struct {
	Paths []string `json:"paths,omitempty" jsonschema:"absolute, or from the top of your checkout; leave out for all"`
}

func release(ctx context.Context, c *control.Control, in releaseInput) (any, error) {
	return record(c.Release(ctx, fromTop(c, in.Paths...), false))
}

// fromTop makes paths absolute. The caller's checkout need not be where the server was started.
func fromTop(c *control.Control, paths ...string) []string {
	for i, path := range paths {
		if c.Checkout.Root != "" && path != "" && !filepath.IsAbs(path) {
			paths[i] = c.Checkout.Root + "/" + path
		}
	}
	return paths
}
