package claim

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"oarlock/internal/adapter"
	"oarlock/internal/agent"
	"oarlock/internal/git"
	"oarlock/internal/guard"
	"oarlock/internal/guard/facts"
	"oarlock/internal/store"
	"oarlock/internal/worktree"
)

// boundsOf is nil unless the agent is that of a task or a worktree job, or a CLI that was started inside one.
func boundsOf(s *store.Store, by agent.Agent) (*guard.Bounds, error) {
	launch := os.Getenv(agent.LaunchVariable)
	if !by.RunByJob() && launch == "" {
		return nil, nil
	}
	type place struct{ repo, dir, base string }
	job, err := store.Get(s, func(tx *store.Tx) (*place, error) {
		uuid, err := by.EnclosingJob(tx, launch)
		if err != nil {
			return nil, err
		}
		return store.One(tx, func(p *place) []any { return []any{&p.repo, &p.dir, &p.base} }, `
			SELECT j.repo, coalesce(j.state ->> '$.worktree.path', j.spec ->> 'dir', ''), coalesce(j.state ->> '$.worktree.base', r.base, '')
			FROM jobs j LEFT JOIN runs r ON r.uuid = j.run WHERE j.uuid = ? AND (j.run <> '' OR j.state ->> '$.worktree.path' NOT NULL)`, uuid)
	})
	if job == nil {
		return nil, err
	}
	trees := Real(s.Path("worktrees"))
	below, ok := strings.CutPrefix(Real(job.dir), trees+"/")
	if !ok {
		return nil, nil
	}
	name, _, _ := strings.Cut(below, "/")
	b := &guard.Bounds{Worktree: filepath.Join(trees, name), Base: job.base, Checkout: git.Folder(job.repo)}
	own, _ := git.At(b.Worktree)
	b.Outside = func(path string) bool {
		if within(path, b.Worktree) || own.GitDir != "" && within(path, own.Shared().GitDir) {
			return false
		}
		return within(path, trees) || within(path, job.repo) || inCheckoutOf(job.repo, path)
	}
	return b, nil
}

// inCheckoutOf also finds the checkout around a submodule.
func inCheckoutOf(repo, path string) bool {
	for {
		checkout, ok := checkoutOf(path)
		if !ok || checkout.Root == "/" || checkout.Repo == repo {
			return ok && checkout.Repo == repo && !checkout.IsPrivate() // one that the work has added is private too
		}
		path = filepath.Dir(checkout.Root)
	}
}

// LeavesWorktree is the denial of a tool call that would take an agent out of its bounds, or "".
func LeavesWorktree(ctx context.Context, s *store.Store, by agent.Agent, tool adapter.Tool) (string, error) {
	b, err := boundsOf(s, by)
	if b == nil {
		return "", err
	}
	if tool.MakesWorktree {
		return "oarlock: you are already in a worktree of your own, " + b.Worktree + ", and work in any other would not be part of your change. " +
			"Work here, and start subagents with no isolation.", nil
	}
	m := facts.New(ctx, Real)
	for _, path := range tool.Paths {
		if reason, wayOn := b.Forbids(Real(path), m); reason != "" {
			return "oarlock: this edit " + reason + ". Nothing was changed.\n" + wayOn, nil
		}
	}
	return "", nil
}

// checkoutsInUse gives who works in each checkout, other than the caller, and has oarlock's own worktrees too.
func checkoutsInUse(holders holders, by agent.Agent) (map[string]guard.Owner, error) {
	trees, err := store.Column[string](holders.tx, "SELECT name FROM resources WHERE kind = ?", worktree.Kind)
	if err != nil {
		return nil, err
	}
	users := map[string]guard.Owner{}
	for _, root := range trees {
		users[Real(root)] = guard.Owner{}
	}
	others, err := store.Column[string](holders.tx, "SELECT uuid FROM agents WHERE end_time IS NULL AND checkout <> '' AND uuid <> ?", by.UUID)
	for _, uuid := range others {
		h, err := holders.of(uuid)
		if err != nil {
			return nil, err
		}
		if h.alive {
			users[string(h.Checkout)] = h.owner()
		}
	}
	return users, err
}
