package board

import (
	"time"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/value"
)

// Change is all that a driver has to store of a board. On a cluster it travels in the workflow's history.
type Change struct {
	Status      Status            `json:"status"`
	Tip         string            `json:"tip"`
	TipVerified bool              `json:"tipVerified,omitzero"`
	Queue       Queue             `json:"queue,omitzero"`
	Times       Times             `json:"times,omitzero"`
	Halt        *Halt             `json:"halt,omitzero"`
	EndTime     value.Time        `json:"endTime,omitzero"`
	Tasks       map[int]TaskState `json:"tasks,omitzero"`
	Replies     []Reply           `json:"replies,omitzero"`
	// Definition is, on a cluster, the commit that has Plan.
	Definition string `json:"definition,omitzero"`

	// Plan is set if the run has another. OnlyTasks says that the fields above Tasks are as they were.
	Plan      *plan.Plan `json:"-"`
	OnlyTasks bool       `json:"-"`
}

// Reply says how an order was taken.
type Reply struct {
	Order string `json:"order"`
	problem.Reply
}

// Empty reports that there is nothing to store.
func (c Change) Empty() bool { return c.OnlyTasks && len(c.Tasks) == 0 && len(c.Replies) == 0 }

// Status is the run's, as it was last stored.
func (b *Board) Status() Status { return b.status }

// Change is what has happened since the last one that was Stored, if the run now has that status.
func (b *Board) Change(status Status, now time.Time) Change {
	c := Change{Status: status, Tip: b.Tip, TipVerified: b.TipVerified, Queue: b.Queue, Times: b.Times, Tasks: map[int]TaskState{}, Replies: b.replies}
	c.OnlyTasks = status == b.status && !b.queueChanged && !b.replanned
	for _, i := range b.changed {
		c.Tasks[i] = b.Tasks[i]
	}
	if b.replanned {
		c.Plan = b.plan
	}
	if !status.Live() {
		c.Halt, c.EndTime = b.Halt, value.At(now)
	}
	return c
}

// Stored tells the board that the driver has stored c, so that the next Change starts from there.
func (b *Board) Stored(c Change) {
	b.status, b.queueChanged, b.changed, b.replies, b.replanned = c.Status, false, nil, nil, false
}

// Whole is a Change that has every task.
func (b *Board) Whole(status Status, now time.Time) Change {
	c := b.Change(status, now)
	c.OnlyTasks = false
	for i, s := range b.Tasks {
		c.Tasks[i] = s
	}
	return c
}
