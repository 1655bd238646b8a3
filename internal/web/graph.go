package web

import (
	"fmt"
	"strings"

	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/text"
	"oarlock/internal/web/chart"
)

// maxDrawn is the most tasks that a graph shows. The table has any number.
const maxDrawn = 1000

type graphView struct {
	chart.Graph
	Tasks  []taskNode
	Groups []taskBox
	Needs  []need
}

type taskNode struct {
	chart.Node
	ID, Label, Note string
	Status          plan.Status
}

type taskBox struct {
	chart.Box
	Done int
}

type need struct {
	chart.Edge
	Met bool
}

// graph is nil for a run that is too large to draw.
func (s *Server) graph(r *run.Run) (*graphView, error) {
	if len(r.Tasks) > maxDrawn {
		return nil, nil
	}
	p, err := run.Plan(s.store, r.UUID)
	if err != nil {
		return nil, err
	}
	// By id, since a resume may have changed the plan since the tasks were read.
	tasks := make(map[string]board.Task, len(r.Tasks))
	for _, t := range r.Tasks {
		tasks[t.ID] = t
	}
	done := func(indexes []int) (n int) {
		for _, i := range indexes {
			if tasks[p.Tasks[i].ID].Status.DoneOrSkipped() {
				n++
			}
		}
		return n
	}
	v := &graphView{Graph: chart.LayOut(p.Tasks)}
	room := 17
	if v.Compact {
		room = 15
	}
	ids := make([]string, len(p.Tasks))
	for i, t := range p.Tasks {
		ids[i] = t.ID
	}
	labels := shortLabels(ids, room)
	for i, node := range v.Nodes {
		id := ids[i]
		v.Tasks = append(v.Tasks, taskNode{node, id, labels[id], taskNote(tasks[id]), tasks[id].Status})
	}
	for _, box := range v.Boxes {
		v.Groups = append(v.Groups, taskBox{box, done(box.Tasks)})
	}
	for _, edge := range v.Edges {
		v.Needs = append(v.Needs, need{edge, done(edge.Tasks) == len(edge.Tasks)})
	}
	return v, nil
}

func taskNote(t board.Task) string {
	note := []string{string(t.Status)}
	if t.Status == plan.Checking && t.Step != "" {
		note[0] = "in " + string(t.Step)
	}
	if t.Status == plan.Checking && board.Step(t.Step) == board.StepMerge {
		note[0] = "queued"
	}
	if t.Attempts > 1 {
		note = append(note, fmt.Sprint("attempt ", t.Attempts))
	}
	if t.CostUSD != nil {
		note = append(note, text.Dollars(t.CostUSD))
	}
	return strings.Join(note, " · ")
}
