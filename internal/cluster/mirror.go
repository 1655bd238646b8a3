package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"

	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/remote"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/run/mirror"
	"oarlock/internal/store"
)

// follower reads a run's history into this machine's store.
type follower struct {
	run.Mirror
	server *server
	remote remote.Remote
	uuid   string
}

func newFollower(ctx context.Context, s *server, m run.Mirror, uuid string) *follower {
	return &follower{Mirror: m, server: s, uuid: uuid, remote: remote.Recall(ctx, git.Bare(m.Checkout.Repo), m.Cluster.Remote)}
}

// openFollower is for a run that the store has.
func openFollower(ctx context.Context, st *store.Store, uuid string) (*follower, *run.Run, error) {
	r, err := run.Stored(st, uuid)
	if err != nil {
		return nil, nil, err
	}
	if r.Cluster == nil {
		return nil, nil, problem.New(problem.Usage, "run %s is not on a cluster", r.Name)
	}
	s, err := connect(ctx, *r.Cluster, "", slog.DiscardHandler)
	if err != nil {
		return nil, nil, err
	}
	m := newFollower(ctx, s, run.Mirror{Store: st, Cluster: *r.Cluster, Checkout: r.Site.Checkout}, uuid)
	s.large.remote = m.remote
	return m, r, nil
}

func (m *follower) fetch(ctx context.Context, patterns ...string) error {
	return mirror.FetchRefs(ctx, m.Store, m.remote, m.uuid, patterns...)
}

// sync reads what there is to read. With wait it continues until the run has ended.
func (m *follower) sync(ctx context.Context, wait bool) error {
	for read := ""; ; {
		// First, so that a submission that ends in between is seen to have moved the cursor.
		known, err := run.Stored(m.Store, m.uuid)
		if err != nil && !problem.Is(err, problem.UnknownName) {
			return err
		}
		described, err := m.server.describe(ctx, m.uuid)
		if notFound(err) {
			return m.recover(ctx, known)
		} else if err != nil {
			return m.server.explain(err)
		}
		info := described.GetWorkflowExecutionInfo()
		execution, open := info.GetExecution().GetRunId(), info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
		var at mirror.Cursor
		if known != nil && known.Cluster.Cursor.Execution == execution {
			at = known.Cluster.Cursor
		}
		if !open && (at.Event >= info.GetHistoryLength() || execution == read) {
			return m.orphan(known, "its workflow has "+endedAs(info.GetStatus()))
		}
		if at.Event >= info.GetHistoryLength() && !wait {
			return m.fetch(ctx, "*")
		}
		if closed, err := m.read(ctx, execution, at.Event, wait); err != nil || !closed {
			return err
		}
		read = execution
	}
}

func endedAs(status enumspb.WorkflowExecutionStatus) string {
	if status == enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED {
		return "been terminated"
	}
	return "ended as " + strings.ToLower(status.String())
}

// orphan ends a run that is on record as live although no workflow drives it.
func (m *follower) orphan(known *run.Run, why string) error {
	if known == nil || !known.Status.Live() || run.BeingSubmitted(m.Store, m.uuid) {
		return nil
	}
	return run.HaltMirror(m.Store, known,
		problem.New(NoWorkflow, "the cluster %s does not drive the run: %s", m.server.address, why).WithHint("continue with: oarlock resume %s", known.Name))
}

// recover takes the result from the remote, for a run that the server has forgotten.
func (m *follower) recover(ctx context.Context, known *run.Run) error {
	if known == nil || run.BeingSubmitted(m.Store, m.uuid) {
		return nil
	}
	if err := m.fetch(ctx, "*"); err != nil {
		return err
	}
	found, err := m.remote.Read(ctx, known.Site.Refs()+mirror.MergeFence+":"+recordFile)
	if err != nil {
		return err
	}
	var r record
	_ = json.Unmarshal(found[0].Content, &r) // a run that never merged has none
	end := mirror.Cursor{Generation: r.Token.Generation, Event: math.MaxInt32}
	at := known.Cluster.Cursor
	if r.Result == nil || r.EndedBy != r.Token || !at.Before(end) || at.Generation == end.Generation && !known.Status.Live() {
		return m.orphan(known, "it has no workflow for it")
	}
	if m.Definition, err = readDefinition(ctx, m.remote, runRef{UUID: m.uuid, Definition: r.Definition}); err != nil {
		return err
	}
	return m.apply(ctx, []run.Update{{Change: *r.Result, Cursor: end, Whole: true}}, end)
}

// read applies the events of an execution after the one with that id, and reports whether it has seen the last.
func (m *follower) read(ctx context.Context, execution string, after int64, wait bool) (closed bool, err error) {
	request := &workflowservice.GetWorkflowExecutionHistoryRequest{
		Namespace: m.server.namespace, Execution: &commonpb.WorkflowExecution{WorkflowId: workflowID(m.uuid), RunId: execution}, WaitNewEvent: wait,
	}
	h := history{at: mirror.Cursor{Execution: execution}, after: after, large: largePayloads{m.remote}}
	for {
		bounded, cancel := context.WithTimeout(ctx, time.Minute) // the server ends a long poll sooner
		page, err := m.server.WorkflowService().GetWorkflowExecutionHistory(bounded, request)
		cancel()
		if err != nil {
			return false, m.server.explain(err)
		}
		began := time.Now()
		changes, err := h.take(ctx, page.GetHistory().GetEvents())
		if err != nil {
			return false, err
		}
		request.NextPageToken = page.GetNextPageToken()
		last := len(request.NextPageToken) == 0
		if len(changes) > 0 || last {
			if err := m.fetchAndApply(ctx, &h, changes, last); err != nil {
				return false, err
			}
		}
		if last {
			return h.closed, nil
		}
		if wait && len(changes) > 0 {
			// Pause, so that a busy run is read in larger batches and costs little to follow.
			_ = proc.SleepUntil(ctx, time.Now().Add(min(8*time.Since(began), time.Second)))
		}
	}
}

