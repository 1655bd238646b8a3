package overview

import (
	"context"
	"errors"
	"slices"

	"oarlock/internal/job/supervisor"
	"oarlock/internal/run"
	"oarlock/internal/store"
)

const (
	EventDismissed   store.EventType = "need.dismissed"
	EventUndismissed store.EventType = "need.undismissed"
	EventNotified    store.EventType = "need.notified"
)

// Selection picks needs: those of Subjects or, if there are none, those of Repo.
type Selection struct {
	Subjects []store.Subject
	Key      string  // only the need with this Key, or the needs of this Kind
	Repo     *string // nil for every repository
}

// dismissal hides a need, unless that has come up again since until.
type dismissal struct {
	uuid  string
	key   string // "" for all of the subject's needs
	until store.Time
}

func (d *dismissal) fields() []any { return []any{&d.uuid, &d.key, &d.until} }

func (d dismissal) hides(n Need) bool {
	return d.uuid == n.UUID && (d.key == "" || d.key == n.Key()) && n.latest.UnixMilli() <= d.until.UnixMilli()
}

// uuids has a job's agent beside the job, and the reverse: they share a name, so they are dismissed together.
func (sel Selection) uuids(tx *store.Tx) (uuids []string, err error) {
	for _, about := range sel.Subjects {
		partners, partnerErr := store.Column[string](tx, "SELECT iif(uuid = ?1, job, uuid) FROM agents WHERE job <> '' AND ?1 IN (uuid, job)", about.UUID)
		uuids, err = append(append(uuids, about.UUID), partners...), errors.Join(err, partnerErr)
	}
	return uuids, err
}

// NeedsOf reads the needs of some subjects, however old they are, or for nil those on the list of repo.
func NeedsOf(ctx context.Context, s *store.Store, repo *string, uuids []string) ([]Need, error) {
	g := newGatherer(s, repo)
	g.only = uuids
	o, err := g.gather(ctx)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(o.NeedsYou, func(n Need) bool { return uuids != nil && !slices.Contains(uuids, n.UUID) }), nil
}

// Dismiss takes the selected needs off the list, and returns them. Whatever comes up later shows.
func Dismiss(ctx context.Context, s *store.Store, sel Selection) ([]Need, error) {
	uuids, err := store.Get(s, sel.uuids)
	if err != nil {
		return nil, err
	}
	dismissed, began := []Need{}, store.Now()
	for { // older needs come up as newer ones go
		needs, err := NeedsOf(ctx, s, sel.Repo, uuids)
		needs = slices.DeleteFunc(needs, func(n Need) bool { return sel.Key != "" && sel.Key != n.Key() && sel.Key != string(n.Kind) })
		if err != nil || len(needs) == 0 {
			return dismissed, err
		}
		err = s.Write(func(tx *store.Tx) error {
			err := tx.Do(`DELETE FROM dismissals AS d WHERE NOT EXISTS (SELECT 1 FROM agents WHERE uuid = d.uuid
				UNION ALL SELECT 1 FROM jobs WHERE uuid = d.uuid UNION ALL SELECT 1 FROM runs WHERE uuid = d.uuid)`)
			for _, n := range needs {
				err = errors.Join(err, tx.Do("REPLACE INTO dismissals VALUES (?, ?, ?, ?, ?)", n.UUID, n.Key(), string(n.Repo), n.latest, began),
					tx.Emit(EventDismissed, n.Subject(), store.Data{"kind": n.Kind}))
			}
			return err
		})
		dismissed = append(dismissed, needs...)
		if err != nil || uuids != nil {
			return dismissed, err
		}
	}
}

// Undismiss puts the selected needs back, and returns those that are on the list again.
// With latest it undoes only the last command that dismissed any of them.
func Undismiss(ctx context.Context, s *store.Store, sel Selection, latest bool) ([]Need, error) {
	var undone []dismissal
	var uuids []string
	err := s.Write(func(tx *store.Tx) error {
		named, err := sel.uuids(tx)
		if err != nil {
			return err
		}
		const selected = "(?1 = 'null' OR uuid IN (SELECT value FROM json_each(?1))) " +
			"AND (?2 IN ('', need) OR instr(need, ?2 || '-') = 1) AND (?3 IS NULL OR repo = ?3)"
		undone, err = store.All(tx, (*dismissal).fields, "DELETE FROM dismissals WHERE "+selected+
			" AND (NOT ?4 OR time = (SELECT max(time) FROM dismissals WHERE "+selected+")) RETURNING uuid, need, until",
			store.JSON(named), sel.Key, sel.Repo, latest)
		uuids = []string{}
		for _, d := range undone {
			if about, gone := tx.Resolve("", d.uuid); gone == nil && !slices.Contains(uuids, d.uuid) {
				uuids, err = append(uuids, d.uuid), errors.Join(err, tx.Emit(EventUndismissed, about, nil))
			}
		}
		return errors.Join(err, supervisor.MarkSeen(tx, uuids, store.Time{}), run.MarkSeen(tx, uuids, store.Time{}))
	})
	if err != nil {
		return nil, err
	}
	needs, err := NeedsOf(ctx, s, sel.Repo, uuids)
	return slices.DeleteFunc(needs, func(n Need) bool { return !hidden(undone, n) }), err
}

func hidden(dismissals []dismissal, n Need) bool {
	return slices.ContainsFunc(dismissals, func(d dismissal) bool { return d.hides(n) })
}

func (g gatherer) dropDismissed(context.Context) error {
	var uuids []string
	for _, n := range g.NeedsYou {
		uuids = append(uuids, n.UUID)
	}
	dismissals, err := store.Get(g.store, func(tx *store.Tx) ([]dismissal, error) {
		return store.All(tx, (*dismissal).fields, "SELECT uuid, need, until FROM dismissals WHERE uuid IN (SELECT value FROM json_each(?))", store.JSON(uuids))
	})
	g.NeedsYou = slices.DeleteFunc(g.NeedsYou, func(n Need) bool { return hidden(dismissals, n) })
	return err
}
