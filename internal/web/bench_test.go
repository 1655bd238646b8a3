package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"oarlock/internal/agent"
	"oarlock/internal/store"
	"oarlock/internal/testkit"
)

// fleet has 200 live agents that each hold a file, 10,000 jobs of which 100 have failed unseen, a run of
// 200 tasks and a million events.
func fleet(b *testing.B) (*testkit.World, *store.Store) {
	w := testkit.New(b)
	for i := range 200 {
		file := w.Path(fmt.Sprintf("src/%d.go", i))
		w.Write(file, "package src\n")
		hook := w.Command("hook", "claude") // as its parent, this process is the agent's
		hook.Stdin = strings.NewReader(string(testkit.Must(json.Marshal(testkit.Fields{
			"session_id": fmt.Sprint(i), "cwd": w.Dir, "hook_event_name": "PostToolUse", "tool_name": "Write", "tool_input": testkit.Fields{"file_path": file},
		}))(b)))
		testkit.OK(b, hook.Run())
	}
	plan := "name: wide\ntasks:\n- {id: t0, run: 'false'}\n"
	for i := 1; i < 200; i++ {
		plan += fmt.Sprintf("- {id: t%d, needs: [t%d], run: 'true'}\n", i, i/3)
	}
	w.Write("../plan.yaml", plan)
	w.Run("run", "../plan.yaml")
	w.OK("start", "--name", "good", "--", "true")
	w.OK("start", "--name", "bad", "--", "false")
	w.Run("wait", "good", "bad")

	s := w.Store()
	testkit.OK(b, s.Write(func(tx *store.Tx) error {
		const upTo = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) "
		if err := tx.Do(upTo+`INSERT INTO jobs (uuid, name, repo, start_time, end_time, status, spec, state, inputs)
			SELECT printf('%08x-0000-4000-8000-000000000000', i), 'job-' || i, repo, start_time - i, end_time - i, status, spec, state, inputs
			FROM n, jobs WHERE name = iif(i % 100, 'good', 'bad')`, 10_000); err != nil {
			return err
		}
		return tx.Do(upTo+"INSERT INTO events (time, type, uuid, name, repo, data) SELECT i, 'agent.idle', uuid, name, repo, '{}' FROM n, agents", 5000)
	}))
	return w, s
}

func BenchmarkDashboard(b *testing.B) {
	w, s := fleet(b)
	agents := testkit.Must(agent.List(s, agent.Filter{}))(b)
	testkit.Equal(b, "agents", len(agents), 200)

	for name, path := range map[string]string{"overview": "/", "agents": "/agents", "jobs": "/jobs", "run-of-200": "/runs/wide", "api": "/api/status"} {
		b.Run(name, func(b *testing.B) {
			c := client{b, w.Dashboard()}
			var times []time.Duration
			for b.Loop() {
				start := time.Now()
				c.get(path)
				times = append(times, time.Since(start))
			}
			b.ReportMetric(testkit.Percentile(times, 50)*1000, "median-ms")
			testkit.OK(b, c.Process.Signal(os.Interrupt))
			used := testkit.Must(c.Process.Wait())(b)
			b.ReportMetric((used.UserTime()+used.SystemTime()).Seconds()*1000/float64(len(times)), "cpu-ms")
		})
	}

	// 20 pages refresh as the script does. A change is timed from its commit until the last of them has it.
	b.Run("change-on-20-pages", func(b *testing.B) {
		if runtime.GOOS != "linux" {
			b.Skip("memory is read from /proc")
		}
		c := client{b, w.Dashboard()}
		ctx, cancel := context.WithCancel(b.Context())
		var pages sync.WaitGroup
		defer pages.Wait()
		defer cancel()
		paths := []string{"/", "/", "/agents", "/agents/" + agents[0].UUID, "/runs/wide"}
		shown := make([]chan string, 20)
		for i := range shown {
			shown[i] = make(chan string, 1)
			next, hangUp := c.notices()
			context.AfterFunc(ctx, hangUp)
			pages.Go(func() {
				for next() != "" {
					page, err := http.DefaultClient.Do(c.request("GET", paths[i%len(paths)], "", "Oarlock-Refresh", "1"))
					if err != nil {
						b.Error(err)
						return
					}
					body, _ := io.ReadAll(page.Body)
					page.Body.Close()
					select {
					case <-shown[i]:
					default:
					}
					shown[i] <- string(body)
				}
			})
		}
		var times []time.Duration
		for b.Loop() {
			time.Sleep(time.Duration(len(times)*37%100) * time.Millisecond) // at any phase of the server's polling
			task, start := fmt.Sprintf("change %d.", len(times)), time.Now()
			testkit.OK(b, agent.Doing(s, agents[0].Agent, agent.Statement{Task: task, Blocked: task}))
			for i, page := range shown {
				for body := <-page; paths[i%len(paths)] != "/runs/wide" && !strings.Contains(body, task); {
					body = <-page
				}
			}
			times = append(times, time.Since(start))
		}
		b.ReportMetric(testkit.Percentile(times, 50)*1000, "median-ms")
		b.ReportMetric(testkit.Percentile(times, 95)*1000, "p95-ms")
		var peak float64
		_, after, _ := strings.Cut(w.Read(fmt.Sprintf("/proc/%d/status", c.Process.Pid)), "VmHWM:")
		testkit.Must(fmt.Sscan(after, &peak))(b)
		b.ReportMetric(peak/1024, "peak-MiB")
	})
}

func BenchmarkJobPageAt1GiB(b *testing.B) {
	w := testkit.New(b)
	w.OK("start", "--name", "loud", "--", "yes $(seq 30) | head -c 1073741824")
	w.OK("wait", "loud")
	c := serve(w)
	for b.Loop() {
		c.get("/jobs/loud")
		c.get("/jobs/loud?from=500000000")
	}
}

// The page has the list of all files and the lines of the first ones, so it shows as soon as it has come.
func BenchmarkChangesOf500Files(b *testing.B) {
	w := testkit.New(b)
	const edit = `for f in src/*.go; do sed 's/^line \(.*0\)$/changed line \1/' $f > new && mv new $f; done`
	w.Write("../plan.yaml", "name: run\ntasks:\n- id: edit\n  run: |\n    "+edit+"\n")
	changeOf(w, `mkdir src; for i in $(seq 500); do seq -f "line $i %g" 100 > src/$i.go; done`, edit)
	w.OK("run", "../plan.yaml")
	for name, path := range map[string]string{"job": "/jobs/work/diff", "run": "/runs/run/diff"} {
		b.Run(name, func(b *testing.B) {
			c := client{b, w.Dashboard()}
			testkit.Contains(b, c.read(path), "500 files +5000")
			var times []time.Duration
			for b.Loop() {
				start := time.Now()
				c.get(path)
				times = append(times, time.Since(start))
			}
			b.ReportMetric(testkit.Percentile(times, 50)*1000, "median-ms")
			testkit.OK(b, c.Process.Signal(os.Interrupt))
			used := testkit.Must(c.Process.Wait())(b)
			b.ReportMetric((used.UserTime()+used.SystemTime()).Seconds()*1000/float64(len(times)+1), "cpu-ms") // with git's
		})
	}
}
