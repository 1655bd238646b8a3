//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/testkit"
)

// cloneOarlock makes the world's repository this one, and lets it build with the caches that have built this test.
func (w *World) cloneOarlock() {
	w.Git("fetch", "-q", "--update-shallow", testkit.ModuleRoot(), "HEAD")
	w.Git("reset", "-q", "--hard", "FETCH_HEAD")
	w.Link("go")
	for _, name := range []string{"GOROOT", "GOCACHE", "GOMODCACHE"} {
		value := testkit.Must(exec.Command("go", "env", name).Output())(w.T)
		w.Env = append(w.Env, name+"="+strings.TrimSpace(string(value)))
	}
	w.Env = append(w.Env, "GOPROXY=off", "GOTOOLCHAIN=local", "CGO_ENABLED=0")
}

func TestUntidyAgentsLandExactlyTheirChangesInOarlocksOwnRepository(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Claude)
	w.cloneOarlock()
	source := func(name, value string) string {
		return fmt.Sprintf("package text\n\nconst %s = %q\n", name, value)
	}
	test := func(name, value, wait string) string {
		return fmt.Sprintf("package text\n\nimport (\n\t\"testing\"\n\t\"time\"\n)\n\nfunc Test%s(t *testing.T) {\n\ttime.Sleep(%s)\n"+
			"\tif %[1]s != %[3]q {\n\t\tt.Fatal(%[1]s)\n\t}\n}\n", name, wait, value)
	}
	const dir = "internal/text/"
	w.Write(dir+"greeting.go", source("Greeting", "hi"))
	w.Commit("Add a greeting")
	w.Git("tag", "old")
	w.Write(dir+"greeting.go", source("Greeting", "hello"))
	w.Write("NOTES.md", "The person's, and not pushed.\n")
	before := w.Commit("Greet better")
	w.Write("README.md", "Not committed.\n")

	w.Model.Script("OLD",
		mockmodel.Shell("git checkout -q -b from-old old"),
		mockmodel.Write(dir+"old.go", source("Old", "new")), mockmodel.Write(dir+"old_test.go", test("Old", "new", "0")),
		mockmodel.Shell("git add -A && git commit -qm 'Add Old'"), mockmodel.Say("Done."))
	rebase := w.Model.Script("REBASE",
		mockmodel.Shell("git checkout -q -b greet old && sed -i s/hi/hi,\\ world/ "+dir+"greeting.go && git commit -qam 'Greet the world'"),
		mockmodel.Write(dir+"greeting_test.go", test("Greeting", "hello, world", "0")),
		mockmodel.Shell("git add -A && git commit -qm 'Test the greeting' && git rebase main"), mockmodel.Say("Done."),
		mockmodel.Shell("git checkout -q --ours "+dir+"greeting.go && sed -i 's/hello/hello, world/' "+dir+"greeting.go && git add -A && GIT_EDITOR=true git rebase --continue"),
		mockmodel.Say("Resolved."))
	w.Model.Script("SLOW",
		mockmodel.Write(dir+"slow.go", source("Slow", "untested")), mockmodel.Write(dir+"slow_test.go", test("Slow", "untested", "8 * time.Second")),
		mockmodel.Call("Bash", input{"command": `go test -run Slow ./internal/text > "$TMPDIR/slow.txt"`, "run_in_background": true}), mockmodel.Say("Waiting."),
		mockmodel.Shell(`grep ^ok "$TMPDIR/slow.txt" && sed -i 's/untested/tested/; s/8 \* time.Second/0/' `+dir+"slow*.go"), mockmodel.Say("It passes."))
	w.runPlan(`
verify: go test ./internal/text
agents: {worker: {kind: claude, allow: shell}}
defaults: {agent: worker, proof: go vet ./internal/text}
tasks:
  - {id: old, prompt: OLD please}
  - {id: rebase, prompt: REBASE please}
  - {id: slow, prompt: SLOW please}`)
	testkit.Contains(t, rebase.Told(), "in the middle of a git rebase")

	shown := w.OK("diff", "shop")
	testkit.Equal(t, "verified", w.Get("land", "shop").Get("verified").Bool(), true)
	want := map[string]string{
		"old.go": source("Old", "new"), "old_test.go": test("Old", "new", "0"),
		"greeting.go": source("Greeting", "hello, world"), "greeting_test.go": test("Greeting", "hello, world", "0"),
		"slow.go": source("Slow", "tested"), "slow_test.go": test("Slow", "tested", "0"),
	}
	for name, content := range want {
		testkit.Equal(t, name, w.Read(dir+name), content)
	}
	testkit.Equal(t, "files that have changed", len(strings.Fields(w.Git("diff", "--name-only", before, "main"))), len(want))
	testkit.Equal(t, "what diff showed", shown, w.Git("diff-tree", "-p", "--binary", before, "main"))
	testkit.Equal(t, "the person's edit", w.Read("README.md"), "Not committed.\n")
}
