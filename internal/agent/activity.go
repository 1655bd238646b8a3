package agent

import (
	"slices"

	"oarlock/internal/adapter"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// change is one step of an agent's state. It has no event if it is only bookkeeping.
type change struct {
	event store.EventType
	data  store.Data
}

// maxSubagents bounds the list, since a subagent that is interrupted reports no end.
const maxSubagents = 64

func boundaryOf(event adapter.EventType, cause adapter.Cause) store.Text {
	if event != adapter.SessionStart && event != adapter.SessionEnd {
		return ""
	}
	return store.Text(string(event) + " " + string(cause))
}

// advance applies a hook call to a, and lists what that changed. The same call twice changes nothing more.
func (a *Agent) advance(o Sighting, now store.Time) []change {
	var changes []change
	if boundary := boundaryOf(o.Type, o.Cause); boundary != a.boundary {
		a.boundary, changes = boundary, append(changes, change{})
		if o.Type == adapter.SessionStart {
			a.briefed = 0
		}
	}
	changes = append(changes, a.trackSubagents(o.Event, now)...)
	if o.SubagentID == "" && (o.Type == adapter.Prompt || o.Type == adapter.SessionStart) {
		changes = append(changes, a.trackPlace(o)...)
		changes = append(changes, a.trackTask(o.Event)...)
	}
	if o.SubagentID == "" && o.Allow != "" && o.Allow != a.Allow {
		a.Allow, changes = o.Allow, append(changes, change{})
	}
	changes = append(changes, a.trackHead(o)...)
	if o.Type == adapter.TurnEnd && o.SubagentID == "" && o.Text != "" {
		if message := store.Text(text.Cap(o.Text, messageLimit)); message != a.LastMessage {
			a.LastMessage, changes = message, append(changes, change{})
		}
	}
	return append(changes, a.trackActivity(o.Event)...)
}

// trackActivity follows the main agent. A subagent counts only by its prompts: the agent needs input while any is open.
func (a *Agent) trackActivity(e adapter.Event) []change {
	if a.Activity != NeedsInput {
		a.prompts = nil // the end of a launch has closed them
	}
	open := len(a.prompts)
	own := func(p prompt) bool { return p.Subagent == e.SubagentID }
	main := e.SubagentID == ""
	switch e.Type {
	case adapter.NeedsInput:
		if slices.ContainsFunc(a.prompts, own) || e.Reminds && open > 0 {
			return nil
		}
		a.Activity, a.Question = NeedsInput, store.Text(text.Line(e.Text, taskLimit))
		a.prompts = append(a.prompts[max(0, open+1-maxSubagents):], prompt{e.SubagentID, a.Question})
		return []change{{EventNeedsInput, store.Data{"question": a.Question}}}
	case adapter.SessionEnd:
		a.prompts = nil
	case adapter.Prompt, adapter.BeforeTool, adapter.AfterTool, adapter.TurnEnd, adapter.SubagentEnd:
		a.prompts = slices.DeleteFunc(a.prompts, own)
		if e.Type == adapter.Prompt && main && e.Text != "" { // the person has typed, so no dialog is in the way
			a.prompts = nil
		}
		if len(a.prompts) == open && (open > 0 || !main || e.Type == adapter.SubagentEnd) {
			return nil
		}
	default:
		return nil
	}
	if len(a.prompts) > 0 {
		a.Question = a.prompts[len(a.prompts)-1].Question
		return []change{{}}
	}
	if e.Type == adapter.TurnEnd || e.Type == adapter.SessionEnd {
		return a.become(Idle, EventIdle)
	}
	return a.become(Working, EventWorking)
}

func (a *Agent) become(next Activity, event store.EventType) []change {
	if next == a.Activity {
		return nil
	}
	a.Activity, a.Question = next, ""
	return []change{{event: event}}
}

func (a *Agent) trackSubagents(e adapter.Event, now store.Time) []change {
	// A hidden subagent never outlasts its turn, and one that is refused or interrupted reports no end.
	turnOver := e.HidesSubagents && (e.Type == adapter.TurnEnd || e.Type == adapter.Prompt)
	if (e.Type == adapter.SessionEnd || turnOver) && len(a.Subagents) > 0 {
		a.Subagents = nil
		return []change{{}}
	}
	if e.SubagentID == "" {
		return nil
	}
	id := e.SubagentID
	at := slices.IndexFunc(a.Subagents, func(s Subagent) bool { return s.ID == id })
	switch {
	case at >= 0 && (e.Type == adapter.SubagentEnd || e.Type == adapter.TurnEnd):
		a.Subagents = slices.Delete(a.Subagents, at, at+1)
		return []change{{EventSubagentEnd, store.Data{"id": id}}}
	case at < 0 && (e.Type == adapter.SubagentStart || e.Type == adapter.BeforeTool):
		added := Subagent{ID: id, Type: store.Text(text.Line(e.SubagentType, promptTaskLimit)), StartTime: now}
		a.Subagents = append(a.Subagents[max(0, len(a.Subagents)+1-maxSubagents):], added)
		return []change{{EventSubagentStart, store.Data{"id": id, "type": added.Type}}}
	}
	return nil
}

// trackPlace follows an agent to another work tree of its repository. A visit to another repository is no move.
func (a *Agent) trackPlace(o Sighting) []change {
	if o.Dir == string(a.Checkout) {
		return nil
	}
	checkout := o.checkout()
	if checkout.Repo != string(a.Repo) || checkout.Root == string(a.Checkout) {
		return nil
	}
	a.Checkout, a.head, a.changed = store.Text(checkout.Root), "", Stamp()
	return []change{{EventMoved, store.Data{"checkout": a.Checkout}}}
}

func (a *Agent) trackTask(e adapter.Event) []change {
	if e.Type != adapter.Prompt || a.taskSource != "" {
		return nil
	}
	task := store.Text(text.Line(e.Text, promptTaskLimit))
	if task == "" {
		return nil
	}
	a.Task, a.taskSource, a.changed = task, fromPrompt, Stamp()
	a.Lifecycle, a.BlockedReason = Active, ""
	return []change{a.doing()}
}

func (a *Agent) doing() change {
	return change{EventDoing, store.Data{"task": a.Task, "lifecycle": a.Lifecycle, "blockedReason": a.BlockedReason}}
}

func (a *Agent) commit(tx *store.Tx, changes []change) error {
	if err := a.saveState(tx); err != nil {
		return err
	}
	for _, c := range changes {
		if c.event == "" {
			continue
		}
		if err := tx.Emit(c.event, a.Subject(), c.data); err != nil {
			return err
		}
		if (c.event == EventIdle || c.event == EventSubagentEnd) && a.Resting() && a.boundary == "" {
			if err := a.reportWaiters(tx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Continues records that an agent is still at work, since its turn was kept from ending.
func Continues(s *store.Store, uuid string) error {
	return s.Write(func(tx *store.Tx) error {
		a, err := Get(tx, uuid)
		if err != nil || a.Activity != Idle {
			return err
		}
		return a.commit(tx, a.become(Working, EventWorking))
	})
}

// reportWaiters tells the person of everyone who waits for an agent that has just come to rest.
func (a *Agent) reportWaiters(tx *store.Tx) error {
	waits, err := store.All(tx, func(w *Wait) []any { return []any{&w.agentUUID, &w.Path} },
		"SELECT agent, min(path) FROM waits WHERE holder = ? AND agent <> ? GROUP BY agent", a.UUID, You)
	if err != nil {
		return err
	}
	for _, w := range waits {
		waiter, err := Get(tx, w.agentUUID)
		if err == nil && waiter.Alive() {
			err = ReportBlocked(tx, waiter, *a, w.Path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ReportBlocked records that waiter needs a path whose holder will not act until it is prompted.
func ReportBlocked(tx *store.Tx, waiter, holder Agent, path string) error {
	return tx.Emit(EventBlocked, waiter.Subject(), store.Data{"path": path, "holder": holder.Name, "holderUuid": holder.UUID})
}
