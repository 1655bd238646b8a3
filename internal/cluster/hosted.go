package cluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/plan"
	"oarlock/internal/proc"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
	"oarlock/internal/worktree"
)

// hostedRun is a run that has worktrees on this worker.
type hostedRun struct {
	w     *worker
	users int // the activities that have it; under worker.mu

	mu       sync.Mutex
	current  *runVersion
	turns    map[string]*turn  // by task, or by mergeTurn
	busy     map[string]bool   // by worktree
	waitFor  map[string]string // the task whose conversation or unsealed work a worktree has
	unsealed map[string]bool   // says which of those it is
	wanted   map[string]int    // how many revisions wait for a worktree that is busy
}

// runVersion is a run with one of its plans, with the steps that do its work here.
type runVersion struct {
	*run.Definition
	ref   runRef
	rules plan.Plan
	steps *step.Steps
}

// turn says which activity has a task on this worker.
type turn struct {
	lease *lease
	over  chan struct{}
}

// mergeTurn is the merge's key in turns. No task has this id.
const mergeTurn = ""

// host returns the run of an activity, which calls leave when it is done.
func (w *worker) host(ctx context.Context, r runRef) (g *hostedRun, e *runVersion, leave func(), err error) {
	w.mu.Lock()
	g = w.hosted[r.UUID]
	if g == nil {
		g = &hostedRun{w: w, turns: map[string]*turn{}, busy: map[string]bool{}, waitFor: map[string]string{}, unsealed: map[string]bool{}, wanted: map[string]int{}}
		w.hosted[r.UUID] = g
	}
	g.users++
	w.mu.Unlock()
	leave = func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		g.users--
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	e = g.current
	if e == nil || e.ref != r {
		if e, err = w.loadVersion(ctx, r); err == nil {
			// The steps know which worktrees are set up, so they serve for as long as that stays true.
			if was := g.current; was != nil && was.Plan.Version != e.Plan.Version && was.BaseCommit == e.BaseCommit && was.Plan.Unlike(&e.Plan.Settings) == nil {
				e.steps = was.steps
			}
			g.current = e
		}
	}
	return g, e, leave, err
}

func (w *worker) loadVersion(ctx context.Context, r runRef) (*runVersion, error) {
	if err := w.clone.fetch(ctx, r, nil, planRef, tipRef); err != nil {
		return nil, err
	}
	definition, err := readDefinition(ctx, w.clone.Remote, r)
	if err != nil {
		return nil, err
	}
	repo := w.clone.Repo.Repo
	definition.Site.Checkout = git.Checkout{Root: w.spec.CopyFrom, GitDir: repo, Repo: repo}
	var copies []string
	if w.spec.CopyFrom != "" {
		if copies, err = worktree.ToCopyFromFolder(ctx, definition.Site.Checkout, definition.BaseCommit, definition.Plan.Copy); err != nil {
			return nil, err
		}
	}
	if len(copies) == 0 && len(definition.Plan.Copy) > 0 {
		w.log.Printf("%s: warning: no file here matches the plan's copy; give their folder with --copy-from", definition.Site.Name)
	}
	e := &runVersion{Definition: definition, ref: r, rules: *definition.Plan, steps: step.NewWorkerSteps(w.store, copies)}
	e.rules.Tasks = nil
	return e, nil
}

// takeTurn waits until an earlier owner of the same task on this worker has stopped its jobs.
func (g *hostedRun) takeTurn(l *lease, task string) (end func(), err error) {
	mine := &turn{lease: l, over: make(chan struct{})}
	for {
		g.mu.Lock()
		earlier := g.turns[task]
		if earlier == nil {
			g.turns[task] = mine
		}
		g.mu.Unlock()
		if earlier == nil {
			return func() {
				g.mu.Lock()
				defer g.mu.Unlock()
				delete(g.turns, task)
				close(mine.over)
			}, nil
		}
		if l.token.before(earlier.lease.token) {
			return nil, errFenced
		}
		earlier.lease.cancel(errFenced)
		select {
		case <-earlier.over:
		case <-l.Done():
			return nil, context.Cause(l)
		}
	}
}

