package fleet

import (
	"fmt"
	"testing"
	"time"

	"oarlock/internal/config"
	"oarlock/internal/store"
)

func TestAnAgentThatPollsForItsOwnJobGivesWayInTheEnd(t *testing.T) {
	began := store.At(time.Unix(1e9, 0))
	parent := Ticket{Key: "parent", Job: "parent", Agent: "maya", Admitted: began}
	waiting := []Ticket{{Key: "stranger", Job: "stranger", Arrived: began}, {Key: "child", Job: "child", Starter: "maya", Arrived: began}}
	for _, c := range []struct {
		name   string
		atWork []Ticket
		after  time.Duration
		want   string
	}{
		{"too soon", []Ticket{parent}, patience - time.Second, "map[]"},
		{"in the end", []Ticket{parent}, patience, "map[child:parent]"},
		{"another agent will end by itself", []Ticket{parent, {Key: "other", Job: "other", Agent: "noah"}}, time.Hour, "map[]"},
	} {
		q := queue{limits: Limits{Fleet: config.Fleet{MaxAgents: len(c.atWork)}}, atWork: c.atWork, waiting: waiting}
		if got, _ := q.next(began.Add(c.after)); fmt.Sprint(got) != c.want {
			t.Errorf("%s: %v may start", c.name, got)
		}
	}
}

func TestTheBudgetReturnsWhenEnoughOfTheCostIsADayOld(t *testing.T) {
	hour := func(n int64) store.Time { return store.At(time.Unix(1e9+n*3600, 0)) }
	q := queue{limits: Limits{Fleet: config.Fleet{DailyBudget: 5}}, spending: []spent{{hour(1), 1}, {hour(2), 3}, {hour(3), 2}, {hour(4), 1}}}
	if _, until := q.next(hour(5).Time); !until.Equal(hour(26).Time) {
		t.Errorf("it returns at %v", until)
	}
}

func TestAPlaceIsLentToOneAtATimeAndKeepsNobodyOut(t *testing.T) {
	q := queue{
		limits:  Limits{Fleet: config.Fleet{MaxAgents: 1}},
		atWork:  []Ticket{{Key: "parent", Job: "parent"}},
		waiting: []Ticket{{Key: "stranger", Job: "stranger"}, {Key: "a", Job: "a", Run: "run"}, {Key: "b", Job: "b", Run: "run"}},
		loans:   []loan{{job: "parent", awaited: "script"}, {job: "script", awaited: "run"}},
	}
	expect := func(want string) {
		t.Helper()
		if got, _ := q.next(time.Time{}); fmt.Sprint(got) != want {
			t.Errorf("%v may start, want %s", got, want)
		}
	}
	expect("map[a:parent]")
	q.take("a")
	q.atWork = append(q.atWork, Ticket{Key: "a", Job: "a", Run: "run", Lender: "parent"})
	expect("map[]")
	q.limits.MaxAgents = 2
	expect("map[stranger:]")
}
