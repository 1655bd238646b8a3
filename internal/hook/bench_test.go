//go:build !race

package hook_test

import (
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"oarlock/internal/store"
	. "oarlock/internal/testkit"
)

// BenchmarkHook takes an agent through a turn, in a store with 16 live agents and 100,000 events and in one with ten times both.
// For each hook it reports the first store's median as a ratio to that of an empty Go program, run in turn with it (x-HOOK),
// the same for processor time, which a busy machine disturbs less (cpu-x-HOOK), and the second store's over the first's (growth-HOOK).
func BenchmarkHook(b *testing.B) {
	small, large := crowd(b, 16, 100_000), crowd(b, 160, 1_000_000)
	empty := small.EmptyProgram()
	steps := func(w *World) []struct{ name, payload string } {
		file, test := EditCall(w.Path("src/0.go"), "1"), ShellCall("go test ./... | tail", "2")
		return []struct{ name, payload string }{
			{"prompt", w.Payload("0", "UserPromptSubmit", Fields{"prompt": "continue"})},
			{"before-edit", w.Payload("0", "PreToolUse", file)},
			{"after-edit", w.Payload("0", "PostToolUse", file)},
			{"before-shell", w.Payload("0", "PreToolUse", test)},
			{"after-shell", w.Payload("0", "PostToolUse", test)},
			{"turn-end", w.Payload("0", "Stop", nil)},
		}
	}
	var base samples
	hooks := map[*World]map[string]samples{small: {}, large: {}}
	for turn := 0; b.Loop(); turn++ {
		for w, times := range hooks {
			for _, step := range steps(w) {
				if step.name == "after-edit" { // new content, so that a rescue copy is made
					w.Write("src/0.go", strings.Repeat(fmt.Sprintln("// turn", turn), 1000))
				}
				base = append(base, timed(w, w.Program(empty), step.payload))
				times[step.name] = append(times[step.name], timed(w, w.Command("hook", "claude"), step.payload))
			}
		}
	}
	b.ReportMetric(base.percentile(wall, 50)*1000, "empty-ms")
	for name, times := range hooks[small] {
		b.ReportMetric(times.percentile(wall, 50)/base.percentile(wall, 50), "x-"+name)
		b.ReportMetric(times.percentile(cpu, 50)/base.percentile(cpu, 50), "cpu-x-"+name)
		b.ReportMetric(hooks[large][name].percentile(wall, 50)/times.percentile(wall, 50), "growth-"+name)
	}
}

// BenchmarkHooksAtOnce has 16 agents edit at the same time, and compares the 99th percentile with the empty program's.
// A fault or an unguarded call fails it.
func BenchmarkHooksAtOnce(b *testing.B) {
	const agents = 16
	w := crowd(b, agents, 100_000)
	empty := w.EmptyProgram()
	wave := func(command func() *exec.Cmd) samples {
		times := make(samples, 2*agents)
		var group sync.WaitGroup
		for i := range agents {
			group.Go(func() {
				for j, event := range []string{"PreToolUse", "PostToolUse"} {
					times[2*i+j] = timed(w, command(), w.Payload(fmt.Sprint(i), event, EditCall(w.Path(fmt.Sprintf("src/%d.go", i)), "1")))
				}
			})
		}
		group.Wait()
		return times
	}
	var base, hooks samples
	for b.Loop() {
		base = append(base, wave(func() *exec.Cmd { return w.Program(empty) })...)
		hooks = append(hooks, wave(func() *exec.Cmd { return w.Command("hook", "claude") })...)
	}
	b.ReportMetric(hooks.percentile(wall, 99)/base.percentile(wall, 99), "x-p99")
}

// crowd is a repository in which that many agents each hold a changed file.
func crowd(b *testing.B, agents, events int) *World {
	b.Helper()
	w := New(b)
	for i := range agents {
		file := fmt.Sprintf("src/%d.go", i)
		w.Hook("claude", w.Payload(fmt.Sprint(i), "PreToolUse", EditCall(w.Path(file), "0")))
		w.Write(file, "package src\n")
		w.Hook("claude", w.Payload(fmt.Sprint(i), "PostToolUse", EditCall(w.Path(file), "0")))
	}
	s := Must(store.Open(w.State))(b)
	OK(b, s.Write(func(tx *store.Tx) error {
		return tx.Do(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
			INSERT INTO events (time, type, uuid, name, repo, data) SELECT i, 'agent.idle', uuid, name, repo, '{}' FROM n, agents`, events/agents)
	}))
	OK(b, s.Close()) // an open connection would spare each hook the work of a first opener
	return w
}

func timed(w *World, cmd *exec.Cmd, payload string) sample {
	cmd.Stdin = strings.NewReader(payload)
	start := time.Now()
	r := w.Exec(cmd)
	took := time.Since(start)
	if r.Status != 0 || r.Stderr != "" || strings.Contains(r.Stdout, "deny") {
		w.T.Errorf("%s: %+v", cmd, r)
	}
	return sample{took, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}
}

// sample is one run's time, by the clock and on the processor.
type sample [2]time.Duration

const wall, cpu = 0, 1

type samples []sample

func (s samples) percentile(kind, p int) float64 {
	times := make([]time.Duration, len(s))
	for i, run := range s {
		times[i] = run[kind]
	}
	return Percentile(times, p)
}
