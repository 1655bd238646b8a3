package cli

import (
	"cmp"
	"fmt"
	"io"

	"oarlock/internal/control"
	"oarlock/internal/job"
	"oarlock/internal/run"
)

// printResult prints a verb's result. It tells in full of work that has just ended.
func (a *App) printResult(result control.Result, err error) error {
	if err != nil {
		return err
	}
	return cmp.Or(a.print(result.Record, func(w io.Writer) { a.describeResult(w, result) }), failedIf(result.Failed))
}

func (a *App) describeResult(w io.Writer, result control.Result) {
	switch r := result.Record.(type) {
	case *job.Job:
		if !result.Already {
			if r.Spec.Purpose != "" && !r.Status.Ended() {
				result.Message += "; see what it does with: oarlock logs -f " + r.Name
				break
			}
			writeStarted(w, r)
			return
		}
	case job.Resumed:
		way := "follow it with: oarlock logs -f "
		if r.Job.HasTerminal() {
			way = "join it with: oarlock attach "
		}
		result.Message += "; " + way + r.Name
	case *run.Run:
		if !result.Drives && !result.Joins {
			describeEnd(w, a.opened, r)
			return
		}
		result.Message += fmt.Sprintf("\nsee it with: oarlock show %[1]s, or wait with: oarlock wait %[1]s", r.Name)
	case *run.TaskDetail:
		if result.Message == "" {
			describeTask(w, r)
			return
		}
	}
	fmt.Fprintln(w, result.Message)
}

func failedIf(failed bool) error {
	if failed {
		return errWorkFailed
	}
	return nil
}
