package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/google/uuid"

	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/run/board"
	"oarlock/internal/run/mirror"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
)

// Spec is a run to create.
type Spec struct {
	Plan     *plan.Plan
	Checkout git.Checkout
	Name     string // default: the plan's
	// Base is the branch to land on. Default: the plan's, or else the one that is checked out.
	Base string
	// From is the commit to start from. Default: the base's.
	From string
	// Fetched, if set, gives both.
	Fetched *Fetched
	// Handoff goes into each agent's first prompt as it is, so other people's text in it must be quoted.
	Handoff string
	// Cluster, if set, runs it in place of a controller on this machine.
	Cluster *mirror.Cluster
	Origin  step.Origin
}

// Create checks that a plan can run here, and records its run. Start on the lock sets the run going.
func Create(ctx context.Context, st *store.Store, spec Spec) (*Lock, error) {
	name := cmp.Or(spec.Name, spec.Plan.Name)
	if err := plan.CheckName(name); err != nil {
		return nil, err
	}
	if err := spec.follow(ctx, st); err != nil {
		return nil, err
	}
	if f := spec.Fetched; f != nil {
		spec.Base, spec.From = f.Base, f.Commit
	}
	r := &Run{UUID: uuid.NewString(), Status: board.Running}
	r.Site = step.Site{UUID: r.UUID, Checkout: spec.Checkout.Shared(), Origin: spec.Origin}
	_, err := spec.Checkout.ShareObjects(ctx) // it may start from what other work has just committed
	if err != nil {
		return nil, err
	}
	if r.Base, r.BaseCommit, err = findBase(ctx, spec.Checkout, cmp.Or(spec.Base, spec.Plan.Base)); err != nil {
		return nil, err
	}
	r.BaseCommit = cmp.Or(spec.From, r.BaseCommit)
	if r.Site.Author, err = identity(ctx, spec.Checkout, "GIT_AUTHOR_IDENT"); err != nil {
		return nil, err
	}
	if r.Site.Committer, err = identity(ctx, spec.Checkout, "GIT_COMMITTER_IDENT"); err != nil {
		return nil, err
	}
	branches, err := runBranches(ctx, r.Site.Checkout)
	if err != nil {
		return nil, err
	}
	if spec.Fetched != nil {
		maps.Copy(branches, spec.Fetched.taken)
	}
	l := &Lock{store: st}
	if spec.Cluster != nil {
		l.Warnings, err = checkCluster(ctx, st, spec, branches)
	} else {
		err = cmp.Or(step.CheckSandbox(ctx, spec.Plan), step.CheckAgents(st, spec.Plan, spec.Plan.Tasks, spec.Checkout))
	}
	if err != nil {
		return nil, err
	}

	// Git gives a new worktree the main one's patterns.
	if sparse, _ := r.Site.Repo().Run(ctx, "config", "--type=bool", "core.sparseCheckout"); sparse == "true" && spec.Cluster == nil {
		l.Warnings = append(l.Warnings, "tasks and verify will see only the files of your sparse checkout; "+
			"give them all with: setup: git sparse-checkout disable")
	}

	if err := os.MkdirAll(Dir(st, r.UUID), 0o700); err != nil {
		return nil, err
	}
	if l.file, err = proc.TryLock(lockPath(st, r.UUID)); err != nil {
		return nil, err
	}
	err = st.Write(func(tx *store.Tx) (err error) {
		if r.Name, err = freeName(tx, spec.Checkout.Repo, name, branches); err != nil {
			return err
		}
		r.Site.Name = r.Name
		if err := insert(tx, r, spec); err != nil {
			return err
		}
		l.Run, err = selectRun(tx, r.UUID)
		return err
	})
	if err != nil {
		l.Unlock()
		return nil, errors.Join(err, os.RemoveAll(Dir(st, r.UUID)))
	}
	l.sign("run")
	return l, nil
}

