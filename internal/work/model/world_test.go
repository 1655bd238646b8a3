package model

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"oarlock/internal/testkit"
)

// world is one sequence's copy of the repository, with a remote and an oarlock home of its own.
type world struct {
	*testkit.World
	verdict
	machine *machine
	dir     string
	person  person
	written int      // how many marks there are
	told    []string // what oarlock has said that may name a place where work is kept
}

func (m *machine) newWorld() *world {
	dir := testkit.Must(os.MkdirTemp(m.Root, "s"))(m.T)
	w := &world{machine: m, dir: dir, written: 20, person: newPerson(m)}
	w.World = m.In(w.in("repo")).With("OARLOCK_HOME=" + w.in("state"))
	for _, name := range []string{"repo", "origin.git"} {
		testkit.OK(m.T, os.CopyFS(w.in(name), os.DirFS(filepath.Join(m.Root, name))))
	}
	w.Write(".git/config", strings.Replace(w.Read(".git/config"), "../origin.git", w.in("origin.git"), 1))
	w.Git("update-index", "-q", "--refresh")
	return w
}

func (w *world) in(name string) string { return filepath.Join(w.dir, name) }

// mark is a new line by that author. It serves as a new name for a file or a branch too.
func (w *world) mark(author string) string {
	w.written++
	return fmt.Sprint(author, "-", w.written)
}

// note adds a command and the start of its output to the transcript.
func (w *world) note(who, command, output string, status int) {
	fmt.Fprintf(&w.transcript, "%-7s %s\n", who+"$", command)
	lines := strings.FieldsFunc(strings.ReplaceAll(output, w.dir+"/", ""), func(r rune) bool { return r == '\n' || r == '\r' })
	if status != 0 {
		lines = append([]string{fmt.Sprint("exit ", status)}, lines...)
	}
	for _, line := range lines[:min(len(lines), 40)] {
		if !strings.HasPrefix(line, "hint:") {
			fmt.Fprintf(&w.transcript, "          # %s\n", line)
		}
	}
}

// git runs one of the person's commands, which must succeed unless oarlock has damaged their checkout.
func (w *world) git(args ...string) {
	r := w.Exec(w.Program("git", args...))
	w.note("person", "git "+strings.Join(args, " "), r.Stderr, r.Status)
	if r.Status != 0 {
		w.fail(broken, "the person's git %s failed", args[0])
	}
}

// ask runs a git command for the oracle. If it fails, the answer is empty.
func (w *world) ask(dir string, args ...string) string {
	return w.Exec(w.In(dir).Program("git", args...)).Stdout
}

func (w *world) tree(dir, commit string) files {
	tree := files{}
	for line := range strings.Lines(w.ask(dir, "grep", "-e", "", commit, "--")) {
		path, text, _ := strings.Cut(strings.TrimPrefix(line, commit+":"), ":")
		tree[path] += text
	}
	return tree
}

// history is every line that some commit among revisions has added.
func (w *world) history(dir string, revisions ...string) set {
	log := append([]string{"log", "-p", "-m", "--format=", "--ignore-missing"}, revisions...)
	return patchLines(w.ask(dir, append(log, "--")...), "+")
}

// oarlock runs a command with --json, and returns its document and whether it succeeded.
func (w *world) oarlock(args ...string) (gjson.Result, bool) {
	r := w.Exec(w.Program(w.machine.binary, append([]string{"--json"}, args...)...))
	return w.hear(args, r), r.Status == 0
}

// hear takes in a command's answer: its statuses for the transcript, and its sentences for the oracle too.
func (w *world) hear(args []string, r testkit.Result) gjson.Result {
	doc := gjson.Parse(r.Stdout)
	var summary []string
	for _, record := range append([]gjson.Result{doc}, doc.Get("tasks").Array()...) {
		if status := record.Get("status"); status.Exists() {
			summary = append(summary, strings.TrimSpace(fmt.Sprint(record.Get("id"), " ", status, " ", record.Get("delivery.state"))))
		}
		for _, field := range []string{"warnings", "reason", "evidence", "fix", "error.message", "error.hint", "kept.#.detail"} {
			for _, sentence := range record.Get(field).Array() {
				w.told = append(w.told, sentence.String())
				summary = append(summary, sentence.String())
			}
		}
	}
	if !doc.IsObject() {
		summary = append(summary, r.Stderr)
		w.fail(broken, "oarlock %s printed no document", args[0])
	}
	w.note("person", "oarlock "+strings.ReplaceAll(strings.Join(args, " "), w.machine.Root+"/", ""), strings.Join(summary, "\n"), r.Status)
	return doc
}
