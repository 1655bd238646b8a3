package agent

import (
	"errors"
	"slices"

	"oarlock/internal/adapter"
	"oarlock/internal/git"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// Sighting is one hook call, and where it came from.
type Sighting struct {
	adapter.Event
	CLI    adapter.Adapter
	Host   Host
	Getenv adapter.Getenv

	head *headLook
}

func (o Sighting) checkout() git.Checkout {
	if o.Dir == "" {
		return git.Checkout{}
	}
	checkout, _ := git.Find(o.Dir) // an agent may work outside any repository
	return checkout
}

// Observe finds or registers the agent that a hook call is from, and records what the call says of it.
// The agent is nil for a call that comes after its end. Beside store.ErrBusy it is as good as a read can tell.
func Observe(s *store.Store, o Sighting) (*Agent, error) {
	a, err := store.Get(s, o.registered)
	if err != nil {
		return nil, err
	}
	if a != nil {
		o.head = a.lookAtHead(o.Event)
	} else {
		o.head = Agent{Checkout: store.Text(o.checkout().Root)}.lookAtHead(o.Event)
	}
	if a == nil || o.Type == adapter.SessionEnd || len(a.advance(o, store.Now())) > 0 {
		seen := a
		err = s.Write(func(tx *store.Tx) (err error) {
			a, err = o.record(tx)
			return err
		})
		if errors.Is(err, store.ErrBusy) {
			return o.unrecorded(seen), err
		}
	}
	if err == nil && a != nil && a.lineageOpen {
		err = a.traceLineage(s, o)
	}
	return a, err
}

// unrecorded is the agent for a call that could not be written down. A newcomer has no uuid, and so holds nothing.
func (o Sighting) unrecorded(seen *Agent) *Agent {
	if seen != nil {
		return seen
	}
	return &Agent{Kind: o.CLI.Traits().Kind}
}

func (o Sighting) registered(tx *store.Tx) (*Agent, error) {
	return selectOne(tx, "conversation = ? AND process IS ? AND +end_time IS NULL", o.ConversationID, o.Host.Process)
}

func (o Sighting) record(tx *store.Tx) (*Agent, error) {
	a, err := o.registered(tx)
	if err == nil && a == nil && o.Type != adapter.SessionEnd {
		a, err = o.register(tx)
	}
	if a == nil || err != nil {
		return nil, err
	}
	changes := a.advance(o, tx.Now)
	if len(changes) == 0 {
		return a, nil
	}
	if err := a.commit(tx, changes); err != nil {
		return nil, err
	}
	// After /clear the agent continues in a new conversation, and a job's agent lasts as long as the job.
	if o.Type == adapter.SessionEnd && o.Cause != adapter.Cleared && a.launch == "" {
		return a, a.end(tx, Exited)
	}
	return a, nil
}

// register places a conversation that is new to its process.
func (o Sighting) register(tx *store.Tx) (*Agent, error) {
	earlier, err := selectAll(tx, "conversation = ? ORDER BY rowid", o.ConversationID)
	if err != nil {
		return nil, err
	}
	job, err := ofLaunch(tx, o.Getenv(LaunchVariable))
	if err != nil {
		return nil, err
	}
	if job != nil && job.runs(o) {
		return job, job.takeUp(tx, o, firstAlive(earlier))
	}
	own := slices.IndexFunc(earlier, func(a Agent) bool { return a.Process == o.Host.Process })
	switch live := firstAlive(earlier); {
	case own >= 0 && !o.showsLife():
		return nil, nil
	case live != nil && (own < 0 || !earlier[own].Fork):
		return o.start(tx, live)
	case len(earlier) > 0:
		a := &earlier[max(own, 0)]
		return a, a.resume(tx, o)
	}
	if a, err := o.clearedAgent(tx); a != nil || err != nil {
		return a, err
	}
	return o.start(tx, nil)
}

// showsLife tells a conversation that continues after its end from the stragglers of its last turn.
func (o Sighting) showsLife() bool {
	return o.Type == adapter.SessionStart || o.Type == adapter.Prompt || o.Type == adapter.BeforeTool
}

func firstAlive(agents []Agent) *Agent {
	if i := slices.IndexFunc(agents, Agent.Alive); i >= 0 {
		return &agents[i]
	}
	return nil
}

// runs tells the CLI that a job runs from one that was started inside it.
func (a *Agent) runs(o Sighting) bool {
	if !a.Hooked() {
		return a.Kind == Script || a.Kind == o.CLI.Traits().Kind
	}
	if a.Process == o.Host.Process {
		return o.Cause == adapter.Cleared
	}
	return string(a.ConversationID) == o.ConversationID && a.Process.Dead()
}

// takeUp gives a job's agent the conversation that its CLI has begun. twin is a live agent on that conversation.
func (a *Agent) takeUp(tx *store.Tx, o Sighting, twin *Agent) error {
	first, dormant := a.ConversationID == "", a.dormant
	a.enter(o)
	a.dormant, a.changed = false, Stamp()
	if first {
		a.beginLineage(o, twin)
	}
	if err := a.save(tx); err != nil {
		return err
	}
	if dormant {
		return a.emitStarted(tx)
	}
	return tx.Emit(EventConversation, a.Subject(), store.Data{"conversationId": a.ConversationID})
}

func (a *Agent) enter(o Sighting) {
	a.Kind, a.ConversationID = o.CLI.Traits().Kind, store.Text(o.ConversationID)
	a.Process, a.borrowed = o.Host.Process, o.Host.Borrowed
	a.boundary, a.briefed = "", 0
}

// start registers a new agent. twin is a live agent on the same conversation.
func (o Sighting) start(tx *store.Tx, twin *Agent) (*Agent, error) {
	a := newAgent(tx, "", o.checkout())
	a.enter(o)
	a.beginLineage(o, twin)
	starter, err := o.starter(tx)
	if err != nil {
		return nil, err
	}
	if starter != nil {
		a.StartedBy = store.Text(starter.UUID)
	}
	if a.Name, err = freeName(tx); err != nil {
		return nil, err
	}
	return &a, errors.Join(a.insert(tx), a.emitStarted(tx))
}

// starter is the agent or job in whose shell the CLI was started.
func (o Sighting) starter(tx *store.Tx) (*Agent, error) {
	ancestors := ancestry()
	above := ancestors[slices.Index(ancestors, o.Host.Process)+1:]
	return enclosing(tx, func(name string) string { return proc.Getenv(o.Host.Process.PID, name) }, above)
}

// resume brings an agent back in a new process, with its name and lineage but no claims.
func (a *Agent) resume(tx *store.Tx, o Sighting) error {
	if err := a.end(tx, Died); err != nil {
		return err
	}
	a.enter(o)
	a.EndTime, a.Activity, a.changed = store.Time{}, Idle, Stamp()
	a.launch, a.Shim, a.Command, a.Allow = "", proc.ID{}, proc.ID{}, ""
	if checkout := o.checkout(); checkout.Repo != "" {
		if string(a.Checkout) != checkout.Root {
			a.head = ""
		}
		a.Repo, a.Checkout = store.Text(checkout.Repo), store.Text(checkout.Root)
	}
	if err := a.keepName(tx); err != nil {
		return err
	}
	return errors.Join(a.save(tx), tx.Emit(EventResumed, a.Subject(), nil))
}

// clearedAgent carries an agent into the conversation that /clear began. It is the one in this process
// that announced the clear, or else the only one.
func (o Sighting) clearedAgent(tx *store.Tx) (*Agent, error) {
	if o.Type != adapter.SessionStart || o.Cause != adapter.Cleared {
		return nil, nil
	}
	hosted, err := selectAll(tx, "end_time IS NULL AND process = ? AND kind = ?", o.Host.Process, o.CLI.Traits().Kind)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(hosted, func(a Agent) bool { return a.boundary == boundaryOf(adapter.SessionEnd, adapter.Cleared) })
	if at < 0 && len(hosted) != 1 {
		return nil, nil
	}
	a := &hosted[max(at, 0)]
	a.enter(o)
	a.taskSource, a.lineageOpen = "", false
	return a, errors.Join(a.save(tx), tx.Emit(EventConversation, a.Subject(), store.Data{"conversationId": a.ConversationID}))
}
