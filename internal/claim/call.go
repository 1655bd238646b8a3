package claim

import (
	"context"
	"errors"
	"slices"
	"time"

	"oarlock/internal/agent"
	"oarlock/internal/guard"
	"oarlock/internal/guard/facts"
	"oarlock/internal/store"
)

// openCall is a shell call that is under way and may change files.
type openCall struct {
	Edit
	agent, root string
	commits     bool
	start       int64      // in Unix nanoseconds
	before      []refsSeen // one for each stash that it makes, and each checkout whose HEAD it moves
}

// refsSeen is what a checkout had before a call: its stashes, or with Head set the newest entry of HEAD's reflog.
type refsSeen struct {
	Root string
	IDs  []string
	Head *headMove `json:",omitempty"`
}

const callColumns = "agent, subagent, call, root, commits, stashes, start"

func (c *openCall) fields() []any {
	return []any{&c.agent, &c.Subagent, &c.Call, &c.root, &c.commits, store.List(&c.before), &c.start}
}

const sameCall = "agent = ? AND subagent = ? AND call = ?"

func (c openCall) remove(tx *store.Tx) error {
	return tx.Do("DELETE FROM calls WHERE "+sameCall, c.agent, c.Subagent, c.Call)
}

func findCall(tx *store.Tx, by agent.Agent, e Edit) (*openCall, error) {
	return store.One(tx, (*openCall).fields, "SELECT "+callColumns+" FROM calls WHERE "+sameCall, by.UUID, e.Subagent, e.Call)
}

func beginCall(ctx context.Context, s *store.Store, by agent.Agent, e Edit, root string, effects []guard.Effect) error {
	if by.UUID == "" {
		return nil
	}
	call := openCall{Edit: e, agent: by.UUID, root: root, start: time.Now().UnixNano()}
	for _, e := range effects {
		call.commits = call.commits || e.Kind == guard.Commit
		if e.Kind == guard.Stash {
			call.before = append(call.before, refsSeen{Root: e.Repo.Root(), IDs: e.Repo.Stashes()})
		}
		if e.Kind == guard.MoveHead && call.headIn(e.Repo.Root()) == nil {
			newest := append(headMoves(ctx, checkoutAt(e.Repo.Root())), headMove{})[0]
			call.before = append(call.before, refsSeen{Root: e.Repo.Root(), Head: &newest})
		}
	}
	return s.Write(func(tx *store.Tx) error {
		return tx.Do("INSERT OR REPLACE INTO calls ("+callColumns+") VALUES (?, ?, ?, ?, ?, ?, ?)", call.fields()...)
	})
}

// headIn is nil unless the call moves the HEAD of that checkout.
func (c openCall) headIn(root string) *headMove {
	for _, seen := range c.before {
		if seen.Root == root && seen.Head != nil {
			return seen.Head
		}
	}
	return nil
}

// endCall also records the stashes and other commits that the call made, which stay its agent's for as long as that lives.
// The table stashes has both.
func endCall(ctx context.Context, s *store.Store, call openCall, script string) error {
	var made []string
	for _, seen := range call.before {
		repo := facts.New(ctx, Real).Checkout(seen.Root)
		switch {
		case repo == nil:
		case seen.Head != nil:
			made = append(made, madeBy(script, commitsSince(ctx, repo.Checkout, *seen.Head))...)
		default:
			made = append(made, slices.DeleteFunc(repo.Stashes(), func(id string) bool { return slices.Contains(seen.IDs, id) })...)
		}
	}
	return s.Write(func(tx *store.Tx) error {
		err := call.remove(tx)
		for _, id := range made {
			err = errors.Join(err, tx.Do("INSERT OR IGNORE INTO stashes VALUES (?, ?)", id, call.agent))
		}
		return err
	})
}

// liveCalls lists the calls of live agents, the latest first.
func liveCalls(holders holders) ([]openCall, error) {
	calls, err := store.All(holders.tx, (*openCall).fields, "SELECT "+callColumns+" FROM calls ORDER BY start DESC")
	calls = slices.DeleteFunc(calls, func(call openCall) bool {
		caller, getErr := holders.of(call.agent)
		err = errors.Join(err, getErr)
		return !caller.alive
	})
	return calls, err
}

func callsOf(tx *store.Tx, uuid string, over func(Edit) bool) ([]openCall, error) {
	calls, err := store.All(tx, (*openCall).fields, "SELECT "+callColumns+" FROM calls WHERE agent = ?", uuid)
	return slices.DeleteFunc(calls, func(c openCall) bool { return !over(c.Edit) }), err
}
