package board

import (
	"slices"
	"strconv"
	"strings"
)

// Place is where a task or verify works.
type Place struct {
	Worktree string `json:"worktree"` // its name within the run
	Slot     int    `json:"slot"`
}

// OnBoard reports whether it is a place that a board gives out.
func (p Place) OnBoard() bool {
	_, err := strconv.Atoi(p.Worktree)
	return err == nil || strings.HasPrefix(p.Worktree, verifyWorktree)
}

// placeFor gives a task the worktree that it had, or else the first that is free, and the first free slot.
func (b *Board) placeFor(task *TaskState) Place {
	kept := make(map[string]bool)
	for i := range b.Tasks {
		other := &b.Tasks[i]
		takesTurns := other.Place.Worktree == task.Place.Worktree && task.takesTurnsWith(other) && !other.UsesWorktree()
		if other != task && other.keepsWorktree() && !takesTurns {
			kept[other.Place.Worktree] = true
		}
		for _, name := range other.Kept {
			kept[name] = true
		}
	}
	name := task.Place.Worktree
	for n := 1; name == "" || kept[name] && !task.NeedsItsWorktree(); n++ {
		name = strconv.Itoa(n)
	}
	return Place{Worktree: name, Slot: b.freeSlot(task)}
}

// takesTurnsWith reports that the task would rather wait for its worktree than lose its conversation, which an agent
// finds by the path. A revision comes back long after that has gone to others.
func (s *TaskState) takesTurnsWith(other *TaskState) bool {
	return s.Attempt.Conversation != "" && (s.Revision != nil || other.Revision != nil)
}

// waitsForWorktree reports that one of those tasks is at work in the worktree that this one wants.
func (b *Board) waitsForWorktree(task *TaskState, atWork []int) bool {
	return !b.OnWorkers && task.Attempt.Conversation != "" && slices.ContainsFunc(atWork, func(i int) bool {
		return b.Tasks[i].Place.Worktree == task.Place.Worktree && task.takesTurnsWith(&b.Tasks[i])
	})
}

// freeSlot is below the run's concurrency, since no more tasks and checks than that are at work.
func (b *Board) freeSlot(except *TaskState) int {
	taken := make(map[int]bool)
	for _, c := range b.Queue.Checks {
		taken[c.Place.Slot] = true
	}
	for i := range b.Tasks {
		if s := &b.Tasks[i]; s != except && s.atWork() {
			taken[s.Place.Slot] = true
		}
	}
	slot := 0
	for taken[slot] {
		slot++
	}
	return slot
}

// placeForCheck gives the first of verify's worktrees that is free, and so the one most likely to be set up.
func (b *Board) placeForCheck() Place {
	name := verifyWorktree
	for n := 2; slices.ContainsFunc(b.Queue.Checks, func(c Check) bool { return c.Place.Worktree == name }); n++ {
		name = verifyWorktree + "-" + strconv.Itoa(n)
	}
	return Place{Worktree: name, Slot: b.freeSlot(nil)}
}

// Suffix tells the jobs of checks apart that run at once.
func (p Place) Suffix() string {
	if suffix, ok := strings.CutPrefix(p.Worktree, verifyWorktree); ok {
		return suffix
	}
	if p.Worktree == TaskLandingWorktree {
		return "-land"
	}
	return ""
}

// verifyWorktree is never a task's, whose names are numbers.
const verifyWorktree = "verify"

// TaskLandingWorktree is where land verifies one of a run's tasks, perhaps while a controller drives the others.
const TaskLandingWorktree = "land-task"
