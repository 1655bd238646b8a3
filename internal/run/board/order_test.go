package board

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"oarlock/internal/plan"
)

func TestAnOrderForOneTaskTouchesNoOtherAndARefusedOneNone(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		p, b := randomPlan(t), &Board{}
		for range p.Tasks {
			status := rapid.SampledFrom([]plan.Status{plan.Pending, plan.Running, plan.Done, plan.Failed, plan.Stopped, plan.Skipped}).Draw(t, "status")
			b.Tasks = append(b.Tasks, TaskState{Status: status, Attempt: Attempt{Number: 1, Work: Work{Seal: "seal"}}})
		}
		b.Use("p", p, Running)
		before := slices.Clone(b.Tasks)
		target := rapid.IntRange(0, len(p.Tasks)-1).Draw(t, "task")
		verb := rapid.SampledFrom([]Verb{Stop, Retry, Hint, Skip, Recheck}).Draw(t, "verb")
		refusal := b.Apply(Order{ID: "order", Verb: verb, Task: p.Tasks[target].ID, Prompt: "again"}, time.Unix(1e9, 0))
		for i := range b.Tasks {
			if (i != target || refusal != nil) && !reflect.DeepEqual(b.Tasks[i], before[i]) {
				t.Fatalf("%s of task %d (%v) has made task %d %+v", verb, target, refusal, i, b.Tasks[i])
			}
		}
		if replies := b.Change(Running, time.Time{}).Replies; len(replies) != 1 || (replies[0].Err() == nil) != (refusal == nil) {
			t.Fatalf("the replies to %v are %+v", refusal, replies)
		}
	})
}
