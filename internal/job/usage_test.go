package job

import (
	"testing"

	"oarlock/internal/adapter"
	"oarlock/internal/testkit"
)

func TestCumulativeCostIsCountedOnce(t *testing.T) {
	j := &Job{Spec: Spec{Agent: &AgentSpec{}}}
	// Launch by launch: a report, a kill with none, a failure that says zero, more, and a CLI that has forgotten.
	for _, cost := range []*float64{new(0.4), nil, new(0.0), new(0.7), new(0.2)} {
		j.History = append(j.History, Launch{})
		j.NoteProgress(adapter.Progress{ConversationID: "c", CostUSD: cost, Cumulative: true})
	}
	testkit.Equal(t, "total", *j.Usage().CostUSD, 0.9)
}
