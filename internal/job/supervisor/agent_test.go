package supervisor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"oarlock/internal/agent"
	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/limit"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	"oarlock/internal/testkit"
)

// Lines of Claude Code's stream, as shell commands.
const (
	printInit       = `echo '{"type":"system","subtype":"init","session_id":"c1"}'; `
	printToolCall   = `echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t1","name":"Bash","input":{"command":"make"}}]}}'; `
	printToolResult = `echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t1","content":"ok"}]}}'; `
	printText       = `echo '{"type":"assistant","message":{"content":[{"type":"text","text":"fine"}]}}'; `
	printNoTasks    = `echo '{"type":"system","subtype":"background_tasks_changed","tasks":[]}'; `
	printResult     = `echo '{"type":"result","subtype":"success","result":"fine","total_cost_usd":0.4,"session_id":"c1"}'; `
)

// rawCLI makes claude a shell that runs its prompt.
func (w world) rawCLI() world {
	w.Script("claude", `eval "$(cat)"`)
	return w
}

func needsLinux(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc and setsid")
	}
}

func TestACLIThatHangsAfterItsResultIsEnded(t *testing.T) {
	w := newWorld(t).rawCLI()
	busy := w.start(claude(printInit + `echo '{"type":"system","subtype":"background_tasks_changed","tasks":[{"task_type":"local_agent"}]}'; ` +
		printResult + "touch reported; " + untilGo + "; " + printNoTasks + printInit + printText + printResult))
	testkit.Eventually(t, "the first result", func() bool { return w.Exists("reported") })
	hangs, leavesChild := w.start(claude(printInit+printResult+"while sleep 1; do echo noise; done")), w.start(claude(printInit+printResult+"sleep 600 &"))
	for _, j := range []*job.Job{hangs, leavesChild} {
		j = w.ends(j, job.Succeeded, "")
		testkit.Equal(t, "cost", *j.Usage().CostUSD, 0.4)
		testkit.Equal(t, "launches", j.Launches(), 1)
		testkit.Contains(t, strings.Join(j.Warnings(), "\n"), "no hook")
		testkit.Equal(t, "its agent's conversation", j.Record().Agent.ConversationID, "c1")
	}
	testkit.Equal(t, "with a subagent still open", w.get(busy).Status, job.Running)
	w.Write("go", "")
	w.ends(busy, job.Succeeded, "")
	w.leavesNothing()
}

func TestExitZeroWithoutAResultIsNoSuccess(t *testing.T) {
	w := newWorld(t).rawCLI()
	j := w.ends(w.start(claude(printInit+printResult)), job.Succeeded, "")
	testkit.Must(w.jobs.Resume(t.Context(), j.UUID, job.ResumeSpec{Prompt: "exit 0", Env: w.Env}))(t)
	testkit.Equal(t, "exit code", *w.ends(j, job.Failed, "").ExitCode, 0)
}

func TestAnErrorAfterTheResultIsNoSuccess(t *testing.T) {
	w := newWorld(t).rawCLI()
	j := w.ends(w.start(claude(printInit+printResult+"exit 1")), job.Failed, "")
	testkit.Contains(t, j.Evidence, "gave its result")
}

func TestAResultWithinTheTimeoutStands(t *testing.T) {
	w := newWorld(t).rawCLI()
	spec := claude(printInit + printResult + "sleep 600")
	spec.Timeout = 4 * time.Second // within the grace that a CLI has to exit
	w.ends(w.start(spec), job.Succeeded, "")
}

func TestADeletedLogStillShowsTheResult(t *testing.T) {
	w := newWorld(t).rawCLI()
	j := w.start(claude(printInit + untilGo + "; " + printResult))
	testkit.Eventually(t, "the conversation", func() bool { return w.get(j).ConversationID != "" })
	testkit.OK(t, os.Remove(j.LogPath))
	w.Write("go", "")
	testkit.Equal(t, "final text", w.ends(j, job.Succeeded, "").Last().Text, "fine")
}

