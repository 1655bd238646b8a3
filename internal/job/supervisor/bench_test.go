package supervisor_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"oarlock/internal/job"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/proc"
	"oarlock/internal/testkit"
)

// againstEmpty reports a command's median time as a ratio to that of an empty Go program, run in turn with it.
func againstEmpty(b *testing.B, w *testkit.World, args []string, after func()) {
	b.Helper()
	timed := func(cmd *exec.Cmd) time.Duration {
		start := time.Now()
		if r := w.Exec(cmd); r.Status != 0 {
			b.Fatalf("%s: %+v", cmd, r)
		}
		return time.Since(start)
	}
	empty := w.EmptyProgram()
	var base, times []time.Duration
	for b.Loop() {
		base, times = append(base, timed(w.Program(empty))), append(times, timed(w.Command(args...)))
		after()
	}
	b.ReportMetric(testkit.Percentile(base, 50)*1000, "empty-ms")
	b.ReportMetric(testkit.Percentile(times, 50)/testkit.Percentile(base, 50), "x-"+args[0])
}

func BenchmarkStart(b *testing.B) {
	w := testkit.New(b)
	againstEmpty(b, w, []string{"start", "--name", "work", "--", "sleep", "600"}, func() { w.OK("stop", "work") })
}

func BenchmarkJobs(b *testing.B) {
	w := testkit.New(b)
	for range 15 {
		w.OK("start", "--", "sleep", "600")
	}
	againstEmpty(b, w, []string{"jobs"}, func() {})
}

// BenchmarkIdleShim reports, with 50 jobs running, a shim's memory and how often it wakes, the same of its logger,
// and the memory of one whose job has printed 500 MB.
func BenchmarkIdleShim(b *testing.B) {
	const jobs, quietAfter = 50, 5 * time.Second
	needsLinux(b)
	w := testkit.New(b)
	start := func(script string) (shim int) {
		var started struct{ ShimPID int }
		w.JSON(&started, "start", "--max-log", "10MiB", "--", script)
		return started.ShimPID
	}
	loud := start("yes $(seq 30) | head -c 500000000; touch printed; exec sleep 600")
	var quiet []int
	for range jobs - 1 {
		quiet = append(quiet, start("exec sleep 600"))
	}
	testkit.Eventually(b, "the output", func() bool { return w.Exists("printed") })
	time.Sleep(quietAfter)
	mean := func(shims []int, files, field string) (sum float64) {
		for _, pid := range shims {
			for _, file := range testkit.Must(filepath.Glob(fmt.Sprintf("/proc/%d/%s", pid, files)))(b) {
				var n float64
				_, after, _ := strings.Cut(string(testkit.Must(os.ReadFile(file))(b)), "\n"+field+":")
				testkit.Must(fmt.Sscan(after, &n))(b)
				sum += n
			}
		}
		return sum / float64(len(shims))
	}
	var loggers []int // a shell and its cat for each job
	for _, j := range testkit.Must(supervisor.New(w.Store()).List(b.Context(), job.Filter{}))(b) {
		shell := j.Last().Handle.Logger.PID
		for _, p := range testkit.Must(proc.List())(b) {
			if p.Parent == shell {
				loggers = append(loggers, shell, p.ID.PID)
			}
		}
	}
	wakings := func() float64 {
		const files, field = "task/*/status", "voluntary_ctxt_switches"
		return mean(quiet, files, field) + 2*mean(loggers, files, field)
	}
	before := wakings()
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric((wakings()-before)/b.Elapsed().Seconds(), "wakings/s")
	b.ReportMetric(mean(quiet, "smaps_rollup", "Pss")/1024, "MiB-pss")
	b.ReportMetric(2*mean(loggers, "smaps_rollup", "Pss")/1024, "MiB-pss-logger")
	b.ReportMetric(mean([]int{loud}, "smaps_rollup", "Pss")/1024, "MiB-pss-after-output")
}
