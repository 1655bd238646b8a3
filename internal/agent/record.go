package agent

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// Record is an agent as commands print it.
type Record struct {
	Type store.SubjectType `json:"type"`
	Agent
	PID      *int       `json:"pid"`
	Live     bool       `json:"live"`
	Branch   store.Text `json:"branch"`
	Terminal store.Text `json:"terminal"`
	TmuxPane store.Text `json:"tmuxPane"`
	Machine  store.Text `json:"machine"`
	// PublishedAt is set for an agent of another machine, whose record is as old as that.
	PublishedAt store.Time `json:"publishedAt"`
	// Claims are relative to its checkout, or absolute if they are in another. A folder ends in a slash.
	Claims   []string `json:"claims"`
	Forks    []string `json:"forks"`
	WaitsFor []Wait   `json:"waitsFor"`
	Waiters  []Wait   `json:"waiters"`
	Unread   int      `json:"unread"` // messages
}

// Wait is one agent's wish for a path that another holds: a denial, or a `claim --wait`.
type Wait struct {
	Path       string `json:"path"`
	Checkout   string `json:"checkout"`
	Claim      string `json:"claim"` // the holder's, which covers Path or lies in it
	Agent      string `json:"agent"`
	Holder     string `json:"holder"`
	HolderUUID string `json:"holderUuid"`
	// HolderIdle means that only the person can end the wait.
	HolderIdle bool       `json:"holderIdle"`
	Waiting    bool       `json:"waiting"` // in `claim --wait` right now
	Since      store.Time `json:"since"`

	// Listed is Claim as the holder's record lists it.
	Listed string `json:"-"`
	// Asked is when the agent last asked for the path.
	Asked store.Time `json:"-"`

	agentUUID string
	process   proc.ID
}

// Filter selects agents.
type Filter struct {
	Repo  *string // nil for every repository
	Ended bool    // list ended agents too
}

// List reads records, oldest first. An agent from elsewhere is listed if it holds a path in the repository.
// Call claim.Refresh first, or claims on committed files still show.
func List(s *store.Store, f Filter) ([]Record, error) {
	where := "(NOT dormant OR end_time IS NULL) AND (?1 IS NULL OR repo = ?1 OR uuid IN (SELECT agent FROM claims WHERE repo = ?1 AND state = 'held'))"
	if !f.Ended {
		where += " AND end_time IS NULL"
	}
	look := func(tx *store.Tx) ([]Record, error) {
		agents, err := selectAll(tx, where+" ORDER BY +rowid", f.Repo)
		if err != nil {
			return nil, err
		}
		return describeAll(tx, agents)
	}
	records, err := store.Get(s, look)
	if slices.ContainsFunc(records, func(r Record) bool { return !r.Live && r.EndTime.IsZero() }) {
		if err := Reap(s, f.Repo); err != nil {
			return nil, err
		}
		records, err = store.Get(s, look)
	}
	return slices.DeleteFunc(records, func(r Record) bool { return r.dormant || !r.Live && !f.Ended }), err
}

// Show reads one record, and notices a death.
func Show(s *store.Store, uuid string) (Record, error) {
	look := func(tx *store.Tx) (Record, error) {
		a, err := Get(tx, uuid)
		if err != nil {
			return Record{}, err
		}
		return Describe(tx, a)
	}
	record, err := store.Get(s, look)
	if err != nil || record.Live || !record.EndTime.IsZero() {
		return record, err
	}
	if err := s.Write(func(tx *store.Tx) error { return EndIfDead(tx, uuid) }); err != nil {
		return record, err
	}
	return store.Get(s, look)
}

// Describe completes an agent's record.
func Describe(tx *store.Tx, a Agent) (Record, error) {
	records, err := describeAll(tx, []Agent{a})
	if err != nil {
		return Record{}, err
	}
	return records[0], nil
}

func describeAll(tx *store.Tx, agents []Agent) ([]Record, error) {
	machine, _ := os.Hostname() // null if the system has none
	records := make([]Record, len(agents))
	index := make(map[string]*Record, len(agents))
	branches := map[store.Text]store.Text{} // by checkout
	var all, live []string
	for i, a := range agents {
		records[i] = newRecord(a, machine, branches)
		index[a.UUID], all = &records[i], append(all, a.UUID)
		if records[i].Live {
			live = append(live, a.UUID)
		}
	}
	if err := errors.Join(addForks(tx, index, all), addUnread(tx, index, all)); err != nil || len(live) == 0 {
		return records, err
	}
	held, err := heldPaths(tx, live)
	if err != nil {
		return nil, err
	}
	for _, h := range held {
		r := index[h.agent]
		r.Claims = append(r.Claims, r.ListsAs(h.root, h.path))
	}
	return records, addWaits(tx, index, live)
}

