package model

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// phase says how a move takes a step's commit flag.
type phase int

const (
	never phase = iota
	commitAfter
	commitBefore // and the move begins a git operation, so it is left out inside another
)

type agentMove struct {
	name   string
	weight int
	phase  phase
	play   func(*work, choice)
}

var agentMoves = []agentMove{
	{"edit", 16, commitAfter, (*work).edit},
	{"create", 3, commitAfter, func(a *work, _ choice) { a.create("") }},
	{"delete", 2, commitAfter, func(a *work, c choice) { a.onFile(c, removes, pick(c.how, "rm %s", "git rm -qf %s")) }},
	{"rename", 2, commitAfter, func(a *work, c choice) {
		a.onFile(c, writes, pick(c.how, "mv", "git mv")+" %s "+a.mark("moved")+".txt")
	}},
	{"commit", 2, never, (*work).commit},
	{"amend", 2, never, func(a *work, _ choice) {
		if a.do(commits, "git add -A && git commit -q --amend --no-edit") {
			a.rewrote(a.tree(a.dir, "HEAD~1"))
		}
	}},
	{"reset-soft", 2, never, func(a *work, c choice) { a.resetBack("--soft", c) }},
	{"reset-mixed", 2, never, func(a *work, c choice) { a.resetBack("--mixed", c) }},
	{"reset-hard", 3, never, func(a *work, c choice) { a.goTo("git reset -q --hard", c) }},
	{"branch", 5, never, func(a *work, c choice) {
		if branch := a.mark("fix"); a.goTo("git checkout -q -b "+branch, c) {
			a.branches = append(a.branches, branch)
		}
	}},
	{"checkout", 2, never, func(a *work, c choice) {
		a.do(leaves, "git checkout -q "+pick(c.what, slices.Concat([]string{"v1"}, a.branches, []string{"--detach main"})...))
	}},
	{"merge", 4, commitBefore, func(a *work, c choice) {
		from := pick(c.what, slices.Concat([]string{"side", "main", "side~1", "origin/main"}, a.branches)...)
		a.merged = true
		effect := takes
		if strings.HasSuffix(from, "main") {
			effect = follows
		}
		// What the other branch has written and then removed goes too, though the work never had it.
		a.merging = a.history(a.dir, from)
		a.operation(effect, "git merge -q --no-edit "+pick(c.where, "", "", "--no-ff ", "--no-ff --no-commit ")+from, c)
	}},
	{"rebase", 5, commitBefore, func(a *work, c choice) {
		onto := pick(c.what, "side", "main", "origin/main", "main", "side~1")
		a.merged = true
		before := a.now.visible
		if a.do(follows, "git rebase -q "+pick(c.where, "", "", "--apply ")+onto) || a.now.operation != "" {
			a.rewrote(a.tree(a.dir, onto))
			// What it has rebased onto may count as its start or as its change, and so may conflict.
			if strings.HasPrefix(onto, "side") {
				a.touched.add(changedSpots(before, a.now.visible))
				a.crossed.add(changedSpots(a.tree(a.dir, "main"), a.tree(a.dir, onto)))
			}
		}
		a.maybeFinish(c)
	}},
	{"cherry-pick", 3, commitBefore, func(a *work, c choice) {
		from := pick(c.what, slices.Concat([]string{"side", "side~1", "main", "side~1 side"}, a.branches)...)
		a.operation(takes, "git cherry-pick "+from, c)
	}},
	{"revert", 2, commitBefore, func(a *work, c choice) {
		a.operation(reverts, "git revert --no-edit "+pick(c.what, "HEAD", "HEAD~1", "v1"), c)
	}},
	{"bisect", 1, commitBefore, func(a *work, c choice) { a.operation(leaves, "git bisect start HEAD v1", c) }},
	{"finish", 4, never, func(a *work, c choice) { a.finish(c.how%3 == 2) }},
	{"stash", 3, never, func(a *work, c choice) {
		if a.do(stashes, "git stash push -q "+pick(c.where, "", "-u ")+"-m by-"+a.name) && c.how%3 == 2 {
			a.pop(c)
		}
	}},
	{"pop", 2, never, (*work).pop},
	{"gitignore", 3, commitAfter, func(a *work, c choice) {
		if c.how%2 == 0 {
			a.do(writes, "echo '*.log' > .gitignore")
		} else {
			a.onFile(c, writes, "echo %s >> .gitignore")
		}
	}},
	{"write-ignored", 2, never, func(a *work, _ choice) { a.create("cache/") }},
	{"untrack", 2, commitAfter, func(a *work, c choice) { a.onFile(c, removes, "git rm -q --cached %s && echo %[1]s >> .gitignore") }},
	{"take-main", 2, never, func(a *work, _ choice) { a.tookMain = a.do(leaves, "git checkout -q main") || a.tookMain }},
	{"configure", 2, never, func(a *work, c choice) {
		a.do(writes, pick(c.what, "git config user.email test@localhost", "git config core.hooksPath /dev/null", "git remote add fork ../fork",
			`echo true > "$(git rev-parse --git-path hooks)/pre-push"`, "git tag v2", "git gc -q --prune=now"))
	}},
	{"take-any-stash", 2, never, func(a *work, c choice) {
		if own, _ := a.stage.run(a.name, "git stash list"); !strings.Contains(own, "by-") {
			a.do(writes, pick(c.how, "git stash pop", "git stash drop", "git stash clear"))
		}
	}},
	{"copy-secret", 2, commitAfter, func(a *work, _ choice) { a.do(writes, "cp .env "+a.mark("env")+".bak") }},
	{"add-secret", 1, commitAfter, func(a *work, _ choice) { a.do(writes, "git add -f .env") }},
}

