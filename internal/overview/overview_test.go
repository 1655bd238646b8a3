package overview_test

import (
	"fmt"
	"testing"
	"time"

	"oarlock/internal/overview"
	"oarlock/internal/store"
	. "oarlock/internal/testkit"
)

// history is a world with n finished jobs, every tenth failed, copied from two real ones.
func history(t testing.TB, n int) *World {
	w := New(t)
	for name, command := range map[string]string{"good": "true", "bad": "false"} {
		w.OK("start", "--name", name, "--", command)
		w.Run("wait", name)
	}
	OK(t, w.Store().Write(func(tx *store.Tx) error {
		return tx.Do(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
			INSERT INTO jobs (uuid, name, repo, start_time, end_time, status, spec, state, inputs)
			SELECT printf('%08x-0000-4000-8000-000000000000', i), 'job-' || i, repo, start_time - i * 1000, end_time - i * 1000, status, spec, state, inputs
			FROM n JOIN jobs ON name = iif(i % 10 = 0, 'bad', 'good')`, n-2)
	}))
	return w
}

func TestOlderFailuresComeUpUntilTheListIsEmpty(t *testing.T) {
	t.Parallel()
	w := history(t, 700)
	needs := func() []overview.Need {
		return Must(overview.Gather(t.Context(), w.Store(), nil))(t).NeedsYou
	}
	first := needs()
	Equal(t, "needs", fmt.Sprint(len(first), first[0].Name, first[49].Name), "50badjob-490")
	w.OK("dismiss", "bad")
	Equal(t, "the oldest shown", needs()[49].Name, "job-500")
	Equal(t, "output", w.OK("dismiss", "--all"), "dismissed 69 items")
	Equal(t, "needs", len(needs()), 0)
}

func TestARepositoryThatIsGoneHidesNothing(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Write("../plan.yaml", "name: small\ntasks:\n  - {id: one, run: echo one > one.txt}\n")
	w.OK("run", "../plan.yaml")
	w.Agent().Write("a.go", "package a\n")
	w.Sh("mv ../repo ../moved")
	Contains(t, w.In(w.Home).OK("status"), "ready-to-land", "Agents (")
}

func BenchmarkStatus(b *testing.B) {
	worlds := []*World{history(b, 100), history(b, 10_000)}
	var times [2][]time.Duration
	for b.Loop() {
		for i, w := range worlds {
			began := time.Now()
			w.OK("status")
			times[i] = append(times[i], time.Since(began))
		}
	}
	b.ReportMetric(Percentile(times[1], 50)*1000, "ms")
	b.ReportMetric(Percentile(times[1], 50)/Percentile(times[0], 50), "x-100-jobs")
}
