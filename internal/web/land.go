package web

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"oarlock/internal/control"
	"oarlock/internal/delivery"
	"oarlock/internal/land"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

// landing is where the work of a worktree job, a run or a task stands. It is zero where there is none.
type landing struct {
	*work.Work
	work.Standing
	Path     string // the address of its page
	Progress string // the latest step of a landing that this server has under way

	store *store.Store
	whole *work.Work // the run of a task, or else the work itself
}

func addressOf(of store.Subject, task string) string {
	path := "/" + string(of.Type) + "s/" + of.UUID
	if task != "" {
		path += "/tasks/" + task
	}
	return path
}

// Changed reports that there is a change to look at.
func (l landing) Changed() bool { return l.Work != nil && !l.Standing.Empty }

// Ready reports that it has succeeded, and waits to land.
func (l landing) Ready() bool {
	return l.Work != nil && l.Stage == work.Succeeded && l.Waits() && !l.Unfinished
}

// Seen is the version of the work that a page tells of. Its Land refuses any other.
func (l landing) Seen() string {
	if l.Task != "" {
		return l.To
	}
	return l.Tip
}

// Delivered is the state to show beside its status, or "".
func (l landing) Delivered() delivery.State {
	if l.Delivery.State == delivery.None {
		return ""
	}
	return l.Delivery.State
}

// SendBack is the action that has an agent bring refused work onto its base, or "" if that would not help.
func (l landing) SendBack() string {
	if l.Refusal == nil || l.Refusal.Next == nil || !slices.Equal(l.Refusal.Next.Flags, []string{"--rebase"}) {
		return ""
	}
	_, task, _ := strings.Cut(l.Refusal.Next.Target, "/")
	return addressOf(l.Subject, task) + "/resume?rebase"
}

// Checks says what a landing would test.
func (l landing) Checks() string {
	switch rules, err := l.whole.Rules(l.store); {
	case err != nil:
		return "" // the landing is refused, with the cause
	case rules.Verify != "":
		return "Unless these very files have passed verify (" + text.Line(rules.Verify, 100) + "), that runs first."
	case l.whole.SoleProof(rules) != nil:
		return "Unless these very files have passed its proof, that runs first."
	}
	return "There is no verify, so nothing tests the result."
}

// landingOf leaves out the standing.
func (s *Server) landingOf(w *work.Work) landing {
	if w == nil {
		return landing{}
	}
	l := landing{Work: w, Path: addressOf(w.Subject, w.Task), store: s.store, whole: w}
	if step, ok := s.landings.Load(strings.ToLower(l.Path)); ok {
		l.Progress = step.(string)
	}
	return l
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
	l := s.landingOf(w)
	l.Standing = standings[0]
	w.Show(l.Standing)
	return l, nil
}

// taskLanding is zero for a task that has done no work.
func (s *Server) taskLanding(ctx context.Context, r *run.Run, id string) (landing, error) {
	w, err := work.Find(ctx, s.store, r.Subject(), id)
	if problem.Is(err, problem.Failed) {
		return landing{}, nil
	} else if err != nil {
		return landing{}, err
	}
	l, err := s.landing(ctx, w)
	l.whole = work.OfRun(r)
	return l, err
}

// land keeps the landing's progress for every page of its work, since the page that asked may be left.
func (s *Server) land(c *control.Control, r *http.Request, name string) (control.Result, error) {
	subject, err := s.workSubject(r)
	if err != nil {
		return control.Result{}, err
	}
	opts := control.LandRequest{Options: land.Options{Shown: r.Form.Get("shown"), PR: r.Form.Has("pr")}, Follow: r.Form.Has("follow")}
	path := strings.ToLower(addressOf(subject, r.PathValue("task")))
	if _, underWay := s.landings.LoadOrStore(path, "preparing"); !underWay { // a second one is refused
		defer s.landings.Delete(path)
		opts.Progress = func(line string) {
			s.landings.Store(path, text.Line(line, 300))
			s.changes.announce(s.changes.current().event)
		}
	}
	return c.LandAndFollow(r.Context(), name, opts)
}
