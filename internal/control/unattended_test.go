//go:build !race

package control_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	. "oarlock/internal/testkit"
)

func withRemote(t *testing.T) *World {
	w := New(t)
	w.Sh("git clone -q --bare . ../remote.git && git remote add origin ../remote.git && git clone -q ../remote.git ../peer")
	return w
}

func TestTheCrontabLineWorksNightAfterNight(t *testing.T) {
	t.Parallel()
	w := withRemote(t).UseStandIn()
	w.Script("gh", `case "$*" in
*create*) cat >/dev/null; echo "$*" >> ~/pulls; echo "https://example.com/pull/$(grep -c . ~/pulls)" ;;
*) cat ~/listed ;;
esac`)
	w.Write("../home/listed", `[]`)
	w.Write("../home/nightly.yaml", `tasks:
  - {id: tidy, each: '*.src', run: 'grep -q broken "$OARLOCK_ITEM" && exit 1; echo tidy > "$OARLOCK_ITEM"', attempts: 1}
  - {id: notes, agent: claude, mayBeEmpty: true, prompt: '@write notes.txt 100% done'}`)
	push := func(script string) {
		w.In("../peer").Sh(script + " && git add . && git commit -qm Theirs && git push -q")
	}
	night := w.Cron()
	expect := func(status int, parts ...string) {
		t.Helper()
		log, got := night()
		Contains(t, log, parts...)
		Equal(t, "exit after "+log, got, status)
	}
	files := func(branch string) string {
		return w.Git("-C", "../remote.git", "diff", "--name-only", "main..."+branch)
	}

	w.Sh("touch private.src && git add . && git commit -qm Private && git switch -qc mine && echo edit > README.md")
	const mine = "git status --porcelain --branch && git rev-parse main mine"
	before := w.Sh(mine)
	push("echo messy > a.src")
	expect(0, "run nightly, from origin/main", "opened https://example.com/pull/1")
	Equal(t, "the first night's files", files("oarlock/nightly"), "a.src\nnotes.txt")

	w.Write("../home/listed", `[{"url": "https://example.com/pull/1", "state": "OPEN", "isCrossRepository": true}]`)
	push("echo broken > b.src")
	expect(1, "still open", "nightly-2/tidy-b", "opened https://example.com/pull/2", "it is a draft, with 2 of 3 tasks done")
	Equal(t, "the second night's files", files("oarlock/nightly-2"), "a.src\nnotes.txt")
	Contains(t, w.Read("../home/pulls"), "--base=main --head=oarlock/nightly-2", "--draft")
	Contains(t, w.OK("status"), "tidy-b")

	push("git fetch -q && git merge -q --squash origin/oarlock/nightly && rm b.src")
	expect(0, "run nightly-3 succeeded", "no pull request was opened")
	Equal(t, "the first night", gjson.Get(w.OK("show", "nightly", "--json"), "delivery.state").Str, "merged")

	w.Sh("mv ../remote.git ../away.git")
	expect(1, "cannot fetch from origin", "no run has started")
	w.Sh("mv ../away.git ../remote.git")
	w.Script("gh", "exit 4")
	expect(1, "gh is not logged in")
	Equal(t, "runs", gjson.Get(w.OK("runs", "--json"), "#").Int(), 3)
	Equal(t, "the person's checkout", w.Sh(mine), before)
}

func TestFetchFindsTheRemotesBase(t *testing.T) {
	t.Parallel()
	w := withRemote(t)
	start := func(keys string, flags ...string) Result {
		w.Write("../p.yaml", "{"+keys+"tasks: [{id: a, run: 'true'}]}")
		return w.Run(append([]string{"run", "../p.yaml", "--fetch", "--json"}, flags...)...)
	}
	began := func(keys, name, base, rev string) Result {
		t.Helper()
		r := start(keys)
		Equal(t, "name, base and commit, after "+r.Stderr, gjson.Get(r.Stdout, "[name,base,baseCommit]").Raw,
			fmt.Sprintf("[%q,%q,%q]", name, base, w.Git("-C", "../peer", "rev-parse", rev)))
		return r
	}
	refused := func(r Result, part string) {
		t.Helper()
		Contains(t, r.Stdout, part)
		Equal(t, "exit", r.Status, 2)
	}
	w.In("../peer").Sh(`git switch -qc release/1 && echo 'verify: "true"' > .oarlock.yaml && git add . && git commit -qm Release
		git push -q origin release/1 main:oarlock/p`)
	w.Git("switch", "-q", "--detach")
	began("", "p-2", "origin/main", "main")
	Contains(t, began("base: release/1, ", "p-3", "origin/release/1", "release/1").Stderr, "the .oarlock.yaml of your checkout")
	w.Git("-C", "../remote.git", "symbolic-ref", "HEAD", "refs/heads/unborn")
	began("", "p-4", "origin/main", "main")

	w.Sh("git clone -q --bare ../peer ../up.git && git -C ../up.git branch -qf main release/1 && git remote add up ../up.git && git config branch.main.remote up")
	began("", "p-5", "up/main", "release/1")
	began("base: origin/main, ", "p-6", "origin/main", "main")

	refused(start("base: nope, "), "origin has no branch")
	refused(start("base: 'a:b', "), "origin has no branch")
	refused(start("after: p-2, "), "leave out after")
	refused(start("", "--pr", "--detach"), "--pr waits")
	w.Git("remote", "rename", "origin", "other")
	refused(start(""), "none of the remotes is origin")
	w.Sh("git remote remove other && git remote remove up")
	refused(start(""), "no remote to fetch from")
}

func TestARefusedPullRequestSaysHowToOpenItWithoutAnotherRun(t *testing.T) {
	t.Parallel()
	w := withRemote(t)
	w.Script("gh", `case "$*" in *create*) echo no >&2; exit 1 ;; *) echo '[]' ;; esac`)
	w.Write("../p.yaml", "tasks: [{id: a, run: touch a}]")
	r := w.Run("run", "../p.yaml", "--pr")
	Equal(t, "exit", r.Status, 1)
	Contains(t, r.Stderr, "run p has no pull request", "oarlock land p --pr")

	w.Script("gh", `case "$*" in *create*) cat >/dev/null; echo https://example.com/pull/1 ;; *) echo '[]' ;; esac`)
	delivery := gjson.Get(w.OK("run", "../p.yaml", "--pr", "--json"), "delivery.[state,url]").Raw
	Equal(t, "delivery", strings.ReplaceAll(delivery, `"`, ""), "[open,https://example.com/pull/1]")
}
