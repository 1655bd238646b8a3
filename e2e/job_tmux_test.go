//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"

	"oarlock/internal/testkit"
)

// tmuxWorld has a home whose path no socket could have, with characters that tmux and a shell would act on.
func tmuxWorld(t *testing.T) *World {
	t.Helper()
	t.Parallel()
	w := NewWorld(t)
	w.Link("tmux")
	w.State = filepath.Join(w.Root, strings.Repeat("long", 25)+` #{a} %H $x ';`)
	w.Env = append(w.Env, "OARLOCK_HOME="+w.State, "TERM=xterm")
	return w
}

// attachTo runs `oarlock attach` on a terminal. It returns the keyboard, and the file that has the screen's output.
func (w *World) attachTo(name string) (cmd *exec.Cmd, keyboard *os.File, screen string) {
	w.T.Helper()
	cmd = w.With("TMUX=/another/server,1,0").Command("attach", name)
	keyboard = testkit.Must(pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 120}))(w.T)
	out := testkit.Must(os.CreateTemp(w.Root, "screen"))(w.T)
	go func() { _, _ = io.Copy(out, keyboard) }()
	w.T.Cleanup(func() { _, _ = keyboard.Close(), out.Close() })
	return cmd, keyboard, out.Name()
}

func (w *World) awaitScreen(screen, pattern string) {
	w.T.Helper()
	shows := regexp.MustCompile(pattern).MatchString
	testkit.Eventually(w.T, pattern+" on the screen", func() bool { return shows(w.Read(screen)) })
}

func TestATmuxJobHasItsOwnCallersSettings(t *testing.T) {
	w := tmuxWorld(t)
	w.Sh("umask 022; ulimit -S -n 300; oarlock start --in tmux --name first -- sleep 600")
	w.Sh("umask 077; ulimit -S -n 400; oarlock start --in tmux --name second -- 'umask; ulimit -n'")
	w.jobEnds("second", "status", "succeeded")
	testkit.Equal(t, "settings", w.OK("logs", "second"), "0077\n400")
	w.OK("stop", "first")
}

func TestTmuxGivesArgumentsAndEnvironmentExactly(t *testing.T) {
	w := tmuxWorld(t)
	w.With("EARLIER=value-of-a-secret").OK("start", "--in", "tmux", "--name", "v1.2", "--", "sleep 600")
	first := w.Get("show", "v1.2")
	testkit.Equal(t, "a second of that name", w.Run("start", "--in", "tmux", "--name", "V1.2", "--", "true").Status, 3)
	words, odd := []string{"a  b", "", "!x", `"q" 's'`, "$HOME", "#{pane_id}", ";", `x\;`}, "it's \"$HOME\" !!;"
	w.With("ODD=" + odd).OK(append([]string{
		"start", "--in", "tmux", "--name", "odd", "--", "sh", "-c", `test -t 0 && printf "[%s]" "$@" "$ODD" "$EARLIER" "$PWD" >/dev/tty; exit 7`, "sh",
	}, words...)...)
	w.jobEnds("odd", "status", "failed", "exitCode", 7, "backend", "tmux")
	testkit.Equal(t, "log", w.Run("logs", "odd", "--raw").Stdout, "["+strings.Join(append(words, odd, "", w.Repo), "][")+"]")

	w.hasFields(w.Get("show", "v1.2"), "status", "running", "pid", first.Get("pid").Int())
	testkit.Equal(t, "the secret, on disk or in tmux",
		w.In(w.State).Sh("set +e; grep -rl value-of-a-secret .; tmux -S tmux.sock show-environment -g | grep value-of; true"), "")
	w.hasFields(w.Get("stop", "v1.2"), "status", "stopped", "exitCode", 143)
	w.jobsLeftNothing()
}

func TestTmuxLogHasAllOfABurstAndTheTrueExit(t *testing.T) {
	w := tmuxWorld(t)
	w.OK("start", "--in", "tmux", "--name", "burst", "--", "seq 50000; kill -SEGV $$")
	w.jobEnds("burst", "exitCode", 139, "exitReason", "signal (SIGSEGV)")
	testkit.Equal(t, "the log is whole", w.OK("logs", "burst") == w.Sh("seq 50000"), true)
	resumed := w.hasFields(w.Get("resume", "burst", "--", "echo again"), "mode", "relaunch", "backend", "tmux")
	w.jobEnds("burst", "status", "succeeded", "sessionName", resumed.Get("sessionName").Str)
	testkit.Equal(t, "its end", w.OK("logs", "burst", "--tail", "2"), "50000\nagain")
	testkit.Equal(t, "a missing program", w.Run("start", "--in", "tmux", "--", "no-such-program", "x").Status, 1)
	w.jobsLeftNothing()
}

