package worktree

import (
	"slices"

	"oarlock/internal/store"
)

// LeaseSlot turns the number that an owner has chosen into one that nothing else in the repository has: the same,
// or the next that is free. The lease lasts until ReleaseSlots, or as long as the tree is on record.
func (t *Tree) LeaseSlot(owner string, wanted int) (slot int, err error) {
	leased, err := store.ReadColumn[int](t.store, "SELECT slot FROM slots JOIN resources ON kind = ? AND name = worktree WHERE holder = ? AND wanted = ?",
		Kind, owner, wanted)
	if err != nil {
		return 0, err
	}
	if len(leased) > 0 {
		return leased[0], nil
	}
	err = t.store.Write(func(tx *store.Tx) error {
		if err := tx.Do("DELETE FROM slots WHERE worktree NOT IN (SELECT name FROM resources WHERE kind = ?)", Kind); err != nil {
			return err
		}
		taken, err := store.Column[int](tx, "SELECT slot FROM slots WHERE repo = ?", t.Repo)
		if err != nil {
			return err
		}
		for slot = wanted; slices.Contains(taken, slot); {
			slot++
		}
		return tx.Do("INSERT INTO slots VALUES (?, ?, ?, ?, ?)", t.Repo, slot, owner, wanted, t.Root)
	})
	return slot, err
}

// ReleaseSlots ends the leases of an owner.
func ReleaseSlots(tx *store.Tx, owner string) error {
	return tx.Do("DELETE FROM slots WHERE holder = ?", owner)
}