func TestAWaitingJobSaysThatOarlockIsGone(t *testing.T) {
	w := newWorld(t).rawCLI()
	link := filepath.Join(w.Root, "only-oarlock")
	testkit.OK(t, os.Symlink(w.jobs.Program, link))
	w.jobs.Program = link
	j := w.start(claude("rm ../only-oarlock; " + printInit +
		`echo '{"type":"result","subtype":"success","is_error":true,"result":"API Error: Repeated 529 Overloaded errors"}'; exit 1`))
	testkit.Contains(t, w.ends(j, job.Failed, "").Evidence, "oarlock itself is no longer at "+link)
	testkit.OK(t, proc.WaitUnlocked(t.Context(), filepath.Join(w.jobs.Folder(j.UUID), "shim.lock")))
	testkit.Equal(t, "doctor has a fault", strings.Contains(w.Run("doctor").Stdout, "no longer at"), false)
}

func TestSilenceIsAStallUnlessTheAgentIsBusyOrWaits(t *testing.T) {
	w := newWorld(t).rawCLI()
	start := func(prompt string) *job.Job {
		spec := claude(prompt)
		spec.Stall = 4 * time.Second
		return w.start(spec)
	}
	inTool := start(printInit + printToolCall + "touch calling; " + untilGo + ";" + printToolResult + printResult)
	asking := start(`printf '{"session_id":"c2","cwd":"%s","hook_event_name":"PermissionRequest","tool_name":"Bash","tool_input":{"command":"make"}}' "$PWD" |
		oarlock hook claude >/dev/null; ` + untilGo + ";" + printResult)
	testkit.Eventually(t, "both to be silent", func() bool { return w.Exists("calling") && w.get(asking).Agent.Activity == agent.NeedsInput })
	testkit.Equal(t, "activity", w.get(inTool).Log().Activity(), "Bash: make")

	w.ends(start(printInit+printToolCall+printToolResult+"sleep 600"), job.Failed, reason.Stalled)
	w.Write("go", "")
	w.ends(inTool, job.Succeeded, "")
	w.ends(asking, job.Succeeded, "")
}

func TestAHugeLineOfOutputIsSurvived(t *testing.T) {
	w := newWorld(t).rawCLI()
	needsLinux(t)
	j := w.start(claude(printInit + `head -c 100000000 /dev/zero | tr '\0' x; echo; ` + printResult + untilGo))
	testkit.Eventually(t, "the shim to read past the line", func() bool { return w.get(j).Usage().CostUSD != nil })
	var peak int
	_, after, _ := strings.Cut(w.Read(fmt.Sprintf("/proc/%d/status", j.Shim.PID)), "VmHWM:")
	testkit.Must(fmt.Sscan(after, &peak))(t)
	if peak > 48<<10 {
		t.Fatalf("the shim's peak memory was %d KiB", peak)
	}
	w.Write("go", "")
	j = w.ends(j, job.Succeeded, "")
	testkit.Contains(t, testkit.Must(j.Output(1000))(t), "fine")
}

func TestWaitEndsAfterTheReset(t *testing.T) {
	w := newWorld(t)
	w.UseStandIn()
	first := w.start(claude("@sh " + untilGo + "\n@limit 3s\n@next\n@say back"))
	second := w.start(claude("@sh " + untilGo + "\n@limit 3s\n@next\n@say back"))
	w.Write("go", "")
	var starts []time.Time
	for _, j := range []*job.Job{first, second} {
		j = w.ends(j, job.Succeeded, "")
		testkit.Equal(t, "launches", j.Launches(), 2)
		testkit.Equal(t, "mode", j.Last().Mode, job.Conversation)
		starts = append(starts, j.Last().StartTime.Time)
	}
	limits := testkit.Must(store.Get(w.jobs.Store, func(tx *store.Tx) ([]store.Event, error) {
		return tx.Events(store.EventFilter{Types: []string{string(limit.EventRecorded)}})
	}))(t)
	if earliest := slices.MinFunc(starts, time.Time.Compare); earliest.Before(limits[0].Time.Add(time.Second)) {
		t.Fatalf("a job continued at %s, and the limit was met at %s", earliest, limits[0].Time)
	}
}

