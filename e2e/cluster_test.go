//go:build e2e

package e2e

import (
	"encoding/base64"
	"flag"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/doctor"
	"oarlock/internal/testkit"
)

// TestCluster shares one server among its scenarios, each with a remote and workers of its own. Much of their time
// goes to waiting, so several run at once, whatever -parallel says. All at once would starve the server on two cores.
func TestCluster(t *testing.T) {
	t.Parallel()
	testkit.Must(clusterProgram())(t)
	server := StartTemporal(t)
	var all sync.WaitGroup
	places := make(chan struct{}, 6)
	for name, scenario := range map[string]func(*testing.T, *Temporal){
		"OnePlanGivesTheSameTreeLocallyAndOnWorkers":    sameTreeLocallyAndOnWorkers,
		"APackHasNoSecretOfAWorkersFilesOrOfThePlan":    packHasNoSecrets,
		"AKilledWorkersTaskMovesWithItsCheckpoint":      killedWorkersTaskMoves,
		"AThawedWorkerStopsItsJobAndOverwritesNothing":  thawedWorkerOverwritesNothing,
		"AThawedWorkerCannotMerge":                      thawedWorkerCannotMerge,
		"AMergeThatIsInTheBranchCountsAsDone":           mergeInTheBranchIsDone,
		"ARunOutlivesARestartOfTheServer":               runOutlivesTheServer,
		"AWorkerDrainsAndThenHandsBack":                 workerDrainsAndHandsBack,
		"AnotherCloneStopsFixesAndResumes":              anotherCloneStopsAndResumes,
		"OrdersForTasksReachALiveRun":                   ordersReachALiveRun,
		"ALiveRunTakesTasksAndAPlan":                    liveRunTakesTasks,
		"WorkIsRevisedDroppedAndRebased":                workIsRevisedAndDropped,
		"RivalsAreStoppedRankedAndPicked":               rivalsOnWorkers,
		"SeveralVerifiesBlameOnlyTheGuilty":             verifiesBlameTheGuilty,
		"ALimitMovesTheTaskOrBecomesATimer":             limitMovesTheTask,
		"TheBudgetHoldsAcrossWorkers":                   budgetHoldsAcrossWorkers,
		"AgentsOnSeveralWorkersShareTheBudget":          agentsShareTheBudget,
		"TLSAndAnAPIKeyComeFromTemporalsSettings":       tlsAndAnAPIKey,
		"ASlowPushHoldsNoSlot":                          slowPushHoldsNoSlot,
		"AFormattedTaskLandsAloneWithItsOwnMessage":     taskLandsAlone,
		"ALandedRunIsCollected":                         landedRunIsCollected,
		"ARemoteOverHTTPWithAPassword":                  remoteOverHTTP,
		"ARunOutlivesItsWorkflow":                       runOutlivesItsWorkflow,
		"AMovedBranchHaltsTheRun":                       movedBranchHalts,
		"TheDashboardOfAnotherCloneDrivesARun":          dashboardDrivesARun,
		"AWorkerEnforcesTheSandboxOrRefusesTheTask":     sandboxOnWorkers,
		"APlansOwnAgentsReachAWorkerOrSayWhatIsMissing": definedAgentsReachWorkers,
		"WhatCannotBeReachedIsNamed":                    unreachableIsNamed,
		"ATaskWaitsForAWorkerWithAllThatItNeeds":        taskWaitsForAWorkerWithAllItNeeds,
	} {
		all.Go(func() {
			places <- struct{}{}
			defer func() { <-places }()
			t.Run(name, func(t *testing.T) { scenario(t, server) })
		})
	}
	all.Wait()
}

func taskOf(run gjson.Result, id string) gjson.Result { return run.Get(`tasks.#(id=="` + id + `")`) }

func awaitTask(w *World, name, status string) {
	w.T.Helper()
	testkit.Eventually(w.T, name+" to be "+status, func() bool { return w.Get("show", name).Get("status").Str == status })
}

