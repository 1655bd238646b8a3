package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"oarlock/internal/job/supervisor"
	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// followLive keeps a table of the run on a terminal, and leaves its last state there.
func followLive(ctx context.Context, app *App, s *store.Store, uuid string, seen int64) (last *run.Run, err error) {
	var verifyJob atomic.Value
	verifyJob.Store("")
	activity := func(t board.Task) string {
		step, uuid := board.Step(t.Step), string(t.StepJob)
		if step == board.StepMerge {
			step, uuid = board.StepVerify, verifyJob.Load().(string)
		}
		j, err := supervisor.New(s).Get(ctx, uuid)
		if err != nil || j.Status.Ended() {
			return ""
		}
		doing := j.Log().Activity()
		if step == board.StepAgent || step == board.StepRun {
			return doing
		}
		return strings.TrimSuffix(string(step)+": "+doing, ": ")
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		last, err = run.Follow(ctx, s, uuid, seen, func(e store.Event) {
			var data struct{ Job string }
			if e.Type == run.Verifying && json.Unmarshal(e.Data, &data) == nil {
				verifyJob.Store(data.Job)
			}
		})
	}()
	// Only Follow decides the outcome. A store that stays unreadable ends it too.
	var lines []string
	_ = redraw(app.Out, false, ended, func() ([]string, error) {
		if r, err := run.Get(s, uuid); err == nil {
			lines = runFrame(app.screen(), r, activity)
		}
		return lines, nil
	})
	<-ended
	return last, err
}

// runFrame is a run's table and progress. It leaves a line of the screen for the cursor.
func runFrame(sc screen, r *run.Run, activity func(board.Task) string) []string {
	const otherLines = 4 // the run's heading above, the columns' names, the count of hidden tasks and the progress
	sc.width, sc.height = cmp.Or(sc.width, 80), max(cmp.Or(sc.height, 24)-1, 1)
	shown, hidden := tasksToShow(r.Tasks, max(sc.height-otherLines, 0))
	rows := [][]cell{cells(taskColumns("ACTIVITY"), faint)}
	for _, t := range shown {
		note := taskNote(t)
		if t.Status.Active() {
			note = cmp.Or(activity(t), note)
		}
		t.ID = text.Shorten(t.ID, max(sc.width/4, 12))
		row := cells(taskRow(t, note), plain)
		row[1].tone = toneOf(t.Status)
		rows = append(rows, row)
	}
	lines := sc.table(rows)
	if len(hidden) > 0 {
		lines = append(lines, sc.line(fmt.Sprintf("and %d more: %s", len(hidden), strings.Join(statusCounts(hidden, byInterest()...), ", ")), faint))
	}
	lines = append(lines, cut(progress(r, min(sc.width/3, 40)), sc.width))
	return lines[max(len(lines)-sc.height, 0):]
}

func byInterest() []plan.Status {
	return []plan.Status{plan.Running, plan.Checking, plan.Failed, plan.Stopped, plan.Passed, plan.Waiting, plan.Done, plan.Pending, plan.Blocked, plan.Skipped, plan.Dropped}
}

// tasksToShow picks the n tasks that matter most, in the plan's order. Of those that are done, the latest go first.
func tasksToShow(tasks []board.Task, n int) (shown, hidden []board.Task) {
	order, interest := make([]int, len(tasks)), byInterest()
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int {
		a, b := &tasks[i], &tasks[j]
		return cmp.Or(slices.Index(interest, a.Status)-slices.Index(interest, b.Status), b.EndTime.Compare(a.EndTime.Time))
	})
	picked := order[:min(n, len(order))]
	slices.Sort(picked)
	for i, t := range tasks {
		if _, found := slices.BinarySearch(picked, i); found {
			shown = append(shown, t)
		} else {
			hidden = append(hidden, t)
		}
	}
	return shown, hidden
}

// progress is a bar in which what is done is solid, and what will not be is shaded.
func progress(r *run.Run, width int) string {
	share := func(statuses ...plan.Status) int { return width * r.Count(statuses...) / max(len(r.Tasks), 1) }
	done, over := share(plan.Done, plan.Skipped, plan.Dropped), share(plan.Done, plan.Skipped, plan.Dropped, plan.Failed, plan.Blocked)
	bar := strings.Repeat("█", done) + strings.Repeat("▒", over-done) + strings.Repeat("·", width-over)
	parts := []string{bar, fmt.Sprintf("%d of %d done", r.Count(plan.Done), len(r.WithoutLosers())), runTime(r), runCost(r)}
	if r.Stopping() {
		parts = append(parts, "stopping")
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "  ")
}

func taskColumns(last string) []string {
	return []string{"TASK", "STATUS", "ATTEMPT", "AGENT", "TIME", "COST", last}
}

func taskRow(t board.Task, note string) []string {
	attempt := ""
	if t.Attempts > 0 {
		attempt = strconv.Itoa(t.Attempts)
	}
	return []string{t.ID, string(t.Status), attempt, string(t.Agent), elapsed(t.StartTime, t.EndTime), text.KnownDollars(t.CostUSD), note}
}

// taskNote is why a task is not at work, or else its step.
func taskNote(t board.Task) string {
	note := cmp.Or(string(t.Reason), string(t.Step))
	if t.Worker != "" && t.Status.Active() && t.Step != store.Text(board.StepMerge) {
		note += " on " + string(t.Worker)
	}
	if t.ResumeAt.IsZero() {
		return note
	}
	layout := time.TimeOnly
	if time.Until(t.ResumeAt.Time) > 12*time.Hour {
		layout = time.DateTime
	}
	return "until " + t.ResumeAt.Local().Format(layout) + ": " + note
}
