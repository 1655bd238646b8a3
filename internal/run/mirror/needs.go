package mirror

import (
	"slices"

	"oarlock/internal/plan"
)

// Needs names, in order, what a worker must have to take a task: the built-in kinds of its agents,
// and the programs of those that the plan defines.
type Needs []string

// NeedsOf covers a task's author, its reviewers and their fallbacks.
func NeedsOf(t *plan.Task) (needs Needs) {
	for _, a := range t.Agents() {
		if need := NeedOf(a); need != "" {
			needs = append(needs, need)
		}
	}
	slices.Sort(needs)
	return slices.Compact(needs)
}

// NeedOf is one agent's. It is "" if any worker will do, or only the task's launch can tell.
func NeedOf(a *plan.Agent) string {
	if a.Definition == nil {
		return string(a.Kind)
	}
	return a.Definition.Installed()
}

// AllNeeds has those of a plan's tasks, each once and in order.
func AllNeeds(p *plan.Plan) (all []Needs) {
	for i := range p.Tasks {
		all = append(all, NeedsOf(&p.Tasks[i]))
	}
	slices.SortFunc(all, slices.Compare)
	return slices.CompactFunc(all, slices.Equal)
}
