//go:build !race

package run_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"oarlock/internal/plan"
	"oarlock/internal/run/board"
	. "oarlock/internal/testkit"
)

// noteTree is a command that notes the files which verify has been given.
const noteTree = `git rev-parse HEAD^{tree} >> "$OUT/trees"`

// timesVerified gives how often each set of files was, in order.
func (w world) timesVerified() []int {
	counts := map[string]int{}
	for _, tree := range w.notes("trees") {
		counts[tree]++
	}
	return slices.Sorted(maps.Values(counts))
}

func TestATaskInTheMergeQueueLeavesItsSlotToTheNext(t *testing.T) {
	w := newWorld(t)
	w.detach(`
concurrency: 2
verify: touch "$OUT/verifying"; await go
tasks: [{id: t, each: [a, b, c, d], run: 'touch $OARLOCK_ITEM; echo $OARLOCK_SLOT >> "$OUT/slots"'}]`)
	w.await("verifying")
	Eventually(t, "every task to wait for its merge", func() bool {
		q := w.show().Queue
		return len(q.Verifying) == 1 && len(q.Verifying[0].Tasks)+len(q.Waiting) == 4
	})
	Contains(t, w.OK("show", "p"), "verifying", "of checks alone")
	w.Write(w.out("go"), "")
	r := w.do(board.Succeeded, "wait", "p")
	Equal(t, "the highest slot", slices.Max(w.notes("slots")), "1")
	Equal(t, "time is counted", r.Time.WorkSeconds > 0 && r.Time.ChecksSeconds > 0, true)
}

func TestAVerifyThatFailsByChanceBlamesNobody(t *testing.T) {
	w := newWorld(t)
	r := w.run(board.Succeeded, `
verify: 'if mkdir "$OUT/flaked"; then echo by chance; exit 1; fi; echo all is well'
tasks: [{id: a, run: touch a}, {id: b, needs: [a], run: touch b}]`)
	r.task("a", plan.Done, 1)
	w.checkFlakeWarning(r, "verify is flaky")
}

func TestAProofThatFailsByChanceGetsAnotherRun(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	r := w.run(board.Succeeded, `
tasks:
  - id: a
    agent: claude
    prompt: "@write a x\n@next\n@say It is right as it is."
    proof: 'if mkdir "$OUT/flaked"; then echo by chance; exit 1; fi; echo all is well'`)
	r.task("a", plan.Done, 2)
	w.checkFlakeWarning(r, "proof is flaky")
}

func (w world) checkFlakeWarning(r record, words string) {
	w.T.Helper()
	warning := strings.Join(r.Warnings, "\n")
	Contains(w.T, warning, words)
	logs := regexp.MustCompile(`oarlock logs (\w+)`).FindAllStringSubmatch(warning, -1)
	Equal(w.T, "logs", len(logs), 2)
	Contains(w.T, w.OK("logs", logs[0][1]), "by chance")
	Contains(w.T, w.OK("logs", logs[1][1]), "all is well")
}

func TestALandingThatFailsByChanceLands(t *testing.T) {
	w := newWorld(t)
	w.Write(".oarlock.yaml", `verify: '! mkdir "$OUT/flaked"'`)
	w.Commit("Verify")
	w.OK("start", "--name", "j", "--worktree", "--", "touch a")
	w.OK("wait", "j")
	Exits(t, w.Run("land", "j"), 0, "verify is flaky", "verified")
}

func TestSeveralVerifiesRunAtOnceAndANeedlessOneIsStopped(t *testing.T) {
	w := newWorld(t)
	r := w.run(board.Succeeded, `
verifyConcurrency: 2
verify: 'echo $OARLOCK_PORT >> "$OUT/ports"; test -e b || await never'
teardown: 'test -n "$OARLOCK_TASK" || echo x >> "$OUT/teardowns"'
tasks: [{id: a, run: touch a}, {id: b, run: await ports; touch b}]`)
	r.task("a", plan.Done, 1)
	Equal(t, "different ports", len(slices.Compact(w.notes("ports"))), 2)
	w.noted("teardowns", "x", "x")
	w.leftNothing()
}

