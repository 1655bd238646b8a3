package agent

import (
	"cmp"
	"errors"
	"fmt"

	"oarlock/internal/adapter"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// beginLineage notes at an agent's first hook whether it is a fork. twin is a live agent on the same conversation.
func (a *Agent) beginLineage(o Sighting, twin *Agent) {
	switch {
	case twin != nil:
		a.Fork, a.ForkOfUUID, a.ForkOf = true, store.Text(twin.UUID), store.Text(twin.Name)
	case o.Cause == adapter.Forked:
		a.Fork, a.lineageOpen = true, true
	}
}

// traceLineage looks for a fork's parent, until it is found or the transcript has been read.
func (a *Agent) traceLineage(s *store.Store, o Sighting) error {
	var before *Agent
	var args []string
	if o.Type == adapter.SessionStart {
		var err error
		before, err = store.Get(s, func(tx *store.Tx) (*Agent, error) {
			return selectOne(tx, "process = ? AND uuid <> ? ORDER BY end_time DESC", a.Process, a.UUID)
		})
		if err != nil {
			return err
		}
		if before == nil { // the command line speaks only of a process's first conversation
			args = proc.Args(a.Process.PID)
		}
	}
	conversation, read := o.CLI.ForkParent(o.Event, args)
	// A fork from inside the CLI ends the parent's conversation and starts the new one in the same process.
	if conversation == "" && before != nil && before.boundary == boundaryOf(adapter.SessionEnd, adapter.Resumed) {
		conversation = string(before.ConversationID)
	}
	if conversation == "" && !read {
		return nil
	}
	return s.Write(func(tx *store.Tx) (err error) {
		if *a, err = Get(tx, a.UUID); err != nil || !a.lineageOpen {
			return err
		}
		return a.closeLineage(tx, conversation)
	})
}

func (a *Agent) closeLineage(tx *store.Tx, conversation string) error {
	a.lineageOpen = false
	parents, err := selectAll(tx, "conversation = ?1 AND ?1 <> '' AND uuid <> ?2 ORDER BY rowid", conversation, a.UUID)
	if err != nil || len(parents) == 0 { // a conversation that oarlock never saw
		return errors.Join(err, a.saveState(tx))
	}
	parent := cmp.Or(firstAlive(parents), &parents[0])
	a.ForkOfUUID, a.ForkOf, a.changed = store.Text(parent.UUID), store.Text(parent.Name), Stamp()
	if a.briefed != 0 {
		a.tell(a.forkNotice(parent.Alive()))
	}
	return a.commit(tx, []change{{EventForked, store.Data{"forkOf": a.ForkOf, "forkOfUuid": a.ForkOfUUID}}})
}

func (a *Agent) forkNotice(parentAlive bool) string {
	if a.ForkOf == "" {
		return "You are a fork of another conversation, which may still be running. " +
			"The name, task and files in your history are your parent's. Do not stop it or release its claims unless the person asks."
	}
	state := "is no longer running"
	if parentAlive {
		state = "is still running"
	}
	return fmt.Sprintf("You are a fork of %[1]s (%[2]s), which %[3]s. The name, task and files in your history are %[1]s's. "+
		"Do not stop %[1]s or release its claims unless the person asks.", a.ForkOf, parentLabel(parentAlive), state)
}

func parentLabel(alive bool) string {
	if alive {
		return "your fork parent, live"
	}
	return "your fork parent"
}

// Family lists an agent's oldest known ancestor and all the forks that descend from it, ended ones too, oldest first.
func Family(tx *store.Tx, uuid string) ([]Agent, error) {
	return selectAll(tx, `uuid IN (WITH RECURSIVE
		forks AS MATERIALIZED (SELECT uuid, fork_of FROM agents WHERE fork),
		up(uuid) AS (VALUES (?) UNION SELECT fork_of FROM forks JOIN up USING (uuid)),
		down(uuid) AS (SELECT uuid FROM up UNION SELECT forks.uuid FROM forks JOIN down ON fork_of = down.uuid)
		SELECT uuid FROM down) ORDER BY start_time`, uuid)
}

// LastEnded describes the n agents that ended last, the latest first.
func LastEnded(tx *store.Tx, n int) ([]Record, error) {
	agents, err := selectAll(tx, `rowid IN (SELECT rowid FROM agents WHERE NOT dormant AND end_time IS NOT NULL ORDER BY end_time DESC LIMIT ?)
		ORDER BY end_time DESC`, n)
	if err != nil {
		return nil, err
	}
	return describeAll(tx, agents)
}
