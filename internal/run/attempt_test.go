//go:build !race

package run_test

import (
	"slices"
	"strings"
	"testing"

	"oarlock/internal/plan"
	"oarlock/internal/run/board"
	"oarlock/internal/testkit"
	"oarlock/internal/text"
)

func TestAnAgentIsToldItsRulesAndThenItsFailure(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	r := w.run(board.Succeeded, `
tasks:
  - {id: first, agent: claude, prompt: "@write lib.txt lib\n@say I added \e[31mlib.txt."}
  - id: second
    needs: [first]
    agent: claude
    writes: [src/**]
    proof: touch litter; grep -q right src/a || { echo src/a is wrong; exit 1; }
    prompt: |
      @sh cp "$STANDIN_PROMPT" "$OUT/prompt-1"; mkdir src; echo wrong > src/a; echo kept > src/b
      @next
      @sh cp "$STANDIN_PROMPT" "$OUT/prompt-2"; echo right > src/a`)
	r.task("second", plan.Done, 2)
	testkit.Contains(t, w.Read(w.out("prompt-1")), "src/**", "grep -q right src/a", "> I added \uFFFD[31mlib.txt.")
	testkit.Contains(t, w.Read(w.out("prompt-2")), "> src/a is wrong")
	w.noted("launches", "first new", "second new", "second resume")
	testkit.Equal(t, "files", w.files(), "README.md lib.txt src/a src/b")
	history := w.detail("second").History
	testkit.Equal(t, "the first seal", w.Git("show", string(history[0].Seal)+":src/a"), "wrong")
	testkit.Contains(t, history[0].Failure.Output, "src/a is wrong")
	w.leftNothing()
}

func TestEachStepNamesWhatIsAtFault(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	r := w.run(board.Failed, `
protect: [README.md]
setup: '[ $OARLOCK_TASK != setup ]'
defaults: {attempts: 1}
tasks:
  - {id: setup, run: touch a}
  - {id: exits, run: 'touch half; yes line | head -n 100000; exit 3'}
  - {id: slow, run: await never, timeout: 200ms}
  - {id: outside, writes: [src/**], run: touch b; git add b; git commit -qm hidden}
  - {id: protected, run: echo x > README.md}
  - {id: steers, run: echo x > CLAUDE.md}
  - {id: named, writes: [README.md], run: echo named > README.md}
  - {id: empty, agent: claude, prompt: "@say All done, trust me."}
  - {id: may-be-empty, agent: claude, mayBeEmpty: true, prompt: "@say Nothing to do."}
  - {id: nested, run: git init -q inner}`)
	r.task("setup", plan.Failed, 1, "setup:")
	r.task("exits", plan.Failed, 1, "run:", "exited with 3")
	r.task("slow", plan.Failed, 1, "timeout")
	r.task("outside", plan.Failed, 1, "writes:", `"b"`)
	r.task("protected", plan.Failed, 1, "protect:", "README.md")
	r.task("steers", plan.Failed, 1, "protect:", "CLAUDE.md")
	r.task("named", plan.Done, 1)
	r.task("empty", plan.Failed, 1, "changed nothing")
	r.task("may-be-empty", plan.Done, 1)
	r.task("nested", plan.Failed, 1, "seal:", "inner")
	testkit.Equal(t, "commits", w.Git("rev-list", "--count", "main..oarlock/p"), "1")
	if kept := len(w.detail("exits").Latest().Failure.Output); kept > 128<<10 || kept < 100<<10 {
		t.Fatalf("%d bytes of the output are kept", kept)
	}
}

// conflicting has task b change the line that task a has changed and merged meanwhile.
func conflicting(w world, b string) {
	w.T.Helper()
	w.detach(`
tasks:
  - {id: a, run: echo a > README.md}
  - id: b
    attempts: 3
    run: |
      if [ $OARLOCK_ATTEMPT = 1 ]; then await merged; echo b > README.md; exit; fi
      cp README.md "$OUT/seen-$OARLOCK_ATTEMPT"; ` + b)
	w.OK("wait", "p/a")
	w.Write(w.out("merged"), "")
}

func TestAConflictGoesBackToTheTask(t *testing.T) {
	w := newWorld(t)
	conflicting(w, `echo a and b > README.md`)
	w.do(board.Succeeded, "wait", "p").task("b", plan.Done, 2)
	testkit.Contains(t, w.Read(w.out("seen-2")), "<<<<<<<", "\na\n=======\nb\n")
	testkit.Contains(t, w.detail("b").History[0].Failure.Reason, "conflict", "README.md")
	testkit.Equal(t, "the file", w.merged("README.md"), "a and b")
}

