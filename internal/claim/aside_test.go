//go:build !race

package claim_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	. "oarlock/internal/testkit"
)

// pausedCommit starts commit with a pre-commit hook that pauses between two scripts. finish lets it continue, and waits for it.
func pausedCommit(w *World, before, after string, commit func()) (finish func()) {
	w.Write(".git/hooks/pre-commit", "#!/bin/sh\n"+before+"\ntouch ../paused\nuntil [ -e ../continue ]; do sleep 0.02; done\n"+after+"\n")
	OK(w.T, os.Chmod(w.Path(".git/hooks/pre-commit"), 0o755))
	done := make(chan struct{})
	go func() {
		defer close(done)
		commit()
	}()
	Eventually(w.T, "the hook", func() bool { return w.Exists("../paused") })
	return func() {
		w.Write("../continue", "")
		<-done
	}
}

func TestAClaimOutlastsACommitHookThatSetsItsChangesAside(t *testing.T) {
	const commit = "git commit -q --allow-empty -m x"
	for style, hook := range map[string][2]string{
		"a stash": {"git stash -q", "git stash pop -q"},
		"a patch": {"git diff > ../patch; git checkout -q -- .", "git apply ../patch"},
	} {
		for _, who := range []string{"the holder", "the person"} {
			t.Run(style+" by "+who, func(t *testing.T) {
				w, a, _ := pair(t)
				c, name := w.Agent(), a.Name()
				finish := pausedCommit(w, hook[0], hook[1], func() {
					if who == "the holder" {
						a.Shell(commit)
					} else {
						w.Sh(commit)
					}
				})
				w.Run("status")
				Denied(t, c.Write("a.go", "c's work\n"), name)
				finish()
				Equal(t, "what a holds", w.Holds(name), "a.go")
				w.Sh("git checkout -q a.go")
				Equal(t, "what a holds once its changes are gone", w.Holds(name), "")
			})
		}
	}
}

func TestAClaimOutlastsThePersonsStash(t *testing.T) {
	w, a, _ := pair(t)
	Passes(t, a.Write("new.go", "new\n"))
	Passes(t, a.Shell("rm notes.txt"))
	w.Git("stash", "-qu")
	for range 2 {
		Equal(t, "what a holds", w.Holds(a.Name()), "a.go new.go notes.txt")
	}
	w.Git("stash", "drop", "-q")
	Equal(t, "what a holds once the stash is gone", w.Holds(a.Name()), "")
}

func TestAnEditThatAFailedCommitRevertsIsPutBack(t *testing.T) {
	w, a, b := pair(t)
	var told string
	// As lint-staged does: a backup that leaves the files alone, and on failure a reset to it.
	finish := pausedCommit(w, "backup=$(git stash create)", "git reset -q --hard; git stash apply -q --index $backup; exit 1", func() {
		told = b.Shell("git add b.go && git commit -m mine").Context
	})
	Passes(t, a.Write("a.go", "made meanwhile\n"))
	Passes(t, a.Write("notes.txt", "first changed meanwhile\n"))
	a.Hook("Stop", nil)
	finish()
	Contains(t, told, "put back")
	Equal(t, "the files", w.Read("a.go")+w.Read("notes.txt"), "made meanwhile\nfirst changed meanwhile\n")
	Equal(t, "what a holds", w.Holds(a.Name()), "a.go notes.txt")
	Contains(t, Passes(t, a.Prompt("continue")), "put back")
}

// manyHeld has a hold that many tracked files, and returns a call of b's in which all of them change.
func manyHeld(w *World, files int) (format func() (ending func() string)) {
	write := func(content string) {
		for i := range files {
			w.Write(fmt.Sprintf("src/%d.go", i), fmt.Sprintln(content, i))
		}
	}
	write("old")
	w.Commit("Add files")
	a, b := w.Agent(), w.Agent()
	Passes(w.T, a.Shell("perl -pi -e s/old/new/ src/*.go"))
	round := 0
	return func() func() string {
		round++
		Passes(w.T, b.Hook("PreToolUse", ShellCall("format", "1")))
		write(fmt.Sprint("formatted ", round))
		return func() string { return Passes(w.T, b.Hook("PostToolUse", ShellCall("format", "1"))) }
	}
}

func TestManyOverwrittenFilesStartFewProcesses(t *testing.T) {
	t.Parallel()
	w := New(t)
	ending := manyHeld(w, 100)()
	w.Script("git", fmt.Sprintf(`echo >> %s/git.log; exec %s "$@"`, w.Root, Must(exec.LookPath("git"))(t)))
	Contains(t, ending(), "95 more")
	if n := strings.Count(w.Read("../git.log"), "\n"); n > 12 {
		t.Errorf("the hook ran git %d times", n)
	}
}

// BenchmarkFormatter times the hook after a command that has changed 2,000 files of a peer's.
func BenchmarkFormatter(b *testing.B) {
	format := manyHeld(New(b), 2000)
	for b.Loop() {
		b.StopTimer()
		ending := format()
		b.StartTimer()
		Contains(b, ending(), "1995 more")
	}
}

// BenchmarkLargeCommands times the hook before commands whose cost must grow no faster than their size.
func BenchmarkLargeCommands(b *testing.B) {
	for _, kind := range []struct{ name, start, each string }{
		{"braces", "echo ", "{a,b}"}, {"one-file", "", "echo x >f\n"}, {"many-files", "", "echo x >f#\n"}, {"one-command", "echo", " >f#"},
	} {
		for _, size := range []int{1_000, 100_000, 1_000_000} {
			b.Run(fmt.Sprint(kind.name, "-", size), func(b *testing.B) {
				script := []byte(kind.start)
				for i := 0; len(script) < size; i++ {
					script = append(script, strings.ReplaceAll(kind.each, "#", fmt.Sprint(i))...)
				}
				a := New(b).Agent()
				for b.Loop() {
					Passes(b, a.Hook("PreToolUse", ShellCall(string(script), "1")))
				}
			})
		}
	}
}