// place chooses a task's worktree, and takes out of the attempt what only another worktree could continue with.
func (g *hostedRun) place(ctx context.Context, site step.Site, task string, a *board.Attempt, revises bool) (string, error) {
	path := func(name string) string { return step.WorktreePath(g.w.store, site, name) }
	var talkedIn string // an agent finds its conversation by the path
	if j, err := g.w.jobs.Get(ctx, a.Conversation); a.Conversation != "" && err == nil {
		talkedIn = strings.TrimPrefix(j.Spec.Dir, path(""))
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if revises && talkedIn != "" {
		if err := g.awaitFree(ctx, talkedIn); err != nil {
			return "", err
		}
	}
	own := ""
	for name, waiter := range g.waitFor {
		if waiter == task {
			own = name
			delete(g.waitFor, name)
		}
	}
	a.Unsealed = a.Unsealed && own != ""
	name := talkedIn
	if a.Unsealed {
		name = own
	}
	for n := 1; !a.Unsealed; n, name = n+1, strconv.Itoa(n) {
		// A worktree that waits for its task is skipped, unless too many wait: their tasks may never come back here.
		reserved := g.wanted[name] > 0 || g.waitFor[name] != "" && len(g.waitFor) <= 2*g.w.spec.Slots
		if revises && name == talkedIn {
			reserved = g.waitFor[name] != "" && g.unsealed[name]
		}
		if name == "" || g.busy[name] || reserved {
			continue
		}
		tree, err := worktree.Find(g.w.store, path(name))
		if err != nil {
			return "", err
		}
		if tree == nil || tree.Kept() == nil {
			break
		}
	}
	if name != talkedIn {
		a.Conversation = ""
	}
	delete(g.waitFor, name)
	g.busy[name] = true
	return name, nil
}

// worktreePatience bounds a revision's wait for its worktree. One that could not be sealed stays busy.
const worktreePatience = 30 * time.Minute

// awaitFree waits, while the caller's g.mu is let go, for the task that is at work in a worktree.
func (g *hostedRun) awaitFree(ctx context.Context, name string) (err error) {
	g.wanted[name]++
	for giveUp := time.Now().Add(worktreePatience); g.busy[name] && err == nil && time.Now().Before(giveUp); g.mu.Lock() {
		g.mu.Unlock()
		if proc.SleepUntil(ctx, time.Now().Add(100*time.Millisecond)) != nil {
			err = context.Cause(ctx)
		}
	}
	g.wanted[name]--
	return err
}

func (g *hostedRun) free(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.busy, name)
}

// keepFor frees a worktree that a task may want again.
func (g *hostedRun) keepFor(name, task string, unsealed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.busy, name)
	g.waitFor[name], g.unsealed[name] = task, unsealed
}

// abandonedRef is a new ref for work that a worker could not hand on.
func abandonedRef(worktree string) string {
	return fmt.Sprintf("%sabandoned/%s-%d", git.OwnRefs, filepath.Base(worktree), time.Now().UnixMicro())
}

// abandon stops the jobs in a worktree and seals what they leave, under the ref that it returns.
func (w *worker) abandon(ctx context.Context, path string) (ref string, err error) {
	live, err := w.jobs.List(ctx, job.Filter{Repo: &w.clone.Repo.Repo, Live: true})
	for _, j := range live {
		if j.Spec.Dir == path && err == nil {
			_, err = w.jobs.Stop(ctx, j.UUID)
		}
	}
	if err != nil {
		return "", err
	}
	tree, err := worktree.Find(w.store, path)
	if err != nil || tree == nil || !tree.Whole() {
		return "", err
	}
	ref = abandonedRef(path)
	_, err = tree.Seal(ctx, worktree.SealOptions{Ref: ref, Message: step.CutOffMessage})
	return ref, err
}

// sweep clears up after an earlier worker in this home, whose tasks have moved on.
func (w *worker) sweep(ctx context.Context) error {
	resources, err := store.Get(w.store, (*store.Tx).AllResources)
	for _, r := range resources {
		if r.Kind != worktree.Kind || string(r.Repo) != w.clone.Repo.Repo {
			continue
		}
		_, failure := w.abandon(ctx, r.Name)
		if _, partly := errors.AsType[*worktree.UnsealedError](failure); partly {
			w.warn(failure)
			continue
		}
		var tree *worktree.Tree
		if failure == nil {
			tree, failure = worktree.FromResource(w.store, r)
		}
		if failure == nil {
			w.warn(tree.Release(ctx))
		}
		err = errors.Join(err, failure)
	}
	return err
}

// releaseIdle removes the worktrees of runs that no activity has. With ended it takes only the runs that this accepts.
func (w *worker) releaseIdle(ctx context.Context, ended func(uuid string) bool) {
	w.mu.Lock()
	idle := make(map[string]*hostedRun)
	for uuid, g := range w.hosted {
		if g.users == 0 {
			idle[uuid] = g
		}
	}
	w.mu.Unlock()
	for uuid, g := range idle {
		if ended != nil && !ended(uuid) {
			continue
		}
		// An activity of a resumed run waits until the worktrees are gone.
		w.mu.Lock()
		if g.users == 0 {
			delete(w.hosted, uuid)
			w.warn(g.release(ctx))
		}
		last := len(w.hosted) == 0
		w.mu.Unlock()
		if last && ended != nil {
			w.warn(w.clone.tidy(ctx))
		}
	}
}

func (g *hostedRun) release(ctx context.Context) error {
	e := g.current
	if e == nil {
		return nil
	}
	// One that is still busy could not be sealed.
	keep := func(path string) bool {
		return g.busy[strings.TrimPrefix(path, step.WorktreePath(g.w.store, e.Site, ""))]
	}
	return errors.Join(e.steps.Release(ctx, e.Site, keep), g.w.clone.forget(ctx, e.ref))
}
