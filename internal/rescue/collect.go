package rescue

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"oarlock/internal/store"
)

// The bounds on all copies together.
const (
	MaxTotal  = 512 << 20
	MaxCopies = 20_000
)

// Adding up the copies takes longer than a hook may, so it is done only for some. The total can pass its bound by their product.
const (
	checkEvery = 128
	checkAbove = 256 << 10
)

// EventCollected is the removal of old copies by Collect.
const EventCollected store.EventType = "rescue.collected"

// superseded is a copy that a later edit of its file has built on.
const superseded = `reason IN ('edited', 'found', 'restored') AND
	(SELECT reason FROM copies later WHERE later.path = copies.path AND later.id > copies.id ORDER BY id LIMIT 1) = 'edited'`

// trim brings the copies back to nine tenths of a bound that they have passed. The superseded go first. Then go the
// oldest of the discarded, the left out or the rest, whichever take more room, so that a flood of one kind leaves the others.
func trim(tx *store.Tx, s *store.Store, maxTotal int64, maxCopies int) error {
	var total int64
	var count int
	err := tx.QueryRow("SELECT coalesce(sum(size * (sum <> '')), 0), count(*) FROM copies").Scan(&total, &count)
	if err != nil || total <= maxTotal && count <= maxCopies {
		return err
	}
	all, err := store.All(tx, (*Copy).fields, "SELECT "+columns+" FROM (SELECT *, ("+superseded+`) IS TRUE AS spare FROM copies)
		ORDER BY spare DESC, sum(max(1.0 * size * (sum <> '') / ?, 1.0 / ?)) OVER (PARTITION BY spare, reason = 'discarded', reason = 'left-out' ORDER BY id DESC) DESC, id`,
		maxTotal, maxCopies)
	if err != nil {
		return err
	}
	n := 0
	for ; n < len(all) && (total > maxTotal*9/10 || count-n > maxCopies*9/10); n++ {
		if all[n].Saved() {
			total -= all[n].Size
		}
	}
	return remove(tx, s, all[:n])
}

// freed lists one copy for each content that only the doomed copies have.
func freed(tx *store.Tx, doomed []Copy) ([]Copy, error) {
	sums, err := store.Column[store.Text](tx, "SELECT sum FROM copies WHERE id NOT IN (SELECT value FROM json_each(?))", ids(doomed))
	stays := map[store.Text]bool{"": true}
	for _, sum := range sums {
		stays[sum] = true
	}
	var last []Copy
	for _, c := range doomed {
		if !stays[c.Sum] {
			stays[c.Sum], last = true, append(last, c)
		}
	}
	return last, err
}

func ids(copies []Copy) store.JSONColumn {
	all := make([]int64, len(copies))
	for i, c := range copies {
		all[i] = c.ID
	}
	return store.JSON(all)
}

// remove unlinks inside the transaction, so that nobody can be recording the same content.
func remove(tx *store.Tx, s *store.Store, doomed []Copy) error {
	last, err := freed(tx, doomed)
	if err != nil {
		return err
	}
	for _, c := range last {
		if err := os.Remove(c.File(s)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return tx.Do("DELETE FROM copies WHERE id IN (SELECT value FROM json_each(?))", ids(doomed))
}

// CollectOptions selects the copies to remove.
type CollectOptions struct {
	Repo   *string   // nil for every repository
	Before time.Time // only older copies go
	Since  time.Time // and, if this is set, none that is older still
	// LeaveWork keeps the copies of each file that someone still holds, and of what a seal has left out, which is nowhere else.
	LeaveWork bool
	// OnlySpare keeps each copy whose content git does not have, since it may be the only one of someone's changes.
	OnlySpare bool
	DryRun    bool
}

// Collected is what Collect removed, or would.
type Collected struct {
	Copies int
	Bytes  int64
	Kept   int // old enough, but not spare
}

// Collect removes old copies, and the files that a crash left without a record.
func Collect(ctx context.Context, s *store.Store, o CollectOptions) (c Collected, err error) {
	doomed, err := store.Get(s, func(tx *store.Tx) ([]Copy, error) {
		return store.All(tx, (*Copy).fields, "SELECT "+columns+` FROM copies WHERE time < ?1 AND time >= ?2 AND (?3 IS NULL OR repo = ?3)
			AND NOT (?4 AND (reason = 'left-out' OR path IN (SELECT root || '/' || path FROM claims WHERE state = 'held')))`,
			o.Before.UnixMilli(), o.Since.UnixMilli(), o.Repo, o.LeaveWork)
	})
	if err != nil {
		return c, err
	}
	if o.OnlySpare {
		old := len(doomed)
		spare := inGit(ctx, s, doomed)
		doomed = slices.DeleteFunc(doomed, func(c Copy) bool { return c.Saved() && !spare[c.ID] })
		c.Kept = old - len(doomed)
	}
	c.Copies = len(doomed)
	within := s.Write
	if o.DryRun {
		within = s.Read
	}
	err = within(func(tx *store.Tx) error {
		last, err := freed(tx, doomed)
		for _, gone := range last {
			c.Bytes += gone.Size
		}
		if err != nil || o.DryRun {
			return err
		}
		if err := errors.Join(remove(tx, s, doomed), removeStrays(tx, s)); err != nil || c.Copies == 0 {
			return err
		}
		return tx.Emit(EventCollected, store.Subject{}, store.Data{"copies": c.Copies, "bytes": c.Bytes})
	})
	return c, err
}

// removeStrays leaves a recent file alone: it may be a draft.
func removeStrays(tx *store.Tx, s *store.Store) error {
	sums, err := store.Column[string](tx, "SELECT DISTINCT sum FROM copies ORDER BY sum")
	if err != nil {
		return err
	}
	entries, _ := os.ReadDir(s.Path(folder)) // there may be no folder yet
	for _, entry := range entries {
		if _, used := slices.BinarySearch(sums, entry.Name()); used {
			continue
		}
		if info, statErr := entry.Info(); statErr == nil && time.Since(info.ModTime()) > time.Hour {
			err = errors.Join(err, os.Remove(s.Path(folder, entry.Name())))
		}
	}
	return err
}
