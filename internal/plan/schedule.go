package plan

import "slices"

// Status is where a task stands in a run.
type Status string

const (
	Pending  Status = "pending"
	Running  Status = "running"
	Checking Status = "checking" // in its proof, its review or the merge queue
	Waiting  Status = "waiting"  // for a usage limit or a back-off to end
	Passed   Status = "passed"   // a rival that waits to be chosen
	Done     Status = "done"
	Failed   Status = "failed"
	Blocked  Status = "blocked" // a task that it needs failed
	Skipped  Status = "skipped"
	Stopped  Status = "stopped"
	Dropped  Status = "dropped" // the person has taken it out of what will land, or its rival has won
)

// Active reports whether the task is at work or in the merge queue.
func (s Status) Active() bool { return s == Running || s == Checking }

// DoneOrSkipped reports whether the run is finished with the task, so that those which need it may start. A dropped task counts as skipped.
func (s Status) DoneOrSkipped() bool { return s == Done || s == Skipped || s == Dropped }

// Startable reports whether the scheduler decides what becomes of the task.
func (s Status) Startable() bool { return s == Pending || s == Waiting || s == Blocked }

// State is what the scheduler must know of one task.
type State struct {
	Status Status
	// Delayed says that it cannot start yet: its agent and the fallback are under a usage limit, or it is backing off.
	Delayed bool
	// Begun says that it has work from an earlier launch. It goes before tasks that have none, and keeps
	// them away from its writes while it is delayed, so that it does not come back to a conflict.
	Begun bool
	// Merging says that it is in the merge queue. It keeps its writes, and gives up its slot and its locks.
	Merging bool
	// Held says that the run keeps it from starting, for as long as something else is under way.
	Held bool
}

// Facts is what the scheduler must know of the run.
type Facts struct {
	Tasks       []State // in the order of Plan.Tasks
	BudgetSpent bool    // no task with an agent or a reviewer starts; commands cost nothing and still do
	Verifies    int     // how many run or are due. Each has a slot before any task that has yet to start, and no task takes their locks.
}

// Step is what to do now. Its lists hold indexes into Plan.Tasks.
type Step struct {
	Start    []int   // in order of priority
	Wait     []int   // would start but are delayed, and are not yet marked as waiting
	Block    []Block // are not yet marked as blocked
	Unblock  []int   // are marked as blocked, but no longer are. They may be in Start or Wait too.
	Unfunded []int   // would start but for the budget

	VerifyMayStart bool // no task that runs, or starts now, has a lock of verify's
	Over           bool // nothing runs or waits, and nothing more can start
	Succeeded      bool // every task is done or skipped
}

// Block is a task that cannot run, and the failed task that it needs, directly or through others.
type Block struct{ Task, By int }

// What keeps a vertex from starting, if it is not the index of a failed task.
const (
	needsMet   = -1
	needsUnmet = -2
)

// Next decides a run's next step. The same facts give the same step, in time linear in the plan.
func (g *Graph) Next(f Facts) Step {
	step := Step{Succeeded: true}
	obstacles := g.obstacles(f.Tasks)
	taken := occupancy{graph: g, locked: make([]bool, g.lockCount)}
	var begun, fresh []int
	delayed := false
	for _, i := range g.priority {
		state := f.Tasks[i]
		step.Succeeded = step.Succeeded && state.Status.DoneOrSkipped()
		if state.Status.Active() {
			taken.admit(i, !state.Merging)
		}
		if !state.Status.Startable() || !step.noteBlock(i, state.Status, obstacles[i]) || state.Held {
			continue
		}
		switch t := &g.plan.Tasks[i]; {
		case f.BudgetSpent && (t.Agent != nil || t.Review != nil):
			step.Unfunded = append(step.Unfunded, i)
			continue
		case state.Delayed:
			delayed = true
			if state.Status != Waiting {
				step.Wait = append(step.Wait, i)
			}
		}
		if state.Begun {
			begun = append(begun, i)
		} else if !state.Delayed {
			fresh = append(fresh, i)
		}
	}

	taken.fill(begun, f, &step)
	taken.reserved = begun
	taken.fill(fresh, f, &step)
	step.VerifyMayStart = !taken.anyLocked(g.verifyLocks)
	step.Over = len(taken.active) == 0 && !delayed && f.Verifies == 0
	return step
}

// noteBlock records a change to or from blocked, and reports whether the task's needs are met.
func (s *Step) noteBlock(task int, status Status, obstacle int) bool {
	switch blocked := obstacle >= 0; {
	case blocked && status != Blocked:
		s.Block = append(s.Block, Block{Task: task, By: obstacle})
	case !blocked && status == Blocked:
		s.Unblock = append(s.Unblock, task)
	}
	return obstacle == needsMet
}

// obstacles gives, for each vertex, needsMet, needsUnmet or a failed task that blocks it.
func (g *Graph) obstacles(states []State) []int {
	obstacles := make([]int, len(g.needs))
	for _, v := range g.order {
		obstacles[v] = needsMet
		for _, need := range g.needs[v] {
			obstacle := obstacles[need]
			if g.isTask(need) {
				switch status := states[need].Status; {
				case status.DoneOrSkipped():
					obstacle = needsMet
				case status == Failed:
					obstacle = need
				case obstacle == needsMet || !status.Startable():
					obstacle = needsUnmet
				}
			}
			if obstacle != needsMet {
				obstacles[v] = obstacle
			}
			if obstacle >= 0 {
				break
			}
		}
	}
	return obstacles
}

// occupancy is who is at work, and what they keep others from.
type occupancy struct {
	graph    *Graph
	active   []int
	slots    int   // that tasks have
	reserved []int // keep their writes without being at work
	locked   []bool
}

func (o *occupancy) admit(task int, atWork bool) {
	o.active = append(o.active, task)
	if atWork {
		o.slots++
		for _, lock := range o.graph.locks[task] {
			o.locked[lock] = true
		}
	}
}

func (o *occupancy) anyLocked(locks []int) bool {
	return slices.ContainsFunc(locks, func(lock int) bool { return o.locked[lock] })
}

// fill starts each candidate for which there is room.
func (o *occupancy) fill(candidates []int, facts Facts, step *Step) {
	g := o.graph
	forVerify := make([]bool, g.lockCount)
	for _, lock := range g.verifyLocks {
		forVerify[lock] = facts.Verifies > 0
	}
	locked := func(lock int) bool { return o.locked[lock] || forVerify[lock] }

	for _, i := range candidates {
		// In a serial plan each task starts from the work of all before it.
		if o.slots+facts.Verifies >= g.plan.Concurrency || g.plan.Concurrency == 1 && len(o.active) > 0 {
			return
		}
		clashes := func(other int) bool { return !g.areRivals(i, other) && anyOverlap(g.writes[i], g.writes[other]) }
		if facts.Tasks[i].Delayed || slices.ContainsFunc(g.locks[i], locked) ||
			slices.ContainsFunc(o.active, clashes) || slices.ContainsFunc(o.reserved, clashes) {
			continue
		}
		o.admit(i, true)
		step.Start = append(step.Start, i)
	}
}
