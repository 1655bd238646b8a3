package step

import (
	"testing"

	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/run/board"
	"oarlock/internal/testkit"
)

func TestAnAgentThatStallsUsesUpNoAttempt(t *testing.T) {
	j := &job.Job{Spec: job.Spec{Agent: &job.AgentSpec{}}}
	j.Status, j.Reason = job.Failed, reason.Stalled
	testkit.Equal(t, "result", resultOf(j), board.Crashed)
}