func TestAttachTypesIntoAJobAndLeavesItRunning(t *testing.T) {
	w := tmuxWorld(t)
	w.OK("start", "--in", "tmux", "--name", "ask", "--", `echo ready; while read -r line; do echo "got-$line"; done`)
	testkit.Contains(t, w.Run("attach", "ask").Stderr, "no terminal", "logs -f")

	client, keyboard, screen := w.attachTo("ask")
	w.awaitScreen(screen, "ready")
	const ctrlZ, ctrlB, ctrlC = "\x1a", "\x02", "\x03"
	fmt.Fprint(keyboard, ctrlZ+"one\r")
	w.awaitScreen(screen, "got-one")
	// Keys that arrive together, as over a slow link, must not be taken for a paste.
	fmt.Fprint(keyboard, "two\r"+ctrlB+"d")
	w.awaitScreen(screen, "detached")
	testkit.OK(t, client.Wait())
	w.hasFields(w.Get("show", "ask"), "status", "running")

	client, keyboard, screen = w.attachTo("ask")
	w.awaitScreen(screen, "got-two")
	fmt.Fprint(keyboard, ctrlC)
	w.awaitScreen(screen, "exited")
	testkit.OK(t, client.Wait())
	w.jobEnds("ask", "status", "failed", "exitReason", "signal (SIGINT)")
	testkit.Contains(t, w.Run("attach", "ask").Stderr, "has ended", "oarlock resume ask")
	w.jobsLeftNothing()
}

func TestTmuxJobOutlivesItsShim(t *testing.T) {
	w := tmuxWorld(t)
	for _, name := range []string{"watched", "stopped"} {
		w.sigkill(w.Get("start", "--in", "tmux", "--name", name, "--", "echo before; "+untilFile("go")+"; echo after").Get("shimPid").Int())
	}
	w.hasFields(w.Get("stop", "stopped"), "status", "stopped")
	w.hasFields(w.Get("resume", "--all"), "#", 1, "0.action", "reattached")
	w.Write("go", "")
	w.jobEnds("watched", "status", "lost", "exitCode", "")
	testkit.Equal(t, "log", w.OK("logs", "watched"), "before\nafter")
	w.jobsLeftNothing()
}

func TestClosingTheWindowIsAHangUp(t *testing.T) {
	w := tmuxWorld(t)
	w.OK("start", "--in", "tmux", "--name", "work", "--", "sleep", "600")
	w.In(w.State).Sh("tmux -S tmux.sock kill-server")
	w.jobEnds("work", "status", "failed", "exitReason", "signal (SIGHUP)", "cleanupIncomplete", false)
	w.jobsLeftNothing()
}

func TestAJobARunAndATmuxJobContinue(t *testing.T) {
	w := tmuxWorld(t)
	waits := untilFile(filepath.Join(w.Root, "go"))
	w.Write("../plan.yaml", "name: plan\ntasks:\n  - id: one\n    run: "+waits+"; touch made\n")
	w.With("WAITS="+waits).OK("start", "--name", "outer", "--",
		`oarlock start --name plain -- "$WAITS" && oarlock start --name window --in tmux -- "$WAITS" && oarlock run --detach ../plan.yaml`)
	w.Finish("outer")
	w.Write("../go", "")
	for _, name := range []string{"plain", "window", "plan"} {
		w.Finish(name)
	}
}

func TestTmuxRunsASetupAndAHeadlessAgent(t *testing.T) {
	w := tmuxWorld(t)
	w.UseStandIn()
	w.Write(".oarlock.yaml", "setup: echo prepared\n")
	w.OK("start", "--in", "tmux", "--worktree", "--name", "build", "--", "test -t 1 && echo built")
	w.OK("start", "--in", "tmux", "--name", "maya", "--agent", "claude", "@limit 1s\n@next\n@say back")
	testkit.Contains(t, w.OK("attach", "maya"), "back")
	w.jobEnds("maya", "status", "succeeded", "launches", 2)
	w.Finish("build")
	testkit.Equal(t, "log", w.OK("logs", "build"), "prepared\nbuilt")
}

func TestInteractiveCodexHasNoDaemon(t *testing.T) {
	w := tmuxWorld(t)
	w.Script("codex", `test -t 0 && echo "$1"`)
	w.OK("start", "--name", "maya", "--agent", "codex")
	w.Finish("maya")
	testkit.Equal(t, "its first argument", w.OK("logs", "maya"), "--no-daemon")
}