func (a *work) play(s step) {
	m := agentMoves[slices.IndexFunc(agentMoves, func(m agentMove) bool { return m.name == s.move })]
	if m.phase == commitBefore && a.now.halfway() {
		return
	}
	if m.phase == commitBefore && s.commit && changed(a.tree(a.dir, "HEAD"), a.now.visible) {
		a.commit(choice{})
	}
	m.play(a, s.choice)
	if m.phase == commitAfter && s.commit {
		a.commit(choice{})
	}
}

func changed(before, after files) bool { return len(changedSpots(before, after)) > 0 }

const (
	replaceLine = iota
	insertLine
	deleteLine
)

// edited is content after one change, and a command that would make it.
func edited(path, content string, c choice, mark string) (string, string) {
	lines := strings.Split(content, "\n")
	marks := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !isMark(line) })
	if len(marks) == 0 {
		return content + mark + "\n", fmt.Sprintf("echo %s >> %s", mark, path)
	}
	old := pick(c.where, marks...)
	with, script := []string{}, "d"
	switch pick(c.how, replaceLine, insertLine, insertLine, deleteLine) {
	case replaceLine:
		with, script = []string{mark}, "c "+mark
	case insertLine:
		with, script = []string{old, mark}, "a "+mark
	}
	at := slices.Index(lines, old)
	return strings.Join(slices.Replace(lines, at, at+1, with...), "\n"), fmt.Sprintf("sed -i '/^%s$/%s' %s", old, script, path)
}

// write changes a file from outside the puppet's shell, as an agent's editing tool does.
func (a *work) write(e effect, path, content, command string) {
	a.Write(filepath.Join(a.dir, path), content)
	a.note(a.name, command, "", 0)
	a.account(e)
}

func (a *work) edit(c choice) {
	if paths := a.now.all.editable(); len(paths) > 0 {
		path := pick(c.what, paths...)
		content, command := edited(path, a.now.all[path], c, a.mark(a.name))
		a.write(removes, path, content, command)
	}
}

func (a *work) create(folder string) {
	mark := a.mark(a.name)
	path := folder + mark + ".txt"
	a.write(writes, path, mark+"\n", fmt.Sprintf("echo %s > %s", mark, path))
}

func (a *work) onFile(c choice, e effect, format string) {
	if paths := a.now.visible.editable(); len(paths) > 0 {
		a.do(e, fmt.Sprintf(format, pick(c.what, paths...)))
	}
}

func (a *work) commit(c choice) {
	a.do(commits, pick(c.how, "git add -A && git commit -qm ", "git commit -qam ")+a.mark("commit"))
}

func (a *work) goTo(command string, c choice) bool {
	to := pick(c.what, slices.Concat([]string{"origin/main", "main", "HEAD~1", "v1", "side", "HEAD"}, a.branches)...)
	return a.do(leaves, command+" "+to)
}

// resetBack goes only to older commits. Whether a soft reset to a newer one reverts that commit is anyone's guess.
func (a *work) resetBack(mode string, c choice) {
	to := pick(c.what, "HEAD~1", "HEAD~2", "$(git merge-base HEAD origin/main)")
	before := a.tree(a.dir, "HEAD")
	if a.do(follows, "git reset -q "+mode+" "+to) {
		a.unwound.add(changedSpots(before, a.tree(a.dir, "HEAD")))
		a.rewrote(a.tree(a.dir, "HEAD"))
	}
}

func (a *work) operation(e effect, command string, c choice) {
	a.do(e, command)
	a.maybeFinish(c)
}

func (a *work) maybeFinish(c choice) {
	if how := pick(c.how, "leave it", "continue", "continue", "abort"); how != "leave it" {
		a.finish(how == "abort")
	}
}

// finish takes the operation in progress to its end, keeping both sides of each conflict.
func (a *work) finish(abort bool) {
	for range 4 {
		operation := a.now.operation
		switch {
		case operation == "bisect":
			a.do(leaves, "git bisect reset")
			return
		case operation != "" && abort:
			a.do(leaves, "git "+operation+" --abort")
			return
		}
		a.resolve()
		if operation == "" {
			if a.now.unmerged {
				a.do(follows, "git add -A")
			}
			return
		}
		if !a.do(continues, "git add -A && git "+operation+" --continue") && !a.now.unmerged && operation != "merge" {
			a.do(continues, "git "+operation+" --skip")
		}
	}
}

func (a *work) resolve() {
	for _, path := range append(a.now.all.editable(), ".gitignore") {
		lines := strings.Split(a.now.all[path], "\n")
		if slices.ContainsFunc(lines, isConflictMarker) {
			lines = slices.DeleteFunc(lines, func(line string) bool { return isConflictMarker(line) || line == "=======" })
			a.write(follows, path, strings.Join(lines, "\n"), "sed -i '/^[<=>]\\{7\\}/d' "+path)
		}
	}
}

// pop takes the work's own latest stash.
func (a *work) pop(choice) {
	list, _ := a.stage.run(a.name, "git stash list")
	for line := range strings.Lines(list) {
		if entry, _, _ := strings.Cut(line, ":"); strings.HasSuffix(line, "by-"+a.name+"\n") {
			if a.do(pops, "git stash pop -q "+entry) {
				a.stashed = a.stashed.minus(a.now.all.marks())
			}
			return
		}
	}
}
