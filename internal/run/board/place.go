package board

import "strconv"

// Place is where a task or verify works.
type Place struct {
	Worktree string `json:"worktree"` // its name within the run
	Slot     int    `json:"slot"`
}

// OnBoard reports whether it is a place that a board gives out.
func (p Place) OnBoard() bool {
	_, err := strconv.Atoi(p.Worktree)
	return err == nil || p.Worktree == verifyWorktree
}

// placeFor gives a task the worktree that it had, or else the first that is free, and the first free slot.
func (b *Board) placeFor(task *TaskState) Place {
	kept := make(map[string]bool)
	for i := range b.Tasks {
		other := &b.Tasks[i]
		if other != task && other.keepsWorktree() {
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

// freeSlot is below the run's concurrency, since a task in the merge queue leaves its number to verify.
func (b *Board) freeSlot(except *TaskState) int {
	taken := make(map[int]bool)
	if b.Batch != nil && b.plan.Verify != "" {
		taken[b.Batch.Place.Slot] = true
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

// verifyWorktree is never a task's, whose names are numbers.
const verifyWorktree = "verify"
