package web

import (
	"net/http"
	"slices"
	"strings"

	"oarlock/internal/agent"
	"oarlock/internal/claim"
	"oarlock/internal/mail"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// An agent's page shows so many of its claims, and of its latest letters and notes.
const (
	claimsShown  = 200
	lettersShown = 50
)

// agentLook is the one word for an agent's state.
func agentLook(a agent.Agent) string {
	if a.Activity == agent.Ended || a.Activity == agent.NeedsInput || a.Lifecycle == agent.Active {
		return string(a.Activity)
	}
	return string(a.Lifecycle)
}

// byUrgency puts first the agents that wait for the person.
func byUrgency(agents []agent.Record) {
	order := []string{"needs-input", "blocked", "working", "idle", "done", "ended"}
	slices.SortStableFunc(agents, func(a, b agent.Record) int {
		return slices.Index(order, agentLook(a.Agent)) - slices.Index(order, agentLook(b.Agent))
	})
}

type agentView struct {
	agent.Record
	Holds   []holding
	Family  []*relative // empty for an agent with neither parent nor forks
	Letters []mail.Letter
	Notes   []mail.Message
}

type holding struct {
	Path    string
	Waiters []agent.Wait
}

type relative struct {
	agent.Agent
	Self  bool
	Forks []*relative
}

func (s *Server) agent(r *http.Request) (agent.Record, error) {
	subject, err := s.subject(r, store.Agent)
	if err == nil {
		err = claim.RefreshFor(r.Context(), s.store, subject.UUID)
	}
	if err != nil {
		return agent.Record{}, err
	}
	return agent.Show(s.store, subject.UUID)
}

func (s *Server) agentPage(r *http.Request) (page, error) {
	record, err := s.agent(r)
	if err != nil {
		return page{}, err
	}
	v := agentView{Record: record, Holds: holdings(record)}
	err = s.store.Read(func(tx *store.Tx) error {
		family, err := agent.Family(tx, record.UUID)
		if err != nil {
			return err
		}
		if len(family) > 1 {
			v.Family = familyTree(family, record.UUID)
		}
		if v.Letters, err = mail.Correspondence(tx, record.UUID, lettersShown); err != nil {
			return err
		}
		v.Notes, err = mail.Notes(tx, record.UUID)
		return err
	})
	slices.Reverse(v.Notes)
	v.Notes = v.Notes[:min(len(v.Notes), lettersShown)]
	return page{"agent", record.Name, "agents", v}, err
}

// holdings lists first the claims that others wait for.
func holdings(r agent.Record) []holding {
	var all []holding
	index := map[string]int{}
	for _, w := range r.Waiters {
		if _, ok := index[w.Listed]; !ok {
			index[w.Listed], all = len(all), append(all, holding{Path: w.Listed})
		}
		all[index[w.Listed]].Waiters = append(all[index[w.Listed]].Waiters, w)
	}
	for _, path := range r.Claims[:min(len(r.Claims), claimsShown)] {
		if _, ok := index[path]; !ok {
			all = append(all, holding{Path: path})
		}
	}
	return all
}

func familyTree(family []agent.Agent, self string) (roots []*relative) {
	byUUID := map[string]*relative{}
	for _, a := range family {
		if !a.Alive() {
			a.Activity = agent.Ended
		}
		byUUID[a.UUID] = &relative{Agent: a, Self: a.UUID == self}
	}
	for _, a := range family {
		if parent := byUUID[string(a.ForkOfUUID)]; parent != nil {
			parent.Forks = append(parent.Forks, byUUID[a.UUID])
		} else {
			roots = append(roots, byUUID[a.UUID])
		}
	}
	return roots
}

func (s *Server) send(r *http.Request) (outcome, error) {
	to, err := s.subject(r, store.Agent)
	if err != nil {
		return outcome{}, err
	}
	receipt, err := mail.Send(r.Context(), s.store, mail.Draft{
		From: agent.ThePerson(to.Repo), To: to.UUID, Text: typed(r, "text"), Wake: r.Form.Has("wake"),
	})
	return outcome{"Sent to " + to.Name, receipt.Warnings}, err
}

func (s *Server) answer(r *http.Request) (outcome, error) {
	id, err := number(r.PathValue("id"))
	if err != nil {
		return outcome{}, err
	}
	receipt, err := mail.Reply(r.Context(), s.store, agent.ThePerson(s.homeRepo()), id, typed(r, "text"), true)
	return outcome{"Answered " + strings.Join(receipt.To, ", "), receipt.Warnings}, err
}

func (s *Server) markRead(r *http.Request) (outcome, error) {
	id, err := number(r.PathValue("id"))
	if err != nil {
		return outcome{}, err
	}
	person := agent.ThePerson(s.homeRepo())
	letters, err := store.Get(s.store, func(tx *store.Tx) ([]mail.Letter, error) { return mail.Find(tx, person, id) })
	if err != nil {
		return outcome{}, err
	}
	return say("Marked as read"), mail.MarkRead(s.store, person, mail.IDs(letters))
}

// release frees one claim of an agent, or all of them.
func (s *Server) release(r *http.Request) (outcome, error) {
	holder, err := s.agent(r)
	if err != nil {
		return outcome{}, err
	}
	released, err := claim.ReleaseOf(s.store, agent.ThePerson(string(holder.Repo)), holder.Agent, r.Form.Get("path"))
	return say("Released %s of %s", text.Count(len(released), "claim"), holder.Name), err
}
