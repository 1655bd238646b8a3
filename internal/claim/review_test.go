//go:build !race

package claim_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"oarlock/internal/rescue"
	. "oarlock/internal/testkit"
)

type savedCopy struct {
	ID                  int
	Reason, Agent, File string
	Saved               bool
}

func copies(w *World, path string) (all []savedCopy) {
	w.T.Helper()
	w.JSON(&all, "rescue", path)
	return all
}

func restored(w *World, path string, flags ...string) string {
	w.T.Helper()
	w.OK(append([]string{"rescue", "--restore", path}, flags...)...)
	return w.Read(path)
}

func TestAnEditThatAPreCommitHookLostComesBack(t *testing.T) {
	w, a, b := pair(t)
	w.Write(".git/hooks/pre-commit", "#!/bin/sh\ngit stash -q -k\ntouch ../stashed\n"+
		"until [ -e ../edited ]; do sleep 0.05; done\ngit reset -q --hard\ngit stash pop -q --index\nexit 1\n")
	OK(t, os.Chmod(w.Path(".git/hooks/pre-commit"), 0o755))
	Equal(t, "the tool that doctor warns of", Must(rescue.StashingHooks(t.Context(), w.Checkout()))(t)[0].Tool, "git stash")

	told := make(chan string)
	go func() { told <- b.Shell("git add b.go && git commit -m mine").Context }()
	Eventually(t, "the stash", func() bool { return w.Exists("../stashed") })
	Equal(t, "what a holds while its changes are stashed", w.Holds(a.Name()), "a.go")
	Contains(t, Passes(t, a.Write("a.go", "made meanwhile\n")), "changed while "+b.Name())
	w.Write("../edited", "")
	Contains(t, <-told, `"a.go", held by `+a.Name(), "oarlock rescue --restore")
	a.Hook("Stop", nil)
	Contains(t, w.Run("status").Stdout, "edit of a.go was undone", "oarlock rescue --restore --copy")
	Contains(t, Passes(t, a.Prompt("continue")), `"a.go", which you hold, changed while `+b.Name())
	Equal(t, "a.go after the hook", w.Read("a.go"), "a's work\n")

	Silent(t, a.Shell("oarlock rescue --restore a.go"))
	Equal(t, "a.go", w.Read("a.go"), "made meanwhile\n")
}

func TestAWaitingJobKeepsItsFilesAndAResetLosesNobodys(t *testing.T) {
	w, _, b := pair(t)
	Passes(t, b.Shell("git commit -qm b b.go"))
	w.Git("commit", "-qam", "a")
	w.UseStandIn().OK("start", "--name", "maya", "--agent", "claude", "@write a.go maya\n@limit 72h")
	Eventually(t, "the wait", func() bool { return strings.Contains(w.OK("show", "maya"), "waiting until") })
	w.Write("notes.txt", "the person's\n")
	Denied(t, b.Shell("git reset --hard"), "a.go", "maya")

	w.OK("stop", "maya")
	Passes(t, b.Shell("git reset --hard"))
	Equal(t, "the changes that are left", w.Git("status", "--porcelain"), "")
	Equal(t, "a.go", restored(w, "a.go"), "maya\n")
	Equal(t, "notes.txt", restored(w, "notes.txt"), "the person's\n")
}

func TestAFormatterIsNoticedAndMayBeUndoneByWhoRanIt(t *testing.T) {
	w, a, b := pair(t)
	w.Script("format", `for f in *.go; do echo formatted >> "$f"; done`)
	heard := Passes(t, b.Shell("format"))
	Contains(t, heard, `"a.go", held by `+a.Name())
	Equal(t, "whether its own file is reported", strings.Contains(heard, "b.go"), false)
	Silent(t, b.Shell("env true"))
	Equal(t, "the copy of its own formatted file", w.Read(copies(w, "b.go")[0].File), "b's work\nformatted\n")

	Silent(t, b.Shell("oarlock rescue --restore a.go"))
	Equal(t, "a.go", w.Read("a.go"), "a's work\n")
	Exits(t, b.Run("rescue", "--restore", "--copy", strconv.Itoa(copies(w, "a.go")[1].ID), "a.go"), 3, "held by "+a.Name())
	Contains(t, Passes(t, a.Prompt("continue")), "changed while "+b.Name(), "was restored")

	w.Script("wipe", "rm a.go")
	Contains(t, Passes(t, b.Shell("wipe")), `"a.go" (deleted)`)
	Equal(t, "a.go after it was deleted", restored(w, "a.go"), "a's work\n")
}