// mergedOnce checks that the remote's branch is at the run's tip, with one commit for each task and no other.
func mergedOnce(c *Cluster, run gjson.Result) {
	c.T.Helper()
	branch := run.Get("branch").Str
	testkit.Equal(c.T, "the remote's branch", c.OnRemote("rev-parse", branch), run.Get("tip").Str)
	var want []string
	for _, task := range run.Get(`tasks.#(status=="done")#`).Array() {
		want = append(want, task.Get("merged").Str+" "+task.Get("id").Str)
	}
	got := strings.Split(c.OnRemote("log", "--format=%H %(trailers:key=Oarlock-Task,valueonly,separator=+)", run.Get("baseCommit").Str+".."+branch), "\n")
	slices.Sort(want)
	slices.Sort(got)
	testkit.Equal(c.T, "the branch's commits", strings.Join(got, "\n"), strings.Join(want, "\n"))
}

// payloads is all that a run's latest execution has sent through Temporal.
func payloads(c *Cluster, run gjson.Result) string {
	history := c.Server.Ask(c.T, "workflow", "show", "--workflow-id", "oarlock-"+run.Get("uuid").Str).Raw
	for _, match := range regexp.MustCompile(`"data":\s*"([^"]*)"`).FindAllStringSubmatch(history, -1) {
		history += string(testkit.Must(base64.StdEncoding.DecodeString(match[1]))(c.T))
	}
	return history
}

var recordHistories = flag.Bool("record-histories", false, "write the cluster's histories to internal/cluster/testdata")

// record keeps a run's history for TestARecordedHistoryReplays, without what names this machine.
func record(c *Cluster, run gjson.Result, name string) {
	if !*recordHistories {
		return
	}
	history := c.Server.Ask(c.T, "workflow", "show", "--workflow-id", "oarlock-"+run.Get("uuid").Str).Raw
	history = strings.Replace(history, gjson.Get(history, "events.0.workflowExecutionStartedEventAttributes.memo").Raw, "{}", 1)
	history = regexp.MustCompile(`"(identity|binaryChecksum|buildId)":\s*"[^"]*"`).ReplaceAllString(history, `"$1":"recorded"`)
	history = regexp.MustCompile(`"name":\s*"[^":]*:[0-9a-f-]{36}"`).ReplaceAllString(history, `"name":"sticky"`)
	var events []string
	for _, event := range gjson.Get(history, "events").Array() {
		events = append(events, event.Get("@ugly").Raw)
	}
	c.Write(filepath.Join(testkit.ModuleRoot(), "internal", "cluster", "testdata", name+".json"), "{\"events\":[\n"+strings.Join(events, ",\n")+"\n]}\n")
}

const shopPlan = `name: shop
copy: [.env]
verify: test -f README.md && test -f .env
agents:
  builder: {kind: claude, allow: shell}
tasks:
  - {id: prices, run: 'echo 3 > prices.txt; echo "a line of the log, with $SHOP_TOKEN"'}
  - {id: stock, run: 'cut -d= -f1 .env > stock.txt'}
  - id: total
    needs: [prices, stock]
    agent: builder
    prompt: TOTAL Write the total down.
    proof: test -s total.txt
  - id: docs
    needs: [total]
    attempts: 2
    run: cat total.txt "$OARLOCK_FEEDBACK" > docs.txt
    proof: grep -q "is not fixed" docs.txt || { printf 'the text is not %s\n' fixed; exit 1; }
`

