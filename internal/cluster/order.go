package cluster

import (
	"context"
	"time"

	"oarlock/internal/remote"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/run/mirror"
	"oarlock/internal/store"
)

// stop stops a run, and returns when it has ended.
func stop(ctx context.Context, st *store.Store, uuid string) error {
	m, _, err := openFollower(ctx, st, uuid)
	if err != nil {
		return err
	}
	defer m.server.Close()
	if err := m.server.signal(ctx, uuid, "", stopSignal, ""); notFound(err) {
		return m.sync(ctx, false)
	} else if err != nil {
		return m.server.explain(err)
	}
	stopDeciding, err := m.decide(ctx)
	if err != nil {
		return err
	}
	defer stopDeciding()
	return m.sync(ctx, true)
}

// decide runs the workflow in this process, since with no worker up nobody else would.
func (m *follower) decide(ctx context.Context) (stop func(), err error) {
	p, err := findPool(ctx, m.remote)
	if err != nil {
		return nil, err
	}
	decider := newDecider(m.server, p, finisher{m.remote, func(ctx context.Context, r runRef, patterns ...string) (string, error) {
		return r.refs(), mirror.FetchRefs(ctx, m.Store, m.remote, r.UUID, patterns...)
	}}, nil)
	return decider.Stop, m.server.explain(decider.Start())
}

// deliver signals an order that waits in the store, and returns when it has had its reply or the run has ended.
func deliver(ctx context.Context, st *store.Store, uuid, id string) error {
	m, r, err := openFollower(ctx, st, uuid)
	if err != nil {
		return err
	}
	defer m.server.Close()
	o, waits, err := run.WaitingOrder(st, uuid, id)
	if !waits {
		return err
	}
	if o, err = m.pushTexts(ctx, r, o); err != nil {
		return err
	}
	if err := m.server.signal(ctx, uuid, "", orderSignal, o); err != nil && !notFound(err) {
		return m.server.explain(err)
	}
	const pause, looksBeforeDeciding = 100 * time.Millisecond, 20
	for look := 1; ; look++ {
		if err := m.sync(ctx, false); err != nil {
			return err
		}
		if over, err := run.IsOver(st, uuid, id); over || err != nil {
			return err
		}
		if look == looksBeforeDeciding {
			stopDeciding, err := m.decide(ctx)
			if err != nil {
				return err
			}
			defer stopDeciding()
		}
		time.Sleep(pause)
	}
}

// pushTexts puts an order's prompt, seal and plan on the remote, and returns the order as Temporal may carry it.
func (m *follower) pushTexts(ctx context.Context, r *run.Run, o board.Order) (board.Order, error) {
	data := remote.DataCommit{Message: "An order for run " + r.Name, Files: make(map[string][]byte)}
	x := toBlobs(data.Files, r.Tip, unchanged)
	o.Prompt, o.Edited = x.text(o.Prompt), x.list(o.Edited)
	if o.Work != nil {
		data.Parents = []string{o.Work.Head()}
		o.Work = new(x.attempt(board.Attempt{Work: *o.Work}).Work)
	}
	if o.Edit != nil {
		_, handoff, err := run.LoadBoard(m.Store, r)
		if err == nil {
			data.Files[definitionFile], err = define(r, o.Edit.Plan, handoff)
		}
		if err != nil {
			return o, err
		}
		o.Edit.Plan = new(outline(o.Edit.Plan))
	}
	if len(data.Files)+len(data.Parents) == 0 {
		return o, nil
	}
	// Another order may move the ref first.
	for tried := "none"; ; {
		update, err := m.onPlanRef(ctx, r, data)
		if err != nil {
			return o, err
		}
		if o.Edit != nil {
			o.Edit.Definition = update.To
		}
		if err := m.remote.Push(ctx, update); err == nil || tried == *update.Lease {
			return o, err
		}
		tried = *update.Lease
	}
}
