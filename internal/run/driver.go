package run

import (
	"oarlock/internal/cost"
	"oarlock/internal/plan"
	"oarlock/internal/store"
)

// This file is what a driver outside this package needs besides Board and Steps.

// Index finds a task by its id, in any letter case.
func (b *Board) Index(id string) (int, bool) { return b.graph.Index(id) }

// AddCost counts money that went to work which no attempt has on record.
func (s TaskState) AddCost(usd float64) TaskState {
	s.PastCost = cost.Sum(s.PastCost, &usd)
	return s
}

// NextAgent is the agent that the attempt launches first on its next visit, if any.
func (a Attempt) NextAgent(t *plan.Task) *plan.Agent {
	a.Visit = nil
	return (&TaskState{Attempt: a}).nextAgent(t)
}

// CommitMessage is that of a task's commit on the run's branch. agent is its author's name in the plan.
func CommitMessage(t *plan.Task, agent store.Text) string {
	return commitMessage(t, &Attempt{Work: Work{Agent: agent}})
}

// NewWorkerSteps is NewSteps for a site whose checkout is only a folder. Every worktree gets these files of it.
func NewWorkerSteps(st *store.Store, copies []string) *Steps {
	s := NewSteps(st)
	s.copies = &copies
	return s
}
