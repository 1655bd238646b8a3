package fleet_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	. "oarlock/internal/testkit"
)

// BenchmarkQueue keeps 200 jobs waiting behind one. A round ends the one at work, and times from its exit to the next one's launch.
func BenchmarkQueue(b *testing.B) {
	const queued, quiet = 200, 5 * time.Second
	if runtime.GOOS != "linux" {
		b.Skip("it reads /proc")
	}
	w := newWorld(b, "maxAgents: 1")
	var shims []int
	for i := range queued + 1 {
		shims = append(shims, *w.start(fmt.Sprint("j", i)).ShimPID)
	}
	mean := func(files, field string) (sum float64) {
		for _, pid := range shims[1:] {
			for _, file := range Must(filepath.Glob(fmt.Sprintf("/proc/%d/%s", pid, files)))(b) {
				var n float64
				_, after, _ := strings.Cut(string(Must(os.ReadFile(file))(b)), "\n"+field+":")
				Must(fmt.Sscan(after, &n))(b)
				sum += n
			}
		}
		return sum / queued
	}
	time.Sleep(time.Second)
	before := mean("task/*/status", "voluntary_ctxt_switches")
	time.Sleep(quiet)
	wakings, pss := mean("task/*/status", "voluntary_ctxt_switches")-before, mean("smaps_rollup", "Pss")

	var gaps []time.Duration
	for i := 0; b.Loop(); i++ {
		this, next := fmt.Sprint("j", i), fmt.Sprint("j", i+1)
		w.finish(this)
		Eventually(b, "the next job", func() bool { return strings.HasSuffix(w.order(), " "+next) })
		gaps = append(gaps, w.job(next).History[0].StartTime.Sub(w.job(this).History[0].EndTime.Time))
	}
	b.ReportMetric(Percentile(gaps, 99)*1000, "ms-taken")
	b.ReportMetric(wakings/quiet.Seconds(), "wakings/s")
	b.ReportMetric(pss/1024, "MiB-pss")
}
