package claim

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"oarlock/internal/agent"
	"oarlock/internal/guard"
	"oarlock/internal/guard/facts"
	"oarlock/internal/rescue"
	"oarlock/internal/store"
)

// openCall is a shell call that is under way and may change files.
type openCall struct {
	Edit
	agent, root string
	commits     bool
	stashes     []stashList // one for each stash that it makes
}

// stashList is the stashes that a checkout had before a call.
type stashList struct {
	Root string
	IDs  []string
}

const callColumns = "agent, subagent, call, root, commits, stashes"

func (c *openCall) fields() []any {
	return []any{&c.agent, &c.Subagent, &c.Call, &c.root, &c.commits, store.List(&c.stashes)}
}

const sameCall = "agent = ? AND subagent = ? AND call = ?"

func (c openCall) remove(tx *store.Tx) error {
	return tx.Do("DELETE FROM calls WHERE "+sameCall, c.agent, c.Subagent, c.Call)
}

func findCall(tx *store.Tx, by agent.Agent, e Edit) (*openCall, error) {
	return store.One(tx, (*openCall).fields, "SELECT "+callColumns+" FROM calls WHERE "+sameCall, by.UUID, e.Subagent, e.Call)
}

func beginCall(s *store.Store, by agent.Agent, e Edit, root string, effects []guard.Effect) error {
	if by.UUID == "" {
		return nil
	}
	call := openCall{Edit: e, agent: by.UUID, root: root}
	for _, e := range effects {
		call.commits = call.commits || e.Kind == guard.Commit
		if e.Kind == guard.Stash {
			call.stashes = append(call.stashes, stashList{e.Repo.Root(), e.Repo.Stashes()})
		}
	}
	return s.Write(func(tx *store.Tx) error {
		return tx.Do("INSERT OR REPLACE INTO calls ("+callColumns+", start) VALUES (?, ?, ?, ?, ?, ?, ?)",
			append(call.fields(), time.Now().UnixNano())...)
	})
}

// endCall also records the stashes that the call made, so that they stay its agent's when the files in them are clean.
func endCall(ctx context.Context, s *store.Store, call openCall) error {
	var made []string
	for _, before := range call.stashes {
		if repo := facts.New(ctx, Real).Checkout(before.Root); repo != nil {
			made = append(made, slices.DeleteFunc(repo.Stashes(), func(id string) bool { return slices.Contains(before.IDs, id) })...)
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

// setAside reports that a clean file lacks its holder's changes while another agent commits. A pre-commit hook has
// stashed them then, and the claim must still be there when it puts them back.
func setAside(s *store.Store, c Claim) bool {
	committing, _ := store.Get(s, func(tx *store.Tx) (bool, error) { // the caller's next use of the store reports a failure
		others, err := store.Column[string](tx, "SELECT agent FROM calls WHERE commits AND root = ? AND agent <> ?", c.Root, c.Agent)
		return slices.ContainsFunc(others, func(uuid string) bool {
			a, err := agent.Get(tx, uuid)
			return err == nil && a.Alive()
		}), err
	})
	return committing && c.sum != "" && cmp.Or(rescue.Present(c.Absolute()), noFile) != c.sum
}

func callsOf(tx *store.Tx, uuid string, over func(Edit) bool) ([]openCall, error) {
	calls, err := store.All(tx, (*openCall).fields, "SELECT "+callColumns+" FROM calls WHERE agent = ?", uuid)
	return slices.DeleteFunc(calls, func(c openCall) bool { return !over(c.Edit) }), err
}
