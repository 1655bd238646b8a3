//go:build !race

package claim_test

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"oarlock/internal/proc"
	"oarlock/internal/standin"
	. "oarlock/internal/testkit"
)

// judge asks about a command and does not run it.
func judge(a *Agent, command string) standin.Response {
	r := a.Hook("PreToolUse", ShellCall(command, "judged"))
	if r.Denied == "" {
		a.Hook("PostToolUse", ShellCall(command, "judged"))
	}
	return r
}

func TestTheBranchDoesNotChangeUnderAnAgentUntold(t *testing.T) {
	w, a, b := pair(t)
	Passes(t, b.Shell("git commit -qm b b.go"))
	w.Sh("git branch other; git clone -q . ../upstream; cd ../upstream; echo x > new.txt; git add .; git commit -qm new")
	w.Sh("git remote add origin ../upstream; git fetch -q; git branch -qu origin/main")
	name := a.Name()
	for _, command := range []string{"git switch other", "git checkout other", "git rebase --autostash"} {
		Denied(t, b.Shell(command), name, "a.go")
	}
	Silent(t, a.Write("a.go", "a peer's commit is no news\n"))

	Silent(t, b.Shell("git pull --ff-only"))
	Contains(t, Passes(t, a.Hook("PreToolUse", EditCall(w.Path("a.go"), "1"))), `The branch "main" changed under you`, "pull")
	Silent(t, b.Shell("git checkout -b topic"))
	Contains(t, Passes(t, a.Hook("PreToolUse", EditCall(w.Path("a.go"), "2"))), `from "main" to "topic"`)
	Silent(t, a.Hook("PreToolUse", EditCall(w.Path("a.go"), "3")))

	a.Kill()
	for _, command := range []string{"git switch other", "git checkout main", "git rebase --autostash"} {
		Passes(t, b.Shell(command))
	}
}

func TestAChangeOfBranchIsToldWithAReftable(t *testing.T) {
	t.Parallel()
	w := New(t)
	if w.Program("git", "refs", "migrate", "--ref-format=reftable").Run() != nil {
		t.Skip("this git cannot make a reftable")
	}
	a, b := w.Agent(), w.Agent()
	Passes(t, a.Write("a.go", "a's work\n"))
	Passes(t, b.Shell("git checkout main && git commit -q --allow-empty -m b"))
	Silent(t, a.Write("a.go", "a peer's commit is no news\n"))
	Silent(t, b.Shell("git reset --soft HEAD~"))
	Contains(t, Passes(t, a.Hook("PreToolUse", EditCall(w.Path("a.go"), "1"))), `The branch "main" changed under you`, "reset")
	Silent(t, b.Shell("git checkout -b topic"))
	Contains(t, Passes(t, a.Hook("PreToolUse", EditCall(w.Path("a.go"), "2"))), `from "main" to "topic"`)
	Contains(t, w.OK("agents"), "topic")
}

func TestEveryWayToRunACommandIsGuarded(t *testing.T) {
	w, a, b := pair(t)
	Denied(t, b.Hook("PreToolUse", Fields{"tool_name": "Monitor", "tool_input": Fields{"command": "git stash"}}), a.Name())

	patch := ShellCall("echo x > new.go; apply_patch <<'END'\n*** Begin Patch\n*** Delete File: a.go\n*** End Patch\nEND", "1")
	patch["cwd"] = nil
	Exits(t, w.Hook("codex", w.Payload("c", "PreToolUse", patch)), 0, `"deny"`, a.Name())
	Equal(t, "what a denied call claimed", fmt.Sprint(w.Agents()[2].Claims), "[]")
}

func TestNobodyStashesOrResetsAPeersWork(t *testing.T) {
	w, a, b := pair(t)
	name := a.Name()
	for _, command := range []string{"git stash", "git stash pop", "git reset --hard"} {
		Denied(t, b.Shell(command), name, "a.go", "add rate limits")
	}
	Silent(t, b.Shell("git stash list"))
	Silent(t, b.Shell("git stash push -q -- b.go"))
	Silent(t, b.Shell("git stash pop"))
	Equal(t, "a.go", w.Read("a.go"), "a's work\n")

	Silent(t, a.Shell("git stash push -q -- a.go"))
	Equal(t, "what a holds while its changes are stashed", w.Holds(name), "a.go")
	for _, command := range []string{"git stash pop", "git stash drop", "git stash clear"} {
		Denied(t, b.Shell(command), name, "a.go")
	}
	Silent(t, a.Shell("git stash pop"))
	Equal(t, "what a holds after popping its stash", w.Holds(name), "a.go")
}

