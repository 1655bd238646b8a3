package run

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// FetchFailed is the problem of a remote that cannot be read.
const FetchFailed problem.Code = "fetch_failed"

// fetchPatience ends a fetch over a connection that has gone silent, which nobody may be there to interrupt.
const fetchPatience = 15 * time.Minute

// Fetched is a remote's base as it is now.
type Fetched struct {
	Base   string // as origin/main
	Commit string

	// taken has the names, in lower case, of the remote's branches of runs. This repository may never have fetched them.
	taken map[string]bool
}

// Fetch is Load for a run that starts from the remote's base. It fetches that once the plan has said which it is.
func (l PlanLoader) Fetch(ctx context.Context, file string) (*plan.Plan, []plan.Diagnostic, *Fetched, error) {
	var fetched *Fetched
	var failure error
	l.fetch = func(base, after string) (string, error) {
		if fetched == nil && failure == nil {
			fetched, failure = fetchBase(ctx, l.Checkout, base, after)
		}
		if failure != nil {
			return "", failure
		}
		return fetched.Commit, nil
	}
	p, warnings, err := l.Load(ctx, file)
	if err == nil {
		_, err = l.fetch(p.Base, p.After)
	}
	// The parser would blame the plan for a failed fetch.
	return p, warnings, fetched, cmp.Or(failure, err)
}

// fetchBase moves only the base's tracking branch. With no base it takes the remote's default branch, never the one that is checked out.
func fetchBase(ctx context.Context, repo git.Checkout, base, after string) (*Fetched, error) {
	if after != "" {
		return nil, problem.New(problem.Usage, "the plan starts where the run %s ended, and --fetch starts from the remote", after).WithHint("leave out after, or --fetch")
	}
	remotes, err := repo.Remotes(ctx)
	if err != nil {
		return nil, err
	}
	if len(remotes) == 0 {
		return nil, problem.New(problem.InvalidInput, "the repository has no remote to fetch from").WithHint("add one with: git remote add origin URL, or leave out --fetch")
	}
	remote, branch, named := strings.Cut(base, "/")
	if !named || !slices.Contains(remotes, remote) {
		remote, branch = repo.Upstream(ctx, base, remotes), base
	}
	if !slices.Contains(remotes, remote) {
		return nil, problem.New(problem.InvalidInput, "none of the remotes is origin: %s", text.Some(remotes, 5)).
			WithHint("name one in the plan, as in: base: %s/%s", remotes[0], cmp.Or(branch, "main"))
	}
	ctx, cancel := context.WithTimeout(ctx, fetchPatience)
	defer cancel()
	head, taken, err := listRemote(ctx, repo, remote)
	if err != nil {
		return nil, fetchProblem(ctx, remote, err)
	}
	if branch == "" || branch == "HEAD" {
		if head == "" {
			return nil, problem.New(problem.InvalidInput, "%s has no default branch", remote).WithHint("push one, or name a branch in the plan with: base: BRANCH")
		}
		if branch = head; base == "" {
			remote = repo.Upstream(ctx, branch, remotes) // origin may be a fork
		}
	}
	f := &Fetched{Base: remote + "/" + branch, taken: taken}
	if _, err = repo.Run(ctx, "check-ref-format", git.BranchRef(branch)); err != nil {
		err = git.ErrNoBranch
	} else {
		f.Commit, err = repo.Fetch(ctx, remote, branch, "refs/remotes/"+f.Base)
	}
	if errors.Is(err, git.ErrNoBranch) {
		return nil, problem.New(problem.InvalidInput, "%s has no branch %q", remote, branch).WithHint("push it first, or give the plan another base")
	} else if err != nil {
		return nil, fetchProblem(ctx, remote, err)
	}
	return f, nil
}

// listRemote gives a remote's default branch, or "", and the names that its branches keep from a new run.
func listRemote(ctx context.Context, repo git.Checkout, remote string) (head string, taken map[string]bool, err error) {
	runs := git.BranchRef(git.BranchPrefix)
	listed, err := repo.UserCommand(ctx, "ls-remote", "--symref", "--", remote, "HEAD", "refs/heads/main", "refs/heads/master", runs+"*").Text()
	taken = make(map[string]bool)
	for line := range strings.Lines(listed) {
		at, ref, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if branch, ok := strings.CutPrefix(at, "ref: "+git.BranchRef("")); ok && ref == "HEAD" {
			head = branch
		} else if rest, ok := strings.CutPrefix(ref, runs); ok {
			name, _, _ := strings.Cut(rest, "/")
			taken[strings.ToLower(name)] = true
		} else if branch, ok := strings.CutPrefix(ref, git.BranchRef("")); ok {
			head = cmp.Or(head, branch) // the HEAD of a bare repository may name a branch that nobody has pushed
		}
	}
	return head, taken, err
}

func fetchProblem(ctx context.Context, remote string, err error) error {
	failure, ok := errors.AsType[*git.Error](err)
	if !ok {
		return err
	}
	cause := text.Line(cmp.Or(failure.Stderr, err.Error()), 1000)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		cause = "it has not finished in " + text.Span(fetchPatience)
	}
	return problem.New(FetchFailed, "cannot fetch from %s: %s", remote, cause).
		WithHint("no run has started; check the network, and that git fetch %s needs no terminal, ssh-agent or keyring that is missing here", remote)
}

// OtherSettings reports that the checkout's settings, which the run gets, are not those of the fetched commit.
func (f *Fetched) OtherSettings(ctx context.Context, repo git.Checkout) bool {
	theirs, err := repo.Command(ctx, "cat-file", "--filters", f.Commit+":"+plan.ConfigFile).Bytes()
	ours, _ := os.ReadFile(filepath.Join(repo.Root, plan.ConfigFile)) // a missing file differs too
	return err == nil && string(ours) != string(theirs)
}
