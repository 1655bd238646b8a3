package supervisor_test

import (
	"path/filepath"
	"testing"
	"time"

	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/testkit"
)

func TestAnAgentContinuesAfterItsBackgroundCommand(t *testing.T) {
	w := newWorld(t)
	w.UseStandIn()
	spec := claude("@background " + untilGo + "; touch built\n@say waiting\n@wait\n@sh mv built used\n@say finished")
	spec.Stall = 4 * time.Second
	j := w.start(spec)
	testkit.Eventually(t, "the end of its turn", func() bool { return w.get(j).Log().Activity() == "left in the background: "+untilGo+"; touch built" })

	// By the end of this one, the other has waited for longer than a CLI with nothing in the background may.
	w.ends(w.script("sleep 6"), job.Succeeded, "")
	w.Write("go", "")
	j = w.ends(j, job.Succeeded, "")
	testkit.Equal(t, "final text", j.Last().Text, "finished")
	testkit.Equal(t, "launches", j.Launches(), 1)
	testkit.Equal(t, "the work is whole", w.Exists("used"), true)
}

func TestABackgroundCommandThatNeverEndsIsStoppedAndItsAgentTold(t *testing.T) {
	w := newWorld(t)
	w.UseStandIn()
	w.Write(filepath.Join(w.Home, ".config/oarlock/config.yaml"), "keepAwake: false\nbackgroundWait: 5s\n")
	spec := claude("@background sleep 600\n@next\n@sh cp $STANDIN_PROMPT told\n@say finished")
	spec.Agent.OnLimit = job.FailOnLimit // as a plan's task has it
	j := w.ends(w.start(spec), job.Succeeded, "")
	testkit.Equal(t, "first reason", j.History[0].Reason, reason.Unfinished)
	testkit.Equal(t, "mode", j.Last().Mode, job.Conversation)
	testkit.Contains(t, w.Read("told"), "has been stopped", "> sleep 600")
	w.leavesNothing()
}

func TestATimeoutDuringBackgroundWorkIsNoSuccess(t *testing.T) {
	w := newWorld(t)
	w.UseStandIn()
	spec := claude("@background sleep 600")
	spec.Timeout = 3 * time.Second
	testkit.Equal(t, "launches", w.ends(w.start(spec), job.Failed, reason.TimedOut).Launches(), 1)
}

func TestAnAgentThatAlwaysLeavesWorkUnfinishedFails(t *testing.T) {
	w := newWorld(t)
	w.Script("claude", printInit+`echo '{"type":"system","subtype":"background_tasks_changed","tasks":[{"task_type":"local_agent","description":"port it"}]}'; `+
		printText+printNoTasks+printResult)
	j := w.ends(w.start(claude("Delegate.")), job.Failed, reason.Unfinished)
	testkit.Equal(t, "launches", j.Launches(), 4)
	testkit.Contains(t, j.Evidence, "port it")
}
