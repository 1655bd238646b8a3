package supervisor_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"oarlock/internal/job"
	"oarlock/internal/proc"
	"oarlock/internal/testkit"
)

func TestOutputThatIsOpenedAnewOnlyAddsToTheLog(t *testing.T) {
	w := newWorld(t)
	j := w.ends(w.script("echo result; echo a > /dev/stderr; echo b | tee /dev/stdout; echo c > /dev/fd/1"), job.Succeeded, "")
	w.OK("resume", j.Name, "--", "echo d > /dev/stdout")
	j = w.ends(j, job.Succeeded, "")
	testkit.Equal(t, "log", w.Read(j.LogPath), "result\na\nb\nb\nc\nd\n")
	testkit.Equal(t, "this launch's output", testkit.Must(j.Output(100))(t), "d\n")
	testkit.Equal(t, "warnings", len(j.Warnings()), 0)
	w.leavesNothing()
}

func TestAWrapperScriptDoesNotEraseItsAgentsResult(t *testing.T) {
	w := newWorld(t)
	w.Script("claude", testkit.StandIn(t)+` "$@"; echo bye > /dev/stderr`)
	j := w.ends(w.start(claude("@say fine")), job.Succeeded, "")
	testkit.Contains(t, w.Read(j.LogPath), `"result":"fine"`, "bye")
}

func TestOutputIsWholeAtTheEndWithOrWithoutAShim(t *testing.T) {
	w := newWorld(t)
	const script = "echo before; " + untilGo + "; head -c 3000000 /dev/zero; echo after > /dev/stderr"
	watched, unwatched, held := w.script(script), w.script(script), w.script(script)
	w.kill(unwatched.Shim)
	testkit.OK(t, held.Shim.Signal(syscall.SIGSTOP))
	w.Write("go", "")
	for j, status := range map[*job.Job]job.Status{watched: job.Succeeded, unwatched: job.Lost, held: job.Succeeded} {
		j = w.ends(j, status, "")
		testkit.Equal(t, "the logger", j.Last().Handle.Logger.State(), proc.Dead)
		log := w.Read(j.LogPath)
		testkit.Equal(t, "text", strings.ReplaceAll(log, "\x00", ""), "before\nafter\n")
		testkit.Equal(t, "length", len(log), 3000013)
		testkit.Equal(t, "end offset", j.Last().LogTo, 3000013)
	}
	w.leavesNothing()
}

func TestLastWordsAtAShutdownAreLogged(t *testing.T) {
	w := newWorld(t)
	j := w.script(`trap "echo saved; exit" TERM; echo $$ > own; sleep 600 & wait`)
	w.process("own")
	testkit.OK(t, syscall.Kill(-j.Last().Handle.Logger.PID, syscall.SIGTERM))
	testkit.OK(t, j.Shim.Signal(syscall.SIGTERM))
	testkit.Equal(t, "log", w.Read(w.ends(j, job.Stopped, "").LogPath), "saved\n")
}

func TestAStrangerWithTheJobsOutputDoesNotKeepTheJob(t *testing.T) {
	needsLinux(t)
	w := newWorld(t)
	j := w.script(untilGo + "; echo result")
	held := testkit.Must(os.OpenFile(fmt.Sprintf("/proc/%d/fd/1", j.Last().Handle.Process.PID), os.O_WRONLY, 0))(t)
	w.Write("go", "")
	testkit.Equal(t, "log", w.Read(w.ends(j, job.Succeeded, "").LogPath), "result\n")
	testkit.OK(t, held.Close())
	w.leavesNothing()
}
