package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/remote"
	"oarlock/internal/run"
	"oarlock/internal/run/mirror"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// check proves the server and the remote before a run is created.
func check(ctx context.Context, request mirror.Request) (answer mirror.Answer, err error) {
	s, err := connect(ctx, request.Cluster, "", slog.DiscardHandler)
	if err != nil {
		return answer, err
	}
	defer s.Close()
	r := remote.Remote{URL: request.Cluster.Remote, Repo: git.Bare(request.Checkout.Repo)}
	p, err := ensurePool(ctx, r)
	if err != nil {
		return answer, err
	}
	branches, err := r.Refs(ctx, branchRef("*"))
	for ref := range branches {
		name, _, _ := strings.Cut(strings.TrimPrefix(ref, branchRef("")), "/")
		answer.Taken = append(answer.Taken, name)
	}
	for _, needs := range request.Needs {
		if s.hasNoWorker(ctx, p, needs) {
			with := ""
			if len(needs) > 0 {
				with = " with " + strings.Join(needs, " and ")
			}
			answer.Warnings = append(answer.Warnings, fmt.Sprintf("no worker%s is free for this remote, so tasks wait for one; start one with: %s",
				with, text.Shell("oarlock", "worker", "--cluster", s.address, "--remote", r.Public())))
		}
	}
	answer.Namespace = s.namespace
	return answer, err
}

// hasNoWorker goes by the queues that workers always poll. They look for a plan's own programs only once it runs.
func (s *server) hasNoWorker(ctx context.Context, p pool, needs mirror.Needs) bool {
	able, err := s.pollers(ctx, p.taskQueue(nil))
	for _, traits := range run.KnownKinds() {
		if kind := string(traits.Kind); err == nil && slices.Contains(needs, kind) {
			var with []string
			with, err = s.pollers(ctx, p.taskQueue(mirror.Needs{kind}))
			able = slices.DeleteFunc(able, func(worker string) bool { return !slices.Contains(with, worker) })
		}
	}
	return err == nil && len(able) == 0
}

// pollers names the workers that have lately asked for a queue's tasks.
func (s *server) pollers(ctx context.Context, queue string) (workers []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	described, err := s.DescribeTaskQueue(ctx, queue, enumspb.TASK_QUEUE_TYPE_ACTIVITY)
	for _, poller := range described.GetPollers() {
		workers = append(workers, poller.GetIdentity())
	}
	return workers, err
}

// decisionPatience is Temporal's own 10 s, and time to move a large run's payloads. A worker that dies in the
// middle of a decision holds the run up for this long.
func decisionPatience(p *plan.Plan) time.Duration {
	return time.Duration(10+len(p.Tasks)/100) * time.Second
}

// submit starts an execution from the run's board in the store. The caller holds the run's lock.
func submit(ctx context.Context, st *store.Store, uuid string) error {
	m, r, err := openFollower(ctx, st, uuid)
	if err != nil {
		return err
	}
	defer m.server.Close()
	if err := m.refuseIfMovedOn(ctx, r); err != nil {
		return err
	}
	// By the clock too, in case the server has lost executions that this mirror never saw, whose fences remain.
	in := &runInput{Version: workflowVersion, Run: runRef{UUID: uuid}, Name: r.Name, Generation: max(r.Cluster.Cursor.Generation+1, int(time.Now().Unix()))}
	if in.Pool, err = ensurePool(ctx, m.remote); err != nil {
		return err
	}
	if err := m.pushDefinition(ctx, r, in); err != nil {
		return err
	}
	root, err := m.remote.Repo.Run(ctx, "rev-list", "--max-parents=0", "--first-parent", r.BaseCommit)
	if err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	_, err = m.server.ExecuteWorkflow(bounded, client.StartWorkflowOptions{
		ID: workflowID(uuid), TaskQueue: in.Pool.workflowQueue(), StaticSummary: r.Name, WorkflowExecutionErrorWhenAlreadyStarted: true,
		Memo:                map[string]any{memoKey: memo{Name: r.Name, UUID: uuid, Pool: in.Pool, Remote: m.remote.Public(), Root: root}, needsKey: mirror.AllNeeds(&in.Outline)},
		WorkflowTaskTimeout: decisionPatience(&in.Outline),
	}, workflowName, in)
	if _, ok := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); ok {
		return errors.Join(resumedElsewhere(r), m.sync(ctx, false))
	} else if err != nil {
		return m.server.explain(err)
	}
	// The run has started, and a later read tells of any trouble.
	_ = m.sync(ctx, false)
	m.server.awaitListed(ctx, uuid)
	return nil
}

