package claim

import (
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
