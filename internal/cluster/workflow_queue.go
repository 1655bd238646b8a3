package cluster

import (
	"go.temporal.io/sdk/workflow"

	"oarlock/internal/run/board"
	"oarlock/internal/text"
)

// callQueue starts the steps of the merge queue that are due, and cancels the checks that no longer matter.
func (d *driver) callQueue(moves board.Moves) {
	for _, id := range moves.Builds {
		callCheck(d, id, d.in.Pool.mergeQueue(), buildActivity, func(built board.Built) { d.board.Built(id, built, workflow.Now(d.ctx)) })
	}
	for _, id := range moves.Checks {
		callCheck(d, id, d.in.Pool.checkQueue(), checkActivity, func(checked board.Checked) { d.board.Checked(id, checked) })
	}
	for _, c := range d.board.Queue.Checks {
		if f := d.checks[c.ID]; c.Cancelled && f != nil && !f.stopped {
			f.stop()
		}
	}
	if !moves.Advance {
		return
	}
	call := d.queueCall(d.board.Queue.Advance.Candidate, board.Place{})
	d.advance = d.start(d.in.Pool.mergeQueue(), advanceActivity, "", call, func(f *flight, result workflow.Future) {
		d.advance = nil
		var merged board.Merged
		if err := result.Get(d.ctx, &merged); err == nil {
			d.board.Merged(merged, workflow.Now(d.ctx))
		} else if !f.stopped {
			d.halt("the merge", err)
		}
	})
}

// callCheck calls one of a check's two steps.
func callCheck[T any](d *driver, id int, queue, name string, take func(T)) {
	c := d.board.Check(id)
	d.checks[id] = d.start(queue, name, text.Some(c.Tasks, 5), d.queueCall(c.Candidate, c.Place), func(f *flight, result workflow.Future) {
		delete(d.checks, id)
		var outcome T
		err := result.Get(d.ctx, &outcome)
		if err == nil {
			take(outcome)
			return
		}
		d.board.EndCheck(id)
		if !f.stopped {
			d.halt("the verify", err)
		}
	})
}

func (d *driver) queueCall(c board.Candidate, place board.Place) func(token) any {
	call := queueCall{Run: d.in.Run, Candidate: c, Place: place}
	for _, e := range d.board.Entries(c) {
		task, _ := d.board.Find(e.Task)
		s := &d.board.Tasks[task]
		call.Entries = append(call.Entries, entry{
			Task: task, Base: e.Base, Seal: e.Seal, Date: e.Date, Requeued: e.Requeued, Agent: s.Attempt.Agent, Message: s.Attempt.Message, Override: s.Override,
		})
	}
	return func(t token) any {
		call.Token = t
		return call
	}
}
