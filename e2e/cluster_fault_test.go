//go:build e2e

package e2e

import (
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"oarlock/internal/proc"
	"oarlock/internal/testkit"
)

// longPlan has a task whose first launch writes half of its work, says where it is, and stays. A launch
// that finds that half writes the rest.
const longPlan = `name: long
verify: test -f README.md
tasks:
  - id: long
    run: |
      if test -e half.txt; then echo $WORKER > rest.txt; exit; fi
      echo $WORKER > half.txt
      echo $WORKER $$ > $SHARED/first
      until test -e $SHARED/go; do sleep 0.1; done
      echo late > late.txt; echo > $SHARED/late
      exec sleep 600
  - {id: after, needs: [long], run: cat half.txt rest.txt > both.txt}
`

func sideTasks() string { return numbered(4, "  - {id: side#, run: echo # >> side#.txt}\n") }

// awaitHolder reads the note "first", with the name of a worker and the pid of its job.
func awaitHolder(c *Cluster) (worker string, job proc.ID) {
	worker, pid, _ := strings.Cut(c.AwaitNote("first"), " ")
	return worker, testkit.Must(proc.Identify(testkit.Must(strconv.Atoi(pid))(c.T)))(c.T)
}

func awaitCheckpoint(c *Cluster, uuid string) {
	testkit.Eventually(c.T, "a checkpoint with half of the work", func() bool {
		return c.Exec(c.In(c.Remote).Program("git", "cat-file", "-e", "refs/oarlock/"+uuid+"/tasks/long/1:half.txt")).Status == 0
	})
}

// finishedElsewhere checks the end of longPlan, whose first worker was taken away.
func finishedElsewhere(c *Cluster, first string) {
	c.T.Helper()
	run := c.Finish("long")
	mergedOnce(c, run)
	long := taskOf(run, "long")
	testkit.Equal(c.T, "attempts", long.Get("attempts").Int(), 1)
	testkit.Equal(c.T, "it stayed", long.Get("worker").Str == first, false)
	testkit.Equal(c.T, "the work", c.OnRemote("show", "oarlock/long:both.txt"), first+"\n"+long.Get("worker").Str)
}

func killedWorkersTaskMoves(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	workers := c.Workers(3, 2, "--checkpoint", "200ms")
	uuid := c.Start(longPlan + sideTasks()).Get("uuid").Str
	first, job := awaitHolder(c)
	awaitCheckpoint(c, uuid)
	dead := workers[first]
	dead.Kill()
	c.Note("go")
	c.AwaitNote("late")
	finishedElsewhere(c, first)
	record(c, c.Get("show", "long"), "killed-worker")

	testkit.Equal(t, "the job outlives its worker", job.Dead(), false)
	c.Worker(dead.World, first, 2)
	testkit.Equal(t, "the restarted worker has stopped it", job.Dead(), true)
	testkit.Contains(t, dead.Sh(`git --git-dir "$OARLOCK_HOME"/cluster/*/repo.git log --name-only --glob=refs/oarlock/abandoned`), "late.txt")
}

func thawedWorkerOverwritesNothing(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	workers := c.Workers(3, 2, "--checkpoint", "200ms")
	// The gate keeps the run going while the worker comes back.
	uuid := c.Start(longPlan + sideTasks() + "  - {id: gate, needs: [long], run: 'until test -e $SHARED/open; do sleep 0.1; done; touch gate'}\n").Get("uuid").Str
	first, job := awaitHolder(c)
	awaitCheckpoint(c, uuid)
	workers[first].Signal(syscall.SIGSTOP)
	c.Note("go")
	c.AwaitNote("late")
	awaitTask(c.World, "long/long", "done")
	refs := c.OnRemote("for-each-ref", "refs/oarlock/"+uuid+"/tasks/long")

	workers[first].Signal(syscall.SIGCONT)
	workers[first].Await("long/long: given back")
	testkit.Equal(t, "it has stopped its job", job.Dead(), true)
	testkit.Equal(t, "the task's refs", c.OnRemote("for-each-ref", "refs/oarlock/"+uuid+"/tasks/long"), refs)
	c.Note("open")
	finishedElsewhere(c, first)
	testkit.Equal(t, "has the late work", strings.Contains(c.OnRemote("ls-tree", "oarlock/long"), "late.txt"), false)
}