func TestAWipedFileIsReportedThoughItsClaimLapsesFirst(t *testing.T) {
	w, a, b := pair(t)
	c := w.Agent()
	for _, lapse := range []func(){func() { w.Agents() }, func() { Passes(t, c.Write("a.go", "c's work\n")) }} {
		Passes(t, a.Write("a.go", "a's work\n"))
		Passes(t, b.Hook("PreToolUse", ShellCall("./clean.sh && make test", "1")))
		w.Git("checkout", "a.go")
		lapse()
		Contains(t, Passes(t, b.Hook("PostToolUse", ShellCall("./clean.sh && make test", "1"))), `"a.go", held by `+a.Name())
		Contains(t, Passes(t, a.Prompt("continue")), "changed while "+b.Name())
	}
}

func TestAChangeThatWrongsNobodyIsNotReported(t *testing.T) {
	w, a, b := pair(t)
	w.Script("change", "echo more >> a.go")
	w.Script("rewrite", "cp a.go ../same; cp ../same a.go")
	for name, happen := range map[string]func(){
		"the holder's edit":    func() { Silent(t, a.Write("a.go", "edited\n")) },
		"the holder's command": func() { Silent(t, a.Shell("change")) },
		"the same content":     func() { w.Sh("rewrite") },
	} {
		Silent(t, b.Hook("PreToolUse", ShellCall("make test", name)))
		happen()
		Silent(t, b.Hook("PostToolUse", ShellCall("make test", name)))
	}

	Silent(t, b.Hook("PreToolUse", ShellCall("make test", "refused by the person")))
	b.Hook("Stop", nil)
	w.Write("a.go", "the person's edit\n")
	Silent(t, b.Shell("rewrite"))

	w.OK("claim", "notes.txt")
	Silent(t, b.Hook("PreToolUse", ShellCall("make test", "1")))
	w.Write("notes.txt", "the person's own file\n")
	Silent(t, b.Hook("PostToolUse", ShellCall("make test", "1")))

	w.Git("commit", "-qm", "a", "a.go")
	Silent(t, b.Shell("change"))
	Silent(t, a.Hook("PreToolUse", ShellCall("ls", "1")))
	Equal(t, "reports", w.CountEvents("claim.overwritten"), 0)
}

func TestWhatACommandDiscardsIsSavedFirst(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Write(".gitignore", ".env\n")
	w.Write("tracked", "old\n")
	w.Commit("Add files")
	a := w.Agent()
	for _, c := range []struct{ file, before, command string }{
		{"tracked", "", "git reset --hard"},
		{"tracked", "", "git checkout -- ."},
		{"tracked", "", "echo mine > tracked"},
		{"tracked", "", "git stash && git stash drop"},

		{"new/deep/tracked", "git clone -q . new/deep", "rm -rf new"},
		{"new/file", "", "git clean -fd"},
		{"new/file", "", "rm -rf new"},
		{".env", "", "git clean -fdx"},
	} {
		work := "the person's work before " + c.command
		if strings.HasPrefix(c.before, "git clone") {
			w.Sh(c.before)
			c.before = ""
		}
		w.Write(c.file, work)
		w.Sh(c.before)
		Passes(t, a.Shell(c.command))
		Equal(t, c.command, restored(w, c.file), work)
	}
}

