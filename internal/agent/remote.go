package agent

import (
	"fmt"
	"slices"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Machine is what another machine has published of its agents. It may warn, and never denies.
type Machine struct {
	ID     string     `json:"-"`
	Name   string     `json:"machine"`
	Time   store.Time `json:"time"`
	Agents []Remote   `json:"agents"`

	changed int64 // as Agent.changed
}

// Remote is an agent on another machine.
type Remote struct {
	Name     string       `json:"name"`
	Kind     adapter.Kind `json:"kind"`
	Activity Activity     `json:"activity"`
	Task     string       `json:"task,omitempty"`
	Claims   []string     `json:"claims"` // from the top of its checkout
}

// machineAge is how long what a machine has published is shown.
const machineAge = 24 * time.Hour

// Machines lists the other machines whose presence was fetched for a repository, or for nil any.
func Machines(tx *store.Tx, repo *string) ([]Machine, error) {
	return selectMachines(tx, "(?2 IS NULL OR repo = ?2)", repo)
}

func selectMachines(tx *store.Tx, where string, args ...any) ([]Machine, error) {
	return store.All(tx, func(m *Machine) []any { return []any{&m.ID, &m.Name, &m.Time, &m.changed, store.JSON(&m.Agents)} },
		"SELECT id, machine, time, changed, agents FROM presence WHERE NOT own AND time > ?1 AND "+where+" ORDER BY machine",
		append([]any{store.At(tx.Now.Add(-machineAge))}, args...)...)
}

// Elsewhere lists the agents of other machines as records. They have no uuid here.
func Elsewhere(s *store.Store, repo *string) ([]Record, error) {
	machines, err := store.Get(s, func(tx *store.Tx) ([]Machine, error) { return Machines(tx, repo) })
	var records []Record
	for _, m := range machines {
		for _, a := range m.Agents {
			records = append(records, Record{
				Type: store.Agent, Live: true, Machine: store.Text(m.Name), PublishedAt: m.Time,
				Agent:  Agent{Name: a.Name, Kind: a.Kind, Activity: a.Activity, Task: store.Text(a.Task), Lifecycle: Active, Subagents: []Subagent{}},
				Claims: append([]string{}, a.Claims...), Forks: []string{}, WaitsFor: []Wait{}, Waiters: []Wait{},
			})
		}
	}
	return records, err
}

// HeldElsewhere names an agent of another machine with a claim that covers accepts, or gives "".
func HeldElsewhere(machines []Machine, covers func(claim string) bool) string {
	for _, m := range machines {
		for _, a := range m.Agents {
			if slices.ContainsFunc(a.Claims, covers) {
				return m.describe(a)
			}
		}
	}
	return ""
}

// describe is for a model, so all that the other machine wrote is quoted.
func (m Machine) describe(a Remote) string {
	return fmt.Sprintf("%s on the machine %s (as of %s ago)", text.Quote(a.Name, briefPath), text.Quote(m.Name, briefPath), text.Span(time.Since(m.Time.Time)))
}

// addMachines adds the other machines that have changed since the agent was briefed.
func (b *Briefing) addMachines(tx *store.Tx) error {
	machines, err := selectMachines(tx, "repo = ?2 AND changed > ?3", b.me.Repo, b.me.briefed)
	for _, m := range machines {
		b.upTo = max(b.upTo, m.changed)
		for _, a := range m.Agents {
			b.remote = append(b.remote, "- "+m.describe(a)+": "+string(a.Activity)+taskAndFiles(a.Task, a.Claims))
		}
	}
	return err
}
