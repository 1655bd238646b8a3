package work_test

import (
	"encoding/json"
	"strings"
	"testing"

	"oarlock/internal/delivery"
	. "oarlock/internal/testkit"
)

// world is a repository whose main is one commit, with mine.txt and a line in list.txt, ahead of origin/main and the tag old.
// Its work is named w, and is a worktree job or the task t of a run.
type world struct {
	*World
	asTask bool
}

type record struct {
	UUID, Status, ExitReason, Worktree, Reason string
	Warnings                                   []string
	Delivery                                   delivery.Record
	Tasks                                      []record
}

// forBoth runs a test on a job and on a task.
func forBoth(t *testing.T, test func(*testing.T, world)) {
	t.Parallel()
	for name, asTask := range map[string]bool{"job": false, "task": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(t, asTask))
		})
	}
}

func newWorld(t *testing.T, asTask bool) world {
	w := world{New(t).UseStandIn(), asTask}
	w.Sh(`printf '.env\ncache/\nnode_modules/\n*.gen\n' > .gitignore; echo .env > .worktreeinclude; seq 30 > list.txt; echo plain > conf.ini
		git add -A; git commit -qm Files; git tag old
		git clone -q --bare . ../origin.git; git remote add origin ../origin.git; git fetch -q
		echo mine > mine.txt; sed '1s/.*/mine/' list.txt > l; mv l list.txt; git add -A; git commit -qm Mine
		echo KEY=hunter2 > .env`)
	w.Script("edit", `sed "$1s/.*/$2/" list.txt > list.new && mv list.new list.txt`)
	w.Script("save", `git add -A && git commit -qm "$1"`)
	// The work is shown the person's branches a moment after they have moved, so this waits for that.
	w.Script("person", `branches() { git -C "`+w.Repo+`" for-each-ref --format='%(objectname) %(refname)' refs/heads refs/remotes; }
		before=$(branches)
		(cd "`+w.Repo+`" && sh -ec "$1") || exit
		branches | grep -vxF "$before" | while read -r commit ref; do
			until [ "$(git rev-parse -q --verify "$ref")" = "$commit" ]; do sleep 0.01; done
		done`)
	return w
}

// do runs a script as the work, to its end.
func (w world) do(script string) record {
	w.T.Helper()
	w.begin(script)
	return w.wait()
}

func (w world) begin(script string) {
	w.T.Helper()
	w.Write("../work.sh", script)
	if !w.asTask {
		w.OK("start", "--name", "w", "--worktree", "--", "sh", "-e", w.Root+"/work.sh")
		return
	}
	w.Write("../w.yaml", `tasks: [{id: t, run: "sh -e '`+w.Root+`/work.sh'"}]`)
	w.OK("run", "../w.yaml", "--detach")
}

// again resumes the work with another script.
func (w world) again(script string) record {
	w.T.Helper()
	w.Write("../work.sh", script)
	w.Run("resume", "w")
	return w.wait()
}

func (w world) wait() (r record) {
	w.T.Helper()
	w.JSON(&r, "wait", "w")
	if w.asTask {
		r.Worktree, r.Reason = r.Tasks[0].Worktree, r.Tasks[0].Reason
	}
	return r
}

func (w world) show() (r record) {
	w.T.Helper()
	w.JSON(&r, "show", "w")
	return r
}

func (r record) warnings() string { return strings.Join(r.Warnings, "\n") }

// land lands the work, checks that this is what diff showed, and returns the lines that main has gained and lost.
func (w world) land(flags ...string) string {
	w.T.Helper()
	shown, before := changedLines(w.OK("diff", "w")), w.Git("rev-parse", "main")
	w.OK(append([]string{"land", "w"}, flags...)...)
	landed := changedLines(w.Git("diff", before, "main"))
	Equal(w.T, "what diff showed", shown, landed)
	return landed
}

func changedLines(patch string) string {
	var lines []string
	for line := range strings.SplitSeq(patch, "\n") {
		if strings.IndexAny(line, "+-") == 0 && !strings.HasPrefix(line, "+++") && !strings.HasPrefix(line, "---") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, " ")
}

func (w world) refusal(args ...string) (code, message string) {
	w.T.Helper()
	var out struct {
		Error struct{ Code, Message, Hint string }
	}
	OK(w.T, json.Unmarshal([]byte(w.Run(append(args, "--json")...).Stdout), &out))
	return out.Error.Code, out.Error.Message + "; " + out.Error.Hint
}

// needs lists what status says, as "kind: text → action".
func (w world) needs() string {
	w.T.Helper()
	var status struct {
		NeedsYou []struct{ Kind, Text, Action string }
	}
	w.JSON(&status, "status")
	var needs []string
	for _, n := range status.NeedsYou {
		needs = append(needs, n.Kind+": "+n.Text+" → "+n.Action)
	}
	return strings.Join(needs, "\n")
}

// collect has oarlock and git remove all that they may.
func (w world) collect() {
	w.T.Helper()
	w.OK("gc", "--older-than", "0s")
	w.Sh("git reflog expire --expire=now --all; git gc -q --prune=now")
}

// kept is the history of each ref that a text names.
func (w world) kept(text string) (history string) {
	w.T.Helper()
	for word := range strings.FieldsSeq(text) {
		if strings.HasPrefix(word, "refs/oarlock/") {
			history += w.Git("log", "--patch", "-m", strings.TrimRight(word, ",;"))
		}
	}
	return history
}

// rescued is the newest rescue copy of a file.
func (w world) rescued(path string) string {
	w.T.Helper()
	var copies []struct{ File string }
	if w.JSON(&copies, "rescue", path); len(copies) == 0 {
		return ""
	}
	return w.Read(copies[0].File)
}
