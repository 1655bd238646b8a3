package overview

import (
	"cmp"
	"context"
	"slices"

	"oarlock/internal/store"
)

// unseen is the jobs or the runs that have ended, and may need the person.
type unseen struct {
	table, query string
	limit        int
	// addNeeds adds the needs of some of them, and returns those whose needs cannot change unnoticed.
	addNeeds func(ctx context.Context, uuids []string) (stable []string, err error)
	markSeen func(tx *store.Tx, uuids []string, at store.Time) error
}

// addUnseen looks at the newest of them, until limit have had a need. The stable ones that need nothing are marked
// as seen, and not looked at again unless they end again or their landing is refused.
func (g gatherer) addUnseen(ctx context.Context, u unseen) error {
	var seen []string
	// With the order on the union itself SQLite merges its halves, and reads no more of the index than the limit takes.
	const inScope = "(?1 IS NULL OR repo = ?1) AND (?2 = 'null' OR uuid IN (SELECT value FROM json_each(?2)))"
	refused := "SELECT uuid, s.repo, end_time FROM refusals r CROSS JOIN " + u.table + " s ON uuid = r.owner WHERE dismissed BETWEEN end_time AND r.time"
	query := "SELECT uuid FROM (SELECT * FROM (" + u.query + ") WHERE " + inScope + " UNION ALL SELECT * FROM (" + refused + ") WHERE " + inScope +
		" ORDER BY end_time DESC LIMIT ?3 OFFSET ?4) ORDER BY end_time DESC"
	began, limit := store.Now(), max(u.limit, len(g.only))
	for looked := 0; looked-len(seen) < limit; {
		wanted := limit - looked + len(seen)
		uuids, err := store.ReadColumn[string](g.store, query, g.repo, store.JSON(g.only), wanted, looked)
		if err != nil {
			return err
		}
		if len(uuids) == 0 {
			break
		}
		stable, err := u.addNeeds(ctx, uuids)
		if err := cmp.Or(err, g.dropDismissed(ctx)); err != nil {
			return err
		}
		seen, looked = append(seen, slices.DeleteFunc(stable, g.hasNeeds)...), looked+len(uuids)
		if len(uuids) < wanted {
			break
		}
	}
	if len(seen) == 0 {
		return nil
	}
	return g.store.Write(func(tx *store.Tx) error {
		undone, err := tx.Events(store.EventFilter{UUIDs: seen, Types: []string{string(EventUndismissed)}, Since: began})
		if err != nil || len(undone) > 0 { // what was read is out of date
			return err
		}
		return u.markSeen(tx, seen, began)
	})
}

func (g gatherer) hasNeeds(uuid string) bool {
	return slices.ContainsFunc(g.NeedsYou, func(n Need) bool { return n.UUID == uuid })
}
