package web

import (
	"cmp"
	"fmt"
	"time"

	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/text"
	"oarlock/internal/web/chart"
)

// timeline shows when each step of each attempt ran. Its lengths are percents.
type timeline struct {
	Rows        []lane
	Ticks, Gaps []chart.Mark
}

// lane is a row of a timeline: a task, or one attempt.
type lane struct {
	Label, Link, Status string
	attempts            []board.Attempt
	Bars, Failures      []bar
}

type bar struct {
	X, Width         float64
	Kind, Job, Title string
}

// newTimeline leaves out the lanes in which no step has started. It is nil if that is all of them.
func newTimeline(r *run.Run, lanes []lane) *timeline {
	now := time.Now()
	var spans []chart.Span
	for _, l := range lanes {
		for _, a := range l.attempts {
			for _, j := range a.Jobs {
				if span, ok := stepSpan(r, j, now); ok {
					spans = append(spans, span)
				}
			}
		}
	}
	if len(spans) == 0 {
		return nil
	}
	scale := chart.NewScale(spans)
	t := &timeline{Ticks: scale.Ticks(), Gaps: scale.Gaps()}
	for _, l := range lanes {
		for _, a := range l.attempts {
			end := 0.0
			for _, j := range a.Jobs {
				if span, ok := stepSpan(r, j, now); ok {
					x := scale.At(span.Start)
					end = max(scale.At(span.End), x+0.3)
					title := fmt.Sprintf("Attempt %d, %s: %s, %s", a.Number, j.Step, cmp.Or(j.Status, "started"), text.Span(span.End.Sub(span.Start)))
					l.Bars = append(l.Bars, bar{x, end - x, stepKind(j.Step), j.UUID, title})
				}
			}
			if a.Failure != nil && end > 0 {
				l.Failures = append(l.Failures, bar{X: end, Title: fmt.Sprintf("Attempt %d failed: %s", a.Number, text.Line(a.Failure.Reason, 200))})
			}
		}
		if len(l.Bars) > 0 {
			t.Rows = append(t.Rows, l)
		}
	}
	return t
}

// stepSpan takes a step with no end to be at work only while a controller drives the run.
func stepSpan(r *run.Run, j board.StepJob, now time.Time) (span chart.Span, started bool) {
	span = chart.Span{Start: j.StartTime.Time, End: j.EndTime.Time}
	if span.End.IsZero() && r.Status.Live() {
		span.End = now
	}
	if span.End.Before(span.Start) {
		span.End = span.Start
	}
	return span, !span.Start.IsZero()
}

func stepKind(step board.Step) string {
	switch step {
	case board.StepAgent, board.StepRun:
		return "work"
	case board.StepProof, board.StepReview, board.StepVerify:
		return string(step)
	case board.StepCompare:
		return string(board.StepReview)
	}
	return "setup"
}
