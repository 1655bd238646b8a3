package job

import (
	"testing"

	"oarlock/internal/job/reason"
	"oarlock/internal/testkit"
)

func TestRetriesAreBounded(t *testing.T) {
	j := &Job{Spec: Spec{Agent: &AgentSpec{}}}
	for ending, want := range map[reason.Ending]int{
		{Reason: reason.Overloaded}: maxBackOffs, {Reason: reason.UsageLimit}: maxLimits, {Reason: reason.Auth, TryOnce: true}: 1,
		{Reason: reason.Auth}: 0, {Reason: reason.Stalled}: 0, {Reason: reason.ContextFull}: 0, {}: 0,
	} {
		var r retries
		n := 0
		for r.after(j, Failed, ending) != nil {
			n++
		}
		testkit.Equal(t, string(ending.Reason), n, want)
	}
}
