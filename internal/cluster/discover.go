package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/api/workflowservice/v1"

	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/remote"
	"oarlock/internal/run"
	"oarlock/internal/run/mirror"
	"oarlock/internal/store"
)

// maxListed bounds the executions that are looked through, newest first.
const maxListed = 2000

// listed is a run's latest execution.
type listed struct {
	memo
	execution string
	needs     []mirror.Needs
}

// list gives the runs whose executions match a condition, newest first.
func (s *server) list(ctx context.Context, condition string) (runs []listed, err error) {
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: fmt.Sprintf("WorkflowType = '%s' AND %s", workflowName, condition)}
	seen := make(map[string]bool)
	for count := 0; count < maxListed; {
		page, err := s.ListWorkflow(ctx, request)
		if err != nil {
			return nil, s.explain(err)
		}
		for _, info := range page.GetExecutions() {
			r := listed{execution: info.GetExecution().GetRunId()}
			err := dataConverter().FromPayload(info.GetMemo().GetFields()[memoKey], &r.memo)
			if needs := info.GetMemo().GetFields()[needsKey]; err == nil && needs != nil {
				err = dataConverter().FromPayload(needs, &r.needs)
			}
			count++
			if err == nil && uuid.Validate(r.UUID) == nil && !seen[r.UUID] {
				seen[r.UUID], runs = true, append(runs, r)
			}
		}
		request.NextPageToken = page.GetNextPageToken()
		if len(request.NextPageToken) == 0 {
			break
		}
	}
	return runs, nil
}

// awaitListed gives the server's index a moment to catch up, so that another clone finds a run that has just started.
func (s *server) awaitListed(ctx context.Context, uuid string) {
	for deadline := time.Now().Add(dialPatience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if runs, err := s.list(ctx, fmt.Sprintf("WorkflowId = '%s'", workflowID(uuid))); err != nil || len(runs) > 0 {
			return
		}
	}
}

// discover mirrors the cluster's runs of the checkout's repository.
func discover(ctx context.Context, st *store.Store, c mirror.Cluster, checkout git.Checkout) (warnings []string, err error) {
	s, err := connect(ctx, c, "", slog.DiscardHandler)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	runs, err := s.list(ctx, "ExecutionStatus != 'ContinuedAsNew'")
	if err != nil {
		return nil, err
	}
	c.Namespace = s.namespace
	finder := &remoteFinder{repo: git.Bare(checkout.Repo), given: c.Remote}
	// Oldest first, as if this machine had seen each begin.
	for _, r := range slices.Backward(runs) {
		m := run.Mirror{Store: st, Cluster: c, Checkout: checkout}
		known, err := run.Stored(st, r.UUID)
		switch {
		case problem.Is(err, problem.UnknownName):
			if m.Cluster.Remote, err = finder.find(ctx, r.memo); err != nil {
				return warnings, err
			} else if m.Cluster.Remote == "" {
				continue
			}
		case err != nil:
			return warnings, err
		case known.Cluster == nil || !known.Status.Live() && known.Cluster.Cursor.Execution == r.execution && known.Cluster.Address == c.Address:
			continue
		default:
			m.Cluster.Remote, m.Checkout = known.Cluster.Remote, known.Site.Checkout
			// The server may have moved.
			if err := run.ChangeCluster(st, r.UUID, func(stored *mirror.Cluster) { stored.Address, stored.Namespace = c.Address, c.Namespace }); err != nil {
				return warnings, err
			}
		}
		if err := newFollower(ctx, s, m, r.UUID).sync(ctx, false); err != nil {
			warnings = append(warnings, fmt.Sprintf("cannot read run %s: %s", r.Name, problem.Of(err).Message))
		}
	}
	return warnings, nil
}

// remoteFinder tells by which URL this machine reaches a run's remote.
type remoteFinder struct {
	repo  git.Checkout
	given string
	urls  map[pool]string // of the given remote, or else of the repository's own
}

// find returns "" for a run of another repository.
func (f *remoteFinder) find(ctx context.Context, m memo) (string, error) {
	if f.given == "" {
		// A shallow clone lacks the first commit, and is known by its remotes alone.
		root, _ := f.repo.Commit(ctx, m.Root)
		shallow, _ := f.repo.Run(ctx, "rev-parse", "--is-shallow-repository")
		if root == "" && shallow != "true" {
			return "", nil
		}
		// A clone with a cluster's remote of its own leaves alone the runs of a fork, which has the same first commit.
		url, _ := f.among(ctx, m.Pool)
		if len(f.urls) > 0 || root == "" {
			return url, nil
		}
		return m.Remote, nil
	}
	return f.among(ctx, m.Pool)
}

func (f *remoteFinder) among(ctx context.Context, wanted pool) (url string, err error) {
	if f.urls == nil {
		f.urls = make(map[pool]string)
		candidates := []string{f.given}
		if f.given == "" {
			names, _ := f.repo.Run(ctx, "remote")
			candidates = strings.Fields(names)
		}
		for _, candidate := range candidates {
			r := remote.Remote{URL: remote.Locate(ctx, f.repo, candidate), Repo: f.repo}
			var p pool
			p, err = findPool(ctx, r)
			if p != "" {
				f.urls[p] = r.Remember(ctx)
			}
		}
	}
	return f.urls[wanted], err
}