// The branch has not moved when the worker comes back with a commit that passed, so a swap alone would take it.
func thawedWorkerCannotMerge(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	workers := c.Workers(3, 1)
	c.Start(`name: late
verify: |
  if mkdir $SHARED/turn; then turn=first; else turn=second; fi
  echo $WORKER $$ > $SHARED/$turn
  until test -e $SHARED/pass-$turn; do sleep 0.1; done
tasks: [{id: a, run: echo a >> a.txt}]
`)
	first, job := awaitHolder(c)
	workers[first].Signal(syscall.SIGSTOP)
	c.Note("pass-first")
	testkit.Eventually(t, "the first verify to pass", job.Dead)
	c.AwaitNote("second")
	workers[first].Signal(syscall.SIGCONT)
	workers[first].Await("a verify: given back")
	testkit.Equal(t, "the branch", c.OnRemote("rev-parse", "oarlock/late"), c.Git("rev-parse", "main"))
	c.Note("pass-second")
	mergedOnce(c, c.Finish("late"))
}

func mergeInTheBranchIsDone(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	doomed := c.Worker(c.Machine(t).With("OARLOCK_FAILPOINT=cluster.moved:1"), "doomed", 1)
	c.Start("name: once\nverify: echo verified >> $SHARED/verified\ntasks: [{id: a, run: echo a >> a.txt}]\n")
	doomed.Wait()
	moved := c.OnRemote("rev-parse", "oarlock/once")
	testkit.Equal(t, "the branch", c.OnRemote("show", "oarlock/once:a.txt"), "a")
	c.Workers(1, 1)
	run := c.Finish("once")
	mergedOnce(c, run)
	testkit.Equal(t, "the tip", run.Get("tip").Str, moved)
	testkit.Equal(t, "verifies", c.AwaitNote("verified"), "verified")
}

// Its own server also suggests a new execution early, so that the run continues as new on its way.
func runOutlivesTheServer(t *testing.T, _ *Temporal) {
	server := StartTemporal(t, "--db-filename", filepath.Join(t.TempDir(), "temporal.db"),
		"--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=40")
	c := NewCluster(t, server)
	c.Workers(3, 2)
	uuid := c.Start(`name: steady
verify: test -f README.md
tasks:
  - {id: c0, run: 'echo > $SHARED/begun; until test -e $SHARED/go; do sleep 0.1; done; echo 0 > count; echo > $SHARED/ended'}
  - {id: c1, needs: [c0], run: echo 1 >> count}
  - {id: c2, needs: [c1], run: echo 2 >> count}
  - {id: c3, needs: [c2], run: echo 3 >> count}
` + sideTasks()).Get("uuid").Str
	c.AwaitNote("begun")
	server.Kill()
	testkit.Contains(t, c.Run("show", "steady").Stderr, "cannot use the Temporal server at "+server.Address)
	testkit.Eventually(t, "the list to say that it is out of date", func() bool {
		return strings.Contains(c.Run("runs").Stderr, "run steady is shown as it last was")
	})
	c.Note("go")
	c.AwaitNote("ended")
	server.Start()
	run := c.Finish("steady")
	mergedOnce(c, run)
	testkit.Equal(t, "the work", c.OnRemote("show", "oarlock/steady:count"), "0\n1\n2\n3")
	testkit.Equal(t, "attempts", run.Get("tasks.#.attempts|@ugly").Raw, "[1,1,1,1,1,1,1,1]")
	testkit.Contains(t, server.Ask(t, "workflow", "show", "--workflow-id", "oarlock-"+uuid).Raw, "continuedExecutionRunId")
	testkit.Equal(t, "as a new clone sees it", c.Clone().Get("show", "steady", "--cluster", server.Address).Get("tasks.#.merged").Raw, run.Get("tasks.#.merged").Raw)
}

