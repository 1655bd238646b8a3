package mail

import (
	"context"
	"slices"
	"strings"

	"oarlock/internal/adapter/kinds"
	"oarlock/internal/agent"
	"oarlock/internal/problem"
	"oarlock/internal/store"
)

// Everyone addresses all the other live agents of the sender's repository.
const Everyone = "all"

// Draft is a message or a question to send.
type Draft struct {
	From agent.Agent
	To   string // names, separated by commas
	Text string
	Wake bool // start a turn in a recipient that is idle
}

// Receipt says whom a message went to.
type Receipt struct {
	Message
	To       []string `json:"to"`
	Woken    []string `json:"woken"`
	Warnings []string `json:"warnings"`
}

// Send stores a message for all its recipients, or for none.
func Send(ctx context.Context, s *store.Store, d Draft) (Receipt, error) {
	return post(ctx, s, d, Plain, nil)
}

// post stores a draft. also, if given, runs in the same transaction and may refuse it.
func post(ctx context.Context, s *store.Store, d Draft, kind Type, also func(*store.Tx, Message) error) (Receipt, error) {
	var m Message
	var to []agent.Agent
	err := s.Write(func(tx *store.Tx) (err error) {
		if to, err = recipients(tx, d); err != nil {
			return err
		}
		if m, err = write(tx, d.From, Message{Type: kind, Text: d.Text}); err != nil {
			return err
		}
		if err := address(tx, d, m, to); err != nil || also == nil {
			return err
		}
		return also(tx, m)
	})
	if err != nil {
		return Receipt{}, err
	}
	return receipt(ctx, s, m, to, d.Wake), nil
}

func recipients(tx *store.Tx, d Draft) ([]agent.Agent, error) {
	var to []agent.Agent
	for _, name := range strings.FieldsFunc(d.To, func(r rune) bool { return r == ',' || r == ' ' }) {
		named, err := lookUp(tx, d.From, name)
		if err != nil {
			return nil, err
		}
		for _, a := range named {
			if !slices.ContainsFunc(to, func(b agent.Agent) bool { return a.UUID == b.UUID }) {
				to = append(to, a)
			}
		}
	}
	if len(to) == 0 {
		return nil, problem.New(problem.UnknownName, "there is nobody to write to in %q", d.To).WithHint("see who is live with: oarlock agents")
	}
	return to, nil
}

func lookUp(tx *store.Tx, from agent.Agent, name string) ([]agent.Agent, error) {
	if !strings.EqualFold(name, Everyone) {
		a, err := agent.Named(tx, string(from.Repo), name)
		return []agent.Agent{a}, err
	}
	all, err := agent.Unended(tx, string(from.Repo))
	return slices.DeleteFunc(all, func(a agent.Agent) bool { return a.UUID == from.UUID || !a.Alive() }), err
}

func address(tx *store.Tx, d Draft, m Message, to []agent.Agent) error {
	for _, a := range to {
		err := tx.Do("INSERT INTO deliveries (message, recipient, recipient_name, open, wake) VALUES (?, ?, ?, ?, ?)",
			m.ID, a.UUID, a.Name, m.Type == Question, d.Wake)
		if err != nil {
			return err
		}
	}
	event := EventSent
	switch m.Type {
	case Question:
		event = EventAsked
	case Answer:
		event = EventAnswered
	}
	return tx.Emit(event, d.From.Subject(), store.Data{"id": m.ID, "to": names(to)})
}

func names(agents []agent.Agent) []string {
	all := make([]string, len(agents))
	for i, a := range agents {
		all[i] = a.Name
	}
	return all
}

// receipt wakes whom it should, and says who will not see the message soon.
func receipt(ctx context.Context, s *store.Store, m Message, to []agent.Agent, shouldWake bool) Receipt {
	r := Receipt{Message: m, To: names(to), Woken: []string{}, Warnings: []string{}}
	for _, a := range to {
		switch _, noHooks := kinds.Find(string(a.Kind)); {
		case noHooks != nil && a.RunByJob() && a.Kind != agent.Script:
			r.Warnings = append(r.Warnings, a.Name+" takes no mail, since its CLI has no hooks; stop it, and tell it with: oarlock resume NAME --prompt TEXT")
		case !a.Alive():
			r.Warnings = append(r.Warnings, a.Name+" has ended; this waits until it is resumed, or another agent assumes its name")
		case a.Activity != agent.Idle || a.Kind == agent.Script:
		case !shouldWake:
			r.Warnings = append(r.Warnings, a.Name+" is idle, and reads this at its next prompt; --wake starts a turn now")
		default:
			if err := wake(ctx, s, a); err != nil {
				r.Warnings = append(r.Warnings, a.Name+" was not woken, and reads this at its next turn: "+err.Error())
			} else {
				r.Woken = append(r.Woken, a.Name)
			}
		}
	}
	return r
}
