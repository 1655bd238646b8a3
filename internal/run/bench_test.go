//go:build !race

package run_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"oarlock/internal/run/board"
	"oarlock/internal/testkit"
)

func timed(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

// BenchmarkPlanAgainstPlainGit does 24 one-line tasks, one at a time, in a repository of 10,000 files.
func BenchmarkPlanAgainstPlainGit(b *testing.B) {
	w := makeWorld(b)
	for i := range 10_000 {
		w.Write(fmt.Sprintf("d%d/f%d", i%100, i), fmt.Sprintln("file", i))
	}
	w.Git("config", "gc.auto", "0")
	w.Commit("Add files")
	var ours, plain float64
	for b.Loop() {
		ours += timed(func() {
			w.run(board.Succeeded, "concurrency: 1\ntasks: [{id: t, each: "+items(24)+", run: 'echo x >> \"task$OARLOCK_ITEM\"'}]")
		})
		plain += timed(func() {
			w.Sh(`for i in $(seq 24); do
				git worktree add -q --detach ../tree
				(cd ../tree; echo x >> plain$i; git add -A; git commit -qm $i)
				git merge -q "$(git -C ../tree rev-parse HEAD)"
				git worktree remove ../tree
			done`)
		})
	}
	b.ReportMetric(ours/float64(b.N), "s/run")
	b.ReportMetric(ours/plain, "x-plain-git")
}

// BenchmarkThousandTasks compares the time of a task in a plan of 1,000 with that in a plan of 100.
func BenchmarkThousandTasks(b *testing.B) {
	perTask := func(n int) float64 {
		w := makeWorld(b)
		yaml := "tasks: [{id: t, each: " + items(n) + ", run: 'echo x > \"task$OARLOCK_ITEM\"'}]"
		return timed(func() { w.run(board.Succeeded, yaml) }) / float64(n)
	}
	var few, many float64
	for b.Loop() {
		// Small plans before and after, so that both sizes meet the same machine.
		few += (perTask(100) + perTask(100)) / 4
		many += perTask(1000)
		few += (perTask(100) + perTask(100)) / 4
	}
	b.ReportMetric(1000*many/float64(b.N), "ms/task")
	b.ReportMetric(many/few, "x-100-tasks")
}

// BenchmarkSandbox runs the same trivial steps with and without a sandbox, in a repository of 10,000 files.
// A step's time is from its record to its job's end.
func BenchmarkSandbox(b *testing.B) {
	w := testkit.New(b)
	for i := range 10_000 {
		w.Write(fmt.Sprintf("d%d/f%d", i%100, i), fmt.Sprintln("file", i))
	}
	w.Git("config", "gc.auto", "0")
	w.Commit("Add files")
	w.Sh("cd; mkdir -p .nvm .pyenv .rustup .cargo/registry .npm/_cacache .cache/go-build .cache/pip go/pkg/mod; echo fund=false > .npmrc")
	for b.Loop() {
		for _, on := range []string{"false", "true"} {
			w.Write("../"+on+".yaml", "sandbox: "+on+"\nconcurrency: 1\ntasks: [{id: t, each: "+items(10)+", run: 'true'}]")
			w.OK("run", "../"+on+".yaml")
		}
	}
	var jobs []struct {
		Name               string
		StartTime, EndTime time.Time
	}
	w.JSON(&jobs, "jobs", "--all")
	times := map[bool][]time.Duration{}
	for _, j := range jobs {
		on := strings.HasPrefix(j.Name, "true")
		times[on] = append(times[on], j.EndTime.Sub(j.StartTime))
	}
	b.ReportMetric(testkit.Percentile(times[false], 50)*1000, "ms-plain")
	b.ReportMetric((testkit.Percentile(times[true], 50)-testkit.Percentile(times[false], 50))*1000, "ms-added")
}

// BenchmarkReport reports on 200 tasks that wait to land.
func BenchmarkReport(b *testing.B) {
	w := makeWorld(b)
	w.run(board.Succeeded, "tasks: [{id: t, each: "+items(200)+", run: 'seq 50 > \"task$OARLOCK_ITEM\"'}]")
	var times []time.Duration
	for b.Loop() {
		start := time.Now()
		out := w.OK("report")
		times = append(times, time.Since(start))
		testkit.Contains(b, out, "200 ready to land; +10000 -0")
	}
	b.ReportMetric(testkit.Percentile(times, 50)*1000, "ms-report")
}