func TestRestoreSavesWhatItReplaces(t *testing.T) {
	w, a, _ := pair(t)
	a.Write("a.go", "second\n")
	w.Write("a.go", "clobbered\n")
	Contains(t, w.OK("rescue", "a.go"), "after an edit by "+a.Name())
	Equal(t, "the restored file", restored(w, "a.go"), "second\n")
	Equal(t, "the file restored twice", restored(w, "a.go"), "second\n")
	all := copies(w, "a.go")
	Equal(t, "the reason", all[1].Reason, "replaced")
	Equal(t, "the restore undone", restored(w, "a.go", "--copy", strconv.Itoa(all[1].ID)), "clobbered\n")

	first := all[len(all)-1]
	w.Write(first.File, "a's wor")
	Exits(t, w.Run("rescue", "--restore", "--copy", strconv.Itoa(first.ID), "a.go"), 1, "damaged")
	Exits(t, w.Run("rescue", "--restore", "--copy", "999", "a.go"), 2, "no copy 999")
	Exits(t, w.Run("rescue", "--restore", "notes.txt"), 2, "no rescue copy")
	Exits(t, w.Run("rescue", "--restore", "."), 2, "is a folder")
	Contains(t, w.OK("rescue", "."), "a.go", "b.go")
}

func TestAFileOverTheLimitIsNotSavedAndRescueSaysSo(t *testing.T) {
	w, a, _ := pair(t)
	large := strings.Repeat("x", rescue.MaxFile+1)
	Passes(t, a.Hook("PreToolUse", EditCall(w.Path("a.go"), "1")))
	w.Write("a.go", large)
	Passes(t, a.Hook("PostToolUse", EditCall(w.Path("a.go"), "1")))
	Contains(t, w.OK("rescue", "a.go"), "not saved: over 8MiB")
	Exits(t, w.Run("rescue", "--restore", "a.go"), 1, "was not saved")
	Exits(t, w.Run("rescue", "--restore", "--copy", strconv.Itoa(copies(w, "a.go")[1].ID), "a.go"), 1, "cannot be saved first")
	Equal(t, "the file's size", len(w.Read("a.go")), len(large))
	Contains(t, Passes(t, a.Shell("git checkout a.go")), "too large")
}

func TestWhatAnEditReplacesWholeIsSavedFirst(t *testing.T) {
	w, a, _ := pair(t)
	w.Write("todo.txt", "the person's\n")
	Silent(t, a.Write("todo.txt", "the agent's\n"))
	Equal(t, "after a Write", restored(w, "todo.txt"), "the person's\n")

	w.Write("plan.txt", "the person's\n")
	patch := "*** Begin Patch\n*** Delete File: plan.txt\n*** End Patch\n"
	Exits(t, w.Hook("codex", w.Payload("c", "PreToolUse", Fields{"tool_name": "apply_patch", "tool_input": Fields{"command": patch}})), 0)
	OK(t, os.Remove(w.Path("plan.txt")))
	Equal(t, "after a patch", restored(w, "plan.txt"), "the person's\n")
}

func TestAnEditWhoseResultNeverComesIsSavedWhenTheTurnEnds(t *testing.T) {
	w, a, _ := pair(t)
	Passes(t, a.Hook("PreToolUse", EditCall(w.Path("new.go"), "1")))
	w.Write("new.go", "unreported\n")
	a.Hook("Stop", nil)
	w.Git("clean", "-fq")
	Equal(t, "new.go", restored(w, "new.go"), "unreported\n")
}

func TestThePersonsEditDuringAPeersCommandHasACopy(t *testing.T) {
	w, a, b := pair(t)
	Passes(t, b.Hook("PreToolUse", ShellCall("make test", "1")))
	w.Write("a.go", "the person's\n")
	Passes(t, a.Write("a.go", "a's again\n"))
	found := copies(w, "a.go")[1]
	Equal(t, "the copy", found.Reason+": "+w.Read(found.File), "overwritten: the person's\n")
}
