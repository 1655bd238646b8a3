package follow

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"time"

	"oarlock/internal/forge"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// probe is one look at all the followed pull requests of a forge. There is no daemon to take it: whichever follower first finds it
// out of date does, under a lock, and the others read what that one has stored.
type probe struct {
	Time time.Time `json:"time"`
	// Seen has nil for a pull request that was asked for and not given.
	Seen map[string]*forge.Summary `json:"seen"`
	// Due is when to look again. With Trouble, no follower sends any request until then.
	Due      time.Time `json:"due"`
	Trouble  string    `json:"trouble,omitzero"`
	Failures int       `json:"failures,omitzero"`
}

func hostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Host
}

func readProbe(tx *store.Tx, host string) (p probe, err error) {
	found, err := store.One(tx, func(p *probe) []any { return []any{store.JSON(p)} }, "SELECT probe FROM probes WHERE host = ?", host)
	if found != nil {
		p = *found
	}
	return p, err
}

func changeProbe(st *store.Store, host string, change func(*probe)) (p probe, err error) {
	err = st.Write(func(tx *store.Tx) error {
		if p, err = readProbe(tx, host); err != nil {
			return err
		}
		change(&p)
		return tx.Do("REPLACE INTO probes VALUES (?, ?)", host, store.JSON(p))
	})
	return p, err
}

// current is false too once the clock has been set back.
func (p probe) current(now time.Time) bool {
	return now.Before(p.Due) && !now.Before(p.Time.Add(-time.Minute))
}

// latestProbe gives a probe of the forge that has a pull request, after taking one if that is due.
func latestProbe(ctx context.Context, st *store.Store, site forge.Forge, address string, now time.Time) (probe, error) {
	host := hostOf(address)
	read := func(tx *store.Tx) (probe, error) { return readProbe(tx, host) }
	if p, err := store.Get(st, read); err != nil || p.current(now) {
		return p, err
	}
	lock, err := proc.WaitLock(ctx, st.Path("probe.lock"))
	if err != nil {
		return probe{}, err
	}
	defer lock.Unlock()
	if p, err := store.Get(st, read); err != nil || p.current(now) {
		return p, err
	}
	followed, err := store.ReadColumn[string](st, `SELECT progress ->> 'url' FROM followers
		WHERE progress ->> 'url' NOT NULL AND NOT EXISTS (SELECT 1 FROM jobs WHERE uuid = job AND end_time NOT NULL) AND progress ->> 'outcome' IS NULL`)
	if err != nil {
		return probe{}, err
	}
	seen := map[string]*forge.Summary{address: nil}
	for _, other := range followed {
		if hostOf(other) == host {
			seen[other] = nil
		}
	}
	summaries, err := site.Probe(ctx, slices.Sorted(maps.Keys(seen)))
	if notBefore, transient := forge.Transient(err); transient {
		return changeProbe(st, host, func(p *probe) { p.fail(now, err, notBefore) })
	} else if err != nil {
		return probe{}, err
	}
	for address, summary := range summaries {
		seen[address] = &summary
	}
	return changeProbe(st, host, func(p *probe) { *p = probe{Time: now, Seen: seen, Due: now.Add(Paced(ProbeEvery))} })
}

func (p *probe) fail(now time.Time, cause error, notBefore time.Time) {
	p.Failures++
	p.Time, p.Seen, p.Trouble, p.Due = now, nil, cause.Error(), RetryTime(now, p.Failures, notBefore)
}