func sameTreeLocallyAndOnWorkers(t *testing.T, server *Temporal) {
	const secret = "a-secret-of-the-workers"
	c := NewCluster(t, server, mockmodel.Claude)
	script := func(w *World) *mockmodel.Lane {
		return w.Model.Script("TOTAL", mockmodel.Shell("cat prices.txt stock.txt > total.txt"), mockmodel.Say("The total stands."))
	}
	c.Write(".gitignore", ".env\n")
	c.Commit("Ignore the settings")
	c.Git("push", "-q", "origin", "main")
	c.Write(".env", "SHELVES=9\n")
	c.Write(filepath.Join(c.Root, "local.yaml"), shopPlan)
	script(c.World)
	c.OK("run", filepath.Join(c.Root, "local.yaml"), "--name", "local", "--detach")

	var lane *mockmodel.Lane
	var machines []*World
	for _, name := range []string{"plain", "bare", "with-claude"} {
		machine := c.Machine(t)
		if name == "with-claude" {
			machine = c.Machine(t, mockmodel.Claude)
			lane = script(machine)
		}
		machine.Write(filepath.Join(machine.Root, "files", ".env"), "SHELVES=4\n")
		c.Worker(machine.With("SHOP_TOKEN="+secret), name, 1, "--copy-from", filepath.Join(machine.Root, "files"))
		machines = append(machines, machine)
	}
	c.Start(shopPlan)
	local := c.Finish("local")
	// The machine that started the run goes away, and another has nothing but the address.
	c.EndProcesses()
	other := c.Clone()
	run := other.Get("wait", "shop", "--cluster", server.Address, "--timeout", "3m")
	testkit.Equal(t, "status", run.Get("status").Str, "succeeded")
	mergedOnce(c, run)
	tree := c.Git("rev-parse", local.Get("tip").Str+"^{tree}")
	testkit.Equal(t, "the tree", c.OnRemote("rev-parse", "oarlock/shop^{tree}"), tree)
	testkit.Equal(t, "the agent's worker", taskOf(run, "total").Get("worker").Str, "with-claude")
	testkit.Equal(t, "requests to the model", len(lane.Requests()), 2)
	testkit.Equal(t, "attempts", taskOf(run, "docs").Get("attempts").Int(), 2)

	// Merged tasks keep no refs, and yet all of their work and texts are there.
	refs := "refs/oarlock/" + run.Get("uuid").Str
	testkit.Equal(t, "the run's refs", c.OnRemote("for-each-ref", "--format=%(refname:lstrip=3)", refs), "merge/fence\nplan\ntip")
	testkit.Contains(t, other.Git("log", "--format=%s", refs+"/merge/fence"), "Attempt 1 at shop/docs", "Attempt 2 at shop/docs", "Attempt 1 at shop/prices")
	testkit.Contains(t, other.OK("diff", "shop/prices"), "+3")
	testkit.Contains(t, other.OK("show", "shop/total"), "The total stands.", "with-claude")
	testkit.Contains(t, other.OK("show", "shop/docs"), "| the text is not fixed")
	testkit.Contains(t, other.OK("logs", "shop/total"), "cat prices.txt stock.txt", "The total stands.")
	testkit.Equal(t, "a command's log", other.OK("logs", "shop/prices"), "a line of the log, with [masked]")
	testkit.Contains(t, other.OK("diff", "shop"), "+SHELVES")
	testkit.Contains(t, other.OK("runs"), "shop", "4 of 4 done")
	testkit.Contains(t, other.OK("status"), "oarlock land shop")
	other.OK("land", "shop", "--cluster", server.Address, "--remote", c.Remote)
	testkit.Equal(t, "the landed tree", other.Git("rev-parse", "main^{tree}"), tree)
	testkit.Equal(t, "the starter's record", c.Get("show", "shop").Get("tip").Str, run.Get("tip").Str)

	// The run's branch on the remote is no obstacle to a pull request on a base that has moved.
	moved := c.Commit("Meanwhile")
	c.Git("push", "-q", "origin", "main")
	c.OK("land", "shop", "--push")
	testkit.Equal(t, "the pushed branch's base", c.OnRemote("rev-parse", "oarlock/shop~4"), moved)

	record(c, run, "retry-and-verify")
	sent := payloads(c, run)
	testkit.Contains(t, sent, run.Get("tip").Str, `"id":"prices"`)
	for _, private := range []string{secret, "Write the total down", "The total stands", "text is not fixed", "a line of the log", "test@example.com"} {
		testkit.Equal(t, fmt.Sprintf("Temporal has %q", private), strings.Contains(sent, private), false)
	}
	for _, machine := range machines {
		testkit.Eventually(t, "the worker's worktrees to go", func() bool {
			return len(testkit.Must(filepath.Glob(filepath.Join(machine.State, "worktrees", "*")))(t)) == 0
		})
	}
	for _, machine := range append(machines, c.World, other) {
		testkit.OK(t, doctor.Verify(t.Context(), machine.Store()))
	}
}

