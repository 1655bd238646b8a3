//go:build !race

package round_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"oarlock/e2e/mockgithub"
	"oarlock/internal/round"
	. "oarlock/internal/testkit"
	"oarlock/internal/text"
)

// world has GitHub, and an agent that keeps each prompt and the files that it found.
type world struct {
	*World
	hub *mockgithub.Server
	out string
}

func newWorld(t *testing.T) world {
	t.Parallel()
	w := world{World: New(t)}
	w.out = filepath.Join(w.Root, "out")
	w.Env = append(w.Env, "OUT="+w.out)
	w.Write(w.out+"/launches", "")
	w.Write("shared", "start\n")
	w.Write(".oarlock.yaml", "verify: '! grep -sq broken *'\nprotect: [locked]\n")
	w.Commit("Set up")
	w.Script("claude", `case " $* " in *" -p "*) ;; *) exec `+text.Shell(StandIn(t))+` "$@";; esac
echo "${OARLOCK_TASK:-job}" >> "$OUT/launches"
n=$(($(wc -l < "$OUT/launches")))
cat > "$OUT/prompt-$n"
grep -s '' * > "$OUT/files-$n"
script="$OUT/script-${OARLOCK_TASK:-job}"
test -e "$script" || script="$OUT/prompt-$n"
exec `+text.Shell(StandIn(t))+` "$@" < "$script"`)
	w.hub = mockgithub.Start(w.World)
	return w
}

// next sets what the agent of a task, or of the "job", does from now on.
func (w world) next(task string, steps ...string) {
	w.Write(w.out+"/script-"+task, strings.Join(steps, "\n"))
}

func (w world) launches() string { return strings.Join(strings.Fields(w.Read(w.out+"/launches")), " ") }

func (w world) prompt(launch int) string { return w.Read(fmt.Sprintf("%s/prompt-%d", w.out, launch)) }

func (w world) found(launch int) string { return w.Read(fmt.Sprintf("%s/files-%d", w.out, launch)) }

// job opens pull request 1 for a job named fix.
func (w world) job(flags ...string) {
	w.OK(append([]string{"start", "--name", "fix", "--worktree", "--agent", "claude", "--allow", "shell", "@write a one\n@write shared ours\n@cost 1"}, flags...)...)
	w.OK("wait", "fix")
	w.OK("land", "fix", "--pr")
}

// run makes a run named p, whose tasks a and b each write the file of their name.
func (w world) run() {
	w.Write(w.out+"/p.yaml", `
name: p
concurrency: 1
tasks:
  - {id: a, agent: claude, writes: [a, shared], prompt: "@write a one\n@write shared ours"}
  - {id: b, agent: claude, writes: [b], prompt: "@write b one"}`)
	w.OK("run", w.out+"/p.yaml")
}

// push has a colleague commit what a script changes, and gives the commit.
func (w world) push(branch, script string) string {
	return w.In("../peer").Sh(fmt.Sprintf("git fetch -q && git checkout -q --detach origin/%[1]s && %[2]s && git add -A && git commit -qm Theirs && git push -q origin HEAD:%[1]s && git rev-parse HEAD",
		branch, script))
}

// files is all that the head of pull request 1 has, but for what every test starts with.
func (w world) files() string {
	head := w.hub.Pull(1).Head
	listed := w.In(w.hub.Remote).Git("grep", "", head, "--", ":!README.md", ":!.oarlock.yaml")
	return strings.Join(strings.Fields(strings.ReplaceAll(listed, head+":", "")), " ")
}

func (w world) keeps(commits ...string) {
	w.T.Helper()
	for _, commit := range commits {
		w.In(w.hub.Remote).Git("merge-base", "--is-ancestor", commit, w.hub.Pull(1).Head)
	}
}

func (w world) round(name string, want round.Outcome, flags ...string) (r round.Result) {
	w.T.Helper()
	status := w.JSON(&r, append([]string{"resume", name, "--from-pr"}, flags...)...)
	if r.Outcome != want || (status != 0) != (want.NeedsPerson() || want == round.Transient) {
		w.T.Fatalf("want the outcome %s: exit %d, %+v", want, status, r)
	}
	return r
}

func (w world) get(name, path string) string {
	return gjson.Get(w.OK("--json", "show", name), path).String()
}

// redUnless has the check "test" fail on every commit that lacks a file.
func (w world) redUnless(file, log string) {
	w.hub.SetCI(func(commit string) []mockgithub.Check {
		if w.In(w.hub.Remote).Git("ls-tree", commit, "--", file) != "" {
			return []mockgithub.Check{{Name: "test", Result: mockgithub.Success}}
		}
		return []mockgithub.Check{{Name: "test", Result: mockgithub.Failure, Log: log}}
	})
}

func (w world) thread(path, body string) string {
	return w.hub.StartThread(1, mockgithub.Maintainer, path, 1, body)
}

// replies are those on one thread of pull request 1.
func (w world) replies(thread int) (bodies []string) {
	for _, c := range w.hub.Pull(1).Threads[thread].Comments {
		if c.Author == mockgithub.Me {
			bodies = append(bodies, c.Body)
		}
	}
	return bodies
}
