package web

import (
	"cmp"
	"net/http"
	"slices"

	"oarlock/internal/control"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/work"
)

// rivalsView sets the rivals of one task side by side.
type rivalsView struct {
	Run      *run.Run
	Spec     plan.Task
	Rivals   []rivalView
	Asks     bool // the choice is the person's, now
	Verifies bool
	Winner   string // its id, once it is merged
}

type rivalView struct {
	*run.TaskDetail
	Agent   *plan.Agent
	MayPick bool
	Diff    *diffView // nil in a refresh
}

// rivalsPage takes the id that the rivals share, or that of any of them.
func (s *Server) rivalsPage(r *http.Request) (page, error) {
	record, err := s.run(r)
	if err != nil {
		return page{}, err
	}
	p, err := run.Plan(s.store, record.UUID)
	if err != nil {
		return page{}, err
	}
	graph, of := plan.NewGraph(p), r.PathValue("task")
	if i, ok := graph.Index(of); ok {
		of = cmp.Or(p.Tasks[i].Try.Of, of)
	}
	rivals := record.Rivals(of)
	if len(rivals) == 0 {
		return page{}, problem.New(problem.UnknownName, "run %s has no rivals named %.200q", record.Name, of)
	}
	v, files := rivalsView{Run: record, Verifies: p.Verify != "", Asks: slices.ContainsFunc(rivals, board.Task.AwaitsPick)}, 0
	led := slices.ContainsFunc(rivals, func(t board.Task) bool {
		return t.Status == plan.Done || t.Merged != "" || board.Step(t.Step) == board.StepMerge
	})
	for _, t := range rivals {
		i, _ := graph.Index(t.ID)
		rival := rivalView{Agent: p.Tasks[i].Agent, MayPick: !led && t.Try.Passed && t.Dropped == nil}
		if rival.TaskDetail, err = run.GetTask(s.store, record, t.ID); err != nil {
			return page{}, err
		}
		if v.Spec = p.Tasks[i]; t.Status == plan.Done || t.Merged != "" {
			v.Winner = t.ID
		}
		if t.Commit != "" && !refreshing(r) {
			w, err := work.Find(r.Context(), s.store, record.Subject(), t.ID)
			if err != nil {
				return page{}, err
			}
			rival.Diff = s.diff(r.Context(), w, "")
			rival.Diff.show(r.Context(), rival.Diff.Files[:min(len(rival.Diff.Files), filesPerPage/len(rivals))])
			for _, f := range rival.Diff.Shown {
				f.Number, files = files, files+1
			}
		}
		v.Rivals = append(v.Rivals, rival)
	}
	return page{"rivals", "Rivals for " + record.Name + "/" + v.Spec.Try.Of, "runs", v}, nil
}

func pick(c *control.Control, r *http.Request, name string) (control.Result, error) {
	return c.Pick(r.Context(), name)
}