func packHasNoSecrets(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	machine := c.Machine(t)
	machine.Write(filepath.Join(machine.Root, "files", ".env"), "SUPPLIER=zq81hf7s\nPORT=3000\n")
	c.Worker(machine.World, "one", 1, "--copy-from", filepath.Join(machine.Root, "files"))
	c.Start(`name: shop
copy: [.env]
env: {ADMIN_PASSWORD: plan-pw}
tasks: [{id: print, attempts: 1, run: 'cat .env; echo "as $ADMIN_PASSWORD"; false'}]
`)
	awaitTask(c.World, "shop", "failed")
	testkit.Equal(t, "the log on the remote", c.OK("logs", "shop/print"), "SUPPLIER=[masked]\nPORT=3000\nas [masked]")
	for _, w := range []*World{c.World, machine} {
		w.OK("pack", "create", "--all", "-o", filepath.Join(w.Root, "pack.tar.gz"))
		packed := w.In(w.Root).Sh("tar -xzOf pack.tar.gz")
		testkit.Contains(t, packed, "SUPPLIER=[masked]", "PORT=3000")
		testkit.Equal(t, "a secret in the pack", regexp.MustCompile("zq81hf7s|plan-pw").FindString(packed), "")
	}
}

func anotherCloneStopsAndResumes(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	c.Write(filepath.Join(c.Root, "plan.yaml"), `name: fix
tasks:
  - {id: slow, run: 'echo begun >> slow.txt; echo at work; test -e $SHARED/go || sleep 600'}
  - {id: wrong, run: 'echo wrong > answer.txt', proof: 'grep right answer.txt'}
  - {id: last, needs: [slow, wrong], run: 'cp answer.txt last.txt'}
`)
	started := c.Run("run", filepath.Join(c.Root, "plan.yaml"), "--detach", "--cluster", server.Address, "--remote", "origin")
	testkit.Contains(t, started.Stderr, "no worker is free", "oarlock worker --cluster "+server.Address)
	testkit.Contains(t, c.Run("land", "fix").Stderr, "running at the cluster")
	// The other scenarios' workers are up, and serve other remotes.
	stopped := c.Get("stop", "fix")
	testkit.Equal(t, "with no worker", stopped.Get("status").Str, "stopped")
	testkit.Equal(t, "workers", stopped.Get("tasks.#.worker|@ugly").Raw, "[null,null,null]")

	worker := c.Workers(1, 2, "--checkpoint", "200ms")["w1"]
	other := c.Clone()
	other.OK("resume", "fix", "--detach", "--cluster", server.Address)
	testkit.Eventually(t, "the log of a task at work", func() bool { return other.Run("logs", "fix/slow").Stdout == "at work\n" })
	awaitTask(c.World, "fix/wrong", "failed")
	worker.OK("gc", "--older-than", "1ms")
	for _, w := range []*testkit.World{worker.World, other.World} {
		testkit.OK(t, doctor.Verify(t.Context(), w.Store()))
	}
	testkit.Equal(t, "resume of a live run", c.Run("resume", "fix").Status, 3)
	testkit.Equal(t, "a stopped task", other.Get("stop", "fix/slow").Get("status").Str, "stopped")
	testkit.Equal(t, "the run", other.Get("wait", "fix").Get("status").Str, "failed")
	record(c, other.Get("show", "fix"), "stop-and-fail")
	testkit.Contains(t, other.OK("diff", "fix/slow"), "+begun")

	other.Write(filepath.Join(other.OK("open", "fix/wrong"), "answer.txt"), "right\n")
	c.Note("go")
	testkit.Equal(t, "the task that was stopped alone", taskOf(other.Get("resume", "fix/wrong", "--recheck"), "slow").Get("status").Str, "stopped")
	run := other.Get("resume", "fix")
	testkit.Equal(t, "status", run.Get("status").Str, "succeeded")
	mergedOnce(c, run)
	testkit.Equal(t, "the fixed work", c.OnRemote("show", "oarlock/fix:last.txt"), "right")
	testkit.Equal(t, "the stopped work", c.OnRemote("show", "oarlock/fix:slow.txt"), "begun\nbegun")
	testkit.Equal(t, "the starter's record", c.Get("show", "fix").Get("status").Str, "succeeded")

	// A fork has the same first commit, and runs of its own.
	fork := c.Clone()
	fork.Sh("git clone -q --bare . ../fork.git && git remote set-url origin ../fork.git")
	fork.Write("plan.yaml", "name: forked\ntasks: [{id: a, run: touch a}]\n")
	fork.OK("run", "plan.yaml", "--detach", "--cluster", server.Address)
	testkit.Equal(t, "the fork's runs", fork.Get("runs", "--cluster", server.Address).Get("#.name|@ugly").Raw, `["forked"]`)

	// The name is taken on the remote, although this clone has never heard of the run.
	third := c.Machine(t)
	third.Write("plan.yaml", "name: fix\ntasks: [{id: a, run: touch a}]\n")
	testkit.Equal(t, "name", third.Get("run", "plan.yaml", "--cluster", server.Address, "--remote", c.Remote).Get("name").Str, "fix-2")
}

