package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"time"

	"oarlock/internal/control"
	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// driveRun prints the result of awaitRun.
func driveRun(ctx context.Context, app *App, c *control.Control, detach bool, request func() (control.Result, error)) error {
	return app.printResult(awaitRun(ctx, app, c, detach, request))
}

// awaitRun makes a request that may set a run going and, unless detach is set, follows that run to its end.
// Ctrl-C stops the run only if this command has given it its controller.
func awaitRun(ctx context.Context, app *App, c *control.Control, detach bool, request func() (control.Result, error)) (control.Result, error) {
	var seen int64
	interrupt := make(chan os.Signal, 1)
	defer signal.Stop(interrupt)
	c.BeforeDriving = func() {
		signal.Notify(interrupt, os.Interrupt)
		seen, _ = store.Get(c.Store, (*store.Tx).LastEvent) // at worst older lines are shown too
	}
	result, err := request()
	if err != nil || detach || !result.Drives && !result.Joins {
		return result, err
	}
	r := result.Record.(*run.Run)
	if result.Joins {
		signal.Stop(interrupt)
		app.remark("run %s is still going, and Ctrl-C here will not stop it", r.Name)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-ctx.Done():
		case <-interrupt:
			signal.Stop(interrupt) // a second Ctrl-C ends this command, and the stop continues
			if !showsLive(app) {
				app.remark("stopping run %s and sealing its work", r.Name)
			}
			if _, err := c.Stop(ctx, r.UUID); err != nil {
				cancel(err)
			}
		}
	}()
	defer c.Await(r.UUID)()
	ended, err := followRun(ctx, app, c.Store, r, seen)
	return control.Result{Record: ended, Failed: err == nil && ended.Status != board.Succeeded}, err
}

func showsLive(app *App) bool { return !app.JSON && isTerminal(app.Out) && os.Getenv("TERM") != "dumb" }

// followRun shows a run's changes after the event seen, and returns its record at the end.
func followRun(ctx context.Context, app *App, s *store.Store, r *run.Run, seen int64) (*run.Run, error) {
	out := app.Out
	if app.JSON {
		out = app.Err
	}
	fmt.Fprintf(out, "run %s, from %s onto the branch %s\n", r.Name, text.Line(r.Base, maxCell), r.Branch)
	if showsLive(app) {
		return followLive(ctx, app, s, r.UUID, seen)
	}
	return run.Follow(ctx, s, r.UUID, seen, func(e store.Event) {
		if line := changeLine(e); line != "" {
			fmt.Fprintf(out, "%s %s\n", e.Time.Local().Format(time.TimeOnly), text.Line(line, 1000))
		}
	})
}

// changeLine words an event of a run, or returns "" for one that is not worth a line.
func changeLine(e store.Event) string {
	var data struct {
		run.TaskEvent
		Tasks   []string
		Message string
	}
	switch {
	case json.Unmarshal(e.Data, &data) != nil:
		return ""
	case e.Type == run.LowOnSpace:
		return "warning: " + data.Message
	case e.Type == run.WaitsForLock:
		return "verify: " + data.Message
	case e.Type == run.Verifying:
		return "verifying " + cmp.Or(text.Some(data.Tasks, 20), "the tip alone")
	case e.Type != run.TaskChanged || data.Step == store.Text(board.StepWorktree):
		return ""
	case data.Step == store.Text(board.StepOffered) && data.Reason != "":
		return fmt.Sprintf("%s: %s", data.Task, data.Reason)
	case data.Step == store.Text(board.StepOffered):
		return ""
	}
	line := fmt.Sprintf("%s: %s", data.Task, data.Status)
	switch {
	case data.Status == plan.Pending && data.Reason != "":
		line = fmt.Sprintf("%s: attempt %d failed", data.Task, data.Attempt)
	case data.Step == store.Text(board.StepAgent):
		line += fmt.Sprintf(" (%s, attempt %d)", data.Agent, data.Attempt)
	case data.Step == store.Text(board.StepRun):
		line += fmt.Sprintf(" (attempt %d)", data.Attempt)
	case data.Step != "" && data.Reason == "":
		line += fmt.Sprintf(" (%s)", data.Step)
	case !data.ResumeAt.IsZero():
		line += " until " + clock(data.ResumeAt)
	}
	if data.Reason != "" {
		line += ": " + string(data.Reason)
	}
	return line
}