// refuseIfMovedOn keeps a board that is out of date from undoing what another machine's resume has done.
func (m *follower) refuseIfMovedOn(ctx context.Context, r *run.Run) error {
	if err := m.sync(ctx, false); err != nil {
		return err
	}
	now, err := run.Stored(m.Store, r.UUID)
	if err == nil && now.Cluster.Cursor.Generation != r.Cluster.Cursor.Generation {
		return resumedElsewhere(r)
	}
	return err
}

func resumedElsewhere(r *run.Run) error {
	return problem.New(problem.LockBusy, "run %s has just been resumed from another machine", r.Name).WithHint("see it with: oarlock show %s", r.Name)
}

// pushDefinition puts the plan, the branch and the board's texts on the remote, and completes the input.
func (m *follower) pushDefinition(ctx context.Context, r *run.Run, in *runInput) error {
	b, handoff, err := run.LoadBoard(m.Store, r)
	if err != nil {
		return err
	}
	data := remote.DataCommit{Message: "The plan of run " + r.Name, Files: make(map[string][]byte)}
	if data.Files[definitionFile], err = define(r, b.Plan(), handoff); err != nil {
		return err
	}
	in.Outline, in.Board = outline(b.Plan()), summary(b)
	in.Board.Queue = in.Board.Queue.ForNewMachines()
	for i, s := range in.Board.Tasks {
		in.Board.Tasks[i] = toBlobs(data.Files, r.Tip, unchanged).state(s)
		// A recheck's seal was made on this machine, and so may one that moves to a new base.
		if seal := string(s.Attempt.Seal); seal != "" && (s.Attempt.Cause.OnlyChecks() || !s.Requeued.IsZero() || s.Attempt.Rebase && m.has(ctx, seal)) {
			data.Parents = append(data.Parents, seal)
		}
	}

	onPlan, err := m.onPlanRef(ctx, r, data)
	if err != nil {
		return err
	}
	in.Run.Definition = onPlan.To
	branch, err := m.remote.Refs(ctx, branchRef(r.Name))
	if err != nil {
		return err
	}
	updates, err := m.placeBranch(ctx, r, branch[branchRef(r.Name)], *onPlan.Lease == "")
	if err != nil {
		return err
	}
	return m.remote.Push(ctx, append(updates, onPlan)...)
}

func define(r *run.Run, p *plan.Plan, handoff string) ([]byte, error) {
	definition := run.Definition{Site: r.Site, Plan: p, Handoff: handoff, Base: r.Base, BaseCommit: r.BaseCommit, StartTime: r.StartTime}
	definition.Site.Checkout = git.Checkout{}
	return json.Marshal(definition)
}

// onPlanRef gives the update that adds a commit to the ref which keeps all that this side sends to the workers.
func (m *follower) onPlanRef(ctx context.Context, r *run.Run, data remote.DataCommit) (u remote.Update, err error) {
	u.Ref = r.Site.Refs() + planRef
	refs, err := m.remote.Refs(ctx, u.Ref)
	if err != nil {
		return u, err
	}
	u.Lease = new(refs[u.Ref])
	if *u.Lease != "" {
		if err := m.fetch(ctx, planRef); err != nil {
			return u, err
		}
		data.Parents = append(data.Parents, *u.Lease)
	}
	u.To, _, err = m.remote.WriteData(ctx, data)
	return u, err
}

// placeBranch gives the updates that bring the remote's branch, which is at at, to the run's tip.
func (m *follower) placeBranch(ctx context.Context, r *run.Run, at string, first bool) ([]remote.Update, error) {
	if at != "" && first {
		return nil, problem.New(problem.NameTaken, "the remote has just been given a branch %s by someone else", r.Branch).WithHint("run the plan again")
	}
	if at != "" && at != r.Tip {
		if err := m.fetch(ctx, "merge/*"); err != nil {
			return nil, err
		}
		last, _ := newFence(m.remote, "", token{}).read(ctx, r.Site.Refs()+mirror.MergeFence)
		if last.Moved != nil && last.From == r.Tip && last.Moved.Tip == at {
			return nil, nil // the next merge finds that it is done
		}
		if earlier := git.EarlierRef(r.UUID, at); m.has(ctx, earlier) { // the run has left it for a new base
			return []remote.Update{{Ref: branchRef(r.Name), To: r.Tip, Lease: &at}, {Ref: r.Site.Refs() + tipRef, To: r.Tip}, {Ref: earlier, To: at}}, nil
		}
		// It is behind if the run has followed a base that was fixed.
		if behind, _ := m.remote.Repo.Contains(ctx, r.Tip, at); !behind {
			return nil, branchMoved(m.remote, r.Name, at, r.Tip)
		}
	}
	return []remote.Update{{Ref: branchRef(r.Name), To: r.Tip, Lease: &at}, {Ref: r.Site.Refs() + tipRef, To: r.Tip}}, nil
}

func (m *follower) has(ctx context.Context, rev string) bool {
	commit, _ := m.remote.Repo.Commit(ctx, rev)
	return commit != ""
}
