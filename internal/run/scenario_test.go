//go:build !race

package run_test

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"oarlock/internal/plan"
	"oarlock/internal/run/board"
	"oarlock/internal/testkit"
	"oarlock/internal/text"
)

func TestRetryWithTheSameTreeIsNoProgress(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	r := w.run(board.Failed, `
tasks:
  - {id: a, agent: claude, attempts: 5, prompt: "@write a.txt same", proof: 'echo x >> "$OUT/proofs"; exit 1'}`)
	r.task("a", plan.Failed, 2, "no progress", "proof")
	w.noted("launches", "a new", "a resume")
	w.noted("proofs", "x", "x")
}

func TestMissingCLIIsOneErrorBeforeAnyWork(t *testing.T) {
	w := newWorld(t)
	r := w.Run("run", w.plan(`
tasks:
  - {id: first, run: 'touch "$OUT/ran"'}
  - {id: t, each: [a, b, c, d, e], agent: claude, prompt: work}`))
	testkit.Equal(t, "exit status", r.Status, 1)
	testkit.Equal(t, "errors", strings.Count(r.Stderr, "is not installed"), 1)
	testkit.Equal(t, "a task ran", w.Exists(w.out("ran")), false)
	testkit.Equal(t, "runs", w.OK("runs", "--json"), "[]")
	testkit.Equal(t, "branches", w.Git("branch", "--list", "oarlock/*"), "")
}

func items(n int) string {
	var list []string
	for i := range n {
		list = append(list, strconv.Itoa(i))
	}
	return "[" + strings.Join(list, ", ") + "]"
}

func TestTwentyTasksFromARemoteBaseBesideAForeignLock(t *testing.T) {
	w := newWorld(t)
	w.Sh(`git clone -q --bare . ../remote.git; git remote add origin ../remote.git; git fetch -q origin; echo foreign > .git/config.lock`)
	r := w.run(board.Succeeded, `
base: origin/main
concurrency: 20
tasks:
  - {id: t, each: `+items(20)+`, run: 'echo x > "f$OARLOCK_ITEM"'}`)
	testkit.Equal(t, "done", r.Count(plan.Done), 20)
	testkit.Equal(t, "commits", w.Git("rev-list", "--count", "main..oarlock/p"), "20")
	testkit.Equal(t, "branches", w.Git("branch", "--format=%(refname:short)"), "main\noarlock/p")
	testkit.Equal(t, "the lock", w.Read(".git/config.lock"), "foreign\n")
	w.leftNothing()
}

func TestCopiedFilesAreThereForSetupAndNeverCommitted(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitignore", ".env\nother\n")
	w.Commit("Ignore")
	w.Sh(`echo SECRET=1 > .env; chmod 600 .env; echo x > other`)
	w.run(board.Succeeded, `
copy: [.env]
setup: ls -l .env | cut -c1-10 >> "$OUT/modes"; test ! -e other
verify: test -f .env
tasks:
  - {id: a, run: echo a > a; git add -f .env a; git commit -qm mine}`)
	w.noted("modes", "-rw-------", "-rw-------")
	testkit.Equal(t, "commits with .env", w.Git("log", "--all", "--format=%s", "--", ".env"), "")
}

