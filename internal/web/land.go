package web

import (
	"context"
	"net/http"

	"oarlock/internal/delivery"
	"oarlock/internal/store"
	"oarlock/internal/work"
)

// landing is where the work of a run or a worktree job stands. It is zero for a job without one.
type landing struct {
	*work.Work
	work.Standing
}

// Changed reports that there is a change to look at.
func (l landing) Changed() bool { return l.Work != nil && !l.Standing.Empty }

// Ready reports that it has succeeded, and waits to land.
func (l landing) Ready() bool {
	return l.Work != nil && l.Stage == work.Succeeded && l.Waits() && !l.Unfinished
}

// Delivered is the state to show beside its status, or "".
func (l landing) Delivered() delivery.State {
	if l.Delivery.State == delivery.None {
		return ""
	}
	return l.Delivery.State
}

func (s *Server) landing(ctx context.Context, w *work.Work) (landing, error) {
	if w == nil {
		return landing{}, nil
	}
	defer s.watcher.CatchUp(ctx)
	standings, err := s.watcher.Survey(ctx, []*work.Work{w})
	if err != nil {
		return landing{}, err
	}
	return landing{w, standings[0]}, nil
}

type changesView struct {
	landing
	Diff *diffView // nil in a refresh
}

func (s *Server) runDiffPage(r *http.Request) (page, error) { return s.changesPage(r, store.Run) }

func (s *Server) jobDiffPage(r *http.Request) (page, error) { return s.changesPage(r, store.Job) }

func (s *Server) changesPage(r *http.Request, kind store.SubjectType) (page, error) {
	subject, err := s.subject(r, kind)
	if err != nil {
		return page{}, err
	}
	w, err := work.Find(r.Context(), s.store, subject, "")
	if err != nil {
		return page{}, err
	}
	var v changesView
	v.landing, err = s.landing(r.Context(), w)
	if !refreshing(r) {
		v.Diff = s.diff(r.Context(), subject, "")
	}
	return page{"changes", "Changes of " + w.Name, string(kind) + "s", v}, err
}
