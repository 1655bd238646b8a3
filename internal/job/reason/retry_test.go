package reason

import (
	"testing"

	"oarlock/internal/testkit"
)

func TestRetriesAreBounded(t *testing.T) {
	for ending, want := range map[Ending]int{
		{Reason: Overloaded}: maxBackOffs, {Reason: UsageLimit}: maxLimits, {Reason: Auth, TryOnce: true}: 1,
		{Reason: Auth}: 0, {Reason: Stalled}: 0, {Reason: ContextFull}: 0, {}: 0,
	} {
		var r Retries
		n := 0
		for r.After(ending, false, true) != nil {
			n++
		}
		testkit.Equal(t, string(ending.Reason), n, want)
	}
}
