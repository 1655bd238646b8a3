package model

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type shape string

const (
	job      shape = "job"      // a worktree job, one
	chain    shape = "chain"    // task two needs task one
	parallel shape = "parallel" // tasks one and two at once
)

// A sequence is drawn whole before it is played. Any move can be played in any state, if only as
// a command that git refuses, so rapid may drop any of them when it shrinks.
type sequence struct {
	shape  shape
	before []step // the person's, before the work starts
	during []step
	after  []step // the person's, between the work's end and its landing
	push   bool   // land --push
	undo   bool   // the person takes the landing back before gc
}

type step struct {
	move   string
	second bool // it is task two's turn
	commit bool // an edit is committed; before a git operation, whatever is uncommitted
	choice
}

// choice holds a move's arguments, as numbers that it takes modulo what there is to choose from.
type choice struct{ what, where, how int }

func pick[T any](n int, from ...T) T { return from[n%len(from)] }

func (s sequence) length() int { return len(s.before) + len(s.during) + len(s.after) }

func (s sequence) GoString() string {
	return fmt.Sprintf("%s before=%v during=%v after=%v push=%t undo=%t", s.shape, s.before, s.during, s.after, s.push, s.undo)
}

// The moves that are in neither table.
const (
	stopAndResume = "stop"
	landByPush    = "push"
	undoLanding   = "undo"
)

func drawSequences(t *testing.T) *rapid.Generator[sequence] {
	var all []string
	for _, m := range agentMoves {
		all = append(all, slices.Repeat([]string{m.name}, m.weight)...)
	}
	for _, m := range personMoves {
		all = append(all, slices.Repeat([]string{m.name}, m.weight)...)
	}
	all = chosen(t, "MOVES", slices.Concat(all, slices.Repeat([]string{stopAndResume}, 5), []string{landByPush, undoLanding}))
	mayPush, mayUndo := slices.Contains(all, landByPush), slices.Contains(all, undoLanding)
	all = slices.DeleteFunc(all, func(name string) bool { return name == landByPush || name == undoLanding })
	persons := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return personMoveNamed(name) == nil })
	shapes := chosen(t, "SHAPES", []shape{job, chain, job, parallel})

	return rapid.Custom(func(t *rapid.T) sequence {
		return sequence{
			shape:  pick(evenly(t), shapes...),
			before: drawSteps(t, persons, 2),
			// rapid keeps a list short, and to demand a long one would stop it from shrinking.
			during: slices.Concat(drawSteps(t, all, 8), drawSteps(t, all, 8)),
			after:  drawSteps(t, persons, 1),
			push:   evenly(t)%5 == 4 && mayPush,
			undo:   evenly(t)%10 == 9 && mayUndo,
		}
	})
}

func drawSteps(t *rapid.T, moves []string, most int) []step {
	if len(moves) == 0 {
		return nil
	}
	// rapid favours small arguments, which makes moves meet in the same lines.
	argument := rapid.IntRange(0, 11)
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		return step{
			move:   pick(evenly(t), moves...),
			second: rapid.Bool().Draw(t, "second"),
			commit: evenly(t)%3 != 0,
			choice: choice{argument.Draw(t, "what"), argument.Draw(t, "where"), argument.Draw(t, "how")},
		}
	}), 0, most).Draw(t, "steps")
}

// evenly draws a number without rapid's liking for small ones, which would starve the end of a table.
func evenly(t *rapid.T) int {
	n := 0
	for range 9 {
		n *= 2
		if rapid.Bool().Draw(t, "bit") {
			n++
		}
	}
	return n
}