// fetchAndApply fetches what the changes need and stores them. In the middle of a run that is only its tip.
func (m *follower) fetchAndApply(ctx context.Context, h *history, changes []run.Update, last bool) (err error) {
	ends := slices.ContainsFunc(changes, func(c run.Update) bool { return !c.Status.Live() })
	if last || ends || !h.hasDefinition {
		err = m.fetch(ctx, "*")
	} else if tip := changes[len(changes)-1].Tip; tip != h.tip {
		h.tip, err = tip, m.fetch(ctx, tipRef)
	}
	if err == nil && !h.hasDefinition {
		m.Definition, err = readDefinition(ctx, m.remote, h.run)
		h.hasDefinition = true
	}
	if err != nil {
		return err
	}
	return m.apply(ctx, changes, h.at)
}

func (m *follower) apply(ctx context.Context, payload []run.Update, upTo mirror.Cursor) error {
	for i, c := range payload {
		if c.Definition == "" {
			continue
		}
		if err := m.fetch(ctx, planRef); err != nil {
			return err
		}
		edited, err := readDefinition(ctx, m.remote, runRef{UUID: m.uuid, Definition: c.Definition})
		if err != nil {
			return err
		}
		payload[i].Plan = edited.Plan
	}
	changes, err := fromBlobs(ctx, m.remote, func() error { return m.fetch(ctx, "*") }, func(x texts) (changes []run.Update) {
		for _, c := range payload {
			c.Change = x.change(c.Change)
			changes = append(changes, c)
		}
		return changes
	})
	if err != nil {
		return err
	}
	return m.Apply(ctx, changes, upTo)
}

// history turns an execution's events into changes.
type history struct {
	at    mirror.Cursor
	after int64 // the events up to this one are in the store already
	large largePayloads

	run                   runRef
	tip                   string // the last that was fetched
	hasDefinition, closed bool
}

func (h *history) take(ctx context.Context, events []*historypb.HistoryEvent) (changes []run.Update, err error) {
	for _, event := range events {
		h.at.Event = event.GetEventId()
		var c run.Update
		switch event.GetEventType() {
		case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED:
			var in runInput
			err = h.decode(ctx, event.GetWorkflowExecutionStartedEventAttributes().GetInput(), &in)
			h.run, h.at.Generation, c = in.Run, in.Generation, run.Update{Change: in.Board.Whole(board.Running, time.Time{}), Whole: true}
		case enumspb.EVENT_TYPE_MARKER_RECORDED:
			marker := event.GetMarkerRecordedEventAttributes()
			if marker.GetMarkerName() != "SideEffect" || h.at.Event <= h.after {
				continue
			}
			err = h.decode(ctx, marker.GetDetails()["data"], &c.Change)
		case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW,
			enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED,
			enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TIMED_OUT:
			h.closed = true
			continue
		default:
			continue
		}
		if err != nil {
			return nil, err
		}
		c.Cursor = h.at
		if h.at.Event > h.after {
			changes = append(changes, c)
		}
	}
	return changes, nil
}

func (h *history) decode(ctx context.Context, payloads *commonpb.Payloads, into any) error {
	if err := h.large.resolve(ctx, payloads); err != nil {
		return err
	}
	if err := dataConverter().FromPayloads(payloads, into); err != nil {
		return problem.New(problem.InvalidInput, "cannot read event %d of the run's history: %w", h.at.Event, err).
			WithHint("install the release of oarlock that the workers have")
	}
	return nil
}

// relayPatience is how long a relay outlasts its server. The next read of the run starts another.
const relayPatience = 10 * time.Minute

// relay keeps a run's mirror up to date until the run ends.
func relay(ctx context.Context, st *store.Store, uuid string) error {
	lock, err := proc.TryLock(mirror.RelayLockPath(st, uuid))
	if errors.Is(err, proc.ErrLocked) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Unlock()
	for lastGood := time.Now(); ; time.Sleep(time.Second) {
		m, _, failure := openFollower(ctx, st, uuid)
		if failure == nil {
			failure = m.sync(ctx, false)
			if failure == nil {
				failure = errors.Join(noteTrouble(st, uuid, ""), m.sync(ctx, true))
				lastGood = time.Now()
			}
			m.server.Close()
		}
		if _, gone := os.Stat(mirror.RelayLockPath(st, uuid)); failure == nil || gone != nil || time.Since(lastGood) > relayPatience {
			return failure
		}
		if err := noteTrouble(st, uuid, problem.Of(failure).Message); err != nil {
			return err
		}
	}
}

func noteTrouble(st *store.Store, uuid, trouble string) error {
	return run.ChangeCluster(st, uuid, func(c *mirror.Cluster) { c.Trouble = trouble })
}