func verifiesBlameTheGuilty(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	c.Workers(2, 3)
	c.Start(`name: wide
concurrency: 6
verifyConcurrency: 3
verify: 'git rev-parse HEAD^{tree} >> $SHARED/trees; ! mkdir $SHARED/flaked && if test -e f2; then echo f2 is $((6*7)); exit 1; fi'
tasks:
` + numbered(6, "  - {id: t#, run: 'echo # > f#'}\n"))
	run := c.Get("wait", "wide", "--timeout", "3m")
	mergedOnce(c, run)
	record(c, run, "several-verifies")
	testkit.Equal(t, "failed", run.Get(`tasks.#(status!="done")#.id|@ugly`).Raw, `["t2"]`)
	testkit.Contains(t, c.OK("show", "wide/t2"), "f2 is 42")
	testkit.Equal(t, "the most that any files were verified", c.Sh("sort $SHARED/trees | uniq -c | sort -n | awk 'END { print $1 }'"), "2")
}

func ordersReachALiveRun(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	c.Workers(1, 4)
	c.Start(`name: live
tasks:
  - {id: slow, run: 'until test -e $SHARED/go; do sleep 0.1; done; touch slow'}
  - {id: bad, run: "false"}
  - {id: after, needs: [bad], run: touch after}
  - {id: flaky, run: '! mkdir $SHARED/flaked && touch flaky'}
  - {id: wrong, run: echo wrong > answer, proof: grep right answer}
`)
	for _, task := range []string{"bad", "flaky", "wrong"} {
		awaitTask(c.World, "live/"+task, "failed")
	}
	other := c.Clone()
	other.OK("resume", "live/bad", "--skip", "--detach", "--cluster", server.Address)
	other.OK("resume", "live/flaky", "--detach")
	c.Write(filepath.Join(c.OK("open", "live/wrong"), "answer"), "right\n")
	c.OK("resume", "live/wrong", "--recheck", "--detach")
	testkit.Contains(t, other.Run("resume", "live/slow", "--skip").Stderr, "task live/slow is still at work")
	for _, task := range []string{"after", "flaky", "wrong"} {
		awaitTask(c.World, "live/"+task, "done")
	}
	c.Note("go")
	run := c.Finish("live")
	mergedOnce(c, run)
	record(c, run, "orders")
	testkit.Equal(t, "files", c.OnRemote("ls-tree", "--name-only", "oarlock/live"), "README.md\nafter\nanswer\nflaky\nslow")
}

