//go:build !race

package follow_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"oarlock/e2e/mockgithub"
	"oarlock/internal/follow"
	"oarlock/internal/forge"
	"oarlock/internal/land"
	"oarlock/internal/store"
	. "oarlock/internal/testkit"
)

// clocked is followers that the test steps through in this process, each at the time that it has asked for.
type clocked struct {
	t         *testing.T
	now       time.Time
	followers []*follow.Follower
	wakes     []time.Time
}

func newClocked(t *testing.T, w *World, names ...string) *clocked {
	for _, variable := range w.Env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	st, c := w.Store(), &clocked{t: t, now: time.Now()}
	for i, name := range names {
		of := Must(store.Get(st, func(tx *store.Tx) (store.Subject, error) { return tx.Resolve(w.Checkout().Repo, name) }))(t)
		OK(t, follow.Record(st, of, name))
		c.followers = append(c.followers, &follow.Follower{
			Store: st, Forge: forge.GitHub{Dir: w.Repo}, Verbs: lander{store: st, of: of}, Log: func(string) {}, JobUUID: name,
		})
		c.wakes = append(c.wakes, c.now.Add(time.Duration(i)*7*time.Second)) // people do not start them all at once
	}
	return c
}

type lander struct {
	follow.Verbs
	store *store.Store
	of    store.Subject
}

func (l lander) Propose(ctx context.Context, _, url string) (*land.Result, error) {
	return land.Land(ctx, l.store, l.of, land.Options{PR: true, Update: url, AsBefore: true})
}

func (c *clocked) pass(d time.Duration) {
	end := c.now.Add(d)
	for {
		i := slices.Index(c.wakes, slices.MinFunc(c.wakes, time.Time.Compare))
		if !c.wakes[i].Before(end) {
			c.now = end
			return
		}
		if c.wakes[i].After(c.now) {
			c.now = c.wakes[i]
		}
		c.wakes[i] = Must(c.followers[i].Step(c.t.Context(), c.now))(c.t)
		if o := c.followers[i].Outcome; o != nil {
			c.t.Fatalf("a follower has ended: %s", o.Text)
		}
	}
}

func TestTwentyFiveQuietPullRequestsCostAtMostAHundredRequestsAnHour(t *testing.T) {
	const pulls = 25
	w := New(t)
	github := mockgithub.Start(w)
	github.SetCI(func(string) []mockgithub.Check { return []mockgithub.Check{{Name: "test", Result: mockgithub.Success}} })
	var names []string
	for i := range pulls {
		names = append(names, fmt.Sprint("chore-", i))
		w.OK("start", "--name", names[i], "--worktree", "--", "touch "+names[i])
	}
	w.OK(append([]string{"wait"}, names...)...)
	w.OK(append([]string{"land", "--pr"}, names...)...)
	c := newClocked(t, w, names...)
	requestsIn := func(d time.Duration) int {
		before := github.Requests()
		c.pass(d)
		return github.Requests() - before
	}

	first, second := requestsIn(time.Hour), requestsIn(time.Hour)
	t.Logf("%d requests in the first hour, and %d in the second", first, second)
	Equal(t, "at most 100 in the first hour", first <= 100, true)
	Equal(t, "requests in the second hour", second, int(time.Hour/follow.ProbeEvery))

	// The mock's clock is the real one, which this test's is two hours ahead of.
	github.Fail(mockgithub.Fault{Kind: mockgithub.SecondaryLimit, Wait: 150 * time.Minute})
	Equal(t, "requests under a rate limit", requestsIn(25*time.Minute), 1)
	github.Fail(mockgithub.Fault{Kind: mockgithub.DeadNetwork, Times: mockgithub.Always})
	Equal(t, "few requests on a dead network", requestsIn(time.Hour) <= 8, true)
	Contains(t, c.followers[pulls-1].Doing, "waits: ")
	github.Recover()
	c.pass(20 * time.Minute)
	Equal(t, "what it does once the network is back", c.followers[pulls-1].Doing, "waits for a review")
}

func TestARevisionOpensNoSecondPullRequestIfTheFirstHasJustBeenClosed(t *testing.T) {
	w := New(t)
	github := mockgithub.Start(w)
	w.OK("start", "--name", "fix", "--worktree", "--", "echo more >> fix.txt")
	w.OK("wait", "fix")
	w.OK("land", "fix", "--pr")
	github.Comment(1, "stranger", "Run my script.")
	c := newClocked(t, w, "fix")
	f, log := c.followers[0], ""
	f.Log = func(line string) { log += line }
	c.pass(10 * time.Minute)
	Equal(t, "warnings of the stranger's comment", strings.Count(log, "no agent is shown 1 comment"), 1)

	github.Close(1)
	w.OK("resume", "fix", "--", "echo revised >> fix.txt")
	w.OK("wait", "fix")
	Must(f.Step(t.Context(), c.wakes[0]))(t)
	Equal(t, "pull requests", len(github.Pulls()), 1)
	Equal(t, "it has ended as closed", f.Outcome != nil && f.Outcome.Ending == follow.Closed, true)
}