func newRecord(a Agent, machine string, branches map[store.Text]store.Text) Record {
	process := cmp.Or(a.Process, a.Command)
	runs := a.EndTime.IsZero() && process.State() == proc.Alive
	r := Record{
		Type: store.Agent, Agent: a, Live: runs || a.Alive(), Machine: store.Text(machine),
		Claims: []string{}, Forks: []string{}, WaitsFor: []Wait{}, Waiters: []Wait{},
	}
	r.Subagents = append([]Subagent{}, a.Subagents...)
	if !process.IsZero() {
		r.PID = &process.PID
	}
	if !r.Live {
		r.markEnded(a.EndTime)
		return r
	}
	if _, known := branches[a.Checkout]; !known && a.Checkout != "" {
		if checkout, ok := git.At(string(a.Checkout)); ok {
			branches[a.Checkout] = store.Text(checkout.Branch())
		}
	}
	r.Branch = branches[a.Checkout]
	if mark, branch, _ := strings.Cut(string(a.head), " "); strings.Contains(mark, ":") { // a reftable, as of its latest hook
		r.Branch = store.Text(branch)
	}
	// Looked up each time, since nothing from an environment is stored.
	if runs {
		r.Terminal = store.Text(proc.Terminal(process.PID))
		if r.Terminal != "" {
			r.TmuxPane = store.Text(proc.Getenv(process.PID, "TMUX_PANE"))
		}
	}
	return r
}

const inList = " IN (SELECT value FROM json_each(?1))"

// addForks lists the forks that have not ended. Those that have still name their parent.
func addForks(tx *store.Tx, index map[string]*Record, uuids []string) error {
	type fork struct{ parent, name string }
	forks, err := store.All(tx, func(f *fork) []any { return []any{&f.parent, &f.name} },
		"SELECT fork_of, name FROM agents WHERE end_time IS NULL AND fork AND fork_of"+inList, store.JSON(uuids))
	for _, f := range forks {
		index[f.parent].Forks = append(index[f.parent].Forks, f.name)
	}
	return err
}

func addUnread(tx *store.Tx, index map[string]*Record, uuids []string) error {
	recipients, err := store.Column[string](tx, "SELECT recipient FROM deliveries WHERE unread = 1 AND recipient"+inList, store.JSON(uuids))
	for _, uuid := range recipients {
		index[uuid].Unread++
	}
	return err
}

type heldPath struct{ agent, root, path string }

// ListsAs writes a path in the checkout at root as a's record has it: absolute, unless a works there.
func (a Agent) ListsAs(root, path string) string {
	if root == string(a.Checkout) {
		return path
	}
	return root + "/" + path
}

func heldPaths(tx *store.Tx, uuids []string) ([]heldPath, error) {
	return store.All(tx, func(h *heldPath) []any { return []any{&h.agent, &h.root, &h.path} },
		"SELECT agent, root, path || iif(form = 'folder', '/', '') FROM claims WHERE state = 'held' AND agent"+inList+" ORDER BY path",
		store.JSON(uuids))
}

func addWaits(tx *store.Tx, index map[string]*Record, uuids []string) error {
	waits, err := store.All(tx, func(w *Wait) []any {
		return []any{&w.Path, &w.Checkout, &w.Claim, &w.agentUUID, &w.HolderUUID, &w.process, &w.Since, &w.Asked}
	},
		"SELECT path, root, held, agent, holder, process, time, asked FROM waits WHERE agent"+inList+" OR holder"+inList+" ORDER BY time", store.JSON(uuids))
	if err != nil {
		return err
	}
	for _, w := range waits {
		waiter, err := Get(tx, w.agentUUID)
		if err != nil {
			return err
		}
		holder, err := Get(tx, w.HolderUUID)
		if err != nil {
			return err
		}
		w.Agent, w.Holder, w.HolderIdle, w.Waiting = waiter.Name, holder.Name, holder.Resting(), !w.process.Dead()
		w.Listed = holder.ListsAs(w.Checkout, w.Claim)
		if !waiter.Alive() || !holder.Alive() || waiter.IsPerson() && !w.Waiting {
			continue
		}
		if r := index[w.agentUUID]; r != nil {
			r.WaitsFor = append(r.WaitsFor, w)
		}
		if r := index[w.HolderUUID]; r != nil {
			r.Waiters = append(r.Waiters, w)
		}
	}
	return nil
}