func workerDrainsAndHandsBack(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	leaving := c.Worker(c.Machine(t).World, "leaving", 2, "--checkpoint", "1h")
	c.Start(longPlan + `  - {id: short, run: 'echo > $SHARED/short; until test -e $SHARED/drained; do sleep 0.1; done; touch short'}
  - {id: next, needs: [short], run: touch next}
`)
	_, job := awaitHolder(c)
	c.AwaitNote("short")
	leaving.Signal(syscall.SIGTERM)
	leaving.Await("draining")
	c.Note("drained")
	leaving.Await("long/short: passed")
	testkit.Equal(t, "the long job has been stopped", job.Dead(), false)
	leaving.Signal(syscall.SIGTERM)
	testkit.Equal(t, "exit", leaving.Wait(), 0)
	testkit.Equal(t, "the long job has been stopped", job.Dead(), true)
	testkit.Equal(t, "worktrees", leaving.Sh(`ls "$OARLOCK_HOME/worktrees"`), "")

	c.Workers(1, 2)
	finishedElsewhere(c, "leaving")
	run := c.Get("show", "long")
	testkit.Equal(t, "short", taskOf(run, "short").Get("worker").Str, "leaving")
	testkit.Equal(t, "next", taskOf(run, "next").Get("worker").Str, "w1")
}

func runOutlivesItsWorkflow(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	worker := c.Workers(1, 1, "--checkpoint", "200ms")["w1"]
	uuid := c.Start(strings.Replace(longPlan, "> rest.txt;", "> rest.txt; until test -e $SHARED/away; do sleep 0.1; done;", 1)).Get("uuid").Str
	_, job := awaitHolder(c)
	awaitCheckpoint(c, uuid)
	server.Ask(t, "workflow", "terminate", "--workflow-id", "oarlock-"+uuid)
	testkit.Equal(t, "reason", c.Get("wait", "long").Get("reason").Str, "cluster_has_no_run")
	testkit.Eventually(t, "the worker to stop its job", job.Dead)

	// The run ends while this machine is away, and for so long that the server has forgotten it.
	c.OK("resume", "long", "--detach")
	c.EndProcesses()
	c.Note("away")
	worker.Await("long/after: passed")
	server.Ask(t, "workflow", "result", "--workflow-id", "oarlock-"+uuid)
	server.Ask(t, "workflow", "delete", "--workflow-id", "oarlock-"+uuid)
	testkit.Eventually(t, "the server to forget the run", func() bool {
		return server.Program("temporal", "workflow", "describe", "--address", server.Address, "--workflow-id", "oarlock-"+uuid).Run() != nil
	})
	mergedOnce(c, c.Finish("long"))
	testkit.Equal(t, "the work", c.Git("show", "oarlock/long:both.txt"), "w1\nw1")
}

func movedBranchHalts(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	base := c.Git("rev-parse", "main")
	c.Start("name: moved\ntasks: [{id: a, run: touch a}]\n")
	c.Git("push", "-q", "origin", c.Commit("Someone's")+":refs/heads/oarlock/moved")
	c.Workers(1, 1)
	run := c.Get("wait", "moved")
	testkit.Equal(t, "reason", run.Get("reason").Str, "branch_moved")
	testkit.Contains(t, c.Run("resume", "moved").Stderr, "where the run did not put it")
	_, fix, _ := strings.Cut(run.Get("halt.hint").Str, "then: ")
	c.Sh(fix)
	run = c.Finish("moved")
	testkit.Equal(t, "base", run.Get("baseCommit").Str, base)
	mergedOnce(c, run)

	// A remote that refuses one task's work fails that task alone, and no other worker does it again.
	c.RemoteHook("case $1 in */tasks/big/1) echo the file is too large >&2; exit 1; esac")
	c.Start("name: refused\ntasks: [{id: big, run: touch big}, {id: small, run: touch small}]\n")
	run = c.Get("wait", "refused")
	testkit.Contains(t, taskOf(run, "big").Get("reason").Str, "the file is too large", "refs/oarlock/abandoned/")
	testkit.Equal(t, "the other task", taskOf(run, "small").Get("status").Str, "done")
}
