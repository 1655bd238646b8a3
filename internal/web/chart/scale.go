package chart

import (
	"slices"
	"time"
)

// Span is a time in which something was at work.
type Span struct{ Start, End time.Time }

// Scale maps times to percents of a timeline's width. It squeezes each long time in which nothing
// was at work, so a run that was resumed the next morning is not two slivers.
type Scale struct {
	busy   []Span
	offset []time.Duration // where each busy span starts, in drawn time
	length time.Duration
}

// Mark is a place on a timeline. For a tick, Time is the time since the start; for a gap, how long it was.
type Mark struct {
	At, Width float64
	Time      time.Duration
}

// NewScale covers spans, of which there must be one.
func NewScale(spans []Span) Scale {
	var work time.Duration
	spans = slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return a.Start.Compare(b.Start) })
	for _, span := range joined(spans, 0) {
		work += span.End.Sub(span.Start)
	}
	s := Scale{busy: joined(spans, max(work/2, 30*time.Second))}
	for i, span := range s.busy {
		if i > 0 {
			s.length += work / 20
		}
		s.offset = append(s.offset, s.length)
		s.length += span.End.Sub(span.Start)
	}
	s.length = max(s.length, time.Millisecond)
	return s
}

// joined merges the sorted spans that are at most gap apart.
func joined(spans []Span, gap time.Duration) (all []Span) {
	for _, span := range spans {
		switch last := len(all) - 1; {
		case last < 0 || span.Start.Sub(all[last].End) > gap:
			all = append(all, span)
		case span.End.After(all[last].End):
			all[last].End = span.End
		}
	}
	return all
}

func (s Scale) percent(d time.Duration) float64 { return 100 * float64(d) / float64(s.length) }

// At is the place of a time within one of the spans.
func (s Scale) At(t time.Time) float64 {
	i, exact := slices.BinarySearchFunc(s.busy, t, func(span Span, t time.Time) int { return span.Start.Compare(t) })
	if !exact {
		i = max(i-1, 0)
	}
	return min(max(s.percent(s.offset[i]+t.Sub(s.busy[i].Start)), 0), 100)
}

// Gaps lists what has been squeezed.
func (s Scale) Gaps() (gaps []Mark) {
	for i, span := range s.busy[1:] {
		at := s.At(s.busy[i].End)
		gaps = append(gaps, Mark{At: at, Width: s.At(span.Start) - at, Time: span.Start.Sub(s.busy[i].End)})
	}
	return gaps
}

// Ticks lists a few round times.
func (s Scale) Ticks() (ticks []Mark) {
	var step time.Duration
	for _, seconds := range []time.Duration{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 2 * 3600, 6 * 3600, 24 * 3600} {
		step = seconds * time.Second
		if s.length/step < 6 {
			break
		}
	}
	start := s.busy[0].Start
	for _, span := range s.busy {
		for d := (span.Start.Sub(start) + step - 1).Truncate(step); !start.Add(d).After(span.End); d += step {
			if at := s.At(start.Add(d)); at < 92 && (len(ticks) == 0 || at-ticks[len(ticks)-1].At > 12) {
				ticks = append(ticks, Mark{At: at, Time: d})
			}
		}
	}
	return ticks
}