func TestEachStagesAndCommitsItsOwnFiles(t *testing.T) {
	w, a, b := pair(t)
	for _, command := range []string{"git add -A", "git add .", "git commit -am wip"} {
		Denied(t, b.Shell(command), "a.go", "This would be fine: git add b.go")
	}
	Silent(t, b.Shell("git add b.go"))
	Silent(t, b.Shell("git commit -m mine"))
	Equal(t, "the commit's files", w.Git("show", "--format=", "--name-only"), "b.go")
	Silent(t, a.Shell("git add -A && git commit -m 'all is mine now'"))
	Equal(t, "denials on record", w.CountEvents("claim.denied"), 3)
}

func TestAVisibleWriteClaimsItsFile(t *testing.T) {
	w, a, b := pair(t)
	w.Write("sub/keep", "")
	Silent(t, b.Shell("cd sub && echo x > new.txt && rm ../notes.txt"))
	Equal(t, "claims", w.Holds(b.Name()), "b.go notes.txt sub/new.txt")
	Denied(t, a.Write("sub/new.txt", "y"), b.Name())
	Denied(t, b.Shell("echo x > other.txt; echo x >> a.go"), a.Name(), "oarlock claim --wait a.go")
	Equal(t, "claims after a denial", w.Holds(b.Name()), "b.go notes.txt sub/new.txt")
	Equal(t, "the wish on record", w.ShowAgent(b.Name()).WaitsFor[0].Path, "a.go")
	Silent(t, b.Do(standin.Request{Shell: "echo more >> b.go", Fields: Fields{"agent_id": "helper"}}))
}

func TestTheShellGuardKnowsEveryFormOfClaim(t *testing.T) {
	w, a, b := pair(t)
	w.Write("docs/deep/guide.md", "x")
	Exits(t, a.Run("claim", "api/", "docs/**/*.md"), 0)
	w.OK("claim", "notes.txt")
	Denied(t, b.Shell("mkdir api && touch api/new.go"), a.Name())
	Denied(t, b.Shell("rm -r docs/deep"), "docs/deep/guide.md")
	Denied(t, b.Shell("echo x > notes.txt"), "the person")
	Denied(t, judge(b, "cd .. && rm -rf repo"), "a.go")
	Silent(t, b.Shell("echo x > docs/logo.svg"))
}

func TestSharedFilesMayBeChangedButNotThrownAway(t *testing.T) {
	w, a, b := pair(t)
	w.Write(".oarlock.yaml", "shared: [notes.txt]\n")
	Passes(t, a.Write("notes.txt", "a\n"))
	Contains(t, Passes(t, b.Shell("echo b >> notes.txt")), "shared file", a.Name())
	Silent(t, b.Shell("echo b >> notes.txt && git add notes.txt"))
	Denied(t, b.Shell("git checkout HEAD -- notes.txt"), a.Name())
	Equal(t, "reports", w.CountEvents("claim.overwritten"), 0)
}

func TestSignalsToAPeersOrAJobsProcessesAreDenied(t *testing.T) {
	w, a, b := pair(t)
	// Each server's shell has exited, so only its variables say whose it is.
	serve := func(by *Agent, name string) string {
		w.Script(name, "while sleep 1; do :; done")
		return strings.TrimSpace(by.Shell(name + " >/dev/null 2>&1 & echo $!").Stdout)
	}
	unique := strconv.Itoa(a.Process.Pid)
	theirs, mine := serve(a, "srva"+unique), serve(b, "srvb"+unique)
	Eventually(t, "the server to have its name", func() bool {
		info, _ := proc.Inspect(Must(strconv.Atoi(theirs))(t))
		return info.Name == "srva"+unique
	})
	var job struct{ PID int }
	w.JSON(&job, "start", "--name", "build", "--", "sleep", "600")
	for _, command := range []string{"kill " + unique, "kill -9 " + theirs, "pkill -f 'srv." + unique + "'", "killall srva" + unique} {
		Denied(t, judge(b, command), "of the agent "+a.Name())
	}
	Denied(t, judge(b, fmt.Sprint("kill ", job.PID, " ", mine)), "of the job build", "fine: kill "+mine)
	for _, command := range []string{"kill " + mine, "pkill -f srvb" + unique, "kill -0 " + theirs, "pgrep -f srv" + unique} {
		Silent(t, judge(b, command))
	}
}

