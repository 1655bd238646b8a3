package gc_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"oarlock/internal/doctor"
	"oarlock/internal/gc"
	"oarlock/internal/run"
	"oarlock/internal/store"
	. "oarlock/internal/testkit"
)

func TestGCSurvivesAKillAtEveryStep(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Write("../plan.yaml", "tasks: [{id: a, run: date +%N > $OARLOCK_RUN.txt}]")
	for _, point := range []string{"gc.marked", "worktree.removed", "gc.released", "gc.emptied", "gc.forgotten", "worktree.sealed"} {
		name := strings.ReplaceAll(point, ".", "-")
		tree := gjson.Get(w.OK("start", "--json", "--name", name, "--worktree", "--", "echo log"), "worktree").Str
		w.OK("wait", name)
		w.Write(filepath.Join(tree, "late.txt"), name)
		w.OK("run", "../plan.yaml", "--name", "landed")
		w.OK("land", "landed")

		killed := w.With("OARLOCK_FAILPOINT="+point+":1").Run("gc", "--older-than", "0s")
		Equal(t, "the status at "+point, killed.Status, -1)
		OK(t, doctor.Verify(t.Context(), w.Store()))
		w.OK("gc", "--older-than", "0s")
		Equal(t, "the late change", w.Git("show", "oarlock/"+name+":late.txt"), name)
		Equal(t, "the worktree is left", w.Exists(tree), false)
		Equal(t, "the landed branch", w.Git("branch", "--list", "oarlock/landed"), "")
	}
	Equal(t, "refs", strings.Count(w.Git("for-each-ref", "refs/oarlock"), "/seal"), len(strings.Split(w.Git("for-each-ref", "refs/oarlock"), "\n")))
	Equal(t, "strays", len(Must(gc.Unidentified(w.Store()))(t)), 0)
}

func TestGCBesideAResume(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Write("../plan.yaml", `{name: pair, tasks: [{id: a, run: echo a >> a}, {id: b, needs: [a], run: echo b >> b, proof: test -e $HOME/ready}]}`)
	uuid := gjson.Get(w.Run("run", "--json", "../plan.yaml").Stdout, "uuid").Str

	lock := Must(run.Take(w.Store(), uuid, "resume"))(t)
	Equal(t, "while it is held", gjson.Get(w.OK("gc", "--json", "--older-than", "0s"), "[removed.#,kept.0.reason]").Raw, `[0,"in-use"]`)
	lock.Unlock()

	for round := range 4 {
		if round == 3 {
			w.Write(filepath.Join(w.Home, "ready"), "")
		}
		var both sync.WaitGroup
		both.Go(func() {
			if r := w.Run("gc", "--older-than", "0s"); r.Status != 0 {
				t.Errorf("gc: %+v", r)
			}
		})
		Eventually(t, "a resume that gc does not refuse", func() bool { return w.Run("resume", "pair").Status != 3 })
		both.Wait()
	}
	Equal(t, "the run", gjson.Get(w.OK("show", "--json", "pair"), "[status,tasks.#.attempts]").Raw, `["succeeded",[1,5]]`)
	Equal(t, "its work", w.Git("show", "oarlock/pair:a", "oarlock/pair:b"), "a"+strings.Repeat("\nb", 5))
	OK(t, doctor.Verify(t.Context(), w.Store()))
}

func TestDroppedWorkAgesFromItsDrop(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.OK("start", "--name", "job", "--worktree", "--", "touch job")
	w.OK("wait", "job")
	w.Write("../plan.yaml", "tasks: [{id: a, run: touch $OARLOCK_RUN}]")
	w.OK("run", "../plan.yaml", "--name", "whole")
	w.OK("run", "../plan.yaml", "--name", "part")
	st := w.Store()
	age := func(columns map[string]string) {
		for table, column := range columns {
			OK(t, st.Write(func(tx *store.Tx) error {
				return tx.Do(fmt.Sprintf("UPDATE %s SET %s = ?", table, column), store.Time{Time: time.Now().AddDate(0, 0, -40)})
			}))
		}
	}
	left := func() (n int) {
		w.OK("gc", "--older-than", "30d", "--min-free", "0")
		for _, name := range []string{"job", "whole", "part"} {
			if w.Run("show", name).Status == 0 {
				n++
			}
		}
		return n
	}
	age(map[string]string{"jobs": "end_time", "runs": "end_time"})
	w.OK("drop", "job", "whole", "part/a")
	Equal(t, "work that is left on the day of its drop", left(), 3)
	w.OK("drop", "job", "--undo")
	w.OK("land", "job")
	age(map[string]string{"drops": "time", "runs": "end_time"})
	Equal(t, "work that is left 40 days later", left(), 0)
}

func TestADryRunMeasuresAndRemovesNothing(t *testing.T) {
	t.Parallel()
	w := New(t)
	for _, name := range []string{"oldest", "newest"} {
		w.OK("start", "--name", name, "--", "head -c 1M /dev/urandom")
		w.OK("wait", name)
	}
	report := Must(gc.Collect(t.Context(), w.Store(), gc.Options{DryRun: true}))(t)
	Equal(t, "candidates", fmt.Sprint(report.Removed[0].Name, " ", report.Removed[1].Name), "oldest newest")
	Equal(t, "about a MiB", report.Removed[0].Bytes>>20, 1)
	Equal(t, "folders", len(Must(os.ReadDir(filepath.Join(w.State, "jobs")))(t)), 2)
}

func TestRescueCopiesGoByAgeUnlessTheirFileIsHeld(t *testing.T) {
	t.Parallel()
	w := New(t)
	a := w.Agent()
	a.Write("draft.txt", "only here\n")
	copies := func(args ...string) string {
		return gjson.Get(w.OK(append([]string{"gc", "--json", "--older-than", "0s"}, args...)...), `removed.#(type=="rescue")#|#`).Raw
	}
	Equal(t, "while it is held", copies(), "0")
	a.Kill()
	Equal(t, "unasked", copies("--auto"), "0")
	Equal(t, "asked", copies(), "1")
}

// BenchmarkCollect200Unlanded is a collection that finds nothing new: old work that has not landed, and has no logs left.
func BenchmarkCollect200Unlanded(b *testing.B) {
	w := New(b)
	for i := range 200 {
		w.OK("start", "--name", fmt.Sprint("job-", i), "--worktree", "--", fmt.Sprint("touch ", i))
		w.OK("wait", fmt.Sprint("job-", i))
	}
	w.OK("gc", "--older-than", "0s")
	for b.Loop() {
		Equal(b, "kept", len(Must(gc.Collect(b.Context(), w.Store(), gc.Options{}))(b).Kept), 200)
	}
}

// BenchmarkCollectWorktrees takes the worktrees of so many jobs, every second one with work that has not landed.
func BenchmarkCollectWorktrees(b *testing.B) {
	for _, n := range []int{50, 400} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var cpu time.Duration
			for b.Loop() {
				b.StopTimer()
				w := New(b)
				for i := range n {
					w.OK("start", "--name", fmt.Sprint("job-", i), "--worktree", "--", []string{"true", "touch new"}[i%2])
					w.OK("wait", fmt.Sprint("job-", i))
				}
				collect := w.Command("gc", "--json", "--older-than", "0s")
				b.StartTimer()
				Equal(b, "removed", gjson.GetBytes(Must(collect.Output())(b), "removed.#").Int(), int64(n))
				cpu += collect.ProcessState.UserTime() + collect.ProcessState.SystemTime()
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*n), "ms/worktree")
			b.ReportMetric(cpu.Seconds()*1000/float64(b.N*n), "cpu-ms/worktree")
		})
	}
}
