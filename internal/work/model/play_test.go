package model

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"oarlock/internal/testkit"
)

// workName is the name of the job or the run.
const workName = "work"

// game is a sequence being played.
type game struct {
	*world
	sequence
	stage  *stage
	works  []*work
	waiter []string            // the command that waits for the job's or the run's end
	end    chan testkit.Result // its answer; nil while nothing runs
	record gjson.Result        // the job or the run, as it last ended
}

func (m *machine) play(s sequence) (v *verdict) {
	w := m.newWorld()
	v = &w.verdict
	g := &game{world: w, sequence: s, stage: newStage(w)}
	g.works = []*work{newWork(w, g.stage, "one")}
	if s.shape != job {
		g.works = append(g.works, newWork(w, g.stage, "two"))
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case hang:
			w.fail(broken, "gave up waiting for %s", cause)
			w.EndProcesses()
		default:
			panic(cause)
		}
		g.stage.close()
		testkit.OK(m.T, os.RemoveAll(w.dir))
	}()

	g.steps(s.before)
	g.start()
	g.work()
	g.steps(s.after)
	g.landAndCollect()
	return v
}

func (g *game) steps(steps []step) {
	for _, s := range steps {
		a := g.works[0]
		if s.second {
			a = g.works[len(g.works)-1]
		}
		switch m := personMoveNamed(s.move); {
		case m != nil:
			m.play(g.world, s.choice)
		case !a.live:
		case s.move == stopAndResume:
			g.interrupt(s.how%3 == 2)
		default:
			a.play(s)
		}
	}
}

func (g *game) start() {
	g.person.started = true
	if g.shape == job {
		g.oarlock(append([]string{"start", "--name", workName, "--worktree", "--"}, puppetCommand(g.world, "one")...)...)
		g.launch("wait", workName)
		return
	}
	var tasks []map[string]any
	for _, a := range g.works {
		tasks = append(tasks, map[string]any{"id": a.name, "run": "exec '" + strings.Join(puppetCommand(g.world, a.name), "' '") + "'"})
	}
	if g.shape == chain {
		tasks[1]["needs"] = []string{"one"}
	}
	g.Write(g.in("plan.json"), string(testkit.Must(json.Marshal(map[string]any{"name": workName, "tasks": tasks}))(g.T)))
	g.launch("run", "../plan.json")
}

// launch runs a command that lasts as long as the job or the run, and waits for the works that can begin.
func (g *game) launch(args ...string) {
	if g.shape != job {
		g.note("person", "oarlock "+strings.Join(args, " ")+" &  # "+string(g.shape), "", 0)
	}
	end, cmd := make(chan testkit.Result, 1), g.Program(g.machine.binary, append([]string{"--json"}, args...)...)
	g.waiter, g.end = []string{"wait", workName}, end
	go func() { end <- g.Exec(cmd) }()
	for _, a := range g.works {
		if g.shape == job || !g.done(a) {
			g.await(a)
			if g.shape == chain {
				return
			}
		}
	}
}

// await waits until a's command has begun, or the job or the run has ended. With nil it waits for
// that end, and a command that begins meanwhile does nothing.
func (g *game) await(a *work) {
	for g.end != nil && (a == nil || !a.live) {
		select {
		case line := <-g.stage.answers:
			for _, other := range g.works {
				if dir, ok := strings.CutPrefix(line, "@arrived "+other.name+" "); ok {
					other.arrive(dir)
					if a == nil {
						g.exit(other, "0")
					}
				}
			}
		case r := <-g.end:
			g.end, g.record = nil, g.hear(g.waiter, r)
			for _, other := range g.works {
				other.ended()
			}
			g.judgeEnd()
		case <-time.After(patience):
			panic(hang("the work to begin or end"))
		}
	}
}

func (g *game) exit(a *work, status string) {
	if a.live {
		g.note(a.name, "exit "+status, "", 0)
		g.stage.send(a.name, "exit "+status)
		a.ended()
	}
}