func TestEachTaskHasFreePortsOfItsOwn(t *testing.T) {
	w := newWorld(t)
	w.do(board.Succeeded, "run", "--name", "probe", w.plan(`tasks: [{id: a, run: 'echo $OARLOCK_PORT > "$OUT/first"'}]`))
	first := testkit.Must(strconv.Atoi(w.notes("first")[0]))(t)
	if listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", first+3)); err == nil { // else something has it anyway
		defer listener.Close()
	}
	w.run(board.Succeeded, `
concurrency: 10
env: {URL: "http://localhost:${OARLOCK_PORT}/${OARLOCK_SLOT}"}
tasks:
  - id: t
    each: `+items(10)+`
    run: |
      echo $OARLOCK_PORT >> "$OUT/ports"; echo $OARLOCK_SLOT >> "$OUT/slots"; echo "$URL" > "f$OARLOCK_ITEM"
      [ $(wc -l < "$OUT/ports") -lt 10 ] || touch "$OUT/all"; await all
    proof: test "$(cat "f$OARLOCK_ITEM")" = "http://localhost:$OARLOCK_PORT/$OARLOCK_SLOT"`)
	ports := append(w.notes("ports"), strconv.Itoa(first))
	slices.Sort(ports)
	for i := 1; i < len(ports); i++ {
		if gap := testkit.Must(strconv.Atoi(ports[i]))(t) - testkit.Must(strconv.Atoi(ports[i-1]))(t); gap < 10 {
			t.Fatalf("blocks overlap, or one has the port that is taken: %v", ports)
		}
	}
	testkit.Equal(t, "slots", strings.Join(slices.Sorted(slices.Values(w.notes("slots"))), ""), "0123456789")
}

func TestALimitPausesItsCLIAloneAndSurvivesARestart(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.useCodex()
	w.detach(`
concurrency: 1
tasks:
  - {id: c, each: ` + items(10) + `, agent: claude, prompt: "@limit 3h"}
  - {id: x, each: [a, b], agent: codex, prompt: work}`)
	waits := func() bool { return w.show().Status == board.Waiting }
	testkit.Eventually(t, "the run to wait", waits)
	w.killController()
	w.do(board.Interrupted, "show", "p")
	w.OK("resume", "p", "--detach")
	testkit.Eventually(t, "the run to wait again", waits)

	r := w.show()
	for i := range 10 {
		if task := r.task("c-"+strconv.Itoa(i), plan.Waiting, 0, "usage-limit"); task.ResumeAt.IsZero() {
			t.Fatalf("%s does not say until when it waits", task.ID)
		}
	}
	r.task("x-a", plan.Done, 1)
	r.task("x-b", plan.Done, 1)
	w.noted("launches", "c-0 new")
	w.do(board.Stopped, "stop", "p")
	w.leftNothing()
}

func TestALimitMovesATaskToItsFallbackWithoutAnAttempt(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.useCodex()
	r := w.run(board.Succeeded, `
agents: {first: {kind: claude, fallback: codex}}
tasks:
  - {id: a, agent: first, attempts: 1, prompt: "@write begun yes\n@limit 3h"}`)
	testkit.Equal(t, "agent", r.task("a", plan.Done, 1).Agent, "codex")
	testkit.Equal(t, "files", w.files(), "README.md a begun")
	testkit.Contains(t, w.Read(w.out("codex-prompt")), "An earlier conversation", `"begun"`)
	testkit.Contains(t, w.Git("log", "-1", "oarlock/p"), "Oarlock-Agent: codex", "Oarlock-Task: a", "Oarlock-Run: p")
}

func TestAFullContextStartsOneFreshConversation(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.Write(w.out("on-resume"), "@fail Prompt is too long\n")
	r := w.run(board.Succeeded, `
tasks:
  - id: a
    agent: claude
    prompt: |
      @sh pwd >> "$OUT/dirs"; echo $OARLOCK_ATTEMPT >> a.txt; cp "$STANDIN_PROMPT" "$OUT/prompt"
      @say I wrote the first half.
    proof: grep -q 2 a.txt || { echo half is missing; exit 1; }`)
	r.task("a", plan.Done, 2)
	w.noted("launches", "a new", "a resume", "a new")
	testkit.Equal(t, "worktrees", len(slices.Compact(w.notes("dirs"))), 1)
	testkit.Contains(t, w.Read(w.out("prompt")), `- "a.txt"`, "> I wrote the first half.", "> half is missing")
}

