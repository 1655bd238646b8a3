package overview

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"oarlock/internal/claim"
	"oarlock/internal/store"
	"oarlock/internal/work"
)

// Watcher is for a view that reads the overview several times a second. What only git knows, a commit
// that ends a claim or a merge by hand, it finds out in the background, so that shows a moment later.
type Watcher struct {
	store *store.Store

	asking sync.Mutex // held while git is asked, and for the rest after that

	mu    sync.Mutex
	known map[workKey]*watched
}

// workKey changes whenever the store has news of a piece of work.
type workKey struct {
	uuid, seal string
	stage      work.Stage
	landings   int64
}

type watched struct {
	work     *work.Work
	standing work.Standing
	wanted   time.Time
}

// NewWatcher returns a Watcher, which is safe for concurrent use.
func NewWatcher(s *store.Store) *Watcher {
	return &Watcher{store: s, known: map[workKey]*watched{}}
}

// Gather reads the overview of one repository, or of all for nil. ctx also bounds the work in the background.
func (w *Watcher) Gather(ctx context.Context, repo *string) (*Overview, error) {
	defer w.CatchUp(ctx)
	g := newGatherer(w.store, repo)
	g.survey = w.Survey
	return g.gather(ctx)
}

// Survey is work.Survey, but waits for git only the first time that it is asked about some work.
func (w *Watcher) Survey(ctx context.Context, works []*work.Work) ([]work.Standing, error) {
	landings, err := store.Get(w.store, work.LastNews)
	if err != nil {
		return nil, err
	}
	standings := make([]work.Standing, len(works))
	var unknown []*work.Work
	var places []int
	key := func(one *work.Work) workKey {
		return workKey{work.Key(one.UUID, one.Task), one.To, one.Stage, landings}
	}
	w.mu.Lock()
	for i, one := range works {
		if known := w.known[key(one)]; known != nil {
			standings[i], known.wanted = known.standing, time.Now()
		} else {
			unknown, places = append(unknown, one), append(places, i)
		}
	}
	w.mu.Unlock()
	if len(unknown) == 0 {
		return standings, nil
	}
	found, err := work.Survey(ctx, w.store, unknown)
	w.mu.Lock()
	defer w.mu.Unlock()
	for n, s := range found {
		standings[places[n]] = s
		if ctx.Err() == nil {
			w.known[key(unknown[n])] = &watched{unknown[n].Detached(), s, time.Now()}
		}
	}
	return standings, err
}

// CatchUp has git asked, unless it has just been. However slow git is, it is kept busy a tenth of the time at most.
func (w *Watcher) CatchUp(ctx context.Context) {
	if !w.asking.TryLock() {
		return
	}
	go func() {
		start := time.Now()
		_ = claim.Refresh(ctx, w.store, nil) // a fault of the store shows in the next read
		w.surveyAgain(ctx)
		time.AfterFunc(max(9*time.Since(start), time.Second), w.asking.Unlock)
	}()
}

func (w *Watcher) surveyAgain(ctx context.Context) {
	w.mu.Lock()
	maps.DeleteFunc(w.known, func(_ workKey, known *watched) bool { return time.Since(known.wanted) > time.Minute })
	all := slices.Collect(maps.Values(w.known))
	w.mu.Unlock()
	works := make([]*work.Work, len(all))
	for i, known := range all {
		works[i] = known.work
	}
	standings, err := work.Survey(ctx, w.store, works)
	if err != nil || ctx.Err() != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, s := range standings {
		all[i].standing = s
	}
}
