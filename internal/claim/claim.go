// Package claim decides who may change a path: at most one live agent holds it.
package claim

import (
	"math/rand/v2"
	"path"

	"oarlock/internal/agent"
	"oarlock/internal/store"
)

// State is what a claim on record amounts to.
type State string

const (
	Held    State = "held"
	Sharing State = "shared" // an edit of a shared file that another holds; it only keeps the warning from repeating
	Left    State = "left"   // over, but whoever takes up the uncommitted file is to be told
)

// The events of claims. Each is about the agent that asked, or for a release the one that held.
const (
	EventTaken    store.EventType = "claim.taken"
	EventReleased store.EventType = "claim.released"
	EventDenied   store.EventType = "claim.denied"
	EventWaiting  store.EventType = "claim.waiting"
)

// Edit is one tool call that changes files.
type Edit struct {
	Subagent string `json:"subagent,omitempty"`
	Call     string `json:"call,omitempty"`
}

// Claim is one agent's hold on a path.
type Claim struct {
	Target
	Agent    string // a uuid, or agent.You
	State    State
	Explicit bool // taken by `claim`, so it lasts until `release`
	Pending  []Edit
	Time     store.Time

	stamp string     // the file as it was last seen; "" before the first look
	sum   store.Text // the content that its holder last had
	// version is new with every change, so that what git said of one state is never applied to another.
	version int64
}

// Lapses reports that the claim is over as soon as git shows no change to its file.
func (c Claim) Lapses() bool { return c.Form == File && !c.Explicit && len(c.Pending) == 0 }

const columns = "repo, form, key, root, agent, path, state, explicit, pending, stamp, sum, version, time"

func (c *Claim) fields() []any {
	return []any{
		&c.Repo, &c.Form, &c.key, &c.Root, &c.Agent, &c.Path, &c.State, &c.Explicit, store.List(&c.Pending),
		&c.stamp, &c.sum, &c.version, &c.Time,
	}
}

func selectAll(tx *store.Tx, where string, args ...any) ([]Claim, error) {
	return store.All(tx, (*Claim).fields, "SELECT "+columns+" FROM claims WHERE "+where, args...)
}

const sameRow = "repo = ? AND form = ? AND key = ? AND root = ? AND agent = ?"

func (c Claim) row() []any { return []any{c.Repo, c.Form, c.key, c.Root, c.Agent} }

func (c Claim) insert(tx *store.Tx) error {
	c.version, c.Time = rand.Int64(), tx.Now //nolint:gosec // no secret
	return tx.Do("INSERT OR REPLACE INTO claims ("+columns+") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", c.fields()...)
}

func (c Claim) update(tx *store.Tx) error {
	return tx.Do("UPDATE claims SET state = ?, explicit = ?, pending = ?, stamp = ?, sum = ?, version = random() WHERE "+sameRow,
		append([]any{c.State, c.Explicit, store.List(&c.Pending), c.stamp, c.sum}, c.row()...)...)
}

// Reason says why a claim was released.
type Reason string

const (
	Unchanged Reason = "unchanged" // git shows no change to the file
	LetGo     Reason = "released"
	Forced    Reason = "forced"
)

// remove deletes a claim unless it has changed since it was read.
func (c Claim) remove(tx *store.Tx, reason Reason) error {
	removed, err := tx.Change("DELETE FROM claims WHERE "+sameRow+" AND version = ?", append(c.row(), c.version)...)
	if !removed || c.State != Held {
		return err
	}
	holder, err := agent.Get(tx, c.Agent)
	if err != nil {
		return err
	}
	if err := tx.Do("DELETE FROM waits WHERE holder = ? AND root = ? AND held = ?", c.Agent, c.Root, c.String()); err != nil {
		return err
	}
	return c.emit(tx, EventReleased, holder, store.Data{"reason": reason})
}

// emit files the event under the path's repository, wherever the agent is at home.
func (t Target) emit(tx *store.Tx, event store.EventType, about agent.Agent, data store.Data) error {
	subject := about.Subject()
	subject.Repo = t.Repo
	data["path"], data["checkout"] = t.String(), t.Root
	return tx.Emit(event, subject, data)
}

// near reads the claims that may overlap t, in every work tree of its repository.
func near(tx *store.Tx, t Target) ([]Claim, error) {
	if t.Form != File {
		return selectAll(tx, "repo = ?", t.Repo)
	}
	// A path that was claimed before it existed may have become a folder.
	args, marks := []any{t.Repo, t.key}, "?2"
	for dir := path.Dir(t.key); dir != "."; dir = path.Dir(dir) {
		args, marks = append(args, dir), marks+", ?"
	}
	return selectAll(tx, "repo = ?1 AND form = 'file' AND key IN ("+marks+") UNION ALL SELECT "+columns+
		" FROM claims WHERE repo = ?1 AND form > 'file'", args...)
}

// Holding is a claim and the agent that has it.
type Holding struct {
	Claim
	Holder agent.Agent
}

// holders reads each agent once, and looks at its processes once.
type holders struct {
	tx    *store.Tx
	known map[string]holder
}

type holder struct {
	agent.Agent
	alive bool
}

func holdersIn(tx *store.Tx) holders { return holders{tx, map[string]holder{}} }

func (h holders) of(uuid string) (holder, error) {
	found, ok := h.known[uuid]
	if ok {
		return found, nil
	}
	a, err := agent.Get(h.tx, uuid)
	found = holder{a, a.Alive()}
	h.known[uuid] = found
	return found, err
}

// Holdings lists what live agents and the person hold in the checkout at root. It asks git nothing,
// so a claim that Lapses is listed even if its file has been committed.
func Holdings(tx *store.Tx, repo, root string) ([]Holding, error) {
	claims, err := selectAll(tx, "repo = ? AND root = ? AND state = 'held'", repo, root)
	if err != nil {
		return nil, err
	}
	holders := holdersIn(tx)
	holdings := []Holding{}
	for _, c := range claims {
		h, err := holders.of(c.Agent)
		if err != nil {
			return nil, err
		}
		if h.alive {
			holdings = append(holdings, Holding{c, h.Agent})
		}
	}
	return holdings, nil
}

// isLockFile knows the files that are shared unless a repository says otherwise.
func isLockFile(file string) bool {
	switch path.Base(file) {
	case "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb", "deno.lock",
		"go.sum", "go.work.sum", "Cargo.lock", "poetry.lock", "uv.lock", "pdm.lock", "pixi.lock", "Pipfile.lock",
		"Gemfile.lock", "composer.lock", "mix.lock", "pubspec.lock", "Podfile.lock", "Package.resolved",
		"packages.lock.json", "gradle.lockfile", "flake.lock", ".terraform.lock.hcl":
		return true
	}
	return false
}

// OfPerson lists the paths that the person holds in one repository or, for nil, in all.
func OfPerson(s *store.Store, repo *string) ([]string, error) {
	claims, err := store.Get(s, func(tx *store.Tx) ([]Claim, error) {
		return selectAll(tx, "agent = ?1 AND state = 'held' AND (?2 IS NULL OR repo = ?2)", agent.You, repo)
	})
	paths := make([]string, len(claims))
	for i, c := range claims {
		paths[i] = c.String()
	}
	return paths, err
}