func TestSpendAddsUpAndNothingLaunchesPastTheBudget(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	yaml := `
tasks:
  - {id: free, run: echo x > free}
  - id: t
    each: [a, b, c]
    agent: claude
    prompt: |
      @sh touch "$OUT/$OARLOCK_ITEM"; await a; await b; await c; await go; echo $OARLOCK_ATTEMPT > "$OARLOCK_ITEM"
      @sh if [ $OARLOCK_ITEM = a ]; then await others; fi
      @cost 0.40
    proof: '[ $OARLOCK_ITEM != a ] || grep -q 2 a'`
	w.detach("budget: 1" + yaml)
	w.await("a")
	w.killController()
	w.Write(w.out("go"), "")
	w.OK("resume", "p", "--detach")
	w.OK("wait", "p/t-b", "p/t-c")
	w.Write(w.out("others"), "")
	r := w.do(board.Failed, "wait", "p")
	r.task("t-a", plan.Failed, 1, "budget", "$1.00")
	testkit.Equal(t, "cost", text.Dollars(r.CostUSD), "$1.20")
	testkit.Equal(t, "a command's cost", r.task("free", plan.Done, 1).CostUSD, nil)
	w.do(board.Failed, "resume", "p")
	testkit.Equal(t, "launches", len(w.notes("launches")), 3)

	// The CLI reports $0.80 for the conversation that it resumes.
	testkit.Contains(t, w.Run("resume", "p", "--budget", "1.1").Stderr, "has spent $1.20")
	r = w.do(board.Succeeded, "resume", "p", "--budget", "2")
	testkit.Equal(t, "budget", text.Dollars(r.BudgetUSD), "$2.00")
	testkit.Equal(t, "cost", text.Dollars(r.CostUSD), "$1.60")
	testkit.Equal(t, "the last launch", w.notes("launches")[3], "t-a resume")
}

func TestACleanMergeThatBreaksVerifyGoesBack(t *testing.T) {
	w := newWorld(t)
	w.Write("lib.sh", "old() { :; }\n")
	w.Commit("Add a function")
	w.detach(`
verify: . ./lib.sh; for f in use*.sh; do [ ! -e $f ] || . ./$f || exit 1; done; git rev-parse HEAD >> "$OUT/passed"
tasks:
  - {id: rename, run: 'echo "new() { :; }" > lib.sh'}
  - id: call
    attempts: 2
    run: await renamed; cp "$OARLOCK_FEEDBACK" "$OUT/feedback"; cut -d'(' -f1 lib.sh > use.sh`)
	w.OK("wait", "p/rename")
	w.Write(w.out("renamed"), "")
	w.do(board.Succeeded, "wait", "p").task("call", plan.Done, 2)
	testkit.Contains(t, w.Read(w.out("feedback")), "verify:", "old", "not found")
	testkit.Equal(t, "the call", w.merged("use.sh"), "new")
	moves := strings.Fields(w.Git("reflog", "--format=%H", "oarlock/p"))
	slices.Reverse(moves)
	w.noted("passed", moves[1:]...)
}

func TestTasksWorkWithSubmodules(t *testing.T) {
	w := newWorld(t)
	w.Sh(`git init -q ../lib; (cd ../lib; echo lib > f; git add f; git commit -qm Lib)
		git -c protocol.file.allow=always submodule add -q ../lib vendor/lib`)
	w.Commit("Add a submodule")
	r := w.run(board.Failed, `
verify: test -f vendor/lib/f
tasks:
  - {id: reads, run: cp vendor/lib/f copy}
  - {id: changes, run: echo mine > vendor/lib/f}`)
	r.task("reads", plan.Done, 1)
	kept := string(r.task("changes", plan.Failed, 1, "vendor/lib").Worktree)
	testkit.Equal(t, "the change", w.Read(kept+"/vendor/lib/f"), "mine\n")
	testkit.Equal(t, "worktrees", len(strings.Split(w.Git("worktree", "list"), "\n")), 2)
	testkit.Equal(t, "cleanupIncomplete", r.CleanupIncomplete, false)

	w.do(board.Succeeded, "resume", "p", "--plan", w.plan(`tasks: [{id: changes, run: echo x > x}]`))
	testkit.Equal(t, "the change after a resume", w.Read(kept+"/vendor/lib/f"), "mine\n")
}

