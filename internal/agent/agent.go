// Package agent knows who is at work: each agent's identity, activity and lineage, who is calling, and what an agent is told.
package agent

import (
	"slices"

	"oarlock/internal/adapter"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// Activity is what hooks say that an agent is doing.
type Activity string

const (
	Working    Activity = "working"
	Idle       Activity = "idle"
	NeedsInput Activity = "needs-input"
	Ended      Activity = "ended"
)

// Lifecycle is what an agent says of its task.
type Lifecycle string

const (
	Active  Lifecycle = "active"
	Blocked Lifecycle = "blocked"
	Done    Lifecycle = "done"
)

// The kinds of caller that are no coding CLI.
const (
	Script adapter.Kind = "script" // a plain job
	Person adapter.Kind = "person"
)

// You is the person's name, and stands in for their uuid.
const You = "you"

// NotYours is the refusal to stop an agent, or force its claims, for a caller that did not start it.
const NotYours problem.Code = "not_yours"

const (
	EventStarted       store.EventType = "agent.started"
	EventResumed       store.EventType = "agent.resumed"
	EventConversation  store.EventType = "agent.conversation"
	EventBlocked       store.EventType = "agent.blocked-by-idle"
	EventMoved         store.EventType = "agent.moved"
	EventForked        store.EventType = "agent.forked"
	EventEnded         store.EventType = "agent.ended"
	EventWorking       store.EventType = "agent.working"
	EventIdle          store.EventType = "agent.idle"
	EventNeedsInput    store.EventType = "agent.needs-input"
	EventDoing         store.EventType = "agent.doing"
	EventSubagentStart store.EventType = "agent.subagent-started"
	EventSubagentEnd   store.EventType = "agent.subagent-ended"
)

// Agent is one conversation of a coding CLI, a job that takes part, or the person.
type Agent struct {
	UUID           string       `json:"uuid"`
	Name           string       `json:"name"`
	Kind           adapter.Kind `json:"kind"`
	ConversationID store.Text   `json:"conversationId"`
	Activity       Activity     `json:"activity"`
	Question       store.Text   `json:"question"` // while it needs input
	Task           store.Text   `json:"task"`
	Lifecycle      Lifecycle    `json:"lifecycle"`
	BlockedReason  store.Text   `json:"blockedReason"`
	LastMessage    store.Text   `json:"lastMessage"`
	Checkout       store.Text   `json:"checkout"`
	Repo           store.Text   `json:"repo"`
	Fork           bool         `json:"fork"`
	ForkOf         store.Text   `json:"forkOf"`
	ForkOfUUID     store.Text   `json:"forkOfUuid"`
	Subagents      []Subagent   `json:"subagents"`
	Job            store.Text   `json:"job"`       // the uuid of the job that runs it
	StartedBy      store.Text   `json:"startedBy"` // another agent's uuid
	StartTime      store.Time   `json:"startTime"`
	EndTime        store.Time   `json:"endTime"`

	// Process is the CLI. It is zero until a hook fires, and again at each launch of a job.
	Process proc.ID `json:"-"`
	// Allow is no wider than its permissions were at its latest hook that told of them; "" if none has.
	Allow adapter.Allow `json:"-"`
	// Shim and Command keep a job's agent alive, whatever its CLI does.
	Shim    proc.ID `json:"-"`
	Command proc.ID `json:"-"`

	launch      store.Text // the job's OARLOCK_LAUNCH
	borrowed    bool       // Process is an outer agent's CLI
	dormant     bool       // a plain job that has not taken part yet
	lineageOpen bool       // a fork whose parent is still to be found
	boundary    store.Text // the start or end that was its latest hook, if one was
	prompts     []prompt   // those that are open, oldest first; Question is the newest
	taskSource  store.Text
	changed     int64      // when it last changed in a way that peers are told of
	briefed     int64      // the latest such change that it has heard of; 0 while it is owed a whole briefing
	known       store.Text // the uuids of the peers that it was told of
	notices     store.Text // what it has yet to be told, one a line
	head        store.Text // where its checkout's HEAD was at its last hook
}

// Where a task came from. Any other task gives way to the next prompt.
const (
	fromPrompt store.Text = "prompt"
	fromDoing  store.Text = "doing"
)

// Subagent is a member of an agent's group.
type Subagent struct {
	ID        string     `json:"id"`
	Type      store.Text `json:"type"`
	StartTime store.Time `json:"startTime"`
}

// prompt is a dialog in which a CLI waits for the person.
type prompt struct {
	Subagent string     `json:"subagent"` // "" for the main agent
	Question store.Text `json:"question"`
}

// ThePerson is the caller that is no agent. It has no row and never ends.
func ThePerson(repo string) Agent {
	return Agent{UUID: You, Name: You, Kind: Person, Repo: store.Text(repo), Lifecycle: Active}
}

// IsPerson reports whether a is the person.
func (a Agent) IsPerson() bool { return a.UUID == You }

// Subject is a for events.
func (a Agent) Subject() store.Subject {
	return store.Subject{Type: store.Agent, UUID: a.UUID, Name: a.Name, Repo: string(a.Repo)}
}

// Alive looks at a's processes now. Only a recorded end or a proven death makes it false.
func (a Agent) Alive() bool {
	if a.IsPerson() {
		return true
	}
	return a.EndTime.IsZero() && (!a.Shim.Dead() || !a.Command.Dead() || !a.Process.Dead())
}

// Hooked reports whether a hook has fired; for a job, in its latest launch.
func (a Agent) Hooked() bool { return !a.Process.IsZero() }

// RunByJob reports whether the agent's latest process was a job's. One that was resumed by hand still names its Job.
func (a Agent) RunByJob() bool { return a.launch != "" }

// TaskStated reports whether the agent gave its task itself, so that it is not the start of a prompt.
func (a Agent) TaskStated() bool { return a.taskSource == fromDoing }

// Resting reports that neither the agent nor a subagent will act until someone prompts it.
func (a Agent) Resting() bool { return a.Activity == Idle && len(a.Subagents) == 0 }

// HasNews reports that there is something which the agent has yet to be told.
func (a Agent) HasNews() bool { return a.notices != "" }

// MayControl reports whether a may stop other or force its claims.
func (a Agent) MayControl(other Agent) bool {
	return a.IsPerson() || a.UUID == other.UUID || a.UUID == string(other.StartedBy)
}

// CheckControl is MayControl as an error. verb is what a wants to do to other.
func (a Agent) CheckControl(other Agent, verb string) error {
	if a.MayControl(other) {
		return nil
	}
	return problem.New(NotYours, "%s cannot %s %s, which it did not start", a.Name, verb, other.Name).
		WithHint("ask the person, or write to it with: oarlock send %s TEXT", other.Name)
}

func (a Agent) runsIn(process proc.ID) bool {
	return slices.Contains([]proc.ID{a.Process, a.Shim, a.Command}, process)
}
