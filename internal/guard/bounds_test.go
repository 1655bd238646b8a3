package guard_test

import (
	"path/filepath"
	"strings"
	"testing"

	"oarlock/internal/guard"
)

// The fixture's checkout is the person's, and the agent works beside it on the branch work, which has the base as its upstream.
func TestAnAgentStaysInItsWorktree(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	tree := filepath.Dir(w.root) + "/tree"
	if out, err := bash(w.root, `git clone -q . ../tree && cd ../tree && git remote rename origin person && ln -s ../shop/lib linked &&
		git remote add origin host:shop && git update-ref refs/remotes/origin/main HEAD && git switch -qc work origin/main &&
		git branch -qu origin/main main && git branch plain && git config alias.st status && git init -q ../scratch`); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	bounds := guard.Bounds{Worktree: tree, Base: "main", Checkout: w.root, Outside: func(path string) bool { return strings.HasPrefix(path+"/", w.root+"/") }}
	for reason, commands := range map[string][]string{
		"outside your worktree": {
			"cd ../shop && git commit -am x", "git -C ../shop add .", "git -C ../shop/lib branch -D other", "git -C ../shop co other",
			"git --git-dir=../shop/.git commit -m x", "GIT_DIR=../shop/.git git tag v1", "export GIT_DIR=../shop/.git; git stash",
			"git --work-tree=../shop checkout .", "git -C ../shop config user.name x", "git config -f ../shop/.git/config a.b c",
			"git -C ../shop remote add x y", "git -C ../shop fetch", "git -C ../shop sparse-checkout set lib", "git -C ../shop push origin other",
			"echo x > ../shop/new", "cp a.go ../shop/", "sed -i s/a/b/ linked/util.go", "rm ../shop/.git/hooks/x", "mkdir ../shop/dir",
			"rm -rf ..", "tar xf x.tar -C ../shop", "git worktree add ../shop/x",
		},
		"git settings": {"git config --global user.name x", "git config set --global a.b c", "git config --system --unset a.b", "echo x >> ~/.gitconfig"},
		"would push to main": {
			"git push origin HEAD:main", "git push origin +work:refs/heads/main", "git push origin :main", "git push -d origin main",
			"git push origin main", "git push --all", "git push --mirror origin", "git push origin :", "git push origin 'refs/heads/*:refs/heads/*'",
			"git push", "git -c push.default=upstream push origin work", "git -c push.default=matching push", "git checkout main && git push",
			"git switch main; git push origin HEAD", "git switch main; git push origin $(git branch --show-current)", "git push host:shop HEAD:main",
			"git -c remote.origin.push=HEAD:main push", "git -C ../scratch push host:shop HEAD:main",
		},
		"person's repository": {"git push ../shop HEAD:topic", "git push person work", "git push file://" + w.root + "/.git HEAD:topic"},
		"merge into the base": {"gh pr merge 3 --squash"},
		"": {
			"cd ../shop && git status && git log -3 && git diff && cat a.go", "cp ../shop/.env .", "cd ../shop; git branch -a; git tag -l 'v*'",
			"cd ../shop; git stash list; git worktree list; git remote -v; git config user.name; git clean -n; git submodule status; git reflog",
			"git -C ../shop branch --contains HEAD", "git -C ../shop -c alias.s=status s", "git --git-dir=../shop/.git show main:a.go",
			"git clone ../shop ../copy", "git config --global --get user.name", "git config user.name x", "HOME=/tmp/h git config --global a.b c",
			"git add -A && git commit -m x && git stash", "echo x > /tmp/x; rm linked", "git fetch ../shop main", "gh pr view 3",
			"git push origin HEAD", "git push -u origin work", "git push origin main:topic", "git push --dry-run origin HEAD:main", "git push --tags",
			"git -c push.default=current push", "git switch plain && git push", "git switch -c new && git push -u origin HEAD",
			"git -C ../scratch push host:other HEAD:main",
		},
	} {
		for _, command := range commands {
			switch denial := bounds.Judge(guard.Read(command, tree, w), w); {
			case denial == nil && reason != "":
				t.Errorf("%s: passes", command)
			case denial != nil && (reason == "" || !strings.Contains(denial.Message(), reason)):
				t.Errorf("%s: %s", command, denial.Message())
			}
		}
	}
}
