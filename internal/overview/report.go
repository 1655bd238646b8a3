package overview

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"oarlock/internal/cost"
	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/run"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

// Report is what `report --json` prints: what was done since some time.
type Report struct {
	Since store.Time `json:"since"`
	// CostUSD adds up the costs that are known, and UnknownCosts counts the pieces whose agent has reported none.
	CostUSD      *float64 `json:"costUsd"`
	UnknownCosts int      `json:"unknownCosts"`
	// Work has first what needs a decision, then what is under way, then the rest.
	Work []Piece `json:"work"`
}

// MakeReport covers one repository, or all for nil. It starts a few git processes for each, and one or two more only
// for work that was revised or changed by hand.
func MakeReport(ctx context.Context, s *store.Store, repo *string, since store.Time) (*Report, error) {
	pieces, err := Pieces(ctx, s, repo, since)
	if err != nil {
		return nil, err
	}
	measure(ctx, s, pieces)
	// A pack may have brought a record back.
	gone, err := store.Get(s, func(tx *store.Tx) ([]Piece, error) {
		return store.All(tx, func(p *Piece) []any { return []any{store.JSON(p)} }, `SELECT piece FROM collected
			WHERE end_time >= coalesce(?1, 0) AND (?2 IS NULL OR repo = ?2)
			AND NOT EXISTS (SELECT 1 FROM jobs WHERE uuid = owner) AND NOT EXISTS (SELECT 1 FROM runs WHERE uuid = owner) ORDER BY end_time, rowid`, since, repo)
	})
	r := &Report{Since: since, Work: append(append([]Piece{}, pieces...), gone...)}
	slices.SortStableFunc(r.Work, func(a, b Piece) int { return a.rank() - b.rank() })
	for _, p := range r.Work {
		r.CostUSD = cost.Sum(r.CostUSD, p.CostUSD)
		if p.CostUnknown() {
			r.UnknownCosts++
		}
	}
	return r, err
}

// Pieces lists the jobs and tasks that have not ended before some time, without their files. The oldest job or run comes first.
func Pieces(ctx context.Context, s *store.Store, repo *string, since store.Time) ([]Piece, error) {
	jobs, err := supervisor.New(s).List(ctx, job.Filter{Repo: repo, Alone: true, Since: since})
	if err != nil {
		return nil, err
	}
	runs, err := run.List(s, run.Filter{Repo: repo, Since: since})
	if err != nil {
		return nil, err
	}
	pieces, err := newGatherer(s, repo).pieces(ctx, jobs, runs)
	return slices.DeleteFunc(pieces, func(p Piece) bool { return !p.EndTime.IsZero() && p.EndTime.Before(since.Time) && p.Need == "" }), err
}

// PiecesOf is Pieces for one job or run, as seen from a repository. What the person has dismissed counts here.
func PiecesOf(ctx context.Context, s *store.Store, repo *string, of store.Subject) ([]Piece, error) {
	g := newGatherer(s, repo)
	g.only = []string{of.UUID}
	var err error
	if of.Type == store.Run {
		_, err = g.run(of.UUID)
	} else {
		_, err = g.job(ctx, of.UUID)
	}
	if err != nil {
		return nil, err
	}
	return g.pieces(ctx, g.Jobs, g.Runs)
}

func (g gatherer) pieces(ctx context.Context, jobs []*job.Job, runs []run.Run) (pieces []Piece, err error) {
	if err := g.readFollowed(ctx); err != nil {
		return nil, err
	}
	var works []*work.Work
	for _, j := range jobs {
		works = append(works, work.OfJob(j))
	}
	for i := range runs {
		works = append(works, work.OfRun(&runs[i]))
	}
	if err := g.surveyAll(ctx, works); err != nil {
		return nil, err
	}
	for _, j := range jobs {
		if !g.isFollower(j) {
			pieces = append(pieces, g.jobPiece(j))
		}
	}
	for i := range runs {
		tasks, err := g.taskPieces(&runs[i])
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, tasks...)
	}
	slices.SortStableFunc(pieces, func(a, b Piece) int { return a.ownerStart.Compare(b.ownerStart.Time) })
	if g.only != nil {
		return pieces, nil
	}
	dismissals, err := store.Get(g.store, func(tx *store.Tx) ([]dismissal, error) {
		return store.All(tx, (*dismissal).fields, "SELECT uuid, need, until FROM dismissals WHERE ?1 IS NULL OR repo = ?1", g.repo)
	})
	for i := range pieces {
		if p := &pieces[i]; slices.ContainsFunc(dismissals, p.isHiddenBy) {
			p.Need, p.Next = "", nil
		}
	}
	return pieces, err
}

// measure fills in the files of each piece. They stay nil where git cannot tell, as when the repository has moved.
func measure(ctx context.Context, s *store.Store, pieces []Piece) {
	byRepo := make(map[string]map[string]string)
	for _, p := range pieces {
		if p.change.From != p.change.To && !p.intricate {
			if byRepo[p.Owner.Repo] == nil {
				byRepo[p.Owner.Repo] = make(map[string]string)
			}
			byRepo[p.Owner.Repo][p.change.To] = p.change.From
		}
	}
	stats := make(map[string][]git.Stat)
	for repo, changes := range byRepo {
		found, _ := git.Bare(repo).StatsOfEach(ctx, changes)
		maps.Copy(stats, found)
	}
	for i := range pieces {
		p := &pieces[i]
		switch found, known := stats[p.change.To]; {
		case p.intricate:
			if w, err := work.Find(ctx, s, p.Owner, p.Task); err == nil {
				if d, err := w.Diff(ctx, s); err == nil {
					p.Files = d.Files
				}
			}
		case p.change.From == p.change.To:
			if p.change.To != "" && !p.UnderWay() {
				p.Files = []work.File{}
			}
		case known:
			p.Files = work.FilesOf(found)
		}
	}
}

// keptText is how much of a report outlives its record.
const keptText = 300

// Keep prepares what a report will say of a job or a run, once its record is gone. One of the two is nil.
// standing saves a look at git, if the caller has had one. The result is for the transaction that removes the record.
func Keep(ctx context.Context, s *store.Store, j *job.Job, r *run.Run, standing *work.Standing) (func(*store.Tx) error, error) {
	g := newGatherer(s, nil)
	var uuid string
	if r != nil {
		g.Runs, uuid = []run.Run{*r}, r.UUID
	} else {
		g.Jobs, uuid = []*job.Job{j}, j.UUID
	}
	g.only, g.soleName[uuid] = []string{uuid}, true
	if standing != nil {
		g.standings[uuid] = *standing
	}
	pieces, err := g.pieces(ctx, g.Jobs, g.Runs)
	return func(tx *store.Tx) (err error) {
		for _, p := range pieces {
			p.Collected, p.Need, p.Next, p.Warnings, p.Report = true, "", nil, []string{}, store.Text(text.Gist(string(p.Report), keptText))
			p.EndTime = cmp.Or(p.EndTime, p.ownerStart)
			err = errors.Join(err, tx.Do("REPLACE INTO collected VALUES (?, ?, ?, ?, ?)", uuid, p.Name, p.Owner.Repo, p.EndTime, store.JSON(p)))
		}
		return err
	}, err
}
