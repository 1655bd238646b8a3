package claim

import (
	"errors"

	"oarlock/internal/store"
)

// Clashes lists the pairs of live agents whose claims overlap. There should never be one.
func Clashes(tx *store.Tx) ([][2]Holding, error) {
	claims, err := selectAll(tx, "state = 'held'")
	if err != nil {
		return nil, err
	}
	holders := holdersIn(tx)
	var clashes [][2]Holding
	for _, c := range claims {
		others, err := near(tx, c.Target)
		if err != nil {
			return nil, err
		}
		for _, other := range others {
			if other.State != Held || other.Root != c.Root || other.Agent <= c.Agent || !overlaps(c.Target, other.Target) {
				continue
			}
			first, err := holders.of(c.Agent)
			if err != nil {
				return nil, err
			}
			second, err := holders.of(other.Agent)
			if err != nil {
				return nil, err
			}
			if first.alive && second.alive {
				clashes = append(clashes, [2]Holding{{c, first.Agent}, {other, second.Agent}})
			}
		}
	}
	return clashes, nil
}

const ownerless = "state = 'held' AND agent <> 'you' AND agent NOT IN (SELECT uuid FROM agents WHERE end_time IS NULL)"

// Ownerless lists the paths that are held by an agent that has ended or has no record. There should never be one.
func Ownerless(tx *store.Tx) ([]string, error) {
	return store.Column[string](tx, "SELECT path FROM claims WHERE "+ownerless)
}

// RemoveOwnerless removes those claims, and the waits in any checkout where nothing is claimed.
func RemoveOwnerless(tx *store.Tx) error {
	return errors.Join(tx.Do("DELETE FROM claims WHERE "+ownerless), tx.Do("DELETE FROM waits WHERE root NOT IN (SELECT root FROM claims)"))
}

// Forget removes the record of the files that an ended agent has left uncommitted.
func Forget(tx *store.Tx, uuid string) error {
	return tx.Do("DELETE FROM claims WHERE agent = ? AND state = 'left'", uuid)
}