func TestLeftoverMarkersAreNeverMerged(t *testing.T) {
	for name, b := range map[string]string{
		"untouched": "true",
		"half":      `grep -v '^[<>]' "$OUT/seen-2" > README.md`,
		"moved":     `cp "$OUT/seen-2" NOTES.md; echo fine > README.md`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			conflicting(w, b)
			w.do(board.Failed, "wait", "p").task("b", plan.Failed, 3, "markers")
			testkit.Equal(t, "the file", w.merged("README.md"), "a")
		})
	}
}

func TestAnAgentMayFixTheSetupThatItBroke(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	r := w.run(board.Succeeded, `
setup: test ! -e broken || { echo cannot install; exit 1; }
verify: "true"
tasks:
  - {id: a, agent: claude, prompt: "@sh touch a broken\n@next\n@sh cp \"$STANDIN_PROMPT\" \"$OUT/prompt\"; rm broken"}`)
	r.task("a", plan.Done, 2)
	testkit.Contains(t, w.Read(w.out("prompt")), "setup fails on your work", "> cannot install")
}

const (
	approval  = `@answer {"verdict": "approve", "summary": "Good.", "findings": []}`
	rejection = `@answer {"verdict": "reject", "summary": "Not yet.", "findings": [{"file": "a", "line": 1, "message": "off by one"}]}`
	reviewed  = `
tasks:
  - id: a
    agent: claude
    review: claude
    proof: touch litter
    prompt: |
      @sh echo attempt $OARLOCK_ATTEMPT > a; cp "$STANDIN_PROMPT" "$OUT/prompt"
      @cost 1`
)

func TestARejectionFeedsTheNextAttempt(t *testing.T) {
	w := newWorld(t)
	w.useClaude(`@sh ls > "$OUT/ls"; touch from-reviewer~@cost 0.25~`+rejection, `@sh touch from-reviewer~@cost 0.25~`+approval)
	r := w.run(board.Succeeded, reviewed)
	r.task("a", plan.Done, 2)
	testkit.Equal(t, "cost", text.Dollars(r.CostUSD), "$2.50")
	testkit.Contains(t, w.Read(w.out("review-1")), "> +attempt 1", "> @cost 1")
	testkit.Contains(t, w.Read(w.out("review-args")), "--disallowedTools Write")
	testkit.Contains(t, w.Read(w.out("prompt")), "> a:1: off by one")
	testkit.Equal(t, "what the reviewer saw", strings.Join(slices.Sorted(slices.Values(w.notes("ls"))), " "), "README.md a")
	testkit.Equal(t, "files", w.files(), "README.md a")
	testkit.Equal(t, "finding", w.detail("a").History[0].Review.Findings[0].Message, "off by one")
}

func TestNoVerdictIsNeverAnApproval(t *testing.T) {
	w := newWorld(t)
	w.useClaude(`@say Looks good to me: {"verdict": "approve"}`, `@fail It broke.`, `@answer {"verdict": "maybe"}`, approval)
	w.run(board.Failed, reviewed).task("a", plan.Failed, 1, "no verdict", "3 times")
	testkit.Equal(t, "files", w.files(), "README.md")
	w.do(board.Succeeded, "resume", "p").task("a", plan.Done, 1)
	w.noted("launches", "a new")
}

func TestACrashUsesNoAttempt(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	r := w.run(board.Succeeded, `
tasks:
  - {id: a, agent: claude, attempts: 1, prompt: "@write half yes\n@fail It broke.\n@next\n@write rest yes"}`)
	r.task("a", plan.Done, 1)
	testkit.Equal(t, "files", w.files(), "README.md half rest")
	testkit.Equal(t, "crashes", w.detail("a").Latest().Setbacks.Crashes, 1)
}

func TestALoggedOutCLIIsLaunchedOnce(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	r := w.run(board.Failed, `
concurrency: 1
tasks:
  - {id: t, each: [a, b, c], agent: claude, prompt: "@fail Credit balance is too low"}
  - {id: other, run: touch other}`)
	r.task("t-c", plan.Failed, 0, "Credit balance")
	r.task("other", plan.Done, 1)
	testkit.Contains(t, w.OK("show", "p"), "p/t-a, p/t-b, p/t-c failed: login:", "then: oarlock resume p\n")
	w.noted("launches", "t-a new")
}

