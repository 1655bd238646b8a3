package work_test

import (
	"strings"
	"testing"

	. "oarlock/internal/testkit"
)

// persons is all of the person's that git in a worktree could reach.
func (w world) persons() string {
	return w.Sh(`git for-each-ref refs/heads refs/tags refs/remotes | grep -v oarlock/; git stash list; git status --short --branch
		cat .git/config .git/info/* .git/hooks/* 2>/dev/null || true`)
}

func TestGitInAWorktreeChangesNothingOfThePersons(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.Sh(`echo stashed > conf.ini; git stash -q; git worktree add -q --detach ../theirs
			printf '#!/bin/sh\ntouch $HOME/hook-ran' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`)
		before := w.persons()
		r := w.do(`git checkout -q main; edit 30 fix; save Fix
			git config user.email x; git config core.hooksPath /dev/null; git remote add other ../other
			echo 'exit 1' > "$(git rev-parse --git-common-dir)/hooks/pre-commit"; echo list.txt >> "$(git rev-parse --git-path info/exclude)"
			git tag -f old; git update-ref -d refs/remotes/origin/main
			touch untracked; git stash; git stash pop || rm untracked; git stash clear
			git worktree list --porcelain | sed -n 's/^worktree //p' | while read tree; do git worktree remove --force "$tree" || true; done
			git reflog expire --expire=now --all; git gc -q --prune=now`)
		Equal(t, "status", r.Status, "succeeded")
		Equal(t, "the person's repository", w.persons(), before)
		Equal(t, "their hook ran, and their worktree is there", w.Exists(w.Home+"/hook-ran") && w.Exists("../theirs/list.txt"), true)
		Equal(t, "landed", w.land(), "-30 +fix")
		w.Sh("git fsck --no-dangling; git stash pop -q")
	})
}

func TestWorkSeesThePersonsBranchesMove(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.do(`edit 30 fix; save Fix
			person 'edit 10 later; save Later; git branch new/topic; git tag -d old; git pack-refs --all'
			git log --format=%s new/topic | grep -q Later
			while git rev-parse -q --verify old; do sleep 0.02; done
			git rebase -q main; grep -q later list.txt`)
		Equal(t, "landed", w.land(), "-30 +fix")
	})
}

func TestWorkOutlivesThePersonsPruning(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.Sh(`git branch topic $(git commit-tree -p main -m Topic main^{tree})`)
		r := w.do(`git switch -q --detach topic; edit 30 fix; save Fix; edit 20 stashed; git stash -q
			person 'git branch -qD topic; git gc -q --prune=now'
			git stash pop -q; git log --all >/dev/null`)
		Equal(t, "status", r.Status, "succeeded")
		Equal(t, "landed", w.land(), "-20 +stashed -30 +fix")
	})
}

func TestCommitsOnABranchThatOnlyTheWorkHasAreKept(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		r := w.do(`git worktree add -q -b side "$HOME/side"; (cd "$HOME/side"; echo precious > left.txt; save Left); git branch idle origin/main; edit 30 fix`)
		Equal(t, "landed", w.land(), "-30 +fix")
		w.collect()
		Contains(t, w.kept(r.warnings()), "+precious")
		Equal(t, "refs named", strings.Count(r.warnings(), "refs/oarlock/"), 1)
	})
}

func TestAnEndedJobsWorktreeIsAnOrdinaryOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	r := w.do("git config user.name Agent; edit 30 fix; save Fix; edit 29 later; git stash -q")
	commit := w.In(r.Worktree).Sh("edit 20 mine; save Mine; git log -1 --format='%H %an'")
	Equal(t, "the branch", w.Git("rev-parse", "oarlock/w")+" Test", commit)
	w.again(`test "$(git config user.name)" = Agent; git stash pop -q`)
	Equal(t, "landed", w.land(), "-20 +mine -29 -30 +later +fix")
}

func TestAJobStartsFromWhatItsParentHasCommitted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	r := w.do(`edit 30 parent; save Parent
		oarlock start --name child --worktree -- 'grep -q parent list.txt && edit 20 child'; oarlock wait child; git merge -q oarlock/child`)
	Equal(t, "status", r.Status, "succeeded")
	Equal(t, "landed", w.land(), "-20 +child -30 +parent")
}

func TestSettingsThatDependOnTheFolderStillApply(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.Sh(`git remote set-url origin "$PWD/../origin.git"; git config -f ~/work user.email me@work.example; git config --global "includeIf.gitdir:$PWD/.path" ~/work`)
		Equal(t, "status", w.do(`test $(git config user.email) = me@work.example; edit 30 fix; save Fix; git push -q origin HEAD:refs/heads/pushed`).Status, "succeeded")
		Contains(t, w.Git("ls-remote", "origin"), "refs/heads/pushed")
	})
}

func TestThePersonsOwnInstructionsReachTheWork(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.Sh(`printf 'CLAUDE.local.md\nAGENTS.override.md\n' >> .gitignore; mkdir api; touch api/main.go; save Ignore
			mkdir -p node_modules/x; echo a > CLAUDE.local.md; echo b > api/AGENTS.override.md; echo c > node_modules/x/AGENTS.md`)
		w.do("test ! -e node_modules; cat CLAUDE.local.md api/AGENTS.override.md > seen.txt")
		Equal(t, "landed", w.land(), "+a +b")
	})
}

func TestWhatNamesTheCheckoutsSourcesNamesTheWorktrees(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.Sh(`mkdir bin cache; printf '#!/bin/sh\necho theirs' > bin/tool; chmod +x bin/tool; echo cache/run >> .worktreeinclude; save Tool
			echo "sh $PWD/bin/tool; cat $PWD/cache/data" > cache/run; echo data > cache/data`)
		w.World = w.With("TOOL_PATH=/usr/bin:"+w.Repo+"/bin", "CHECKOUT="+w.Repo)
		w.do(`echo 'echo own' > bin/tool; { PATH=$TOOL_PATH tool; sh cache/run; sh $CHECKOUT/bin/tool; } > $HOME/seen`)
		Equal(t, "seen", w.Read(w.Home+"/seen"), "own\nown\ndata\ntheirs\n")
	})
}

func TestACheckThatWouldTestTheCheckoutsPackagesIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, true)
	w.Sh(`mkdir -p packages/lib node_modules/@shop; touch packages/lib/index.js; save Lib; ln -s ../../packages/lib node_modules/@shop/lib`)
	w.Write("../w.yaml", "setup: ln -s '"+w.Repo+"/node_modules' .\ntasks: [{id: t, run: edit 30 fix, proof: 'true'}]")
	Exits(t, w.Run("run", "../w.yaml"), 1, "node_modules is a link to another checkout's", "packages/lib", "install the packages in the worktree")
}

// The shim collects orphans while it asks git for the person's branches, and must not take git's exit for one of theirs.
func TestWorkSeesEveryMoveOfThePersonsBranchWhileOrphansDie(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	r := w.do(`for i in $(seq 40); do (true &); person "git commit -q --allow-empty -m $i"; done; edit 30 fix`)
	Equal(t, "status: "+r.Reason, r.Status, "succeeded")
}
