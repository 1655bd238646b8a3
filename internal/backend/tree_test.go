package backend

import (
	"fmt"
	"slices"
	"testing"

	"oarlock/internal/proc"
	"oarlock/internal/testkit"
)

func TestTreeMembers(t *testing.T) {
	marks := map[int]string{}
	process := func(pid, parent, session int, mark string) proc.Info {
		marks[pid] = mark
		return proc.Info{ID: proc.ID{PID: pid, Start: int64(pid)}, Parent: parent, Session: session}
	}
	shim, command := process(10, 1, 10, "detached"), process(11, 10, 11, "ours")
	all := []proc.Info{
		process(5, 1, 5, ""), shim, command,
		process(12, 11, 12, ""),    // a child with its own session and no environment
		process(13, 10, 13, ""),    // an orphan that the shim adopted
		process(14, 1, 14, "ours"), // started for the job by some server
		process(15, 14, 14, ""),
		process(16, 1, 11, ""), // an orphan in the command's session
		process(20, 11, 20, "detached"), process(21, 20, 21, "inner"), process(22, 21, 21, ""), process(23, 20, 23, ""),
		process(24, 10, 24, "inner"), // another job's command, adopted when its shim died
		process(30, 5, 5, ""),
	}
	pids := func(of tree) string {
		var found []int
		for _, p := range of.members(all, kin{}, func(p proc.Info) string { return marks[p.ID.PID] }) {
			found = append(found, p.ID.PID)
		}
		slices.Sort(found)
		return fmt.Sprint(found)
	}
	testkit.Equal(t, "seen by the shim", pids(tree{launch: "ours", root: command.ID, shim: shim.ID, adopts: true}), "[11 12 13 14 15 16]")
	testkit.Equal(t, "seen by another", pids(tree{launch: "ours", root: command.ID}), "[11 12 14 15 16]")
	all = slices.DeleteFunc(all, func(p proc.Info) bool { return p == command })
	testkit.Equal(t, "seen by another after its exit", pids(tree{launch: "ours", root: command.ID}), "[14 15]")
	testkit.Equal(t, "its pid reused", pids(tree{launch: "earlier", root: proc.ID{PID: 30, Start: 1}}), "[]")
}
