//go:build !race

package claim_test

import (
	"strings"
	"testing"

	"oarlock/internal/agent"
	"oarlock/internal/claim"
	"oarlock/internal/problem"
	. "oarlock/internal/testkit"
)

func TestReleasingOneClaimOfAHolderFreesNoOther(t *testing.T) {
	w, a, b := pair(t)
	w.Git("worktree", "add", "-q", "../other")
	other := w.Path("../other")
	Passes(t, a.Write(other+"/b.go", "a's too"))
	Exits(t, a.Run("claim", "docs/", "app/[id]/*.ts"), 0)
	s := w.Store()
	get := func(one *Agent) agent.Agent { return Must(agent.Show(s, w.ShowAgent(one.Name()).UUID))(t).Agent }
	release := func(by agent.Agent, listed string) error {
		_, err := claim.ReleaseOf(s, by, get(a), listed)
		return err
	}
	person := agent.ThePerson(w.Checkout().Repo)
	for _, notItsClaim := range []string{"b.go", "docs/one.md", "./", "*.go"} {
		Equal(t, "refused: "+notItsClaim, problem.Is(release(person, notItsClaim), problem.InvalidInput), true)
	}
	Equal(t, "refused to a peer", problem.Is(release(get(b), "a.go"), agent.NotYours), true)

	listed := w.ShowAgent(a.Name()).Claims
	Equal(t, "claims", len(listed), 4)
	for i, one := range listed {
		OK(t, release(person, one))
		Equal(t, "claims after "+one, w.Holds(a.Name()), strings.Join(listed[i+1:], " "))
		Equal(t, "the peer's claims", w.Holds(b.Name()), "b.go")
	}
}