func liveRunTakesTasks(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	c.Workers(1, 3)
	const slow = `{id: slow, run: 'echo begun >> $SHARED/slow; until test -e $SHARED/go; do sleep 0.1; done; touch slow', proof: test -e slow}`
	c.Start("name: grows\ntasks: [{id: gone, needs: slow, run: touch gone}, " + slow + "]\n")
	awaitTask(c.World, "grows/slow", "running")
	other := c.Clone()
	var adding sync.WaitGroup
	for name, w := range map[string]*World{"mine": c.World, "theirs": other} {
		adding.Go(func() {
			w.OK("start", "--into", "grows", "--name", name, "--cluster", server.Address, "--", "touch "+name+" # PRIVATE")
		})
	}
	adding.Wait()
	file := filepath.Join(c.Root, "corrected.yaml")
	c.Write(file, "tasks: [{id: slow, run: touch other}]\n")
	testkit.Exits(t, c.Run("resume", "grows", "--plan", file), 3, "change task grows/slow, which is at work")
	c.Write(file, "tasks: ["+slow+", {id: last, needs: [slow, theirs], run: cp slow last}]\n")
	c.OK("resume", "grows", "--plan", file, "--budget", "9", "--detach")
	c.Note("go")
	run := c.Finish("grows")
	mergedOnce(c, run)
	record(c, run, "live-plan")
	testkit.Equal(t, "the budget", run.Get("budgetUsd").Int(), 9)
	testkit.Equal(t, "launches of the task at work", c.Sh("cat $SHARED/slow"), "begun")
	testkit.Equal(t, "Temporal has a command", strings.Contains(payloads(c, run), "PRIVATE"), false)

	// A clone that has seen the run succeed lands what was added elsewhere too.
	testkit.Equal(t, "the other's record", other.Get("wait", "grows").Get("status").Str, "succeeded")
	c.OK("start", "--into", "grows", "--name", "late", "--", "touch late")
	c.Finish("grows")
	other.OK("land", "grows")
	testkit.Equal(t, "files", other.Git("ls-files"), "README.md\nlast\nlate\nmine\nslow\ntheirs")
}

func dashboardDrivesARun(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	other := c.Clone()
	// The run starts after the dashboard has.
	d := other.Dashboard("--cluster", server.Address)
	var answer string
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the dashboard's last answer:\n%s\nits log:\n%s", answer, other.Read(d.Log))
		}
	})
	ask := func(method, path string) string {
		request := testkit.Must(http.NewRequest(method, d.Origin+path, strings.NewReader("confirmed=yes")))(t)
		request.Header.Set("Authorization", "Bearer "+d.Token)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := http.DefaultClient.Do(request)
		testkit.OK(t, err)
		defer response.Body.Close()
		answer = string(testkit.Must(io.ReadAll(response.Body))(t))
		return answer
	}
	await := func(field, value string) (run gjson.Result) {
		testkit.Eventually(t, "the dashboard to show "+value, func() bool {
			run = gjson.Get(ask("GET", "/api/status"), "runs.0")
			return run.Get(field).Str == value
		})
		return run
	}
	c.Workers(1, 1, "--checkpoint", "200ms")
	c.Start("name: seen\ntasks: [{id: a, run: 'echo $((6*7)) answers; echo made > a.txt; test -e $SHARED/go || sleep 600'}]\n")
	job := await("tasks.0.step", "run").Get("tasks.0.job").Str
	testkit.Eventually(t, "the task's log", func() bool { return strings.Contains(ask("GET", "/jobs/"+job), "42 answers") })
	testkit.Contains(t, ask("GET", "/runs/seen/tasks/a"), "w1")

	ask("POST", "/runs/seen/stop")
	await("status", "stopped")
	c.Note("go")
	ask("POST", "/runs/seen/resume")
	await("status", "succeeded")
	testkit.Contains(t, ask("GET", "/runs/seen/diff"), "a.txt")
	ask("POST", "/runs/seen/land")
	testkit.Equal(t, "landed", other.Read("a.txt"), "made\n")
}

