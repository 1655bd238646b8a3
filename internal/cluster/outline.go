package cluster

import (
	"slices"

	"oarlock/internal/adapter"
	"oarlock/internal/plan"
	"oarlock/internal/run/board"
	"oarlock/internal/run/mirror"
)

// maxConcurrency keeps a run well under the 2,000 activities that Temporal lets a workflow have under way.
const maxConcurrency = 500

// outline is what the scheduler reads of a plan. It has no prompt, command or variable.
func outline(p *plan.Plan) plan.Plan {
	o := plan.Plan{Name: p.Name, Version: p.Version, Concurrency: min(p.Concurrency, maxConcurrency), VerifyConcurrency: p.VerifyConcurrency, Budget: p.Budget, Settings: plan.Settings{Locks: p.Locks}}
	if p.Verify != "" {
		o.Verify = "yes"
	}
	for _, t := range p.Tasks {
		if t.Proof != "" {
			t.Proof = "yes"
		}
		t.Try.Comparer = outlineAgent(t.Try.Comparer)
		o.Tasks = append(o.Tasks, plan.Task{
			ID: t.ID, Proof: t.Proof, Group: t.Group, Try: t.Try, Needs: t.Needs, Agent: outlineAgent(t.Agent), Review: outlineAgent(t.Review),
			Writes: t.Writes, Attempts: t.Attempts, Locks: t.Locks,
		})
	}
	return o
}

// outlineAgent keeps of a definition only the program that a worker must have, since its arguments may hold a key.
func outlineAgent(a *plan.Agent) *plan.Agent {
	if a == nil {
		return nil
	}
	short := *a
	short.Fallback = outlineAgent(a.Fallback)
	if a.Definition != nil {
		short.Definition = &adapter.Definition{ACP: []string{mirror.NeedOf(a)}}
	}
	return &short
}

// summary is a board for the start of an execution, which every reader of the run decodes. A task that is done keeps
// only what its record shows, what later tasks are told and what a revision needs.
func summary(b *board.Board) board.Board {
	short := board.Board{Tasks: slices.Clone(b.Tasks), Tip: b.Tip, TipVerified: b.TipVerified, Queue: b.Queue, Times: b.Times}
	for i, s := range short.Tasks {
		if s.Status != plan.Done {
			continue
		}
		a, record := s.Attempt, s.Record("")
		s.Job, s.Hint, s.Place = string(record.Job), "", board.Place{}
		s.Attempt = board.Attempt{Number: a.Number, EndTime: a.EndTime, Worker: a.Worker, Jobs: []board.StepJob{}, CostUSD: a.CostUSD, Work: a.Work}
		short.Tasks[i] = s
	}
	return short
}
