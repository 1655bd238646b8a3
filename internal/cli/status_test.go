package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rivo/uniseg"

	"oarlock/internal/agent"
	"oarlock/internal/job"
	"oarlock/internal/overview"
	"oarlock/internal/store"
	. "oarlock/internal/testkit"
)

func busyFleet() *overview.Overview {
	const hostile = "日本語のタスク \x1b[2J\x1b]0;title\a with\nlines "
	o := &overview.Overview{}
	for i := range 50 {
		name := fmt.Sprint("agent-", i)
		o.Agents = append(o.Agents, agent.Record{
			Agent:  agent.Agent{Name: name, Kind: "claude", Activity: agent.Idle, Lifecycle: agent.Active, Task: store.Text(strings.Repeat(hostile, i))},
			Claims: []string{hostile, "b.go", "c.go"},
		})
		o.Jobs = append(o.Jobs, &job.Job{Name: name, Status: job.Running, StartTime: store.Now(), Spec: job.Spec{Command: []string{hostile}}})
		if i%10 == 0 {
			o.NeedsYou = append(o.NeedsYou, overview.Need{Kind: overview.Question, Name: name, Text: hostile, Action: "oarlock answer 1 TEXT", Since: store.Now()})
		}
	}
	o.Agents[49].Activity = agent.NeedsInput
	return o
}

func TestStatusFitsAnyScreen(t *testing.T) {
	for _, s := range []screen{{width: 20, height: 12}, {width: 40, height: 20}, {width: 80, height: 24}, {width: 200, height: 60}} {
		lines := statusLines(s, busyFleet(), false)
		if len(lines) >= s.height || len(lines) < s.height-3 {
			t.Errorf("%d lines on %+v", len(lines), s)
		}
		for _, line := range lines {
			if uniseg.StringWidth(line) > s.width || strings.ContainsAny(line, "\x1b\a\n") {
				t.Errorf("on %+v: %q", s, line)
			}
		}
	}
}

func TestStatusShowsWhatMattersFirstAndCountsTheRest(t *testing.T) {
	all := strings.Join(statusLines(screen{width: 80, height: 24}, busyFleet(), false), "\n")
	Contains(t, all, "Needs you (5)\n", "Agents (1 needs-input, 49 idle); 46 more with: oarlock agents\n  agent-49 ")
	Equal(t, "actions", strings.Count(all, "→ oarlock answer 1 TEXT\n"), 5)

	piped := statusLines(screen{}, busyFleet(), false)
	Equal(t, "lines in a pipe", len(piped), 1+10+2+50+2+50)
}

func TestWhatNeedsThePersonGetsTheRoomFirst(t *testing.T) {
	all := strings.Join(statusLines(screen{width: 40, height: 16}, busyFleet(), false), "\n")
	Contains(t, all, "Needs you (5)\n", "Agents (1 needs-input, 49 idle); 50 more\n")
}

func TestRowsThatAreLeftOutTakeNoWidth(t *testing.T) {
	o := busyFleet()
	o.Agents[49].Task, o.Agents[49].Claims = "Move the checkout to the new payments API", nil
	Contains(t, strings.Join(statusLines(screen{width: 80, height: 17}, o, false), "\n"), "needs-input  Move the checkout to the new payments API\n")
}

func TestColourOnlyStressesTheWords(t *testing.T) {
	coloured := strings.Join(statusLines(screen{width: 80, color: true}, busyFleet(), false), "\n")
	Contains(t, coloured, "\x1b[33mneeds-input\x1b[0m")
	for _, escape := range []tone{"0", strong, faint, bad, good, warning, active} {
		coloured = strings.ReplaceAll(coloured, "\x1b["+string(escape)+"m", "")
	}
	Equal(t, "without colour", strings.Count(coloured, "\x1b"), 0)
	Contains(t, coloured, "needs-input")
}

func TestAnActionIsWrappedAndNeverCut(t *testing.T) {
	o := &overview.Overview{NeedsYou: []overview.Need{{Name: "maya", Action: "oarlock release --force /home/user/shop/api/limiter.go"}}}
	Equal(t, "the action", strings.Join(statusLines(screen{width: 31}, o, false)[2:], "|"),
		"    → oarlock release --force|    /home/user/shop/api/limite|    r.go")
}

func TestANarrowScreenKeepsAnAgentsActivityWhole(t *testing.T) {
	Contains(t, strings.Join(statusLines(screen{width: 48}, busyFleet(), false), "\n"), "agent-49  needs-input  ")
}
