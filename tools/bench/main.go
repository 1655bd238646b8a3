// Command bench runs the benchmarks behind the speed goals, and prints the figures of docs/performance.md beside their goals.
// Each ratio compares two things that were measured in turn. An argument selects benchmarks by a part of their name.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// benchmark is one Go benchmark, and the rows that it gives.
type benchmark struct {
	pkg, name string
	rounds    int
	rows      []row
}

type row struct {
	what    string
	metrics []string // the goal holds for each
	unit    string
	goal    float64
}

func suite() []benchmark {
	hooks := func(prefix string) []string {
		return []string{prefix + "before-edit", prefix + "after-edit", prefix + "before-shell", prefix + "after-shell", prefix + "prompt"}
	}
	return []benchmark{
		{"hook", "Hook", 300, []row{
			{"the hooks before and after an edit, before and after a shell command, and at a prompt, with 16 agents and 100,000 events, against an empty Go program", hooks("x-"), "x", 4.5},
			{"the same with 160 agents and a million events, against the row above", hooks("growth-"), "x", 1.5},
		}},
		{"hook", "HooksAtOnce", 60, []row{{"the p99 of 16 hooks at once, against that of 16 empty programs", []string{"x-p99"}, "x", 5}}},
		{"job/supervisor", "Start", 60, []row{{"`start`, against an empty program", []string{"x-start"}, "x", 18}}},
		{"job/supervisor", "Jobs", 200, []row{{"`jobs` with 15 running, against an empty program", []string{"x-jobs"}, "x", 8}}},
		{"overview", "Status", 100, []row{{"`status` with 10,000 finished jobs, against 100", []string{"x-100-jobs"}, "x", 1.5}}},
		{"job/supervisor", "IdleShim", 5, []row{
			{"the PSS of an idle shim, with 50 running", []string{"MiB-pss"}, " MiB", 4},
			{"the PSS of its logger", []string{"MiB-pss-logger"}, " MiB", 0.5},
			{"how often they wake", []string{"wakings/s"}, "/s", 0.1},
		}},
		{"fleet", "Queue", 20, []row{
			{"with 200 jobs queued, the longest of 20 times from one agent's exit to the next one's launch", []string{"ms-taken"}, " ms", 200},
			{"how often a queued job wakes", []string{"wakings/s"}, "/s", 0.1},
			{"the PSS of a queued job", []string{"MiB-pss"}, " MiB", 2},
		}},
		{"run", "PlanAgainstPlainGit", 1, []row{
			{"24 tasks in turn among 10,000 files, against a loop of `git worktree add`, commit, merge and remove", []string{"x-plain-git"}, "x", 0.5},
		}},
		{"run", "Sandbox", 5, []row{{"what the sandbox adds to a step; needs bubblewrap", []string{"ms-added"}, " ms", 50}}},
		{"run", "NightAllGood", 1, []row{{"32 tasks of 3 s on 8 slots with a `verify` of 6 s, against the lower bound of 18 s", []string{"x-bound"}, "x", 1.6}}},
		{"run", "NightFourBadWide", 1, []row{{"the same with four bad tasks and `verifyConcurrency: 8`", []string{"x-bound"}, "x", 3.5}}},
		{"run", "NightFourBadNarrow", 1, []row{{"the verifies for that with `verifyConcurrency: 1`, the confirming ones too", []string{"verifies"}, "", 24}}},
		{"run", "NightFlaky", 1, []row{{"good tasks that fail when every tenth `verify` fails by chance", []string{"failed"}, "", 0}}},
		{"run", "Report", 20, []row{{"`report` with 200 tasks", []string{"ms-report"}, " ms", 1000}}},
		{"run", "ThousandTasks", 1, []row{{"the time for each of 1,000 trivial tasks, against 100", []string{"x-100-tasks"}, "x", 1.5}}},
	}
}

func main() {
	fmt.Println("| what | measured | goal, at most | met |\n| --- | --- | --- | --- |")
	for _, b := range suite() {
		if len(os.Args) > 1 && !strings.Contains(b.name, os.Args[1]) {
			continue
		}
		out, err := exec.Command("go", "test", "./internal/"+b.pkg, "-run=^$", "-bench=^Benchmark"+b.name+"$",
			fmt.Sprintf("-benchtime=%dx", b.rounds), "-timeout=30m").CombinedOutput()
		for _, r := range b.rows {
			if err == nil {
				err = r.print(strings.Fields(string(out)))
			}
		}
		if err != nil {
			log.Fatalf("Benchmark%s: %v\n%s", b.name, err, out)
		}
	}
}

// print finds each metric's value in go test's output, where it stands before the metric's name.
func (r row) print(words []string) error {
	var figures []string
	met := "yes"
	for _, metric := range r.metrics {
		at := slices.Index(words, metric)
		if at < 1 {
			return fmt.Errorf("it reports no %s", metric)
		}
		value, err := strconv.ParseFloat(words[at-1], 64)
		if err != nil {
			return err
		}
		if figures = append(figures, fmt.Sprintf("%.2f%s", value, r.unit)); value > r.goal {
			met = "**no**"
		}
	}
	fmt.Printf("| %s | %s | %g%s | %s |\n", r.what, strings.Join(figures, ", "), r.goal, r.unit, met)
	return nil
}
