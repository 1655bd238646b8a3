// The names here are those of the jobs and runs in 0088224/make.sh, which says what state each is in.
package release_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "oarlock/internal/testkit"
)

func TestRecordsReadAsTheyDid(t *testing.T) {
	t.Parallel()
	p := open(t, "0088224")
	p.checkColumns()
	p.checkAnswers()
}

func TestMailNotesClaimsAndCopiesAreStillThere(t *testing.T) {
	t.Parallel()
	w := open(t, "0088224").World

	var mail []struct {
		Text string
		Open bool
		ID   any
	}
	w.JSON(&mail, "inbox")
	Equal(t, "the person's unread mail", len(mail), 2)
	Equal(t, "the message", mail[0].Text, "Unread by the person.")
	Equal(t, "the question is open", mail[1].Open, true)
	w.OK("answer", fmt.Sprint(mail[1].ID), "Drop it.")

	resume := func(conversation string) (*Agent, string) {
		a := w.SilentAgent(conversation)
		return a, a.Hook("SessionStart", Fields{"source": "resume"}).Context + a.Prompt("Go on").Context
	}
	reader, told := resume("conversation-reader")
	Contains(t, told, "Unread by the agent.", "Drop it.")
	Equal(t, "read mail came again", strings.Contains(told, "Read by the agent."), false)
	Equal(t, "the person's claim holds", reader.Write("mine.txt", "theirs").Denied != "", true)
	Equal(t, "the denial under a dead agent's claim", reader.Write("docs/new.md", "free").Denied, "")

	writer, _ := resume("conversation-writer")
	Contains(t, writer.Hook("SessionStart", Fields{"source": "compact"}).Context, "The cache is innocent.")

	w.OK("rescue", "draft.txt", "--restore")
	Equal(t, "the restored file", w.Read("draft.txt"), "the first draft\n")
}

func TestUnfinishedWorkContinuesAndLands(t *testing.T) {
	t.Parallel()
	w := open(t, "0088224").World
	steps := filepath.Join(w.Home, "steps")
	w.Write(steps, "")
	w.OK("doctor")

	// Before anything else moves main.
	w.OK("land", "tree-landing")
	Equal(t, "main, after the landing that was killed", w.Git("rev-parse", "main")+"\n", w.Read(filepath.Join(w.Home, "candidate")))

	w.OK("land", "tree-pushed", "--push")
	w.OK("land", "run-pushed", "--push")
	Equal(t, "the remote's branches", w.In("../origin.git").Git("for-each-ref", "--format=%(refname:short)", "refs/heads"), "main\nreview/run\nreview/tree")

	resumeJobs(t, w)
	resumeRuns(w)
	ran := strings.Fields(w.Read(steps))
	for _, step := range []string{"run-failed-a", "run-stopped-a", "run-working-a", "run-waiting-a", "run-halted-a", "run-verifying-a", "run-moving-a"} {
		Equal(t, "finished work ran again: "+step, slices.Contains(ran, step), false)
	}
	Equal(t, "verifies of run-moving, whose first task had passed", strings.Count(w.Read(steps), "run-moving-verify"), 2)

	landAll(t, w)
	w.OK("doctor")
	w.OK("gc", "--older-than", "0s")
	Equal(t, "the jobs that gc left", names(w, "jobs"), "plain-succeeded")
	Equal(t, "the runs that gc left, of which one has an opened worktree", names(w, "runs"), "run-opened")
	Equal(t, "worktrees, with the person's and the opened one", strings.Count(w.Git("worktree", "list", "--porcelain"), "\nHEAD "), 2)
	w.OK("doctor")
}

func resumeJobs(t *testing.T, w *World) {
	// Its success lifts the usage limit for all the others.
	w.OK("resume", "agent-waiting")
	w.OK("wait", "agent-waiting", "--timeout", "2m")

	resumed := []string{"tree-waiting", "tree-unignoring"}
	for _, status := range []string{"failed", "stopped", "lost", "running"} {
		resumed = append(resumed, "plain-"+status, "agent-"+status, "tree-"+status)
	}
	for _, name := range resumed {
		w.OK("resume", name)
	}
	var jobs []struct{ Name, Status, FinalText string }
	w.JSON(&jobs, append([]string{"wait", "--timeout", "2m"}, resumed...)...)
	Equal(t, "resumed jobs", len(jobs), len(resumed))
	for _, j := range jobs {
		Equal(t, j.Name, j.Status, "succeeded")
		if strings.HasPrefix(j.Name, "agent-") {
			Equal(t, "the end of the conversation of "+j.Name, j.FinalText, "Second turn.")
		}
	}
	Equal(t, "the log of both launches", w.OK("logs", "plain-failed"), "two words\nplain-failed is broken\ntwo words")
}

func resumeRuns(w *World) {
	resumed := []string{"run-failed", "run-stopped", "run-waiting", "run-halted", "run-working", "run-verifying", "run-moving"}
	for _, name := range resumed {
		w.OK("resume", name, "--detach")
	}
	w.OK("resume", "run-opened/b", "--recheck")
	w.OK(append([]string{"wait", "--timeout", "2m"}, resumed...)...)
}

// landAll lands all that has not landed, and checks every file on main.
func landAll(t *testing.T, w *World) {
	want := map[string]string{
		"README.md": "# shop", "deps.lock": "version 1", "run-single.txt": "done",
		"tree-collected.txt": "done", "tree-agent.txt": "done", "tree-waiting.txt": "done", "tree-unignoring.txt": "done",
	}
	work := []string{"run-single", "tree-collected", "tree-agent", "tree-waiting", "tree-unignoring"}
	for _, state := range []string{"succeeded", "failed", "stopped", "lost", "running", "landed", "pushed", "landing"} {
		name := "tree-" + state
		work = append(work, name)
		// It had its variables, one setup and the copied file.
		want[name+".first"], want[name+".txt"] = "first", "hello installed 1 port"
	}
	for _, r := range []struct{ name, b string }{
		{"run-succeeded", "done"}, {"run-landed", "done"}, {"run-pushed", "done"},
		{"run-halted", "done"}, {"run-verifying", "done"}, {"run-moving", "done"},
		{"run-failed", "resumed"}, {"run-stopped", "resumed"}, {"run-waiting", "resumed"}, {"run-working", "resumed"},
		{"run-opened", "by hand"},
	} {
		work = append(work, r.name)
		want[r.name+"-a.txt"], want[r.name+"-b.first"], want[r.name+"-b.txt"], want[r.name+"-c.txt"] = "done", "first", r.b, r.b
	}
	for _, name := range work {
		w.OK("land", name)
	}

	Equal(t, "what is not on main", w.Git("status", "--porcelain"), "?? kept.txt")
	for path, content := range want {
		Equal(t, path, w.Read(path), content+"\n")
	}
	for path := range strings.FieldsSeq(w.Git("ls-files")) {
		if _, ok := want[path]; !ok && path != ".gitignore" && path != ".oarlock.yaml" && !strings.HasSuffix(path, ".again") {
			t.Errorf("%s has landed", path)
		}
	}
	Equal(t, "commits with the copied file", w.Git("log", "--oneline", "main", "--", ".env"), "")
}

func names(w *World, list string) string {
	var records []struct{ Name string }
	w.JSON(&records, list)
	var all []string
	for _, r := range records {
		if !strings.Contains(r.Name, ":") { // a run's jobs go with it
			all = append(all, r.Name)
		}
	}
	return strings.Join(all, " ")
}
