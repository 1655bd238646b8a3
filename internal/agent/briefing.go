package agent

import (
	"cmp"
	"slices"
	"strings"

	"oarlock/internal/store"
)

// BriefingLimit is the most that a briefing takes of a model's context, in bytes.
const BriefingLimit = 1500

// maxKnown bounds the peers whose death each prompt looks for. No briefing has room for more.
const maxKnown = 24

// Briefing is what an agent has yet to hear of its peers.
type Briefing struct {
	me     Agent
	whole  bool
	peers  []peer // most related first
	gone   []peer
	remote []string // a line for each agent of another machine
	upTo   int64
	shown  int
}

type peer struct {
	Agent
	alive bool
	files []string
}

// OwedBriefing reports that a has not been told who it is since its conversation began or was compacted.
func (a Agent) OwedBriefing() bool { return a.briefed == 0 }

// HasNotices reports that Tell has left something for a.
func (a Agent) HasNotices() bool { return a.notices != "" }

// Gather reads a whole briefing if me is owed one, and else what has changed. It is nil if nothing has.
func Gather(tx *store.Tx, me Agent) (*Briefing, error) {
	b := &Briefing{me: me, whole: me.OwedBriefing(), upTo: max(me.briefed, 1)}
	changed, err := selectAll(tx, "repo = ?1 AND ?1 <> '' AND end_time IS NULL AND changed > ?2 AND uuid <> ?3 AND NOT dormant",
		me.Repo, me.briefed, me.UUID)
	if err != nil {
		return nil, err
	}
	for _, a := range changed {
		b.upTo = max(b.upTo, a.changed)
		if a.Alive() {
			b.peers = append(b.peers, peer{Agent: a, alive: true})
		}
	}
	if err := b.addMachines(tx); err != nil {
		return nil, err
	}
	if b.whole {
		err = b.addParent(tx)
	} else {
		err = b.addGone(tx)
	}
	if err != nil || !b.whole && len(b.gone) == 0 && b.upTo == me.briefed {
		return nil, err
	}
	slices.SortStableFunc(b.peers, func(x, y peer) int {
		return cmp.Or(cmp.Compare(me.distance(x.Agent), me.distance(y.Agent)), cmp.Compare(y.changed, x.changed))
	})
	return b, nil
}

// addParent lists a fork's parent even if it has ended or works elsewhere.
func (b *Briefing) addParent(tx *store.Tx) error {
	if b.me.ForkOfUUID == "" || slices.ContainsFunc(b.peers, b.isParent) {
		return nil
	}
	parent, err := selectOne(tx, "uuid = ?", b.me.ForkOfUUID)
	if parent != nil {
		b.peers = append(b.peers, peer{Agent: *parent, alive: parent.Alive()})
	}
	return err
}

func (b *Briefing) isParent(p peer) bool { return p.UUID == string(b.me.ForkOfUUID) }

// addGone looks only at the peers that the agent was told of, so a prompt costs the same in a crowd.
func (b *Briefing) addGone(tx *store.Tx) error {
	if b.me.known == "" {
		return nil
	}
	known, err := store.All(tx, func(p *peer) []any { return []any{&p.UUID, &p.Name, &p.EndTime, &p.Process, &p.Shim, &p.Command} },
		"SELECT uuid, name, end_time, process, shim, command FROM agents WHERE uuid"+inList, store.JSON(strings.Fields(string(b.me.known))))
	b.gone = slices.DeleteFunc(known, peer.Alive)
	return err
}

// distance orders peers by how much they matter to a.
func (a Agent) distance(other Agent) int {
	switch {
	case other.UUID == string(a.ForkOfUUID):
		return 0
	case string(other.ForkOfUUID) == a.UUID:
		return 1
	case other.UUID == string(a.StartedBy), string(other.StartedBy) == a.UUID:
		return 2
	case other.Checkout == a.Checkout:
		return 3
	}
	return 4
}

// Peers lists the uuids of those that the briefing may have room for.
func (b *Briefing) Peers() []string {
	var uuids []string
	for _, p := range b.peers[:min(len(b.peers), maxKnown)] {
		uuids = append(uuids, p.UUID)
	}
	return uuids
}

// AddFiles reads what the peers hold.
func (b *Briefing) AddFiles(tx *store.Tx) error {
	held, err := heldPaths(tx, b.Peers())
	for _, h := range held {
		if p := &b.peers[slices.IndexFunc(b.peers, func(p peer) bool { return p.UUID == h.agent })]; p.alive {
			p.files = append(p.files, p.ListsAs(h.root, h.path))
		}
	}
	return err
}

// MarkHeard records that the agent is being given Text. It reports false if another hook has done so meanwhile.
func (b *Briefing) MarkHeard(tx *store.Tx) (bool, error) {
	var known []string
	for _, p := range b.peers[:b.shown] {
		if p.alive {
			known = append(known, p.UUID)
		}
	}
	for uuid := range strings.FieldsSeq(string(b.me.known)) {
		gone := slices.ContainsFunc(b.gone, func(p peer) bool { return p.UUID == uuid })
		if !b.whole && !gone && !slices.Contains(known, uuid) && len(known) < maxKnown {
			known = append(known, uuid)
		}
	}
	return tx.Change("UPDATE agents SET briefed = ?, known = ? WHERE uuid = ? AND briefed = ? AND known = ?",
		b.upTo, strings.Join(known, " "), b.me.UUID, b.me.briefed, b.me.known)
}

// TakeNotices returns what Tell has left for an agent, one a line, and forgets it.
func TakeNotices(tx *store.Tx, uuid string) (string, error) {
	notices, err := store.Column[store.Text](tx, "SELECT notices FROM agents WHERE uuid = ? AND notices <> ''", uuid)
	if len(notices) == 0 {
		return "", err
	}
	return strings.TrimSuffix(string(notices[0]), "\n"), tx.Do("UPDATE agents SET notices = '' WHERE uuid = ?", uuid)
}