// interrupt ends the work, by a stop or by its own exit, and resumes it.
func (g *game) interrupt(byItself bool) {
	if byItself {
		for _, a := range g.works {
			// A task that succeeds is not run again.
			g.exit(a, map[bool]string{true: "0", false: "1"}[g.shape == job || a.now.unfinished()])
		}
	} else {
		g.oarlock("stop", workName)
	}
	g.await(nil)
	if g.shape == job {
		g.oarlock("resume", workName)
		g.launch("wait", workName)
	} else {
		g.launch("resume", workName)
	}
	if g.end == nil {
		g.fail(resumes, "the work did not continue after resume")
	}
}

func (g *game) work() {
	one, last := g.works[0], g.works[len(g.works)-1]
	if g.shape == chain {
		g.steps(slices.DeleteFunc(slices.Clone(g.during), func(s step) bool { return s.second }))
		g.exit(one, "0")
		g.await(last)
		g.steps(slices.DeleteFunc(slices.Clone(g.during), func(s step) bool { return !s.second }))
	} else {
		g.steps(g.during)
		g.exit(one, "0")
	}
	if g.shape == parallel && last.live {
		// Which of two tasks meets their conflict must not be left to chance.
		testkit.Eventually(g.T, "task one to end", func() bool {
			shown := g.Exec(g.Program(g.machine.binary, "show", "--json", workName+"/one")).Stdout
			return !slices.Contains([]string{"pending", "running", "checking", "waiting"}, gjson.Get(shown, "status").String())
		})
	}
	g.exit(last, "0")
	g.await(nil)
}

// done reports whether oarlock calls the work a success.
func (g *game) done(a *work) bool {
	if g.shape == job {
		return g.record.Get("status").String() == "succeeded"
	}
	return g.record.Get(`tasks.#(id=="`+a.name+`").status`).String() == "done"
}

// landing is what the oracle sees of land.
type landing struct {
	patch         string // what diff showed
	accepted      bool
	before, after files // the local base, or with --push the remote's base and the pushed branch
	history       set   // the lines that the new commits add
}

func (g *game) landAndCollect() {
	branches := g.ask(g.Dir, "rev-parse", "main", "side")
	main, side, _ := strings.Cut(strings.TrimSpace(branches), "\n")

	diff := g.Exec(g.Program(g.machine.binary, "diff", workName))
	g.note("person", "oarlock diff "+workName, changedLines(diff.Stdout)+diff.Stderr, diff.Status)
	args, repo, from, to := []string{"land", workName}, g.Dir, main, "main"
	if g.record.Get("status").String() != "succeeded" {
		args = append(args, "--partial")
	}
	if g.push {
		args, repo, from, to = append(args, "--push"), g.in("origin.git"), "main", "oarlock/"+workName
	}
	l := landing{patch: diff.Stdout, before: g.tree(repo, from)}
	_, l.accepted = g.oarlock(args...)
	if l.after = g.tree(repo, to); len(l.after) == 0 {
		l.after = l.before // nothing was pushed
	} else {
		l.history = g.history(repo, from+".."+to)
	}
	g.judgeLanding(l)

	base, delivered := l.after, l.history
	switch {
	case g.push:
		base = g.tree(g.Dir, "main")
	case g.undo && g.person.onSide:
		g.git("branch", "-f", "main", main)
		base, delivered = l.before, nil
	case g.undo:
		g.git("reset", "-q", "--keep", main)
		base, delivered = l.before, nil
	}
	shown, _ := g.oarlock("show", workName)
	g.judgeDelivery(shown, base)
	if _, ok := g.oarlock("gc", "--older-than", "0s"); !ok {
		g.fail(broken, "gc failed")
	}
	g.judgeLeft(delivered)
	if g.push || g.undo || !l.accepted {
		g.judgeBranch("main", main)
	}
	g.judgeBranch("side", side)
	g.judgeCheckout()
}

// changedLines is a patch on one line for each file.
func changedLines(patch string) string {
	var short strings.Builder
	for line := range strings.SplitSeq(patch, "\n") {
		if paths, ok := strings.CutPrefix(line, "diff --git "); ok {
			short.WriteString("\n" + paths + ":")
		} else if line != "" && (line[0] == '+' || line[0] == '-') && (isMark(line[1:]) || isConflictMarker(line[1:])) {
			short.WriteString(" " + line)
		}
	}
	return short.String() + "\n"
}
