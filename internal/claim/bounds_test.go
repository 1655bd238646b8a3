//go:build !race

package claim_test

import (
	"path/filepath"
	"strings"
	"testing"

	. "oarlock/internal/testkit"
)

func TestTheAgentOfAJobOrTaskChangesNothingOutsideItsWorktree(t *testing.T) {
	t.Parallel()
	w := New(t).UseStandIn()
	w.Sh("git branch -m trunk; git clone -q --bare . ../remote.git; git -C ../remote.git branch main; git remote add origin $PWD/../remote.git; git worktree add -q ../other")
	w.Write("README.md", "the person's\n")
	look := func() string {
		return w.Sh("git rev-parse trunk; git status -s; cat README.md; git -C ../other status -s; git -C ../remote.git rev-parse trunk; git config -l --global || true")
	}
	before := look()
	steps := func(branch string) []string {
		return []string{
			"@sh cd " + w.Repo + " && git commit -am x", "@write " + w.Path("README.md") + " x", "@write " + w.Path("../other/new") + " x",
			"@sh git config --global user.name x", "@write own.txt x", "@sh git add . && git commit -m own", "@sh git push origin HEAD:trunk",
			"@sh git push origin HEAD:refs/heads/" + branch, "@sh cp " + w.Path("README.md") + " copy.txt",
		}
	}
	w.OK("start", "--worktree", "--name", "job", "--agent", "claude", "--allow", "shell", strings.Join(steps("job"), "\n"))
	w.OK("wait", "job")
	Contains(t, w.OK("diff", "job"), "own.txt", "copy.txt")

	plan := filepath.Join(w.Root, "plan.yaml")
	w.Write(plan, `name: p
agents: {free: {kind: claude, allow: shell}}
tasks:
  - {id: a, agent: free, prompt: "`+strings.Join(steps("task"), `\n`)+`"}
  - {id: b, run: "git commit --allow-empty -m b && git push origin HEAD:main", mayBeEmpty: true}`)
	w.OK("run", plan)
	Equal(t, "what is outside", look(), before)
	Equal(t, "what was pushed", w.Sh("git -C ../remote.git show -s --format=%s job task main | sort -u | xargs"), w.Sh("echo b own"))
}

func TestNoWorktreeThatIsInUseIsRemoved(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Git("worktree", "add", "-q", "../topic")
	a, b := w.In("../topic").Agent(), w.Agent()
	const all = "git worktree list | awk 'NR>1 {print $1}' | xargs -n1 git worktree remove --force"
	for _, command := range []string{
		all, "git worktree remove topic", "rm -rf ../topic", `git worktree list --porcelain | sed -n 's/^worktree //p' | tail -1 | xargs rm -rf`,
		`git worktree list | while read dir rest; do git worktree remove -f "$dir"; done`,
	} {
		Denied(t, judge(b, command), "in use by "+a.Name())
	}
	Silent(t, b.Shell(`dir=$(mktemp -d); git worktree add -q --detach $dir && git worktree remove $dir`))
	a.Kill()
	w.Write("../topic/README.md", "the person's\n")
	Passes(t, b.Shell(all))
	Equal(t, "what was in it", restored(w, "../topic/README.md"), "the person's\n")

	w.OK("start", "--worktree", "--name", "job", "--", "touch", "new")
	w.OK("wait", "job")
	Denied(t, judge(b, all), "a worktree of oarlock's")
}

func TestThePersonsStashStays(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Write("README.md", "the person's\n")
	w.Git("stash", "-q")
	a := w.Agent()
	Passes(t, a.Write("new.go", "untracked\n"))
	Passes(t, a.Shell("git stash"))
	for _, command := range []string{
		"git stash pop", "git stash apply", "git stash drop stash@{0}", "git stash clear", "git stash; make; git stash pop",
		"make; git stash; make; git stash pop", "git stash -u; git stash; git stash pop; git stash pop",
		"echo x >> README.md; git commit -am x; git stash; git stash pop",
	} {
		Denied(t, judge(a, command), "stash@{0}, which you did not make")
	}
	for _, command := range []string{
		"git stash -u; true; git stash pop", "git stash -u", "git stash pop", "git add new.go; git stash; git stash pop", "git stash apply stash@{0}",
	} {
		Passes(t, a.Shell(command))
	}
	Equal(t, "stashes", w.Git("rev-list", "--count", "-g", "refs/stash"), "1")
}

func TestALivePeersCommitIsNotRewritten(t *testing.T) {
	w, a, b := pair(t)
	w.Sh("git branch old; git branch ahead $(git commit-tree -p HEAD -m ahead HEAD^{tree}); git branch -qu ahead")
	Passes(t, a.Shell("git commit -qm first a.go"))
	Passes(t, a.Shell("git commit -q --amend -m reworded"))
	slow := ShellCall("git commit -qm second b.go && make", "slow")
	Passes(t, b.Hook("PreToolUse", slow))
	w.Git("commit", "-qm", "second", "b.go")
	Denied(t, a.Shell("git commit --amend -m x"), "made by "+b.Name())
	Passes(t, b.Hook("PostToolUse", slow))

	rewrites := []string{
		"git commit --amend --no-edit", "git reset HEAD~1", "git reset --soft old", "git rebase ahead", "git rebase -i HEAD~2", "git pull --rebase",
		"git checkout -B main old", "git update-ref HEAD HEAD^", "git commit --allow-empty -m x && git reset HEAD~2",
	}
	for _, command := range rewrites {
		Denied(t, judge(a, command), "would rewrite commit", b.Name())
	}
	for _, command := range []string{
		"git reset HEAD", "git rebase old", "git merge ahead", "git commit -m x && git commit --amend -m y && git reset HEAD^",
	} {
		Passes(t, judge(a, command))
	}
	Passes(t, judge(b, "git commit --amend -m mine"))
	b.Kill()
	for _, command := range rewrites {
		Passes(t, judge(a, command))
	}
}