func slowPushHoldsNoSlot(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	// The remote takes nothing of a task's until two have run, on one slot.
	c.RemoteHook(`case $1 in */tasks/*) until test $(wc -l < $SHARED/ran) -gt 1; do sleep 0.1; done; esac`)
	c.Workers(1, 1, "--checkpoint", "1h")
	c.Start("name: slow\ntasks:\n" + numbered(4, "  - {id: t#, run: 'echo # > f#; echo >> $SHARED/ran'}\n"))
	mergedOnce(c, c.Finish("slow"))
	testkit.Equal(t, "the work", c.OnRemote("show", "oarlock/slow:f1", "oarlock/slow:f2", "oarlock/slow:f3", "oarlock/slow:f4"), "1\n2\n3\n4")
}

func landedRunIsCollected(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	worker := c.Workers(1, 1)["w1"]
	refs := "refs/oarlock/" + c.Start("name: old\ntasks: [{id: a, run: 'echo made; touch a'}]\n").Get("uuid").Str
	c.Finish("old")
	collect := func(w *testkit.World) string {
		return gjson.Get(w.OK("gc", "--older-than", "1ms", "--json"), "removed.#.name|@ugly").Raw
	}
	testkit.Equal(t, "removed before it has landed", collect(c.World.World), "[]")
	worker.Signal(syscall.SIGTERM)
	worker.Wait()
	testkit.Equal(t, "removed on the worker", collect(worker.World), `["old:a"]`)
	testkit.Equal(t, "its log", c.OK("logs", "old/a"), "made")
	c.OK("land", "old")
	testkit.Equal(t, "removed", collect(c.World.World), `["old"]`)
	testkit.Equal(t, "its refs", c.Git("for-each-ref", refs), "")
	// The cluster still has it.
	testkit.Equal(t, "what needs the person", c.Get("status", "--cluster", server.Address).Get("needsYou").Raw, "[]")
	for _, w := range []*testkit.World{c.World.World, worker.World} {
		testkit.OK(t, doctor.Verify(t.Context(), w.Store()))
	}
}

// numbered repeats a line with # counting from 1.
func numbered(n int, line string) (lines string) {
	for i := range n {
		lines += strings.ReplaceAll(line, "#", fmt.Sprint(i+1))
	}
	return lines
}

func taskLandsAlone(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	c.Workers(2, 1)
	c.Start(`name: night
format: for f in *.src; do echo tidy > $f; done
verify: grep -q tidy *.src
tasks:
  - {id: a, run: 'echo messy > a.src'}
  - {id: b, run: 'echo messy > b.src && git add . && git -c user.name=x -c user.email=x@example.com commit -qm "Add b" -m "Fixes #1"'}
  - {id: slow, needs: [a, b], run: 'until test -e $SHARED/go; do sleep 0.1; done; touch c.txt'}
`)
	awaitTask(c.World, "night/slow", "running")
	c.OK("land", "night/b")
	testkit.Equal(t, "files", c.Sh("grep . *.src /dev/null"), "b.src:tidy")
	testkit.Equal(t, "message", c.Git("log", "-1", "--format=%B"), "Add b\n\nRefs #1\n\nOarlock-Task: b\nOarlock-Run: night\n")
	c.Sh("touch $SHARED/go")
	c.Finish("night")
	testkit.Equal(t, "commits of the rest", c.Get("land", "night").Get("commits").Int(), 2)
}