func TestAReusedWorktreeKeepsOnlyItsCache(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitignore", "deps/\nbuild/\n")
	w.Commit("Ignore")
	w.run(board.Succeeded, `
concurrency: 1
cache: [deps/**]
setupInputs: [lock]
setup: echo "${OARLOCK_TASK:-verify}" >> "$OUT/setups"; mkdir -p deps; touch deps/installed
verify: test ! -e deps/from-task && pwd >> "$OUT/verified-in"
defaults: {proof: 'pwd >> "$OUT/worked-in"; test -e deps/installed'}
tasks:
  - {id: a, run: 'mkdir build; touch a build/leftover deps/from-task'}
  - {id: b, needs: [a], run: 'test ! -e build && test -e deps/from-task && touch lock'}
  - {id: c, needs: [b], run: touch c}`)
	w.noted("setups", "a", "verify", "b", "verify")
	worked, verified := slices.Compact(w.notes("worked-in")), slices.Compact(w.notes("verified-in"))
	if len(worked) != 1 || len(verified) != 1 || worked[0] == verified[0] {
		t.Fatalf("tasks worked in %v, and verify in %v", worked, verified)
	}
}

func TestTasksWithOneLockNeverOverlapEachOtherOrVerify(t *testing.T) {
	w := newWorld(t)
	r := w.run(board.Failed, `
setup: mkdir "$OUT/db"
teardown: rmdir "$OUT/db" && echo x >> "$OUT/teardowns"
verify: echo x >> "$OUT/jobs"
tasks:
  - {id: t, each: [a, b, c], locks: [db], run: 'echo x >> "$OUT/jobs"; touch $OARLOCK_ITEM; [ $OARLOCK_ITEM != b ]'}`)
	r.task("t-a", plan.Done, 1)
	r.task("t-b", plan.Failed, 1, "run:")
	r.task("t-c", plan.Done, 1)
	w.noted("teardowns", w.notes("jobs")...)
}

func TestAConflictCanBeFixedByHand(t *testing.T) {
	w := newWorld(t)
	w.detach(`
tasks:
  - {id: a, run: echo a > README.md}
  - {id: b, run: await merged; echo b > README.md}`)
	w.OK("wait", "p/a")
	testkit.Equal(t, "exit status of open at work", w.Run("open", "p/b").Status, 3)
	w.Write(w.out("merged"), "")
	w.do(board.Failed, "wait", "p").task("b", plan.Failed, 1, "conflict", "README.md")
	tree := w.In(w.OK("open", "p/b"))
	testkit.Contains(t, tree.Read("README.md"), "<<<<<<<")
	w.do(board.Failed, "resume", "p/b", "--recheck").task("b", plan.Failed, 2, "markers")
	tree.Sh(`echo both > README.md; git commit -qam Fix`)
	w.do(board.Succeeded, "resume", "p/b", "--recheck")
	testkit.Equal(t, "the file", w.merged("README.md"), "both")
}

func TestAfterALimitTheConversationContinues(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.run(board.Succeeded, `tasks: [{id: a, agent: claude, attempts: 1, prompt: "@write half yes\n@limit 2s\n@next\n@write rest yes"}]`)
	w.noted("launches", "a new", "a resume")
	testkit.Equal(t, "files", w.files(), "README.md half rest")
}

func TestTheAccountOfAFailedTaskNamesWhatItsAgentWasRefused(t *testing.T) {
	w := newWorld(t)
	w.Script("claude", `echo '{"type":"result","subtype":"success","is_error":false,"result":"I may not.","permission_denials":'\
'[{"tool_name":"Bash","tool_use_id":"1","tool_input":{"command":"make"}}]}'`)
	r := w.Run("run", w.plan(`tasks: [{id: a, agent: claude, prompt: build}]`))
	testkit.Contains(t, r.Stdout, "the agent changed nothing again in attempt 2", "Bash: make (needs allow: shell)")
}

func TestARecheckSkipsTheReviewerOnlyForThePersonsOwnWork(t *testing.T) {
	w := newWorld(t)
	w.useClaude(rejection)
	w.run(board.Failed, `tasks: [{id: a, agent: claude, prompt: '@sh touch a', proof: 'test -e "$OUT/up"', review: claude, attempts: 1}]`)
	w.Write(w.out("up"), "")
	w.do(board.Failed, "resume", "p/a", "--recheck").task("a", plan.Failed, 2, "rejected the change")
	w.Write(w.OK("open", "p/a")+"/mine", "")
	w.do(board.Succeeded, "resume", "p/a", "--recheck")
	w.noted("launches", "a new")
	w.noted("reviewers", "x")
}

func TestTheCacheOfFailedWorkThatChangedTheSetupsInputsIsSetUpAgain(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitignore", "deps\n")
	w.Write("manifest", "old\n")
	w.Commit("Add a manifest")
	w.run(board.Failed, `
concurrency: 1
setup: cp manifest deps
setupInputs: [manifest]
cache: [deps]
tasks:
  - {id: a, run: 'echo new | tee manifest > deps; exit 1'}
  - {id: b, run: cp deps b}`)
	testkit.Equal(t, "what the next task had", w.merged("b"), "old")
}