func TestLocksKeepVerifiesApart(t *testing.T) {
	w := newWorld(t)
	r := w.run(board.Failed, `
verifyConcurrency: 4
locks: [db]
verify: 'mkdir "$OUT/db" || touch "$OUT/clash"; sleep 0.1; rmdir "$OUT/db"; test ! -e t3'
tasks: [{id: t, each: `+items(6)+`, locks: [], run: touch t$OARLOCK_ITEM}]`)
	Equal(t, "done", r.Count(plan.Done), 5)
	Equal(t, "two verifies met", w.Exists(w.out("clash")), false)
}

func TestTheControllerMayDieWithSeveralVerifiesUnderWay(t *testing.T) {
	t.Parallel()
	// The first verify lasts until a second one has begun.
	const yaml = `
verifyConcurrency: 3
verify: 'test ! -e a || test -e b || { touch "$OUT/first"; await second; }; test ! -e b || touch "$OUT/second"; ` + noteTree + `; test ! -e bad'
tasks: [{id: a, run: touch a}, {id: b, run: await first; touch b}, {id: bad, run: await first; touch bad}]`
	const parts = 3
	for part := range parts {
		t.Run(fmt.Sprint(part), func(t *testing.T) {
			t.Parallel()
			for n := 1 + part*KillStride(); ; n += parts * KillStride() {
				w := makeWorld(t)
				w.With(fmt.Sprintf("OARLOCK_FAILPOINT=queue.:%d", n), "OARLOCK_FAILPOINT_LOG="+w.out("point")).Run("run", w.plan(yaml))
				if !w.Exists(w.out("point")) {
					Equal(t, "enough points", n > 12, true)
					return
				}
				t.Log(n, w.notes("point"))
				w.Run("resume", "p")
				r := w.do(board.Failed, "show", "p")
				r.task("bad", plan.Failed, 1, "verify")
				Equal(t, "files", w.files(), "README.md a b")
				Equal(t, "commits", w.Git("rev-list", "--count", "main..oarlock/p"), "2")
				Equal(t, "the most that any files were verified", slices.Max(w.timesVerified()), 2)
				w.leftNothing()
			}
		})
	}
}

// night runs 32 tasks of 1.5 to 4.5 s on 8 slots, with a verify of 6 s, and gives the time against its lower bound.
func night(b *testing.B, width int, verify string) (w world, r record, ratio float64) {
	const lowerBound = 32*3.0/8 + 6
	w = makeWorld(b)
	yaml := fmt.Sprintf("concurrency: 8\nverifyConcurrency: %d\nverify: '%s; %s'\ntasks:\n", width, noteTree, verify)
	for n := 1; n <= 32; n++ {
		yaml += fmt.Sprintf("  - {id: t%d, run: sleep %.2f; touch t%[1]d}\n", n, 1.5+3*float64(n*13%32)/31)
	}
	took := timed(func() { w.Run("run", w.plan(yaml)) })
	return w, w.show(), took / lowerBound
}

const fourBad = "sleep 6; test ! -e t3 -a ! -e t12 -a ! -e t20 -a ! -e t27"

func BenchmarkNightAllGood(b *testing.B) {
	for b.Loop() {
		_, r, ratio := night(b, 1, "sleep 6")
		Equal(b, "done", r.Count(plan.Done), 32)
		b.ReportMetric(ratio, "x-bound")
	}
}

func BenchmarkNightFourBadWide(b *testing.B) {
	for b.Loop() {
		_, r, ratio := night(b, 8, fourBad)
		Equal(b, "done", r.Count(plan.Done), 28)
		b.ReportMetric(ratio, "x-bound")
	}
}

func BenchmarkNightFourBadNarrow(b *testing.B) {
	for b.Loop() {
		w, r, _ := night(b, 1, fourBad)
		Equal(b, "done", r.Count(plan.Done), 28)
		b.ReportMetric(float64(len(w.notes("trees"))), "verifies")
	}
}

// BenchmarkNightFlaky fails the first verify, and then every tenth unless it has the files of one that has failed.
func BenchmarkNightFlaky(b *testing.B) {
	for b.Loop() {
		_, r, _ := night(b, 1, `sleep 1; test $(($(wc -l < "$OUT/trees") % 10)) != 1 || ! mkdir "$OUT/$(git rev-parse HEAD^{tree})"`)
		b.ReportMetric(float64(32-r.Count(plan.Done)), "failed")
	}
}