func TestACommandThatWritesNothingStartsNoGit(t *testing.T) {
	w, _, b := pair(t)
	w.Script("git", fmt.Sprintf(`echo "$*" >> %s/git.log; exec %s "$@"`, w.Root, Must(exec.LookPath("git"))(t)))
	for _, command := range []string{
		"ls -la && cat a.go", "go test ./... 2>&1 | tail -20", "git status --short && git diff && git log -3", "git stash list",
		"grep -rn work . | head", "git diff --name-only | xargs wc -l", "npm test > /dev/null", "make > ../build.log",
	} {
		Silent(t, judge(b, command))
	}
	if w.Exists("../git.log") {
		t.Fatalf("the hooks ran git:\n%s", w.Read("../git.log"))
	}
	Denied(t, judge(b, "git stash"))
	Contains(t, w.Read("../git.log"), "status")
}

func TestTheNarrowCommandsWorkBesideAPeersStagedChanges(t *testing.T) {
	w, a, b := pair(t)
	w.Git("add", "a.go")
	Silent(t, b.Shell("git stash push -q -- b.go"))
	Silent(t, b.Shell("git stash pop"))
	Equal(t, "b.go", w.Read("b.go"), "b's work\n")

	Silent(t, b.Shell("git mv notes.txt notes.md"))
	_, fine, _ := strings.Cut(b.Shell("git add b.go && git commit -m mine").Denied, "This would be fine: ")
	fine, _, _ = strings.Cut(fine, "\n")
	Silent(t, b.Shell(fine))
	Equal(t, "what is left after "+fine, w.Git("status", "--porcelain"), "M  a.go")
	Equal(t, "a's claims", w.Holds(a.Name()), "a.go")
}

func TestAPeersChangesInASubmoduleAreGuarded(t *testing.T) {
	w, a, b := pair(t)
	w.Sh("git clone -q . ../lib && git -c protocol.file.allow=always submodule -q add ../lib 'vendor/my lib' && git commit -qam lib")
	Passes(t, a.Write("vendor/my lib/a.go", "a's work\n"))
	for _, command := range []string{
		"git submodule update --init --force", "git submodule deinit -f --all", "git submodule foreach git reset --hard",
		"git submodule -q foreach --recursive 'git stash'", "git reset --hard --recurse-submodules", "git -c submodule.recurse checkout -f",
	} {
		Denied(t, judge(b, command), "vendor/my lib/a.go")
	}
	Silent(t, judge(b, "git submodule update --init; git submodule foreach git status; git submodule update -f other; git reset --hard"))
}

func TestADeniedCallLeavesNewsForTheNextHook(t *testing.T) {
	w, _, b := pair(t)
	w.Git("checkout", "-qb", "topic")
	refused := b.Shell("git stash")
	Denied(t, refused)
	Equal(t, "the context, which a CLI may drop", refused.Context, "")
	Contains(t, Passes(t, b.Shell("ls")), `to "topic"`)
}

func TestACommandThatCannotBeParsedIsStillReviewed(t *testing.T) {
	w, a, b := pair(t)
	zsh := ShellCall("foreach f (*.go) rm $f; end", "1")
	Silent(t, b.Hook("PreToolUse", zsh))
	w.Sh("rm a.go")
	Contains(t, Passes(t, b.Hook("PostToolUse", zsh)), `"a.go" (deleted), held by `+a.Name())
}

func TestAWorktreeInsideTheCheckoutIsGuardedFromWhatReachesIt(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Write(".git/info/exclude", ".trees\n")
	w.Git("worktree", "add", "-q", ".trees/topic")
	a, b := w.In(".trees/topic").Agent(), w.Agent()
	Passes(t, a.Write("a.go", "a's work\n"))
	for _, command := range []string{"git worktree remove -f topic", "git clean -ffdx", "rm -rf .trees"} {
		Denied(t, b.Shell(command), ".trees/topic/a.go")
	}
	Silent(t, b.Shell("git clean -fdxq"))
	Equal(t, "a.go", w.Read(".trees/topic/a.go"), "a's work\n")

	a.Kill()
	w.Write(".trees/topic/README.md", "the person's\n")
	Passes(t, b.Shell("git clean -ffdxq"))
	Equal(t, "the person's file", restored(w, ".trees/topic/README.md"), "the person's\n")
}
