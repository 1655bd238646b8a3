package overview

import (
	"context"
	"slices"

	"oarlock/internal/store"
)

// The events of the overview.
const (
	EventDismissed store.EventType = "need.dismissed"
	EventNotified  store.EventType = "need.notified"
)

// Dismiss takes all that a subject needs of the person by now off the list. Whatever it needs later shows again.
// A job and its agent share a name, so they are dismissed together.
func Dismiss(s *store.Store, about store.Subject) error {
	return s.Write(func(tx *store.Tx) error {
		for _, statement := range []string{
			"UPDATE jobs SET dismissed = ?2 WHERE uuid = ?1 OR uuid = (SELECT job FROM agents WHERE uuid = ?1)",
			"UPDATE agents SET dismissed = ?2 WHERE uuid = ?1 OR job <> '' AND job = ?1",
			"UPDATE runs SET dismissed = ?2 WHERE uuid = ?1",
		} {
			if err := tx.Do(statement, about.UUID, tx.Now); err != nil {
				return err
			}
		}
		return tx.Emit(EventDismissed, about, nil)
	})
}

// Concerns reports whether dismissing a subject takes the need off the list.
func (o *Overview) Concerns(n Need, about store.Subject) bool {
	for _, j := range o.Jobs {
		if j.Agent != nil && slices.Contains([]string{j.UUID, j.Agent.UUID}, about.UUID) {
			return n.UUID == j.UUID || n.UUID == j.Agent.UUID
		}
	}
	return n.UUID == about.UUID
}

func (g gatherer) dropDismissed(context.Context) error {
	uuids := map[store.SubjectType][]string{}
	for _, n := range g.NeedsYou {
		uuids[n.Type] = append(uuids[n.Type], n.UUID)
	}
	type dismissal struct {
		uuid string
		time store.Time
	}
	return g.store.Read(func(tx *store.Tx) error {
		for kind, some := range uuids {
			found, err := store.All(tx, func(d *dismissal) []any { return []any{&d.uuid, &d.time} },
				"SELECT uuid, dismissed FROM "+string(kind)+"s WHERE dismissed AND uuid IN (SELECT value FROM json_each(?))", store.JSON(some))
			if err != nil {
				return err
			}
			for _, d := range found {
				g.NeedsYou = slices.DeleteFunc(g.NeedsYou, func(n Need) bool { return n.UUID == d.uuid && !n.Since.After(d.time.Time) })
			}
		}
		return nil
	})
}

// unseenLister gives a page of the uuids of ended subjects, the latest first.
type unseenLister func(tx *store.Tx, repo *string, limit, offset int) ([]string, error)

// addUnseen has addNeeds look at the newest ended subjects that list gives, until limit of them have had a need.
// Those that it finds settled, having landed or been started again, are marked as seen, so each is looked at only once.
func (g gatherer) addUnseen(kind store.SubjectType, list unseenLister, limit int, addNeeds func(uuids []string) (settled []string, err error)) error {
	began := store.Now()
	var settled []string
	for looked := 0; looked-len(settled) < limit; {
		wanted := limit - looked + len(settled)
		uuids, err := store.Get(g.store, func(tx *store.Tx) ([]string, error) { return list(tx, g.repo, wanted, looked) })
		if err != nil {
			return err
		}
		if len(uuids) == 0 {
			break
		}
		more, err := addNeeds(uuids)
		if err != nil {
			return err
		}
		if settled, looked = append(settled, more...), looked+len(uuids); len(uuids) < wanted {
			break
		}
	}
	if len(settled) == 0 {
		return nil
	}
	return g.store.Write(func(tx *store.Tx) error {
		// A clean-up that has failed must still show.
		return tx.Do("UPDATE "+string(kind)+"s AS s SET dismissed = end_time WHERE uuid IN (SELECT value FROM json_each(?)) AND end_time <= ? AND NOT "+
			store.CleanupIncomplete("s.uuid"), store.JSON(settled), began)
	})
}
