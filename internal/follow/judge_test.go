package follow

import (
	"testing"
	"time"

	"oarlock/internal/forge"
)

func TestWhatIsDoneAboutAPullRequestWithNothingNew(t *testing.T) {
	type pull = forge.Detail
	approved := func(p *pull) { p.Decision = forge.Approved }
	unchecked := func(p *pull) { p.Tally = forge.Tally{} }
	thread := func(p *pull) { p.Threads = []forge.Thread{{Resolved: true}, {}} }
	red := func(p *pull) { p.Tally.Failed, p.Checks = 1, []forge.Check{{Name: "lint", State: forge.Failed}} }
	const long, wait, merge = time.Hour, "", "merge"
	for _, c := range []struct {
		name            string
		changes         []func(*pull)
		quiet           time.Duration
		without, within string // --merge
	}{
		{"green", nil, long, wait, merge},
		{"green and approved", []func(*pull){approved}, long, "ready", merge},
		{"green a moment ago, while slower checks may yet begin", []func(*pull){approved}, settleTime / 2, wait, wait},
		{"no checks yet", []func(*pull){approved, unchecked}, checksTime - time.Second, wait, wait},
		{"no CI", []func(*pull){approved, unchecked}, checksTime, "ready", "ready"},
		{"no CI and no review", []func(*pull){unchecked}, long, wait, "ready"},
		{"a check at work", []func(*pull){approved, func(p *pull) { p.Tally.Pending++ }}, long, wait, wait},
		{"a cancelled check", []func(*pull){approved, func(p *pull) { p.Tally.Cancelled++ }}, long, "stuck", "stuck"},
		{"red, and perhaps about to run again", []func(*pull){approved, red}, settleTime, wait, wait},
		{"red for good", []func(*pull){approved, red}, long, "stuck", "stuck"},
		{"a conflict for good", []func(*pull){func(p *pull) { p.Mergeability = forge.Conflicting }}, long, "stuck", "stuck"},
		{"mergeability unknown", []func(*pull){approved, func(p *pull) { p.Mergeability = forge.MergeUnknown }}, long, wait, wait},
		{"an open thread", []func(*pull){thread}, long, wait, wait},
		{"an open thread, and approved", []func(*pull){approved, thread}, long, "ready", "ready"},
		{"changes requested", []func(*pull){func(p *pull) { p.Decision = forge.ChangesRequested }}, long, wait, wait},
		{"a review required", []func(*pull){func(p *pull) { p.Decision = forge.ReviewRequired }}, long, wait, wait},
		{"a draft", []func(*pull){func(p *pull) { p.Draft = true }}, long, wait, wait},
		{"an approved draft", []func(*pull){approved, func(p *pull) { p.Draft = true }}, long, "ready", "ready"},
	} {
		start := time.Unix(1e9, 0)
		s := sight{settled: &pull{Summary: forge.Summary{State: forge.Open, Mergeability: forge.Mergeable, Tally: forge.Tally{Passed: 2}}}}
		for _, change := range c.changes {
			change(s.settled)
		}
		s.see(s.settled.Summary, start)
		for allowed, want := range map[bool]string{false: c.without, true: c.within} {
			v := s.judge(start.Add(c.quiet), allowed)
			got := string(v.ending)
			if v.merge {
				got = merge
			}
			if got != want {
				t.Errorf("%s, with merge %v: got %q (%s), want %q", c.name, allowed, got, v.text, want)
			}
		}
	}
}

func TestABurstOfChangesIsWaitedOutButNotForEver(t *testing.T) {
	start := time.Unix(1e9, 0)
	var s sight
	for i := range 20 {
		at := start.Add(time.Duration(i) * settleTime / 2)
		s.see(forge.Summary{Fingerprint: at.String()}, at)
		if want := min(at.Sub(start)+settleTime, longestSettle); s.restsAt().Sub(start) != want {
			t.Fatalf("after change %d it rests at %s, want %s", i, s.restsAt().Sub(start), want)
		}
	}
}
