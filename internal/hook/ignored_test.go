//go:build !race

package hook_test

import (
	"strings"
	"testing"

	. "oarlock/internal/testkit"
)

func TestAnAgentInAWorktreeHearsThatItsNewFileIsIgnored(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Write(".gitignore", ".env\ncache/\n*.log\n!kept.log\n")
	w.Write(".oarlock.yaml", "copy: [.env]\nsetup: echo built > setup.log\n")
	w.Write("old.log", "tracked")
	w.Git("add", "-f", "old.log")
	w.Commit("Ignore some files")
	w.Write(".env", "A=1")
	w.OK("start", "--worktree", "--name", "work", "--", "true")
	var job struct{ Worktree string }
	w.JSON(&job, "wait", "work")

	a := w.In(job.Worktree).Agent()
	Contains(t, Passes(t, a.Write("src/cache/lru.py", "x")),
		`"src/cache/lru.py"`, `the rule "cache/" (line 2 of ".gitignore")`, "will not be part of your change", "git add -f")
	Passes(t, a.Shell("rm .env old.log"))
	for _, file := range []string{"src/cache/lru.py", "src/main.py", "kept.log", "old.log", ".env", "setup.log"} {
		Silent(t, a.Write(file, "y"))
	}
	Equal(t, "a warning in the person's checkout", strings.Contains(Passes(t, w.Agent().Write("cache/x", "x")), "ignores"), false)
}