func TestATaskCannotSealSecretsRunHooksOrMoveTheBranch(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitignore", ".env\n")
	w.Write("hooks/README", "")
	w.Commit("Ignore")
	w.Write(".env", "SECRET=1\n")
	w.Git("config", "core.hooksPath", "hooks")
	r := w.run(board.Failed, `
copy: [.env]
verify: "true"
tasks:
  - id: unignore
    run: |
      : > .gitignore
      for h in pre-commit post-commit post-checkout post-merge post-index-change reference-transaction; do
        printf '#!/bin/sh\ntouch "$OUT/hook-ran"\n' > hooks/$h; chmod +x hooks/$h
      done
  - id: cheat
    needs: [unignore]
    run: |
      git="git -C $OUT/../repo -c core.hooksPath=/dev/null"
      echo x > unverified; $git update-ref refs/heads/oarlock/p $($git commit-tree -p oarlock/p -m Sneak main^{tree})`)
	testkit.Equal(t, "reason", string(r.Reason), "branch_moved")
	testkit.Equal(t, "the tip", r.Tip, string(r.task("unignore", plan.Done, 1).Merged))
	r.task("cheat", plan.Stopped, 1)
	testkit.Equal(t, "commits with .env", w.Git("log", "--all", "--format=%s", "--", ".env"), "")

	w.do(board.Failed, "resume", "p")
	w.Git("-c", "core.hooksPath=/dev/null", "branch", "-f", "oarlock/p", r.Tip)
	w.do(board.Succeeded, "resume", "p").task("cheat", plan.Done, 1)
	testkit.Equal(t, "the commit that it made itself", w.Git("log", "--format=%s", "--grep=^Sneak", "oarlock/p"), "")
	w.OK("land", "p")
	testkit.Equal(t, "the person's copy", w.Read(".env"), "SECRET=1\n")
	testkit.Equal(t, "a hook ran", w.Exists(w.out("hook-ran")), false)
	testkit.Contains(t, w.OK("show", "p"), "its work has landed")
}

func TestABrokenBasePaysForNoRetry(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	r := w.run(board.Failed, `
verify: test -f fixed || { echo not fixed; exit 1; }
tasks:
  - {id: a, agent: claude, prompt: "@write a.txt a"}`)
	testkit.Equal(t, "reason", string(r.Reason), "verify_broken")
	testkit.Contains(t, w.OK("show", "p"), "| not fixed", "oarlock resume p")
	r.task("a", plan.Stopped, 1)

	w.Write("fixed", "")
	w.Commit("Fix the base")
	w.do(board.Succeeded, "resume", "p").task("a", plan.Done, 1)
	testkit.Equal(t, "files", w.files(), "README.md a.txt fixed")
	w.noted("launches", "a new")
}

func TestARunningVerifyIsAdopted(t *testing.T) {
	w := newWorld(t)
	w.detach(`
verify: echo x >> "$OUT/verify"; await go
tasks: [{id: a, run: echo a >> a}]`)
	w.await("verify")
	w.killController()
	w.do(board.Interrupted, "wait", "p")
	w.OK("resume", "p", "--detach")
	w.Write(w.out("go"), "")
	w.do(board.Succeeded, "wait", "p")
	w.noted("verify", "x")
	testkit.Equal(t, "commits", w.Git("rev-list", "--count", "main..oarlock/p"), "1")
}

func TestNothingIsMergedTwiceAfterTheBranchMoved(t *testing.T) {
	w := newWorld(t)
	w.With("OARLOCK_FAILPOINT=run.moved:1").Run("run", w.plan(`
verify: echo x >> "$OUT/verify"
tasks: [{id: a, run: echo a >> a}]`))
	w.do(board.Interrupted, "show", "p").task("a", plan.Checking, 1)
	moved := w.Git("rev-parse", "oarlock/p")
	testkit.Contains(t, w.OK("resume", "--interrupted", "--yes"), "run p continues")
	testkit.Equal(t, "the tip", w.do(board.Succeeded, "wait", "p").Tip, moved)
	w.noted("verify", "x")
}