func insert(tx *store.Tx, r *Run, spec Spec) error {
	err := tx.Do(`INSERT INTO runs (uuid, name, repo, start_time, site, base, base_commit, tip) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7)`,
		r.UUID, r.Name, spec.Checkout.Repo, tx.Now, store.JSON(r.Site), r.Base, r.BaseCommit)
	if err != nil {
		return err
	}
	if spec.Cluster != nil {
		if err := putCluster(tx, r.UUID, spec.Cluster); err != nil {
			return err
		}
	}
	if err := cmp.Or(tx.Do("INSERT INTO plans VALUES (?, '', ?)", r.UUID, spec.Handoff), putPlan(tx, r.UUID, spec.Plan)); err != nil {
		return err
	}
	return tx.Emit(Created, r.Subject(), store.Data{"base": r.Base, "tasks": len(spec.Plan.Tasks)})
}

// findBase gives a base's name and commit. On a detached HEAD the default base is that commit.
func findBase(ctx context.Context, checkout git.Checkout, base string) (name, commit string, err error) {
	name = cmp.Or(base, checkout.AskBranch(ctx))
	// A branch goes before a tag of the same name.
	for _, rev := range []string{git.BranchRef(name), cmp.Or(name, "HEAD")} {
		if commit, err = checkout.Commit(ctx, rev); commit != "" || err != nil {
			return cmp.Or(name, commit), commit, err
		}
	}
	if base == "" {
		return "", "", problem.New(problem.InvalidInput, "the repository has no commit to start from").WithHint("make a first commit")
	}
	return "", "", problem.New(problem.InvalidInput, "the base %q is no branch or commit of this repository", base).
		WithHint("see the branches with: git branch --all")
}

func identity(ctx context.Context, checkout git.Checkout, variable string) (git.Identity, error) {
	cmd := checkout.Command(ctx, "var", variable)
	if os.Getenv("EMAIL") == "" {
		// Otherwise git makes an address up from the host's name.
		cmd.Args = slices.Insert(cmd.Args, 1, "-c", "user.useConfigOnly=true")
	}
	line, err := cmd.Text()
	if git.Exited(err, 128) {
		return git.Identity{}, problem.New(problem.InvalidInput, "git has no identity for the run's commits: user.name or user.email is not set").
			WithHint(`set them with: git config --global user.name "Your Name" && git config --global user.email you@example.com`)
	}
	name, rest, _ := strings.Cut(line, " <")
	email, _, _ := strings.Cut(rest, ">")
	return git.Identity{Name: name, Email: email}, err
}

// runBranches gives the names, in lower case, that a run cannot have because of a local or a remote branch.
func runBranches(ctx context.Context, checkout git.Checkout) (map[string]bool, error) {
	refs, err := checkout.Refs(ctx, "refs/heads/oarlock", "refs/remotes/*/oarlock/*")
	if err != nil {
		return nil, err
	}
	taken := make(map[string]bool)
	for _, ref := range refs {
		if ref.Name == "refs/heads/oarlock" {
			return nil, problem.New(problem.InvalidInput, "a branch is named oarlock, so git cannot have any under %s", git.BranchPrefix).
				WithHint("rename it with: git branch -m oarlock NEW-NAME")
		}
		_, rest, _ := strings.Cut(ref.Name, "/"+git.BranchPrefix)
		name, _, _ := strings.Cut(rest, "/")
		taken[strings.ToLower(name)] = true
	}
	return taken, nil
}

// freeName is the first of NAME, NAME-2 and so on that no run, branch, live job or live agent has.
func freeName(tx *store.Tx, repo, wanted string, branches map[string]bool) (string, error) {
	for n, name := 2, wanted; ; n, name = n+1, fmt.Sprintf("%s-%d", wanted, n) {
		if branches[strings.ToLower(name)] {
			continue
		}
		runs, err := store.Column[int](tx, "SELECT 1 FROM runs WHERE name = ? AND repo = ?", name, repo)
		if err != nil {
			return "", err
		}
		live, err := tx.NamesInUse(repo, name)
		if err != nil || len(runs)+len(live) == 0 {
			return name, err
		}
	}
}

// Uncommitted lists the checkout's changes, which no task will see. The plan's own file does not count.
func Uncommitted(ctx context.Context, checkout git.Checkout, p *plan.Plan) ([]string, error) {
	st, err := checkout.Status(ctx)
	var paths []string
	for _, e := range st.Entries {
		if e.Path != p.Path && e.Path != plan.ConfigFile {
			paths = append(paths, e.Path)
		}
	}
	return paths, err
}
