package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rivo/uniseg"

	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/testkit"
)

// bigRun has a hundred tasks done, one failed, one at work and the rest pending.
func bigRun() *run.Run {
	r := &run.Run{Name: "big", Status: board.Running, CostUSD: new(1.5), BudgetUSD: new(20.0)}
	for i := range 200 {
		t := board.Task{ID: fmt.Sprintf("port-the-package-with-a-long-name-%d", i), Status: plan.Pending}
		if i < 100 {
			t.Status, t.Attempts, t.EndTime = plan.Done, 1, store.At(time.Unix(int64(1000+i), 0))
		}
		r.Tasks = append(r.Tasks, t)
	}
	r.Tasks[150] = board.Task{ID: "broken", Status: plan.Failed, Attempts: 3, Reason: "proof: it failed"}
	r.Tasks[199] = board.Task{ID: "busy", Status: plan.Running, Attempts: 2, Agent: "claude", CostUSD: new(0.25), Step: "agent"}
	return r
}

func hostileActivity(board.Task) string { return "Edit:\n\x1b[2J" + strings.Repeat("界", 100) }

func TestALiveTableShowsWhatMattersOfManyTasks(t *testing.T) {
	frame := strings.Join(strings.Fields(strings.Join(runFrame(screen{width: 90, height: 11}, bigRun(), hostileActivity), "\n")), " ")
	testkit.Contains(t, frame, "name-96 done", "name-99 done", "broken failed 3 proof: it failed", "busy running 2 claude $0.25 Edit:",
		"and 194 more: 96 done, 98 pending", strings.Repeat("█", 15)+strings.Repeat("·", 15)+" 100 of 200 done $1.50 of $20.00")
}

func TestALiveTableFitsAnyTerminal(t *testing.T) {
	for _, width := range []int{1, 20, 80, 300} {
		for _, height := range []int{1, 3, 23, 500} {
			lines := runFrame(screen{width: width, height: height}, bigRun(), hostileActivity)
			if len(lines) > height {
				t.Errorf("%d lines on a terminal of %d", len(lines), height)
			}
			for _, line := range lines {
				if uniseg.StringWidth(line) > width || strings.ContainsAny(line, "\x1b\n") {
					t.Errorf("on a terminal %d wide: %q", width, line)
				}
			}
		}
	}
}
