package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/remote"
	"oarlock/internal/run"
	"oarlock/internal/store"
)

// clone is a worker's own bare repository.
type clone struct {
	remote.Remote
	lock *proc.Lock

	fetching sync.Mutex
	spare    []string // refs to drop; under fetching
	// whole has the commits that are here with all that they need. To find a commit proves no such thing
	// while a fetch is under way, or after one was cut off.
	whole sync.Map
}

func openClone(ctx context.Context, st *store.Store, url string) (*clone, error) {
	dir, err := st.Dir("cluster", fmt.Sprintf("%.8x", sha256.Sum256([]byte(url))))
	if err != nil {
		return nil, err
	}
	c := &clone{Remote: remote.Remote{URL: url, Repo: git.Bare(filepath.Join(dir, "repo.git"))}}
	if c.lock, err = proc.TryLock(filepath.Join(dir, "lock")); err != nil {
		return nil, problem.New(problem.LockBusy, "a worker for %s runs in %s already", c.Public(), st.Home).
			WithHint("give that one more --slots, or this one another OARLOCK_HOME")
	}
	if err := os.MkdirAll(c.Repo.Repo, 0o700); err != nil {
		return nil, err
	}
	refs, err := c.Refs(ctx, "HEAD", poolRef)
	if err != nil {
		return nil, err
	}
	format := "sha1"
	if len(refs["HEAD"]) == 2*sha256.Size || len(refs[poolRef]) == 2*sha256.Size {
		format = "sha256"
	}
	if _, err := c.Repo.Run(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+format); err != nil {
		return nil, err
	}
	// A submodule's URL may be relative to it.
	_, err = c.Repo.Run(ctx, "config", "--", "remote.origin.url", c.Public())
	return c, err
}

// tracking is where a run's refs are fetched to. Its own refs here are the worker's seals.
func (r runRef) tracking() string { return "refs/fetched/" + r.UUID + "/" }

// fetch takes the run's refs that match the patterns, which bring those commits. With commits that are
// all here, it takes nothing.
func (c *clone) fetch(ctx context.Context, r runRef, commits []string, patterns ...string) error {
	if len(commits) > 0 && c.has(commits...) {
		return nil
	}
	c.fetching.Lock()
	defer c.fetching.Unlock()
	if len(commits) > 0 && c.has(commits...) {
		return nil
	}
	if err := c.Fetch(ctx, r.refs(), r.tracking(), patterns...); err != nil {
		return err
	}
	c.note(commits...)
	return nil
}

func (c *clone) has(commits ...string) bool {
	return !slices.ContainsFunc(commits, func(commit string) bool {
		_, ok := c.whole.Load(commit)
		return !ok
	})
}

func (c *clone) note(commits ...string) {
	for _, commit := range commits {
		c.whole.Store(commit, nil)
	}
}

// forget drops a run's refs, which the remote has too. One for its tip stays, so that the next fetch is small.
func (c *clone) forget(ctx context.Context, r runRef) error {
	c.fetching.Lock()
	defer c.fetching.Unlock()
	c.whole.Clear()
	if tip, _ := c.Repo.Commit(ctx, r.tracking()+tipRef); tip != "" {
		if err := c.Repo.SetRef(ctx, "refs/fetched/last", tip); err != nil {
			return err
		}
	}
	refs, err := c.Repo.Run(ctx, "for-each-ref", "--format=%(refname)", r.refs(), r.tracking())
	if err != nil {
		return err
	}
	return c.deleteRefs(ctx, strings.Fields(refs))
}

// tidy packs what fetches have left, if there is much of it.
func (c *clone) tidy(ctx context.Context) error {
	_, err := c.Repo.Run(ctx, "-c", "gc.auto=6700", "-c", "gc.autoDetach=false", "gc", "--auto", "--quiet")
	return err
}

// The rest of the names of a run's refs on the remote, besides its seals and fences.
const (
	tipRef  = "tip"
	planRef = "plan"
)

const definitionFile = "run.json"

func readDefinition(ctx context.Context, from remote.Remote, r runRef) (*run.Definition, error) {
	found, err := from.Read(ctx, r.Definition+":"+definitionFile)
	if err != nil {
		return nil, err
	}
	var c run.Definition
	if json.Unmarshal(found[0].Content, &c) != nil || c.Plan == nil || c.Site.UUID != r.UUID {
		return nil, problem.New(problem.InvalidInput, "the remote %s does not have the plan of run %s", from.Public(), r.UUID).
			WithHint("give the remote that the run was started with")
	}
	return &c, nil
}

// drop deletes refs of this clone whose commits the remote has, once there are enough to be worth a command.
func (c *clone) drop(ctx context.Context, refs ...string) error {
	const enough = 16
	c.fetching.Lock()
	defer c.fetching.Unlock()
	c.spare = append(c.spare, refs...)
	if len(c.spare) < enough {
		return nil
	}
	refs, c.spare = c.spare, nil
	return c.deleteRefs(ctx, refs)
}

func (c *clone) deleteRefs(ctx context.Context, refs []string) error {
	var script strings.Builder
	for _, ref := range slices.Compact(slices.Sorted(slices.Values(refs))) {
		script.WriteString("delete " + ref + "\n")
	}
	return c.Repo.UpdateRefs(ctx, script.String())
}
