// Package step does the work of one attempt or one merge, from plain inputs. A step records its progress in a journal,
// and can be called again after a crash.
package step

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/limit"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/sandbox"
	"oarlock/internal/store"
	"oarlock/internal/worktree"
)

// Steps does the attempts and merges of one run on this machine. It needs a store for its jobs and
// worktrees, but no record of the run. Steps in different worktrees may be called at once.
type Steps struct {
	store *store.Store
	jobs  *supervisor.Jobs

	mu       sync.Mutex
	trees    map[string]*reusedTree // by path
	copies   *[]string
	copyFrom string
}

// reusedTree is a worktree and what its last setup was made from. Forgetting that costs only a setup.
type reusedTree struct {
	*worktree.Tree
	setupCommit string
	setupEnv    []string
}

// NewSteps prepares the steps of one run.
func NewSteps(st *store.Store) *Steps {
	return &Steps{store: st, jobs: supervisor.New(st), trees: make(map[string]*reusedTree)}
}

// journalError is a step's failure to record its progress.
type journalError struct{ error }

func (e journalError) Unwrap() error { return e.error }

// haltsRun reports whether an error is the machine's, so that no task may fail for it.
func haltsRun(err error) bool {
	_, unrecorded := errors.AsType[journalError](err)
	return unrecorded || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, store.ErrBusy) ||
		problem.Is(err, store.Corrupt)
}

// WorktreePath is where a run's worktree of that name is.
func WorktreePath(st *store.Store, site Site, name string) string {
	return st.Path("worktrees", site.Name+"-"+site.UUID[:8]+"-"+name)
}

// filesToCopy looks through the person's checkout once.
func (s *Steps) filesToCopy(ctx context.Context, site Site, patterns []string) (from string, files []string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.copies == nil {
		// The linked worktree that the run began in may have been removed since.
		checkout := site.Checkout.Surviving()
		if checkout.Root != "" {
			if files, err = worktree.ToCopy(ctx, checkout, patterns); err != nil {
				return "", nil, err
			}
		}
		s.copies, s.copyFrom = &files, checkout.Root
	}
	return cmp.Or(s.copyFrom, site.Checkout.Root), *s.copies, nil
}

// findTree returns the whole worktree at path, or nil.
func (s *Steps) findTree(path string) (*reusedTree, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.trees[path]; known != nil && known.Whole() {
		return known, nil
	}
	tree, err := worktree.Find(s.store, path)
	if err != nil || tree == nil || !tree.Whole() {
		return nil, err
	}
	s.trees[path] = &reusedTree{Tree: tree}
	return s.trees[path], nil
}

// Release removes a run's worktrees, but for those that keep accepts by path. What cannot be removed
// stays on record, and the run shows cleanupIncomplete.
func (s *Steps) Release(ctx context.Context, site Site, keep func(path string) bool) error {
	resources, err := store.Get(s.store, func(tx *store.Tx) ([]store.Resource, error) { return tx.Resources(site.UUID) })
	for _, r := range resources {
		if r.Kind != worktree.Kind || keep(r.Name) {
			continue
		}
		tree, failure := worktree.FromResource(s.store, r)
		if failure == nil {
			// The file goes first, since only the tree's record accounts for it.
			failure = errors.Join(os.RemoveAll(FeedbackPath(r.Name)), tree.Release(ctx))
		}
		err = errors.Join(err, failure)
	}
	return err
}

// LimitedUntil returns a function that gives the end of the usage limit on an agent, or the zero time.
// It asks once for each CLI and model, so it is for one decision.
func (s *Steps) LimitedUntil() func(*plan.Agent) time.Time {
	known := make(map[[2]string]time.Time)
	return func(a *plan.Agent) time.Time {
		key := [2]string{string(a.Kind), a.Model}
		until, ok := known[key]
		if !ok {
			until = s.limitOn(a)
			known[key] = until
		}
		return until
	}
}

// limitOn reports no limit if the store cannot be read, since the write that follows says so.
func (s *Steps) limitOn(a *plan.Agent) time.Time {
	cli, err := a.CLI()
	if err != nil {
		return time.Time{}
	}
	use := limit.Use{Kind: a.Kind, Account: cli.Account(os.Getenv), Model: a.Model}
	if l, _ := store.Get(s.store, func(tx *store.Tx) (*limit.Limit, error) { return limit.On(tx, use) }); l != nil {
		return l.Until.Time
	}
	return time.Time{}
}

// inheritedEnv is this process's environment, without what an enclosing run gave it.
func inheritedEnv() []string {
	return slices.DeleteFunc(git.WithoutLocation(os.Environ()), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"OARLOCK_TASK", "OARLOCK_ATTEMPT", "OARLOCK_ITEM", "OARLOCK_TRY", "OARLOCK_FEEDBACK"}, name)
	})
}

// CheckSandbox refuses, before any work, a plan whose sandbox this machine cannot enforce.
func CheckSandbox(ctx context.Context, p *plan.Plan) error {
	if p.Sandbox == nil {
		return nil
	}
	return sandbox.Check(ctx)
}

// CheckAgents refuses, before any work, a plan whose coding CLIs cannot be launched as it asks.
func CheckAgents(st *store.Store, p *plan.Plan, tasks []plan.Task, checkout git.Checkout) error {
	jobs, checked := supervisor.New(st), make(map[string]bool)
	for i := range tasks {
		path := slices.DeleteFunc(p.Environment(&tasks[i]), func(v string) bool { return !strings.HasPrefix(v, "PATH=") })
		for _, a := range tasks[i].Agents() {
			author := tasks[i].Agent
			reviews := author == nil || a != author && a != author.Fallback
			spec := job.AgentSpec{Kind: a.Kind, Definition: a.Definition, Model: a.Model, Allow: a.Allow, Disposable: reviews, Prompt: "prompt"}
			key := adapter.JSON([]any{spec, path})
			if checked[key] {
				continue
			}
			checked[key] = true
			if err := jobs.CheckAgent(job.Spec{Agent: &spec, Dir: checkout.Root, Env: os.Environ(), Vars: path, Setup: p.Setup}); err != nil {
				return err
			}
		}
	}
	return nil
}

// NewWorkerSteps is NewSteps for a site whose checkout is only a folder. Every worktree gets these files of it.
func NewWorkerSteps(st *store.Store, copies []string) *Steps {
	s := NewSteps(st)
	s.copies = &copies
	return s
}
