package gc

import (
	"cmp"
	"errors"

	"oarlock/internal/agent"
	"oarlock/internal/claim"
	"oarlock/internal/mail"
	"oarlock/internal/store"
)

// hasMail is an SQL condition on an agent a: it has left a note, or mail from or to it is unread or unanswered.
const hasMail = `(EXISTS (SELECT 1 FROM messages m WHERE sender = a.uuid
		AND (type = 'note' OR EXISTS (SELECT 1 FROM deliveries WHERE message = m.id AND (unread OR open))))
	OR EXISTS (SELECT 1 FROM deliveries WHERE recipient = a.uuid AND (unread OR open)))`

// agentItems lists the ended agents, but for those that go with their job.
func (c *collector) agentItems() ([]Item, error) {
	return store.Get(c.store, func(tx *store.Tx) ([]Item, error) {
		return selectAgents(tx, "NOT EXISTS (SELECT 1 FROM jobs WHERE uuid = a.job)")
	})
}

func selectAgents(tx *store.Tx, where string, args ...any) ([]Item, error) {
	type row struct {
		Item
		end store.Time
	}
	rows, err := store.All(tx, func(r *row) []any { return []any{&r.UUID, &r.Name, &r.Repo, &r.end, &r.Keep} },
		`SELECT uuid, name, repo, end_time, CASE WHEN uuid IN (SELECT uuid FROM keeps) THEN '`+string(Kept)+`'
			WHEN `+hasMail+` THEN '`+string(HasMail)+`' ELSE '' END
		FROM agents a WHERE end_time IS NOT NULL AND `+where, args...)
	items := make([]Item, len(rows))
	for i, r := range rows {
		items[i] = r.Item
		items[i].Type, items[i].Time, items[i].Spare, items[i].Small = Agent, r.end.Time, true, true
	}
	return items, err
}

func (c *collector) takeAgent(item Item, why Reason) error {
	return c.removed(item, Removal{Reason: why}, func(tx *store.Tx) error {
		now, err := selectAgents(tx, "uuid = ?", item.UUID)
		switch {
		case err != nil:
			return err
		case len(now) == 0:
			return stay(Alive, "")
		case now[0].Keep != "" || !now[0].Time.Equal(item.Time):
			return stay(cmp.Or(now[0].Keep, Recent), "")
		}
		return forgetAgent(tx, item.UUID)
	})
}

func forgetAgent(tx *store.Tx, uuid string) error {
	return errors.Join(agent.Forget(tx, uuid), claim.Forget(tx, uuid))
}

func forgetAgentsOf(tx *store.Tx, job string) error {
	agents, err := selectAgents(tx, "job = ? AND job <> ''", job)
	for _, a := range agents {
		if a.Keep == "" && err == nil {
			err = forgetAgent(tx, a.UUID)
		}
	}
	return err
}

// eventBatch is how many events one transaction removes, so that no hook waits long for the store.
const eventBatch = 2000

// oldEvents selects the events before ?1, after the id ?2, that tell of nothing that stays. The newest stays, or
// its id would be used again. A dry run counts those of the things that it would remove, ?3.
const oldEvents = `SELECT id FROM events e WHERE id > ?2 AND time < ?1 AND (id < (SELECT max(id) FROM events) OR ?3 <> '[]')
	AND (uuid IN (SELECT value FROM json_each(?3)) OR NOT EXISTS (SELECT 1 FROM jobs WHERE uuid = e.uuid)
		AND NOT EXISTS (SELECT 1 FROM runs WHERE uuid = e.uuid) AND NOT EXISTS (SELECT 1 FROM keeps WHERE uuid = e.uuid)
		AND NOT EXISTS (SELECT 1 FROM agents a WHERE uuid = e.uuid AND (end_time IS NULL OR job IN (SELECT uuid FROM jobs))))
	ORDER BY id LIMIT ?4`

// errDryRun rolls back what a dry run has only counted.
var errDryRun = errors.New("dry run")

// prune removes old events and messages that nobody waits for.
func (c *collector) prune() error {
	before, gone := store.At(c.policy.Before), []string{}
	for _, r := range c.report.Removed {
		if c.dry && !r.RecordKept && r.UUID != "" {
			gone = append(gone, string(r.UUID))
			for _, j := range c.ofRun[string(r.UUID)] {
				gone = append(gone, j.UUID)
			}
		}
	}
	for after := int64(0); ; {
		ids, err := store.ReadColumn[int64](c.store, oldEvents, before, after, store.JSON(gone), eventBatch)
		if err == nil && len(ids) > 0 && !c.dry {
			err = c.store.Write(func(tx *store.Tx) error { return tx.ForgetEvents(ids) })
		}
		if err != nil {
			return err
		}
		c.report.Events += len(ids)
		if len(ids) < eventBatch {
			break
		}
		after = ids[len(ids)-1]
	}
	err := c.store.Write(func(tx *store.Tx) error { return c.pruneMessages(tx, before) })
	if errors.Is(err, errDryRun) {
		return nil
	}
	return err
}

func (c *collector) pruneMessages(tx *store.Tx, before store.Time) error {
	var had, has int
	const count = "SELECT count(*) FROM messages"
	if err := errors.Join(tx.QueryRow(count).Scan(&had), mail.Forget(tx, before), tx.QueryRow(count).Scan(&has)); err != nil {
		return err
	}
	c.report.Messages = had - has
	switch {
	case c.dry:
		return errDryRun
	case c.report.Events+c.report.Messages == 0:
		return nil
	}
	return tx.Emit(EventPruned, store.Subject{}, store.Data{"events": c.report.Events, "messages": c.report.Messages})
}
