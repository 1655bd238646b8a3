package claim

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"oarlock/internal/agent"
	"oarlock/internal/store"
)

// warnOfMachines notes each new claim that an agent on another machine has published too.
func (v *verdict) warnOfMachines(tx *store.Tx) error {
	if len(v.added) == 0 {
		return nil
	}
	machines, err := agent.Machines(tx, &v.added[0].Repo)
	for _, c := range v.added {
		mine := c.String()
		if holder := agent.HeldElsewhere(machines, func(theirs string) bool { return covers(theirs, mine) || covers(mine, theirs) }); holder != "" {
			v.note("%s is also being changed by %s. You may continue, but the two versions will have to be merged.", quote(mine), holder)
		}
	}
	return err
}

// covers compares claims as they are written. A glob with braces is left out: another machine's could take any time to match.
func covers(claim, path string) bool {
	return claim == path || strings.HasSuffix(claim, "/") && strings.HasPrefix(path, claim) ||
		!strings.Contains(claim, "{") && doublestar.MatchUnvalidated(claim, path)
}
