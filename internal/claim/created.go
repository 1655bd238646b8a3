package claim

import (
	"oarlock/internal/agent"
	"oarlock/internal/store"
)

// Creates reports that a file was not there when the agent's edit of it began. It must be asked before AfterEdit.
func Creates(s *store.Store, by agent.Agent, file Target) (bool, error) {
	claims, err := store.Get(s, func(tx *store.Tx) ([]Claim, error) {
		return selectAll(tx, sameRow, Claim{Target: file, Agent: by.UUID}.row()...)
	})
	return len(claims) > 0 && claims[0].sum == noFile && exists(file), err
}
