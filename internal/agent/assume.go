package agent

import (
	"errors"

	"oarlock/internal/problem"
	"oarlock/internal/store"
)

// EventAssumed is an agent's taking of an ended one's name.
const EventAssumed store.EventType = "agent.assumed"

// Assume gives heir the name of an agent that has ended, and returns that one. The heir keeps its own lineage and claims.
func Assume(tx *store.Tx, heir Agent, name string) (Agent, error) {
	if heir.IsPerson() {
		return heir, problem.New(problem.Usage, "only an agent can assume a name").
			WithHint("run this in the agent's shell, or add --as AGENT")
	}
	former, err := Named(tx, string(heir.Repo), name)
	if err != nil || former.UUID == heir.UUID {
		return former, err
	}
	if former.Alive() {
		return former, problem.New(problem.NameTaken, "%s has not ended", former.Name).WithHint("write to it with: oarlock send %s TEXT", former.Name)
	}
	if err := former.end(tx, Died); err != nil {
		return former, err
	}
	users, err := tx.NamesInUse(string(heir.Repo), former.Name)
	if err != nil {
		return former, err
	}
	if len(users) > 0 {
		return former, problem.New(problem.NameTaken, "a %s has the name %s now", users[0].Type, former.Name).WithHint("see it with: oarlock show %s", users[0].UUID)
	}
	if heir, err = Get(tx, heir.UUID); err != nil {
		return former, err
	}
	was := heir.Name
	heir.Name, heir.changed, heir.briefed = former.Name, Stamp(), 0
	return former, errors.Join(heir.save(tx), tx.Emit(EventAssumed, heir.Subject(), store.Data{"was": was, "from": former.UUID}))
}

// InConversation is the agent that a hook call is from, if it is registered. It changes nothing.
func InConversation(s *store.Store, o Sighting) (*Agent, error) { return store.Get(s, o.registered) }
