package gc

import (
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"oarlock/internal/text"
)

func TestSelect(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		day := func(label string) time.Time { return time.Unix(86400*rapid.Int64Range(0, 9).Draw(t, label), 0) }
		policy := Policy{MinFree: 100, Before: day("before"), Auto: rapid.Bool().Draw(t, "auto")}
		items := make([]Item, rapid.IntRange(0, 12).Draw(t, "items"))
		for i := range items {
			items[i] = Item{
				UUID: strconv.Itoa(i), Time: day("end"), Spare: rapid.Bool().Draw(t, "spare"), Small: rapid.Bool().Draw(t, "small"),
				Keep: rapid.SampledFrom([]Reason{"", "", Alive, Interrupted, Kept}).Draw(t, "hold"),
			}
		}
		candidates, kept := Select(items, policy)
		if len(candidates)+len(kept) != len(items) {
			t.Fatalf("%d candidates and %d kept of %d", len(candidates), len(kept), len(items))
		}
		if again, _ := Select(rapid.Permutation(items).Draw(t, "order"), policy); !reflect.DeepEqual(again, candidates) {
			t.Fatalf("the order of the facts matters: %v, %v", candidates, again)
		}
		for _, item := range items {
			old, chosen := !item.Time.After(policy.Before), slices.Contains(candidates, item)
			if allowed := item.Keep == "" && (item.Spare || !policy.Auto); chosen != (allowed && (old || !item.Small)) {
				t.Fatalf("%+v: chosen is %v", item, chosen)
			}
		}
		// As space is freed, the removals are a run of the oldest, which ends only past what is old and with space enough.
		free, stopped := text.Size(rapid.IntRange(0, 150).Draw(t, "free")), false
		for i, item := range candidates {
			due := policy.Due(item, free) != ""
			if i > 0 && item.Time.Before(candidates[i-1].Time) || due && stopped || due != (free < 100 || !item.Time.After(policy.Before)) {
				t.Fatalf("candidate %d of %+v, with %d free: due is %v", i, candidates, free, due)
			}
			if stopped = !due; due {
				free += 30
			}
		}
	})
}