func TestHoldOutlivesItsJobs(t *testing.T) {
	w := newWorld(t)
	w.UseStandIn()
	spec := claude("@fail You've hit your Opus limit · resets " + time.Now().UTC().Add(72*time.Hour).Format("Jan 2, 3pm") + " (UTC)")
	spec.Agent.Model = "claude-opus-4"
	j := w.start(spec)
	testkit.Eventually(t, "the wait", func() bool { return w.get(j).Status == job.Waiting })
	if left := time.Until(w.get(j).ResumeAt.Time); left < 70*time.Hour || left > 73*time.Hour {
		t.Fatalf("it waits for %s, want three days", left)
	}
	w.kill(j.Shim)
	w.ends(j, job.Lost, "")

	sonnet := claude("@say fine")
	sonnet.Agent.Model = "sonnet"
	w.ends(w.start(sonnet), job.Succeeded, "")
	for model, limited := range map[string]bool{"opus": true, "": false, "sonnet": false} {
		use := limit.Use{Kind: "claude", Account: w.get(j).Account, Model: model}
		met := testkit.Must(store.Get(w.jobs.Store, func(tx *store.Tx) (*limit.Limit, error) { return limit.On(tx, use) }))(t)
		testkit.Equal(t, "a limit on "+model, met != nil, limited)
	}
	w.OK("resume", "--interrupted", "--yes")
	testkit.Equal(t, "status", w.get(j).Status, job.Waiting)
	testkit.Equal(t, "launches", w.get(j).Launches(), 1)
}

func TestOverloadBacksOff(t *testing.T) {
	w := newWorld(t)
	w.UseStandIn()
	w.Write(filepath.Join(w.Home, ".config/oarlock/config.yaml"), "keepAwake: false\nlimitPatterns: [{class: overload, pattern: come back soon}]\n")
	j := w.ends(w.start(claude("@fail Come back soon\n@next\n@say back")), job.Succeeded, "")
	testkit.Equal(t, "first reason", j.History[0].Reason, reason.Overloaded)
	if pause := j.Last().StartTime.Sub(j.History[0].EndTime.Time); pause < 3*time.Second {
		t.Fatalf("it tried again after %s", pause)
	}
}

func TestAJobResumesFromAnotherShell(t *testing.T) {
	w := newWorld(t)
	w.Script("claude", `printf '%s\n' "$PWD" "$@" > `+w.Path("args")+`; exec `+testkit.StandIn(t)+` "$@"`)
	w.Write("api/keep", "")
	var started struct{ UUID string }
	w.In("api").With("ANTHROPIC_BASE_URL=http://127.0.0.1:1").JSON(&started, "start", "--name", "maya", "--agent", "claude",
		"--model", "opus", "--allow", "shell", "@sh echo $$ > ../tool; exec sleep 600\n@next\n@say back", "--", "--max-turns", "7")
	tool, j := w.process("tool"), &job.Job{UUID: started.UUID}
	w.kill(w.get(j).Last().Handle.Process)
	j = w.ends(j, job.Failed, reason.Signalled)
	testkit.Equal(t, "the tool's process", tool.State(), proc.Dead)
	before := w.Read("args")

	// Not while a person has the conversation open.
	byHand := w.SilentAgent(j.ConversationID)
	byHand.Hook("SessionStart", testkit.Fields{"source": "resume"})
	_, err := w.jobs.Resume(t.Context(), j.UUID, job.ResumeSpec{Env: w.Env})
	testkit.Equal(t, "refused", problem.Is(err, problem.JobRunning), true)
	byHand.Kill()

	other := filepath.Join(w.Root, "other")
	testkit.OK(t, os.Mkdir(other, 0o755))
	testkit.OK(t, os.Symlink("/bin/false", filepath.Join(other, "claude")))
	resumed := w.In(other).With("PATH="+other+":/usr/bin:/bin").Run("resume", "maya")
	testkit.Contains(t, resumed.Stderr, "ANTHROPIC_BASE_URL")
	testkit.Equal(t, "final text", w.ends(j, job.Succeeded, "").Last().Text, "back")
	testkit.Equal(t, "directory and flags", w.Read("args"), strings.Replace(before, "--session-id", "--resume", 1))
}

func TestAJobContinuesAnothersConversation(t *testing.T) {
	w := newWorld(t)
	w.UseStandIn()
	j := w.ends(w.start(claude("@cost 0.4")), job.Succeeded, "")
	conversation := j.ConversationID
	for _, prompt := range []string{"@cost 0.1", "@answer {\"ok\":true}\n@cost 0.1"} {
		spec := claude(prompt)
		spec.Agent.Continues = j.UUID
		j = w.ends(w.start(spec), job.Succeeded, "")
		testkit.Equal(t, "its own cost", *j.Usage().CostUSD, 0.1)
		testkit.Equal(t, "conversation", j.ConversationID, conversation)
	}
	testkit.Equal(t, "answer", j.Last().Answer, `{"ok":true}`)
}
