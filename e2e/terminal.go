//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/testkit"
)

// Terminal is a tmux server of the test's own, with one program in it.
type Terminal struct{ w *World }

// InTerminal starts a CLI interactively, as a user who has been through its first start would.
func (w *World) InTerminal(cli mockmodel.CLI, args ...string) Terminal {
	w.T.Helper()
	w.Onboard(cli)
	return w.openTerminal(cli, args...)
}

// openTerminal starts any program in a terminal.
func (w *World) openTerminal(program string, args ...string) Terminal {
	w.T.Helper()
	term := Terminal{w}
	start := []string{"-f", "/dev/null", "new-session", "-d", "-x", "120", "-y", "40", "-c", w.Dir, "env", program}
	testkit.Equal(w.T, "tmux's complaint", term.tmux(slices.Concat(start, args)...).Stderr, "")
	w.T.Cleanup(func() {
		if w.T.Failed() {
			w.T.Logf("the screen of %s:\n%s", program, term.Screen())
		}
	})
	return term
}

// Onboard records the answers to a CLI's questions at its first interactive start in the repository.
func (w *World) Onboard(cli mockmodel.CLI) {
	switch cli {
	case mockmodel.Codex:
		w.T.Fatal("Codex's terminal asks another host for announcements at each start, and no setting stops it: use CodexServer")
	case mockmodel.Claude:
		w.Write(filepath.Join(w.Home, ".claude.json"),
			fmt.Sprintf(`{"hasCompletedOnboarding": true, "projects": {%q: {"hasTrustDialogAccepted": true}}}`, w.Repo))
	}
}

// Enter types a line and, once it shows, presses Enter until done.
func (term Terminal) Enter(line string, done func() bool) {
	term.w.T.Helper()
	term.tmux("send-keys", "-l", line)
	testkit.Eventually(term.w.T, line+" to show", func() bool { return strings.Contains(term.Screen(), line) })
	testkit.Eventually(term.w.T, line+" to be taken", func() bool {
		taken := done()
		if !taken {
			term.tmux("send-keys", "Enter") // one that closely follows the text may pass for part of a paste
		}
		return taken
	})
}

// Await returns once the terminal shows some text.
func (term Terminal) Await(text string) {
	term.w.T.Helper()
	testkit.Eventually(term.w.T, text+" on the screen", func() bool { return strings.Contains(term.Screen(), text) })
}

// Answer types keys once the terminal's last line ends with a question's end.
func (term Terminal) Answer(question, keys string) {
	term.w.T.Helper()
	testkit.Eventually(term.w.T, question, func() bool { return strings.HasSuffix(strings.TrimSpace(term.Screen()), question) })
	term.tmux("send-keys", "-l", keys)
}

// Screen is what the terminal shows.
func (term Terminal) Screen() string { return term.tmux("capture-pane", "-p").Stdout }

// tmux names its socket by a relative path, since a whole one may be too long.
func (term Terminal) tmux(args ...string) testkit.Result {
	w := term.w.In(term.w.Root)
	return w.Exec(w.Program("tmux", append([]string{"-S", "terminal"}, args...)...))
}
